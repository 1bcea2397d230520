"""A dataset of rasterio's, with what it gets wrong put right."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..names import path_to_text


class Amended:
    """The attributes that are given stand in for the dataset's own."""

    def __init__(self, dataset: Any, **attributes: Any) -> None:
        self._dataset = dataset
        vars(self).update(attributes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)


class Mixed(Amended):
    """Bands of several types, which rasterio does not read together, as the one type that holds them all."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset, dtypes=(np.result_type(*dataset.dtypes).name,) * dataset.count)

    def read(self, indexes: int | Sequence[int] | None = None, **options: Any) -> np.ndarray:
        return self._by_band(self._dataset.read, indexes, {"out_dtype": self.dtypes[0]} | options)

    def read_masks(self, indexes: int | Sequence[int] | None = None, **options: Any) -> np.ndarray:
        return self._by_band(self._dataset.read_masks, indexes, options)

    def _by_band(self, read: Any, indexes: int | Sequence[int] | None, options: dict[str, Any]) -> np.ndarray:
        if shape := options.get("out_shape"):
            options["out_shape"] = shape[-2:]
        if isinstance(indexes, int):
            return read(indexes, **options)
        return np.stack([read(band, **options) for band in indexes or self.indexes])


def said_by_prj(prj: str, content: bytes) -> dict[str, Any]:
    """The attributes for a dataset that has no coordinate system of its own."""
    try:
        return {"crs": _crs_in(content.decode("utf-8-sig", "replace").strip())}
    except ValueError:
        return {"warning": f"{path_to_text(Path(prj).name)} is not WKT, so it has no coordinate system"}


def _crs_in(text: str) -> Any:
    """None of these readers takes an address to fetch, as GDAL's reader of any text does."""
    from rasterio.crs import CRS

    if text.upper().startswith("EPSG:"):
        return CRS.from_epsg(text[len("EPSG:") :])
    return CRS.from_proj4(text) if text.startswith("+") else CRS.from_wkt(text, morph_from_esri_dialect=True)
