// A box on a picture or a canvas, which the pointer and the arrows move and resize.

import { boxStyle, clamp, h, isShortcut } from "./dom.js";

export const SMALLEST = 0.1;

function moved([xmin, ymin, xmax, ymax], dx, dy, resize) {
  [dx, dy] = resize
    ? [clamp(dx, xmin + SMALLEST - xmax, 1 - xmax), clamp(dy, ymin + SMALLEST - ymax, 1 - ymax)]
    : [clamp(dx, -xmin, 1 - xmax), clamp(dy, -ymin, 1 - ymax)];
  return [resize ? xmin : xmin + dx, resize ? ymin : ymin + dy, xmax + dx, ymax + dy].map((side) => Number(side.toFixed(2)));
}

export function movableBox(part, onmoved) {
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
      style: { ...boxStyle(part.box), "--fill": part.color ?? "#77778066" },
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
        if (!step || isShortcut(event)) return;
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
