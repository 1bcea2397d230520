// A picture whose regions can be pointed at and chosen, by mouse or by keyboard.

import { announce, h, isShortcut, percent, shareText } from "./dom.js";
import { LabelMap } from "./outline.js";

const TINTS = ["#ffd166", "#7fdcff", "#ff9ec7", "#9ef0a8", "#ffb27a", "#c9b6ff"];
export const MOST_PAIRS = TINTS.length;

export const fileName = (scene) => scene.path.split(/[\\/]/).pop() + (scene.tile ? ` at ${scene.tile}` : "");
export const regionByLabel = (scene, label) => scene.regions.find((region) => region.label === label);
export const matchedRegions = (scene, card) => (card.region_ids ?? []).map((id) => scene.regions.find((region) => region.id === id)).filter(Boolean);

// By image: its file's name, with as many folders as it takes to tell it from the others here.
export function distinctNames(scenes) {
  const ending = (path, depth) => path.split(/[\\/]/).slice(-depth).join("/");
  const namesakes = Map.groupBy(new Set(Object.values(scenes).map(({ path }) => path)), (path) => ending(path, 1));
  function name({ path, tile }) {
    const others = namesakes.get(ending(path, 1)).filter((other) => other !== path);
    let depth = 1;
    while (depth < path.length && others.some((other) => ending(other, depth) === ending(path, depth))) depth++;
    return ending(path, depth) + (tile ? ` at ${tile}` : "");
  }
  return Object.fromEntries(Object.entries(scenes).map(([id, scene]) => [id, name(scene)]));
}

// `matched` lists labels to outline in white. `marks` lists [label, text, number of its tint].
export function picture(scene, { matched = [], marks = [], onpoint, onchoose, isLarge = false }) {
  const map = new LabelMap(scene.labels);
  const outline = (label, kind, tint) => h("path", { class: kind, d: map.path(label), "data-label": label, style: { "--tint": TINTS[tint] ?? "#fff" } });
  const pointer = h("path", { class: "pointed" });
  let current;

  function point(region) {
    if (region === current) return;
    current = region;
    pointer.setAttribute("d", region ? map.path(region.label) : "");
    onpoint?.(region);
  }

  function under(event) {
    const box = element.getBoundingClientRect();
    return regionByLabel(scene, map.at((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height));
  }

  function onkeydown(event) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key], { regions } = scene;
    if (isShortcut(event) || event.target !== element) return;
    if (step) {
      point(regions.at((regions.indexOf(current) + step) % regions.length));
      announce(`Region ${current.label + 1} of ${regions.length}, ${shareText(current.area)} of the image`);
    } else if ((event.key === "Enter" || event.key === " ") && current) onchoose(current);
    else return;
    event.preventDefault();
  }

  function badge([label, text, tint]) {
    const region = regionByLabel(scene, label);
    if (!region) return null;
    const [x, y] = map.anchor(region);
    const place = (fraction) => `clamp(11px, ${percent(fraction)}, 100% - 11px)`;
    return h("span", { class: "badge", style: { left: place(x), top: place(y), "--tint": TINTS[tint] ?? "#fff" } }, text);
  }

  const element = h(
    "div",
    {
      class: "picture",
      tabindex: 0,
      role: "button",
      "aria-label": `${fileName(scene)}. Left and right choose a region, and Enter searches for it.`,
      style: { "aspect-ratio": scene.width / scene.height },
      onpointermove: (event) => point(under(event)),
      onpointerleave: () => point(undefined),
      onfocus: () => element.matches(":focus-visible") && point(regionByLabel(scene, matched[0]) ?? scene.regions[0]),
      onblur: () => point(undefined),
      onclick: (event) => under(event) && onchoose(under(event)),
      onkeydown,
    },
    h("img", { src: scene.thumbnail, alt: "" }),
    scene.id && h("img", { src: `image/${scene.id}${isLarge ? "?large" : ""}`, alt: "", loading: "lazy", fetchpriority: "low", onerror: (event) => event.target.remove() }),
    h(
      "svg",
      { viewBox: `0 0 ${map.columns} ${map.rows}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      matched.length > 0 && h("path", { class: "dim", d: `M0,0H${map.columns}V${map.rows}H0Z${matched.map((label) => map.path(label)).join("")}` }),
      matched.length ? matched.map((label) => outline(label, "matched")) : marks.map(([label, , tint]) => outline(label, "paired", tint)),
      pointer,
    ),
    marks.map(badge),
  );
  return Object.assign(element, { point });
}

// One that only shows.
export function still(scene, options) {
  const drawn = picture(scene, options);
  drawn.inert = true;
  return drawn;
}
