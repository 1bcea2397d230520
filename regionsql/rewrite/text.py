"""What a statement's tokens say, with no parse. The connection asks this of every query, so it imports little."""

from itertools import pairwise

import duckdb

# A printed plan shows so much of a list or a struct.
_SHOWN = 40


def tokens(sql: str) -> list[str]:
    """Each with the spaces after it, so that they join to the text again. A comment is one too."""
    text = sql.encode(errors="replace")  # The tokens' places count bytes.
    starts = sorted({0, *(start for start, _ in duckdb.tokenize(sql)), len(text)})
    return [text[start:end].decode() for start, end in pairwise(starts)]


def is_blank(token: str) -> bool:
    return token.isspace() or token.startswith(("--", "/*"))


def may_search(sql: str) -> bool:
    """False for a query that surely has no distance."""
    return "_dist" in sql.lower()


def fills_table(sql: str) -> bool:
    """Whether it is an INSERT or a CREATE TABLE."""
    words = (token.strip().lower() for token in tokens(sql) if not is_blank(token))
    first = next(words, "")
    kinds = (word for word in words if word not in ("or", "replace", "local", "temp", "temporary"))
    return first == "insert" or (first == "create" and next(kinds, "") == "table")


def abbreviated(sql: str) -> str:
    """With only the starts of the long lists and structs that we write as strings."""
    return "".join(
        f"{token[:_SHOWN]}…'" if token.startswith(("'[", "'{")) and len(token) > 1.5 * _SHOWN else token
        for token in tokens(sql)
    )
