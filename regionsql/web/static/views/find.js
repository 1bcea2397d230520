// What was typed in the search box: words, a colour, what a photo says of itself, or part of a path.

import { button, h, hint, notice, row } from "../dom.js";
import { grid, ranked, sqlBox } from "../results.js";
import { go, info } from "../state.js";
import { pager } from "./browse.js";

const READINGS = { words: "Words", color: "A colour", said: "Keywords and captions", name: "A file or folder" };
const NO_WORDS = "No file has that in its path, keywords or caption, and it is not a colour. To search in words, run regionsql embed on this library.";

export default function find(state, page) {
  function body(reply) {
    const choose = (as) => button(READINGS[as], () => go({ view: "find", q: state.q, as }), { "aria-pressed": String(as === reply.reading) });
    const readings = reply.readings.length > 1 && row(hint("Read as"), reply.readings.map(choose));
    if (!["name", "said"].includes(reply.reading)) return ranked({ title: `Regions like “${state.q}”` }, reply, state, page, readings);
    const cause = state.filters ? "Try fewer filters." : info.isEmbedded || readings ? "No file has that in its path." : NO_WORDS;
    const title = reply.reading === "said" ? `Photos that say “${state.q}”` : `Files with “${state.q}” in their path`;
    return [
      row(h("h1", { class: "grow" }, title), pager(state, reply.pages)),
      readings,
      sqlBox(reply.sql),
      reply.cards.length ? grid(reply) : notice("Nothing matches", cause),
    ];
  }

  return { title: state.q, body };
}
