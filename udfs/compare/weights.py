"""How the terms of `region_dist` (colour paper, eq. 14) add up."""

from typing import NamedTuple


class Terms(NamedTuple):
    color: float
    area: float
    centroid: float


# The typical difference between two unrelated regions. Dividing by it gives equal weights equal say.
SCALES = Terms(color=0.5, area=0.2, centroid=0.4)
DEFAULT_WEIGHTS = Terms(color=1.0, area=0.1, centroid=0.2)
