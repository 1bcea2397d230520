"""The Arrow boundary: the types of our values, and their columns as flat arrays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from .causes import BAD_LOOK, BAD_NODES, BAD_SELF, BAD_SHARES, BAD_WEIGHTS, CAUSES, NO_SHADES, NOT_FINITE
from .errors import ArgumentError
from .records import Ragged
from .values import MAX_NODES, SHARE_TOLERANCE, SKETCH_SIZE, TURNLESS_CUES, Graphs, Signatures, Window

BYTES = pa.list_(pa.uint8())
SHADES = pa.list_(pa.struct([(name, pa.float32()) for name in ("l", "u", "v", "share")]))
ADCS = pa.struct([("shades", SHADES), ("self", pa.float64()), ("sketch", pa.list_(pa.float32()))])
TEXTURE = pa.struct([("mcm", BYTES), ("cues", BYTES)])
_LOOK = [("color", BYTES), ("texture", BYTES)]
_NODE = pa.struct([("label", pa.int32()), *[(name, pa.float32()) for name in ("weight", "x", "y")], *_LOOK])
GRAPH = pa.struct([*_LOOK, ("nodes", pa.list_(_NODE))])
MEANING = pa.struct([("model", pa.int32()), ("vector", pa.list_(pa.int8())), ("best", pa.float32())])
SPECTRUM = pa.struct(dict.fromkeys(("mean", "std"), pa.list_(pa.float64())))
MATCH = pa.struct(
    [
        ("score", pa.float64()),
        ("pairs", pa.list_(pa.struct([("a", pa.int32()), ("b", pa.int32()), ("distance", pa.float64())]))),
    ]
)


def _doubles(names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.float64()) for name in names.split()]


REGION = pa.struct(
    [
        ("label", pa.int32()),
        ("mask_value", pa.int64()),
        *_doubles("area cx cy xmin ymin xmax ymax spread_x spread_y"),
        ("color", pa.string()),
        *_doubles("contrast directionality orientation"),
        ("peano", pa.int32()),
        ("peano_level", pa.int32()),
        *[(name, pa.list_(pa.int32())) for name in ("neighbors", "nearby", "enclosed_by")],
        ("adcs", ADCS),
        ("texture", TEXTURE),
        ("spectrum", SPECTRUM),
    ]
)
GROUND = pa.struct([*_doubles("lon lat area_m2"), ("outline", pa.binary())])
OBJECT_MASK = pa.struct(
    [*dict.fromkeys(Window._fields, pa.int32()).items(), ("pixels", pa.int64()), ("edges", pa.list_(pa.int32()))]
)
_IDS, _NUMBERS = pa.list_(pa.int64()), pa.list_(pa.float64())
TILE_FRAME = pa.struct(
    dict.fromkeys(("id", "x", "y"), pa.int64())
    | dict.fromkeys(("width", "height"), pa.int32())
    | dict.fromkeys(("touching", "nearby"), _IDS)
)
# What an object has, and a region has not.
OBJECT = pa.struct(
    {
        "layer": pa.string(),
        "score": pa.float64(),
        "iscrowd": pa.bool_(),
        "object_mask": OBJECT_MASK,
        "object_links": pa.struct({"encloses": pa.list_(pa.int32()), "encloses_across": _IDS, "enclosed_across": _IDS}),
        "as_given": pa.struct(
            {"by_hand": pa.bool_(), "layer": pa.string(), "name": pa.string(), "category_id": pa.int64()}
            | {"box": _NUMBERS, "area": pa.float64(), "polygons": pa.list_(_NUMBERS)}
        ),
    }
)
XMP = pa.struct(
    {"keywords": pa.list_(pa.string()), "rating": pa.int32()}
    | dict.fromkeys(("caption", "creator", "city", "rights"), pa.string())
)
IMAGE = pa.struct(
    [
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("taken_at", pa.timestamp("us")),
        ("camera", pa.string()),
        *_doubles("gps_lon gps_lat"),
        ("tile_x", pa.int32()),
        ("tile_y", pa.int32()),
        ("crs", pa.string()),
        ("transform", pa.list_(pa.float64())),
        ("stretch", pa.struct([("bands", pa.list_(pa.int32())), *_doubles("low high")])),
        ("graph", GRAPH),
        ("scene_adcs", ADCS),
        ("band_names", pa.list_(pa.string())),
        ("band_files", pa.list_(pa.string())),
        ("xmp", XMP),
        ("xmp_stamp", pa.string()),
    ]
)
EDGE = pa.struct(
    [("src", pa.int64()), ("dst", pa.int64()), *_doubles("border distance angle"), ("peano_dist", pa.int32())]
)

Column: TypeAlias = pa.Array | pa.ChunkedArray


def from_records(column: Any, kind: pa.DataType) -> pa.Array:
    """A column of `Records`, or those themselves as a struct. A field that they lack is NULL."""
    if pa.types.is_struct(kind):
        given = {field.name: from_records(column[field.name], field.type) for field in kind if field.name in column}
        count = len(next(iter(given.values())))
        arrays = [given[field.name] if field.name in given else pa.nulls(count, field.type) for field in kind]
        return pa.StructArray.from_arrays(arrays, fields=kind)
    if pa.types.is_list(kind):
        starts, items = Ragged.of(column)
        return pa.ListArray.from_arrays(starts, from_records(items, kind.value_type), kind)
    return pa.array(column, kind, from_pandas=True)


def whole(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def numbers(column: Column) -> np.ndarray:
    """Read-only, so that numba compiles one version of each kernel. NULL becomes NaN."""
    return frozen(whole(column).to_numpy(zero_copy_only=False))


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def offsets(lists: pa.Array) -> np.ndarray:
    return frozen(lists.offsets.to_numpy().astype(np.int64, copy=False))


def _elements(lists: pa.Array) -> pa.Array:
    """Of lists that are not NULL. `flatten` would first import all of Arrow's functions."""
    return lists.values[offsets(lists)[0] : offsets(lists)[-1]]


def shade_columns(lists: pa.Array) -> tuple[np.ndarray, ...]:
    return tuple(map(numbers, lists.values.flatten()))


def signatures(shades: Column, self_terms: Column) -> Signatures:
    lists = whole(shades)
    return Signatures(offsets(lists), shade_columns(lists), numbers(self_terms))


def malformed_adcs(row: int, *sides: Signatures) -> ArgumentError:
    """Say why a row has no distance, in the words of the stored macro."""
    cause = BAD_SELF
    for side in sides:
        shades = np.array([column[side.offsets[row] : side.offsets[row + 1]] for column in side.shades])
        if not shades.size:
            cause = NO_SHADES
        elif not np.isfinite(shades).all():
            cause = NOT_FINITE
        elif shades[3].min() < 0 or abs(shades[3].sum() - 1) > SHARE_TOLERANCE:
            cause = BAD_SHARES
    return ArgumentError(CAUSES[cause])


def matrix(column: Column, width: int, complaint: str) -> np.ndarray:
    """Lists that must all have `width` numbers, as the rows of an array."""
    lists = whole(column)
    if lists.null_count or (np.diff(offsets(lists)) != width).any():
        raise ArgumentError(complaint)
    if (values := _elements(lists)).null_count:
        raise ArgumentError(f"{complaint}, and no NULL")
    return numbers(values).reshape(-1, width)


def graphs(column: Column) -> Graphs:
    color, texture, lists = whole(column).flatten()
    if whole(column).null_count or lists.null_count:
        raise ArgumentError("malformed graph value: it is NULL")
    starts = frozen(offsets(lists) - offsets(lists)[0])
    if ((np.diff(starts) < 1) | (np.diff(starts) > MAX_NODES)).any():
        raise ArgumentError(CAUSES[BAD_NODES])
    _, *places, node_color, node_texture = _elements(lists).flatten()
    weights, x, y = map(numbers, places)
    totals = np.add.reduceat(np.where((weights >= 0) & np.isfinite(x + y), weights, np.inf), starts[:-1])
    if (np.abs(totals - 1) > SHARE_TOLERANCE).any():
        raise ArgumentError(CAUSES[BAD_WEIGHTS])
    complaint = CAUSES[BAD_LOOK]
    colors = [matrix(each, SKETCH_SIZE, complaint) for each in (color, node_color)]
    textures = [matrix(each, TURNLESS_CUES, complaint) for each in (texture, node_texture)]
    return Graphs(colors[0], textures[0], starts, weights, x, y, colors[1], textures[1])


_SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int8(): "TINYINT",
    pa.uint8(): "UTINYINT",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float32(): "FLOAT",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
    pa.binary(): "BLOB",
}


def row_type(fields: Mapping[str, pa.DataType]) -> pa.DataType:
    """The struct that has these fields, whose paths read as "adcs.shades"."""
    columns: dict[str, dict[str, pa.DataType]] = {}
    for path, kind in fields.items():
        column, _, rest = path.partition(".")
        columns.setdefault(column, {})[rest] = kind
    return pa.struct([(name, inner[""] if "" in inner else row_type(inner)) for name, inner in columns.items()])


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_struct(kind):
        return "STRUCT(" + ", ".join(f'"{field.name}" {sql_type(field.type)}' for field in kind) + ")"
    if pa.types.is_fixed_size_list(kind):
        return f"{sql_type(kind.value_type)}[{kind.list_size}]"
    return f"{sql_type(kind.value_type)}[]" if pa.types.is_list(kind) else _SQL_TYPES[kind]
