"""Sparing DuckDB the distances that the index has worked out. To bind one, and fetch its columns, costs more than a search.

A lone `adcs_dist` is looked up, since its kernel gives the index the very same numbers. Any other may round
otherwise, so only its rank is used, where ORDER BY alone needs it and no two hits come close to a tie.
"""

from typing import NamedTuple

import numpy as np

from ..udfs.cues import COLOR
from .each_row import EachRow
from .recognize import Nearest
from .scope import Scope
from .tree import Node, modifier, name_of, walk

# To look one up takes a pass over them all.
_MOST_HITS = 5000


class Places(NamedTuple):
    """The nodes that a lookup may replace."""

    nodes: list[Node]
    is_rank: bool


def places(search: Nearest | EachRow) -> Places:
    scope, source = search.sum.scopes[0], search.sum.calls[0].source
    if name_of(search.key) == COLOR.function and source.alias:
        scopes = [scope, *search.also_seen_by] if isinstance(search, EachRow) else [scope]
        return Places([node for each in scopes for node in _calls(search.key, each)], is_rank=False)
    order = modifier(scope.query, "ORDER")
    is_spelt_out = order and order["orders"][0]["expression"] is search.key
    is_plain = isinstance(search, Nearest) and search.is_direct and not (search.sources[1:] or search.per_image)
    return Places([search.key] if is_spelt_out and is_plain and not search.decimals else [], is_rank=True)


def _calls(key: Node, scope: Scope) -> list[Node]:
    """There are none where a group hides the row's id, or a lambda may give its name to something else."""
    nodes = scope.own_nodes()
    if scope.is_grouped or any(node.get("class") == "LAMBDA" for node in nodes):
        return []
    return [node for node in nodes if {**node, "alias": ""} == {**key, "alias": ""}]


def reads_only_ids(search: EachRow, looked_up: list[Node]) -> bool:
    """Whether, but for those nodes, the query wants nothing of its hits that is costly to scan. A wrong guess costs only time."""
    [scope, *_] = search.also_seen_by or search.sum.scopes
    alias, table = search.target.alias.lower(), search.target.searched
    costly = scope.whole.catalog[table.name] - {table.key, "image_id"}
    spared = {id(node) for node in walk(looked_up)}
    for node in walk(scope.query):
        if node.get("class") == "STAR" and node["relation_name"].lower() in ("", alias):
            return False
        names = [] if id(node) in spared else [name.lower() for name in node.get("column_names", [])]
        if names == [alias] or costly & set(names[1:2] if names[:1] == [alias] else names[:1]):
            return False
    return True


def _position(keys: np.ndarray, key_sql: str) -> str:
    return f"list_position('{keys.tolist()}'::{'UBIGINT' if keys.dtype == np.uint64 else 'BIGINT'}[], {key_sql})"


def distance_sql(keys: np.ndarray, distances: np.ndarray, key_sql: str) -> str | None:
    """`key_sql` gives a hit's own one of the keys."""
    if len(keys) > _MOST_HITS or len(np.unique(keys)) < len(keys):
        return None
    return f"list_extract('{distances.tolist()}'::DOUBLE[], {_position(keys, key_sql)})"


def rank_sql(keys: np.ndarray, distances: np.ndarray, key_sql: str, margin: float) -> str | None:
    order = np.argsort(distances)
    are_apart = (np.diff(distances[order]) > margin * distances.max(initial=1)).all()
    return _position(keys[order], key_sql) if are_apart and len(keys) <= _MOST_HITS else None
