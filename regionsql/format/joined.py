"""The ids and names of several libraries that are open as one.

Each is attached under a name of its own, behind views that add a multiple of `SPAN` to its ids. DuckDB takes no lookup through
that sum to a key's index. So each table also has a view for each library, which shows the id as that library stores it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..db.ids import listed
from ..udfs.tables import Table

# The ids that each library has. It reads well in decimals, and 900,000 of them still fit a JavaScript number.
SPAN = 10**10
# The column of `images` that names an image's library.
LIBRARY = "library"
# For the views of each library, and for what they need.
SCHEMA = "_rq_joined"
OWN_ID = "_rq_own_id"
# Tables of (old_id, new_id), for the rows of images that an earlier library holds too.
HIDDEN_IMAGES, HIDDEN_REGIONS = f"{SCHEMA}.hidden_images", f"{SCHEMA}.hidden_regions"
# It starts the name of each attached library.
ATTACHED = "_rq_library_"


def attached_name(number: int) -> str:
    return f"{ATTACHED}{number}"


def own_view(table: object, number: int) -> str:
    return f"{SCHEMA}.{table}_{number}"


class Joined(NamedTuple):
    """For each library: how many ids of images, and of regions and objects, a merge would give out before its own."""

    images_before: Sequence[int]
    regions_before: Sequence[int]

    def rows_by_id(self, table: str, ids: Sequence[int] | np.ndarray) -> str:
        """A query for the rows with these ids, which asks only the libraries that hold them."""
        numbers, own = np.divmod(np.unique(np.asarray(ids, np.int64)), SPAN)
        held = [number for number in np.unique(numbers).tolist() if 0 <= number < len(self.images_before)]
        return " UNION ALL ".join(
            f"SELECT * EXCLUDE ({OWN_ID}) FROM {own_view(table, number)} WHERE {test}"
            for number in held or [0]
            for test in listed(OWN_ID, own[numbers == number])
        )

    def merged_id(self, table: Table, key: str) -> str:
        """SQL for the id that a merge would give, if the libraries' own have no gaps."""
        before = self.regions_before if table.is_within_images else self.images_before
        return f"({key} % {SPAN} + {list(before)}[{key} // {SPAN} + 1])"
