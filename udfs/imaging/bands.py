"""Putting the bands of a raster on one scale."""

import numpy as np

from ..values import Samples
from .samples import PERCENTILES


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
