import { button, h, hint, notice, row, section } from "../dom.js";
import { grid, sqlBox, table } from "../results.js";
import { go, recall, remember, request } from "../state.js";

const EXAMPLES = {
  "Large, calm regions at the top": "SELECT region_id, area, contrast\nFROM regions\nWHERE cy < 0.35 AND area > 0.2\nORDER BY contrast LIMIT 20",
  "Sky above greenery":
    "SELECT [a.region_id, b.region_id] AS region_ids,\n  adcs_dist(a.adcs, palette('skyblue'))\n  + adcs_dist(b.adcs, palette('#55772f')) AS distance\n" +
    "FROM regions a JOIN regions b USING (image_id)\nWHERE above(a, b) AND touches(a, b)\nORDER BY distance LIMIT 20",
  "How much of each colour": "SELECT color_name(color) AS name,\n  count(*) AS regions,\n  arg_max(adcs, area) AS largest\nFROM regions\nGROUP BY name ORDER BY regions DESC",
};

const runText = () => go({ view: "sql", sql: editor.value });
// One editor serves every visit, so that its text, caret and undo stay.
const editor = h("textarea", {
  "aria-label": "SQL",
  spellcheck: "false",
  placeholder: "SELECT region_id FROM regions LIMIT 20",
  onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && runText(),
  oninput: () => remember("typed", { text: editor.value, over: shown }),
});
const example = ([name, text]) => button(name, () => go({ view: "sql", sql: text, example: true }), { class: "example" });
const panel = [
  section("Query", editor, row(button("Run", runText, { class: "primary" }), hint("or Ctrl+Enter"))),
  section("Examples", Object.entries(EXAMPLES).map(example)),
];
// The query of the address.
let shown;

// What was typed gives way only to another query that is asked for by name, as by Edit and run.
function load(state) {
  const typed = recall("typed"), stays = typed?.text.trim() && (state.example || !state.sql || [typed.over, typed.text].includes(state.sql));
  const text = stays ? typed.text : (state.sql ?? "");
  shown = state.sql;
  remember("typed", stays ? { text, over: shown } : null);
  if (editor.value !== text) editor.value = text;
}

export default function sql(state) {
  load(state);

  function body(reply) {
    const { rows, more } = reply.table, drawn = reply.cards.length > 0;
    if (!rows.length) return notice("No rows", "The query ran, and nothing matched.");
    const pictures = drawn && grid(reply), plain = table(reply.table);
    // Rows that name no picture would otherwise be hidden.
    plain.hidden = reply.cards.length === rows.length;
    function toggle({ target }) {
      [pictures.hidden, plain.hidden] = [!pictures.hidden, pictures.hidden];
      target.textContent = pictures.hidden ? "Show pictures" : "Show table";
    }
    const count = `${more ? "The first " : ""}${rows.length} ${rows.length === 1 ? "row" : "rows"}`;
    return [row(h("h1", { class: "grow" }, count), drawn && button("Show table", toggle)), state.sql !== editor.value && sqlBox(state.sql), pictures, plain];
  }

  return {
    title: "SQL",
    panel,
    ask: (signal) => (state.sql?.trim() ? request("sql", { sql: state.sql }, signal) : null),
    retry: runText,
    answered: () => document.activeElement === document.body && editor.focus({ preventScroll: true }),
    invitation: notice("Ask in SQL", "Rows with a region_id or an image_id are drawn as pictures, and any others as a table. Nothing here can change the library."),
    body,
  };
}
