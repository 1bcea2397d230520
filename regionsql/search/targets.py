"""What a region search looks for: a stored region, a palette, or a box in an image."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..index.query import COLOR_ALONE, Query, Unsuited
from ..index.soundness import sound
from ..storage.statements import literal
from ..udfs.compare.weights import DEFAULT_WEIGHTS, Terms
from ..udfs.image_calls import checked_box
from ..udfs.names import path_to_text
from .arguments import amount, chosen_weights, named_weights


@dataclass(frozen=True)
class Target:
    """`sql` gives an adcs value if `only_colors`, and otherwise a whole region."""

    sql: str
    defaults: Terms
    only_colors: bool = False

    def weights(self, chosen: Mapping[str, float | None]) -> Terms:
        weights = chosen_weights(self.defaults, chosen)
        if self.only_colors and (unusable := [name for name in Terms._fields[1:] if getattr(weights, name)]):
            raise ArgumentError(f"a palette has only colours, so it takes no {unusable[0]} weight")
        return self.defaults if self.only_colors else weights

    def distance(self, alias: str, weights: Terms) -> str:
        """SQL for the distance from the region row `alias`."""
        if self.only_colors:
            return f"adcs_dist({alias}.adcs, {self.sql})"
        return f"region_dist({alias}, {self.sql}{named_weights(weights, DEFAULT_WEIGHTS)})"


# Where a box was drawn says little about where its like should be.
_APPEARANCE = DEFAULT_WEIGHTS._replace(area=0.0, centroid=0.0)


def target(query: Any, box: Sequence[float] | None = None) -> Target:
    """Read the forms of a query that `Library.similar_regions` lists."""
    query = getattr(query, "region_id", query)  # A row of results.
    if is_image(query) or (box is not None and isinstance(query, str)):
        part = "" if box is None else f", {literal(checked_box(box))}"
        return Target(f"region_of({source_literal(query)}{part})", _APPEARANCE)
    if box is not None:
        raise ArgumentError(f"a box needs an image file, not {query!r}")
    if isinstance(query, Integral) and not isinstance(query, bool):
        return Target(f"region({int(query)})", DEFAULT_WEIGHTS)
    if isinstance(query, Mapping) and "adcs" in query:  # A row from SQL, such as one of segment's.
        return Target(value_sql("region", query), _APPEARANCE)
    return Target(_palette(query), COLOR_ALONE, only_colors=True)


def is_image(query: object) -> bool:
    """A string is a file name if it looks like one, and otherwise a colour."""
    if isinstance(query, str):
        return "/" in query or os.sep in query or "." in query
    return isinstance(query, bytes | os.PathLike) or _is_pixels(query)


def _is_pixels(query: object) -> bool:
    return query.ndim > 1 if isinstance(query, np.ndarray) else hasattr(query, "getbands")


def _encoded(pixels: Any) -> bytes:
    """A Pillow image or an array as a TIFF, which holds every mode, with the profile and the orientation."""
    from PIL import Image, ImageOps

    try:
        image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else ImageOps.exif_transpose(pixels)
        image = image.convert("RGBA") if "transparency" in image.info else image
        image.save(file := io.BytesIO(), "TIFF", compression="tiff_adobe_deflate")
    except (TypeError, OSError) as error:
        raise ArgumentError(f"cannot search for these pixels; an array must hold uint8 colours: {error}") from None
    return file.getvalue()


def source_literal(source: Any) -> str:
    source = _encoded(source) if _is_pixels(source) else source
    if isinstance(source, bytes):
        return f"from_hex('{source.hex()}')"
    return literal(path_to_text(Path(source).expanduser().absolute()))


def value_sql(kind: str, value: Mapping[str, Any]) -> str:
    try:
        return Query(kind, sound(kind, value), COLOR_ALONE).sql()
    except Unsuited:
        raise ArgumentError(f"malformed {kind} value: give one that regionsql made") from None


def _palette(query: Any) -> str:
    if isinstance(query, Mapping) and "shades" in query:  # An adcs value fetched from SQL.
        return value_sql("adcs", query)
    if isinstance(query, Mapping) and all(isinstance(color, str) for color in query):
        shares = [amount(f"the share of {color}", share) for color, share in query.items()]
        return f"palette({literal(list(query))}, {literal(shares)})"
    if isinstance(query, str) or (isinstance(query, list | tuple) and all(isinstance(each, str) for each in query)):
        return f"palette({literal(query)})"
    raise ArgumentError(f"cannot search for {query!r:.80}: give a region id, colours, or an image file")
