// The large view of a result: the original, or its whole raster, with pan and zoom, and all that is known of it.

import { boxStyle, button, clamp, copyButton, counted, fill, h, hint, isShortcut, keepingFocus, row, section, shadeStrip, shareText } from "./dom.js";
import { fileName, matchedRegions, picture, still } from "./picture.js";
import { go, request } from "./state.js";

const dialog = document.querySelector("#viewer");
// A raster's tiles are read from its file once they are drawn this wide.
const SHARP_TILE = 200;
let keys = {};

// A stage of some shape in a window that scrolls. `onview` is told which part of it shows, and how wide it is drawn.
function zoomable(aspect, layers, most, onview) {
  const stage = h("div", { class: "stage", style: { "--aspect": aspect, "--zoom": 1 } }, layers);
  const frame = h("div", { class: "window" }, stage);
  let zoom = 1, dragged = 0;

  function report() {
    const own = stage.getBoundingClientRect(), outer = frame.getBoundingClientRect();
    onview?.([(outer.left - own.left) / own.width, (outer.top - own.top) / own.height, (outer.right - own.left) / own.width, (outer.bottom - own.top) / own.height], own.width);
  }

  // What lies under the point stays there.
  function zoomBy(factor, point) {
    const before = stage.getBoundingClientRect(), outer = frame.getBoundingClientRect();
    const [x, y] = point ?? [outer.left + outer.width / 2, outer.top + outer.height / 2];
    stage.style.setProperty("--zoom", (zoom = clamp(zoom * factor, 1, most)));
    const after = stage.getBoundingClientRect();
    frame.scrollBy(after.left + ((x - before.left) / before.width) * after.width - x, after.top + ((y - before.top) / before.height) * after.height - y);
    report();
  }

  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), [event.clientX, event.clientY]);
  });
  frame.addEventListener("scrollend", report);
  frame.addEventListener("pointerdown", () => (dragged = 0));
  frame.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY }) => {
    if (!buttons || pointerType === "touch") return;
    dragged += Math.hypot(movementX, movementY);
    frame.scrollBy(-movementX, -movementY);
  });
  frame.addEventListener("click", (event) => dragged > 4 && event.stopPropagation(), true);
  requestAnimationFrame(report);
  return { frame, zoomBy };
}

function raster({ width, height, tiles }, reply, card) {
  const boxes = new Map(tiles.map(([id, x, y, across, down]) => [id, [x / width, y / height, (x + across) / width, (y + down) / height]]));
  const sharp = h("div"), loaded = new Set();
  function onview([left, top, right, bottom], drawnWidth) {
    for (const [id, box] of boxes) {
      if (loaded.has(id) || (box[2] - box[0]) * drawnWidth < SHARP_TILE || box[0] > right || box[2] < left || box[1] > bottom || box[3] < top) continue;
      loaded.add(id);
      sharp.append(h("img", { class: "tile", src: `image/${id}?large`, alt: "", style: boxStyle(box) }));
    }
  }
  const found = reply.cards.filter(({ image_id }) => boxes.has(image_id)).map((each) => {
    const scene = reply.scenes[each.image_id], drawn = still(scene, { matched: matchedRegions(scene, each).map(({ label }) => label) });
    drawn.querySelectorAll("img, .dim").forEach((part) => part.remove());
    const kind = `tile found ${each === card ? "current" : ""} ${each.region_ids?.length ? "" : "whole"}`;
    return h("div", { class: kind, style: boxStyle(boxes.get(each.image_id)) }, drawn);
  });
  const overview = h("img", { class: "tile", src: `surface/${tiles[0][0]}`, alt: "The whole raster", style: boxStyle([0, 0, 1, 1]) });
  return zoomable(width / height, [overview, sharp, found], Math.max(8, width / 250), onview);
}

function factList({ facts, surface, tags }) {
  const { width, height } = surface ?? facts;
  const { keywords, rating, caption, creator, city, rights } = facts.xmp ?? {};
  const listed = {
    Caption: caption,
    Keywords: keywords?.join(", "),
    Rating: rating < 0 ? "rejected" : rating > 0 && counted(rating, "star"),
    Creator: creator,
    Rights: rights,
    Size: `${width} × ${height} pixels`,
    File: `${Math.ceil(facts.file_size / 1000).toLocaleString("en")} kB`,
    Taken: facts.taken_at,
    Camera: facts.camera,
    City: city,
    Place: facts.latitude != null && `${facts.latitude.toFixed(5)}, ${facts.longitude.toFixed(5)}`,
    Map: facts.crs?.slice(0, 60),
    Tags: tags.filter(([region]) => region === null).map(([, tag]) => tag).join(", "),
  };
  return h("dl", {}, Object.entries(listed).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]));
}

function regionList(scene, matched, { subjects, tags }, point) {
  // A tile has hundreds, so the result's own come first.
  return [...new Set([...matched, ...scene.regions])].map((region) => {
    const own = tags.filter(([id]) => id === region.id).map(([, tag]) => `#${tag}`);
    const text = [shareText(region.area), subjects[region.id], ...own].filter(Boolean).join(" · ");
    const [enter, leave] = [() => point?.(region), () => point?.(undefined)];
    const attributes = { class: `region ${matched.includes(region) ? "chosen" : ""}`, title: "Find regions like this", onpointerenter: enter, onfocus: enter, onpointerleave: leave };
    return button([h("span", { class: "row" }, h("span", { class: "grow" }, text), h("span", { class: "hint" }, `region ${region.id}`)), shadeStrip(region.shades)], () => go({ view: "region", id: region.id }), attributes);
  });
}

export async function view(reply, place) {
  const card = reply.cards[place], scene = reply.scenes[card.image_id], matched = matchedRegions(scene, card);
  const step = (by) => reply.cards[place + by] && view(reply, place + by);
  const own = (keys = { ArrowLeft: () => step(-1), ArrowRight: () => step(1) });
  const known = await request(`details/${scene.id}`).catch((error) => ({ error, subjects: {}, tags: [] }));
  if (keys !== own) return;
  const drawn = !known.surface && picture(scene, { matched: matched.map(({ label }) => label), onchoose: ({ id }) => go({ view: "region", id }), isLarge: true });
  if (drawn) drawn.tabIndex = -1;
  const { frame, zoomBy } = drawn ? zoomable(scene.width / scene.height, drawn, 12) : raster(known.surface, reply, card);
  Object.assign(keys, { "+": () => zoomBy(1.5), "=": () => zoomBy(1.5), "-": () => zoomBy(1 / 1.5) });
  const outlines = h("input", { type: "checkbox", checked: !dialog.classList.contains("bare"), onchange: () => dialog.classList.toggle("bare") });
  const controls = row(
    button("←", keys.ArrowLeft, { "aria-label": "Previous result", disabled: !place }),
    hint(`${place + 1} of ${reply.cards.length}`),
    button("→", keys.ArrowRight, { "aria-label": "Next result", disabled: place + 1 === reply.cards.length }),
    h("span", { class: "grow" }),
    h("label", { class: "hint" }, outlines, " Outlines"),
    button("−", keys["-"], { "aria-label": "Zoom out" }),
    button("+", keys["+"], { "aria-label": "Zoom in" }),
    button("Close", () => dialog.close()),
  );
  const about = h(
    "aside",
    { class: "stack" },
    h("h1", { class: "name" }, fileName(scene)),
    h("p", { class: "path" }, scene.path),
    row(copyButton("Copy path", () => scene.path), button("Similar scenes", () => go({ view: "scene", id: scene.id }))),
    scene.missing && hint("The file is missing, so this is its thumbnail."),
    known.error ? hint(known.error.message) : factList(known),
    section("Regions", regionList(scene, matched, known, drawn?.point)),
  );
  keepingFocus(dialog, () => fill(dialog, controls, frame, about));
  if (!dialog.open) dialog.showModal();
}

dialog.addEventListener("close", () => (keys = {}));
dialog.addEventListener(
  "keydown",
  (event) => {
    if (isShortcut(event) || !keys[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  },
  true,
);
