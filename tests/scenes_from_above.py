"""Small rasters of many bands, and reading their regions back pixel by pixel."""

import numpy as np
import pyogrio
import shapely
from scipy import ndimage

from regionsql.udfs.imaging.encode import decode_labels


def fields(shape=(150, 190), bands=5, kinds=6, seed=0, noise=15):
    """Ragged patches of some kinds of land, each with its own spectrum: the samples, and each pixel's kind."""
    random = np.random.default_rng(seed)
    land = ndimage.gaussian_filter(random.normal(size=(kinds, *shape)), (0, 7, 7)).argmax(axis=0)
    samples = random.uniform(500, 4000, (kinds, bands))[land] + random.normal(0, noise, (*shape, bands))
    return samples.astype(np.uint16), land


def garden():
    """Red, green, blue and near infrared at 2 m: a pool, a lawn, and a crown that is lit from one side."""
    random, (ys, xs) = np.random.default_rng(0), np.indices((60, 60))
    samples = np.full((60, 60, 4), (170.0, 160, 145, 160))
    samples[10:16, 10:19], samples[36:45, 8:17] = (90, 160, 180, 40), (90, 125, 80, 190)
    crown = np.hypot(ys - 28, xs - 42) < 4.6
    samples[crown] = (1 + (xs[crown, None] - 42) / 9) * (50, 75, 45, 130)
    return (samples + random.normal(0, 2, samples.shape)).astype(np.uint8)


def shapes_file(path, geometries, **columns):
    """In the system of test_rasters.geotiff."""
    kind, fields = geometries[0].geom_type, list(map(np.array, columns.values()))
    pyogrio.raw.write(path, shapely.to_wkb(geometries), fields, list(columns), geometry_type=kind, crs="EPSG:32631")
    return path


def id_map(db, shape):
    """Each pixel's region_id, or 0, in a library of one raster."""
    ids = np.zeros(shape, np.int64)
    tiles = """SELECT tile_x, tile_y, width, height, label_map, list(region_id ORDER BY label)
        FROM images JOIN previews USING (image_id) JOIN regions USING (image_id) GROUP BY ALL"""
    for x, y, width, height, label_map, own in db.execute(tiles).fetchall():
        ids[y : y + height, x : x + width] = np.append(own, 0)[decode_labels(label_map, (width, height))]
    return ids
