"""Pictures of coloured discs and boxes, and a detector that needs no model: to it, a thing is a patch of one colour."""

import numpy as np
from helpers import BLUE, GREEN, RED, bands, disc
from scipy import ndimage

from regionsql.udfs.objects.mask import Mask

YELLOW = (240, 220, 40)
KINDS = {"person": RED, "ball": YELLOW}


def field(*things, size=(120, 160), seed=0):
    """Sky over grass. A thing is its kind, its centre and its radius."""
    pixels = bands(BLUE, GREEN, size=size, noise=3, seed=seed)
    for kind, center, radius in things:
        pixels[disc(size, center, radius)] = KINDS[kind]
    return pixels


def by_color(image):
    pixels = np.asarray(image).astype(int)
    for kind, color in KINDS.items():
        patches, count = ndimage.label(np.abs(pixels - color).max(axis=2) < 50)
        yield from ({"mask": patches == each + 1, "class": kind, "score": 0.9} for each in range(count))


def rectangle(shape, left, top, right, bottom):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def masks(db, where="true"):
    """By id."""
    rows = db.execute(f"SELECT region_id, object_mask FROM objects WHERE {where} ORDER BY 1").fetchall()
    return {region_id: Mask.from_row(mask) for region_id, mask in rows}


def boxes(db, where="true"):
    return [tuple(mask.box) for mask in masks(db, where).values()]


def one_square(image):
    """A finder that gives a mask, so that no model has to outline it."""
    return [{"mask": np.pad(np.ones((20, 20), bool), [(10, side - 30) for side in image.size[::-1]])}]
