"""The function by which a migration fills in `images.scene_adcs`: Arrow columns in, one column out."""

import numpy as np
import pyarrow as pa

from .arrow import ADCS, Column, from_records, numbers, offsets, shade_columns, whole


def scene_adcs(areas: Column, shades: Column) -> pa.Array:
    """For images that were stored without one. Each row lists an image's regions."""
    from .describe.scene import scenes
    from .describe.shades import Palettes

    lists, firsts = whole(shades).flatten(), offsets(whole(shades))
    table, sizes = np.column_stack(shade_columns(lists)), numbers(whole(areas).flatten())
    found = Palettes(*scenes(table, offsets(lists).copy(), sizes.copy(), firsts - firsts[0]))
    return from_records(found.adcs, ADCS)
