// Searches by example: a region, or a whole scene.

import { button, fill, h, hint, row, section, shadeStrip, shareText } from "../dom.js";
import { MOST_PAIRS, fileName, picture } from "../picture.js";
import { CUE_NAMES, searchFor } from "../results.js";
import { address, info } from "../state.js";
import { view } from "../viewer.js";
import { addButton } from "./compose.js";

export function sliders(defaults, state, page) {
  const weights = { ...defaults, ...state.weights };

  function slider(cue) {
    const output = h("output", {}, Number(weights[cue]).toFixed(2));
    function oninput({ target }) {
      weights[cue] = target.valueAsNumber;
      output.value = weights[cue].toFixed(2);
      page.update({ weights: { ...weights } });
    }
    const input = h("input", { type: "range", min: 0, max: Math.max(4, 2.5 * defaults[cue]), step: 0.05, value: weights[cue], "aria-label": CUE_NAMES[cue], oninput });
    return h("label", { class: "slider", style: { "--cue": `var(--${cue})` } }, CUE_NAMES[cue], input, output);
  }

  return section("What matters", Object.keys(defaults).map(slider));
}

// The picture of the query, no taller than the panel has room for.
export function subjectPicture(scene, options) {
  const drawn = picture(scene, options);
  Object.assign(drawn.style, { width: `clamp(24px, var(--subject) * ${scene.width / scene.height}, 100%)`, minHeight: "24px", maxHeight: "var(--subject)" });
  return drawn;
}

export const numbered = (scene) => scene.regions.slice(0, MOST_PAIRS).map(({ label }) => [label, label + 1, label]);
export const PAIRS_HINT = "In each result, a number marks a region that closely matches the one with that number here.";

const viewButton = (scene, region_ids) => button("View", () => view({ cards: [{ image_id: scene.id, region_ids }], scenes: { [scene.id]: scene } }, 0));
const subjectName = (reply) => fileName(reply.scenes[reply.subject.image_id]);

function once(element, draw) {
  return (reply) => element.childElementCount || fill(element, draw(reply.scenes[reply.subject.image_id]));
}

export function region(state, page) {
  const subject = h("div", { class: "stack" });
  const answered = once(subject, (shown) => {
    const chosen = shown.regions.find((each) => each.id === state.id);
    const { id, color, cx, cy, area } = chosen;
    return [
      subjectPicture(shown, { matched: [chosen.label], onchoose: searchFor }),
      shadeStrip(chosen.shades),
      h("p", { class: "hint name" }, `${shareText(area)} of ${fileName(shown)}`),
      row(viewButton(shown, [id]), h("a", { class: "button", href: address({ view: "scene", id: shown.id }) }, "Similar scenes"), addButton(() => ({ region: id, color, cx, cy, area }))),
    ];
  });
  return { title: "Similar regions", heading: (reply) => `Regions like this part of ${subjectName(reply)}`, panel: [section("Query", subject), sliders(info.weights, state, page)], answered };
}

export function scene(state, page) {
  const subject = h("div", { class: "stack" });
  const answered = once(subject, (shown) => [
    subjectPicture(shown, { marks: numbered(shown), onchoose: searchFor }),
    row(viewButton(shown, [])),
    hint(PAIRS_HINT),
  ]);
  return { title: "Similar scenes", heading: (reply) => `Scenes like ${subjectName(reply)}`, panel: [section("Query", subject), sliders(info.graphWeights, state, page)], answered };
}
