"""The bands of several files, read as one dataset of rasterio's is."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ..values import Window
from .band_names import stack_names
from .formats import check_bands
from .gdal_files import naming
from .resampling import Resampling
from .stack_grid import shared_grid
from .stack_member import Member
from .visible_bands import true_colors, visible_bands

Bands = int | Sequence[int] | None
Shape = Sequence[int] | None


class Stacked:
    """Every band has the one type that holds them all, and keeps its own nodata. `visible` are those that show."""

    gcps, rpcs = ((), None), None

    def __init__(self, members: Sequence[Member]) -> None:
        from rasterio import Affine
        from rasterio.enums import ColorInterp, MaskFlags

        self.members = members
        self._bands = [(member, band) for member in members for band in member.indexes]
        self.count = len(self._bands)
        check_bands(self.count)
        grid, warning = shared_grid([member.frame for member in members])
        self.warning = "; ".join(filter(None, [*(member.warning for member in members), warning])) or None
        self._resamplings = {member: Resampling(grid, member.frame) for member in members}
        self.width, self.height, self.shape, self.crs = grid.width, grid.height, (grid.height, grid.width), grid.crs
        self.transform = Affine.identity() if grid.to_map is None else Affine(*grid.to_map[:2].ravel().tolist())
        self.indexes = tuple(range(1, self.count + 1))
        self.dtypes = (np.result_type(*set(self._of_each("dtypes"))).name,) * self.count
        self.scales, self.offsets, self.nodatavals = map(self._of_each, ("scales", "offsets", "nodatavals"))
        self.descriptions = stack_names([member.file for member in members], [member.bands for member in members])
        own = [band for member in members for band in member.bands]
        self.visible, self.has_true_colors = visible_bands(own), bool(true_colors(own))
        self.nodata = self.nodatavals[self.visible[0] - 1]
        self.colorinterp = (ColorInterp.undefined,) * self.count
        self.mask_flag_enums = tuple(
            [MaskFlags.all_valid if self._resamplings[member].is_exact and not member.is_masked else MaskFlags.nodata]
            for member, _ in self._bands
        )

    def _of_each(self, attribute: str) -> tuple[Any, ...]:
        said = {member: getattr(member.dataset, attribute) for member in self._resamplings}
        return tuple(said[member][band - 1] for member, band in self._bands)

    def read(
        self, indexes: Bands = None, *, window: Any = None, out_shape: Shape = None, out_dtype: Any = None
    ) -> np.ndarray:
        return self._read(Member.read, out_dtype or self.dtypes[0], indexes, window, out_shape)

    def read_masks(self, indexes: Bands = None, *, window: Any = None, out_shape: Shape = None) -> np.ndarray:
        return self._read(Member.read_masks, np.uint8, indexes, window, out_shape)

    def _read(
        self, read: Callable[..., np.ndarray], kind: Any, indexes: Bands, ranges: Any, shape: Shape
    ) -> np.ndarray:
        if isinstance(indexes, int):
            return self._read(read, kind, [indexes], ranges, shape)[0]
        ranges = ranges.toranges() if hasattr(ranges, "toranges") else ranges or ((0, self.height), (0, self.width))
        (top, bottom), (left, right) = (map(int, each) for each in ranges)
        window, wanted = Window(left, top, right - left, bottom - top), indexes or self.indexes
        planes, done = np.zeros((len(wanted), *(shape[-2:] if shape else (window.height, window.width))), kind), 0
        for member, run in groupby((self._bands[index - 1] for index in wanted), key=lambda band: band[0]):
            bands = [band for _, band in run]
            with naming("band file", member.file):
                self._resamplings[member].fill(planes[done : done + len(bands)], partial(read, member, bands), window)
            done += len(bands)
        return planes
