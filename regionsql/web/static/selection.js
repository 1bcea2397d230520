// The bar under the results: what is selected or marked, and what can be done with it.

import { announce, button, copyButton, counted, fill, h, keepingFocus } from "./dom.js";
import { go, info, readState, request, send } from "./state.js";

const FORMATS = { csv: ["CSV", "csv"], json: ["JSON", "json"], geojson: ["GeoJSON", "geojson"], gallery: ["Gallery", "html"] };
const bar = document.querySelector("#keep"), note = h("span", { class: "hint", role: "status" });
const tagName = h("input", { type: "text", list: "tags", placeholder: "a tag", "aria-label": "Tag name", size: 12 });
const selected = new Set(), marks = new Map();
let reply, page, searchKey;

const keyOf = (card) => `${card.image_id} ${card.region_ids ?? ""}`;
const idOf = (card) => card.region_ids?.[0] ?? card.image_id;
const chosen = () => reply.cards.filter((card) => selected.has(keyOf(card)));
const plain = () => chosen().map(({ image_id, region_ids, distance }) => ({ image_id, region_ids, distance }));

// A selection lasts while the search stays the same, as when more results are shown.
export function offer(newReply, ownPage) {
  const { count, weights, filters, ...search } = readState();
  if (searchKey !== JSON.stringify(search)) [selected, marks].forEach((each) => each.clear());
  [reply, page, searchKey, note.textContent] = [newReply, ownPage, JSON.stringify(search), ""];
  drawBar();
}

export function select(cards) {
  selected.clear();
  for (const card of cards) selected.add(keyOf(card));
  for (const box of document.querySelectorAll(".card [type=checkbox]")) box.checked = selected.has(box.value);
  drawBar();
}

export function checkbox(card, name) {
  function onchange({ target }) {
    selected[target.checked ? "add" : "delete"](target.value);
    drawBar();
  }
  return h("input", { type: "checkbox", value: keyOf(card), checked: selected.has(keyOf(card)), "aria-label": `Select ${name}`, onchange });
}

export function markButtons(card, name) {
  const show = () => buttons.forEach((each) => each.setAttribute("aria-pressed", marks.get(idOf(card)) === each.value));
  function mark({ target }) {
    if (marks.get(idOf(card)) === target.value) marks.delete(idOf(card));
    else marks.set(idOf(card), target.value);
    show();
    drawBar();
  }
  const one = (sign, value, word) => button(sign, mark, { class: `quiet ${value}`, value, title: word, "aria-label": `${word}: ${name}` });
  const buttons = [one("✓", "like", "Right"), one("✕", "unlike", "Wrong")];
  show();
  return buttons;
}

function searchAgain() {
  const state = readState();
  const side = (name) => [...(state[name] ?? []).filter((id) => !marks.has(id)), ...[...marks.keys()].filter((id) => marks.get(id) === name)];
  go({ ...state, like: side("like"), unlike: side("unlike") });
}

async function attempt(work) {
  note.textContent = "Working…";
  try {
    note.textContent = await work();
  } catch (error) {
    note.textContent = error.message;
  }
}

async function download(format) {
  const href = URL.createObjectURL(await (await send("download", { format, cards: plain() })).blob());
  h("a", { href, download: `selection.${FORMATS[format][1]}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return "";
}

async function tag(remove) {
  const { count } = await request("tag", { tag: tagName.value, cards: plain(), remove });
  page.refresh();
  return `${counted(count, "tag")} ${remove ? "removed" : "added"}`;
}

function actions() {
  function onchange({ target }) {
    const format = target.value;
    target.value = "";
    attempt(() => download(format));
  }
  const formats = Object.entries(FORMATS).map(([value, [text]]) => h("option", { value }, text));
  return [
    button("None", () => select([])),
    copyButton("Copy paths", () => [...new Set(chosen().map((card) => reply.scenes[card.image_id].path))].join("\n")),
    h("select", { "aria-label": "Download", onchange }, h("option", { value: "", hidden: true }, "Download…"), formats),
    info.mayTag && [tagName, button("Tag", () => attempt(() => tag(false))), button("Untag", () => attempt(() => tag(true)))],
  ];
}

function drawBar() {
  bar.hidden = !reply?.cards.length;
  if (bar.hidden) return;
  const count = chosen().length;
  if (count) announce(`${count} selected`);
  keepingFocus(bar, () =>
    fill(
      bar,
      marks.size > 0 && button(`Search again with ${counted(marks.size, "mark")}`, searchAgain, { class: "primary" }),
      count > 0 && h("strong", {}, `${count.toLocaleString("en")} selected`),
      count < reply.cards.length && button("Select all", () => select(reply.cards)),
      count > 0 && actions(),
      note,
    ),
  );
}

tagName.addEventListener("keydown", (event) => event.key === "Enter" && attempt(() => tag(false)));
