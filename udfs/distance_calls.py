"""The distances as DuckDB calls them: Arrow columns in, one column out.

Each imports its kernel when first called, so that a query that needs none does not wait for numba.
"""

import numpy as np
import pyarrow as pa

from .arrow import Column, malformed_adcs, signatures


def adcs_dist(a_shades: Column, a_self: Column, b_shades: Column, b_self: Column) -> pa.Array:
    from .compare.quadratic import pairwise

    a, b = signatures(a_shades, a_self), signatures(b_shades, b_self)
    distances = pairwise(a, b)
    if np.isnan(distances.sum()):
        raise malformed_adcs(int(np.isnan(distances).argmax()), a, b)
    return pa.array(distances)
