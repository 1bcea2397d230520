"""Finding the files of pictures that were both edited and moved, and so are known by neither their paths nor their bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection
from scipy.spatial import KDTree

from ..db.statements import among
from ..storage.aside import is_aside
from ..storage.writings import writings
from ..udfs.likeness.placement import placements
from ..udfs.likeness.summaries import Look, look_at, waves_of
from ..udfs.values import Analysis
from ..udfs.weights import COLOR_STEPS, TEXTURE_STEPS
from .cuts import Cut
from .same_picture import edit_of, shares_ground, surely_shows
from .stored_cuts import CUT_COLUMNS, with_previews
from .stored_files import stem

# A file is held against so many of the nearest by each measure: its name, its graph, its colours and its structure.
_CANDIDATES = 3
# The last two take a thumbnail, and a drive that is unplugged may have held a million.
_MOST_THUMBNAILS = 4096
# How much texture counts in a graph, and the least fit of two glances that is worth a closer look.
_TEXTURE, _LEAST_FIT = 0.1, 0.5
# The share of a picture that may be painted over, where it has kept its name in another folder.
_WATERMARK = 0.03
# Added to an agreement, where several pictures may be one file's.
_SAME_NAME, _SAME_FOLDERS, _SET_ASIDE = 0.1, 0.01, -0.15


class Claim(NamedTuple):
    """The rows at `origin` may be those of the file at `path`."""

    strength: float
    origin: str
    path: str


def _shared_folders(one: str, other: str) -> float:
    """The share of their folders that have the same names."""
    folders, others = (set(PurePath(each).parts[:-1]) for each in (one, other))
    return len(folders & others) / max(len(folders | others), 1)


def _is_same_shot(origin: str, cut: Cut, path: str, new: Analysis) -> bool:
    """Whether a name can be trusted. Scans and frames are numbered alike in every folder."""
    has_its_date = bool(cut.taken_at and cut.taken_at == new.image["taken_at"])
    return PurePath(origin).parent == PurePath(path).parent or has_its_date or shares_ground(cut, new)


def _point(color: Iterable[int], texture: Iterable[int]) -> np.ndarray:
    return np.concatenate([np.divide(list(color), COLOR_STEPS), np.multiply(list(texture), _TEXTURE / TEXTURE_STEPS)])


def _nearest(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.argsort(np.square(points - point).sum(axis=1))[:_CANDIDATES]


class Strays:
    """The stored pictures whose files are gone, or show something else. A raster is known by its first tile."""

    def __init__(self, connection: DuckDBPyConnection, paths: list[str]) -> None:
        self._connection = connection
        rows = connection.execute(
            f"""SELECT path, graph.color, graph.texture, {CUT_COLUMNS} FROM images
            WHERE image_id IN (SELECT min(image_id) FROM images WHERE path IN (SELECT unnest(?)) GROUP BY path)
            ORDER BY {among("image_id", list(writings(connection).images))} DESC, image_id""",
            [paths],
        ).fetchall()
        self._paths, self._cuts = [row[0] for row in rows], [Cut(*row[3:]) for row in rows]
        self._graphs = KDTree([_point(*row[1:3]) for row in rows])
        self._by_stem = defaultdict(list)
        for place, path in enumerate(self._paths):
            self._by_stem[stem(path)].append(place)
        self._first = self._seen(self._cuts[:_MOST_THUMBNAILS])
        self._colors = np.array([look.colors for _, look in self._first], np.float32)
        self._waves = waves_of([look for _, look in self._first])

    def _seen(self, cuts: list[Cut]) -> list[tuple[Cut, Look]]:
        return [(cut, look_at(cut.thumbnail)) for cut in with_previews(self._connection, cuts).values()]

    def claims(self, path: str, analysis: Analysis) -> Iterator[Claim]:
        graph, thumbnail = analysis.image["graph"], analysis.previews["thumbnail"]
        point, look = _point(graph["color"], graph["texture"]), look_at(thumbnail)
        namesakes = np.array(self._by_stem.get(stem(path), []), int)
        near = {
            *namesakes[_nearest(self._graphs.data[namesakes], point)],
            *np.ravel(self._graphs.query(point, min(_CANDIDATES, len(self._paths)))[1]),
            *_nearest(self._colors, look.colors),
            *_nearest(self._waves, waves_of([look])),
        }
        for place in sorted(near):
            cut, stored = self._first[place] if place < len(self._first) else self._seen([self._cuts[place]])[0]
            origin, is_namesake = self._paths[place], place in namesakes
            is_likely = is_namesake or cut.thumbnail == thumbnail or placements(stored.glance, look.glance, _LEAST_FIT)
            lies_there = cut.lies_as(analysis) or (is_namesake and shares_ground(cut, analysis))
            edit = edit_of(cut, analysis) if is_likely and lies_there else None
            is_trusted = is_namesake and _is_same_shot(origin, cut, path, analysis)
            if edit and (is_trusted or surely_shows(cut, analysis, _WATERMARK * is_namesake)):
                hints = _SAME_NAME * is_namesake + _SAME_FOLDERS * _shared_folders(origin, path)
                yield Claim(edit.agreement + hints + _SET_ASIDE * is_aside(origin), origin, path)


def settled(claims: list[Claim]) -> dict[str, str]:
    """By origin: its file's path. The strongest claims come first, so each frame of a burst finds its own rows."""
    paths: dict[str, str] = {}
    taken = set()
    for _, origin, path in sorted(claims, key=lambda claim: -claim.strength):
        if origin not in paths and path not in taken:
            paths[origin] = path
            taken.add(path)
    return paths
