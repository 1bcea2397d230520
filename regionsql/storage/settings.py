"""The ingest settings that a library remembers."""

import json
from collections.abc import Container
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import Executes, scalar, upsert
from ..errors import LibraryError
from ..format.layout import Layout
from ..udfs.imaging.samples import is_usual_fill
from ..udfs.settings import MASK_CHOICES, Settings
from ..wording import counted

# The settings that only decide how samples are read and become colours. A rescan may change them.
READING = ("bands", "band_names", "range", "fill")
_IS_DEEP = "(stretch.low != 0 OR stretch.high != 255)"


def stored_settings(connection: Executes, table: str = "ingest_settings") -> dict[str, Any]:
    rows = connection.execute(f"SELECT name, value FROM {table} ORDER BY name").fetchall()
    stored = {name: json.loads(value) for name, value in rows}
    images = table.replace("ingest_settings", "images")
    if stored and "measured_range" not in stored:
        stored |= _first_stretch(connection, images)
    # Up to version 0.2.0, every raster was cut by the segmenter.
    if (
        stored
        and "min_area" not in stored
        and connection.execute(f"FROM {images} WHERE tile_x IS NOT NULL LIMIT 1").fetchall()
    ):
        stored["min_area"] = 0.0
    return stored


def _first_stretch(connection: Executes, images: str) -> dict[str, list[float]]:
    """Version 0.1.0 stretched each deep raster by itself, some of them from their fill value."""
    stretches = connection.execute(
        f"SELECT stretch.low, stretch.high FROM {images} WHERE {_IS_DEEP} GROUP BY ALL ORDER BY min(image_id)"
    ).fetchall()
    sound = ([low, high] for low, high in stretches if low < high and not (is_usual_fill(low) or is_usual_fill(high)))
    return {"measured_range": first} if (first := next(sound, None)) else {}


def settings_in_effect(connection: DuckDBPyConnection, settings: Settings, images: str = "images") -> set[str]:
    """The names of the settings that have shaped any of these images."""
    # A stretch from 0 to 255 marks 8-bit samples, unless that is the library's range.
    is_deep = "stretch IS NOT NULL" if (settings.range or settings.measured_range) == (0, 255) else _IS_DEEP
    tests = {
        "true": {"segmenter", "granularity"},
        "tile_x IS NOT NULL": {"bands", "band_names", "tile_size", "min_area", "fill"},
    }
    tests[is_deep] = {"range", "fill"}
    held = (names for test, names in tests.items() if scalar(connection, f"SELECT EXISTS (FROM {images} WHERE {test})"))
    return set().union(*held)


def _has_tile(connection: DuckDBPyConnection, condition: str, *parameters: object) -> bool:
    """In the condition, _rq_names are a tile's band names."""
    tiles = f"SELECT {Layout.of(connection).column('band_names')} AS _rq_names, stretch FROM images WHERE tile_x IS NOT NULL"
    return scalar(connection, f"SELECT EXISTS (FROM ({tiles}) WHERE {condition})", list(parameters))


def _stored_beside(connection: DuckDBPyConnection, band_names: Any) -> Settings:
    """The stored settings, with the `band_names` of rasters that have as many bands as these. Where none has, with these.

    A list that fitted none of the rasters was a mistake, and is forgotten.
    """
    stored, names = Settings(**stored_settings(connection)), Settings(band_names=band_names).band_names
    lists = {
        count: own
        for count, own in stored.names_by_count.items()
        if _has_tile(connection, f"len(_rq_names) = {count} OR _rq_names[:{count}] = ?", list(own))
        or not _has_tile(connection, "true")
    }
    if names and not _has_tile(connection, f"coalesce(len(_rq_names) = {len(names)}, true)"):
        lists[len(names)] = names
    return stored.with_band_names(lists, len(names or stored.band_names or ()))


def settle(connection: DuckDBPyConnection, asked: dict[str, Any], rescan: bool = False) -> Settings:
    """The stored settings plus those asked for, which may differ only while they have shaped no image."""
    stored = _stored_beside(connection, asked.get("band_names"))
    if stored.segmenter == "masks" and not scalar(connection, "SELECT EXISTS (FROM images)"):
        stored = replace(stored, segmenter=Settings.segmenter, masks=None)  # Left by 0.1.0, when every file failed.
    in_effect = settings_in_effect(connection, stored)
    if stored.min_area == 0 and "min_area" not in in_effect:
        stored = replace(stored, min_area=None)  # It came with a segmenter that was named for photos.
    settings = replace(stored, **{name: value for name, value in asked.items() if value is not None})
    if asked.get("segmenter") == Settings.segmenter and settings.min_area is None and "min_area" not in in_effect:
        settings = replace(settings, min_area=0.0)  # One who names a segmenter wants it for rasters too.
    if conflict := settings.conflict(stored, in_effect - set(READING)):
        raise LibraryError(
            f"this library was made with {conflict}, and the two kinds of region do not compare. "
            "Leave the option out to add to it, or rebuild by ingesting into a new file"
        )
    if not rescan and (conflict := settings.conflict(stored, in_effect)):
        raise LibraryError(
            f"this library was made with {conflict}, and the same samples must give the same colours. "
            "Leave the option out to add to it, or ingest all its files again with --rescan"
        )
    changed = {name for name in ("bands", "band_names", "fill") if getattr(settings, name) != getattr(stored, name)}
    # Rasters with another number of bands are not read again for new names, so their range must stay.
    if changed == {"band_names"} and _has_tile(
        connection, f"{_IS_DEEP} AND len(_rq_names) != {len(settings.band_names or ())}"
    ):
        changed.clear()
    if "range" not in in_effect or changed:
        return replace(settings, measured_range=None)
    return settings


def refuse_partial_change(connection: DuckDBPyConnection, settings: Settings, listed: Container[str]) -> None:
    """A rescan that reads samples in a new way must reach every file that the old way shaped."""
    stored = _stored_beside(connection, settings.band_names)
    if changed := [name for name in READING if getattr(settings, name) != getattr(stored, name)]:
        shaped = _IS_DEEP if changed == ["range"] else "stretch IS NOT NULL"
        if changed == ["band_names"]:
            count = len(settings.band_names or ())
            shaped += f" AND coalesce(len({Layout.of(connection).column('band_names')}) = {count}, true)"
        rows = connection.execute(
            f"SELECT DISTINCT path FROM images WHERE {shaped} AND NOT missing ORDER BY 1"
        ).fetchall()
        if left := [path for (path,) in rows if path not in listed]:
            raise LibraryError(
                f"to change {changed[0]}, rescan all the files that it affects. "
                f"{counted(len(left), 'file', ('is', 'are'))} left out, such as {left[0]}"
            )


def merged_settings(connection: DuckDBPyConnection, prefix: str, source: object) -> Settings:
    """The settings that the library has once the tables with this prefix are added to it."""
    return combined_settings(made_with(connection, ""), made_with(connection, prefix), source)


class MadeWith(NamedTuple):
    settings: Settings
    in_effect: set[str]


def made_with(connection: DuckDBPyConnection, prefix: str) -> MadeWith:
    """Of the tables with this prefix."""
    settings = Settings(**stored_settings(connection, f"{prefix}ingest_settings"))
    return MadeWith(settings, settings_in_effect(connection, settings, f"{prefix}images"))


def combined_settings(first: MadeWith, second: MadeWith, source: object) -> Settings:
    """Of two libraries together. `source` names the second, should they not compare."""
    (ours, here), (theirs, there) = first, second
    if not here:
        return replace(theirs, masks=None, earlier_masks=None)
    lists = ours.names_by_count | theirs.names_by_count
    differing = [count for count, names in ours.names_by_count.items() if names != lists[count]]
    leading = [*differing, *lists, 0][0]
    ours, theirs = (each.with_band_names(lists | each.names_by_count, leading) for each in (ours, theirs))
    if conflict := ours.conflict(theirs, here & there):
        raise LibraryError(f"{source} was made with {conflict}: rebuild one of the two with the other's settings")
    if "range" in there and not ("range" in here and ours.measured_range):
        ours = replace(ours, measured_range=theirs.measured_range)
    return replace(ours, **{name: getattr(theirs, name) for name in there - here})


def store_settings(connection: DuckDBPyConnection, settings: Settings) -> None:
    """Call this inside a transaction."""
    # Version 0.2.0 reads this format too, and fails on a setting that it does not know.
    newer = (*MASK_CHOICES, "earlier_masks", "other_band_names")
    rows = {name: json.dumps(value) for name, value in asdict(settings).items() if value or name not in newer}
    connection.execute("DELETE FROM ingest_settings WHERE name NOT IN ?", [list(rows)])
    upsert(connection, "ingest_settings", pa.table({"name": list(rows), "value": list(rows.values())}), "name")
