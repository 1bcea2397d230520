"""The row kernel of `region_dist`, which leaves the larger terms to their own kernels."""

import numpy as np

from ..causes import SOUND
from ..columns import Structs, Values
from ..compiled import lean_kernel
from ..cues.place import AREA
from ..weights import OTHER_BANDS
from .color import adcs_dist
from .meaning import meaning_dist
from .nulls import is_valid, set_null
from .spectrum import is_given, spectrum_dist
from .texture import texture_dist

_AREA_SCALE = AREA.scale


@lean_kernel
def _number(column: Values, row: int) -> tuple[float, bool]:
    """With whether it is there."""
    return column.data[row], is_valid(column.valid, row)


@lean_kernel
def _difference(a: Values, b: Values, row: int) -> tuple[float, bool]:
    return a.data[row] - b.data[row], is_valid(a.valid, row) and is_valid(b.valid, row)


@lean_kernel
def _add(total: tuple[float, bool], weights: Values, row: int, term: tuple[float, bool]) -> tuple[float, bool]:
    weight, has_weight = _number(weights, row)
    if has_weight and weight == 0:
        return total
    return total[0] + weight * term[0], total[1] and has_weight and term[1]


@lean_kernel
def region_dist(
    count: int, arguments: tuple[Structs, Structs, Structs, Structs, Values, Structs, Structs, Structs], out: Structs
) -> int:
    """Two rows; their embeddings, and the distance where neither has one; their spectra; and the weights."""
    a, b, a_meaning, b_meaning, neither, a_spectrum, b_spectrum, weights = arguments
    (a_adcs, a_texture, a_area, a_cx, a_cy), (b_adcs, b_texture, b_area, b_cx, b_cy) = a.fields, b.fields
    color_weights, texture_weights, area_weights, centroid_weights, meaning_weights, spectrum_weights = weights.fields
    totals, colors, textures, meanings, spectra = out.fields

    cause = adcs_dist(count, (a_adcs.fields[0], a_adcs.fields[1], b_adcs.fields[0], b_adcs.fields[1]), colors)
    if cause == SOUND:
        cause = texture_dist(count, (a_texture.fields[0], b_texture.fields[0]), textures)
    if cause == SOUND:
        cause = meaning_dist(count, (a_meaning, b_meaning, neither), meanings)
    if cause == SOUND:
        cause = spectrum_dist(count, (a_spectrum, b_spectrum), spectra)
    if cause != SOUND:
        return cause

    for row in range(count):
        larger, has_areas = _difference(a_area, b_area, row)
        (across, has_xs), (down, has_ys) = _difference(a_cx, b_cx, row), _difference(a_cy, b_cy, row)
        total = _add((0.0, has_areas), color_weights, row, _number(colors, row))
        total = _add(total, texture_weights, row, _number(textures, row))
        total = _add(total, area_weights, row, (abs(larger) / _AREA_SCALE, has_areas))
        total = _add(total, centroid_weights, row, (np.sqrt(across * across + down * down), has_xs and has_ys))
        apart, compares = _number(spectra, row)
        otherwise = OTHER_BANDS * (is_given(a_spectrum, row) or is_given(b_spectrum, row))
        total = _add(total, spectrum_weights, row, (apart if compares else otherwise, True))
        totals.data[row], is_known = _add(total, meaning_weights, row, _number(meanings, row))
        if not is_known:
            set_null(totals, row)
    return SOUND
