"""Making embeddings and keeping them up, with a toy for a model."""

import shutil

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import BLUE, GREEN, RED, bands, column, encoded, one, save, scenes
from test_rasters import geotiff
from toy_model import by_color

import regionsql
from regionsql import ModelError, Text
from regionsql.udfs.meaning import hub, model, words

ROWS = "SELECT region_id, image_id, label, adcs FROM regions ORDER BY 1"


@pytest.fixture
def folder(tmp_path):
    save(bands(BLUE, GREEN), tmp_path / "in" / "meadow.png")
    save(bands(RED, BLUE), tmp_path / "in" / "flag.png")
    return tmp_path / "in"


def subjects(db, name):
    return column(
        db, "SELECT subject FROM regions JOIN images USING (image_id) WHERE path LIKE ? ORDER BY cy", [f"%{name}"]
    )


def test_the_vocabulary():
    assert len(words.vocabulary()) >= 1000
    assert all(word == " ".join(word.lower().split()) for word in words.vocabulary())
    assert not {"man", "woman", "child", "muslim", "nun", "patient", "wheelchair"} & set(words.vocabulary())


def test_it_fills_in_once_and_keeps_ids_and_foreign_keys(db, toy, folder):
    db.ingest(folder, workers=0)
    db.execute("CREATE TABLE notes (region_id BIGINT REFERENCES regions); INSERT INTO notes VALUES (1), (3)")
    before, report = db.execute(ROWS).fetchall(), db.embed()
    assert (report.images, report.regions, report.unembedded) == (2, 4, 0)
    assert db.execute(ROWS).fetchall() == before and column(db, "FROM notes") == [1, 3]
    assert [subjects(db, "flag.png")[0], subjects(db, "meadow.png")[1]] == ["person", "grass"]
    assert (db.embed().images, toy.seen, db.check()) == (0, 2, [])
    assert db.info()["model"] == hub.DEFAULT_MODEL


def test_a_table_with_a_foreign_key_keeps_all_that_belongs_to_it(db, toy, folder):
    db.ingest(folder, workers=0)
    db.execute(
        """CREATE SCHEMA mine; CREATE SEQUENCE numbers; CREATE SEQUENCE mine."Spare ones" START 7;
        CREATE TABLE "Übersicht" (n INTEGER PRIMARY KEY DEFAULT nextval('numbers'), part BIGINT REFERENCES REGIONS);
        CREATE TABLE "übersicht" (n INTEGER REFERENCES "ÜBERSICHT");
        ALTER SEQUENCE numbers OWNED BY "Übersicht"; ALTER SEQUENCE mine."Spare ones" OWNED BY main."Übersicht";
        CREATE INDEX parts ON "Übersicht" (part); COMMENT ON INDEX parts IS 'Quick'; COMMENT ON SEQUENCE numbers IS 'Mine';
        INSERT INTO "Übersicht" (part) VALUES (1), (3); INSERT INTO "übersicht" VALUES (2)"""
    )
    catalog = """SELECT sql, comment FROM duckdb_tables() WHERE NOT temporary UNION SELECT sql, comment FROM duckdb_indexes()
        UNION SELECT sql, comment FROM duckdb_sequences() ORDER BY 1"""
    before = db.execute(catalog).fetchall()
    db.embed()
    assert db.execute(catalog).fetchall() == before and column(db, 'FROM "übersicht"') == [2]
    assert column(db, 'INSERT INTO "Übersicht" (part) VALUES (2); FROM "Übersicht"') == [1, 2, 3]
    assert not column(db, 'DROP TABLE "übersicht"; DROP TABLE "Übersicht"; FROM duckdb_sequences()')


def test_later_ingests_keep_it_up(db, toy, folder, tmp_path):
    db.ingest(folder, workers=0)
    db.embed()
    shutil.copy(folder / "flag.png", folder / "copy.png")
    (folder / "meadow.png").rename(folder / "moved.png")
    assert (db.ingest(folder, workers=0).unembedded, toy.seen) == (0, 2)
    shutil.copy(save(bands(GREEN, RED), folder / "new.png"), folder / "new again.png")
    assert (db.ingest(folder, workers=0).unembedded, toy.seen) == (0, 3)
    save(bands(RED, GREEN), folder / "moved.png")
    db.ingest(folder, workers=0)
    db.ingest(pa.table({"name": ["blob"], "bytes": [encoded(bands(RED, GREEN, noise=1))]}), workers=0)
    db.ingest(geotiff(tmp_path / "survey.tif", bands(GREEN, size=(600, 1100))), workers=0)
    assert subjects(db, "moved.png") == subjects(db, "blob") == ["person", "grass"]
    assert subjects(db, "survey.tif") == ["grass"] * one(db, "SELECT count(tile_x) FROM images") != []
    assert (db.info()["unembedded"], db.check()) == (0, [])


def test_a_new_mask_is_embedded_again(db, toy, folder):
    halves = np.repeat([1, 2], 60)[:, None].repeat(160, axis=1)
    db.ingest(folder / "meadow.png", masks={"meadow": halves}, workers=0)
    db.embed()
    halves[:70] = 1
    db.ingest(folder / "meadow.png", masks={"meadow": halves}, workers=0)
    assert (toy.seen, db.info()["unembedded"]) == (2, 0)


def test_a_file_out_of_reach_is_left_counted_and_never_found(db, toy, folder, caplog):
    db.ingest(folder, workers=0)
    away = (folder / "flag.png").rename(folder.parent / "away.png")
    report = db.embed()
    assert (list(report.left), report.unembedded) == ([str(folder / "flag.png")], 2)
    for results in (
        db.similar_regions(Text("sky")),
        db.similar_regions(3),
        db.compose([Text("sky")]),
        db.similar_images(2),
    ):
        assert ({row.image_id for row in results}, results.unembedded) == ({2}, 2)
    assert "2 regions have no embedding yet" in caplog.text
    assert column(db, "SELECT image_id FROM similar_regions(3)") == [2, 2]
    assert len(db.similar_regions(1)) == 4, "an example that has none is searched for by its looks"
    away.rename(folder / "flag.png")
    assert (db.embed().images, db.similar_regions(3).unembedded) == (1, 0)


def test_it_goes_on_where_it_was_stopped(db, tmp_path):
    db.ingest(scenes(tmp_path / "in", 20) and tmp_path / "in", workers=0)
    calls = []

    def halting(image, labels):
        calls.append(1)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return by_color(image, labels)

    with pytest.raises(KeyboardInterrupt):
        db.embed(halting)
    assert one(db, "SELECT count(scene_meaning) FROM images") == 8
    assert (db.embed(halting).images, db.check()) == (12, [])


def test_changing_the_model_is_explicit(db, toy, folder):
    db.ingest(folder, workers=0)
    db.embed()
    db.save_phrases("  Un  CIELO ")
    old = one(db, "SELECT region(1).meaning")
    with pytest.raises(ModelError, match="--replace"):
        db.embed(by_color)
    with pytest.raises(regionsql.ArgumentError, match="one row"):
        db.embed(lambda image, labels: [[1.0]] * 9, replace=True)
    assert one(db, "SELECT region(1).meaning") == old
    db.embed(by_color, replace=True)
    assert (one(db, "SELECT count(subject) FROM regions"), db.check()) == (0, [])
    with pytest.raises(regionsql.ArgumentError, match="two different models"):
        db.similar_regions(old)
    with pytest.raises(ModelError, match="knows no words"):
        db.similar_regions(Text("sky"))
    db.embed("another/model", replace=True)
    assert column(db, "SELECT text FROM phrases WHERE NOT in_vocabulary AND vector IS NOT NULL") == ["un cielo"]


def test_an_ingest_stands_where_the_model_is_not_at_hand(db, folder, monkeypatch, caplog):
    db.ingest(folder / "flag.png", workers=0)
    db.embed(by_color)
    monkeypatch.setattr(model, "_open", {})
    assert (db.ingest(folder, workers=0).unembedded, db.info()["images"]) == (2, 2)
    assert "pass it to db.embed" in caplog.text


def test_without_the_extra_it_says_what_to_install(db, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    with pytest.raises(ModelError, match=r"regionsql\[meaning\]"):
        db.embed()


def test_export_and_merge_carry_them(db, toy, folder, tmp_path):
    db.ingest(folder, workers=0)
    db.embed()
    db.save_phrases("cielo")
    db.export(tmp_path / "out")
    with regionsql.connect() as merged, regionsql.connect() as other:
        merged.merge(tmp_path / "out")
        assert merged.similar_regions(Text("cielo")).fetchall() == db.similar_regions(Text("cielo")).fetchall()
        assert (one(merged, "SELECT count(*) FROM phrases"), merged.check()) == (len(words.vocabulary()) + 1, [])
        other.embed(by_color)
        with pytest.raises(regionsql.LibraryError, match="--replace"):
            other.merge(tmp_path / "out")
        assert other.info()["images"] == 0


def test_check_finds_a_stray_embedding(db, toy, folder):
    db.ingest(folder, workers=0)
    db.embed()
    db.execute("UPDATE regions SET meaning = {model: 7, vector: meaning.vector, best: 0} WHERE region_id = 2")
    assert db.check() == ["regions whose embedding is malformed, or of another model (1): 2"]


def test_names_that_the_user_had_first(toy, tmp_path):
    from test_formats import unpacked

    with duckdb.connect(path := unpacked(1, tmp_path)) as old:
        old.execute("ALTER TABLE regions ADD COLUMN meaning VARCHAR DEFAULT 'mine'; CREATE MACRO phrase(x) AS 42")
    for read_only in (True, False):
        with regionsql.connect(path, read_only=read_only) as db:
            assert db.execute("SELECT DISTINCT meaning, phrase(1) FROM regions").fetchall() == [("mine", 42)]
    with regionsql.connect(path) as db:
        db.embed()
        for results in (db.similar_regions(Text("sky")), db.similar_regions(1), db.similar_images(1)):
            assert [row[0] for row in results] == column(db, results.sql) != []
