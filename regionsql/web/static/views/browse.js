import { button, h, hint, notice, row } from "../dom.js";
import { grid, sqlBox } from "../results.js";
import { go } from "../state.js";

export function pager(state, pages) {
  const page = state.page ?? 1;
  const turn = (step, text) => button(text, () => go({ ...state, page: page + step }), { disabled: page + step < 1 || page + step > pages });
  return pages > 1 && row(turn(-1, "Previous"), hint(`Page ${page.toLocaleString("en")} of ${pages.toLocaleString("en")}`), turn(1, "Next"));
}

export default function browse(state) {
  function body(reply) {
    if (!reply.cards.length && state.filters) return notice("Nothing matches", "Try fewer filters.");
    if (!reply.cards.length && !state.page) return notice("This library is empty", "Add a folder with regionsql ingest, then reload this page.");
    const shuffle = () => go({ view: "browse", seed: 1 + Math.floor(Math.random() * 1e6) });
    return [
      row(
        h("h1", { class: "grow" }, "Click a region to find its like"),
        button("Shuffle", shuffle),
        state.seed && button("In order", () => go({ view: "browse" })),
        pager(state, reply.pages),
      ),
      sqlBox(reply.sql),
      grid(reply),
      pager(state, reply.pages),
    ];
  }

  return { title: "Browse", body };
}
