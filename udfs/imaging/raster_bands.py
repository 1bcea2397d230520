"""Reading a raster's bands north-up, and which of their samples are data by the word of the file and of the user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..settings import Settings
from ..values import Look, Window
from .direction import Turn
from .placing import placing_of
from .raster_file import Opened
from .samples import equal_to, is_data

# Rows and columns.
Shape = tuple[int, int]


def as_bytes(color: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(color.convert("RGB") if color.mode == "CMYK" else color))


class RasterBands:
    """Sizes and windows are those of the raster after `turn`. Bands count from 1."""

    def __init__(self, opened: Opened, settings: Settings) -> None:
        self.dataset, self.form, self.settings = opened.dataset, opened.form, settings
        self.fills = [] if settings.fill is None else [settings.fill]
        self.names_its_fill = bool(self.fills) or self.dataset.nodata is not None
        self.meanings = [meaning.name for meaning in self.dataset.colorinterp]
        self.alpha = self.meanings.index("alpha") + 1 if "alpha" in self.meanings else None
        self.mask_flags = [{flag.name for flag in flags} for flags in self.dataset.mask_flag_enums]
        self.placing = placing_of(self.dataset)
        self.turn = Turn() if self.placing.to_map is None else self.turn_for(self.placing.to_map.ravel().tolist())

    @property
    def width(self) -> int:
        return self.dataset.height if self.turn.swaps else self.dataset.width

    @property
    def height(self) -> int:
        return self.dataset.width if self.turn.swaps else self.dataset.height

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def turn_for(self, transform: Sequence[float]) -> Turn:
        return Turn.to_north_up(transform, self.placing.crs.to_wkt() if self.placing.crs else "")

    def read(self, bands: list[int], window: Window, shape: Shape, method: Any = None) -> np.ndarray:
        """(rows, columns, bands), by one of the dataset's reading methods."""
        x, y, width, height = self.turn.stored_window(window, self.width, self.height)
        out_shape = (len(bands), *(shape[::-1] if self.turn.swaps else shape))
        planes = (method or self.dataset.read)(bands, out_shape=out_shape, window=((y, y + height), (x, x + width)))
        return self.turn.pixels(np.moveaxis(planes, 0, 2))

    def read_alpha(self, bands: list[int], window: Window, shape: Shape) -> np.ndarray | None:
        """A band that is chosen as a colour is not alpha."""
        if self.alpha is None or self.alpha in bands:
            return None
        return self.read([self.alpha], window, shape)[..., 0]

    def read_known(
        self, bands: list[int], window: Window, shape: Shape, alpha: np.ndarray | None = None, cuts: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The samples, and which of them are data."""
        values = self.read(bands, window, shape)
        known = ~equal_to(values, self.fills) if self.fills else np.ones_like(values, bool)
        if masked := [at for at, band in enumerate(bands) if not self.mask_flags[band - 1] & {"all_valid", "alpha"}]:
            masks = self.read([bands[at] for at in masked], window, shape, self.dataset.read_masks)
            known[..., masked if len(masked) < len(bands) else slice(None)] &= masks > 0
        if alpha is not None:
            # Infrared is 0 on water too, but water is neither pure black nor pure white.
            hidden = cuts or (values == 0).all(axis=2) | (values == self.form.full_range[1]).all(axis=2)
            known &= ~((alpha == 0) & hidden)[..., None]
        return values, known

    def is_data(self, bands: list[int], values: np.ndarray) -> np.ndarray:
        """By their values alone. One band may declare its fill where another does not."""
        nodata = self.dataset.nodatavals
        return is_data(values, np.array([bool(self.fills) or nodata[band - 1] is not None for band in bands]))

    def colors(self, values: np.ndarray, look: Look, alpha: np.ndarray | None) -> Image.Image:
        if len(look.bands) == 1 and self.meanings[look.bands[0] - 1] == "palette":  # It may come from a side file.
            entries = self.dataset.colormap(look.bands[0])
            table = np.array([entries.get(n, (0, 0, 0, 255)) for n in range(int(values.max()) + 1)], np.uint8)
            return Image.fromarray(table[values[..., 0], :3])
        return self.form.colors(values, (look.low, look.high), alpha)
