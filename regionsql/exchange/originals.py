"""Handing a result over: its original files in a folder, or a page that shows it."""

import html
import shutil
from collections.abc import Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..draw.sheet import html_figure
from ..errors import ArgumentError, ImageError
from ..search.arguments import check_ids
from ..storage.statements import only
from ..teach.chosen import chosen
from ..udfs.names import text_to_path
from .tabular import streamed

MAX_GALLERY = 2000
_PAGE = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{count:,} pictures</title>
<body style="background:#16181d;color:#eceef2;font-family:system-ui;display:flex;flex-wrap:wrap;gap:16px;margin:16px">
"""


def _originals(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Iterator[tuple[Path, str]]:
    """Each file once, with a name that no other has, also where case does not count."""
    wanted = chosen(rows)
    check_ids(connection, wanted.table, wanted.ids)
    found = f"""SELECT path, min(image_id), any_value(modified_ns) FROM images
        WHERE image_id IN (SELECT image_id FROM {only(wanted.table, wanted.ids)}) GROUP BY path ORDER BY 2"""
    taken = set[str]()
    for text, image_id, modified in connection.execute(found).fetchall():
        if modified is None or not (file := Path(text_to_path(text))).is_file():
            raise ImageError(
                f"{text}: {'was given as a blob' if modified is None else 'is out of reach'}, so it has no file to hand over"
            )
        name = file
        while name.name.casefold() in taken:
            name = name.with_stem(f"{name.stem}-{image_id}")
        taken.add(name.name.casefold())
        yield file, name.name


def write_copies(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    for file, name in list(_originals(connection, rows)):
        shutil.copy2(file, folder / name)


def write_links(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    for file, name in _originals(connection, rows):
        (folder / name).symlink_to(file)


def write_gallery(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    """It may be sent on, so it gives files' names and not their folders."""
    names = {name.lower(): f"#{place}" for place, name in enumerate(rows.columns, 1)}
    keys: list[str] = [name for name in ("region_id", "region_ids", "image_id") if name in names]
    if not keys:
        raise ArgumentError("a gallery needs a region_id, region_ids or image_id")
    is_plain = [not str(kind).endswith(("]", ")", "BLOB")) or kind.id == "decimal" for kind in rows.types]
    others = [
        name for name, plain in zip(names, is_plain, strict=True) if plain and name not in (*keys, "path", "distance")
    ]
    keys += ["distance"] * ("distance" in names)
    columns = ", ".join([*map(names.__getitem__, keys), *(f"{names[name]}::VARCHAR" for name in others)])
    if len(found := list(streamed(rows.project(columns).limit(MAX_GALLERY + 1)))) > MAX_GALLERY:
        raise ArgumentError(f"a gallery holds at most {MAX_GALLERY:,} pictures: give the query a LIMIT")
    with path.open("w", encoding="utf-8") as page:
        page.write(_PAGE.format(count=len(found)))
        for row in found:
            facts = (f"{name}: {value[:200]}" for name, value in zip(others, row[len(keys) :], strict=True) if value)
            if any((shown := dict(zip(keys, row, strict=False))).get(key) for key in keys if key != "distance"):
                page.write(
                    html_figure(connection, shown, 360, "".join(f"<br>{html.escape(each)}" for each in facts)) + "\n"
                )
