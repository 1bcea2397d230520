"""A generated GeoTIFF of 20,000 × 20,000 pixels: the cost of its ingest, and how true its outlines are.

python benchmarks/rasters.py DATA

The ground is a UC Merced forest tile, repeated. On it lie turned squares of water at known places.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import shapely
from datasets import photos
from harness import best_seconds, data_folder, sized
from ingest import watch
from PIL import Image
from rasterio import features, warp

import regionsql

SIDE, TILE, WATER = sized(20_000, 1_200), 512, (40, 90, 200)
TRANSFORM = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000) * rasterio.Affine.rotation(12)


def generate(data: Path, path: Path) -> list[shapely.Polygon]:
    forest = next(file for file in photos(data, "ucmerced") if file.parent.name == "forest")
    ground, random, ponds = np.tile(np.asarray(Image.open(forest)), (2, 2, 1)), np.random.default_rng(0), []
    with rasterio.open(
        path, "w", "GTiff", SIDE, SIDE, 3, "EPSG:32631", TRANSFORM, "uint8", tiled=True, compress="deflate", zlevel=1
    ) as file:
        for y in range(0, SIDE, TILE):
            for x in range(0, SIDE, TILE):
                pixels = ground[: SIDE - y, : SIDE - x].copy()
                if pixels.shape == ground.shape and random.random() < 0.1:
                    pond = shapely.affinity.rotate(
                        shapely.box(150, 150, *random.uniform(280, 380, 2)), random.uniform(0, 90)
                    )
                    pixels[features.rasterize([pond], (TILE, TILE)) > 0] = WATER
                    ponds.append(shapely.Polygon([TRANSFORM * (x + i, y + j) for i, j in pond.exterior.coords]))
                file.write(np.moveaxis(pixels, 2, 0), window=((y, y + len(pixels)), (x, x + pixels.shape[1])))
    return ponds


def main(data: Path, folder: Path) -> None:
    ponds = generate(data, folder / "large.tif")
    elapsed, parent, worker = watch("ingest", folder / "a.duckdb", folder / "large.tif", "--min-area", 0)
    with regionsql.connect(folder / "a.duckdb", read_only=True) as db:
        tiles = db.info()["images"]
        for name in ("touches", "near", "inside", "above"):
            pairs = f"SELECT count(*) FROM regions a, regions b WHERE {name}(a, b)"
            took = best_seconds(lambda pairs=pairs: db.execute(pairs).fetchall())
            print(f"`{name}` over all pairs of {db.info()['regions']:,} regions: {1000 * took:.0f} ms.")
        exported = db.export(
            folder / "ponds.geojson",
            f"SELECT region_id FROM regions WHERE color_share(adcs, '#{bytes(WATER).hex()}') > 0.5 ORDER BY 1",
        )
    print(f"{tiles:,} tiles in {elapsed:.0f} s; the parent peaks at {parent} MB and a worker at {worker} MB.")
    found = [
        shapely.geometry.shape(warp.transform_geom("EPSG:4326", "EPSG:32631", feature["geometry"]))
        for feature in json.loads(exported.read_text())["features"]
    ]
    working_pixel = 0.5 * TILE / 256
    errors = [min(pond.hausdorff_distance(each) for each in found) / working_pixel for pond in ponds]
    print(f"{len(found)} outlines for {len(ponds)} ponds. Hausdorff distance in working pixels:", end=" ")
    print(f"median {np.median(errors):.2f}, worst {max(errors):.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(data_folder(), Path(scratch))
