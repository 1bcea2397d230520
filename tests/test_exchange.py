import pyarrow.parquet as pq
import pytest
from helpers import cli, dump, one, random_scene, save, scenes

import regionsql


def library(path, files, **settings):
    with regionsql.connect(path) as db:
        db.ingest(files, workers=0, **settings)
    return path


def test_merged_parts_equal_one_ingest(db, tmp_path):
    files = scenes(tmp_path / "in", 9)
    (tmp_path / "in" / "bad.png").write_bytes(b"")
    with regionsql.connect(library(tmp_path / "b.duckdb", files[2:6])) as second:
        second.export(tmp_path / "b [1]")
    assert pq.read_table(tmp_path / "b [1]" / "images.parquet").num_rows == 4
    parts = [
        library(tmp_path / "a.duckdb", files[:3]),
        tmp_path / "b [1]",
        library(tmp_path / "c.duckdb", [*files[6:], tmp_path / "in" / "bad.png"]),
    ]
    with regionsql.connect(parts[0]):  # A part may be open in this process.
        report = db.merge(*parts)
    assert (report.added, report.unchanged, one(db, "SELECT count(*) FROM ingest_errors")) == (9, 1, 1)
    with regionsql.connect(library(tmp_path / "whole.duckdb", files)) as whole:
        assert dump(db) == dump(whole)
    assert db.ingest(tmp_path / "in").unchanged == 9


def test_a_refused_merge_changes_nothing(db, tmp_path):
    files = scenes(tmp_path / "in", 3)
    db.ingest(files[0], workers=0)
    before, good = dump(db), library(tmp_path / "good.duckdb", files[1])
    save(random_scene(99), files[0])
    for source, message in [
        (library(tmp_path / "fcm.duckdb", files[2], segmenter="fcm"), "made with segmenter='fcm', not 'ldqc'"),
        (library(tmp_path / "clash.duckdb", files[0]), "another image at .*000.png"),
        (tmp_path / "in", "not a regionsql export"),
        (tmp_path / "absent.duckdb", "no library at"),
        (db.path, "into itself"),
    ]:
        with pytest.raises(regionsql.RegionSQLError, match=message):
            db.merge(good, source)
        assert dump(db) == before


def test_export_overwrites_nothing(photos, tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    for destination in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(regionsql.ArgumentError, match="already exists"):
            photos.export(destination)
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]


def test_the_command_line(photos, photo_library, tmp_path):
    assert cli("export", photo_library, "out", cwd=tmp_path).returncode == 0
    assert "16 added" in cli("merge", "new.duckdb", "out", cwd=tmp_path).stderr
    with regionsql.connect(tmp_path / "new.duckdb") as db:
        assert dump(db) == dump(photos)
