"""The front: a small database that has all the macros of a library, and views of the attached ones in place of its tables.

It starts as an empty library, which takes on the settings and the users' definitions of each just as in a merge. So it refuses
what a merge would, and names things alike.
"""

import hashlib
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..db.statements import literal, scalar
from ..errors import LibraryError, one_line
from ..exchange.catalog import MANIFEST, describe
from ..exchange.definitions import Definitions, Refused
from ..format.joined import HIDDEN_IMAGES, HIDDEN_REGIONS, LIBRARY, OWN_ID, SCHEMA, SPAN, own_view
from ..format.layout import Layout
from ..format.schema import SCHEMA as SQL_FOLDER
from ..macros.scripts import script
from ..objects.layers import add_layers
from ..opening.migrate import migrate
from ..storage.settings import MadeWith, combined_settings, made_with, store_settings
from ..udfs.tables import IMAGES, OBJECTS, REGIONS, TABLES
from .overlap import find_overlap
from .sources import Source
from .views import Views


def make_front(connection: DuckDBPyConnection, paths: Sequence[Path]) -> None:
    """In the current database, which is blank. The libraries are attached."""
    sources = [Source(number, path) for number, path in enumerate(paths)]
    identity = hashlib.sha256(repr([each.layout.library_id for each in sources]).encode()).hexdigest()[:12]
    migrate(connection, "the libraries", read_only=False, new_id=identity)
    _take_settings(connection, sources)
    _take_model(connection, sources)
    for source in sources:
        add_layers(connection, source.source, source.stored("object_layers"))
    connection.execute(f"CREATE SCHEMA {SCHEMA}; ALTER TABLE images ADD COLUMN {LIBRARY} VARCHAR")
    overlapping = find_overlap(connection, sources)
    _count_ids(connection, sources)

    target = Definitions(connection, warnings={})
    try:
        for source in sources:
            target.add(source)
    except Refused as refused:
        cause = one_line(refused.__cause__ or refused).replace("this library's", "an earlier library's")
        raise LibraryError(f"cannot open {refused.what} with the libraries before it: {cause}") from refused
    target.finish()
    manifest = describe(connection, target.layout)
    connection.execute(f"CREATE TABLE {MANIFEST} AS SELECT ? AS json", [manifest.json()])
    Views(connection, target, sources, overlapping).replace_tables(manifest)
    _replace_lookups(connection, target.layout, len(sources))


def _take_settings(connection: DuckDBPyConnection, sources: Sequence[Source]) -> None:
    so_far = made_with(connection, "")
    for source in sources:
        if (own := made_with(connection, source.prefix)).in_effect:
            so_far = MadeWith(combined_settings(so_far, own, source.source), so_far.in_effect | own.in_effect)
    if so_far.in_effect:
        store_settings(connection, so_far.settings)


def _take_model(connection: DuckDBPyConnection, sources: Sequence[Source]) -> None:
    models = [
        (source.source, *row)
        for source in sources
        for row in connection.execute(f"SELECT model, name FROM {source.stored('meaning_model')}").fetchall()
    ]
    for first, tag, name in models[:1]:
        for other, _, other_name in (each for each in models if each[1] != tag):
            raise LibraryError(
                f"{other} is embedded by {other_name}, and {first} by {name}: embed one again, with --replace"
            )
        connection.execute("INSERT INTO meaning_model VALUES (?, ?)", [tag, name])


def _has_ids_of_others(connection: DuckDBPyConnection, source: Source) -> bool:
    """Such a row would pass for another library's, and its file be fetched with that one's permission."""
    outside = (
        f"EXISTS (FROM {source.stored(name)} WHERE {table.key} < 0 OR {table.key} >= {SPAN})"
        for name, table in TABLES.items()
    )
    return scalar(connection, f"SELECT {' OR '.join(outside)}")


def _count_ids(connection: DuckDBPyConnection, sources: Sequence[Source]) -> None:
    images, regions = list[int](), list[int]()
    for source in sources:
        image_id, region_id = scalar(
            connection, f"SELECT (next_image_id, next_region_id) FROM {source.stored('regionsql_library')}"
        )
        if max(image_id, region_id) > SPAN or _has_ids_of_others(connection, source):
            raise LibraryError(
                f"{source.source} has ids of {SPAN:,} or more, or below 0: merge it into a new library first"
            )
        for counts, hidden, tables in (
            (images, HIDDEN_IMAGES, ["images"]),
            (regions, HIDDEN_REGIONS, ["regions", "objects"]),
        ):
            held = " + ".join(f"(SELECT count(*) FROM {source.stored(table)})" for table in tables)
            counts.append(
                scalar(connection, f"SELECT {held} - count(*) FROM {hidden} WHERE old_id // {SPAN} = {source.number}")
            )
    before = {"images_before": [0, *accumulate(images[:-1])], "regions_before": [0, *accumulate(regions[:-1])]}
    connection.execute(
        f"""ALTER TABLE regionsql_library ADD COLUMN _rq_joined STRUCT(images_before BIGINT[], regions_before BIGINT[]);
        UPDATE regionsql_library SET _rq_joined = {literal(before)},
            next_image_id = {sources[-1].offset + image_id}, next_region_id = {sources[-1].offset + region_id}"""
    )


def _replace_lookups(connection: DuckDBPyConnection, layout: Layout, count: int) -> None:
    rows = {name: " UNION ALL ".join(f"FROM {own_view(name, each)}" for each in range(count)) for name in TABLES}
    of_objects = ", ".join(
        f"_rq_o.{name}" for name in (*layout.columns("regions"), "object_mask", "object_links", OWN_ID)
    )
    rows["regions"] = f"FROM ({rows['regions']}) UNION ALL BY NAME SELECT {of_objects} FROM ({rows['objects']}) _rq_o"
    for table in (REGIONS, OBJECTS, IMAGES):
        names = {"noun": table.noun, "key": table.key, "rows": rows[table.name], "own_id": OWN_ID, "schema": SCHEMA}
        connection.execute(script(SQL_FOLDER / "joined/lookup.sql", span=str(SPAN), **names))
