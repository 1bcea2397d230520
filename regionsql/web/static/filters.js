// The filters, which apply to every search. The address carries them from one to the next.

import { button, fill, h } from "./dom.js";

const details = document.querySelector("#filters");
const MISSING = new Map([["", "show"], ["hide", "hide"], ["only", "only those"]]);
const RATINGS = new Map([["", "any"], ["0", "not rejected"], ["1", "1 star or more"], ...["2", "3", "4"].map((stars) => [stars, `${stars} stars or more`]), ["5", "5 stars"], ["-1", "rejected"]]);

export function drawFilters(state, page) {
  const filters = { ...state.filters }, summary = h("summary");

  function describe() {
    const names = { folder: "in", from: "from", to: "to", tag: "tagged", keyword: "keyword", says: "says", missing: "missing files:" };
    const worded = { one: "one for each image", rating: RATINGS.get(String(filters.rating)) };
    const set = Object.entries(filters).map(([name, value]) => worded[name] ?? `${names[name]} ${value}`);
    fill(summary, "Filters", set.length > 0 && h("span", { class: "active" }, set.join(", ")));
  }

  function set(name, value) {
    if (value) filters[name] = value;
    else delete filters[name];
    describe();
    page.update({ filters: Object.keys(filters).length ? { ...filters } : null, page: null });
  }

  function clear() {
    page.update({ filters: null, page: null });
    drawFilters(state, page);
    details.querySelector("summary").focus();
  }

  const field = (label, name, attributes) => h("label", {}, label, h("input", { value: filters[name], onchange: ({ target }) => set(name, target.value.trim()), ...attributes }));
  const options = (name, texts) => [...texts].map(([value, text]) => h("option", { value, selected: value === String(filters[name] ?? "") }, text));
  const choice = (label, name, texts) => h("label", {}, label, h("select", { onchange: ({ target }) => set(name, target.value) }, options(name, texts)));
  describe();
  details.open &&= innerWidth > 760; // On a phone they would push the results off the screen.
  details.hidden = state.view === "sql";
  fill(
    details,
    summary,
    h(
      "div",
      { class: "row fields" },
      field("Folder", "folder", { type: "text", placeholder: "part of its path" }),
      field("Taken from", "from", { type: "date" }),
      field("Taken to", "to", { type: "date" }),
      field("Tagged", "tag", { type: "text", list: "tags" }),
      field("Keyword", "keyword", { type: "text" }),
      field("Says", "says", { type: "text", placeholder: "caption, city…" }),
      choice("Rating", "rating", RATINGS),
      choice("Missing files", "missing", MISSING),
      h("label", { class: "row" }, h("input", { type: "checkbox", checked: Boolean(filters.one), onchange: ({ target }) => set("one", target.checked) }), "One for each image"),
      button("Clear", clear),
    ),
  );
}
