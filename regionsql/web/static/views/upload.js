import { movableBox } from "../box.js";
import { boxStyle, button, clamp, fill, h, hint, notice, row, section } from "../dom.js";
import { regionByLabel } from "../picture.js";
import { go, info, request } from "../state.js";
import { addButton } from "./compose.js";
import { PAIRS_HINT, numbered, sliders, subjectPicture } from "./similar.js";

const FOLDER = "That is a folder. Drop one image, or add the folder to the library with regionsql ingest.";

export function drop({ items, files }, page) {
  if (items[0]?.webkitGetAsEntry()?.isDirectory) page.fail(new Error(FOLDER));
  else search(files[0], page);
}

export async function search(file, page) {
  if (!file) return;
  page.busy();
  try {
    if (file.size > info.uploadMegabytes * 1e6) throw new Error(`This file is over the limit of ${info.uploadMegabytes} MB.`);
    go({ view: "upload", ...(await request("upload", file)) });
  } catch (error) {
    page.fail(error, error.locked && (() => search(file, page)));
  }
}

function chooser(text, page) {
  const input = h("input", { type: "file", hidden: true, onchange: () => search(input.files[0], page) });
  return [button(text, () => input.click()), input];
}

// A drag on the picture makes a box. A press that hardly moves stays a click on a region.
function allowCrop(drawn, box, oncrop) {
  const crop = h("div", { class: "crop", hidden: !box, style: box ? boxStyle(box) : {} });
  let start, dragged;
  function place({ clientX, clientY }) {
    const { left, top, width, height } = drawn.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((fraction) => Number(clamp(fraction, 0, 1).toFixed(3)));
  }
  drawn.classList.add("croppable");
  drawn.append(crop);
  drawn.addEventListener("pointerdown", (event) => {
    [start, dragged] = [place(event), null];
    drawn.setPointerCapture(event.pointerId);
  });
  drawn.addEventListener("pointermove", (event) => {
    if (!start) return;
    const [x, y] = place(event);
    if (Math.abs(x - start[0]) < 0.02 || Math.abs(y - start[1]) < 0.02) return;
    dragged = [Math.min(x, start[0]), Math.min(y, start[1]), Math.max(x, start[0]), Math.max(y, start[1])];
    crop.hidden = false;
    Object.assign(crop.style, boxStyle(dragged));
  });
  drawn.addEventListener("pointerup", () => {
    start = null;
    if (dragged) oncrop(dragged);
  });
  return () => Boolean(dragged);
}

export default function upload(state, page) {
  if (!state.upload) {
    const zone = h("div", { class: "drop" }, "Drop or paste an image anywhere", chooser("Choose a file", page));
    return {
      title: "Search by image",
      panel: section("Your image", zone, hint("It stays on this machine, and is not added to the library.")),
      ask: () => null,
      invitation: notice("Search with an image of your own", "Find scenes like it, click one of its regions, or drag a box around a part."),
    };
  }
  const whole = state.label == null && !state.box, base = { view: "upload", upload: state.upload };
  const subject = h("div", { class: "stack" });
  let shown, drawn;

  function boxByKeys() {
    const part = { name: "↵", box: state.box ?? [0.25, 0.25, 0.75, 0.75] }, box = movableBox(part, () => {});
    box.setAttribute("aria-label", "Box. Arrows move it, Shift with arrows resizes it, and Enter searches.");
    box.addEventListener("keydown", (event) => event.key === "Enter" && go({ ...base, box: part.box }));
    box.addEventListener("blur", () => (box.hidden = true));
    drawn?.append(box);
    box.focus();
  }

  function asPart() {
    const [xmin, ymin, xmax, ymax] = state.box ?? [];
    if (state.box) return { upload: state.upload, crop: state.box, cx: (xmin + xmax) / 2, cy: (ymin + ymax) / 2, area: (xmax - xmin) * (ymax - ymin) };
    const { label, color, cx, cy, area } = regionByLabel(shown, state.label);
    return { upload: state.upload, label, color, cx, cy, area };
  }

  function answered({ subject: { scene } }) {
    if (subject.childElementCount) return;
    shown = scene;
    drawn = subjectPicture(scene, {
      matched: state.label == null ? [] : [state.label],
      marks: whole ? numbered(scene) : [],
      onchoose: ({ label }) => wasDragged() || go({ ...base, label }),
    });
    const wasDragged = allowCrop(drawn, state.box, (box) => go({ ...base, box }));
    fill(subject, drawn, hint(`Click a region, or drag a box. ${whole ? PAIRS_HINT : ""}`));
  }

  const actions = row(button("Box by keyboard", boxByKeys), !whole && [button("Use the whole image", () => go(base)), addButton(asPart)], chooser("Another file", page));
  const weights = whole ? info.graphWeights : info.lookWeights;
  return {
    title: whole ? "Scenes like your image" : "Regions like this part of your image",
    panel: [section("Your image", subject, actions), sliders(weights, state, page)],
    answered,
  };
}
