"""Finding the top k for each row: a LATERAL subquery, one in the select list, or a NEAREST join.

The outer rows are read ahead, and searched for as a batch. Each then sees only its own hits in place of the
table, which it finds by a hash of the columns that it lends. Rows that share a hash share their hits, and lose nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..index.unsuited import Unsuited
from . import tree
from .outer_rows import OuterRows, outer_rows
from .purity import check_repeatable
from .recognize import Reader, Top, limited, read_top
from .scope import Scope, Source
from .sums import Call, distance_names, read_sum
from .tree import Node, arguments, conjuncts, modifier, name_of, references, walk


@dataclass(kw_only=True, eq=False)
class EachRow(Top):
    outer: OuterRows
    target: Source
    per_image: int | None
    joins_images: bool
    # The ids that pass those of its conditions which are the same for every outer row.
    filter: Node | None
    # What the others say: how many single rows they bar, which image, and up to what distances.
    barred_rows: int
    barred_image: Node | None
    radii: list[Node]
    # The SELECT around a NEAREST join, which names the target's rows as the join does.
    also_seen_by: list[Scope]
    # For each distance: the outer row's id, if that is a row of the searched table, which the index then has.
    stored_ids: list[Node | None]

    @property
    def examples(self) -> list[Node]:
        """What each distance compares with."""
        return [stored or call.constant for stored, call in zip(self.stored_ids, self.sum.calls, strict=True)]

    @property
    def lent(self) -> list[Node]:
        """The outer row's columns that decide its hits."""
        found = references([self.barred_image, *self.examples])
        return list({tuple(each["column_names"]): tree.column(*each["column_names"]) for each in found}.values())


def each_row(outer: Scope, reasons: list[str]) -> Iterator[EachRow]:
    for join, inner in _inner_queries(outer):
        order = modifier(inner.query, "ORDER")
        if order and _is_from_outer_row(inner.ordered(order["orders"][0]["expression"]), inner, outer):
            try:
                yield _read(outer, join, inner)
            except Unsuited as reason:
                reasons.append(f"it searches for each row, but {reason}")


def _inner_queries(outer: Scope) -> Iterator[tuple[Node | None, Scope]]:
    """The SELECTs that can see its rows, each with the join whose right side it is. Earlier joins come first."""
    joins = [node for node in walk(outer.query["from_table"], into_queries=False) if node.get("type") == "JOIN"]
    places: list[tuple[Node | None, Node]] = [(join, _first_source(join["right"])) for join in reversed(joins)]
    places += [(None, node) for node in walk(outer.query["select_list"], into_queries=False)]
    for join, node in places:
        if join and join["ref_type"] == "NEAREST":
            yield join, _as_lateral(join, outer)
        elif node.get("type") == "SUBQUERY":
            inner = outer.whole.of(node["subquery"]["node"])
            # Such a one only passes rows on, or gathers them into a list.
            while inner and not modifier(inner.query, "LIMIT") and inner.query["from_table"]["type"] == "SUBQUERY":
                inner = inner.sources[0].inner
            if inner:
                yield join, inner


def _first_source(node: Node) -> Node:
    """A comma binds less tightly than JOIN, so what follows it may be the start of a further join."""
    return _first_source(node["left"]) if node["type"] == "JOIN" and not node["alias"] else node


def _as_lateral(join: Node, outer: Scope) -> Scope:
    """The subquery that DuckDB makes of a NEAREST join. The greatest `1 - distance` or `-distance` is the least distance."""
    key, direction = join["ranking_expression"], join["nearest_order_type"]
    if direction == "DESCENDING" and name_of(key) == "-":
        *before, distance = arguments(key)
        if all(each.get("literal", {}).get("text") in ("1", "1.0") for each in before):
            key, direction = distance, "ASCENDING"
    query = tree.top(join["right"], key, direction, join["nearest_count"])
    return Scope(query, outer.ctes, outer.whole)


def _lends(outer: Scope, inner: Scope, node: Node) -> bool:
    return any(outer.may_name(each) and not inner.may_name(each) for each in references(node))


def _is_from_outer_row(key: Node, inner: Scope, outer: Scope) -> bool:
    names = distance_names()
    return any(name_of(node) in names and _lends(outer, inner, node) for node in walk(key, into_queries=False))


def _read(outer: Scope, join: Node | None, inner: Scope) -> EachRow:
    top = read_top(inner, per_row=True)
    target, *others = dict.fromkeys(call.source for call in top.sum.calls)
    if others or top.sum.scopes != [inner]:
        raise Unsuited("its distances are not all from one table")
    if len(inner.ctes) > len(outer.ctes):
        raise Unsuited("it has a WITH of its own")
    check_repeatable([outer.outer_ctes, outer.query], outer.whole.catalog)
    reader = Reader(inner, [target])
    per_image, is_direct = reader.per_image()
    if not is_direct:
        raise Unsuited("it groups or drops rows after its WHERE")

    conditions = _Conditions(outer, top)
    query = conditions.without_own(inner, target)
    is_filtered = reader.is_filtered([test for test in reader.other_conditions if not conditions.took(test)])
    if target.inner:
        excerpt = conditions.without_own(target.inner, target.base)
        is_filtered |= bool(excerpt["where_clause"])
        if target.node["type"] == "SUBQUERY":
            query = tree.swapped(query, target.inner.query, excerpt)
    return EachRow(
        **vars(top),
        outer=outer_rows(outer, join, target.searched),
        target=target,
        per_image=per_image,
        joins_images=len(inner.sources) > 1 and not is_filtered,
        filter=inner.passing_ids(target, query) if is_filtered else None,
        barred_rows=conditions.barred_rows,
        barred_image=conditions.barred_image,
        radii=conditions.radii,
        also_seen_by=[outer] if join and join["ref_type"] == "NEAREST" else [],
        stored_ids=[_stored_id(call, outer) for call in top.sum.calls],
    )


def _stored_id(call: Call, outer: Scope) -> Node | None:
    source, name = outer.column(call.constant) or (outer.row(call.constant), None)
    is_whole_value = name == (call.cue and call.cue.columns[0])
    if source and source.alias and source.base.table == call.source.searched and is_whole_value:
        return tree.column(source.alias, source.searched.key)
    return None


class _Conditions:
    """The parts of WHERE that differ from one outer row to the next."""

    def __init__(self, outer: Scope, top: Top) -> None:
        self._outer, self._inner, self._sum = outer, top.sum.scopes[0], top.sum
        self._taken: set[int] = set()
        self.barred_rows = 0
        self.barred_image: Node | None = None
        self.radii: list[Node] = []

    def took(self, test: Node) -> bool:
        return id(test) in self._taken

    def without_own(self, scope: Scope, source: Source) -> Node:
        """Take in those of a SELECT that reads the source, and give it without them."""
        tests = conjuncts(scope.query["where_clause"])
        for test in tests:
            if any(_lends(self._outer, scope, scope.unaliased(each)) for each in references(test)):
                if not (self._take_radius(test, scope) or self._take_bar(test, scope, source)):
                    raise Unsuited("a condition on the outer row is not != on an id, or a limit to the distance")
                self._taken.add(id(test))
        return {**scope.query, "where_clause": tree.conjunction([test for test in tests if not self.took(test)])}

    def _take_radius(self, test: Node, scope: Scope) -> bool:
        if test["type"] == "COMPARE_BETWEEN" or not (sides := limited(test)) or not tree.is_number(sides[1]):
            return False
        if is_same := read_sum(sides[0], scope, per_row=True).same(self._sum):
            self.radii.append(sides[1])
        return is_same

    def _take_bar(self, test: Node, scope: Scope, source: Source) -> bool:
        if test["type"] not in ("COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM"):
            return False
        for own, other in ((test["left"], test["right"]), (test["right"], test["left"])):
            if any(scope.may_name(each) or self._inner.may_name(each) for each in references(other, into_queries=True)):
                continue
            if scope.column(own) == (source, source.searched.key):
                self.barred_rows += 1
                return True
            if scope.column(own) == (source, "image_id") and not self.barred_image:
                self.barred_image = other
                return True
        return False
