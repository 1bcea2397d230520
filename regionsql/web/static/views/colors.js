import { button, fill, h, hint, row, section, shadeStrip } from "../dom.js";

const FIRST = [["#7b5ea7", 70], ["#4b5d2e", 30]];
const MOST = 8;

export default function colors(state, page) {
  const picked = (state.colors ??= structuredClone(FIRST));
  const strip = h("div"), list = h("div", { class: "stack" });
  const add = button("Add a colour", () => edit(() => picked.push(["#e8c468", 30])));

  function showShares() {
    const total = picked.reduce((sum, [, share]) => sum + share, 0);
    list.querySelectorAll("output").forEach((output, place) => {
      output.value = `${Math.round((100 * picked[place][1]) / total)}%`;
      output.previousSibling.setAttribute("aria-valuetext", output.value);
    });
    fill(strip, shadeStrip(picked));
  }

  function set(place, field, value) {
    picked[place][field] = value;
    showShares();
    page.update({ colors: picked });
  }

  function edit(change) {
    change();
    draw();
    (add.disabled ? list.lastChild.firstChild : add).focus();
    page.update({ colors: picked });
  }

  function draw() {
    const line = ([color, share], place) =>
      row(
        h("input", { type: "color", value: color, "aria-label": `Colour ${place + 1}`, oninput: ({ target }) => set(place, 0, target.value) }),
        h("input", { type: "range", class: "grow", min: 1, max: 100, value: share, "aria-label": `Share ${place + 1}`, oninput: ({ target }) => set(place, 1, target.valueAsNumber) }),
        h("output", { class: "share" }),
        button("✕", () => edit(() => picked.splice(place, 1)), { class: "quiet", "aria-label": `Remove colour ${place + 1}`, disabled: picked.length === 1 }),
      );
    fill(list, picked.map(line));
    add.disabled = picked.length >= MOST;
    showShares();
  }

  draw();
  return { title: "Regions in these colours", panel: section("Palette", strip, list, row(add), hint("Results are single regions that mix these colours in these shares.")) };
}
