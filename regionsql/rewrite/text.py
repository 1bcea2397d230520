"""A query's text by its tokens. The rewrite splices this text, and never prints a parsed tree back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import Dialect
from sqlglot.tokens import TokenType

from ..index.query import Unsuited

DUCKDB = Dialect.get_or_raise("duckdb")
_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)


class Span(NamedTuple):
    """The tokens from `start` up to, but not with, `stop`."""

    start: int
    stop: int

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.stop <= self.stop


class Text:
    def __init__(self, sql: str) -> None:
        self.sql, self.tokens = sql, DUCKDB.tokenize(sql)
        while self.tokens and self.tokens[-1].token_type == TokenType.SEMICOLON:
            self.tokens.pop()
        self.whole = Span(0, len(self.tokens))
        self._by_offset = {token.start: place for place, token in enumerate(self.tokens)}
        self.depths, depth = [], 0
        # Each parameter's tokens, and its number from 1 or its name.
        self.parameters: dict[Span, int | str] = {}
        for place, token in enumerate(self.tokens):
            depth -= token.token_type in _CLOSERS
            self.depths.append(depth)
            depth += token.token_type in _OPENERS
            if token.token_type == TokenType.PLACEHOLDER:
                self.parameters[Span(place, place + 1)] = len(self.parameters) + 1
            elif token.token_type == TokenType.PARAMETER:
                name = self.tokens[place + 1].text
                self.parameters[Span(place, place + 2)] = int(name) if name.isdecimal() else name
        if len({(span.stop - span.start, type(key)) for span, key in self.parameters.items()}) > 1:
            raise Unsuited("it mixes kinds of parameter")

    def place_at(self, offset: int) -> int:
        return self._by_offset[offset]

    def outermost(self, *kinds: TokenType) -> list[int]:
        return [
            place for place, token in enumerate(self.tokens) if token.token_type in kinds and not self.depths[place]
        ]

    def split(self, span: Span) -> list[Span]:
        """The parts between the commas that lie directly in a span."""
        depth = self.depths[span.start]
        commas = [p for p in range(*span) if self.tokens[p].token_type == TokenType.COMMA and self.depths[p] == depth]
        parts = map(Span, [span.start, *(comma + 1 for comma in commas)], [*commas, span.stop])
        return [part for part in parts if part.start < part.stop]

    def call(self, name: int) -> tuple[Span, list[Span]]:
        """The whole of the call whose name is at a place, and its arguments."""
        close = next(p for p in range(name + 2, len(self.tokens)) if self.depths[p] == self.depths[name])
        return Span(name, close + 1), self.split(Span(name + 2, close))

    def values(self, given: Any) -> dict[int | str, Any]:
        """The parameters by number or name."""
        if isinstance(given, Mapping):
            values = dict(given)
        elif given is None or (isinstance(given, Sequence) and not isinstance(given, str | bytes)):
            values = dict(enumerate(given or (), 1))
        else:
            raise Unsuited("its parameters are not a list or a dict")
        if values.keys() != set(self.parameters.values()):
            raise Unsuited("its parameters do not match")
        return values

    def render(
        self, span: Span, values: Mapping[int | str, Any] | None, edits: Mapping[Span, str] | None = None
    ) -> tuple[str, list[Any]]:
        """A span's text with edits, and the values of the parameters left in it, each now a `?`.

        An edit of an empty span adds text after the token before it. With no `values`, each
        parameter is written as DuckDB names it.
        """
        changes = sorted(
            [*(edits or {}).items(), *self.parameters.items()],
            key=lambda change: (change[0].start, change[0].stop > change[0].start, -change[0].stop),
        )
        offset, parts, used = self.tokens[span.start].start, [], []
        for changed, new in changes:
            if not span.holds(changed):
                continue
            stop = self.tokens[changed.stop - 1].end + 1
            start = self.tokens[changed.start].start if changed.start < changed.stop else stop
            if start >= offset:
                if not (edits and changed in edits):
                    used += [values[new]] if values is not None else []
                    new = f"${new}" if values is None else "?"
                parts += [self.sql[offset:start], str(new)]
                offset = stop
        return "".join([*parts, self.sql[offset : self.tokens[span.stop - 1].end + 1]]).strip(), used
