// The page: the address names a view, and the view gives a panel and a request.
//
// A view is a function of (state, page). It returns its `panel` and a `title`, and may return `ask`
// to send its own request, `answered` to see the reply, and `body` to draw it.

import { button, fill, h, notice, row } from "./dom.js";
import { CUE_NAMES, grid, legend, sqlBox } from "./results.js";
import { address, readState, request } from "./state.js";
import browse from "./views/browse.js";
import colors from "./views/colors.js";
import compose from "./views/compose.js";
import { region, scene } from "./views/similar.js";
import sql from "./views/sql.js";
import upload, { send } from "./views/upload.js";

const VIEWS = { browse, region, scene, colors, upload, compose, sql };
const [panel, results, status] = ["#panel", "#results", "#status"].map((id) => document.querySelector(id));
let state, view, info, latest = 0, waiting = false, stale = false;

const page = {
  get info() {
    return info;
  },
  // A change to the current search, as from a slider: the panel stays, and Back passes over it.
  update(changes) {
    Object.assign(state, changes);
    history.replaceState(null, "", address(state));
    // One request at a time, so that a drag does not queue up searches that nobody will see.
    if (waiting) stale = true;
    else run();
  },
  busy: () => results.setAttribute("aria-busy", "true"),
  fail,
};

function fail(error, retry) {
  const box = error.locked
    ? notice("The library is being updated", "This page will go on when the other program has finished.")
    : notice("That did not work", error.message, retry && button("Try again", retry));
  if (!error.locked) box.classList.add("error");
  box.setAttribute("role", "alert");
  fill(results, box);
  results.setAttribute("aria-busy", "false");
  const turn = latest;
  if (error.locked && retry) setTimeout(() => turn === latest && retry(), 1500);
}

function standardBody(reply) {
  return [
    row(h("h1", { class: "grow" }, view.title), legend(reply.cards)),
    sqlBox(reply.sql),
    reply.cards.length ? grid(reply) : notice("Nothing matches", view.ifEmpty ?? "The library has no such region."),
  ];
}

async function run() {
  const turn = ++latest;
  [waiting, stale] = [true, false];
  page.busy();
  try {
    const reply = await (view.ask ? view.ask() : request("search", state));
    if (turn !== latest) return;
    if (reply) view.answered?.(reply);
    fill(results, reply ? (view.body ?? standardBody)(reply) : view.invitation);
    status.textContent = reply ? `${reply.table?.rows.length ?? reply.cards.length} results` : "";
    results.setAttribute("aria-busy", String(stale));
  } catch (error) {
    if (turn !== latest) return;
    fail(error, run);
  }
  waiting = false;
  if (stale) run();
}

async function describeLibrary() {
  info = await request("info");
  Object.assign(CUE_NAMES, info.titles);
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  fill(document.querySelector("#library"), `${info.name} · ${count(info.images, "image")} · ${count(info.regions, "region")}`);
}

async function navigate() {
  const hadFocus = results.contains(document.activeElement);
  page.busy();
  try {
    state = readState();
    if (!info || state.view === "browse") await describeLibrary();
    if (!Object.hasOwn(VIEWS, state.view)) throw new Error("This address does not describe a search.");
    view = VIEWS[state.view](state, page);
  } catch (error) {
    latest++;
    fill(panel);
    return fail(error, navigate);
  }
  for (const link of document.querySelectorAll("nav a")) {
    if (link.hash === `#${state.view}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  document.title = `${view.title} · regionsql`;
  panel.classList.toggle("wide", state.view === "sql");
  fill(panel, view.panel);
  await run();
  scrollTo(0, 0);
  if (hadFocus) results.focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  send(event.dataTransfer.files[0], page);
});
addEventListener("paste", (event) => send(event.clipboardData.files[0], page));

// A bookmark from an earlier run of the server finds its way here through this.
localStorage.setItem("token", location.pathname.split("/")[1]);
navigate();
