"""Names as they are, and folders that change."""

import csv
import io
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import cli, column, dump, encoded, one, random_scene, save, scenes
from PIL import Image

import regionsql
from regionsql.ingest import jobs


@pytest.fixture
def folder(db, tmp_path):
    scenes(tmp_path / "in", 4)
    db.ingest(tmp_path / "in", workers=0)
    return tmp_path / "in"


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that are analysed from here on."""
    names, perform = [], jobs._perform
    monkeypatch.setattr(jobs, "_perform", lambda job: names.append(job.entry.path.split("/")[-1]) or perform(job))
    return names


def ids(db):
    return dict(db.execute("SELECT parse_filename(path), image_id FROM images").fetchall())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
def test_any_name_works(db, tmp_path):
    names = [
        "a b.png",
        'it\'s "x".png',
        "[1]*?{}.png",
        "写真 é.png",
        "caf\udce9.png",
        "caf\\xe9.png",
        "line\nbreak.png",
        "-rf.png",
        "%s$1.png",
        "no suffix",
    ]
    (folder := tmp_path / "[a] \udcff").mkdir()
    for seed, name in enumerate(names):
        (folder / name).write_bytes(encoded(random_scene(seed)))
    assert db.ingest(folder).added == db.ingest(folder).unchanged == len(names)
    assert {db.file(each).name for each in column(db, "SELECT image_id FROM images")} == set(names)
    assert one(db, "SELECT sum(len(segment(path))) FROM images") == one(db, "SELECT count(*) FROM regions")
    assert Image.open(db.file(db.image_id(folder / "caf\udce9.png"))).size == (64, 48)


def test_what_is_passed_over(db, tmp_path):
    folder, picture = tmp_path / "in", encoded(random_scene(1))
    for name in ("a.PNG", ".hidden.png", "._a.PNG", ".cache/b.png", "@eaDir/c.png", "a.ovr"):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(picture)
    (folder / "notes.txt").write_text("BMW P3 ideas")
    os.mkfifo(folder / "pipe.jpg")
    (folder / "loop").symlink_to(folder)
    (folder / "self.png").symlink_to("nowhere")
    report = db.ingest(folder, workers=0)
    assert (report.added, report.skipped, report.failed) == (1, 8, 0)


def test_one_folder_by_any_route(db, folder, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(folder)
    for route in (".", "../in/", tmp_path / "link", [folder, folder / "000.png"], "*.png"):
        report = db.ingest(route)
        assert (report.added, report.unchanged) == (0, 4)


def test_a_rescan_opens_no_file(db, folder, monkeypatch):
    (folder / "bad.jpg").write_bytes(b"text")
    db.ingest(folder, workers=0)
    monkeypatch.setattr("pathlib.Path.open", None)
    report = db.ingest(folder, workers=0)
    assert (report.unchanged, report.failed) == (4, 1)


def test_a_changed_file_gets_new_ids_and_a_broken_one_keeps_its_rows(db, folder):
    before = ids(db)
    save(random_scene(50), folder / "003.png")
    good = (folder / "001.png").read_bytes()
    (folder / "001.png").write_bytes(b"ruined")
    report = db.ingest(folder, workers=0)
    assert (report.updated, report.failed, ids(db)) == (1, 1, before | {"003.png": 5})
    (folder / "001.png").write_bytes(good)
    assert (db.ingest(folder, workers=0).unchanged, one(db, "SELECT count(*) FROM ingest_errors"), db.check()) == (
        4,
        0,
        [],
    )


def test_touched_renamed_and_swapped_files_keep_their_ids(db, folder, analysed):
    before = ids(db)
    os.utime(folder / "000.png", (1, 1))
    for old, new in [("001.png", "x"), ("002.png", "001.png"), ("x", "002.png"), ("003.png", "new.png")]:
        (folder / old).rename(folder / new)
    report = db.ingest(folder, workers=0)
    assert (report.moved, report.unchanged, analysed) == (3, 1, [])
    assert ids(db) == {"000.png": 1, "001.png": before["002.png"], "002.png": before["001.png"], "new.png": 4}


def test_a_file_moved_over_another(db, folder):
    (folder / "001.png").replace(folder / "000.png")
    db.ingest(folder, workers=0)
    assert (ids(db), db.check()) == ({"000.png": 2, "002.png": 3, "003.png": 4}, [])


def test_copies_are_analysed_once_and_a_moved_collection_keeps_every_id(db, folder, tmp_path, analysed):
    save(random_scene(9), folder / "x.png")
    for old, new in [("x.png", "y.png"), ("000.png", "z.png"), ("000.png", "a.png")]:
        shutil.copy(folder / old, folder / new)
    assert (db.ingest(folder, workers=0).added, analysed) == (4, ["x.png"])
    assert one(db, "SELECT graph_dist(image(?).graph, image(1).graph)", [ids(db)["z.png"]]) == 0
    before, regions = ids(db), dump(db)["regions"]
    shutil.copytree(folder, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    shutil.rmtree(folder)
    assert db.ingest(tmp_path / "elsewhere", workers=0).moved == 8
    assert (ids(db), dump(db)["regions"], analysed, db.check()) == (before, regions, ["x.png"], [])


def test_a_collection_that_leaves_a_link_behind_has_moved(db, folder, tmp_path):
    before = ids(db)
    folder.rename(tmp_path / "big")
    folder.symlink_to(tmp_path / "big")
    save(random_scene(50), folder / "003.png")
    report = db.ingest(folder, workers=0)
    assert (report.moved, report.updated, report.unchanged, ids(db)) == (3, 1, 0, before | {"003.png": 5})
    assert column(db, "SELECT parse_filename(parse_dirpath(path)) FROM images") == ["big"] * 4


def test_a_pattern_works_as_its_folder_does(db, folder):
    (folder / "notes.txt").write_text("ideas")
    (folder / "001.png").unlink()
    report = db.ingest(folder / "*")
    assert (report.unchanged, report.missing, report.failed, report.skipped_suffixes) == (3, 1, 0, {".txt": 1})


def test_two_ingests_at_once_store_each_file_once(db, tmp_path):
    scenes(tmp_path / "in", 4)
    with ThreadPoolExecutor(2) as threads:
        added = threads.map(lambda cursor: cursor.ingest(tmp_path / "in", workers=0).added, [db.cursor(), db.cursor()])
    assert (sorted(added), db.check()) == ([0, 4], [])


def test_ingest_leaves_the_users_memory_limit(db, tmp_path):
    limit = "SELECT current_setting('memory_limit')"
    before = one(db.execute("SET memory_limit = '2GB'"), limit)
    db.ingest(scenes(tmp_path / "in", 1), workers=0)
    assert one(db, limit) == before


def test_prune_spares_a_renamed_file(db, folder):
    (folder / "new").mkdir()
    (folder / "001.png").rename(folder / "new" / "z.png")
    (folder / "002.png").unlink()
    assert db.prune() == [str(folder / "002.png")]
    assert (db.ingest(folder).moved, ids(db)["z.png"]) == (1, 2)


def test_an_unplugged_drive_costs_nothing(db, folder, tmp_path):
    before = dump(db)
    folder.rename(tmp_path / "away")
    assert db.prune() == []
    assert db.ingest(folder).missing == one(db, "SELECT count(*) FROM images WHERE missing") == 4
    assert db.show(1).size == (800, 600)
    (tmp_path / "away").rename(folder)
    assert db.prune() == []
    assert (db.ingest(folder).unchanged, dump(db)) == (4, before)


def test_prune(db, folder):
    (folder / "003.png").unlink()
    db.ingest(folder)
    db.close()
    assert cli("prune", db.path, "--dry-run").stdout == cli("prune", db.path).stdout == f"{folder / '003.png'}\n"
    assert cli("prune", db.path).stdout == ""
    with regionsql.connect(db.path) as again:
        again.ingest(scenes(folder, 1, 9), workers=0)
        assert (sorted(ids(again).values()), again.check()) == ([1, 2, 3, 5], [])


def test_settings_are_reused_and_not_mixed(db, tmp_path):
    first, second = scenes(tmp_path / "in", 2)
    db.ingest(first, segmenter="none", workers=0)
    with pytest.raises(regionsql.LibraryError, match=r"segmenter='none', not 'fcm'.*rebuild"):
        db.ingest(second, segmenter="fcm")
    assert db.ingest(second, workers=0).regions == 1


def test_a_name_stays_text_in_a_spreadsheet(db, tmp_path):
    names = ["=1+1", "+a", "-a", "@SUM(A1)", "\tx", "a\r=b", "plain"]
    query = "SELECT unnest([" + ", ".join(f"'{name}'" for name in names) + "]) AS name, -1 AS n"
    db.export(tmp_path / "out.csv", query)
    db.close()
    for text in (
        cli("sql", db.path, query, text=False).stdout.decode(),
        (tmp_path / "out.csv").read_bytes().decode("utf-8-sig"),
    ):
        assert list(csv.reader(io.StringIO(text, newline="")))[1:] == [
            [f"'{name}" if name[0] not in "ap" else name, "-1"] for name in names
        ]
