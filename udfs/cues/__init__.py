"""The cues, one a file, and the list of those that `region_dist` weighs (colour paper, eq. 14).

The macros, the memory index, the API's weights, the command line's options and the page's sliders all come
from this list. Between unrelated regions each cue's distance is about 0.4, so equal weights have equal say.
"""

from typing import NamedTuple

from ..weights import DEFAULT_GRAPH_WEIGHTS
from .base import Cue, EuclideanCue
from .color import COLOR, SCENE_COLOR
from .meaning import MEANING, SCENE_MEANING
from .place import AREA, CENTROID
from .spectrum import SPECTRUM
from .texture import TEXTURE

__all__ = [
    "COLOR",
    "MEANING",
    "REGION_CUES",
    "SCENE_COLOR",
    "SCENE_MEANING",
    "SPECTRUM",
    "Cue",
    "EuclideanCue",
    "default_weights",
    "weights",
]

REGION_CUES: list[Cue] = [COLOR, TEXTURE, AREA, CENTROID, MEANING, SPECTRUM]


def default_weights() -> dict[str, float]:
    return {cue.name: cue.weight for cue in REGION_CUES}


class Weight(NamedTuple):
    default: float
    title: str
    # Whether it counts by default for an example that has no place, such as a box in a file.
    is_look: bool = True


def weights(table: str = "regions") -> dict[str, Weight]:
    """By name: the weights that a search of "regions" or of "images" takes."""
    if table == "images":
        titles = {cue.name: cue.title for cue in REGION_CUES}
        defaults = DEFAULT_GRAPH_WEIGHTS._asdict() | {MEANING.name: SCENE_MEANING.weight}
        return {name: Weight(value, titles.get(name, name)) for name, value in defaults.items()}
    return {cue.name: Weight(cue.weight, cue.title, cue.is_look) for cue in REGION_CUES}
