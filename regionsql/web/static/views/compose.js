// Several parts on a canvas, present or absent, with relations between them.

import { boxStyle, button, clamp, fill, h, hint, row, section } from "../dom.js";
import { go } from "../state.js";

const FIRST = {
  parts: [
    { name: "A", color: "#7fb2e5", box: [0, 0, 1, 0.4], placed: true },
    { name: "B", color: "#55772f", box: [0, 0.55, 1, 1], placed: true },
  ],
  relations: [["A", "above", "B"]],
};
const NAMES = [..."ABCDEF"];
const SMALLEST = 0.1;

// The last composition is kept, so that regions found in other views can join it.
const draft = () => JSON.parse(sessionStorage.getItem("composition"));
const freeName = (parts) => NAMES.find((name) => parts.every((part) => part.name !== name));

export function addRegion({ id, color, cx, cy, area }) {
  const { parts, relations } = draft() ?? { parts: [], relations: [] };
  const half = clamp(Math.sqrt(area) / 2, SMALLEST, 0.5), [x, y] = [cx, cy].map((center) => clamp(center, half, 1 - half));
  const box = [x - half, y - half, x + half, y + half].map((side) => Number(side.toFixed(2)));
  if (freeName(parts)) parts.push({ name: freeName(parts), region: id, color, box, placed: false });
  go({ view: "compose", parts, relations });
}

function moved([xmin, ymin, xmax, ymax], dx, dy, resize) {
  [dx, dy] = resize
    ? [clamp(dx, xmin + SMALLEST - xmax, 1 - xmax), clamp(dy, ymin + SMALLEST - ymax, 1 - ymax)]
    : [clamp(dx, -xmin, 1 - xmax), clamp(dy, -ymin, 1 - ymax)];
  return [resize ? xmin : xmin + dx, resize ? ymin : ymin + dy, xmax + dx, ymax + dy].map((side) => Number(side.toFixed(2)));
}

function movableBox(part, onmoved) {
  const handle = h("span", { class: "handle" });
  let drag;
  function show(box) {
    part.box = box;
    Object.assign(element.style, boxStyle(box));
  }
  const element = h(
    "div",
    {
      class: `box ${part.absent ? "absent" : ""} ${part.placed ? "" : "loose"}`,
      style: { ...boxStyle(part.box), "--fill": part.color },
      tabindex: 0,
      role: "application",
      "aria-label": `Box ${part.name}. Arrows move it, and Shift with arrows resizes it.`,
      onpointerdown(event) {
        drag = { x: event.clientX, y: event.clientY, box: part.box, resize: event.target === handle };
        element.setPointerCapture(event.pointerId);
      },
      onpointermove({ clientX, clientY }) {
        const { width, height } = element.parentElement.getBoundingClientRect();
        if (drag) show(moved(drag.box, (clientX - drag.x) / width, (clientY - drag.y) / height, drag.resize));
      },
      onpointerup() {
        if (drag && String(drag.box) !== String(part.box)) onmoved();
        drag = null;
      },
      onkeydown(event) {
        const step = { ArrowLeft: [-0.05, 0], ArrowRight: [0.05, 0], ArrowUp: [0, -0.05], ArrowDown: [0, 0.05] }[event.key];
        if (!step) return;
        event.preventDefault();
        show(moved(part.box, ...step, event.shiftKey));
        onmoved();
      },
    },
    h("span", { class: "badge" }, part.name),
    handle,
  );
  return element;
}

function choice(label, options, value, onchoose) {
  const option = (name) => h("option", { value: name, selected: name === value }, name.replace("_", " "));
  return h("select", { class: "grow", "aria-label": label, onchange: ({ target }) => onchoose(target.value) }, options.map(option));
}

export default function compose(state, page) {
  if (!state.parts) Object.assign(state, draft() ?? structuredClone(FIRST));
  state.relations ??= [];
  const { parts } = state, panel = h("div", { class: "stack", style: { gap: "22px" } });

  function save() {
    const composition = { parts, relations: state.relations };
    sessionStorage.setItem("composition", JSON.stringify(composition));
    page.update(composition);
  }

  // The panel is drawn anew, so the focus is put back on the control of the same name.
  function edit(change) {
    const nameOf = (element) => element.getAttribute("aria-label") ?? element.textContent;
    const focused = nameOf(document.activeElement);
    change();
    state.relations = state.relations.filter(([a, , b]) => [a, b].every((name) => parts.some((part) => part.name === name)));
    draw();
    [...panel.querySelectorAll("button, input, select, .box")].find((element) => nameOf(element) === focused)?.focus();
    save();
  }

  function partRow(part, place) {
    const look = part.region
      ? h("span", { class: "chip region", title: `Region ${part.region}`, style: { background: part.color } })
      : h("input", { type: "color", value: part.color, "aria-label": `Colour of ${part.name}`, onchange: ({ target }) => edit(() => (part.color = target.value)) });
    const placed = h("input", { type: "checkbox", checked: Boolean(part.placed), "aria-label": `${part.name} is placed`, onchange: () => edit(() => (part.placed = !part.placed)) });
    return h(
      "div",
      { class: "row part" },
      h("span", { class: "badge" }, part.name),
      look,
      choice(`Presence of ${part.name}`, ["present", "absent"], part.absent ? "absent" : "present", (value) => edit(() => (part.absent = value === "absent"))),
      h("label", { class: "hint" }, placed, " at its box"),
      button("✕", () => edit(() => parts.splice(place, 1)), { class: "quiet", "aria-label": `Remove ${part.name}` }),
    );
  }

  function relationRow(relation, place) {
    const names = parts.map(({ name }) => name);
    const field = (index, label, options) => choice(`${label} ${place + 1}`, options, relation[index], (value) => edit(() => (relation[index] = value)));
    return h(
      "div",
      { class: "row relation" },
      field(0, "First part of relation", names),
      field(1, "Relation", page.info.relations),
      field(2, "Second part of relation", names),
      button("✕", () => edit(() => state.relations.splice(place, 1)), { class: "quiet", "aria-label": `Remove relation ${place + 1}` }),
    );
  }

  function draw() {
    const addPart = () => parts.push({ name: freeName(parts), color: "#c8452f", box: [0.35, 0.35, 0.65, 0.65], placed: false });
    const addRelation = () => state.relations.push([parts.at(-1).name, "touches", parts.at(-2).name]);
    fill(
      panel,
      section("Canvas", h("div", { class: "canvas" }, parts.map((part) => movableBox(part, () => edit(() => (part.placed = true)))))),
      section(
        "Parts",
        parts.map(partRow),
        row(button("Add a colour", () => edit(addPart), { disabled: !freeName(parts) })),
        hint("To add a region of a photo, click it in any view, then Add to composition."),
      ),
      section("Relations", state.relations.map(relationRow), row(button("Add a relation", () => edit(addRelation), { disabled: parts.length < 2 }))),
    );
  }

  draw();
  if (location.hash.includes("?")) sessionStorage.setItem("composition", JSON.stringify({ parts, relations: state.relations }));
  return { title: "Images with this composition", panel, ifEmpty: "Try fewer relations, or fewer absent parts." };
}
