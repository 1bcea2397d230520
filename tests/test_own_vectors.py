"""Embeddings that the user has made, and plain vectors as queries."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import cli, column, equals_the_scan, one, scan, scenes, stock_shell
from things import one_square
from toy_model import by_color

import regionsql
from regionsql import ArgumentError, ModelError, Text
from regionsql.meaning import given, vector_rows

STORED = "SELECT region_id, meaning FROM regions UNION ALL SELECT -image_id, scene_meaning FROM images ORDER BY 1"


def vectors(ids, width=12):
    return np.array([np.random.default_rng(each).normal(size=width) for each in ids])


def rows(ids, key="region_id", width=12):
    return pa.table({key: ids, "vector": vectors(ids, width).tolist()})


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    with regionsql.connect(folder / "bare.duckdb") as db:
        db.ingest(scenes(folder / "in", 12), workers=0)
        db.detect(one_square)
    return folder / "bare.duckdb"


@pytest.fixture
def db(bare, tmp_path):
    with regionsql.connect(shutil.copy(bare, tmp_path / "own.duckdb")) as db:
        yield db


@pytest.fixture(scope="module")
def filled(bare):
    with regionsql.connect(shutil.copy(bare, bare.with_name("filled.duckdb"))) as db:
        db.embed(rows(column(db, "SELECT region_id FROM regions UNION SELECT region_id FROM objects")))
    shutil.copy(db.path, bare.with_name("plain.duckdb"))
    with regionsql.connect(db.path, read_only=True) as db:
        yield db


def test_every_kind_of_table_gives_the_same(db, tmp_path, monkeypatch):
    monkeypatch.setattr(given, "ROWS_AT_ONCE", 10)
    ids = column(db, "SELECT region_id FROM regions ORDER BY hash(region_id)")
    table, report = rows(ids), db.embed(rows(ids))
    assert (report.regions, report.unembedded, db.check()) == (len(ids), 12, [])
    wanted = db.execute(STORED).fetchall()
    frame = pd.DataFrame({"region_id": np.array(ids, float), "note": "[draft]", "emb": list(vectors(ids))})
    frame.to_csv(tmp_path / "numpy.csv")
    table.to_pandas().assign(vector=table["vector"].to_pylist()).to_csv(
        tmp_path / "lists.csv", sep=";", encoding="utf-8-sig", index=False
    )
    pd.DataFrame(vectors(ids)).assign(region_id=ids, score=0.5).to_csv(tmp_path / "wide.csv.gz")
    frame.to_json(tmp_path / "lines.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "array.json", orient="records")
    with (tmp_path / "lists.csv").open("a") as file:
        file.write(";\n;\n")
    texts = frame.assign(vector=[list(map(str, each)) for each in frame["emb"]]).drop(columns="emb")
    texts.rename(columns={"region_id": "Region Id"}).to_json(tmp_path / "texts.json", orient="records")
    frame.to_parquet(tmp_path / "frame.parquet")
    db.execute('CREATE TEMP TABLE mine AS SELECT region_id AS "Region_ID", vector::FLOAT[12] AS v FROM "table"')
    batched = pa.table({"region_id": ids, "v": vectors(ids)[:, None].tolist()})
    files = [file for file in tmp_path.iterdir() if "duckdb" not in file.name]
    for source in (frame, pl.from_arrow(table), batched, db.sql("FROM mine"), "FROM mine", *files):
        read = vector_rows.read_file(source) if vector_rows.is_file(source) else db._relation(source)
        [found] = vector_rows.batches(read)
        assert found.ids.tolist() == ids and np.allclose(found.vectors, vectors(ids), atol=1e-6), source
    for source in (frame, "FROM mine", tmp_path / "wide.csv.gz"):
        db.execute("UPDATE regions SET meaning = NULL; UPDATE images SET scene_meaning = NULL")
        db.embed(source)
        assert db.execute(STORED).fetchall() == wanted, source


@pytest.mark.parametrize(
    "text, message",
    [
        ('region_id,vector\n1,"[1, 2]"\n   \n2,"[3, 4]"\n', "one number of values"),
        ('My vectors,\nregion_id,vector\n1,"[1, 2]"\n', "and have My vectors.*first line"),
    ],
)
def test_a_csv_file_that_is_no_plain_table_is_told_so(modelled, tmp_path, text, message):
    (tmp_path / "odd.csv").write_text(text)
    with pytest.raises(ArgumentError, match=message):
        modelled.embed(tmp_path / "odd.csv", replace=True)


def test_an_image_gets_the_mean_of_its_regions_unless_it_was_given_a_vector(db):
    first, second = (column(db, f"SELECT region_id FROM regions WHERE image_id = {each}") for each in (1, 2))
    db.embed(rows([2], "image_id"))
    for direction in ([1.0] + [0] * 11, [0.0] * 11 + [1]):
        db.embed(pa.table({"region_id": first + second, "v": [direction] * len(first + second)}))
        assert one(db, "SELECT image(1).scene_meaning.vector") == [127 * each for each in direction]
    assert db.similar_images(vectors([2])[0], 1)[0].image_id == 2


@pytest.mark.parametrize(
    "sql, message",
    [
        ("SELECT 9999 AS region_id, [1, 2]", "1 id is not in this library, such as region_id 9999"),
        ("SELECT 13 AS image_id, [1, 2]", "such as image_id 13"),
        ("SELECT 1 AS region_id, [1, 2] FROM range(2)", "given more than once, such as region_id 1"),
        ("SELECT 1 AS region_id, [1, 'nan'::FLOAT]", "region_id 1 holds NaN"),
        ("SELECT 1 AS region_id, [1, NULL]", "region_id 1 holds NaN"),
        ("SELECT 1 AS region_id, '[0.1 0.2 ... 0.3]'", "no number"),
        ("SELECT 1 AS region_id, [0, 0]", "all zeros"),
        ("SELECT 1 AS region_id, NULL::FLOAT[]", "is NULL or empty"),
        ("SELECT 1 AS region_id, range(1, 99999)", "has over"),
        (
            "SELECT n AS region_id, range(1, n + 2) FROM range(1, 3) t(n)",
            "region_id 2 has 3 numbers, and those before it have 2",
        ),
        ("SELECT NULL AS region_id, [1, 2]", "NULL for its id"),
        ("SELECT 1.5 AS region_id, [1, 2]", "whole number, not 1.5"),
        ("SELECT 'a.jpg' AS path, [1, 2]", "need a column region_id or image_id"),
        ("SELECT 1 AS region_id, 2 AS n", "need a vector"),
        ("SELECT 1 AS region_id, [1] AS a, [2] AS b", "a and b could each be"),
        ("SELECT 1 AS region_id, [1] WHERE false", "no rows"),
        ("absent.parquet", "cannot read absent.parquet"),
    ],
)
def test_bad_rows_are_refused_and_cost_nothing(modelled, sql, message):
    before = modelled.execute(STORED).fetchall()
    with pytest.raises(ArgumentError, match=message):
        modelled.embed(sql, replace=True)
    assert modelled.execute(STORED).fetchall() == before


@pytest.fixture(scope="module")
def modelled(bare):
    with regionsql.connect(shutil.copy(bare, bare.with_name("modelled.duckdb"))) as db:
        db.embed(by_color)
        yield db


def test_models_do_not_mix(db):
    db.embed(by_color)
    with pytest.raises(ModelError, match="come from function by_color"):
        db.embed(rows([1], width=200))
    db.embed(rows([1]), name="mine", replace=True)
    db.embed(rows([2]))
    assert (db.info()["model"], one(db, "SELECT count(meaning) FROM regions")) == (
        "your vectors of 12 numbers by mine",
        2,
    )
    for other, options in [(rows([3], width=5), {}), (rows([3]), {"name": "theirs"}), (by_color, {})]:
        with pytest.raises(ModelError, match="come from your vectors"):
            db.embed(other, **options)
    for needs_model in (db.embed, lambda: db.embed(replace=True), lambda: db.similar_regions(Text("sky"))):
        with pytest.raises(ModelError, match="has no model"):
            needs_model()


def test_a_vector_goes_in_each_search(filled):
    [vector], thing = vectors([5]), one(filled, "SELECT max(region_id) FROM objects")
    for query in (vector, vector.tolist(), tuple(vector * 1e-30), vector.astype("f2")[None], pd.Series(vector)):
        found = filled.similar_regions(query, 5)
        assert found[0].region_id == 5 and found[0].distance < 1e-4
    equals_the_scan(filled, found)
    assert filled.similar_objects(vectors([thing])[0], 1)[0].region_id == thing
    assert filled.compose([vector])[0].region_ids == [5]
    scene = [float(each) for each in one(filled, "SELECT image(7).scene_meaning.vector")]
    assert filled.similar_images(scene, 1)[0].image_id == 7
    assert filled.similar_regions([vector, "red"], 200, unlike=vectors([6])[0])[-1].region_id != 5
    with pytest.raises(ArgumentError, match="not as many numbers"):
        filled.similar_regions([0.5, 1])
    with pytest.raises(ArgumentError, match="finite numbers"):
        filled.similar_regions(vector * np.nan)


@pytest.mark.parametrize("form", ["{}", "{}::FLOAT[12]", "?", "(SELECT {})"])
def test_a_list_in_sql_takes_the_fast_path(filled, form):
    [vector] = vectors([5])
    sql = f"SELECT region_id FROM regions ORDER BY meaning_dist(meaning, {form.format(vector.tolist())}) LIMIT 5"
    values = [vector] if form == "?" else None
    assert filled.explain(sql, values).rewritten
    found = column(filled, sql, values)
    assert found[0] == 5 and found == column(scan(filled), sql, values)
    if not values:
        assert stock_shell(filled.path.with_name("plain.duckdb"), sql) == [[str(each)] for each in found]


def test_a_table_of_queries_takes_the_fast_path(filled):
    queries = ", ".join(f"({each}, {vectors([each])[0].tolist()}::DOUBLE[])" for each in (3, 8))
    sql = f"""SELECT n, region_id FROM (VALUES {queries}) q(n, v),
        LATERAL (SELECT region_id FROM regions ORDER BY meaning_dist(meaning, q.v) LIMIT 1) ORDER BY n"""
    assert filled.explain(sql).rewritten and filled.execute(sql).fetchall() == [(3, 3), (8, 8)]


def test_lists_in_every_engine(engine):
    assert one(engine, "SELECT meaning_dist([1, 0], [0, 0.5]::FLOAT[2])") == pytest.approx(1)
    assert one(engine, "SELECT meaning_dist({model: 7, vector: [3, 4], best: NULL}, [0.6, 0.8])") < 1e-4
    assert one(engine, "SELECT meaning_dist([1, 2], NULL::FLOAT[])") is None
    for other, message in [
        ("[1, 2, 3]", "not as many numbers"),
        ("[0, 0]", "finite"),
        ("[1, NULL]", "finite"),
        ("[1, 'inf'::FLOAT]", "finite"),
    ]:
        with pytest.raises(Exception, match=message):
            one(engine, f"SELECT meaning_dist([1, 2], {other})")


def test_such_a_library_grows_exports_and_merges(db, tmp_path, caplog):
    db.embed(rows(column(db, "SELECT region_id FROM regions")))
    [new] = scenes(tmp_path / "more", 1, 50)
    assert db.ingest(new, workers=0).unembedded > 12 and not caplog.records
    assert db.similar_images(new, 1)[0].path == str(new) and db.similar_regions(new, box=(0, 0, 0.5, 0.5))
    with regionsql.connect() as merged:
        merged.merge(db.export(tmp_path / "out"))
        assert merged.check() == db.check() == []
        assert merged.similar_regions(vectors([5])[0], 1)[0].distance < 1e-4
        merged.embed(rows([1], width=3), replace=True)
        with pytest.raises(regionsql.RegionSQLError, match="embedded by your vectors of 12"):
            merged.merge(tmp_path / "out")


def test_the_commands(bare, tmp_path):
    library = shutil.copy(bare, tmp_path)
    rows([4, 5]).to_pandas().to_parquet(tmp_path / "mine.parquet")
    np.save(tmp_path / "query.npy", vectors([5]))
    assert "2 regions embedded" in cli("embed", library, "--vectors", tmp_path / "mine.parquet").stderr
    assert cli("search", library, tmp_path / "query.npy", "-k", "1").stdout.splitlines()[1].startswith("5,")
    assert "--vectors takes" in cli("embed", library, "--vectors", "some/model").stderr
