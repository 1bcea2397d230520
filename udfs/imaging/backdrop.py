"""What is put behind a picture's clear pixels, so that its shapes show whatever their colour."""

import numpy as np

Color = tuple[int, int, int]

_GREY = (128, 128, 128)
# Each colour, and what it costs as a share of hidden rim. Grey adds least to a picture, and a hue is a last resort.
_COSTS = {_GREY: 0.0, (255, 255, 255): 0.05, (0, 0, 0): 0.1, (0, 96, 255): 0.3, (255, 192, 0): 0.3}
# A pixel is hidden where no channel differs from the backdrop's by so many levels.
_VISIBLE_LEVELS = 24
# Wider than a fringe, which would pass for the shape's own colour.
_RIM_PIXELS = 3
# Pieces under this share of the opaque pixels are judged as one, or every colour would hide some speck.
_SPECK = 0.01


def on_backdrop(rgb: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return rgb if valid.all() else np.where(valid[..., None], rgb, np.array(backdrop_for(rgb, valid), np.uint8))


def backdrop_for(rgb: np.ndarray, valid: np.ndarray) -> Color:
    """The colour that best shows the rim of every opaque piece."""
    if valid.all():
        return _GREY
    from scipy import ndimage

    pieces, _ = ndimage.label(valid)
    is_speck = np.bincount(pieces.ravel()) < _SPECK * np.count_nonzero(valid)
    rim = valid & ~ndimage.binary_erosion(valid, iterations=_RIM_PIXELS, border_value=True)
    colors, owners = rgb[rim].astype(np.int16), np.where(is_speck[pieces[rim]], 0, pieces[rim])

    def cost(backdrop: Color) -> float:
        is_hidden = np.abs(colors - backdrop).max(axis=1) < _VISIBLE_LEVELS
        hidden_shares = np.bincount(owners, is_hidden) / np.bincount(owners).clip(1)
        return hidden_shares.max(initial=0) + _COSTS[backdrop]

    return min(_COSTS, key=cost)
