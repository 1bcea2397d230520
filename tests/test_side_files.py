"""What photos say of themselves, in a library: as side files change, and in searches."""

import json
import os
import shutil
from datetime import datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from browsing import click, shows
from helpers import column, dump, encoded, one, random_scene, serving, stock_shell
from photo_files import exif
from PIL.ExifTags import GPS, Base
from playwright.sync_api import expect
from side_files import (
    DARKTABLE,
    LIGHTROOM,
    LIGHTROOM_SAYS,
    array,
    by_name,
    counts,
    ingest,
    keyworded,
    photo,
    takeout,
    write,
    xmp,
)
from test_formats import unpacked
from test_photo_formats import dng
from typer.testing import CliRunner

import regionsql
from regionsql.cli import app
from regionsql.ingest import side_facts
from regionsql.search.described import has_keyword, says
from regionsql.web.searches import answer

NOON = datetime(2017, 7, 14, 12)


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "photos").mkdir()
    return made


@pytest.fixture
def no_analysis(monkeypatch):
    """Call it to forbid any from then on."""
    return lambda: monkeypatch.setattr("regionsql.udfs.analysis.analyze", None)


def test_which_source_counts(db, folder):
    embedded = xmp('xmp:Rating="1" photoshop:City="Oslo"', array("dc:subject", "embedded")).encode()
    fix = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (10, 0, 0), GPS.GPSLongitudeRef: "E", GPS.GPSLongitude: (20, 0, 0)}
    photo(folder / "exif.jpg", 1, exif=exif(own={Base.DateTimeOriginal: "2001:01:01 00:00:00"}, gps=fix))
    for seed, name in enumerate(("side.jpg", "pair.jpg", "google.jpg", "plain.jpg"), 2):
        photo(folder / name, seed, xmp=embedded * (name in ("side.jpg", "pair.jpg")))
    write(folder / "pair.dng", dng())
    for name, text in {
        "exif.xmp": LIGHTROOM,
        "side.jpg.xmp": DARKTABLE,
        "side_01.jpg.xmp": keyworded("version"),
        "pair.xmp": LIGHTROOM,
        "google.jpg.supplemental-metadata.json": takeout(latitude=1.5, longitude=2.5),
        "plain.json": takeout(),
    }.items():
        write(folder / name, text)
    report = ingest(db, folder)
    assert (counts(report), report.warnings) == ({"added": 6, "skipped": 1}, {})
    facts, places = by_name(db, "xmp"), by_name(db, "(taken_at, gps_lon, gps_lat)")
    assert facts["exif.jpg"] == facts["pair.dng"] == LIGHTROOM_SAYS
    assert facts["pair.jpg"] == LIGHTROOM_SAYS | {"keywords": ["embedded"], "rating": 1, "city": "Oslo"}
    assert [facts["side.jpg"][name] for name in ("keywords", "rating", "city")] == [
        ["animals", "fox", "version"],
        -1,
        "Oslo",
    ]
    assert facts["google.jpg"] is facts["plain.jpg"] is None
    assert (places["exif.jpg"], places["google.jpg"]) == ((datetime(2001, 1, 1), 20, 10), (NOON, 2.5, 1.5))
    assert (places["plain.jpg"], db.check()) == ((None, None, None), [])


def test_a_side_file_is_a_change_that_costs_nothing(db, folder, toy, no_analysis):
    photo(folder / "a.jpg", xmp=keyworded("embedded").encode())
    photo(folder / "b.jpg", 1)
    ingest(db, folder)
    db.embed()
    db.execute("""ALTER TABLE images ADD COLUMN note VARCHAR DEFAULT 'mine';
        CREATE TABLE albums (cover BIGINT REFERENCES images); INSERT INTO albums VALUES (1)""")
    before = dump(db)
    no_analysis()
    for text, keywords, date in (
        (DARKTABLE, ["animals", "fox"], datetime(2020, 2, 29, 8, 0, 1)),
        (keyworded("one"), ["one"], None),
        (keyworded("two"), ["two"], None),
        (keyworded(), [], None),
        (None, ["embedded"], None),
    ):
        write(folder / "a.xmp", text) if text else (folder / "a.xmp").unlink()
        assert counts(ingest(db, folder)) == {"updated": 1, "unchanged": 1}
        assert by_name(db, "(xmp.keywords, taken_at)")["a.jpg"] == (keywords, date)
        assert counts(ingest(db, folder)) == {"unchanged": 2}
    assert (dump(db), column(db, "FROM albums"), db.check()) == (before, [1], [])


def test_what_the_user_wrote_stays(db, folder):
    photo(folder / "a.jpg")
    write(folder / "a.xmp", LIGHTROOM)
    ingest(db, folder)
    db.execute(
        "UPDATE images SET taken_at = '1980-01-01', gps_lon = NULL, gps_lat = NULL, xmp = struct_update(xmp, rating := 5)"
    )
    write(folder / "a.xmp", LIGHTROOM.replace("Zürich", "Bern").replace("47,", "46,").replace('"4"', '"2"'))
    ingest(db, folder)
    mine = "(year(taken_at), gps_lat, xmp.rating, xmp.city)"
    assert by_name(db, mine) == {"a.jpg": (1980, None, 5, "Bern")}
    (folder / "a.xmp").unlink()
    ingest(db, folder)
    assert by_name(db, mine) == {"a.jpg": (1980, None, 5, None)}


def test_a_constraint_costs_only_its_photo(db, folder):
    for seed, name in enumerate("ab"):
        photo(folder / f"{name}.jpg", seed)
    ingest(db, folder)
    db.execute("CREATE UNIQUE INDEX one_a_day ON images (taken_at)")
    for name in "ab":
        write(folder / f"{name}.jpg.json", takeout())
    report = ingest(db, folder)
    assert (counts(report), by_name(db, "taken_at")) == ({"updated": 1, "unchanged": 1}, {"a.jpg": NOON, "b.jpg": None})
    assert "a constraint of yours" in report.warnings[str(folder / "b.jpg")]


def test_copies_moves_and_edits(db, folder):
    original = photo(folder / "1" / "a.jpg")
    time = write(folder / "1" / "a.xmp", keyworded("one")).stat().st_mtime_ns
    ingest(db, folder)
    for name in "23":
        shutil.copytree(folder / "1", folder / name)
    os.utime(write(folder / "2" / "a.xmp", keyworded("two")), ns=(time, time))
    (folder / "3" / "a.xmp").unlink()
    listed = "SELECT xmp.keywords FROM images ORDER BY image_id"
    assert (counts(ingest(db, folder)), column(db, listed)) == ({"added": 2, "unchanged": 1}, [["one"], ["two"], None])
    (folder / "2").rename(folder / "4")
    assert (counts(ingest(db, folder)), column(db, listed)) == ({"moved": 1, "unchanged": 2}, [["one"], ["two"], None])
    photo(original, xmp=xmp('photoshop:City="Oslo"').encode())
    assert counts(ingest(db, folder)) == {"updated": 1, "unchanged": 2}
    for rescan in (False, True):
        ingest(db, folder, rescan=rescan)
        assert one(db, "SELECT (xmp.keywords, xmp.city) FROM images WHERE image_id = 1") == (["one"], "Oslo")


def test_a_file_that_is_named_alone_has_its_side_files(db, folder):
    file = photo(folder / "a.jpg")
    write(folder / "a.xmp", keyworded("one"))
    assert (counts(ingest(db, file)), by_name(db)) == ({"added": 1}, {"a.jpg": ["one"]})
    for source in (folder, folder / "*.jpg", folder / "*"):
        assert counts(ingest(db, source)) == {"unchanged": 1}


def test_a_damaged_side_file_is_named_until_it_is_mended(db, folder):
    file = photo(folder / "a.jpg", xmp=keyworded("embedded").encode())
    write(folder / "a.xmp", LIGHTROOM[:900])
    write(folder / "a.jpg.json", takeout())
    for expected in ({"added": 1}, {"unchanged": 1}):
        report = ingest(db, folder)
        assert (counts(report), by_name(db, "(xmp.keywords, taken_at)")) == (expected, {"a.jpg": (["embedded"], NOON)})
        assert "a.xmp was not read: is not valid XML" in report.warnings[str(file)]
    write(folder / "a.xmp", LIGHTROOM)
    report = ingest(db, folder)
    assert (counts(report), report.warnings, by_name(db, "xmp")) == ({"updated": 1}, {}, {"a.jpg": LIGHTROOM_SAYS})
    # One that cannot be opened says nothing of what it holds.
    (folder / "a.xmp").unlink()
    (folder / "a.xmp").symlink_to(folder / "unplugged" / "a.xmp")
    assert "a.xmp was not read" in ingest(db, folder).warnings[str(file)]
    assert by_name(db, "xmp") == {"a.jpg": LIGHTROOM_SAYS}


def test_an_unchanged_folder_opens_nothing(db, folder, monkeypatch):
    photo(folder / "a.jpg")
    for name in ("a.xmp", "a.json", "b.jpg.json"):
        write(folder / name, LIGHTROOM)
    ingest(db, folder)
    looked_at, version = [], side_facts._version
    monkeypatch.setattr("regionsql.metadata.reading.binary_file", None)
    monkeypatch.setattr("regionsql.ingest.side_facts._version", lambda file: looked_at.append(file) or version(file))
    report = ingest(db, folder)
    assert (counts(report), report.warnings, len(looked_at)) == ({"unchanged": 1, "skipped": 2}, {}, 1)


def test_blobs_rows_and_a_library_from_before(folder, tmp_path, no_analysis):
    content = encoded(random_scene(5), "JPEG", xmp=LIGHTROOM.encode())
    pq.write_table(pa.table({"image": [{"bytes": content, "path": "row.jpg"}]}), tmp_path / "set.parquet")
    photo(folder / "inside.jpg", 1, xmp=LIGHTROOM.encode())
    photo(folder / "beside.jpg", 2)
    photo(folder / "plain.jpg", 3)
    write(folder / "beside.xmp", LIGHTROOM)
    with regionsql.connect(path := unpacked(2, tmp_path), read_only=True) as db:
        assert (
            answer(db, None, {"view": "browse", "filters": {"says": "lake", "keyword": "a", "rating": "1"}})["cards"]
            == []
        )
    with regionsql.connect(path) as db:
        sources = [pa.table({"name": ["blob"], "content": [content]}), tmp_path / "set.parquet", folder]
        assert [ingest(db, source).added for source in sources] == [1, 1, 3]
        said = "SELECT xmp, taken_at, gps_lat FROM images ORDER BY image_id"
        before = db.execute(said).fetchall()
        assert [row[0] for row in before] == [None, None, *[LIGHTROOM_SAYS] * 4, None]
        db.execute("UPDATE images SET xmp = NULL, xmp_stamp = NULL, taken_at = NULL, gps_lon = NULL, gps_lat = NULL")
        no_analysis()
        assert [counts(ingest(db, source)) for source in sources] == [{"updated": 1}] * 2 + [
            {"updated": 2, "unchanged": 1}
        ]
        assert db.execute(said).fetchall() == before
        assert [ingest(db, source).updated for source in sources] == [0] * 3


def test_a_column_of_the_users_may_have_the_name(folder, tmp_path):
    with duckdb.connect(path := unpacked(2, tmp_path)) as connection:
        connection.execute("ALTER TABLE images ADD COLUMN xmp VARCHAR DEFAULT 'mine'")
    photo(folder / "a.jpg")
    write(folder / "a.xmp", keyworded("one"))
    with regionsql.connect(path) as db:
        ingest(db, folder)
        assert by_name(db, "(xmp, regionsql_xmp.keywords)")["a.jpg"] == ("mine", ["one"])
        assert len(answer(db, None, {"view": "find", "q": "one"})["cards"]) == 1


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    """The path of a library whose images 1 to 4 are these, and 5 one that says nothing."""
    folder = tmp_path_factory.mktemp("described")
    for seed, text in enumerate(
        (LIGHTROOM, DARKTABLE, keyworded("Lakes", "red", "東京タワー", rating=5), keyworded("it's (c++)"))
    ):
        write(photo(folder / f"{seed}.jpg", seed).with_suffix(".xmp"), text)
    photo(folder / "4.jpg", 4)
    with regionsql.connect(folder / "a.duckdb") as db:
        ingest(db, folder)
    return folder / "a.duckdb"


def test_merge_export_and_check_know_the_columns(described, db, tmp_path):
    with regionsql.connect(described, read_only=True) as source:
        rows = source.execute(listed := "SELECT xmp, xmp_stamp FROM images ORDER BY path").fetchall()
        db.merge(source.export(tmp_path / "whole"))
    assert (db.execute(listed).fetchall(), db.check()) == (rows, [])
    assert ingest(db, described.parent).unchanged == 5
    db.execute("UPDATE images SET xmp = struct_update(xmp, rating := 7) WHERE image_id = 2")
    assert db.check() == ["images whose rating is not from -1 to 5 (1): 2"]


def test_a_gallery_tells_only_what_is_asked_for(described, tmp_path):
    with regionsql.connect(described, read_only=True) as db:
        for query, told in {
            "FROM images": [],
            "SELECT image_id, xmp FROM images": [],
            "SELECT image_id, xmp.* FROM images": ["Ana Ruiz"],
            "SELECT image_id, xmp.city FROM images": ["Zürich"],
        }.items():
            page = db.export(tmp_path / "a.html", query, overwrite=True).read_text("utf-8")
            assert [each for each in ("Zürich", "Ana Ruiz", "Schweiz", "47.37", "xmp_stamp") if each in page] == told


def test_the_search_box_and_the_filters(described):
    with regionsql.connect(described, read_only=True) as db:

        def found(**ask):
            return [
                card["image_id"]
                for card in answer(db, None, {"view": "find" if "q" in ask else "browse", **ask})["cards"]
            ]

        for text, ids in {
            "LAKE": [1, 3],
            "zurich, swan": [1],
            "ake": [],
            "東京": [3],
            "it's (c++)": [4],
            "darktable": [],
        }.items():
            assert found(q=text) == found(filters={"says": text}) == ids
        assert answer(db, None, {"view": "find", "q": "red"})["readings"] == ["color", "said", "name"]
        assert found(filters={"keyword": " lake"}) == [1]
        assert [found(filters={"rating": each}) for each in ("4", 0, "-1")] == [[1, 3], [1, 3, 4, 5], [2]]
        assert set(found(q="blue", filters={"keyword": "fox"})) == {2}
        with pytest.raises(regionsql.ArgumentError, match="a rating is 0 to 5"):
            found(filters={"rating": "1 OR true"})
        sql = answer(db, None, {"view": "find", "q": "lake", "filters": {"keyword": "red"}})["sql"]
    assert [row[0] for row in stock_shell(described, sql)] == ["3"]


def test_accents_do_not_count_but_other_letters_do():
    def is_found(asked, keyword):
        xmp = f"{{keywords: ['{keyword}'], caption: '', creator: '', city: '', rights: ''}}"
        return set(duckdb.execute(f"SELECT {says(xmp, asked)}, {has_keyword(xmp, asked)}").fetchone())

    alike = {
        "lodz": "Łódź",
        "STRASSE": "Straße",
        "o'brien": "O\u2019Brien",
        "hue": "Huế",
        "ハ\u309aン": "パン",
        "서울": "서울",
    }
    assert [is_found(*each) for each in alike.items()] == [{True}] * 6
    assert [is_found(*each) for each in {"バン": "パン", "काल": "कल", "कल": "कला", "ปา": "ป่า"}.items()] == [{False}] * 4


def test_the_commands_search(described):
    def found(*arguments):
        done = CliRunner().invoke(
            app, ["search", str(described), *arguments, "--format", "json"], catch_exceptions=False
        )
        return [row["image_id"] for row in json.loads(done.stdout)]

    assert found("lake") == found("--text", "lake") == found("text:lake") == found("--says", "lake") == [3, 1]
    assert found("--keyword", "lake", "--keyword", "places") == found("lake", "--where", "image_id < 3") == [1]
    assert (
        found("--rating", "-1")
        == found("--scene", "1", "--keyword", "fox")
        == found("--want", "red", "--says", "fox")
        == [2]
    )
    assert set(found("red", "--rating", "5")) == {3}
    with pytest.raises(regionsql.ArgumentError, match="unknown color"):
        found("nothing")


def test_the_page(described, context):
    with serving(described) as address:
        (page := context.new_page()).goto(address)
        shows(page, [1, 2, 3, 4, 5], "image")
        page.get_by_role("searchbox").fill("lake")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Photos that say “lake”")).to_be_visible()
        shows(page, [1, 3], "image")
        click(page, "View 0.jpg")
        for text in ("Boats & <b>swans", "Lake, Places, Schweiz", "4 stars", "Ana Ruiz; Bo Li", "Zürich", "© Ana"):
            expect(page.locator("#viewer dl")).to_contain_text(text)
        click(page, "Close")
        page.locator("#filters summary").click()
        page.get_by_label("Rating").select_option("5 stars")
        shows(page, [3], "image")
        expect(page.locator("#filters summary")).to_contain_text("5 stars")
