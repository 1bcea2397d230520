"""A small ingest costs what it adds, whatever came before."""

import os
import shutil

import duckdb
import pytest
from helpers import BLUE, GREEN, RED, bands, column, dump, one, random_scene, save, scenes
from PIL import Image
from toy_model import by_color

import regionsql
from regionsql import LibraryError
from regionsql.ingest.files import walk
from regionsql.ingest.stored_files import stored_near
from regionsql.opening import files

USED_BLOCKS = "SELECT used_blocks FROM pragma_database_size()"


def striped(folder, seed):
    return save(bands(BLUE, GREEN, RED, size=(48, 64), noise=3, seed=seed), folder / f"{seed}.png")


@pytest.mark.parametrize("reopens", [False, True])
def test_the_file_grows_by_what_is_added(tmp_path, reopens):
    db, sizes = regionsql.connect(path := tmp_path / "a.duckdb"), []
    db.embed(by_color)
    for seed in range(16):
        (broken := tmp_path / f"broken {seed}.png").touch()
        photo = striped(tmp_path, seed) if seed % 4 < 3 else shutil.copy(tmp_path / "0.png", tmp_path / f"{seed}.png")
        assert db.ingest([photo, broken], workers=0).added == 1
        sizes.append((one(db, USED_BLOCKS), path.stat().st_size))
        if reopens:
            db.close()
            db = regionsql.connect(path)
    blocks, lengths = zip(*sizes, strict=True)
    assert blocks[-1] <= blocks[1] + 1 and max(lengths[4:]) <= max(lengths[:4]) + 600_000
    assert column(db, "SELECT image_id FROM previews") == list(range(1, 17))
    assert (one(db, "SELECT count(*) FROM ingest_errors"), db.info()["unembedded"], db.check()) == (16, 0, [])
    db.close()


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE edges ADD note VARCHAR DEFAULT 'new'; UPDATE edges SET note = 'mine'",
        "ALTER TABLE edges ADD rowid VARCHAR DEFAULT 'mine'",
        "CREATE UNIQUE INDEX pairs ON edges (src, dst)",
        "CREATE TRIGGER watch AFTER DELETE ON previews FOR EACH STATEMENT INSERT INTO deletions VALUES (1)",
        "DELETE FROM edges WHERE rowid > 1",
    ],
)
def test_older_rows_stay_as_they_are(tmp_path, change, monkeypatch, request):
    monkeypatch.setattr(files, "STORAGE_VERSION", "v2.0.0")  # Older files take no trigger.
    request.addfinalizer((db := regionsql.connect(tmp_path / "new.duckdb")).close)
    db.ingest(striped(tmp_path, 0), workers=0)
    db.execute(f"CREATE TABLE deletions (n INTEGER); {change}; CHECKPOINT")
    before = dump(db)
    assert db.ingest(striped(tmp_path, 1), workers=0).added == 1
    assert {table: [row for row in rows if row in before[table]] for table, rows in dump(db).items()} == before
    assert not column(db, "FROM deletions")


@pytest.mark.parametrize(
    "begin",
    [
        lambda db: db.begin(),
        lambda db: db.execute("BEGIN"),
        lambda db: db.execute(db.extract_statements("BEGIN")[0]),
        lambda db: db.executemany(query="BEGIN", parameters=[[]]),
        lambda db: db.cursor().execute("BEGIN"),
    ],
)
def test_a_transaction_is_seen_however_it_is_begun(db, tmp_path, begin):
    with begin(db), pytest.raises(LibraryError, match="commit or roll back"):
        db.ingest(striped(tmp_path, 0), workers=0)


def test_a_transaction_on_a_plain_connection_keeps_its_changes(db, tmp_path):
    db.ingest(striped(tmp_path, 0), workers=0)
    with duckdb.connect(db.path) as theirs:
        assert one(theirs.begin(), "SELECT count(*) FROM previews") == db.ingest(striped(tmp_path, 1), workers=0).added
        theirs.execute("UPDATE previews SET thumbnail = 'blurred'; DELETE FROM edges; COMMIT")
    assert column(db, "SELECT image_id FROM previews WHERE thumbnail = 'blurred'") == [1]
    assert column(db, "SELECT DISTINCT image_id FROM edges") == [2]


def test_rows_are_moved_again_once_a_transaction_has_ended(db, tmp_path):
    db.ingest(striped(tmp_path, 0), workers=0)
    db.begin().execute("ALTER TABLE previews ADD note VARCHAR").commit()
    db.ingest(striped(tmp_path, 1), workers=0)
    assert one(db, "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('previews')") == 1


def test_an_edit_is_followed_whatever_the_case_of_its_name(db, tmp_path):
    first = save(random_scene(3), tmp_path / "a" / "Straße.png")
    db.ingest(first, workers=0)
    Image.open(first).save(save(random_scene(0), tmp_path / "b" / "STRASSE.jpg"), quality=95)
    first.unlink()
    db.ingest(tmp_path / "b", workers=0)
    assert column(db, "SELECT parse_filename(path) FROM images") == ["STRASSE.jpg"]


def test_a_failed_transaction_on_duckdbs_default_connection_is_no_matter(db, tmp_path):
    db.execute("CREATE TABLE mine (region_id BIGINT)")
    with pytest.raises(duckdb.Error):
        duckdb.execute("BEGIN; SELECT error('mine')")
    try:
        assert db.ingest(striped(tmp_path, 0), workers=0).added == 1
    finally:
        duckdb.rollback()


def test_it_reads_only_the_files_that_bear_on_it(db, tmp_path):
    old = [save(random_scene(seed, (30 + 9 * seed, 64)), tmp_path / "old" / f"{seed}.png") for seed in range(6)]
    db.ingest(tmp_path / "old", workers=0)
    old[0].unlink()
    db.ingest(tmp_path / "old", workers=0)
    save(random_scene(9), tmp_path / "new" / "1.JPG")
    shutil.copy(old[2], tmp_path / "new" / "copy.png")
    assert list(stored_near(db._connection, walk([str(tmp_path / "new")]))) == list(map(os.fspath, old[:3]))
    assert len(stored_near(db._connection, walk([str(tmp_path / "old")]))) == 6


def test_what_was_set_aside_comes_back_in_another_folder(db, tmp_path):
    first, second = scenes(tmp_path / "in", 2)
    db.ingest(first, workers=0)
    db.tag([1], "mine", images=True)
    pixels = first.read_bytes()
    shutil.copy(second, first)
    assert db.ingest(first, workers=0).missing == 1
    (tmp_path / "elsewhere.png").write_bytes(pixels)
    db.ingest(tmp_path / "elsewhere.png", workers=0)
    assert one(db, "SELECT path FROM images WHERE image_id = 1") == str(tmp_path / "elsewhere.png")
