"""The row kernels of colour."""

import numpy as np

from ..causes import BAD_SELF, BAD_SHARES, NO_SHADES, NOT_FINITE, SOUND
from ..columns import TEXT_BYTES, Lists, Values
from ..compare.lanes import on_stack
from ..compare.quadratic import between, is_finite, sums_to_one
from ..compiled import lean_kernel
from ..describe.color_terms import fill_levels, fill_terms, term_of
from ..values import COLOR_TERMS
from .nulls import all_valid, is_valid, set_null, span

# Shades are named so many at a time, which vectorises where one region's few would not.
_WINDOW = 512
_window = on_stack(np.int32, _WINDOW)
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8).copy()
_DIGIT_VALUES = np.array([int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else -1 for code in range(256)])
_TERM_TEXTS = np.array([[len(term), 0, 0, 0, *term.encode().ljust(12, b"\0")] for term in COLOR_TERMS], np.uint8)


@lean_kernel
def _columns(lists: Lists) -> tuple[np.ndarray, ...]:
    fields = lists.items.fields
    return fields[0].data, fields[1].data, fields[2].data, fields[3].data


@lean_kernel
def _span(lists: Lists, row: int) -> tuple[int, int]:
    return span(lists, row, len(lists.items.fields[0].data))


@lean_kernel
def _fault(lists: Lists, start: int, stop: int) -> int:
    if start == stop:
        return NO_SHADES
    is_whole = all_valid(lists.items.valid, start, stop)
    for field in lists.items.fields:
        is_whole &= all_valid(field.valid, start, stop)
    if not (is_whole and is_finite(_columns(lists), start, stop)):
        return NOT_FINITE
    return SOUND if sums_to_one(_columns(lists), start, stop) else BAD_SHARES


@lean_kernel
def adcs_dist(count: int, arguments: tuple[Lists, Values, Lists, Values], out: Values) -> int:
    a, a_self, b, b_self = arguments
    # A constant arrives as the same span in every row, and is checked once.
    a_start = a_stop = b_start = b_stop = -1
    for row in range(count):
        has_terms = is_valid(a_self.valid, row) and is_valid(b_self.valid, row)
        has_a, has_b, fault = has_terms and is_valid(a.valid, row), has_terms and is_valid(b.valid, row), SOUND
        if has_a and _span(a, row) != (a_start, a_stop):
            a_start, a_stop = _span(a, row)
            fault = _fault(a, a_start, a_stop)
        if has_b and fault == SOUND and _span(b, row) != (b_start, b_stop):
            b_start, b_stop = _span(b, row)
            fault = _fault(b, b_start, b_stop)
        if fault != SOUND:
            return fault
        if has_a and has_b:
            own = a_self.data[row] + b_self.data[row]
            out.data[row] = between(_columns(a), a_start, a_stop, _columns(b), b_start, b_stop, own)
            if np.isnan(out.data[row]):
                return BAD_SELF
        else:
            set_null(out, row)
    return SOUND


@lean_kernel
def share_named(count: int, arguments: tuple[Lists, Values], out: Values) -> int:
    """The share of the shades that have a term, given by its place in COLOR_TERMS."""
    shades, wanted = arguments
    (lightness, u, v, shares), terms, first, last = _columns(shades), _window(), 0, 0
    for row in range(count):
        if not (is_valid(shades.valid, row) and is_valid(wanted.valid, row)):
            set_null(out, row)
            continue
        start, stop = _span(shades, row)
        fault, total, term = _fault(shades, start, stop), 0.0, wanted.data[row]
        if fault != SOUND:
            return fault
        while start < stop:
            if not first <= start < last:
                # Rows that a filter has picked lie apart, and then the rest of a window would be wasted.
                is_run = row + 1 < count and shades.spans[row + 1, 0] == stop
                first, last = start, min(start + _WINDOW, len(shares) if is_run else stop)
                fill_terms(lightness[first:last], u[first:last], v[first:last], terms[: last - first])
            for shade in range(np.uint64(start), np.uint64(min(stop, last))):
                total += np.float64(shares[shade]) * (terms[shade - np.uint64(first)] == term)
            start = min(stop, last)
        out.data[row] = total
    return SOUND


@lean_kernel
def share_near(count: int, arguments: tuple[Lists, Values, Values, Values, Values], out: Values) -> int:
    """The share of the shades that lie within a reach of (l, u, v)."""
    shades, center_l, center_u, center_v, reach = arguments
    lightness, u, v, shares = _columns(shades)
    for row in range(count):
        is_whole = is_valid(center_l.valid, row) and is_valid(center_u.valid, row) and is_valid(center_v.valid, row)
        if not (is_whole and is_valid(shades.valid, row) and is_valid(reach.valid, row)):
            set_null(out, row)
            continue
        start, stop = _span(shades, row)
        fault, total = _fault(shades, start, stop), 0.0
        if fault != SOUND:
            return fault
        for shade in range(np.uint64(start), np.uint64(stop)):
            squared = (lightness[shade] - center_l.data[row]) ** 2 + (u[shade] - center_u.data[row]) ** 2
            apart = np.sqrt(squared + (v[shade] - center_v.data[row]) ** 2)
            total += np.float64(shares[shade]) * (apart <= reach.data[row])
        out.data[row] = total
    return SOUND


@lean_kernel
def hex_color(count: int, arguments: tuple[Values, Values, Values], out: Values) -> int:
    """CIELUV as #rrggbb."""
    (lightness, u, v), levels = arguments, _window()
    for first in range(0, count, _WINDOW):
        last = min(first + _WINDOW, count)
        fill_levels(lightness.data[first:last], u.data[first:last], v.data[first:last], levels[: last - first])
        for row in range(first, last):
            for place in range(TEXT_BYTES):
                out.data[row, place] = 0
            out.data[row, 0], out.data[row, 4] = 7, ord("#")
            for digit in range(6):
                out.data[row, 5 + digit] = _DIGITS[(levels[row - first] >> (20 - 4 * digit)) & 15]
            if not (is_valid(lightness.valid, row) and is_valid(u.valid, row) and is_valid(v.valid, row)):
                set_null(out, row)
    return SOUND


@lean_kernel
def hex_name(count: int, arguments: tuple[Values], out: Values) -> int:
    """The term of a colour that is written #rrggbb. NULL for any other text, which is left to the macro."""
    (texts,), colors, terms = arguments, _window(), _window()
    for first in range(0, count, _WINDOW):
        size = min(_WINDOW, count - first)
        for place in range(size):
            text, color = texts.data[first + place], 0
            for digit in range(6):
                color = color << 4 | _DIGIT_VALUES[text[5 + digit]]  # A -1 sets the sign for good.
            is_hex = text[0] == 7 and (text[1] | text[2] | text[3]) == 0 and text[4] == ord("#")
            colors[place] = color if is_hex and color >= 0 else -1
        for place in range(size):
            terms[place] = term_of((colors[place] >> 16) & 255, (colors[place] >> 8) & 255, colors[place] & 255)
        for place in range(size):
            for byte in range(TEXT_BYTES):
                out.data[first + place, byte] = _TERM_TEXTS[terms[place], byte]
            if colors[place] < 0 or not is_valid(texts.valid, first + place):
                set_null(out, first + place)
    return SOUND
