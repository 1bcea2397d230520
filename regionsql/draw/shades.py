"""A list of shades as swatches."""

import colorsys
from typing import Any

import numpy as np

from ..udfs.imaging.color import luv_to_rgb
from ..udfs.values import Row


def distinct_color(place: int) -> tuple[int, ...]:
    """For classes. Their hues are a golden angle apart."""
    return tuple(round(255 * each) for each in colorsys.hsv_to_rgb(place * 0.382 % 1, 0.6, 0.9))


def swatches(shades: list[Row]) -> list[tuple[str, float]]:
    """(#rrggbb, share), dark to light."""
    table = np.array(sorted([shade[key] for key in ("l", "u", "v", "share")] for shade in shades), float).reshape(-1, 4)
    return [
        (f"#{rgb.tobytes().hex()}", round(share, 4))
        for rgb, share in zip(luv_to_rgb(table), table[:, 3].tolist(), strict=True)
    ]


def swatches_of(value: Any) -> list[tuple[str, float]] | None:
    """The swatches of any value that is a sound `adcs` value."""
    try:
        sound = all(np.isfinite(list(shade.values())).all() for shade in value["shades"]) and "self" in value
        return swatches(value["shades"]) or None if sound else None
    except (TypeError, LookupError, AttributeError, ValueError):
        return None


class Palette(dict[str, Any]):
    """An `adcs` value that draws itself in a notebook. It serves as a query and as an SQL parameter."""

    @property
    def swatches(self) -> list[tuple[str, float]]:
        return swatches(self["shades"])

    def __repr__(self) -> str:
        return f"Palette({', '.join(f'{color} {share:.0%}' for color, share in self.swatches)})"

    def _repr_html_(self) -> str:
        parts = (
            f'<span title="{color} {share:.0%}" style="flex:{1000 * share:g} 0 0;background:{color}"></span>'
            for color, share in self.swatches
        )
        return f'<div style="display:flex;width:360px;height:36px;border-radius:6px;overflow:hidden">{"".join(parts)}</div>'
