"""The rows that a search runs for. They are read ahead of the query, which must then come upon no others."""

from collections.abc import Iterator
from typing import NamedTuple

from ..index.unsuited import Unsuited
from ..udfs.tables import Table
from . import tree
from .purity import is_aggregate
from .recognize import Reader
from .scope import Scope, Source
from .tree import Node, conjuncts, modifier, name_of, references, walk

# Neither the order of their rows nor ties can change what these give.
_SETTLED = ("min", "max", "count", "count_star", "bool_and", "bool_or", "rank", "dense_rank")
# These read columns without naming them, as COLUMNS(...) and #1 do.
_NAMELESS = ("STAR", "POSITIONAL_REFERENCE")


class Pin(NamedTuple):
    """A source to narrow to the ids that a query gives. One that `is_needed` settles a LIMIT, and any other saves scans."""

    source: Source
    ids: Node
    is_needed: bool


class OuterRows(NamedTuple):
    # A SELECT of no columns in particular.
    query: Node
    pins: list[Pin]
    # False if the whole query may drop most of them, so that DuckDB would not search for those.
    are_all_wanted: bool


def outer_rows(scope: Scope, join: Node | None, table: Table) -> OuterRows:
    """Those that the right side of a join sees, or with no join the select list. They most likely come from `table`."""
    if not join and len(scope.query["group_sets"]) > 1:
        raise Unsuited("the outer rows are of several groupings")
    before = _before(scope.query["from_table"], join) if join else scope.query["from_table"]
    nodes = {id(node) for node in walk(before)}
    own = [source for source in scope.sources if id(source.node) in nodes]
    later = [source for source in scope.sources if source not in own]

    def reads(test: Node, sources: list[Source]) -> bool:
        if any(node.get("class") in _NAMELESS for node in walk(test, into_queries=False)):
            return bool(sources)
        return any(scope.may_name(each, sources) for each in references(test, into_queries=True))

    tests = conjuncts(scope.query["where_clause"])
    early = [test for test in tests if not reads(test, later)]
    query = scope.standalone(tree.select([], from_table=before, where_clause=tree.conjunction(early)))
    inside = {id(node) for node in walk(scope.query)}
    may_drop = (
        any(test not in early and not reads(test, later[:1]) for test in tests)
        or not all(source.table for source in later[1:])
        or bool(modifier(scope.query, "LIMIT") and not modifier(scope.query, "ORDER"))
        or any(
            id(each.query) not in inside and (each.query["where_clause"] or each.sources[1:]) for each in scope.whole
        )
    )
    return OuterRows(query, [*_limit_pins(query, scope), *_scan_pins(scope, query, own, table)], not may_drop)


def _before(node: Node, join: Node) -> Node:
    """The part of FROM that comes before a join's right side."""
    keeps_left = node["join_type"] in ("INNER", "LEFT", "SEMI", "ANTI") and node["ref_type"] != "POSITIONAL"
    if keeps_left and not node["alias"]:
        if node is join:
            return node["left"]
        if any(each is join for each in walk(node["left"])):
            return _before(node["left"], join)
        if node["ref_type"] == "CROSS":
            return {**node, "right": _before(node["right"], join)}
    raise Unsuited("it stands in an unusual join")


def _scan_pins(scope: Scope, query: Node, sources: list[Source], table: Table) -> Iterator[Pin]:
    """To read only ids is far cheaper than to read the examples' columns, twice."""
    for source in sources:
        if (inner := source.inner) and not modifier(inner.query, "LIMIT"):
            yield from _scan_pins(inner, inner.query, inner.sources, table)
        elif source.table == table and source.is_kept and (query["where_clause"] or sources[1:]):
            yield Pin(source, scope.passing_ids(source, query), is_needed=False)


def _reached(query: Node, ctes: list[Node]) -> list[Node]:
    """The nodes of a query, and of the CTEs that it reads."""
    nodes = list(walk({**query, "cte_map": None}))
    for cte in reversed(ctes):
        if any(node.get("table_name", "").lower() == cte["key"].lower() for node in nodes):
            nodes += walk(cte["value"]["query_node"])
    return nodes


def _limit_pins(query: Node, outer: Scope) -> Iterator[Pin]:
    """Raises Unsuited for whatever else may give other rows a second time."""
    nodes = _reached(query, outer.ctes)
    if any(node.get("ref_type") in ("NEAREST", "POSITIONAL", "ASOF") for node in nodes):
        raise Unsuited("the outer rows come from a join that may pick others each time")
    if any(node.get("type") == tree.RECURSIVE for node in nodes):
        raise Unsuited("the outer rows come from a recursive CTE")
    queries = {id(node): node for node in nodes if "modifiers" in node}
    for scope in outer.whole:
        if queries.pop(id(scope.query), None):
            _check_settled(scope)
            if modifier(scope.query, "LIMIT"):
                yield from _limit_pin(scope)
    if any(modifier(each, "LIMIT") for each in queries.values()):
        raise Unsuited("a LIMIT may pick other outer rows each time")


def _check_settled(scope: Scope) -> None:
    for node in scope.own_nodes():
        is_window = node.get("class") == "WINDOW"
        is_ranked = is_window and name_of(node) == "row_number" and _has_no_ties(node["orders"], scope)
        if (is_window or is_aggregate(node)) and not is_ranked and name_of(node) not in _SETTLED:
            raise Unsuited(f"{node['function_name']} may give other outer rows each time")
    distinct = modifier(scope.query, "DISTINCT")
    if distinct and distinct["distinct_on_targets"] and not _has_no_ties(_orders(scope), scope):
        raise Unsuited("DISTINCT ON may pick other outer rows each time")


def _limit_pin(scope: Scope) -> Iterator[Pin]:
    query, limit = scope.query, modifier(scope.query, "LIMIT")
    assert limit
    is_plain = Reader(scope, scope.sources[:1]).per_image() == (None, True) and not any(
        node.get("class") == "WINDOW" for node in scope.own_nodes()
    )
    # A LATERAL subquery cannot be run alone.
    is_plain &= all(map(scope.may_name, references([query["where_clause"], scope.own_nodes()])))
    if is_plain and (source := _row_source(scope)) and not limit["offset"] and limit["limit_type"] == "ROW_COUNT":
        items = [*query["select_list"], source.id_item]
        yield Pin(source, scope.standalone({**query, "select_list": items}), is_needed=True)
    elif not _has_no_ties(_orders(scope), scope):
        raise Unsuited("a LIMIT may pick other outer rows each time")


def _orders(scope: Scope) -> list[Node]:
    orders = (modifier(scope.query, "ORDER") or {}).get("orders", [])
    return [{**order, "expression": scope.ordered(order["expression"])} for order in orders]


def _row_source(scope: Scope) -> Source | None:
    """The table of which FROM gives each row at most once."""
    kept = (source for source in scope.sources if source.table and source.is_kept)
    return next((source for source in kept if not Reader(scope, [source]).is_filtered([])), None)


def _has_no_ties(orders: list[Node], scope: Scope) -> bool:
    """Whether rows that tie in this order are alike in all that the query gives."""
    keys, source = [order["expression"] for order in orders], _row_source(scope)
    if any(name_of(node) == "unnest" for node in scope.own_nodes()):
        return False
    if source and (source, source.searched.key) in map(scope.column, keys):
        return True
    return all(item in keys and item["class"] != "STAR" for item in scope.query["select_list"])
