"""What a statement's tokens say, with no parse. The connection asks this of every query, so it imports little."""

from ..db.tokens import code, pieces

# A printed plan shows so much of a list or a struct.
_SHOWN = 40


def may_search(sql: str) -> bool:
    """False for a query that surely has no distance."""
    return "_dist" in sql.lower()


def fills_table(sql: str) -> bool:
    """Whether it is an INSERT or a CREATE TABLE."""
    words = (token.text.lower() for token in code(sql))
    first = next(words, "")
    kinds = (word for word in words if word not in ("or", "replace", "local", "temp", "temporary"))
    return first == "insert" or (first == "create" and next(kinds, "") == "table")


def abbreviated(sql: str) -> str:
    """With only the starts of the long lists and structs that we write as strings."""
    return "".join(
        f"{token[:_SHOWN]}…'" if token.startswith(("'[", "'{")) and len(token) > 1.5 * _SHOWN else token
        for token in pieces(sql)
    )
