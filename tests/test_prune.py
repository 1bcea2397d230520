"""What prune removes, what it keeps, and what an ingest passes over."""

import shutil
import sys

import pytest
from helpers import cli, column, one, random_scene, run, save, scenes

import regionsql


@pytest.fixture(params=["recorded", "as format 1 left it"])
def drive(db, tmp_path, request):
    """Its photos all lie in subfolders."""
    root = tmp_path / "media" / "drive"
    scenes(root / "2020", 3)
    scenes(root / "2021", 2, start=3)
    db.ingest(root, workers=0)
    if request.param != "recorded":
        db.execute("DELETE FROM ingested_folders")
    return root


@pytest.mark.parametrize("ingest_first", [False, True])
@pytest.mark.parametrize("left", [None, "", ".keep", "NOT MOUNTED.txt"])
def test_an_absent_folder_goes_only_when_it_is_named(db, drive, left, ingest_first):
    shutil.rmtree(drive)
    if left is not None:
        drive.mkdir()
        (drive / left).touch()
    if ingest_first:
        assert db.ingest(drive).missing == 5
    pruned = db.prune(force=True)
    assert (pruned, len(pruned.kept)) == ([], 5)
    assert "name that folder" in pruned.kept[str(drive / "2020" / "000.png")]
    assert (len(db.prune(drive / "2021")), len(db.prune(drive)), db.info()["images"]) == (2, 3, 0)


def test_a_subfolder_that_was_deleted_goes_and_an_empty_mount_point_stays(db, drive):
    scenes(drive, 1, start=9)
    db.ingest(drive, workers=0)
    for name in ("2020", "2021"):
        shutil.rmtree(drive / name)
    (drive / "2020").mkdir()
    assert db.prune(drive) == [str(drive / "2021" / name) for name in ("003.png", "004.png")]


def test_a_photo_in_a_new_subfolder_is_spared_and_one_in_a_bin_is_not(db, drive):
    for old, new in (("000.png", "best/a.png"), ("001.png", "#recycle/001.png")):
        (drive / new).parent.mkdir()
        (drive / "2020" / old).rename(drive / new)
    pruned = db.prune()
    assert (pruned, list(pruned.kept)) == ([str(drive / "2020" / "001.png")], [str(drive / "2020" / "000.png")])
    assert (db.ingest(drive, workers=0).moved, db.image_id(drive / "best" / "a.png")) == (1, 1)


@pytest.mark.parametrize(
    "table",
    [
        "notes AS SELECT 1 AS Image_ID",
        "mine.notes AS SELECT '1' AS region_id",
        "notes AS SELECT [1] AS region_ids",
    ],
)
def test_an_image_that_a_table_points_at_goes_only_by_force(db, drive, table):
    db.execute(f"CREATE SCHEMA mine; CREATE TABLE {table}")
    first, second = (drive / "2020" / name for name in ("000.png", "001.png"))
    first.unlink(), second.unlink()
    pruned = db.prune()
    assert (pruned, "notes points at it" in pruned.kept[str(first)]) == ([str(second)], True)
    assert (db.prune(force=True), db.check()) == ([str(first)], [])


def test_the_command_lists_what_it_keeps_and_a_foreign_key_holds(db, drive):
    db.execute("CREATE TABLE notes (photo BIGINT REFERENCES images); INSERT INTO notes VALUES (1)").close()
    for name in ("000.png", "001.png"):
        (drive / "2020" / name).unlink()
    for options, cause in ((["--dry-run"], "notes points at it"), (["--force"], "foreign key")):
        done = cli("prune", db.path, *options)
        assert done.stdout == f"{drive / '2020' / '001.png'}\n"
        assert cause in done.stderr and "000.png" in done.stderr
    assert "no file under" in cli("prune", db.path, "typo").stderr


BINS = [
    "#recycle",
    "#snapshot",
    "@Recycle",
    "$Recycle.Bin",
    "@eaDir",
    "My Previews.lrdata",
    "a.photoslibrary/resources",
]


@pytest.mark.parametrize("route", ["folder", "pattern", "expanded", "children"])
def test_bins_and_caches_are_passed_over(db, tmp_path, route):
    root = tmp_path / "in"
    for seed, name in enumerate([*BINS, "Recycled", "trip"]):
        save(random_scene(seed), root / name / "x" / "a.jpg")
    sources = {
        "folder": root,
        "pattern": root / "**/*.jpg",
        "expanded": root.rglob("*.jpg"),
        "children": root.iterdir(),
    }
    db.ingest(sources[route], workers=0)
    assert sorted(column(db, "SELECT parse_path(path)[-3] FROM images")) == ["Recycled", "trip"]
    assert db.ingest(root / "#recycle", workers=0).added == 1


def test_rows_that_format_1_made_from_a_bin_are_missing(db, drive):
    scenes(drive / "#recycle", 1, start=9)
    db.ingest(drive / "#recycle", workers=0)
    db.execute("DELETE FROM ingested_folders")
    assert (db.ingest(drive).missing, db.prune()) == (1, [str(drive / "#recycle" / "009.png")])


@pytest.mark.parametrize("pattern", [False, True])
def test_exclusions_are_remembered(db, tmp_path, pattern):
    root = tmp_path / "in"
    for seed, name in enumerate(["a.png", "a_small.PNG", "Drafts/x/b.png", "[old]/c.png", "x/raw/d.png", "raw/e.png"]):
        save(random_scene(seed), root / name)
    source = root / "**/*.*" if pattern else root
    db.ingest(source, exclude=["*_small.png", "drafts/", "[old]", "x/raw"], workers=0)
    assert db.ingest(source, workers=0).added == 0
    assert column(db, "SELECT parse_filename(path) FROM images") == ["a.png", "e.png"]
    assert db.ingest(source, exclude=[], workers=0).added == 4


def test_a_scan_leaves_another_open_library_locked(db, tmp_path):
    scenes(tmp_path / "in", 1)
    with regionsql.connect(tmp_path / "in" / "other.library") as other:
        db.ingest(tmp_path / "in", workers=0)
        assert one(db, "SELECT count(*) FROM images") == 1
        assert "lock" in run(sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", other.path).stderr
