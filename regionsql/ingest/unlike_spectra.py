"""Telling the user of rasters whose spectra will not be named, or compare, as they would expect."""

from collections.abc import Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..format.layout import Layout
from ..wording import counted
from .report import Report


class _Kind(NamedTuple):
    """The rasters that have the same band names, and the latest of them."""

    bands: list[str] | None
    path: str
    rasters: int
    last_id: int


def kinds_of_spectra(connection: DuckDBPyConnection) -> list[_Kind]:
    names = Layout.of(connection).column("band_names")
    found = f"""SELECT list_transform({names}, lambda _rq_name: lower(_rq_name)), arg_max(path, image_id), count(DISTINCT path),
        max(image_id) FROM images WHERE tile_x IS NOT NULL AND NOT missing GROUP BY 1 ORDER BY min(image_id)"""
    return list(map(_Kind._make, connection.execute(found).fetchall()))


def _trouble(kind: _Kind, earlier: list[_Kind]) -> str | None:
    bands = kind.bands or []
    for other in earlier:
        if other.bands and len(other.bands) == len(bands):
            for place, name in enumerate(bands):
                if name in other.bands and name != other.bands[place]:
                    return (
                        f"has {name} as band {place + 1}, and {other.path} as band {other.bands.index(name) + 1}. "
                        "Spectra compare band by band, so reorder one, as with a VRT, or search with spectrum=0"
                    )
    return None


def _fits(names: Sequence[str], kind: _Kind) -> bool:
    """A last band that is tagged as alpha needs no name."""
    bands = kind.bands or []
    return len(bands) == len(names) or bands[:-1] == [name.lower() for name in names]


def warn_of_unlike_spectra(
    connection: DuckDBPyConnection, report: Report, before: list[_Kind], asked: Sequence[str] | None
) -> None:
    """After an ingest, which found the kinds `before`, and was `asked` for some band names."""
    kinds = kinds_of_spectra(connection) if report.added + report.updated else []
    new = [
        kind for kind in kinds if not any(each.bands == kind.bands and each.rasters >= kind.rasters for each in before)
    ]
    for kind in kinds if new else ():
        if kind.bands is None:
            rest = f"({counted(kind.rasters, 'raster')} in all), and ranks far from rasters that have one"
            report.warn(kind.path, f"has no spectrum yet {rest}: ingest it with --rescan")
        elif kind in new and (
            trouble := _trouble(kind, [each for each in kinds if each not in new or each.last_id < kind.last_id])
        ):
            report.warn(kind.path, trouble)
    if asked:
        # A rescan may add none, and there it is enough that some raster has taken the names.
        for kind in new or ([] if any(_fits(asked, each) for each in kinds) else kinds):
            if kind.bands and not _fits(asked, kind):
                report.warn(
                    kind.path,
                    f"band_names has {len(asked)} names for its {len(kind.bands)} bands, so they keep their own",
                )
