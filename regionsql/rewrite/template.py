"""SQL with slots. A slot is a name of ours that stands where a table, a constant or an id was typed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

SLOT_PREFIX = "_rq_slot_"


def slot_name(label: str) -> str:
    """The label holds no underscore, since one ends it."""
    return f"{SLOT_PREFIX}{label}_"


class Template(NamedTuple):
    """`parameters` are those that it names outside its slots. Without `has_slots` it is data, whatever it holds."""

    sql: str
    parameters: frozenset[str] = frozenset()
    has_slots: bool = True

    def fill(
        self, content: Callable[[str], "Template"], values: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any] | None]:
        """The SQL, and the values of the parameters that are left in it."""
        sql, *pieces = self.sql.split(SLOT_PREFIX) if self.has_slots else [self.sql]
        used = {name: values[name] for name in self.parameters}
        for label, _, after in (piece.partition("_") for piece in pieces):
            text, own = content(slot_name(label)).fill(content, values)
            sql += text + after
            used |= own or {}
        return sql, used or None
