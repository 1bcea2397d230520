"""Spectra as columns of `features`: each band is standardised over the library."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..db.statements import scalar
from ..index.session import Session
from ..udfs.cues import SPECTRUM
from ..udfs.tables import REGIONS

# About so many regions are sampled of each kind of raster.
_SAMPLE = 20_000


class BandScales(NamedTuple):
    """For each number of bands that the library has: the average of each band's means and deviations, and its spread."""

    kinds: dict[int, tuple[np.ndarray, np.ndarray]]
    has_others: bool

    @classmethod
    def of(cls, session: Session) -> "BandScales | None":
        if not session.has_spectra:
            return None
        spectrum, names = session.layout.column("spectrum"), session.layout.column("band_names")
        kinds = {}
        sizes = f"""SELECT len({names}), count(*) FROM (SELECT image_id FROM regions) JOIN images USING (image_id)
            GROUP BY 1 ORDER BY 1"""
        for bands, count in session.connection.execute(sizes).fetchall():
            if bands:
                step = count * max(bands // 16, 1) // _SAMPLE + 1
                drawn = session.layout.drawn(REGIONS, "region_id")
                sample = f"SELECT {spectrum} FROM regions WHERE {drawn} % {step} = 0 AND len({spectrum}.mean) = {bands}"
                held = SPECTRUM.load([session.table(f"{sample} ORDER BY region_id").columns])
                values = np.ma.masked_invalid(held.bands.reshape(-1, bands, 2))
                # The variance of all the pixels: that between regions, and that within them.
                spread = np.sqrt(values[..., 0].var(axis=0) + (values[..., 1] ** 2).mean(axis=0)).filled(0)
                kinds[bands] = values.mean(axis=0).filled(0), np.where(spread > 0, spread, 1)[:, None]
        others = scalar(session.connection, f"SELECT count(*) > count({names}) FROM images")
        return cls(kinds, others or len(kinds) > 1)

    def columns(self, spectra: pa.Array) -> np.ndarray:
        """Each kind has its own, and one more that marks it where there are other rows. What is unknown is average."""
        held, parts = SPECTRUM.load([[spectra]]), []
        for bands, (middle, spread) in self.kinds.items():
            rows, own = np.flatnonzero(np.diff(held.starts) == bands), np.zeros((len(spectra), bands, 2), np.float32)
            values = (held.bands[held.starts[rows, None] + np.arange(bands)] - middle) / spread
            own[rows] = np.nan_to_num(values, posinf=0, neginf=0) / np.sqrt(bands)
            parts.append(own.transpose(0, 2, 1).reshape(len(spectra), -1))
            parts += [(np.diff(held.starts) == bands)[:, None]] * self.has_others
        return np.hstack(parts, dtype=np.float32)
