"""A column that a user adds changes no result, whatever its name."""

import json
import re
import shutil

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from edits import cropped, photo
from helpers import ROOT, column, encoded
from test_rasters import geotiff

import regionsql
from regionsql import Part, Text
from regionsql.web import details, keeping
from regionsql.web.searches import answer

TABLES = ("images", "regions", "edges", "previews", "ingest_errors")
REGIONS = "SELECT region_id FROM regions WHERE region_id < 6"


def names_in_our_sql():
    """Aliases, and the names in lists of columns."""
    files = [*(ROOT / "regionsql").rglob("*.py"), *(ROOT / "schema").rglob("*.sql")]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    lists = re.findall(r"(?:\) \w+|MACRO \w+|Column)\(([\w, ]+)", text)
    return {*re.findall(r" AS ([a-z]\w*)", text), *re.findall(r"\b[a-z][a-z_]*\b", " ".join(lists))}


def crowd(db):
    """Each table gets the names of all our other columns too. SQL itself would take one named as a table for that column."""
    ours = set(column(db, "SELECT column_name FROM duckdb_columns() WHERE NOT internal AND column_name[1] != '_'"))
    names = (ours | names_in_our_sql() | {"origin", "place"}) - {*TABLES, "q", "r", "image_ids", "region_ids"}
    for table in TABLES:
        kinds = {
            name: "BIGINT" if name.endswith("_id") else "DATE"
            for name in sorted(names - set(db.sql(f"FROM {table}").columns))
        }
        added = "".join(f'ALTER TABLE {table} ADD "{name}" {kind};' for name, kind in kinds.items())
        db._connection.execute(f"BEGIN; {added} COMMIT")


def searches(db):
    where, parts = "image_id > 0", {"a": "brown", "b": Part(3, within=9)}
    return {
        "regions": lambda: db.similar_regions(2, 5, per_image=1, where=where, max_area_diff=0.5),
        "marks": lambda: db.similar_regions([Text("sky"), 3], 5, unlike=[4, "red"]),
        "batch": lambda: db.similar_regions_batch([1, 2], 3, per_image=1, max_distance=99, where=where),
        "images": lambda: db.similar_images(1, 3, candidates=3, where=where),
        "images by colour": lambda: db.similar_images("brown", 3, unlike=[2]),
        "images by words": lambda: db.similar_images(Text("sky"), 3),
        "composition": lambda: db.compose(parts, without={"c": "magenta"}, where=where),
        "relation": lambda: db.compose(parts, relations=["a near b"]),
    }


def life(folder, is_crowded):
    """Gives each step's name, and a function that takes the step and gives what a user would see."""
    (files := folder / "in").mkdir(parents=True)
    coffee, db = photo("coffee").reduce(2), regionsql.connect(folder / "a.duckdb")

    def ingest(library=db, source=files):
        report = library.ingest(source, tile_size=128, workers=0)
        return str(report).partition(" in ")[0], library.execute(
            "SELECT tag, region_id FROM region_tags ORDER BY ALL"
        ).fetchall()

    def merge():
        with regionsql.connect(folder / "b.duckdb") as other:
            if is_crowded:
                crowd(other)
            ingest(other), other.tag("SELECT region_id FROM regions", "theirs")
        return db.merge(other.path).missing

    def export(kind, query=REGIONS):
        path = db.export(folder / f"out.{kind}", query, format=kind, overwrite=True)
        return len(list(path.iterdir())) if path.is_dir() else path.stat().st_size > 0

    if is_crowded:
        crowd(db)
    (
        coffee.save(files / "a.jpg", quality=90),
        coffee.reduce(2).save(files / "b.jpg"),
        (files / "bad.jpg").write_text("?"),
    )
    photo("chelsea").reduce(2).save(files / "c.jpg"), geotiff(files / "d.tif", np.array(photo("astronaut").reduce(2)))
    yield "ingest", ingest
    yield "tag", lambda: (db.tag(REGIONS, "x"), db.tag([9, 10, 11], "y"), db.tag([2], "z", images=True), db.untag([5]))
    yield "embed", lambda: (db.embed().images, db.save_phrases("sky"))
    for name, search in searches(db).items():
        yield name, lambda search=search: [(*row[:-1], round(row[-1], 4)) for row in search()]
        yield f"{name}, as SQL", lambda search=search: [row[:-1] for row in db.execute(search().sql).fetchall()]
    yield "cues", lambda: [list(each) for each in db.similar_regions(2, 2).by_cue() + db.similar_images(1, 2).by_cue()]
    yield "sheet", lambda: (db.similar_regions(2, 4).sheet().tobytes(), db.show(1).tobytes(), db.palette(2).swatches)
    yield "classify", lambda: (db.classify(save_as="mine").fetchall(), len(db.features("image_id = 1")[0]))
    yield "dissolve", lambda: [row.region_ids for row in db.dissolve("SELECT region_id FROM regions")]
    yield "near duplicates", lambda: db.near_duplicates(where="image_id > 0").fetchall()
    for macro in ("similar_regions(2, k := 3)", "similar_images(1, k := 3)", "shades ORDER BY ALL LIMIT 3"):
        yield macro, lambda macro=macro: [row[:2] for row in db.execute(f"FROM {macro}").fetchall()]
    filters = {"tag": "x", "folder": "in", "missing": "hide", "one": True}
    for ask in (
        {"view": "browse"},
        {"view": "region", "id": 2},
        {"view": "scene", "id": 1},
        {"view": "find", "q": "sky"},
    ):
        yield (
            f"page: {ask}",
            lambda ask=ask: [each["image_id"] for each in answer(db, None, ask | {"filters": filters})["cards"]],
        )
    yield "page: details", lambda: (sorted(details.details(db, 4)), details.overview(db, 4))
    yield (
        "page: download",
        lambda: len(json.loads(keeping.download(db, {"format": "geojson", "cards": [{"image_id": 4}]}))),
    )
    for kind in ("csv", "coco", "masks", "cutouts", "copies", "gallery"):
        yield kind, lambda kind=kind: export(kind)
    for kind in ("geojson", "geotiff", "geopackage", "geoparquet"):
        yield kind, lambda kind=kind: export(kind, "SELECT region_id FROM regions WHERE image_id = 4")
    coffee.save(files / "a.jpg", quality=30)
    yield "saved again", ingest
    yield "merge", merge
    shutil.copy(files / "a.jpg", folder / "kept.jpg"), cropped(right=0.25, top=0.25)(coffee).save(files / "a.jpg")
    yield "cropped", ingest
    shutil.copy(folder / "kept.jpg", files / "a.jpg"), shutil.copy(files / "c.jpg", files / "e.jpg")
    (files / "b.jpg").rename(files / "f.jpg"), photo("rocket").reduce(3).save(files / "bad.jpg")
    yield "restored, copied and moved", ingest
    photo("chelsea").reduce(3).save(files / "g.png"), (files / "c.jpg").unlink(), (files / "d.tif").unlink()
    yield "edited and moved", ingest
    pq.write_table(pa.table({"image": [encoded(coffee)], "n": [1]}), folder / "set.parquet")
    yield "data set", lambda: ingest(source=folder / "set.parquet")
    yield "prune", lambda: (len(db.prune()), len(db.prune(force=True)), db.check(), db.info()["errors"])
    db.close()
    with duckdb.connect(db.path, read_only=True) as stock:
        for macro in ("similar_regions(2, k := 3)", "similar_images(1, k := 3)", "shades ORDER BY ALL LIMIT 3"):
            yield f"stock: {macro}", lambda macro=macro: [row[:2] for row in stock.execute(f"FROM {macro}").fetchall()]


def test_nothing_depends_on_the_names_of_added_columns(tmp_path, toy):
    expected = {name: step() for name, step in life(tmp_path / "library", is_crowded=False)}
    shutil.rmtree(tmp_path / "library")
    for name, step in life(tmp_path / "library", is_crowded=True):
        assert step() == expected[name], name
