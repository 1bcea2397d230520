"""How the cues add up in `region_dist` (colour paper, eq. 14) and `graph_dist`."""

from typing import NamedTuple


class Terms(NamedTuple):
    color: float
    texture: float
    area: float
    centroid: float


class GraphTerms(NamedTuple):
    color: float
    texture: float
    layout: float


# Between unrelated regions, the distances of colour, texture and centroid are each about 0.4, and
# so is the difference in area over this. So equal weights have equal say.
AREA_SCALE = 0.5
DEFAULT_WEIGHTS = Terms(color=1.0, texture=2.0, area=0.2, centroid=0.4)
DEFAULT_GRAPH_WEIGHTS = GraphTerms(color=1.0, texture=1.7, layout=0.05)
# The part of `graph_dist` that compares the images whole.
WHOLE_SHARE = 0.4

# How many steps of the stored bytes make a distance of 1.
COLOR_STEPS = 100.0
TEXTURE_STEPS = 200.0
MCM_STEPS = 255.0
