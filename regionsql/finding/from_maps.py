"""A map's shapes as annotations of the rasters that they meet."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import shapely
from duckdb import DuckDBPyConnection

from ..annotations.features import Features
from ..annotations.objects import Annotation, Objects, Shape
from ..annotations.stacks import class_name
from ..errors import ArgumentError
from ..ground.placing import Placed, placed
from ..storage.named_rows import CLASS_COLUMNS
from .writer import ObjectReport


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
    if by is None:  # KML gives every feature a name, filled or not.
        usual = (_as_names(columns[name]) for name in CLASS_COLUMNS if name in columns)
        return next(filter(any, usual), [None] * len(features.geometries))
    if (column := columns.get(by, columns.get(str(by).lower()))) is None:
        others = f"Its columns are {', '.join(features.columns)}" if features.columns else "It has none"
        raise ArgumentError(f"{features.title} has no column {by!r:.60}. {others}")
    return _as_names(column)


def _as_names(column: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """NaN is no class, and nor is blank text."""
    values = zip(column.to_pylist(), column.is_null(nan_is_null=True).to_pylist(), strict=True)
    return [None if is_null else class_name(each).strip() or None for each, is_null in values]
