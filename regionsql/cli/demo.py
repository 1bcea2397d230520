"""`regionsql demo`: a first library from the photos that scikit-image ships."""

import os
import shlex
import shutil
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import regionsql

PHOTOS = (
    "astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "color.png", "grass.png",
    "gravel.png", "hubble_deep_field.jpg", "ihc.png", "moon.png", "motorcycle_left.png", "motorcycle_right.png",
    "retina.jpg", "rocket.jpg",
)  # fmt: skip

_SEARCH = """SELECT region_id, image_id, parse_filename(path) AS file, color,
  round(adcs_dist(adcs, {}), 3) AS distance
FROM regions JOIN images USING (image_id)
ORDER BY distance LIMIT 5"""
_REDDEST = """SELECT region_id FROM regions JOIN images USING (image_id)
WHERE path LIKE '%motorcycle_left.png' ORDER BY adcs_dist(adcs, palette('firebrick')) LIMIT 1"""


def copy_photos(folder: Path) -> None:
    package = find_spec("skimage")
    assert package and package.origin
    folder.mkdir(parents=True, exist_ok=True)
    for name in PHOTOS:
        shipped = Path(package.origin).parent / "data" / name
        if shipped.exists() and not (folder / name).exists():
            shutil.copyfile(shipped, folder / name)


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the photos, the library and a picture.")] = Path(
        "regionsql-demo"
    ),
) -> None:
    """Build a small library, run a few searches and draw their results. Needs no network."""
    from ..draw.sheet import Section, contact_sheet
    from .table import print_table

    copy_photos(folder / "photos")
    library, picture = folder / "demo.duckdb", folder / "results.png"
    with regionsql.connect(library) as db:
        print(f"{library}: {db.ingest(folder / 'photos')}")
        region = db.execute(_REDDEST).fetchall()[0][0]
        searches = {
            f"Regions like region {region}, a part of the red motorcycle": f"region({region}).adcs",
            "Regions in the colours of a night sky": "palette(['#1c2a4a', '#3b4f78'])",
            "Regions that are mostly orange, with some white": "palette(['#d9622b', 'white'], [85, 15])",
        }
        sections = []
        for heading, wanted in searches.items():
            query = _SEARCH.format(wanted)
            print(f"\n{heading}:\n\n{textwrap.indent(query, '    ')}\n")
            table = db.sql(query).to_arrow_table()
            print_table(table.column_names, [list(row.values()) for row in table.to_pylist()])
            sections.append(Section(heading, table.to_pylist()))
        contact_sheet(db, sections).save(picture)
    name = shlex.quote(str(library))
    print(f"\nThese results are drawn in {picture}. Try next:\n")
    program = os.environ.get("REGIONSQL_COMMAND", "regionsql")  # run.py says how it is called.
    for command in (f"serve {name}", f"search {name} skyblue", f"shell {name}", "ingest photos.duckdb ~/Pictures"):
        print(f"    {program} {command}")
