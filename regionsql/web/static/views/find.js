// What was typed in the search box: words, a colour, or part of a path.

import { button, h, hint, notice, row } from "../dom.js";
import { grid, ranked, sqlBox } from "../results.js";
import { go, info } from "../state.js";
import { pager } from "./browse.js";

const READINGS = { words: "Words", color: "A colour", name: "A file or folder" };
const NO_WORDS = "No file has that in its path, and it is not a colour. To search in words, run regionsql embed on this library.";

export default function find(state, page) {
  function body(reply) {
    const choose = (as) => button(READINGS[as], () => go({ view: "find", q: state.q, as }), { "aria-pressed": String(as === reply.reading) });
    const readings = reply.readings.length > 1 && row(hint("Read as"), reply.readings.map(choose));
    if (reply.reading !== "name") return ranked({ title: `Regions like “${state.q}”` }, reply, state, page, readings);
    const cause = state.filters ? "Try fewer filters." : info.isEmbedded || readings ? "No file has that in its path." : NO_WORDS;
    return [
      row(h("h1", { class: "grow" }, `Files with “${state.q}” in their path`), pager(state, reply.pages)),
      readings,
      sqlBox(reply.sql),
      reply.cards.length ? grid(reply) : notice("Nothing matches", cause),
    ];
  }

  return { title: state.q, body };
}
