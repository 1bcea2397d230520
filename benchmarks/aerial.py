"""Land cover, change, the spectrum, and trees, on real rasters and beside the same work on pixels.

python benchmarks/aerial.py DATA

Each job runs as its script in examples/ does it, and is scored on the map that this writes.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from harness import HERE, WORKERS, data_folder, print_table, sized
from PIL import Image
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import regionsql

# Landsat 7's bands. The first set is the protocol's, on which the defaults were chosen.
BAND_SETS = sized(("12345", "123457", "1234", "2345", "234", "345"), ("12345",))
LEAST_PIXELS = 8


def example(name: str, *arguments: object) -> None:
    subprocess.run(
        [sys.executable, HERE / "examples" / f"{name}.py", *map(str, arguments)], check=True, capture_output=True
    )


def bands_of(*files: Path) -> np.ma.MaskedArray:
    """(rows, columns, bands) of floats."""
    return np.ma.dstack([band for file in files for band in rasterio.open(file).read(masked=True).astype(float)])


def shapes_of(file: Path, crs: object, column: str | None = None) -> tuple[list, np.ndarray | None]:
    meta, _, shapes, columns = pyogrio.raw.read(file, columns=[column] if column else [])
    moved = [shapely.geometry.shape(transform_geom(meta["crs"], crs, each)) for each in shapely.from_wkb(shapes)]
    return moved, columns[0] if column else None


def land_cover(folder: Path, scratch: Path) -> None:
    truth, labelled = (bands_of(folder / name)[..., 0] for name in ("strata.tif", "landsat96_labelled_pixels.tif"))
    shapes, first, cover = (
        folder / "landsat96_polygons.shp",
        rasterio.open(folder / "lsat7_2000_10.tif"),
        scratch / "cover.tif",
    )
    taught = rasterize(zip(*shapes_of(shapes, first.crs, "id"), strict=True), first.shape, transform=first.transform)
    is_valid = first.read_masks(1) > 0
    is_tested, is_taught = is_valid & np.ma.getmaskarray(labelled) & ~np.ma.getmaskarray(truth), is_valid & (taught > 0)

    def kappa(classes: np.ndarray) -> float:
        return cohen_kappa_score(truth.data[is_tested].astype(int), classes.astype(int))

    def ours(library: Path, files: list[Path]) -> float:
        example("land_cover", library, shapes, "id", cover, *files)
        return kappa(bands_of(cover).filled(0)[is_tested, 0])

    rows = []
    for numbers in BAND_SETS:
        files, library = [folder / f"lsat7_2000_{each}0.tif" for each in numbers], scratch / f"{numbers}.duckdb"
        pixels, forest = bands_of(*files).filled(np.nan), RandomForestClassifier(random_state=0)
        theirs = kappa(forest.fit(pixels[is_taught], taught[is_taught]).predict(pixels[is_tested]))
        rows.append([f"bands {', '.join(numbers)}", ours(library, files), theirs])
        if numbers == BAND_SETS[0]:
            with regionsql.connect(library) as db:
                db.embed(progress=False)
            rows.append(["↳ embedded", ours(library, files), ""])
    print_table(["land cover, kappa", "regionsql", "a random forest on pixels"], rows)


def change(folder: Path, scratch: Path) -> None:
    dates, found = [folder / "2000TM", folder / "2003TM"], scratch / "change.tif"
    changed, same = (
        np.asarray(Image.open(folder / f"{name}.bmp").convert("L")) > 127 for name in ("change", "unchanged")
    )
    pixel_area = np.prod(rasterio.open(dates[0]).res)
    example("change_between_dates", scratch / "change.duckdb", *dates, found, LEAST_PIXELS * pixel_area)
    pixels = bands_of(*dates).data
    before, after = np.split((pixels - pixels.mean(axis=(0, 1))) / pixels.std(axis=(0, 1)), 2, axis=2)
    maps = bands_of(found).filled(0)[..., 0], np.linalg.norm(after - before, axis=2)
    scores = [roc_auc_score(changed[changed | same], each[changed | same]) for each in maps]
    print_table(["", "regionsql", "each pixel"], [["change, AUC", *scores]])


def spectrum(name: str, files: list[Path], scratch: Path) -> list[object]:
    """The regions' pixels are those of an exported map of their ids."""
    pixels, worst = bands_of(*files), 0.0
    with regionsql.connect() as db:
        db.ingest(files, stack=len(files) > 1, workers=WORKERS, progress=False)
        db.export(scratch / "ids.tif", "SELECT region_id, region_id::DOUBLE AS id FROM regions", overwrite=True)
        stored = db.execute("SELECT region_id, spectrum.mean, spectrum.std FROM regions").fetchall()
    ids = bands_of(scratch / "ids.tif").filled(0)[..., 0]
    for region_id, *ours in stored:
        own = pixels[ids == region_id]
        ours, theirs = np.array(ours, float), np.ma.stack([own.mean(axis=0), own.std(axis=0)]).filled(np.nan)
        assert (np.isnan(ours) == np.isnan(theirs)).all()
        worst = max(worst, np.nanmax(np.abs(ours - theirs)))
    left_out = np.count_nonzero((ids == 0) & ~np.ma.getmaskarray(pixels).all(axis=2))
    return [name, f"{len(stored):,}", f"{worst:.0e}", left_out]


def trees(folder: Path, scratch: Path) -> None:
    files, things = sorted(folder.glob("*.tif")), scratch / "things.gpkg"
    counts = np.zeros(5, int)
    for file in files:  # One at a time, since two show the same ground.
        example("pools_and_trees", scratch / f"{file.stem}.duckdb", things, file)
        (outlines, kinds), (points, _) = (
            shapes_of(things, "OGC:CRS84", "kind"),
            shapes_of(file.with_name(f"{file.stem}_trees.geojson"), "OGC:CRS84"),
        )
        holds = shapely.contains(np.array(outlines, object)[kinds == "tree", None], points)
        counts += [np.sum(kinds == "pool"), len(holds), holds.any(axis=1).sum(), len(points), holds.any(axis=0).sum()]
    print_table(
        ["pools found", "trees found", "those that hold a marked tree", "marked trees", "those in a tree found"],
        [counts],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    aerial = data_folder() / "aerial"
    with tempfile.TemporaryDirectory() as name:
        land_cover(aerial / "landcover", Path(name))
        change(aerial / "change", Path(name))
        sets = {
            "`landcover`, six band files": sorted(aerial.glob("landcover/lsat7_*.tif")),
            "`change`, two dates": sorted(aerial.glob("change/*TM")),
            "`naip`, one tile": [min(aerial.glob("naip/*.tif"))],
        }
        rows = [spectrum(*each, Path(name)) for each in sets.items()]
        print_table(["the spectrum", "regions", "furthest from NumPy", "valid pixels in no region"], rows)
        trees(aerial / "naip", Path(name))
