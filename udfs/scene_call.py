"""The function by which a migration fills in `images.scene_adcs`: Arrow columns in, one column out."""

import numpy as np
import pyarrow as pa

from .arrow import ADCS, SHADES, Column, numbers, offsets, shade_columns, whole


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
