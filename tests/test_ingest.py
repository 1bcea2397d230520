import sys

import numpy as np
import pyarrow as pa
import pytest
from helpers import BLUE, GREEN, bands, column, dump, encoded, one, random_scene, run, save, scenes

import regionsql
from regionsql.ingest import writer


def test_rows_describe_the_picture(db, tmp_path):
    report = db.ingest(save(bands(BLUE, GREEN, GREEN, GREEN, size=(1200, 1600)), tmp_path / "a.png"))
    assert (report.added, report.regions, report.failed) == (1, 2, 0)
    assert db.execute("SELECT path, width, height FROM images").fetchall() == [(str(tmp_path / "a.png"), 1600, 1200)]
    assert db.execute("SELECT label, area, cy, ymin, color FROM regions ORDER BY 1").fetchall() == [
        (0, 0.75, 0.625, 0.25, "#3c8232"),
        (1, 0.25, 0.125, 0, "#5a96e6"),
    ]
    assert db.execute("SELECT src, dst, border FROM edges ORDER BY 1").fetchall() == [(1, 2, 1), (2, 1, 1)]
    labels = db.labels(1)
    assert labels.shape == (1200, 1600)
    assert (labels[:300] == 1).all() and (labels[300:] == 0).all()


def test_the_rows_do_not_depend_on_the_workers(photos, photo_library, db):
    db.ingest(photo_library.parent / "photos", workers=0)
    assert dump(db) == dump(photos)


@pytest.mark.parametrize("shape", [(1, 1, 3), (40, 40, 3), (40, 40), (1, 5000, 3), (90_000, 1)])
def test_odd_images_get_a_region(db, tmp_path, shape):
    db.ingest(save(np.full(shape, 77, np.uint8), tmp_path / "a.png"), workers=0)
    assert db.execute("SELECT area, color FROM regions").fetchall() == [(1, "#4d4d4d")]
    assert db.labels(1).shape == shape[:2]


def test_unreadable_files_are_listed_and_the_rest_goes_on(db, tmp_path):
    scenes(tmp_path / "in", 2)
    (tmp_path / "in" / "000b.jpg").write_bytes(b"")
    report = db.ingest(tmp_path / "in")
    assert (report.added, report.errors) == (2, {str(tmp_path / "in" / "000b.jpg"): "is empty"})
    assert dict(db.execute("SELECT path, reason FROM ingest_errors").fetchall()) == report.errors


def test_a_failed_commit_leaves_no_part_of_an_image(db, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("disk trouble")

    monkeypatch.setattr(writer.Writer, "_list_errors", fail)
    with pytest.raises(OSError, match="disk trouble"):
        db.ingest(scenes(tmp_path / "in", 2), workers=0)
    assert not any(dump(db).values())


def test_a_relation_of_blobs(db, tmp_path):
    files = scenes(tmp_path / "in", 40)
    relation = f"SELECT parse_filename(filename), content FROM read_blob('{tmp_path}/in/*')"
    assert db.ingest(db.sql(relation)).added == 40
    assert db.ingest(db.sql(relation)).unchanged == 40
    assert column(db, "SELECT path FROM images ORDER BY 1") == [file.name for file in files]


def test_an_arrow_table_of_blobs(db):
    picture = encoded(random_scene(1))
    report = db.ingest(pa.table({"data": [picture, None, picture], "name": ["a", "b", "c"]}), workers=0)
    assert (report.added, report.errors) == (2, {"b": "is empty"})
    assert db.ingest(pa.table({"name": ["a"], "data": [encoded(random_scene(2))]}), workers=0).updated == 1
    assert one(db, "SELECT count(DISTINCT content_hash) FROM images") == 2


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("absent", {}, "no such file or folder.*absent"),
        ("", {}, "takes paths"),
        (7, {}, "takes paths"),
        (".", {"segmenter": "magic"}, "magic"),
        (".", {"granularity": 0}, "granularity"),
        (".", {"workers": -1}, "workers"),
        (pa.table({"n": [1]}), {}, "blob column"),
        (pa.table({"name": ["a", "a"], "data": [b"1", b"2"]}), {"workers": 0}, "names must be unique"),
    ],
)
def test_bad_arguments_are_named(db, source, options, message):
    with pytest.raises(regionsql.ArgumentError, match=message):
        db.ingest(source, **options)


def test_a_read_only_library_refuses(photos):
    with pytest.raises(regionsql.LibraryError, match="read-only"):
        photos.ingest(".")


def test_a_script_needs_no_main_guard(tmp_path):
    scenes(tmp_path / "in", 3)
    (tmp_path / "in" / "random.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "script.py").write_text("import regionsql\nprint(regionsql.connect().ingest('.', progress=True).added)")
    done = run(sys.executable, tmp_path / "script.py", cwd=tmp_path / "in")
    assert done.stdout == "3\n", done.stderr
    assert "1 of 3 files" in done.stderr


def test_a_series_of_paths(db, tmp_path):
    import pandas as pd

    assert db.ingest(pd.Series([str(path) for path in scenes(tmp_path / "in", 2)]), workers=0).added == 2
