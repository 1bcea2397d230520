"""A query with slots for its searches' tables and constants, and the smaller queries that a plan may run first."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..db.parser import writes_in_with
from ..db.tokens import pieces
from ..index.unsuited import Unsuited
from ..udfs.tables import TABLES
from . import tree
from .each_row import EachRow, each_row
from .known import places, reads_only_ids
from .recognize import Nearest, Radius, nearest, radii
from .scope import Catalog, Scopes, Source
from .sums import Call, distance_names, has_distance, read_call
from .template import SLOT_PREFIX, Template, slot_name
from .tree import Node, arguments, is_number, name_of, walk

_LOOKUPS = {table.noun for table in TABLES.values()}


class Lookup(NamedTuple):
    """`region(id)`, `object(id)` or `image(id)`."""

    noun: str
    id: Node


class Constant(NamedTuple):
    slot: str
    query: Template
    # What it is, or is a column of; and whether it reads no table or file.
    lookup: Lookup | None
    is_fixed: bool


class Batched(NamedTuple):
    """The SQL of a search for each row."""

    # For each pin: its ids.
    pins: list[Template]
    # Gives _rq_hash, _rq_image, and for each distance what it compares with, as _rq_example0 and so on.
    outer: Template
    filter: Template | None
    # The target's slot, and what goes there: each outer row's own hits, by the pairs that go into `pairs_slot`.
    slot: str
    own_hits: Template
    pairs_slot: str
    # SQL that tells one pair from another.
    pair_key: str
    # Once its distances are looked up.
    reads_only_ids: bool


class Known(NamedTuple):
    """The slot for a lookup of a search's distances, or of their ranks."""

    slot: str
    is_rank: bool


@dataclass
class Shape:
    prefix: str
    parameters: frozenset[str]
    nearest: list[Nearest] = field(default_factory=list)
    radii: list[Radius] = field(default_factory=list)
    each_row: list[EachRow] = field(default_factory=list)
    whole: Template = field(default_factory=lambda: Template(""))
    # What each slot holds as typed.
    typed: dict[str, Template] = field(default_factory=dict)
    slots: dict[Source, str] = field(default_factory=dict)
    # By the id of a call's constant, and of a search.
    constants: dict[int, Constant] = field(default_factory=dict)
    filters: dict[int, tuple[Template, bool]] = field(default_factory=dict)
    trials: dict[int, Template] = field(default_factory=dict)
    batches: dict[int, Batched] = field(default_factory=dict)
    known: dict[int, Known] = field(default_factory=dict)

    @property
    def searches(self) -> list[Nearest | Radius | EachRow]:
        """In the order in which they run: an outer row may be the hit of another search."""
        return [*self.nearest, *self.radii, *self.each_row]


def shape_of(sql: str, columns: frozenset[tuple[str, str]]) -> tuple[Shape, dict[str, str]]:
    """Queries that differ only in the ids of `region` and `image` share a shape. Also gives those ids, by their slots."""
    if SLOT_PREFIX in sql.lower():
        raise Unsuited("it uses one of our private names")
    parts, slots = pieces(sql), dict[str, str]()
    for place, (name, opening, number, closing) in enumerate(zip(parts, parts[1:], parts[2:], parts[3:], strict=False)):
        if name in _LOOKUPS and opening == "(" and _is_plain_id(number) and closing.startswith(")"):
            parts[place + 2] = slots.setdefault(number, slot_name(f"id{len(slots)}"))
    if isinstance(shape := _cached("".join(parts), columns), str):
        raise Unsuited(shape)
    return shape, {slot: number for number, slot in slots.items()}


def _is_plain_id(token: str) -> bool:
    """Whether DuckDB prints it back as it is, since a column may be named by its text."""
    return token.isascii() and token.isdecimal() and len(token) < 16 and not token.startswith("0")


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


def _looked_up(call: Call) -> Lookup | None:
    node = call.constant
    if call.cue:
        children = node["children"] if node["type"] == "STRUCT_EXTRACT" else [node, {}]
        if children[1].get("literal", {}).get("text", "").lower() != call.cue.columns[0]:
            return None
        node = children[0]
    nouns = [table.noun for table in TABLES.values() if table.key == call.source.searched.key]
    is_lookup = name_of(node) in nouns and len(node["arguments"]) == len(arguments(node)) == 1
    return Lookup(name_of(node), arguments(node)[0]) if is_lookup and is_number(arguments(node)[0]) else None


def _is_fixed(call: Call) -> bool:
    has_query = any(node.get("class") == "SUBQUERY" for node in walk(call.constant))
    return name_of(call.constant) in ("palette", "phrase") and not has_query and not call.scope.ctes


class _Builder:
    def __init__(self, sql: str, catalog: Catalog) -> None:
        prefix, self._tree = tree.split_statement(sql)
        if writes_in_with(sql.removeprefix(prefix)):  # A search may run its query's parts many times.
            raise Unsuited("its WITH clause writes")
        self.shape, reasons = Shape(prefix, tree.parameters_in(self._tree)), list[str]()
        self._scopes = Scopes(self._tree, catalog)
        reasons_per_row: list[str] = []
        for scope in self._scopes:
            self.shape.radii += radii(scope, reasons)
            self.shape.nearest += filter(None, [nearest(scope, reasons)])
            self.shape.each_row += each_row(scope, reasons_per_row)
        if not self.shape.searches:
            if any(
                node.get("type") == tree.RECURSIVE and has_distance(node["right"]) for node in tree.walk(self._tree)
            ):
                reasons.append("the step of a recursive CTE is never searched ahead")
            reason = "; ".join(reasons_per_row or reasons)
            raise Unsuited(reason or "it has no ORDER BY distance LIMIT k, and no WHERE distance < r")
        tops: list[Nearest | EachRow] = [*self.shape.nearest, *self.shape.each_row]
        self._places = {search: places(search) for search in tops}
        self._make_slots()
        self._print()

    def _make_slots(self) -> None:
        """Everything that needs the tree as typed comes first, since the slots are made in place."""
        shape = self.shape
        calls = [call for search in shape.searches if not isinstance(search, EachRow) for call in search.sum.calls]
        originals: list[Call] = []
        edits: list[tuple[Node, str]] = []
        for call in [*calls, *self._twins(calls)]:
            twin = next((place for place, each in enumerate(originals) if _same_constant(each, call)), len(originals))
            originals += [call] if twin == len(originals) else []
            edits.append((call.constant, slot_name(f"constant{twin}")))
        narrowed = [search.target.base for search in shape.each_row]
        narrowed += [pin.source for search in shape.each_row for pin in search.outer.pins]
        sources = list(dict.fromkeys([*(call.source for call in calls), *narrowed]))
        targets = [search.target for search in shape.each_row]
        changed = {id(node) for node, _ in edits} | {id(source.node) for source in (*sources, *targets)}
        changed |= {id(node) for each in self._places.values() for node in each.nodes}
        # A column with no alias is named by its text, so one whose text changes keeps its name by AS.
        items = [item for scope in self._scopes for item in scope.query["select_list"] if not item["alias"]]
        items = [item for item in items if item["class"] != "STAR" and any(id(node) in changed for node in walk(item))]

        names = list(map(tree.printed_expression, items))
        constants = {}
        for place, call in enumerate(originals):
            slot = slot_name(f"constant{place}")
            shape.typed[slot] = _expression(call.constant)
            query = _template(call.scope.standalone(tree.select([call.constant])))
            constants[slot] = Constant(slot, query, _looked_up(call), _is_fixed(call))
        for item, name in zip(items, names, strict=True):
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
        """The smaller queries come first, since they read the targets and the keys as typed."""
        shape = self.shape
        for search in shape.nearest:
            if search.is_filtered and len(search.sources) == 1:
                query = search.sum.scopes[-1].passing_ids(search.sources[0])
                shape.filters[id(search)] = _template(query), _is_costly(query)
            if not search.is_direct:
                shape.trials[id(search)] = _template(_trial(search))
        for each in shape.each_row:
            shape.batches[id(each)] = self._batched(each)
        for each in shape.each_row:
            _replace(each.target.node, tree.table(shape.batches[id(each)].slot, each.target.alias))
        for top, (nodes, is_rank) in self._places.items():
            if nodes:
                known = shape.known[id(top)] = Known(slot_name(f"known{len(shape.known)}"), is_rank)
                shape.typed[known.slot] = _expression({**top.key, "alias": ""})
                for node in nodes:
                    _replace(node, tree.column(known.slot, alias=node["alias"]))
        shape.whole = _template(self._tree)
        if tree.parse(shape.whole.sql) != self._tree:
            raise Unsuited("DuckDB does not print it back as it was")

    def _batched(self, search: EachRow) -> Batched:
        slot, pairs = (slot_name(f"{label}{len(self.shape.batches)}") for label in ("target", "pairs"))
        target = _template(tree.select([tree.null()], from_table={**search.target.node, "alias": ""}))
        target = self.shape.typed[slot] = target._replace(sql=target.sql.removeprefix("SELECT NULL FROM "))
        lent = tree.call("hash", search.lent)
        lent_sql = tree.printed_expression(lent)
        own_hits = (
            f"(SELECT _rq_t.* FROM {target.sql} AS _rq_t JOIN {pairs} AS _rq_p"
            f" ON _rq_p._rq_id = _rq_t.{search.target.searched.key} WHERE _rq_p._rq_hash = {lent_sql})"
        )
        items = [{**lent, "alias": "_rq_hash"}, {**(search.barred_image or tree.null()), "alias": "_rq_image"}]
        items += [{**example, "alias": f"_rq_example{number}"} for number, example in enumerate(search.examples)]
        return Batched(
            pins=[_template(pin.ids) for pin in search.outer.pins],
            outer=_template({**search.outer.query, "select_list": items}),
            filter=_template(search.filter) if search.filter else None,
            slot=slot,
            own_hits=target._replace(sql=own_hits),
            pairs_slot=pairs,
            pair_key=f"xor({lent_sql}, {search.target.key_sql}::UBIGINT)",
            reads_only_ids=reads_only_ids(search, self._places[search].nodes),
        )


def _template(query: Node) -> Template:
    return Template(tree.printed(query), tree.parameters_in(query))


def _expression(node: Node) -> Template:
    return Template(tree.printed_expression(node), tree.parameters_in(node))


def _is_costly(query: Node) -> bool:
    clauses = [part for key, part in query.items() if key != "cte_map"]
    return has_distance(clauses) or any(name_of(node) == "shows" for node in walk(clauses))


def _same_constant(a: Call, b: Call) -> bool:
    return a.scope is b.scope and (a.cue and a.cue.name) == (b.cue and b.cue.name) and a.constant == b.constant


def _replace(node: Node, new: Node) -> None:
    node.clear()
    node.update(new)


def _trial(search: Nearest) -> Node:
    """The search's own SELECT, which also gives the key of each row."""
    scope = search.sum.scopes[0]
    items = [*scope.query["select_list"], {**search.key, "alias": "_rq_key"}]
    return scope.standalone({**scope.query, "select_list": items})
