// Searches by example: a region, or a whole scene.

import { button, fill, h, hint, row, section, shadeStrip } from "../dom.js";
import { MOST_PAIRS, fileName, picture } from "../picture.js";
import { CUE_NAMES, searchFor } from "../results.js";
import { address } from "../state.js";
import { addRegion } from "./compose.js";

export function sliders(defaults, state, page) {
  const weights = { ...defaults, ...state.weights };

  function slider(cue) {
    const output = h("output", {}, Number(weights[cue]).toFixed(2));
    function oninput({ target }) {
      weights[cue] = target.valueAsNumber;
      output.value = weights[cue].toFixed(2);
      page.update({ weights: { ...weights } });
    }
    const input = h("input", { type: "range", min: 0, max: 4, step: 0.05, value: weights[cue], "aria-label": CUE_NAMES[cue], oninput });
    return h("label", { class: "slider", style: { "--cue": `var(--${cue})` } }, CUE_NAMES[cue], input, output);
  }

  return section("What matters", Object.keys(defaults).map(slider));
}

// The picture of the query, no taller than the panel has room for.
export function subjectPicture(scene, options) {
  const drawn = picture(scene, options);
  Object.assign(drawn.style, { width: `min(100%, ${Math.max((300 * scene.width) / scene.height, 24)}px)`, minHeight: "24px", maxHeight: "300px" });
  return drawn;
}

export const numbered = (scene) => scene.regions.slice(0, MOST_PAIRS).map(({ label }) => [label, label + 1, label]);
export const PAIRS_HINT = "In each result, a number marks the region matched to the same number here.";

function once(element, draw) {
  return (reply) => element.childElementCount || fill(element, draw(reply.scenes[reply.subject.image_id]));
}

export function region(state, page) {
  const subject = h("div", { class: "stack" });
  const answered = once(subject, (shown) => {
    const chosen = shown.regions.find(({ id }) => id === state.id);
    return [
      subjectPicture(shown, { matched: [chosen.label], onchoose: searchFor }),
      shadeStrip(chosen.shades),
      h("p", { class: "hint name", title: shown.path }, `${Math.round(100 * chosen.area)}% of ${fileName(shown)}`),
      row(h("a", { class: "button", href: address({ view: "scene", id: shown.id }) }, "Similar scenes"), button("Add to composition", () => addRegion(chosen))),
    ];
  });
  return { title: `Regions like region ${state.id}`, panel: [section("Query", subject), sliders(page.info.weights, state, page)], answered };
}

export function scene(state, page) {
  const subject = h("div", { class: "stack" });
  const answered = once(subject, (shown) => [
    subjectPicture(shown, { marks: numbered(shown), onchoose: searchFor }),
    h("p", { class: "name", title: shown.path }, fileName(shown)),
    hint(PAIRS_HINT),
  ]);
  return { title: `Scenes like image ${state.id}`, panel: [section("Query", subject), sliders(page.info.graphWeights, state, page)], answered };
}
