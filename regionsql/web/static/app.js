// The page: the address names a view, and the view gives a panel and a request.
//
// A view is a function of (state, page). It returns its `panel` and a `title`, and may return `ask` to send its
// own request, `answered` to see the reply, `heading` and `body` to draw it, and `retry`.

import { announce, button, counted, fill, h, keepingFocus, notice } from "./dom.js";
import { drawFilters } from "./filters.js";
import { CUE_NAMES, ranked } from "./results.js";
import { offer } from "./selection.js";
import { address, go, info, readState, recall, remember, request } from "./state.js";
import browse from "./views/browse.js";
import colors from "./views/colors.js";
import compose from "./views/compose.js";
import copies from "./views/copies.js";
import find from "./views/find.js";
import { region, scene } from "./views/similar.js";
import sql from "./views/sql.js";
import upload, { drop, search } from "./views/upload.js";

const VIEWS = { browse, find, region, scene, colors, upload, compose, copies, sql };
const [panel, results, stop, box] = ["#panel", "#results", "#stop", "#find input"].map((id) => document.querySelector(id));
// By each entry of the history: how far down it was left.
const scrolls = new Map();
let state, view, entry, running, isStale = false;

const page = {
  // A change to the current search, as from a slider: the panel stays, and Back passes over it.
  update(changes) {
    Object.assign(state, changes);
    record();
    // One request at a time, so that a drag does not queue up searches that nobody will see.
    if (running) isStale = true;
    else run();
  },
  busy: () => results.setAttribute("aria-busy", "true"),
  fail,
  refresh: () => describeLibrary().catch(() => {}),
};

function record() {
  history.replaceState({ entry }, "", address(state));
  const { filters, count, ...kept } = state;
  remember(state.view, kept);
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1).split("?")[0];
    link.href = address({ ...(name !== "browse" && recall(name)), view: name });
    if (name === state.view) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
}

function fail(error, retry) {
  const message = error.locked
    ? notice("The library is being updated", "This page will go on when the other program has finished.")
    : notice("That did not work", error.message, error.place && h("pre", {}, error.place), retry && button("Try again", retry));
  if (!error.locked) message.classList.add("error");
  message.setAttribute("role", "alert");
  keepingFocus(results, () => fill(results, message));
  offer(null, page);
  results.setAttribute("aria-busy", "false");
  if (error.locked && retry) setTimeout(() => message.isConnected && retry(), 1500);
}

function ask(signal) {
  if (state.weights && !Object.values(state.weights).some(Boolean)) return null;
  return view.ask ? view.ask(signal) : request("search", state, signal);
}

function draw(reply) {
  if (reply) view.answered?.(reply);
  offer(reply, page);
  const invitation = view.invitation ?? notice("Nothing counts yet", "Raise at least one slider.");
  keepingFocus(results, () => fill(results, reply ? (view.body?.(reply) ?? ranked(view, reply, state, page)) : invitation));
  announce(reply ? counted(reply.table?.rows.length ?? reply.cards.length, "result") : "");
  results.setAttribute("aria-busy", String(isStale));
}

async function run() {
  running?.abort();
  const own = (running = new AbortController());
  const slow = setTimeout(() => (stop.hidden = running !== own), 400);
  isStale = false;
  page.busy();
  try {
    const reply = await ask(own.signal);
    if (running === own) draw(reply);
  } catch (error) {
    if (running === own) fail(error, view.retry ?? run);
  }
  clearTimeout(slow);
  if (running !== own) return;
  [running, stop.hidden] = [null, true];
  if (isStale) await run();
}

async function describeLibrary() {
  Object.assign(info, await request("info"));
  // A bookmark from an earlier run of the server finds its way here through this. The server has just taken the token.
  localStorage.setItem("token", location.pathname.split("/")[1]);
  Object.assign(CUE_NAMES, info.titles);
  fill(document.querySelector("#library"), `${info.name} · ${counted(info.images, "image")} · ${counted(info.regions, "region")}`);
  fill(document.querySelector("#tags"), info.tags.map((tag) => h("option", { value: tag })));
  box.placeholder = info.isEmbedded ? "Words, a keyword, a colour, or a file's name" : "A keyword, a colour, or a file's name";
  document.querySelector("#find-hint").hidden = info.isEmbedded;
}

async function navigate() {
  scrolls.set(entry, scrollY);
  const own = (entry = history.state?.entry ?? Math.random()), isFirst = !info.library;
  document.querySelector("#viewer").close();
  running?.abort();
  [running, stop.hidden] = [null, true];
  page.busy();
  try {
    state = readState();
    if (isFirst) await describeLibrary();
    if ((state.library ?? info.library) !== info.library) throw new Error("This address belongs to another library than the one that is served here.");
    if (!Object.hasOwn(VIEWS, state.view)) throw new Error("This address does not describe a search.");
    view = VIEWS[state.view](state, page);
  } catch (error) {
    fill(panel);
    return fail(error, error.locked || !info.library ? navigate : null);
  }
  record();
  document.title = `${view.title} · regionsql`;
  box.value = state.q ?? "";
  panel.classList.toggle("wide", state.view === "sql");
  if ([view.panel].flat()[0] !== panel.firstChild) {
    keepingFocus(panel, () => fill(panel, view.panel));
    panel.scrollTop = 0;
  }
  drawFilters(state, page);
  await run();
  if (entry !== own) return;
  scrollTo(0, scrolls.get(entry) ?? 0);
  if (!isFirst) page.refresh();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("focus", () => info.library && page.refresh());
stop.addEventListener("click", () => {
  isStale = false;
  running?.abort();
});
box.form.addEventListener("submit", (event) => {
  event.preventDefault();
  go(box.value.trim() ? { view: "find", q: box.value.trim() } : { view: "browse" });
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  drop(event.dataTransfer, page);
});
addEventListener("paste", (event) => search(event.clipboardData.files[0], page));
navigate();
