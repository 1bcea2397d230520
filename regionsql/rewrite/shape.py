"""A query with slots for its searches' tables and constants, and the smaller queries that a plan may run first."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..index.unsuited import Unsuited
from ..udfs.tables import TABLES
from . import tree
from .recognize import Nearest, Radius, nearest, radii
from .scope import Catalog, Scope, Scopes, Source
from .sums import Call, distance_names, has_distance, is_number, read_call
from .template import SLOT_PREFIX, Template, slot_name
from .text import tokens
from .tree import Node, arguments, name_of, walk

_LOOKUPS = {table.noun for table in TABLES.values()}


class Constant(NamedTuple):
    slot: str
    query: Template
    # Its id, if it is `region(id)` or `image(id)` or a column of one; and whether it reads no table or file.
    stored_id: Node | None
    is_fixed: bool


@dataclass
class Shape:
    prefix: str
    parameters: frozenset[str]
    nearest: list[Nearest] = field(default_factory=list)
    radii: list[Radius] = field(default_factory=list)
    whole: Template = field(default_factory=lambda: Template(""))
    # What each slot holds as typed.
    typed: dict[str, Template] = field(default_factory=dict)
    slots: dict[Source, str] = field(default_factory=dict)
    # By the id of a call's constant, and of a search.
    constants: dict[int, Constant] = field(default_factory=dict)
    filters: dict[int, tuple[Template, bool]] = field(default_factory=dict)
    trials: dict[int, Template] = field(default_factory=dict)

    @property
    def searches(self) -> list[Nearest | Radius]:
        return [*self.nearest, *self.radii]


def shape_of(sql: str, columns: frozenset[tuple[str, str]]) -> tuple[Shape, dict[str, str]]:
    """Queries that differ only in the ids of `region` and `image` share a shape. Also gives those ids, by their slots."""
    if SLOT_PREFIX in sql.lower():
        raise Unsuited("it uses one of our private names")
    parts, slots = tokens(sql), dict[str, str]()
    for place, (name, opening, number, closing) in enumerate(zip(parts, parts[1:], parts[2:], parts[3:], strict=False)):
        if name in _LOOKUPS and opening == "(" and _is_plain_id(number) and closing.startswith(")"):
            parts[place + 2] = slots.setdefault(number, slot_name(f"id{len(slots)}"))
    if isinstance(shape := _cached("".join(parts), columns), str):
        raise Unsuited(shape)
    return shape, {slot: number for number, slot in slots.items()}


def _is_plain_id(token: str) -> bool:
    """Whether DuckDB prints it back as it is, since a column may be named by its text."""
    return token.isascii() and token.isdecimal() and len(token) < 10 and not token.startswith("0")


@lru_cache(maxsize=256)
def _cached(sql: str, columns: frozenset[tuple[str, str]]) -> Shape | str:
    catalog: Catalog = defaultdict(set)
    for table, name in columns:
        catalog[table].add(name)
    try:
        return _Builder(sql, dict(catalog)).shape
    except Unsuited as reason:
        return str(reason)
    except RecursionError:
        return "it is nested too deeply"


def _stored_id(call: Call) -> Node | None:
    node = call.constant
    if call.cue:
        children = node["children"] if node["type"] == "STRUCT_EXTRACT" else [node, {}]
        if children[1].get("literal", {}).get("text", "").lower() != call.cue.columns[0]:
            return None
        node = children[0]
    is_lookup = name_of(node) == call.source.searched.noun and len(node["arguments"]) == len(arguments(node)) == 1
    return arguments(node)[0] if is_lookup and is_number(arguments(node)[0]) else None


def _standalone(query: Node, scope: Scope, ctes: list[Node]) -> Node:
    return {**query, "cte_map": {"map": ctes if scope.ctes else []}}


class _Builder:
    def __init__(self, sql: str, catalog: Catalog) -> None:
        prefix, self._tree = tree.split_statement(sql)
        self.shape, reasons = Shape(prefix, tree.parameters_in(self._tree)), list[str]()
        self._scopes = Scopes(self._tree, catalog)
        for scope in self._scopes:
            self.shape.radii += radii(scope, reasons)
            self.shape.nearest += filter(None, [nearest(scope, reasons)])
        if not self.shape.nearest and not self.shape.radii:
            raise Unsuited("; ".join(reasons) or "it has no ORDER BY distance LIMIT k, and no WHERE distance < r")
        self._make_slots()
        self._print()

    def _make_slots(self) -> None:
        """Everything that needs the tree as typed comes first, since the slots are made in place."""
        shape = self.shape
        calls = [call for search in shape.searches for call in search.sum.calls]
        originals: list[Call] = []
        edits: list[tuple[Node, str]] = []
        for call in [*calls, *self._twins(calls)]:
            twin = next((place for place, each in enumerate(originals) if _same_constant(each, call)), len(originals))
            originals += [call] if twin == len(originals) else []
            edits.append((call.constant, slot_name(f"constant{twin}")))
        sources = list(dict.fromkeys(call.source for call in calls))
        changed = {id(node) for node, _ in edits} | {id(source.node) for source in sources}
        # A column with no alias is named by its text, so one whose text changes keeps its name by AS.
        items = [item for scope in self._scopes for item in scope.query["select_list"] if not item["alias"]]
        items = [item for item in items if item["class"] != "STAR" and any(id(node) in changed for node in walk(item))]

        queries = [_standalone(tree.select([each.constant]), each.scope, each.scope.ctes) for each in originals]
        texts = tree.printed(
            [*queries, *(tree.select([node]) for node in (*(each.constant for each in originals), *items))]
        )
        bare = [text.removeprefix("SELECT ") for text in texts[len(queries) :]]
        constants = {}
        for place, call in enumerate(originals):
            slot, is_fixed = (
                slot_name(f"constant{place}"),
                name_of(call.constant) in ("palette", "phrase") and "SELECT" not in bare[place],
            )
            shape.typed[slot] = Template(bare[place], tree.parameters_in(call.constant))
            query = Template(texts[place], tree.parameters_in(queries[place]))
            constants[slot] = Constant(slot, query, _stored_id(call), is_fixed and not call.scope.ctes)
        for item, name in zip(items, bare[len(originals) :], strict=True):
            item["alias"] = name
        for node, slot in edits:
            shape.constants[id(node)] = constants[slot]
            _replace(node, tree.column(slot))
        for source in sources:
            slot = shape.slots[source] = slot_name(f"table{len(shape.slots)}")
            shape.typed[slot] = Template(source.searched.name)
            _replace(source.node, tree.table(slot, source.alias))

    def _twins(self, calls: list[Call]) -> list[Call]:
        """The same distances elsewhere in their SELECTs, so that each constant is evaluated once."""
        twins = []
        for scope in dict.fromkeys(call.scope for call in calls):
            own = {key: part for key, part in scope.query.items() if key != "cte_map"}
            for node in walk(own, into_queries=False):
                if node.get("class") == "FUNCTION" and name_of(node) in distance_names():
                    try:
                        twin = read_call(node, scope)
                    except Unsuited:
                        continue
                    twins += [twin] if any(_same_constant(twin, call) for call in calls) else []
        return twins

    def _print(self) -> None:
        shape = self.shape
        filtered = [each for each in shape.nearest if each.is_filtered and len(each.sources) == 1]
        tried = [each for each in shape.nearest if not each.is_direct]
        queries = [self._tree, *map(_filter, filtered), *map(_trial, tried)]
        texts = tree.printed(queries)
        if tree.parse(texts[0]) != self._tree:
            raise Unsuited("DuckDB does not print it back as it was")
        shape.whole, *others = (
            Template(text, tree.parameters_in(each)) for text, each in zip(texts, queries, strict=True)
        )
        for search, template, query in zip(filtered, others, queries[1:], strict=False):
            shape.filters[id(search)] = (
                template,
                _is_costly([part for key, part in query.items() if key != "cte_map"]),
            )
        shape.trials = {id(search): template for search, template in zip(tried, others[len(filtered) :], strict=True)}


def _is_costly(clauses: list[Node]) -> bool:
    return has_distance(clauses) or any(name_of(node) == "shows" for node in walk(clauses))


def _same_constant(a: Call, b: Call) -> bool:
    return a.scope is b.scope and (a.cue and a.cue.name) == (b.cue and b.cue.name) and a.constant == b.constant


def _replace(node: Node, new: Node) -> None:
    node.clear()
    node.update(new)


def _filter(search: Nearest) -> Node:
    """The ids that FROM and WHERE keep, with the items of the select list that those name."""
    scope, [source] = search.sum.scopes[-1], search.sources
    clauses = {name: scope.query[name] for name in ("from_table", "where_clause")}
    names = {node["column_names"][0].lower() for node in walk(clauses) if "column_names" in node}
    items = [item for item in scope.query["select_list"] if item["alias"].lower() in names]
    key = tree.column(source.alias, source.searched.key, alias="_rq_id")
    return _standalone(tree.select([key, *items], **clauses), scope, scope.ctes)


def _trial(search: Nearest) -> Node:
    """The search's own SELECT, which also gives the key of each row."""
    scope = search.sum.scopes[0]
    items = [*scope.query["select_list"], {**search.key, "alias": "_rq_key"}]
    return _standalone({**scope.query, "select_list": items}, scope, scope.ctes)
