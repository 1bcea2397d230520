"""A query's rows as PNG files at the original's scale: masks, and cut-outs."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from PIL import Image

from ..errors import ArgumentError
from ..ground.masks import Masks
from ..ground.patches import Member, Patch, patches
from ..storage.named_rows import by_row, look_up
from ..udfs.imaging.formats import MAX_PIXELS
from ..udfs.imaging.picture import Picture
from ..udfs.objects.mask import Mask
from ..udfs.values import OUTLINE_CONTEXT, Window
from .originals import Original, originals, whole_picture

# A mask does not record its model, so this stands for the size at which models outline: ours sees 672 × 448.
_MODEL_SIDE = 512
# How far off an edge may be, in the pixels at which it was found.
_DOUBT = 1.0
# The doubt stays under this share of a shape's side, or smoothing would melt a small one.
_MOST_DOUBT = 1 / 12
# The size at which the model saw an object, as SQL: NULL for an annotation, and 0 for its whole image.
_SEEN = f"""CASE WHEN as_given.by_hand THEN {OUTLINE_CONTEXT} * greatest(object_mask.width, object_mask.height)
    WHEN as_given.polygons IS NULL AND (score IS NOT NULL OR mask_value IS NULL) THEN 0 END"""


def _named_patches(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Iterator[tuple[Patch, str]]:
    """Each once, image by image. Its name is its lowest id, with a count where others start with that region too."""
    found = patches(connection, [ids for (ids,) in by_row(rows)])
    distinct = {tuple(patch.region_ids): patch for own in found for patch in own}
    counts = Counter[int]()
    for patch in sorted(distinct.values(), key=lambda patch: (patch.image_id, patch.region_ids)):
        counts[first := patch.region_ids[0]] += 1
        yield patch, f"{first}-{counts[first]}" if counts[first] > 1 else str(first)


def _checked(patch: Patch, window: Window) -> Window:
    if len(patch.tiles) > 1 and window.width * window.height > MAX_PIXELS:
        raise ArgumentError(
            f"the row of region {patch.region_ids[0]} spans {window.width:,} × {window.height:,} pixels, "
            "too many for a PNG: export it as a GeoTIFF"
        )
    return window


def write_masks(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    masks = Masks(connection)
    for patch, name in _named_patches(connection, rows):
        frame = _checked(patch, patch.frame)
        Image.fromarray(masks.of(patch.members).pixels(frame) * np.uint8(255)).save(folder / f"region-{name}.png")


def write_cutouts(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    named, masks = list(_named_patches(connection, rows)), Masks(connection)
    files: dict[int, Original] = {}
    for source in originals(connection, {tile.image_id for patch, _ in named for tile in patch.tiles}):
        if source.is_plain or not source.is_photo:  # Any other is verified as it is read.
            source.verified(by_content=True)
        files |= dict.fromkeys(source.image_ids, source)
    objects = {each.region_id for patch, _ in named for each in patch.objects}
    seen = dict(look_up(connection, "NULL", objects, of_objects=_SEEN))

    @lru_cache(1)
    def picture(image_id: int) -> Picture:
        return whole_picture(connection, image_id, files[image_id])

    def step(member: Member, side: int) -> float:
        """How many of the original's pixels lie along one of those at which its edge was found."""
        if not member.box:
            return masks.step(member.image_id)
        return 0 if seen[member.region_id] is None else min(seen[member.region_id] or side, side) / _MODEL_SIDE

    for patch, name in named:
        sides, mask = {tile.image_id: max(tile[3:]) for tile in patch.tiles}, masks.of(patch.members)
        coarsest = max(step(each, sides[each.image_id]) for each in patch.members)
        blur = min(_DOUBT * coarsest, _MOST_DOUBT * math.sqrt(mask.area)) if coarsest > 1 else 0
        # Higher levels take far longer, and shrink a photo little.
        _cut(patch, mask, blur, picture).save(
            folder / f"{files[patch.image_id].name.stem[:60]}-{name}.png", compress_level=1
        )


def _cut(patch: Patch, mask: Mask, blur: float, picture: Callable[[int], Picture]) -> Image.Image:
    from ..udfs.imaging.matting import margin_for, soft_cut

    if not mask:
        return Image.new("RGBA", (1, 1))
    window = _checked(patch, mask.box.grown(margin_for(blur)).within(patch.frame))
    rgb, valid = np.zeros((window.height, window.width, 3), np.uint8), np.zeros((window.height, window.width), bool)
    for tile in patch.tiles:
        part, whole = window.within(place := Window(*tile[1:])), picture(tile.image_id)
        there, here = part.slices(place), part.slices(window)
        rgb[here], valid[here] = whole.rgb[there], whole.valid[there]
    cut = soft_cut(rgb, mask.pixels(window) & valid, blur)
    cut[~valid] = 0
    # The box ends where the edge is, and not where the last faint pixel beyond it is.
    image = Image.fromarray(cut)
    return image.crop(Image.fromarray(cut[..., 3] > 127).getbbox() or (0, 0, 1, 1))
