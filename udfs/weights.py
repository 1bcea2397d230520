"""The units of the stored bytes, and how the terms of `graph_dist` add up."""

from typing import NamedTuple


class GraphTerms(NamedTuple):
    color: float
    texture: float
    layout: float


DEFAULT_GRAPH_WEIGHTS = GraphTerms(color=1.0, texture=1.7, layout=0.05)
# The part of `graph_dist` that compares the images whole.
WHOLE_SHARE = 0.4

# How many steps of the stored bytes make a distance of 1.
COLOR_STEPS = 100.0
TEXTURE_STEPS = 200.0
MCM_STEPS = 255.0

# It brings unrelated spectra to about 0.4. The floor keeps two bands of zeros from dividing by zero.
SPECTRUM_GAIN, SPECTRUM_FLOOR = 2.5, 1e-300
# What `region_dist` counts between a spectrum and a row that has none, or one of other bands.
OTHER_BANDS = 1.0
