import { boxStyle, button, clamp, fill, h, hint, notice, row, section } from "../dom.js";
import { go, request } from "../state.js";
import { PAIRS_HINT, numbered, sliders, subjectPicture } from "./similar.js";

export async function send(file, page) {
  if (!file) return;
  page.busy();
  try {
    if (file.size > page.info.uploadMegabytes * 1e6) throw new Error(`This file is over the limit of ${page.info.uploadMegabytes} MB.`);
    go({ view: "upload", ...(await request("upload", file)) });
  } catch (error) {
    page.fail(error);
  }
}

function chooser(text, page) {
  const input = h("input", { type: "file", hidden: true, onchange: () => send(input.files[0], page) });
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

  function answered({ subject: { scene } }) {
    if (subject.childElementCount) return;
    const drawn = subjectPicture(scene, {
      matched: state.label == null ? [] : [state.label],
      marks: whole ? numbered(scene) : [],
      onchoose: ({ label }) => wasDragged() || go({ ...base, label }),
    });
    const wasDragged = allowCrop(drawn, state.box, (box) => go({ ...base, box }));
    fill(subject, drawn, hint(`Click a region, or drag a box. ${whole ? PAIRS_HINT : ""}`));
  }

  const actions = row(!whole && button("Use the whole image", () => go(base)), chooser("Another file", page));
  const weights = whole ? page.info.graphWeights : page.info.lookWeights;
  return {
    title: whole ? "Scenes like your image" : "Regions like this part of your image",
    panel: [section("Your image", subject, actions), sliders(weights, state, page)],
    answered,
  };
}
