"""The functions that need Python and read no image: Arrow columns in, one column out.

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
    numbers,
    offsets,
    shade_columns,
    whole,
)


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
