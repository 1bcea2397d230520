"""A map's shapes as annotations of the rasters that they meet."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import shapely
from duckdb import DuckDBPyConnection

from ..annotations.features import Features
from ..annotations.objects import Annotation, Objects, Shape
from ..annotations.stacks import class_name
from ..errors import ArgumentError
from ..ground.placing import Placed, placed
from .writer import ObjectReport

_CLASS_COLUMNS = ("class", "label", "name")


def paired_by_place(
    connection: DuckDBPyConnection,
    features: Features,
    by: str | None,
    classes: Sequence[str] | None,
    report: ObjectReport,
) -> dict[str, Annotation]:
    """By path. The report tells of the shapes that lie on no raster."""
    names, on_rasters = _class_names(features, by), placed(connection, features, "NOT missing")
    count = len(features.geometries)
    if len(missed := np.setdiff1d(np.arange(count), np.concatenate([each.numbers for each in on_rasters]))):
        report.warnings[features.title] = (
            f"left out {len(missed):,} of its {count:,} shapes for meeting no raster, such as number {missed[0]}"
        )
    return {
        each.raster.path: Annotation(features.title, [PurePath(each.raster.path)], _objects(each, names, classes))
        for each in on_rasters
    }


def _objects(on_raster: Placed, names: list[str | None], classes: Sequence[str] | None) -> Objects:
    numbers, owners = np.unique(on_raster.numbers, return_inverse=True)
    wholes = (
        on_raster.parts if len(numbers) == len(owners) else shapely.geometrycollections(on_raster.parts, indices=owners)
    )
    shapes = zip(numbers.tolist(), shapely.to_wkb(wholes), strict=True)
    named = [Shape(number, names[number], "geometry", wkb).named(classes) for number, wkb in shapes]
    return Objects(named, on_raster.raster.size, are_from_map=True)


def _class_names(features: Features, by: str | None) -> list[str | None]:
    columns = {name.lower(): column for name, column in features.columns.items()} | features.columns
    if by is None:
        # KML gives every feature a name, filled or not.
        filled = (name for name in _CLASS_COLUMNS if name in columns and columns[name].null_count < len(columns[name]))
        if (by := next(filled, None)) is None:
            return [None] * len(features.geometries)
    if (column := columns.get(by, columns.get(str(by).lower()))) is None:
        others = f"Its columns are {', '.join(features.columns)}" if features.columns else "It has none"
        raise ArgumentError(f"{features.title} has no column {by!r:.60}. {others}")
    return [None if each in (None, "") else class_name(each) for each in column.to_pylist()]
