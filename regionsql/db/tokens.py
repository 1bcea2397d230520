"""Reading SQL text by DuckDB's own tokens, so that a string or a comment is never taken for code."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import duckdb
from duckdb import token_type

# The last word before the name of what a statement makes, changes or comments on.
_KINDS = ("column", "index", "macro", "sequence", "table", "type", "view")
# Enough for CREATE OR REPLACE TEMP MACRO and a name in three parts.
_HEAD_TOKENS = 11


class Token(NamedTuple):
    text: str
    kind: token_type
    # Where the next token starts, in bytes.
    end: int

    @property
    def value(self) -> str:
        """A name or a string, without its quotes."""
        quote = self.text[:1]
        return self.text[1:-1].replace(quote * 2, quote) if quote in ('"', "'") else self.text


def tokens(sql: str) -> Iterator[Token]:
    """Comments are tokens too. A string or a comment that is still open runs to the end."""
    text = sql.encode(errors="replace")
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(text.decode()), (len(text), token_type.comment)]):
        if start < end:
            yield Token(text[start:end].decode().strip(), kind, end)


def pieces(sql: str) -> list[str]:
    """The tokens with their spaces, so that they join to the text again."""
    text = sql.encode(errors="replace")
    starts = sorted({0, *(start for start, _ in duckdb.tokenize(sql)), len(text)})
    return [text[start:end].decode() for start, end in pairwise(starts)]


def without_ending(sql: str) -> str:
    """Up to its last token that is neither a semicolon nor a comment."""
    end = max((token.end for token in code(sql) if token.text != ";"), default=0)
    return sql.encode(errors="replace")[:end].decode()


def code(sql: str) -> Iterator[Token]:
    """The tokens that are no comments."""
    return (token for token in tokens(sql) if token.kind != token_type.comment)


def words(sql: str) -> list[str]:
    """In lower case. A name loses its quotes, and a string keeps them."""
    return [(token.value if token.text.startswith('"') else token.text).lower() for token in code(sql)]


def strings_in(sql: str) -> list[str]:
    return [token.value for token in tokens(sql) if token.kind == token_type.string_const]


def named_in(sql: str) -> set[str]:
    return set(words(sql))


def mentioned_in(sql: str) -> set[str]:
    """Also the names inside strings, where `nextval`, `query_table` and `query` take them."""
    quoted = ({*text.lower().split("."), *named_in(text)} for text in strings_in(sql))
    return named_in(sql).union(*quoted)


def called_in(sql: str) -> set[str]:
    return {name for name, following in pairwise(words(sql)) if following == "("}


class Statement(NamedTuple):
    """As in ("CREATE MACRO", "main", "twice", "(x) AS 2 * x;"). One that names no object is all `rest`."""

    opening: str
    # Empty where the name stands alone.
    schema: str
    name: str
    rest: str


def statement(sql: str) -> Statement:
    """The head of a CREATE, an ALTER or a COMMENT ON, none of which DuckDB's parser shows to Python."""
    head = list(islice(code(sql), _HEAD_TOKENS))
    said = [token.text.lower() for token in head]
    first = next((place + 1 for place, word in enumerate(said[:-1]) if word in _KINDS), 0)
    if not first or said[0] not in ("create", "alter", "comment"):
        return Statement("", "", "", sql)
    if said[first - 1 : first + 1] == ["macro", "table"] and said[first + 1 :]:
        first += 1
    last = first
    while said[last + 1 : last + 2] == ["."] and said[last + 2 :]:
        last += 2
    schema = head[last - 2].value if last > first else ""
    rest = sql.encode(errors="replace")[head[last].end :].decode()
    return Statement(" ".join(said[:first]).upper(), schema, head[last].value, rest)


def split(script: str) -> list[str]:
    """Its statements, each with the comments before it. Several times faster than to parse them."""
    text = script.encode(errors="replace")
    ends = [start + 1 for start, _ in duckdb.tokenize(script) if text[start : start + 1] == b";"]
    parts = (text[start:end].decode().strip() for start, end in pairwise([0, *ends, len(text)]))
    return [part for part in parts if part]
