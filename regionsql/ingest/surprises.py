"""Telling the user of new rasters that went in without a fault, but hardly as was meant."""

from duckdb import DuckDBPyConnection

from ..format.layout import Layout
from ..udfs.settings import Settings
from ..wording import counted
from .report import Report

# A raster is hardly cut if its tiles have at most so many regions each, and those are larger than this.
_FEW_REGIONS, _VAST_M2, _VAST_PIXELS = 3, 1e6, 128**2
# Two files on one grid are as likely a picture and its labels.
_FEWEST_BAND_FILES = 3


def warn_of_surprises(connection: DuckDBPyConnection, settings: Settings, last_id: int, report: Report) -> None:
    """Call this after an ingest. `last_id` is the highest `image_id` before it."""
    if report.added and not settings.cuts_by_bands and settings.segmenter not in ("masks", "none"):
        _warn_of_vast_regions(connection, last_id, report)
    if report.added >= _FEWEST_BAND_FILES:
        _warn_of_band_files(connection, last_id, report)


def _warn_of_vast_regions(connection: DuckDBPyConnection, last_id: int, report: Report) -> None:
    found = connection.execute(
        f"""SELECT path, count(*) FROM images JOIN regions USING (image_id)
        WHERE image_id > {last_id} AND tile_x IS NOT NULL AND NOT missing GROUP BY path
        HAVING count(*) <= {_FEW_REGIONS} * count(DISTINCT image_id)
            AND avg(area_m2) > {_VAST_M2} AND avg(area * width * height) > {_VAST_PIXELS}"""
    )
    for path, regions in found.fetchall():
        report.warn(
            path,
            f"has only {counted(regions, 'region')}, since this library cuts rasters as photos. "
            "To cut it on all its bands, ingest it into a new library, with no segmenter named",
        )


def _warn_of_band_files(connection: DuckDBPyConnection, last_id: int, report: Report) -> None:
    """Once, also for a scene whose bands lie on several grids."""
    found = connection.execute(
        f"""SELECT min(path), count(DISTINCT path) FROM images
        WHERE image_id > {last_id} AND transform IS NOT NULL AND NOT missing
            AND len({Layout.of(connection).column("band_names")}) = 1
        GROUP BY parse_dirpath(path), crs, transform, width, height
        HAVING count(DISTINCT content_hash) >= {_FEWEST_BAND_FILES} ORDER BY 2 DESC, 1 LIMIT 1"""
    )
    for path, files in found.fetchall():
        report.warn(
            path,
            f"is one of {files} files of one band on the same grid, and each is now a grey image. "
            "To join them as the bands of one raster, ingest them into a new library with --stack",
        )
