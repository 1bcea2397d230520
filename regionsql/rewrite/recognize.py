"""Finding the searches in a query: ORDER BY distance LIMIT k, and WHERE distance < r."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import TokenType

from ..index.query import Unsuited
from .purity import aggregates_in
from .text import DUCKDB, Span, Text

# For each distance: the kind of its constant, the table that it searches, and the column, if not the row.
DISTANCES = {
    "adcs_dist": ("adcs", "regions", "adcs"),
    "region_dist": ("region", "regions", None),
    "graph_dist": ("graph", "images", "graph"),
}
_CLAUSES = {"expressions", "from_", "joins", "where", "order", "limit", "offset", "group", "having", "distinct"}
_KEYWORDS = (
    TokenType.SELECT, TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.HAVING, TokenType.ORDER_BY,
    TokenType.LIMIT, TokenType.OFFSET,
)  # fmt: skip


class Source(NamedTuple):
    """A table in FROM. `span` is its name, and `alias` is the text that names it in the query."""

    table: str
    alias: str
    span: Span
    has_alias: bool


class Call(NamedTuple):
    """A distance from a source's rows to a constant. Each weight is one number or one parameter."""

    source: Source
    kind: str
    span: Span
    constant: Span
    weights: tuple[tuple[str, Span], ...]


class Radius(NamedTuple):
    call: Call
    value: Span


class Nearest(NamedTuple):
    call: Call
    counts: tuple[Span, ...]


@dataclass(frozen=True)
class Shape:
    text: Text
    calls: list[Call]
    nearest: Nearest | None
    radii: list[Radius]
    items: list[Span]
    unnamed_items: list[Span]
    # From the keyword FROM to the end of WHERE.
    rows: Span
    is_filtered: bool
    has_where: bool
    filter_reads_items: bool
    filter_reads_distance: bool
    # Every table that it reads, and the names that must not be columns of those in FROM.
    tables: set[str]
    joined: set[str]
    not_columns: set[str]


@lru_cache(maxsize=256)
def _recognize(sql: str) -> Shape | str:
    logger = logging.getLogger("sqlglot")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It warns of syntax that it does not know, which DuckDB will run.
    try:
        return _Reader(sql).shape()
    except Unsuited as reason:
        return str(reason)
    except (SqlglotError, LookupError, RecursionError, StopIteration):
        return "sqlglot cannot parse it"
    finally:
        logger.setLevel(level)


def recognize(sql: str) -> Shape:
    if isinstance(shape := _recognize(sql), str):
        raise Unsuited(shape)
    return shape


def _conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        yield from _conjuncts(condition.left)
        yield from _conjuncts(condition.right)
    else:
        yield condition


class _Reader:
    def __init__(self, sql: str) -> None:
        self.text = Text(sql)
        self.aggregates = aggregates_in(self.text)
        trees = DUCKDB.parser().parse(self.text.tokens, sql)
        if len(trees) != 1 or not isinstance(trees[0], exp.Select) or not trees[0].args.get("from_"):
            raise Unsuited("it is not one plain SELECT")
        self.tree = trees[0]
        if others := {name for name, value in self.tree.args.items() if value} - _CLAUSES:
            raise Unsuited(f"it has a {others.pop().upper()} clause")
        starts = self.text.outermost(*_KEYWORDS)
        self.clauses = {
            self.text.tokens[a].token_type: Span(a + 1, b)
            for a, b in zip(starts, [*starts[1:], self.text.whole.stop], strict=True)
        }
        if len(self.clauses) != len(starts):
            raise Unsuited("its clauses are not plain")
        self.aliases = [item.alias.lower() for item in self.tree.expressions if isinstance(item, exp.Alias)]
        self.not_columns: set[str] = set()
        self.joined: set[str] = set()
        self.sources = dict(self._sources())
        self.calls = {id(node): call for node in self.tree.find_all(exp.Anonymous) if (call := self._call(node))}

    def _sources(self) -> Iterator[tuple[str, Source]]:
        """The tables in FROM whose rows a search may choose: not those on the right of an outer join."""
        names = []
        for clause in [self.tree.args["from_"], *self.tree.args.get("joins", [])]:
            table = clause.this
            if (
                not isinstance(table, exp.Table)
                or clause.text("side").upper() in ("RIGHT", "FULL")
                or clause.text("method")
            ):
                raise Unsuited("it joins more than tables, or not with an inner or a left join")
            alias = table.args.get("alias")
            if {name for name, value in table.args.items() if value} - {"this", "alias"} or (alias and alias.columns):
                raise Unsuited("it names a table with more than a name and an alias")
            self.joined.add(table.name.lower())
            names.append(table.alias_or_name.lower())
            if not clause.text("side") and clause.text("kind").upper() in ("", "INNER", "CROSS"):
                place = self.text.place_at(table.this.meta["start"])
                named = (alias.this if alias else table.this).sql(DUCKDB)
                yield names[-1], Source(table.name.lower(), named, Span(place, place + 1), bool(alias))
            elif table.name.lower() in ("regions", "images"):
                yield names[-1], Source("", "", Span(0, 0), False)
        if len(set(names)) != len(names):
            raise Unsuited("two tables have one name")

    def _source_of(self, node: exp.Expr, table: str, column: str | None) -> Source | None:
        if not isinstance(node, exp.Column) or node.args.get("db") or node.name.lower() in self.aliases:
            return None
        name = node.name.lower()
        if column is None:
            self.not_columns.add(name)
            source = None if node.table else self.sources.get(name)
        elif name != column:
            return None
        elif node.table:
            source = self.sources.get(node.table.lower())
        else:
            # If another table has the column too, DuckDB refuses the rewritten query as it would this one.
            matching = [source for source in self.sources.values() if source.table == table]
            source = matching[0] if len(matching) == 1 else None
        return source if source and source.table == table else None

    def _call(self, node: exp.Anonymous) -> Call | None:
        if node.name.lower() not in DISTANCES or node.parent_select is not self.tree or node.find_ancestor(exp.Lambda):
            return None
        kind, table, column = DISTANCES[node.name.lower()]
        span, spans = self.text.call(self.text.place_at(node.meta["start"]))
        arguments = node.expressions
        if (
            len(arguments) != len(spans)
            or len(spans) < 2
            or not all(isinstance(each, exp.PropertyEQ) for each in arguments[2:])
        ):
            return None
        weights = tuple(
            (each.name.lower(), Span(at.start + 2, at.stop)) for each, at in zip(arguments[2:], spans[2:], strict=True)
        )
        for row, other in ((0, 1), (1, 0)):
            is_constant = not any(found.parent_select is self.tree for found in arguments[other].find_all(exp.Column))
            if is_constant and (source := self._source_of(arguments[row], table, column)):
                return (
                    Call(source, kind, span, spans[other], weights)
                    if all(self._is_number(at) for _, at in weights)
                    else None
                )
        return None

    def _is_number(self, span: Span) -> bool:
        single = span.stop == span.start + 1 and self.text.tokens[span.start].token_type == TokenType.NUMBER
        return single or span in self.text.parameters

    def _named_call(self, node: exp.Expr) -> Call | None:
        """The call that an expression is, or that it names by an alias of the select list."""
        node = node.unnest()
        if isinstance(node, exp.Column) and not node.table and self.aliases.count(node.name.lower()) == 1:
            node = next(
                item
                for item in self.tree.expressions
                if item.alias.lower() == node.name.lower() and isinstance(item, exp.Alias)
            )
        return self.calls.get(id(node.unalias().unnest()))

    def _nearest(self, items: list[Span]) -> Nearest | None:
        order, clauses = self.tree.args.get("order"), self.clauses
        counts = tuple(clauses[keyword] for keyword in (TokenType.LIMIT, TokenType.OFFSET) if keyword in clauses)
        if not order or TokenType.LIMIT not in clauses or not all(map(self._is_number, counts)):
            return None
        outer = [*items, clauses[TokenType.ORDER_BY]]
        if any(self.tree.args.get(name) for name in ("group", "having", "distinct")) or any(
            span.holds(Span(place, place + 1))
            and not any(call.constant.holds(Span(place, place + 1)) for call in self.calls.values())
            for place in self.aggregates
            for span in outer
        ):
            return None
        first = order.expressions[0]
        key = first.this
        if isinstance(key, exp.Literal) and key.is_int and 1 <= int(key.this) <= len(self.tree.expressions):
            # A star may stand for many columns, and sqlglot reads the constant +2 as the place 2.
            signed = self.text.tokens[clauses[TokenType.ORDER_BY].start].token_type != TokenType.NUMBER
            if signed or any(item.find(exp.Star, exp.Columns) for item in self.tree.expressions):
                return None
            key = self.tree.expressions[int(key.this) - 1]
            call = self.calls.get(id(key.unalias().unnest()))
        else:
            call = self._named_call(key)
            if isinstance(key.unnest(), exp.Column):
                self.not_columns.add(key.unnest().name.lower())
        return Nearest(call, counts) if call and not first.args.get("desc") else None

    def _radii(self) -> Iterator[Radius]:
        where = self.tree.args.get("where")
        for test in _conjuncts(where.this) if where else ():
            if not isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE):
                continue
            forwards = isinstance(test, exp.LT | exp.LTE)
            near, far = (test.left, test.right) if forwards else (test.right, test.left)
            if (
                isinstance(near, exp.Paren)
                or not isinstance(far, exp.Literal | exp.Placeholder)
                or not (call := self._named_call(near))
            ):
                continue
            span = call.span
            if isinstance(near, exp.Column):
                self.not_columns.add(near.name.lower())
                place = self.text.place_at(near.this.meta["start"])
                span = Span(place, place + 1)
            beside = [
                Span(span.stop + 1, span.stop + 1 + n) if forwards else Span(span.start - 1 - n, span.start - 1)
                for n in (2, 1)
            ]
            if value := next(filter(self._is_number, beside), None):
                yield Radius(call, value)

    def shape(self) -> Shape:
        listed = self.clauses.get(TokenType.SELECT)
        items = self.text.split(listed) if listed else []
        nearest, radii = self._nearest(items), list(self._radii())
        if not nearest and not radii:
            raise Unsuited("it has no ORDER BY distance LIMIT k and no WHERE distance < r, to a constant")
        if items and len(items) != len(self.tree.expressions):
            raise Unsuited("its select list is not plain")
        source, where = self.clauses[TokenType.FROM], self.clauses.get(TokenType.WHERE)
        if where and where.start != source.stop + 1:
            raise Unsuited("its select list lies between FROM and WHERE")
        if any(
            table.args.get("db") or not isinstance(table.this, exp.Identifier)
            for table in self.tree.find_all(exp.Table)
        ) or any(
            column.args.get("db") and column.text("db").lower() not in self.sources
            for column in self.tree.find_all(exp.Column)
        ):
            raise Unsuited("it reads more than plainly named tables")
        rows = Span(source.start - 1, (where or source).stop)
        words = {token.text.lower() for token in self.text.tokens[rows.start : rows.stop]}
        reads_items = bool(words & set(self.aliases))
        return Shape(
            text=self.text,
            calls=list(self.calls.values()),
            nearest=nearest,
            radii=radii,
            items=items,
            unnamed_items=[
                span
                for span, item in zip(items, self.tree.expressions, strict=False)
                if not isinstance(item, exp.Alias)
            ],
            rows=rows,
            is_filtered=bool(where or self.tree.args.get("joins")),
            has_where=bool(where),
            filter_reads_items=reads_items,
            filter_reads_distance=reads_items or bool(words & DISTANCES.keys()),
            tables={table.name.lower() for table in self.tree.find_all(exp.Table)},
            joined=self.joined,
            not_columns=self.not_columns,
        )
