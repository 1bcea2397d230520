"""Telling the user of rasters whose spectra will not compare as they would expect."""

from duckdb import DuckDBPyConnection

from ..format.layout import Layout
from ..wording import counted
from .report import Report


def warn_of_unlike_spectra(connection: DuckDBPyConnection, report: Report) -> None:
    """Call this after an ingest. Its warnings name a file of each kind."""
    if not report.added + report.updated:
        return
    names = Layout.of(connection).column("band_names")
    kinds = connection.execute(
        f"""SELECT list_transform({names}, lambda name: lower(name)), arg_min(path, image_id), count(DISTINCT path)
        FROM images WHERE tile_x IS NOT NULL AND NOT missing GROUP BY 1 ORDER BY min(image_id)"""
    ).fetchall()
    first_of_its_size: dict[int, tuple[list[str], str]] = {}
    for bands, path, count in kinds if len(kinds) > 1 else ():
        if bands is None:
            report.warn(
                path,
                f"has no spectrum yet ({counted(count, 'raster')} in all), and ranks far from rasters that have one: "
                "ingest it with --rescan",
            )
            continue
        usual, other = first_of_its_size.setdefault(len(bands), (bands, path))
        if moved := [name for name, theirs in zip(bands, usual, strict=True) if name != theirs and name in usual]:
            report.warn(
                path,
                f"has {moved[0]} as band {bands.index(moved[0]) + 1}, and {other} as band {usual.index(moved[0]) + 1}. "
                "Spectra compare band by band, so reorder one, as with a VRT, or search with spectrum=0",
            )
