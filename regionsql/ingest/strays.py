"""Finding the files of pictures that were both edited and moved, and so are known by neither their paths nor their bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection
from scipy.spatial import KDTree

from ..storage.aside import former_path
from ..udfs.compare.weights import COLOR_STEPS, TEXTURE_STEPS
from ..udfs.likeness.edits import LIKELY, SURE
from ..udfs.likeness.placement import Glance, glance_at, placements
from ..udfs.likeness.planes import thumbnail_planes
from ..udfs.values import Analysis
from .cuts import Cut, with_previews
from .same_cut import edit_of

# A file is held against so many of the nearest: by its name, by its look, and by its texture, which a new tone spares.
_CANDIDATES = 3
# How much texture counts in a look, and the least fit of two glances that is worth a closer one.
_TEXTURE, _LEAST_FIT = 0.1, 0.5
# Added to an agreement, where several pictures may be one file's.
_SAME_NAME, _SET_ASIDE = 0.1, -0.15


class Claim(NamedTuple):
    """The rows at `origin` may be those of the file at `path`."""

    strength: float
    origin: str
    path: str


def stem(path: str) -> str:
    return PurePath(former_path(path)).stem.casefold()


def _look(color: Iterable[int], texture: Iterable[int]) -> np.ndarray:
    return np.concatenate([np.divide(list(color), COLOR_STEPS), np.multiply(list(texture), _TEXTURE / TEXTURE_STEPS)])


class Strays:
    """The stored pictures whose files are gone, or show something else. A raster is known by its first tile."""

    def __init__(self, connection: DuckDBPyConnection, paths: list[str]) -> None:
        self._connection = connection
        rows = connection.execute(
            """SELECT path, graph.color, graph.texture, image_id, content_hash, transform FROM images
            WHERE image_id IN (SELECT min(image_id) FROM images WHERE path IN (SELECT unnest(?)) GROUP BY path) ORDER BY image_id""",
            [paths],
        ).fetchall()
        self._paths, self._cuts = [row[0] for row in rows], [Cut(*row[3:]) for row in rows]
        self._looks, self._colors = np.array([_look(*row[1:3]) for row in rows]), len(rows[0][1])
        self._by_look, self._by_texture = KDTree(self._looks), KDTree(self._looks[:, self._colors :])
        self._by_stem = defaultdict(list)
        for place, path in enumerate(self._paths):
            self._by_stem[stem(path)].append(place)
        self._seen = lru_cache(4096)(self._see)

    def _see(self, place: int) -> tuple[Cut, Glance | None]:
        [cut] = with_previews(self._connection, [self._cuts[place]]).values()
        return cut, None if (planes := thumbnail_planes(cut.thumbnail)) is None else glance_at(planes)

    def claims(self, path: str, analysis: Analysis) -> Iterator[Claim]:
        graph, planes = analysis.image["graph"], thumbnail_planes(analysis.previews["thumbnail"])
        assert planes is not None
        look, glance, count = (
            _look(graph["color"], graph["texture"]),
            glance_at(planes),
            min(_CANDIDATES, len(self._paths)),
        )
        namesakes = np.array(self._by_stem.get(stem(path), []), int)
        near = {
            *namesakes[np.argsort(np.linalg.norm(self._looks[namesakes] - look, axis=1))[:_CANDIDATES]],
            *np.ravel(self._by_look.query(look, count)[1]),
            *np.ravel(self._by_texture.query(look[self._colors :], count)[1]),
        }
        for place in sorted(near):
            (cut, stored), origin, is_namesake = self._seen(place), self._paths[place], place in namesakes
            if list(cut.transform or ()) != list(analysis.image.get("transform") or ()):
                continue
            is_worth_it = is_namesake or cut.thumbnail == analysis.previews["thumbnail"]
            if not is_worth_it and not (stored and placements(stored, glance, _LEAST_FIT)):
                continue
            if edit := edit_of(cut, analysis, LIKELY if is_namesake else SURE):
                strength = edit.agreement + _SAME_NAME * is_namesake + _SET_ASIDE * (former_path(origin) != origin)
                yield Claim(strength + 0.01 * _shared_folders(origin, path), origin, path)


def _shared_folders(one: str, other: str) -> float:
    """The share of their folders that have the same names."""
    folders, others = (set(PurePath(each).parts[:-1]) for each in (one, other))
    return len(folders & others) / max(len(folders | others), 1)


def settled(claims: list[Claim]) -> dict[str, str]:
    """By origin: its file's path. The strongest claims come first, so each frame of a burst finds its own rows."""
    paths: dict[str, str] = {}
    taken = set()
    for _, origin, path in sorted(claims, key=lambda claim: -claim.strength):
        if origin not in paths and path not in taken:
            paths[origin] = path
            taken.add(path)
    return paths
