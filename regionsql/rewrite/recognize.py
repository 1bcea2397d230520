"""Finding the searches in a query: ORDER BY distance LIMIT k, and WHERE distance < r.

To narrow a table to its rows within some distance leaves every result within that distance as it was, as long
as nothing on the way counts or sums the rows beyond it. The least of a group, and a rank by that distance, do not.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..index.unsuited import Unsuited
from ..udfs.functions import RELATIONS
from ..udfs.tables import IMAGES, OBJECTS, REGIONS
from .purity import check_repeatable, is_aggregate
from .scope import Scope, Source
from .sums import NotASum, Sum, has_distance, read_sum
from .tree import Node, arguments, conjuncts, is_number, modifier, name_of, walk

_PARTS = (REGIONS, OBJECTS)
_RANKS = ("row_number", "rank", "dense_rank")
# Columns that hold no NULL, which arg_min would pass over.
_NEVER_NULL = ("region_id", "image_id", "path", "label", "color", "area", "cx", "cy")


@dataclass
class Radius:
    sum: Sum
    radius: Node


@dataclass(kw_only=True, eq=False)
class Top:
    """ORDER BY a sum of distances, with a LIMIT."""

    sum: Sum
    # The expression that it orders by, its LIMIT and OFFSET, and the decimals that it is rounded to.
    key: Node
    counts: list[Node]
    decimals: Node | None


@dataclass(kw_only=True, eq=False)
class Nearest(Top):
    sources: list[Source]
    relations: list[tuple[int, str, int]]
    per_image: int | None
    # Whether FROM and WHERE do more than the sources, their relations and a join to `images` say.
    is_filtered: bool
    joins_images: bool
    # Whether each hit that passes FROM and WHERE surely gives a row. If not, the query is tried on the hits.
    is_direct: bool
    # Whether only a relation says that its sources share an image, which the tiles of a surface need not.
    may_cross_tiles: bool


def limited(test: Node) -> tuple[Node, Node] | None:
    """What a comparison limits from above, and the limit."""
    if test["type"] in ("COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO"):
        return test["left"], test["right"]
    if test["type"] in ("COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO"):
        return test["right"], test["left"]
    return (test["input"], test["upper"]) if test["type"] == "COMPARE_BETWEEN" else None


def radii(scope: Scope, reasons: list[str]) -> Iterator[Radius]:
    for near, far in filter(None, map(limited, conjuncts(scope.query["where_clause"]))):
        try:
            found = read_sum(near, scope)
            if not is_number(far):
                raise Unsuited("that is not a plain number")
            if len({call.source for call in found.calls}) > 1:
                raise Unsuited("it sums the distances of several rows")
            for inner in found.scopes[1:]:
                _check_narrowing(inner, found, is_top=False)
            check_repeatable([scope.ctes, [call.constant for call in found.calls]], scope.whole.catalog)
            _check_no_rowid(found)
            yield Radius(found, far)
        except Unsuited as reason:
            if has_distance(scope.unaliased(near)):
                reasons.append(f"WHERE limits a distance, but {reason}")


def _check_no_rowid(found: Sum) -> None:
    if any(node.get("column_names", [""])[-1].lower() == "rowid" for node in walk(found.scopes[-1].query)):
        raise Unsuited("it uses rowid")


def nearest(scope: Scope, reasons: list[str]) -> Nearest | None:
    if not (order := modifier(scope.query, "ORDER")):
        return None
    try:
        top = read_top(scope)
        return _reader(top.sum).nearest(top)
    except Unsuited as reason:
        if has_distance(scope.ordered(order["orders"][0]["expression"])) or not isinstance(reason, NotASum):
            reasons.append(f"ORDER BY has a distance, but {reason}")
        return None


def read_top(scope: Scope, per_row: bool = False) -> Top:
    """For a SELECT that has an ORDER BY. Raises Unsuited unless its table may be narrowed to the nearest rows."""
    order, limit = modifier(scope.query, "ORDER"), modifier(scope.query, "LIMIT")
    assert order
    first = order["orders"][0]
    key = inner = scope.ordered(first["expression"])
    decimals = None
    if name_of(key) == "round" and len(operands := arguments(key)) == 2 and is_number(operands[1]):
        inner, decimals = operands
    found = read_sum(inner, scope, per_row)
    if not _ascends(first):
        raise Unsuited("it asks for the farthest, or for NULLs first")
    counts = [each for each in (limit["limit"], limit["offset"]) if each] if limit and limit["limit"] else []
    if not limit or not counts or limit["limit_type"] != "ROW_COUNT" or not all(map(is_number, counts)):
        raise Unsuited("it has no LIMIT that is a plain number")
    check_repeatable([scope.outer_ctes, scope.query], scope.whole.catalog)
    for each in found.scopes:
        _check_narrowing(each, found, each is scope)
    return Top(sum=found, key=key, counts=counts, decimals=decimals)


def _ascends(order: Node) -> bool:
    return order["type"] != "DESCENDING" and "FIRST" not in order["null_order"]


def _is_key(node: Node, scope: Scope, key: Sum) -> bool:
    try:
        return read_sum(node, scope, key.is_per_row).same(key)
    except Unsuited:
        return False


def _ascends_by(orders: list[Node], scope: Scope, key: Sum, by_alias: bool) -> bool:
    if not orders or not _ascends(orders[0]):
        return False
    node = orders[0]["expression"]
    return _is_key(scope.ordered(node) if by_alias else node, scope, key)


def _check_narrowing(scope: Scope, key: Sum, is_top: bool) -> None:
    if not is_top and modifier(scope.query, "LIMIT"):
        raise Unsuited("a subquery on the way has a LIMIT")
    if distinct := modifier(scope.query, "DISTINCT"):
        orders = (modifier(scope.query, "ORDER") or {}).get("orders", [])
        if distinct["distinct_on_targets"]:
            is_safe = _ascends_by(orders, scope, key, by_alias=True)
        else:
            is_safe = any(_is_key(item, scope, key) for item in scope.query["select_list"])
        if not is_safe:
            raise Unsuited("DISTINCT does not keep the nearest of its rows")
    for node in scope.own_nodes():
        if node.get("class") == "WINDOW":
            if name_of(node) not in _RANKS or node["arg_orders"] or not _ascends_by(node["orders"], scope, key, False):
                raise Unsuited(f"the window of {node['function_name']} sees more than the nearest rows")
        elif is_aggregate(node) and not _is_of_nearest(node, scope, key):
            raise Unsuited(f"{node['function_name'].removesuffix('_star')} sees more than the nearest rows")


def _last_name(node: Node) -> str:
    return node.get("column_names", [""])[-1].lower()


def _is_of_nearest(aggregate: Node, scope: Scope, key: Sum) -> bool:
    name, operands = name_of(aggregate), arguments(aggregate)
    if aggregate["filter"] or aggregate["order_bys"]["orders"]:
        return False
    if name in ("arg_min", "argmin", "min_by") and len(operands) == 2:
        return _last_name(operands[0]) in _NEVER_NULL and _is_key(operands[1], scope, key)
    if len(operands) != 1:
        return False
    if name in ("any_value", "first", "min", "max") and (read := scope.column(operands[0])) and read[0].table == IMAGES:
        return _reader(key).is_by_image(_group_keys(scope)) and not _reader(key).is_filtered([])
    return name == "min" and _is_key(operands[0], scope, key)


def _group_keys(scope: Scope) -> list[Node]:
    if scope.query["aggregate_handling"] == "FORCE_AGGREGATES":
        return scope.query["select_list"]
    keys = scope.query["group_expressions"] if len(scope.query["group_sets"]) == 1 else []
    return [scope.ordered(key) if key["class"] == "CONSTANT" else key for key in keys]


def _reader(found: Sum) -> "Reader":
    return Reader(found.scopes[-1], list(dict.fromkeys(call.source for call in found.calls)))


class Reader:
    """What a SELECT does to the rows of some of its sources."""

    def __init__(self, scope: Scope, sources: list[Source]) -> None:
        self._scope, self._sources = scope, sources
        # The sources that are known to share an image, each with the set of them all.
        self._together = {source: {source} for source in self._scope.sources}
        self._relations: list[tuple[int, str, int]] = []
        self.other_conditions = [test for test in self._scope.conditions() if not self._understand(test)]
        self._has_other_joins = False
        for join, kept in self._scope.joins():
            using = [name.lower() for name in join["using_columns"]]
            self._has_other_joins |= using not in ([], ["image_id"]) or join["ref_type"] == "NATURAL"
            if "image_id" in using:
                self._tie([source for source in kept if source.table])
        self._may_cross_tiles = any(
            self._sources[a] not in self._together[self._sources[b]] for a, _, b in self._relations
        )
        for a, _, b in self._relations:
            self._tie([self._sources[a], self._sources[b]])

    def _tie(self, sources: list[Source]) -> None:
        joined = set().union(*(self._together[source] for source in sources))
        self._together |= dict.fromkeys(joined, joined)

    def _understand(self, test: Node) -> bool:
        scope = self._scope
        if test["type"] == "COMPARE_EQUAL":
            sides = [read for side in (test["left"], test["right"]) if (read := scope.column(side))]
            if [(name, source.is_kept) for source, name in sides] == [("image_id", True)] * 2:
                self._tie([source for source, _ in sides])
                return True
        elif name_of(test) in RELATIONS:
            rows = [row for row in map(scope.row, arguments(test)) if row in self._sources]
            if len(set(rows)) == len(test["arguments"]) == 2:
                self._relations.append((self._sources.index(rows[0]), name_of(test), self._sources.index(rows[1])))
                return True
        return False

    def _others(self) -> list[Source]:
        return [source for source in self._scope.sources if source not in self._sources]

    def is_filtered(self, conditions: list[Node]) -> bool:
        first, others = self._sources[0], self._others()
        joins_images = len(others) == 1 and others[0].table == IMAGES and others[0] in self._together[first]
        return bool(conditions or self._has_other_joins or (others and not (joins_images and first.table in _PARTS)))

    def is_by_image(self, keys: list[Node]) -> bool:
        """Whether rows with equal keys are of one image."""
        together = self._together[self._sources[0]]
        for key in keys:
            if _last_name(key) == "image_id" and (key is self._scope.unaliased(key)):
                read = self._scope.column(key)
                # With several sources that have it, a bare name is that of USING.
                if read[0] in together if read else len(together) == len(self._scope.sources):
                    return True
        return False

    def per_image(self) -> tuple[int | None, bool]:
        """How many rows of an image the query keeps, if it says; and whether that is all that it does to rows."""
        scope, query = self._scope, self._scope.query
        distinct, qualify = modifier(query, "DISTINCT"), query["qualify"]
        is_plain = not query["having"] and not any(name_of(node) == "unnest" for node in scope.own_nodes())
        ways = [bool(distinct), bool(qualify), scope.is_grouped]
        if sum(ways) != 1:
            return None, is_plain and not any(ways)
        if distinct:
            keys, most = list(map(scope.ordered, distinct["distinct_on_targets"])), 1
        elif scope.is_grouped:
            keys, most = _group_keys(scope), 1
        else:
            rank, number = scope.unaliased(qualify.get("left", qualify)), qualify.get("right", qualify)
            text = number.get("literal", {}).get("text", "")
            is_top = qualify["type"] == "COMPARE_LESSTHANOREQUALTO" or (qualify["type"], text) == ("COMPARE_EQUAL", "1")
            if not (is_top and text.isdecimal() and int(text) and rank["class"] == "WINDOW"):
                return None, False
            keys, most = rank["partitions"], int(text)
        return (most, is_plain) if self.is_by_image(keys) else (None, False)

    def nearest(self, top: Top) -> Nearest:
        sources, is_one = self._sources, len(self._sources) == 1
        if not is_one and not all(each.table in _PARTS and each in self._together[sources[0]] for each in sources):
            raise Unsuited("its distances are not all from regions of one image")
        per_image, is_direct = self.per_image()
        is_filtered = self.is_filtered(self.other_conditions)
        is_direct &= len(top.sum.scopes) == 1 and (is_one or not is_filtered)
        joins_images = bool(self._others()) and not is_filtered
        return Nearest(
            **vars(top),
            sources=sources,
            relations=self._relations,
            per_image=per_image,
            is_filtered=is_filtered,
            joins_images=joins_images,
            is_direct=is_direct,
            may_cross_tiles=self._may_cross_tiles,
        )
