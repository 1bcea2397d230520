"""All the bands of a raster: their names, and which of their samples are data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import ImageError
from ..values import Samples
from .samples import PERCENTILES
from .visible_bands import COLORS


def own_names(dataset: Any) -> list[str]:
    """A description was typed by someone, while an interpretation is often only GDAL's default."""
    described = [" ".join((text or "").split()) for text in dataset.descriptions]
    meanings = [
        each.name if each.name in (*COLORS, "nir") and not any(described) else "" for each in dataset.colorinterp
    ]
    names = [text or meaning for text, meaning in zip(described, meanings, strict=True)]
    folded = [name.casefold() for name in names]
    return [
        name if name and folded.count(name.casefold()) == 1 else f"{name or 'band'}_{number}"
        for number, name in enumerate(names, 1)
    ]


def numbers_of(bands: Sequence[int | str], names: Sequence[str]) -> list[int]:
    """From 1, for bands that are given by number or by name."""
    known = {name.casefold(): number for number, name in enumerate(names, 1)}
    for band in bands:
        if band.casefold() not in known if isinstance(band, str) else band > len(names):
            has = ", ".join(names[:20]) if isinstance(band, str) else len(names)
            raise ImageError(f"has no band {band!r}: it has {has}", lasting=False)
    return [known[band.casefold()] if isinstance(band, str) else band for band in bands]


def levels_of(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each band's mean and deviation, as two rows, from (rows, columns, bands). A few wild samples do not count."""
    levels = np.tile([[0.0], [1.0]], values.shape[2])
    for band in range(values.shape[2]):
        if (own := values[..., band][known[..., band]].astype(float)).size:
            usual = own.clip(*np.percentile(own, PERCENTILES))
            levels[:, band] = usual.mean(), (usual if np.ptp(usual) else own).std() if np.ptp(own) else 1
    return levels


def standardized(samples: Samples, levels: np.ndarray) -> np.ndarray:
    """(rows, columns, bands) of float32. What is not known is average."""
    out = np.empty((*samples.values.shape[1:], len(samples.values)), np.float32)
    for band, (values, known, (mean, deviation)) in enumerate(
        zip(samples.values, samples.known, levels.T, strict=True)
    ):
        with np.errstate(over="ignore", invalid="ignore"):
            own = np.subtract(values, mean, dtype=np.result_type(values, np.float32)) * np.float32(1 / deviation)
        out[..., band] = np.where(known, own.clip(-1e6, 1e6), 0)
    return out
