"""A patch in its picture: outlined in white, with the rest dimmed."""

import math

import numpy as np
from duckdb import DuckDBPyConnection
from PIL import Image

from ..ground.masks import Masks
from ..ground.patches import Patch
from ..pixels.originals import stored_image
from ..udfs.imaging.encode import THUMBNAIL_SIDE, decode_labels
from ..udfs.values import Row, Window
from .regions import outline
from .scene import BACKDROP, photo, shown_pixels, smoothly

# Around an object, in its longer side; and the fewest of the original's pixels that are shown along a side.
_CONTEXT, _LEAST_SIDE = 0.2, 64


def close_up(patch: Patch) -> Window:
    """Around its objects, as nearly square as the picture allows."""
    box, frame = Window.around(each.box for each in patch.members if each.box), patch.frame
    side = max(round((1 + 2 * _CONTEXT) * max(box[2:])), _LEAST_SIDE)
    width, height = min(side, frame.width), min(side, frame.height)
    x = min(max(box.x + (box.width - width) // 2, frame.x), frame.x + frame.width - width)
    y = min(max(box.y + (box.height - height) // 2, frame.y), frame.y + frame.height - height)
    return Window(x, y, width, height)


def highlighted(connection: DuckDBPyConnection, patch: Patch, window: Window, side: int) -> np.ndarray:
    """A window on the patch's tiles, with a long side of `side`. One with regions is shown whole."""
    scale = side / max(window[2:])
    width, height = size = window.scaled_size(scale)
    rgb, labels = np.full((height, width, 3), BACKDROP, np.uint8), np.full((height, width), -1, np.int32)
    for tile, own in patch.tiles.items():
        if not window.meets(place := Window(*tile[1:])):
            continue
        row, part = stored_image(connection, tile.image_id), window.within(place)
        left, top, right, bottom = (round(each * scale) for each in part.corners(window).tolist())
        left, top = min(left, width - 1), min(top, height - 1)
        shown = max(1, right - left), max(1, bottom - top)
        box = np.s_[top : top + shown[1], left : left + shown[0]]
        rgb[box] = np.asarray(_part_of(row, part.moved(-tile.x, -tile.y), shown))
        if regions := [each.label for each in own if not each.box]:
            every = smoothly(decode_labels(row["label_map"]), shown)
            # Over several tiles the regions are one shape, with no line at a seam.
            labels[box] = np.where(np.isin(every, regions), every * (len(patch.tiles) == 1), -1)
    # Objects may overlap, so each has an outline of its own.
    masks, is_lit, objects = Masks(connection), labels >= 0, []
    for each in patch.objects:
        place, held = shown_pixels(masks.of([each]), window, size)
        is_lit[place.slices(Window(0, 0, *size))] |= held
        objects.append((place, held))
    rgb[~is_lit] = rgb[~is_lit] * 0.6
    rgb = outline(rgb, labels)
    for place, held in objects:
        around = place.grown(3).within(whole := Window(0, 0, *size))
        inside = np.zeros((around.height, around.width), np.uint8)
        inside[place.slices(around)] = held
        rgb[around.slices(whole)] = outline(rgb[around.slices(whole)], inside)
    return rgb


def _part_of(row: Row, part: Window, size: tuple[int, int]) -> Image.Image:
    """The image is read no larger than this takes."""
    longest = max(row["width"], row["height"])
    is_whole = part == (0, 0, row["width"], row["height"])
    wanted = max(size) if is_whole else math.ceil(longest * max(size) / max(part[2:]))
    # A small image is asked for larger than it is, or its lossy thumbnail would be enlarged.
    image = photo(row, min(wanted, max(longest, 2 * THUMBNAIL_SIDE, *size)))
    box = part.corners() * np.tile(image.size, 2) / ([row["width"], row["height"]] * 2)
    return image.resize(size, Image.Resampling.BICUBIC, tuple(box))
