"""The distances as DuckDB calls them: Arrow columns in, one column out.

Each imports its kernel when first called, so that a query that needs none does not wait for numba.
"""

import numpy as np
import pyarrow as pa

from .arrow import (
    ADCS,
    MATCH,
    SHADES,
    Column,
    graphs,
    malformed_adcs,
    matrix,
    numbers,
    offsets,
    shade_columns,
    signatures,
    whole,
)
from .compare.weights import MCM_STEPS, TEXTURE_STEPS
from .values import CUES, MCM_SIZE


def adcs_dist(a_shades: Column, a_self: Column, b_shades: Column, b_self: Column) -> pa.Array:
    from .compare.quadratic import pairwise

    a, b = signatures(a_shades, a_self), signatures(b_shades, b_self)
    distances = pairwise(a, b)
    if np.isnan(distances.sum()):
        raise malformed_adcs(int(np.isnan(distances).argmax()), a, b)
    return pa.array(distances)


def _byte_distances(a: Column, b: Column, field: str, width: int) -> np.ndarray:
    from .compare.texture import pairwise

    complaint = f"malformed texture value: {field} must hold {width} numbers"
    return pairwise(matrix(a, width, complaint), matrix(b, width, complaint))


def mcm_dist(a: Column, b: Column) -> pa.Array:
    return pa.array(_byte_distances(a, b, "mcm", MCM_SIZE) / MCM_STEPS)


def texture_dist(a: Column, b: Column) -> pa.Array:
    return pa.array(_byte_distances(a, b, "cues", CUES) / TEXTURE_STEPS)


def graph_dist(a: Column, b: Column, color: Column, texture: Column, layout: Column) -> pa.Array:
    from .compare.graph import pairwise

    return pa.array(pairwise(graphs(a), graphs(b), numbers(color), numbers(texture), numbers(layout)))


def graph_match(a: Column, b: Column, color: Column, texture: Column, layout: Column) -> pa.Array:
    from .compare.graph import match

    left, right = graphs(a), graphs(b)
    a_labels, b_labels = (whole(side).field("nodes").flatten().field("label").to_pylist() for side in (a, b))
    matches = []
    for row, weights in enumerate(zip(numbers(color), numbers(texture), numbers(layout), strict=True)):
        found = match(left, right, row, *weights)
        x, y = left.offsets[row], right.offsets[row]
        matches.append(found | {"pairs": [(a_labels[x + i], b_labels[y + j], cost) for i, j, cost in found["pairs"]]})
    return pa.array(matches, MATCH)


def scene_adcs(areas: Column, shades: Column) -> pa.Array:
    """For images that were stored without one. Each row lists an image's regions."""
    from .describe.scene import scenes

    lists, firsts = whole(shades).flatten(), offsets(whole(shades))
    table, sizes = np.column_stack(shade_columns(lists)), numbers(whole(areas).flatten())
    found, ends, self_terms, sketches = scenes(table, offsets(lists).copy(), sizes.copy(), firsts - firsts[0])
    structs = pa.StructArray.from_arrays(list(found.T), fields=SHADES.value_type)
    vectors = pa.FixedSizeListArray.from_arrays(sketches.astype(np.float32).ravel(), sketches.shape[1])
    columns = [pa.ListArray.from_arrays(ends, structs), self_terms, vectors.cast(ADCS["sketch"].type)]
    return pa.StructArray.from_arrays(columns, fields=ADCS)
