import { button, h, hint, notice, row } from "../dom.js";
import { grid, sqlBox } from "../results.js";
import { go } from "../state.js";

export default function browse(state) {
  const page = state.page ?? 1;

  function pager(pages) {
    const turn = (step, text) => button(text, () => go({ ...state, page: page + step }), { disabled: page + step < 1 || page + step > pages });
    return row(turn(-1, "Previous"), hint(`Page ${page.toLocaleString("en")} of ${pages.toLocaleString("en")}`), turn(1, "Next"));
  }

  function body(reply) {
    if (!reply.cards.length && page === 1) return notice("This library is empty", "Add a folder with regionsql ingest, then reload this page.");
    const shuffle = () => go({ view: "browse", seed: 1 + Math.floor(Math.random() * 1e6) });
    return [
      row(
        h("h1", { class: "grow" }, "Click a region to find its like"),
        button("Shuffle", shuffle),
        state.seed && button("In order", () => go({ view: "browse" })),
        pager(reply.pages),
      ),
      sqlBox(reply.sql),
      grid(reply),
      reply.pages > 1 && pager(reply.pages),
    ];
  }

  return { title: "Browse", body };
}
