"""Small rasters in the forms that analysts have them."""

import numpy as np
import pytest

from regionsql.udfs.imaging.raster import open_raster
from regionsql.udfs.imaging.raster_file import open_dataset
from regionsql.udfs.settings import Settings

rasterio = pytest.importorskip("rasterio")
Affine = rasterio.Affine
UTM, WEST, NORTH = "EPSG:32631", 500_000, 5_000_000


def grid(metres=10, east=0, south=0):
    return Affine(metres, 0, WEST + east, 0, -metres, NORTH - south)


def planes(count=1, shape=(40, 60), kind="uint8", seed=0):
    """Patches of ten pixels a side, with no zero."""
    patches = np.random.default_rng(seed).integers(1, 256, (count, -(-shape[0] // 10), -(-shape[1] // 10)))
    return patches.repeat(10, 1).repeat(10, 2)[:, : shape[0], : shape[1]].astype(kind)


def raster(path, samples, transform=None, crs=UTM, driver="GTiff", options=None, tags=None, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = samples.shape
    place = (crs, transform or (grid() if crs else None))
    with rasterio.open(path, "w", driver, width, height, count, *place, samples.dtype, **options or {}) as file:
        for name, value in attributes.items():
            setattr(file, name, value)
        file.update_tags(**tags or {})
        file.write(samples)
    return path


def envi(path, samples, header=None, fields=""):
    count, height, width = samples.shape
    path.write_bytes(samples.tobytes())
    path.with_name(header or f"{path.stem}.hdr").write_text(
        f"""ENVI
samples = {width}
lines = {height}
bands = {count}
data type = { ({"uint8": 1, "int16": 2, "complex64": 6}[samples.dtype.name]) }
interleave = bsq
byte order = 0
map info = {{UTM, 1, 1, {WEST}, {NORTH}, 10, 10, 31, North, WGS-84}}
{fields}
"""
    )
    return path


def source(name, band=1, relative=1):
    file = f'<SourceFilename relativeToVRT="{relative}">{name}</SourceFilename>'
    return f"<SimpleSource>{file}<SourceBand>{band}</SourceBand></SimpleSource>"


def band(inside, kind="Byte", attributes=""):
    return f'<VRTRasterBand dataType="{kind}" {attributes}>{inside}</VRTRasterBand>'


def vrt(path, *parts, attributes=""):
    place = f"<SRS>{UTM}</SRS><GeoTransform>{WEST}, 10, 0, {NORTH}, 0, -10</GeoTransform>"
    path.write_text(f'<VRTDataset rasterXSize="60" rasterYSize="40" {attributes}>{place}{"".join(parts)}</VRTDataset>')
    return path


def opened(file):
    return open_dataset(file, 20)


def samples_of(file):
    with opened(file) as (dataset, _, _):
        return dataset.read()


def known_of(file):
    """Which samples count in a spectrum."""
    with open_raster(file, Settings()) as whole:
        return whole.tile(whole.whole).samples.known
