"""An ingest with no source goes over what the library knows."""

import shutil

import pytest
from helpers import column, encoded, random_scene, save, scenes
from test_archives import PHOTOS, pack
from test_urls import counts
from typer.testing import CliRunner

import regionsql
from regionsql.cli import app

pytest_plugins = ["stores"]


def test_folders_patterns_and_archives_are_gone_over_and_a_named_file_stays_alone(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(regionsql.ArgumentError, match="knows no folder"):
        db.ingest()
    scenes(tmp_path / "whole", 2, 10), scenes(tmp_path / "home", 2, 20), scenes(tmp_path / "[a] b", 1, 30)
    pack(tmp_path / "a.zip", {"a.png": PHOTOS["set/0.png"]})
    db.ingest("whole", exclude="*_small.png", workers=0)
    for source in ("home/020.png", "*b/0*.png", "a.zip"):
        db.ingest(source, workers=0)
    monkeypatch.chdir(tmp_path / "home")
    for seed, name in enumerate(["whole/new/a", "whole/b_small", "home/020", "[a] b/031", "[a] b/x", "loose"], 40):
        save(random_scene(seed), tmp_path / f"{name}.png")
    pack(tmp_path / "a.zip", {"a.png": PHOTOS["set/0.png"], "b.png": PHOTOS["set/1.png"]})
    (tmp_path / "whole" / "010.png").unlink()
    assert counts(db.ingest(workers=0)) == {"added": 3, "updated": 1, "unchanged": 3, "missing": 1}
    assert sorted(column(db, "SELECT parse_filename(path) FROM images")) == [
        f"{name}.png" for name in ("010", "011", "020", "030", "031", "a", "a", "b")
    ]


def test_a_folder_that_is_unplugged_or_pruned_is_no_error(db, tmp_path):
    for start, name in enumerate(("kept", "unplugged", "pruned")):
        db.ingest(scenes(tmp_path / name, 1, start)[0].parent, workers=0)
    shutil.rmtree(tmp_path / "unplugged"), shutil.rmtree(tmp_path / "pruned")
    db.prune(tmp_path / "pruned")
    assert counts(db.ingest(workers=0)) == {"unchanged": 1, "missing": 1}


def test_an_older_library_takes_no_more_of_a_folder_than_it_seems_to_have_been_given(db, tmp_path):
    db.ingest([scenes(tmp_path / "whole", 2)[0].parent, scenes(tmp_path / "home", 3, 10)[0]], workers=0)
    db.execute("DELETE FROM ingested_sources")
    scenes(tmp_path / "whole", 1, 5)
    report = db.ingest(workers=0)
    assert (counts(report), list(report.warnings)) == ({"added": 1, "unchanged": 3}, [str(tmp_path / "home")])


def test_the_command_goes_over_a_bucket_only_where_that_is_allowed(bucket, tmp_path):
    def ingest(library, *sources):
        return CliRunner().invoke(app, ["ingest", str(library), *sources, "--workers", "0"])

    assert isinstance(ingest(tmp_path / "a.duckdb").exception, regionsql.RegionSQLError)
    assert not (tmp_path / "a.duckdb").exists()
    bucket.put(PHOTOS)
    assert "4 added" in ingest(tmp_path / "a.duckdb", f"{bucket.url}/set/*.png").output
    bucket.put({"set/new.png": encoded(random_scene(8)), "other.png": encoded(random_scene(9))})
    assert "1 added, 4 unchanged" in ingest(tmp_path / "a.duckdb").output
    bucket.server.requests.clear()
    assert "regionsql allow" in ingest(shutil.copy(tmp_path / "a.duckdb", tmp_path / "b.duckdb")).output
    assert bucket.server.requests == []


def test_a_new_shard_is_taken_though_another_folder_holds_loose_images(db, tmp_path):
    photos = scenes(tmp_path / "photos", 1, 10)[0].parent
    pack(photos / "backup.zip", PHOTOS)
    pack(tmp_path / "shards" / "0.tar", {"a.png": PHOTOS["set/0.png"]})
    assert counts(db.ingest([photos, tmp_path / "shards"], workers=0)) == {"added": 2}
    pack(tmp_path / "shards" / "1.tar", {"b.png": PHOTOS["set/1.png"]})
    assert counts(db.ingest(workers=0)) == {"added": 1, "unchanged": 2}


def test_a_named_file_that_is_gone_is_missing_and_is_not_taken_for_a_folder(db, tmp_path):
    db.ingest(files := scenes(tmp_path / "home", 2), workers=0)
    files[0].unlink()
    assert counts(db.ingest(workers=0)) == {"unchanged": 1, "missing": 1}
    assert column(db, "SELECT path FROM ingested_folders") == [str(tmp_path / "home")]
