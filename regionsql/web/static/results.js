// Drawing an answer: its SQL, and its rows as pictures or as a table.

import { button, copyButton, counted, fill, h, hint, notice, row, shadeStrip, shareText } from "./dom.js";
import { MOST_PAIRS, distinctNames, matchedRegions, picture } from "./picture.js";
import { checkbox, markButtons } from "./selection.js";
import { address, go, readState } from "./state.js";
import { view } from "./viewer.js";

const PAGE = 40;
// The server adds the names of its cues.
export const CUE_NAMES = { appearance: "Appearance" };
let sqlIsOpen = false;

export function searchFor(region) {
  const { view, weights } = readState();
  go({ view: "region", id: region.id, weights: view === "region" ? weights : null });
}

export function sqlBox(sql) {
  return h(
    "details",
    { class: "sql", open: sqlIsOpen, ontoggle: ({ target }) => (sqlIsOpen = target.open) },
    h("summary", {}, "SQL", h("code", {}, sql.slice(0, 300))),
    h("pre", {}, sql),
    row(copyButton("Copy", () => `${sql};`), h("a", { class: "button", href: address({ view: "sql", sql }) }, "Edit and run")),
  );
}

function legend(cards) {
  const chip = (cue) => h("span", { class: "chip", style: { background: `var(--${cue})` } });
  const cues = Object.keys(cards[0]?.cues ?? {}).map((cue) => h("span", {}, chip(cue), CUE_NAMES[cue]));
  return h("div", { class: "row legend" }, "Each number is a distance: lower is more alike.", cues);
}

function cell(value) {
  if (value?.swatches) return shadeStrip(value.swatches);
  if (typeof value === "number") return String(value);
  if (typeof value === "string") return [/^#[0-9a-f]{6}$/i.test(value) && h("span", { class: "chip", style: { background: value } }), value];
  return value === null ? h("span", { class: "hint" }, "NULL") : JSON.stringify(value);
}

function cueSplit(cues) {
  const parts = Object.entries(cues);
  const number = ([cue, part]) => h("span", { title: CUE_NAMES[cue], "aria-label": `${CUE_NAMES[cue]} ${part.toFixed(2)}`, style: { color: `var(--${cue})` } }, part.toFixed(2).replace(/^0/, ""));
  return h("div", { class: "split" }, parts.map(number));
}

function card(reply, place, title) {
  const found = reply.cards[place], scene = reply.scenes[found.image_id], regions = matchedRegions(scene, found);
  const pairs = (found.pairs ?? []).filter(([own]) => own < MOST_PAIRS).map(([own, partner]) => [partner, own + 1, own]);
  // A part that an object fills is none of the scene's regions.
  const names = regions.flatMap(({ id, label }) => (found.names ? [[label, found.names[found.region_ids.indexOf(id)]]] : []));
  const ofObjects = (found.names ?? []).filter((name) => !names.some(([, own]) => own === name));
  const undrawn = ofObjects.length ? `${ofObjects.join(", ")}: objects, not outlined` : undefined;
  const strip = h("div"), pointed = h("span", { class: "pointing" });

  function show(region) {
    fill(strip, shadeStrip((region ?? regions[0])?.shades ?? scene.regions.map(({ color, area }) => [color, area])));
    fill(pointed, region ? `Region ${region.id} · ${shareText(region.area)}` : undrawn);
  }
  show();

  const drawn = picture(scene, { matched: regions.map(({ label }) => label), marks: [...pairs, ...names], onpoint: show, onchoose: searchFor });
  // A very thin picture sits inside a card of ordinary shape.
  const own = scene.width / scene.height, aspect = Math.min(Math.max(own, 0.95), 2.2);
  Object.assign(drawn.style, { width: `${Math.max(100 * Math.min(1, own / aspect), 8)}%`, minHeight: "14px", maxHeight: "100%" });
  const facts = Object.entries(found.facts ?? {}).filter(([, value]) => typeof value !== "object").slice(0, 3);
  const actions = [
    checkbox(found, title),
    button("View", () => view(reply, place), { class: "quiet", "aria-label": `View ${title}` }),
    h("a", { class: "quiet grow", href: address({ view: "scene", id: scene.id }), "aria-label": `Scenes like ${title}` }, "Scenes"),
    reply.refines && markButtons(found, title),
  ];
  return h(
    "figure",
    { class: "card", style: { "--aspect": aspect }, "data-image": scene.id, "data-regions": found.region_ids?.join() },
    h("div", { class: "frame" }, drawn, pointed),
    strip,
    h(
      "figcaption",
      {},
      row(h("span", { class: "name grow" }, title, scene.missing && " (missing)"), found.distance != null && h("span", { class: "distance", title: "Distance" }, found.distance.toFixed(3))),
      found.cues && cueSplit(found.cues),
      facts.map(([column, value]) => h("div", { class: "fact" }, `${column}  `, cell(value))),
      h("div", { class: "row actions" }, actions),
    ),
  );
}

// `isShown` chooses some of the cards.
export function grid(reply, isShown = () => true, names = distinctNames(reply.scenes)) {
  const drawn = reply.cards.map((found, place) => isShown(found) && reply.scenes[found.image_id] && card(reply, place, names[found.image_id]));
  return h("div", { class: "grid" }, drawn);
}

export function moreButton(reply, state, page) {
  return reply.more && row(button("Show more", () => page.update({ count: (state.count ?? PAGE) + PAGE })));
}

export function ranked(view, reply, state, page, ...more) {
  const marked = (state.like?.length ?? 0) + (state.unlike?.length ?? 0);
  return [
    row(h("h1", { class: "grow" }, view.heading?.(reply) ?? view.title), legend(reply.cards)),
    more,
    marked > 0 && row(hint(`Refined by ${counted(marked, "mark")}.`), button("Forget them", () => go({ ...state, like: null, unlike: null }))),
    reply.unembedded > 0 && hint(`${counted(reply.unembedded, "region")} with no embedding yet cannot be found. Run regionsql embed.`),
    sqlBox(reply.sql),
    reply.cards.length ? grid(reply) : notice("Nothing matches", state.filters ? "Try fewer filters." : (view.ifEmpty ?? "The library has no such region.")),
    moreButton(reply, state, page),
  ];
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
