"""The settings that decide which rows an image gives."""

from dataclasses import dataclass
from numbers import Integral, Real

from .errors import ArgumentError

SEGMENTERS = ("ldqc", "fcm", "none", "masks")


@dataclass(frozen=True)
class Settings:
    segmenter: str = "ldqc"
    granularity: float = 1.0
    # The folder of label images, where the segmenter is "masks" and they came from files.
    masks: str | None = None
    # For rasters: the bands to show, from 1, and the side of a tile in pixels.
    bands: tuple[int, ...] | None = None
    tile_size: int = 512
    # The samples that become black and white: as the user gave them, or as the first deep raster suggested.
    range: tuple[float, float] | None = None
    measured_range: tuple[float, float] | None = None
    # A sample that stands for no data, in a file that does not say so.
    fill: float | None = None

    def __post_init__(self) -> None:
        if self.segmenter not in SEGMENTERS:
            raise ArgumentError(f"unknown segmenter {self.segmenter!r}: choose from {', '.join(SEGMENTERS)}")
        if not isinstance(self.granularity, Real) or not 0.1 <= self.granularity <= 10:
            raise ArgumentError(f"granularity must be a number from 0.1 to 10, not {self.granularity!r}")
        object.__setattr__(self, "granularity", float(self.granularity))
        if not isinstance(self.tile_size, Integral) or not 32 <= self.tile_size <= 4096:
            raise ArgumentError(f"tile_size must be a whole number from 32 to 4096, not {self.tile_size!r}")
        object.__setattr__(self, "tile_size", int(self.tile_size))
        if self.bands is not None:
            bands = self.bands if isinstance(self.bands, list | tuple) else [self.bands]
            if len(bands) not in (1, 3) or not all(isinstance(band, Integral) and band >= 1 for band in bands):
                raise ArgumentError(f"bands must be one band or three, counted from 1, not {self.bands!r}")
            object.__setattr__(self, "bands", tuple(map(int, bands)))

    def conflict(self, stored: "Settings", rasters: bool) -> str | None:
        """The first setting that gives other rows than `stored` does, as "name=theirs, not ours"."""
        for name in ("segmenter", "granularity", *(("bands", "tile_size") if rasters else ())):
            if getattr(self, name) != getattr(stored, name):
                return f"{name}={getattr(stored, name)!r}, not {getattr(self, name)!r}"
        return None
