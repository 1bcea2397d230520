// Drawing an answer: its SQL, and its rows as pictures or as a table.

import { button, fill, h, row, shadeStrip } from "./dom.js";
import { MOST_PAIRS, fileName, picture } from "./picture.js";
import { address, go, readState } from "./state.js";

// The server adds the names of its cues.
export const CUE_NAMES = { appearance: "Appearance" };
let sqlIsOpen = false;

export function searchFor(region) {
  const { view, weights } = readState();
  go({ view: "region", id: region.id, weights: view === "region" ? weights : null });
}

export function sqlBox(sql) {
  async function copy({ target }) {
    await navigator.clipboard.writeText(`${sql};`);
    target.textContent = "Copied";
  }
  return h(
    "details",
    { class: "sql", open: sqlIsOpen, ontoggle: ({ target }) => (sqlIsOpen = target.open) },
    h("summary", {}, "SQL", h("code", {}, sql.slice(0, 300))),
    h("pre", {}, sql),
    row(button("Copy", copy), h("a", { class: "button", href: address({ view: "sql", sql }) }, "Edit and run")),
  );
}

export function legend(cards) {
  const chip = (cue) => h("span", { class: "chip", style: { background: `var(--${cue})` } });
  return h("div", { class: "row legend" }, Object.keys(cards[0]?.cues ?? {}).map((cue) => h("span", {}, chip(cue), CUE_NAMES[cue])));
}

function cell(value) {
  if (value?.swatches) return shadeStrip(value.swatches);
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(5)));
  if (typeof value === "string") return [/^#[0-9a-f]{6}$/i.test(value) && h("span", { class: "chip", style: { background: value } }), value];
  return value === null ? h("span", { class: "hint" }, "NULL") : JSON.stringify(value);
}

function cueSplit(cues) {
  const parts = Object.entries(cues);
  const number = ([cue, part]) => h("span", { title: CUE_NAMES[cue], "aria-label": `${CUE_NAMES[cue]} ${part.toFixed(2)}`, style: { color: `var(--${cue})` } }, part.toFixed(2).replace(/^0/, ""));
  return h("div", { class: "split" }, parts.map(number));
}

function card(found, scene) {
  const regions = (found.region_ids ?? []).map((id) => scene.regions.find((region) => region.id === id)).filter(Boolean);
  const pairs = (found.pairs ?? []).filter(([own]) => own < MOST_PAIRS).map(([own, partner]) => [partner, own + 1, own]);
  const names = (found.names ?? []).map((name, place) => [regions[place]?.label, name]);
  const strip = h("div"), name = h("span", { class: "name grow", title: scene.path });

  function show(region) {
    fill(strip, shadeStrip((region ?? regions[0])?.shades ?? scene.regions.map(({ color, area }) => [color, area])));
    fill(name, region ? `Region ${region.id} · ${Math.round(100 * region.area)}%` : fileName(scene) + (scene.missing ? " (missing)" : ""));
  }
  show();

  const drawn = picture(scene, { matched: regions.map(({ label }) => label), marks: [...pairs, ...names], onpoint: show, onchoose: searchFor });
  // A very thin picture sits inside a card of ordinary shape.
  const own = scene.width / scene.height, aspect = Math.min(Math.max(own, 0.6), 2.6);
  Object.assign(drawn.style, { width: `${Math.max(100 * Math.min(1, own / aspect), 8)}%`, minHeight: "14px", maxHeight: "100%" });
  const facts = Object.entries(found.facts ?? {}).filter(([, value]) => typeof value !== "object").slice(0, 3);
  return h(
    "figure",
    { class: "card", style: { "--aspect": aspect }, "data-image": scene.id, "data-regions": found.region_ids?.join() },
    h("div", { class: "frame" }, drawn, h("a", { class: "scenes", href: address({ view: "scene", id: scene.id }) }, "Similar scenes")),
    strip,
    h(
      "figcaption",
      {},
      row(name, found.distance != null && h("span", { class: "distance", title: "Distance" }, found.distance.toFixed(3))),
      found.cues && cueSplit(found.cues),
      facts.map(([column, value]) => h("div", { class: "fact" }, `${column}  `, cell(value))),
    ),
  );
}

export function grid({ cards, scenes }) {
  return h("div", { class: "grid" }, cards.filter((found) => scenes[found.image_id]).map((found) => card(found, scenes[found.image_id])));
}

export function table({ columns, rows }) {
  const kind = (place) => (rows.some((values) => typeof values[place] === "number") ? "number" : null);
  const kinds = columns.map((_, place) => kind(place));
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, columns.map((name, place) => h("th", { class: kinds[place], scope: "col" }, name)))),
      h("tbody", {}, rows.map((values) => h("tr", {}, values.map((value, place) => h("td", { class: kinds[place] }, cell(value)))))),
    ),
  );
}
