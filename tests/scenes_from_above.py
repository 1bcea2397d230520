"""Small rasters of many bands, and reading their regions back pixel by pixel."""

import numpy as np
from scipy import ndimage

from regionsql.udfs.imaging.encode import decode_labels


def fields(shape=(150, 190), bands=5, kinds=6, seed=0, noise=15):
    """Ragged patches of some kinds of land, each with its own spectrum: the samples, and each pixel's kind."""
    random = np.random.default_rng(seed)
    land = ndimage.gaussian_filter(random.normal(size=(kinds, *shape)), (0, 7, 7)).argmax(axis=0)
    samples = random.uniform(500, 4000, (kinds, bands))[land] + random.normal(0, noise, (*shape, bands))
    return samples.astype(np.uint16), land


def id_map(db, shape):
    """Each pixel's region_id, or 0, in a library of one raster."""
    ids = np.zeros(shape, np.int64)
    tiles = """SELECT tile_x, tile_y, width, height, label_map, list(region_id ORDER BY label)
        FROM images JOIN previews USING (image_id) JOIN regions USING (image_id) GROUP BY ALL"""
    for x, y, width, height, label_map, own in db.execute(tiles).fetchall():
        ids[y : y + height, x : x + width] = np.append(own, 0)[decode_labels(label_map, (width, height))]
    return ids
