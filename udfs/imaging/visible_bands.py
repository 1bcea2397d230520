"""Which bands of a raster are red, green and blue."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

COLORS = ("red", "green", "blue")
# In nanometres: the middle of each colour, and how far from it a band may lie.
_WAVELENGTHS, _FARTHEST = (650, 550, 470), 60
# No sensor sees below so many nanometres, so a smaller number is in micrometres.
_SHORTEST = 100


class Band(NamedTuple):
    description: str
    meaning: str
    nanometres: float | None


def bands_of(dataset: Any) -> list[Band]:
    said = zip(dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True)
    return [Band((text or "").strip(), meaning.name, _nanometres(dataset, band)) for band, text, meaning in said]


def _nanometres(dataset: Any, band: int) -> float | None:
    tags = {name.lower(): value for name, value in (dataset.tags(band) | dataset.tags(band, ns="IMAGERY")).items()}
    with suppress(ValueError):
        length = float(tags.get("central_wavelength_um") or tags.get("wavelength", ""))
        return length * 1000 if length < _SHORTEST else length
    return None


def true_colors(bands: Sequence[Band]) -> list[int] | None:
    """Counted from 1, if their names, meanings or wavelengths tell. Of several dates, the first one's."""
    for names in ([band.description.lower() for band in bands], [band.meaning for band in bands]):
        if set(COLORS) <= set(names):
            return [names.index(name) + 1 for name in COLORS]
    lengths = {number: band.nanometres for number, band in enumerate(bands, 1) if band.nanometres}
    if lengths:
        nearest = [min((abs(length - wanted), number) for number, length in lengths.items()) for wanted in _WAVELENGTHS]
        if max(nearest)[0] <= _FARTHEST and len({number for _, number in nearest}) == len(COLORS):
            return [number for _, number in nearest]
    return None


def visible_bands(bands: Sequence[Band], otherwise: list[int] | None = None) -> list[int]:
    """Where nothing tells the true colours, `otherwise`, the first three, or the first."""
    others = [number for number, band in enumerate(bands, 1) if band.meaning != "alpha"] or [1]
    return true_colors(bands) or otherwise or (others[:3] if len(others) >= 3 else others[:1])
