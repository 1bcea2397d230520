"""A query's rows as annotations, file by file: what COCO and YOLO share. A raster is one picture, whole and as it is stored."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.ids import check_ids
from ..db.statements import among
from ..format.layout import Layout
from ..ground.masks import Masks
from ..ground.patches import Member, members
from ..storage.named_rows import look_up
from ..udfs.files.paths import origin_of
from ..udfs.imaging.transforms import pixel_map
from ..udfs.objects.found import with_shapes_moved
from ..udfs.objects.mask import Mask
from ..udfs.tables import IMAGES
from ..udfs.values import Row, Window
from .classes import classes
from .numbering import Categories, ranked_layers
from .originals import SAME_FILE, Original, originals

_FACTS = "{'layer': layer, 'score': score, 'iscrowd': iscrowd, 'category_id': as_given.category_id, 'is_box': as_given.polygons = []}"
# The shapes that objects came with are read for so many files at once.
_BATCH = 200


class Wishes(NamedTuple):
    """The options of an export. With no `shapes`, only what came as a box is one."""

    layer: str | None = None
    shapes: str | None = None
    crs: Any = None


class Label(NamedTuple):
    """One annotation, in its file's pixels. `area` and `polygons` are those that it came with."""

    region_ids: list[int]
    name: str
    category: int
    mask: Mask
    box: list[float]
    area: float | None
    polygons: list[list[float]] | None
    score: float | None
    iscrowd: bool

    @property
    def is_box(self) -> bool:
        return self.polygons == []


class File(NamedTuple):
    source: Original
    width: int
    height: int
    is_raster: bool
    labels: list[Label]


class _Image(NamedTuple):
    width: int
    height: int
    tile_x: int | None
    tile_y: int | None
    transform: list[float] | None


class Labelled:
    """A row gives one annotation in each file that it has regions or objects in."""

    def __init__(self, connection: DuckDBPyConnection, rows: DuckDBPyRelation, wishes: Wishes, is_yolo: bool) -> None:
        self._connection, self._masks, self._values = connection, Masks(connection), classes(connection, rows)
        known = members(connection, {each for ids, _ in self._values.rows for each in ids})
        objects = [each.region_id for each in known.values() if each.box]
        self._facts: dict[int, Row] = dict(look_up(connection, "NULL", objects, of_objects=_FACTS))
        self._by_image: dict[int, list[tuple[int, Member]]] = defaultdict(list)
        for number, (ids, _) in enumerate(self._values.rows):
            for each in map(known.__getitem__, ids):
                self._by_image[each.image_id].append((number, each))

        self.layers = ranked_layers(connection)
        self.categories = Categories(connection, self.layers, self._values, is_yolo)
        counts = Counter(each["layer"] for each in self._facts.values())
        present = [each for each in self.layers if each.layer in counts or each.layer == wishes.layer]
        # Trainers number the classes that a file lists, so a part of a set must list those of the whole.
        self.names = {name for _, name in self._values.rows}
        sets = [{*each.classes, *(category["name"] for category in each.categories)} for each in present]
        sets += [set(self.categories.of_regions)] * (len(objects) < len(known))
        self.names.update(*[each for each in sets if each & self.names or not self.names])
        self.sources = self._files([each.layer for each in present if counts[each.layer] == each.size])
        singles = [facts for each in known if not (facts := self._facts.get(each, {})).get("iscrowd")]
        self.are_boxes = bool(singles) and all(facts.get("is_box") for facts in singles)

    def _files(self, whole_layers: list[str]) -> list[Original]:
        """Each with all its tiles. A whole layer brings the images in which it has nothing, which also teach and count."""
        check_ids(self._connection, IMAGES, bare := sorted(self._values.bare_images))
        found = self._connection.execute(
            f"""SELECT image_id FROM images SEMI JOIN (
                SELECT {SAME_FILE} FROM images WHERE {among("image_id", [*self._by_image, *bare])} OR NOT missing AND image_id IN (
                    SELECT image_id FROM {Layout.of(self._connection).table("layer_images")}
                    WHERE list_contains(?::VARCHAR[], layer))) USING ({SAME_FILE})""",
            [whole_layers],
        )
        return originals(self._connection, [image_id for (image_id,) in found.fetchall()])

    def __iter__(self) -> Iterator[File]:
        for start in range(0, len(self.sources), _BATCH):
            sources = self.sources[start : start + _BATCH]
            image_ids = [each for source in sources for each in source.image_ids]
            found = f"SELECT image_id, {', '.join(_Image._fields)} FROM images WHERE {among('image_id', image_ids)}"
            images = {image_id: _Image(*rest) for image_id, *rest in self._connection.execute(found).fetchall()}
            objects = {each.region_id for image_id in image_ids for _, each in self._by_image[image_id] if each.box}
            as_given = dict(look_up(self._connection, "NULL", objects, of_objects="as_given"))
            yield from (self._file(source, images, as_given) for source in sources)

    def _file(self, source: Original, images: dict[int, _Image], as_given: dict[int, Row]) -> File:
        frame, to_map = _frame(source, first := images[source.image_ids[0]])
        by_row: dict[int, list[Member]] = defaultdict(list)
        # The file is a surface of its own, on which its tiles lie as they were cut.
        for image_id in source.image_ids:
            x, y = (
                (images[image_id].tile_x or 0) - (first.tile_x or 0),
                (images[image_id].tile_y or 0) - (first.tile_y or 0),
            )
            for number, member in self._by_image[image_id]:
                by_row[number].append(member._replace(x=x, y=y))
        to_file, labels = _to_file(first, to_map), []
        for number, own in sorted(by_row.items()):
            mask = _placed(self._masks.of(own), to_file, frame)
            given = as_given.get(own[0].region_id, {}) if len(own) == 1 else {}
            from_tile = to_file @ [[1, 0, own[0].x], [0, 1, own[0].y], [0, 0, 1]]
            labels.append(self._label(number, own, mask, with_shapes_moved(given, from_tile)))
        return File(source, frame.width, frame.height, first.tile_x is not None, labels)

    def _label(self, number: int, own: list[Member], mask: Mask, given: Row) -> Label:
        ids, name = sorted(each.region_id for each in own), self._values.rows[number][1]
        facts = self._facts.get(ids[0], {}) if len(ids) == 1 else {}
        score = self._values.scores[number] if self._values.scores else facts.get("score")
        return Label(
            region_ids=ids,
            name=name,
            category=self.categories.of(name, facts.get("category_id")),
            mask=mask,
            box=given.get("box") or list(map(float, mask.box)),
            area=given.get("area"),
            polygons=[] if facts.get("is_box") else given.get("polygons"),
            score=score if score is not None and math.isfinite(score) else None,
            iscrowd=any(self._facts.get(each, {}).get("iscrowd") for each in ids),
        )


def _frame(source: Original, first: _Image) -> tuple[Window, np.ndarray | None]:
    """A file's size, and for a raster the 3 × 3 matrix from its pixels to the map.

    A photo may be out of reach, but its name must not lead to another picture. Only a raster's file has its size.
    """
    if first.tile_x is None:
        if source.is_in_reach:
            source.verified()
        return Window(0, 0, first.width, first.height), None
    with source.dataset() as dataset:
        return Window(0, 0, dataset.width, dataset.height), np.reshape(dataset.transform, (3, 3))


def _to_file(image: _Image, to_map: np.ndarray | None) -> np.ndarray:
    """From an image's pixels to its file's. A raster was turned north-up when it was read."""
    if to_map is None or not image.transform:
        return np.array([[1, 0, image.tile_x or 0], [0, 1, image.tile_y or 0], [0, 0, 1]])
    return np.rint(pixel_map(image.transform, to_map)).astype(int)


def _placed(mask: Mask, to_file: np.ndarray, frame: Window) -> Mask:
    if np.array_equal(to_file[:2, :2], np.eye(2)):
        return mask.moved(*to_file[:2, 2].tolist()).within(frame)
    return mask.warped(np.linalg.inv(to_file), frame)


def short_names(paths: Sequence[str]) -> list[str]:
    """From the folder that the files share. Those of two drives share none."""
    if len(origins := set(map(origin_of, paths))) == 1 and None not in origins:
        folders = [path.partition("?")[0].split("/")[:-1] for path in paths]
        return [path.split("/", len(os.path.commonprefix(folders)))[-1] for path in paths]  # noqa: RUF071
    files = [file for file in map(Path, paths) if file.is_absolute()]
    if len({file.anchor for file in files}) != 1:
        return list(paths)
    shared = os.path.commonpath([file.parent for file in files])
    return [Path(path).relative_to(shared).as_posix() if Path(path).is_absolute() else path for path in paths]
