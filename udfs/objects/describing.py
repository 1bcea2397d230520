"""An object's row: it is described as a region is, on a crop of its own."""

from collections.abc import Callable

import numpy as np

from ..describe.geometry import GEOMETRY
from ..describe.peano import codes_of, levels_of
from ..describe.regions import describe
from ..imaging.luv import rgb_to_luv
from ..imaging.picture import Picture
from ..records import rows_of
from ..values import Row, Window
from .found import Found
from .mask import Mask

# A window at (width, height).
Reader = Callable[[Window, tuple[int, int]], Picture]

# A small object is looked at more closely than its image's regions, until it has about so many pixels.
_ENOUGH_PIXELS = 1024
# In the pixels that are looked at. Texture needs some on either side of the edge.
_MARGIN = 2
_LONGEST_CROP = 1024
# The sides between which a mask is traced. One that is larger is sampled.
_LEAST_TRACED, _MOST_TRACED = 128, 4096


def described(found: Found, image: Row, frame: Window, scale: float, read: Reader) -> Row:
    """All but its ids and relations. `scale` is that at which the image's regions were described."""
    mask = found.mask
    zoom = min(1, max(scale, (_ENOUGH_PIXELS / mask.area) ** 0.5), _LONGEST_CROP / max(mask.width, mask.height))
    window = Window.around([mask.box, mask.box.grown(round(_MARGIN / zoom)).within(frame)])
    size = window.scaled_size(zoom)
    picture, held = read(window, size), mask.sampled(window, size)
    if (held & picture.valid).any():
        held &= picture.valid
    [row] = rows_of(describe(rgb_to_luv(picture.rgb), _as_labels(held), picture.valid | held, 1.0).regions)
    row |= _place(mask, image["width"], image["height"])
    if image["crs"]:
        row |= _on_ground(mask, row, image)
    given = found.given or {}
    as_given = {"by_hand": False, "name": found.name} | given.get("as_given", {})
    own = {
        "class": found.name,
        "score": found.score,
        "mask_value": None,
        "iscrowd": False,
        "object_mask": mask.as_row(),
    }
    return row | own | given | {"as_given": as_given}


def _as_labels(held: np.ndarray) -> np.ndarray:
    return held.astype(np.int32) - 1


def _place(mask: Mask, width: int, height: int) -> Row:
    """What `measure` gives a region, from the runs."""
    rows, starts, stops = mask.runs()
    lengths, middles = stops - starts, np.array([(starts + stops) / 2, rows + 0.5])
    centre = middles @ lengths / mask.area
    within_runs = np.array([lengths**2, np.ones(len(lengths))]) / 12
    spread = np.sqrt(3 * ((middles - centre[:, None]) ** 2 + within_runs) @ lengths / mask.area)
    corners = mask.box.corners(Window(0, 0, width, height))
    fractions = (np.concatenate([centre, corners, spread]) / np.tile([width, height], 4)).tolist()
    rounded = [mask.area / (width * height), *(round(each, 8) for each in fractions)]
    peano = {"peano": int(codes_of(*rounded[1:3])), "peano_level": int(levels_of(*fractions[2:6]))}
    return dict(zip(GEOMETRY, rounded, strict=True)) | peano


def _on_ground(mask: Mask, row: Row, image: Row) -> Row:
    from ..describe.outlines import locate

    window = mask.box.grown(max(0, (_LEAST_TRACED - max(mask.width, mask.height)) // 2))
    held = mask.sampled(window, window.scaled_size(min(1, _MOST_TRACED / max(window[2:]))))
    to_map = np.reshape(image["transform"], (2, 3)) @ [[1, 0, window.x], [0, 1, window.y], [0, 0, 1]]
    centre = (np.array([[row["cx"] * image["width"], row["cy"] * image["height"]]]) - window[:2]) / window[2:]
    return rows_of(locate(_as_labels(held), centre, window._asdict() | {"crs": image["crs"], "transform": to_map}))[0]
