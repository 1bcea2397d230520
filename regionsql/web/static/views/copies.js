// Groups of copies of one photo, side by side.

import { button, counted, h, hint, notice, row, section } from "../dom.js";
import { distinctNames } from "../picture.js";
import { grid, moreButton } from "../results.js";
import { select } from "../selection.js";

export default function copies(state, page) {
  function body(reply) {
    if (!reply.groups) return notice("No copies", "No two photos here are copies of one another.");
    const groups = [...Map.groupBy(reply.cards, ({ group }) => group)], names = distinctNames(reply.scenes);
    for (const card of reply.cards) card.facts = { size: `${reply.scenes[card.image_id].width} × ${reply.scenes[card.image_id].height}` };
    return [
      row(h("h1", { class: "grow" }, `${counted(reply.groups, "group")} of copies`), button("Select all but the first", () => select(groups.flatMap(([, cards]) => cards.slice(1))))),
      hint("The first of each group shows all that the others do. The number is a distance to it, which is 0 for an identical file. No file is changed here."),
      h("div", { class: "groups" }, groups.map(([group]) => section(`Group ${group}`, grid(reply, (card) => card.group === group, names)))),
      moreButton(reply, state, page),
    ];
  }

  return { title: "Copies", body };
}
