// Several parts on a canvas, present or absent, with relations between them.

import { SMALLEST, movableBox } from "../box.js";
import { boxStyle, button, clamp, fill, h, hint, keepingFocus, row, section } from "../dom.js";
import { still } from "../picture.js";
import { go, info, recall } from "../state.js";

const FIRST = {
  parts: [
    { name: "A", color: "#7fb2e5", box: [0, 0, 1, 0.4], placed: true },
    { name: "B", color: "#55772f", box: [0, 0.55, 1, 1], placed: true },
  ],
  relations: [["A", "above", "B"]],
};
const NAMES = [..."ABCDEF"];
const MIDDLE = [0.35, 0.35, 0.65, 0.65];
// Earlier compositions, the latest last.
const earlier = [];

const freeName = (parts) => NAMES.find((name) => parts.every((part) => part.name !== name));

// Adds what `describe` gives to the composition that was last open: a region of the library, or of a dropped image.
export function addButton(describe) {
  const note = h("p", { class: "hint", role: "alert" });
  function add() {
    const { parts, relations } = recall("compose") ?? { parts: [], relations: [] };
    if (!freeName(parts)) return fill(note, `A composition has at most ${NAMES.length} parts. Remove one first.`);
    const { cx, cy, area, ...source } = describe();
    const half = clamp(Math.sqrt(area) / 2, SMALLEST, 0.5), [x, y] = [cx, cy].map((center) => clamp(center, half, 1 - half));
    const box = [x - half, y - half, x + half, y + half].map((side) => Number(side.toFixed(2)));
    if (parts.length) earlier.push(JSON.stringify({ parts, relations }));
    go({ view: "compose", parts: [...parts, { name: freeName(parts), ...source, box, placed: false }], relations });
  }
  return [button("Add to composition", add), note];
}

function choice(label, options, value, onchoose) {
  const option = (name) => h("option", { value: name, selected: name === value }, name.replace("_", " "));
  return h("select", { class: "grow", "aria-label": label, onchange: ({ target }) => onchoose(target.value) }, options.map(option));
}

function partPicture(part, scene) {
  const region = scene.regions.find(({ id, label }) => (part.upload ? label === part.label : id === part.region));
  const drawn = still(scene, { matched: region ? [region.label] : [] });
  if (part.crop) drawn.append(h("div", { class: "crop", style: boxStyle(part.crop) }));
  return drawn;
}

export default function compose(state, page) {
  if (!state.parts) Object.assign(state, structuredClone(recall("compose") ?? FIRST));
  state.relations ??= [];
  const panel = h("div", { class: "stack", style: { gap: "22px" } }), pictures = new Map();
  const snapshot = () => JSON.stringify({ parts: state.parts, relations: state.relations });
  const sourceOf = ({ region, upload, label, crop }) => String([region, upload, label, crop]);
  let saved = snapshot();

  function commit() {
    saved = snapshot();
    keepingFocus(panel, draw);
    page.update({ count: null });
  }

  function edit(change) {
    earlier.push(saved);
    change();
    state.relations = state.relations.filter(([a, , b]) => [a, b].every((name) => state.parts.some((part) => part.name === name)));
    commit();
  }

  function undo() {
    Object.assign(state, JSON.parse(earlier.pop()));
    commit();
  }

  // Absent means nowhere, until the user narrows it on purpose.
  function setPresence(part, isAbsent) {
    part.absent = isAbsent;
    if (!isAbsent) return;
    part.placed = false;
    state.relations = state.relations.filter(([a, , b]) => a !== part.name && b !== part.name);
  }

  function reach(part) {
    const limits = state.relations.filter(([a, , b]) => a === part.name || b === part.name).map((words) => `where ${words.join(" ").replace("_", " ")}`);
    if (part.placed) limits.unshift("in its box");
    return hint(limits.length ? `${part.name} is ruled out only ${limits.join(" and ")}.` : `${part.name} may be nowhere in the image.`);
  }

  function look(part) {
    if ("words" in part) return h("input", { type: "text", class: "words", value: part.words, "aria-label": `Words of ${part.name}`, onchange: ({ target }) => edit(() => (part.words = target.value)) });
    if (part.region || part.upload) return h("span", { class: "sample", "data-part": part.name }, pictures.has(sourceOf(part)) && partPicture(part, pictures.get(sourceOf(part))));
    return h("input", { type: "color", value: part.color, "aria-label": `Colour of ${part.name}`, onchange: ({ target }) => edit(() => (part.color = target.value)) });
  }

  function partRow(part, place) {
    const placed = h("input", { type: "checkbox", checked: Boolean(part.placed), "aria-label": `${part.name} is placed`, onchange: () => edit(() => (part.placed = !part.placed)) });
    const line = h(
      "div",
      { class: "row part" },
      h("span", { class: "badge" }, part.name),
      look(part),
      choice(`Presence of ${part.name}`, ["present", "absent"], part.absent ? "absent" : "present", (value) => edit(() => setPresence(part, value === "absent"))),
      h("label", { class: "hint" }, placed, " in box"),
      button("✕", () => edit(() => state.parts.splice(place, 1)), { class: "quiet", "aria-label": `Remove ${part.name}` }),
    );
    return [line, part.absent && reach(part)];
  }

  function relationRow(relation, place) {
    const names = state.parts.map(({ name }) => name);
    const field = (index, label, options) => choice(`${label} ${place + 1}`, options, relation[index], (value) => edit(() => (relation[index] = value)));
    return h(
      "div",
      { class: "row relation" },
      field(0, "First part of relation", names),
      field(1, "Relation", info.relations),
      field(2, "Second part of relation", names),
      button("✕", () => edit(() => state.relations.splice(place, 1)), { class: "quiet", "aria-label": `Remove relation ${place + 1}` }),
    );
  }

  function draw() {
    const { parts } = state, present = parts.filter((part) => !part.absent);
    const adder = (text, source) => button(text, () => edit(() => parts.push({ name: freeName(parts), ...source, box: MIDDLE, placed: false })), { disabled: !freeName(parts) });
    const addRelation = () => state.relations.push([present.at(-1).name, "touches", present.at(-2).name]);
    const boxes = parts.map((part) => movableBox(part, () => edit(() => (part.placed ||= !part.absent))));
    fill(
      panel,
      section("Canvas", h("div", { class: "canvas" }, boxes), row(button("Undo", undo, { disabled: !earlier.length }))),
      section(
        "Parts",
        parts.map(partRow),
        row(adder("Add a colour", { color: "#c8452f" }), info.isEmbedded && adder("Add words", { words: "person" })),
        hint("To add a region of a photo or of a dropped image, click it, then Add to composition."),
      ),
      section("Relations", state.relations.map(relationRow), row(button("Add a relation", () => edit(addRelation), { disabled: present.length < 2 }))),
    );
  }

  function answered(reply) {
    for (const part of state.parts.filter((each) => reply.parts[each.name] && !pictures.has(sourceOf(each)))) {
      const { scene, image_id } = reply.parts[part.name];
      pictures.set(sourceOf(part), scene ?? reply.scenes[image_id]);
      panel.querySelector(`[data-part="${CSS.escape(part.name)}"]`)?.append(partPicture(part, pictures.get(sourceOf(part))));
    }
  }

  draw();
  return { title: "Images with this composition", panel, answered, ifEmpty: "Try fewer relations, or fewer absent parts." };
}
