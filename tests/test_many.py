"""Several libraries that are open as one give what their merge gives."""

import io
import json
import os
import shutil
import signal
import sys
from functools import cache
from pathlib import Path
from subprocess import PIPE, Popen
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import duckdb
import numpy as np
import pytest
import several
import typer
from helpers import BLUE, GREEN, bands, column, equals_the_scan, one, run, save, scenes, serving
from rasterio import Affine
from several import Merged, picture
from test_first_values import killed
from test_formats import THEIRS, add, unpacked
from test_rasters import NORTH_UP, geotiff
from things import by_color

import regionsql
from regionsql import ArgumentError, LibraryError, Part, Text
from regionsql.cli import app
from regionsql.format.joined import SPAN
from regionsql.many import dispatch, front
from regionsql.web.sealed import open_sealed

pytestmark = pytest.mark.xdist_group("many")
REGION, IMAGE = 3 * SPAN + 2, 2 * SPAN + 2
TYPED = [
    "SELECT region_id, path, adcs_dist(adcs, palette('blue')) AS distance FROM regions JOIN images USING (image_id) ORDER BY 3, 1 LIMIT 9",
    "SELECT region_id FROM regions r WHERE area < 0.45 ORDER BY region_dist(r, region({region})), region_id LIMIT 7",
    "SELECT region_id FROM regions JOIN notes USING (region_id) ORDER BY adcs_dist(adcs, region({region}).adcs), region_id LIMIT 5",
    "SELECT region_id FROM objects ORDER BY meaning_dist(meaning, phrase('person')), region_id LIMIT 5",
    "SELECT region_id FROM regions WHERE adcs_dist(adcs, region({region}).adcs) < 0.1 ORDER BY 1",
    "SELECT image_id FROM images ORDER BY graph_dist(graph, image({image}).graph), image_id LIMIT 6",
    """SELECT a.region_id, b.region_id AS dst FROM regions a JOIN regions b USING (image_id) WHERE above(a, b)
    ORDER BY adcs_dist(a.adcs, palette('blue')) + adcs_dist(b.adcs, palette('green')), 1, 2 LIMIT 5""",
    """SELECT q.region_id AS query_id, r.region_id FROM regions q, LATERAL (
        SELECT region_id FROM regions r ORDER BY adcs_dist(r.adcs, q.adcs), region_id LIMIT 3) r ORDER BY ALL""",
]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return several.make(tmp_path_factory.mktemp("several"))


@pytest.fixture(scope="module")
def merged(paths, empty_file, tmp_path_factory):
    with Merged(paths, shutil.copy(empty_file, tmp_path_factory.mktemp("merged"))) as found:
        yield found


@pytest.fixture(scope="module")
def many(paths):
    with regionsql.connect(paths) as db:
        yield db


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as machines,
        distributed.Client(machines, set_as_default=False) as found,
    ):
        yield found


def searches(db, region, image):
    for query in (region, "yellow", Text("person"), [region, 1], db.file(image)):
        yield db.similar_regions(query, 9)
        yield db.similar_objects(query, 4, layer="detected")
    yield from (db.similar_regions(region, k, meaning=0, spectrum=0) for k in (1, 12))
    yield db.similar_regions(region, 9, per_image=1, unlike=[3], where="area < 0.45 AND stars IS NOT NULL")
    yield db.similar_regions(region, 3, where="distance > 0.01")
    yield db.similar_regions("blue", 3, where="tile_x IS NOT NULL")
    for query in (image, "green", Text("person"), [image, 1]):
        yield db.similar_images(query, 6)
    yield db.similar_images(image, 3, candidates=5)
    yield db.similar_regions_batch(k=3, other_images=True, where="area > 0.1")
    yield db.similar_regions_batch([region, 1], 4)
    yield db.compose({"a": "blue", "b": Part(region, where="area > 0.01")}, relations=["a touches b"], k=5)
    yield db.compose([Text("sky"), Text("person")], k=3, where="stars >= 0")
    yield db.compose(["green"], without=[Text("person")], k=7)


@cache
def answers_of(merged):
    return list(searches(merged.db, merged.region(REGION), merged.image(IMAGE)))


def search_alike(many, merged):
    """Gives the routes."""
    routes = set()
    for ours, expected in zip(searches(many, REGION, IMAGE), answers_of(merged), strict=True):
        assert ours.route != "full scan", ours.sql
        merged.agrees(ours, expected)
        routes.add(ours.route)
    return routes


def test_the_tables_are_those_of_the_merge(many, merged, paths):
    merged.has_the_tables_of(many)
    assert column(many, "SELECT DISTINCT library FROM images ORDER BY image_id") == [str(paths[n]) for n in (0, 2, 3)]
    assert one(many, "SELECT count(tile_frame.touching[1]) FROM regions") and one(many, "SELECT twice(3)") == 6
    facts, expected = many.info(), merged.db.info()
    assert (facts.pop("libraries"), facts.pop("bytes")) == (
        list(map(str, paths)),
        sum(each.stat().st_size for each in paths),
    )
    assert facts == {name: value for name, value in expected.items() if name not in ("path", "bytes")}
    assert many.check() == []
    assert Path(one(many, "SELECT current_setting('temp_directory')")).parent.stat().st_mode & 0o077 == 0


def test_every_search_is_that_of_the_merge(many, merged, toy, monkeypatch):
    monkeypatch.setattr("regionsql.index.distance.BLOCKS_FROM", 1)
    monkeypatch.setattr("regionsql.search.marks.SAMPLE", 20)
    assert {"sweep", "blocks"} <= search_alike(many, merged)
    assert equals_the_scan(many, many.similar_regions(REGION)).by_cue()[0]["color"] < 1e-3


def typed_alike(many, merged, queries):
    for sql in queries:
        ours = sql.format(region=REGION, image=IMAGE)
        assert (plan := many.explain(ours)).rewritten, plan
        merged.agrees(
            many.sql(ours), merged.db.sql(sql.format(region=merged.region(REGION), image=merged.image(IMAGE)))
        )


def test_typed_sql_is_rewritten(many, merged, toy):
    typed_alike(many, merged, TYPED)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT r.*, i.path FROM (SELECT region({region}) AS r, image({image}) AS i)",
        "SELECT o.*, r.label AS own FROM (SELECT object(region_id) AS o, region(region_id) AS r FROM objects) ORDER BY 1",
        "FROM similar_regions({region}, k := 7)",
        "FROM similar_images({image}, k := 7)",
        "SELECT region_id, band(r, 'red') AS red FROM regions r WHERE spectrum IS NOT NULL ORDER BY 1",
        "SELECT region_id FROM regions r WHERE shows(r, 'sky') ORDER BY 1",
        "SELECT a.region_id AS src, b.region_id AS dst FROM regions a, regions b WHERE touches(a, b) ORDER BY ALL",
    ],
)
def test_lookups(many, merged, toy, sql):
    theirs = sql.format(region=merged.region(REGION), image=merged.image(IMAGE))
    merged.agrees(many.sql(sql.format(region=REGION, image=IMAGE)), merged.db.sql(theirs))


def test_an_unknown_id_is_named(many):
    for wanted in (SPAN + 1, 3 * SPAN + 999, 7 * SPAN + 1, -1):
        with pytest.raises(ArgumentError, match=f"no region has the id {wanted}"):
            many.similar_regions(wanted)
        with pytest.raises(duckdb.Error, match=f"no image has the id {wanted}"):
            one(many, f"SELECT image({wanted})")
    assert one(many, "SELECT region(NULL)") is None


def test_analyses_are_those_of_the_merge(many, merged, toy, monkeypatch):
    monkeypatch.setattr("regionsql.analyze.classify.OTHERS", 10)
    ours, theirs = many.features(), merged.db.features()
    assert ours.ids.tolist() == merged.joined(theirs.ids.tolist(), "region_id") and np.array_equal(
        ours.matrix, theirs.matrix
    )
    merged.agrees(many.classify(), merged.db.classify())
    merged.agrees(many.near_duplicates(), merged.db.near_duplicates())
    kinds = "SELECT region_id, color_name(color) AS kind FROM regions"
    merged.agrees(many.dissolve(kinds), merged.db.dissolve(kinds))
    assert np.array_equal(many.labels(IMAGE), merged.db.labels(merged.image(IMAGE)))
    assert many.similar_objects("yellow", 9).sheet().width


def test_an_export_merges_to_the_same_rows(many, merged, paths, empty_file, tmp_path):
    with regionsql.connect(shutil.copy(empty_file, tmp_path)) as again:
        again.merge(many.export(tmp_path / "whole"))
        assert again.check() == [] and one(again, "SELECT twice(2)") == 4
        for sql in (
            "SELECT path, label, note FROM notes JOIN regions USING (region_id) JOIN images ON best_image_id = images.image_id",
            "SELECT path, stars, layer, object_mask FROM objects JOIN images USING (image_id)",
            "SELECT path, tag FROM region_tags JOIN images USING (image_id)",
            "FROM legend",
        ):
            assert again.sql(f"{sql} ORDER BY ALL").fetchall() == merged.db.sql(f"{sql} ORDER BY ALL").fetchall()
    coco = json.loads(many.export(tmp_path / "coco.json", format="coco", layer="detected").read_text())
    assert len(coco["annotations"]) == one(many, "SELECT count(*) FROM objects")
    assert str(paths[0]) not in many.export(tmp_path / "page.html", "FROM images LIMIT 2").read_text()
    with pytest.raises(ArgumentError, match="is the library itself"):
        many.export(paths[2], "FROM legend", format="csv", overwrite=True)


def test_nothing_is_written(many, tmp_path):
    for write in (lambda: many.tag([1], "x"), lambda: many.ingest(tmp_path), lambda: many.classify(save_as="x")):
        with pytest.raises(LibraryError, match="read-only"):
            write()
    for sql in (
        "CREATE TABLE x AS SELECT 1",
        "DELETE FROM images",
        "DELETE FROM _rq_library_0.images",
        "DROP VIEW regions",
    ):
        with pytest.raises(duckdb.Error, match="read-only"):
            many.execute(sql)
    with many.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE x AS SELECT ? AS region_id", [REGION])
        assert [row.region_id for row in cursor.similar_regions(1, where="region_id IN (FROM x)")] == [REGION]


def test_ids_stay_and_each_saved_index_serves(crowd_file, tmp_path, monkeypatch, index_work):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("regionsql.index.saved.SAVE_FROM", 1)
    files = [shutil.copy(crowd_file, tmp_path / f"{name}.duckdb") for name in "abc"]
    for file in files:
        with regionsql.connect(file) as db:
            db.execute("UPDATE images SET path = path || ?", [file.name])
        with regionsql.connect(file, read_only=True) as db:
            assert [db.similar_regions(1).route for _ in range(2)] == ["sweep", "blocks"]
    assert index_work["load area"] > 18_000
    index_work.clear()
    with regionsql.connect(files[:2]) as two, regionsql.connect(files) as three:
        assert [row.region_id for row in two.similar_regions(SPAN + 5, 2)] == [5, SPAN + 5]
        assert [row.region_id for row in three.similar_regions(SPAN + 5, 3)] == [5, SPAN + 5, 2 * SPAN + 5]
        assert equals_the_scan(three, three.similar_regions(2 * SPAN + 1007, 50)).route == "blocks"
        assert not index_work
        typed = "SELECT * FROM regions ORDER BY adcs_dist(adcs, palette('red')) LIMIT 6"
        for sql in (three.explain(typed).sql, f"SELECT region({SPAN + 5})", f"SELECT image({SPAN + 5})"):
            plan = three.execute(f"EXPLAIN (ANALYZE, FORMAT json) {sql}").fetchall()[0][1]
            assert "Index Scan" in plan and "Sequential Scan" not in plan
    monkeypatch.setattr(front, "make_front", None)
    with regionsql.connect(files) as again:
        assert one(again, "SELECT count(DISTINCT library) FROM images") == 3


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("copies")
    first, second = tmp_path / "first.duckdb", tmp_path / "second.duckdb"
    for seed in (0, 2, 4):
        save(picture(seed), tmp_path / "p" / f"{seed}.png")
    with regionsql.connect(first) as db:
        db.ingest(tmp_path / "p", workers=0), db.detect(by_color), db.tag([1], "old"), db.execute(several.THEIRS)
        db.execute("UPDATE images SET stars = NULL WHERE image_id = 2")
    with regionsql.connect(shutil.copy(first, second)) as db:
        db.ingest(save(picture(5), tmp_path / "p" / "1.png"), workers=0), db.detect(by_color)
        db.tag("SELECT region_id FROM objects", "new"), db.tag([2], "new", images=True)
        db.execute("UPDATE images SET stars = 9 WHERE stars IS NULL; INSERT INTO notes VALUES (2, 1, [3], 'more')")
    return [first, second]


@pytest.fixture
def copies(originals, tmp_path):
    """A library, and a copy of it that has gone on."""
    return [shutil.copy(each, tmp_path / each.name) for each in originals]


def test_an_image_in_two_libraries_counts_once(copies, empty_file, tmp_path, monkeypatch):
    monkeypatch.setattr("regionsql.index.distance.BLOCKS_FROM", 1)
    with regionsql.connect(copies) as many, Merged(copies, shutil.copy(empty_file, tmp_path)) as merged:
        assert column(many, "SELECT image_id FROM images ORDER BY 1") == [1, 2, 3, SPAN + 4]
        merged.has_the_tables_of(many)
        for route in ("sweep", "blocks"):
            merged.agrees(found := many.similar_regions(2), merged.db.similar_regions(2))
            assert found.route == route
        merged.agrees(many.similar_objects("yellow"), merged.db.similar_objects("yellow"))
        assert many.explain(TYPED[0]).rewritten
        with pytest.raises(ArgumentError, match="no region has the id"):
            many.similar_regions(SPAN + 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE images SET content_hash = 'other'", "second.duckdb holds another image at .*0.png"),
        ("UPDATE images SET stars = 77", "images.stars is .*'77'"),
        ("UPDATE objects SET layer = 'mine'", "objects of the layer 'mine' .* name that library first"),
        ("UPDATE regions SET cx = 0 WHERE region_id = 1", "holds something about a region"),
        (
            "UPDATE ingest_settings SET value = '2.0' WHERE name = 'granularity'",
            "second.duckdb was made with granularity=2.0",
        ),
        (
            "UPDATE meaning_model SET model = 2, name = 'two'",
            "second.duckdb is embedded by two, and .*first.duckdb by one",
        ),
        ("ALTER TABLE legend ADD COLUMN x INTEGER", "table legend of .*second.duckdb .* x INTEGER"),
        ("UPDATE regionsql_library SET format_version = 99", "second.duckdb has format 99"),
        (f"UPDATE regionsql_library SET next_region_id = {2 * SPAN}", "second.duckdb has ids of"),
        ("UPDATE images SET image_id = -3, path = 'own' WHERE image_id = 3", "second.duckdb has ids of"),
        ("ALTER TABLE images DROP COLUMN camera", "check each: .*camera"),
        ("DROP TABLE regionsql_library", "second.duckdb is a DuckDB database, but not"),
    ],
)
def test_libraries_that_do_not_compare_are_refused(copies, change, cause):
    for path, sql in zip(copies, ("SELECT 1", change), strict=True):
        with duckdb.connect(path) as connection:
            connection.execute(f"INSERT INTO meaning_model VALUES (1, 'one'); {sql}")
    with pytest.raises(LibraryError, match=cause):
        regionsql.connect(copies)
    duckdb.connect(copies[0]).close()  # Nothing is left open.


def test_older_formats_and_names_that_users_had_first(tmp_path):
    files = []
    for version, theirs in (
        (1, THEIRS),
        (2, "ALTER TABLE images ADD COLUMN library VARCHAR DEFAULT 'town'"),
        (1, THEIRS),
    ):
        files.append(unpacked(version, tmp_path).rename(tmp_path / f"{len(files)}.duckdb"))
        with duckdb.connect(files[-1]) as connection:
            connection.execute(f"UPDATE images SET path = path || {len(files)}; {theirs}")
    with regionsql.connect(files[2]) as db:  # Now it has regionsql_gps_lat and regionsql_former_paths.
        add(db, "new", save(picture(1), tmp_path / "new.png").read_bytes())
    before = [file.read_bytes() for file in files]
    with regionsql.connect(files) as many:
        assert many.execute(
            "SELECT user_gps_lat, user_library, library, stars FROM images WHERE image_id = 1"
        ).fetchall() == [("north", "town", str(files[0]), 3)]
        assert many.execute("FROM marks ORDER BY 1").fetchall() == [
            (3, 2, "east"),
            (2 * SPAN + 3, 2 * SPAN + 2, "east"),
        ]
        assert column(many, "FROM user_former_paths") == ["mine"]
        assert one(many, "SELECT count(*) FROM large WHERE image_id % ? < 3", [SPAN]) == 12
        for results in (many.similar_regions(SPAN + 3), many.similar_images("blue"), many.compose(["blue", "green"])):
            assert equals_the_scan(many, results).route != "full scan" and len(results) > 6
        assert many.check() == []
    assert [file.read_bytes() for file in files] == before


@pytest.mark.parametrize("held", [("east", "west east far"), ("west other", "west east far")])
def test_rasters_that_adjoin_meet_across_libraries(empty_file, tmp_path, held):
    """`other` lies where `east` does."""
    files = [shutil.copy(empty_file, tmp_path / f"{name}.duckdb") for name in "ab"]
    for name, x in {"west": 0, "east": 192, "other": 192, "far": 384}.items():
        geotiff(tmp_path / f"{name}.tif", bands(BLUE, GREEN, size=(64, 192)), NORTH_UP * Affine.translation(x, 0))
    for file, names in zip(files, held, strict=True):
        with regionsql.connect(file) as db:
            db.ingest([tmp_path / f"{name}.tif" for name in names.split()], tile_size=64, workers=0)
    with regionsql.connect(files) as many, Merged(files, shutil.copy(empty_file, tmp_path)) as merged:
        merged.has_the_tables_of(many)
        kinds = "SELECT region_id, color_name(color) AS kind FROM regions"
        merged.agrees(many.dissolve(kinds), merged.db.dissolve(kinds))
        assert one(many, "SELECT count(*) FROM edges WHERE src // $1 != dst // $1", [SPAN])


def test_what_names_no_libraries(paths, tmp_path):
    (tmp_path / "link.duckdb").symlink_to(paths[0])
    (tmp_path / "text.duckdb").write_text("a,b\n" * 9000)
    for names, error, cause in (
        ([], ArgumentError, "is empty"),
        ([paths[0], ":memory:"], ArgumentError, "by their paths"),
        ([paths[0], paths[1], paths[0]], ArgumentError, "lib1.duckdb is named twice"),
        ([paths[0], tmp_path / "link.duckdb"], ArgumentError, "named twice, the second time as .*link"),
        ([paths[0], tmp_path / "none.duckdb"], LibraryError, "there is no library at"),
        ([paths[0], tmp_path / "text.duckdb"], LibraryError, "cannot open .*text.duckdb"),
        ([paths[0], tmp_path], LibraryError, "is a folder"),
        (tmp_path / "*.db", LibraryError, "no library matches"),
    ):
        with pytest.raises(error, match=cause):
            regionsql.connect(names)
    with regionsql.connect(paths[0].with_name("lib*")) as db, regionsql.connect(tmp_path / "new[1].duckdb") as new:
        assert (db.paths, new.paths) == (paths, [tmp_path / "new[1].duckdb"])
    with regionsql.connect([paths[1]]) as empty:
        assert not empty.similar_regions("red") and not empty.compose(["red"])


def can_be_written(path):
    return not run(sys.executable, "-c", f"import duckdb; duckdb.connect({str(path)!r})").returncode


def test_libraries_that_are_open_already(empty_file, tmp_path, monkeypatch):
    files = [shutil.copy(empty_file, tmp_path / f"{name}.duckdb") for name in "ab"]
    with regionsql.connect(files[1]) as db:
        db.ingest(scenes(tmp_path / "p", 1), workers=0)
        with pytest.raises(LibraryError, match=r"has .*b\.duckdb open for writing"):
            regionsql.connect(files)
    holding = f"import duckdb, sys; db = duckdb.connect({str(files[1])!r}); print(flush=True); sys.stdin.read()"
    with Popen([sys.executable, "-c", holding], stdin=PIPE, stdout=PIPE) as other:
        other.stdout.readline()
        monkeypatch.setattr("regionsql.opening.files.LOCK_WAIT_SECONDS", 0)
        with pytest.raises(LibraryError, match=rf"b\.duckdb is locked by .*PID {other.pid}"):
            regionsql.connect(files)
    with regionsql.connect(files[0], read_only=True):
        with regionsql.connect(files) as many:
            regionsql.connect(files[1], read_only=True).close()
            assert not can_be_written(files[1]) and many.info()["images"] == 1
        assert not can_be_written(files[0])
    with regionsql.connect(files[1]) as db:
        db.ingest(scenes(tmp_path / "p", 2), workers=0)
    with regionsql.connect(files) as many:
        assert len(many.similar_images("red")) == 2


def test_a_writer_who_gets_in_while_they_are_opened_is_waited_for(copies, monkeypatch):
    """Any handle that closes ends this process's locks on its file, and a job that waits takes that moment."""
    writes = [f"import duckdb; duckdb.connect({str(copies[1])!r}).execute('CREATE TABLE late AS SELECT 7')"]

    def with_a_gap(*arguments):
        make_front(*arguments)
        if writes:
            copies[1].read_bytes()
            assert not run(sys.executable, "-c", writes.pop()).returncode

    make_front = front.make_front
    monkeypatch.setattr(front, "make_front", with_a_gap)
    with regionsql.connect(copies) as many:
        assert one(many, "FROM late") == 7 and not can_be_written(copies[1])


def test_a_log_that_duckdb_misreads_is_refused_as_in_one_library(crowd_file, tmp_path):
    with duckdb.connect(path := shutil.copy(crowd_file, tmp_path / "a.duckdb")) as other:
        other.execute("UPDATE regions SET meaning = NULL; CHECKPOINT")
        other.execute("UPDATE regions SET meaning = {model: 1, vector: [1], best: 0} WHERE region_id < 5")
        path = killed(path)
    with pytest.raises(LibraryError, match="run CHECKPOINT on it"):
        regionsql.connect([path])


def test_a_pattern_that_the_shell_has_expanded_writes_to_none(copies, monkeypatch):
    names, before = list(map(str, copies)), [each.read_bytes() for each in copies]
    log = copies[0].with_suffix(".duckdb.wal")
    for command, *rest in (
        ("export", *names, "--query", "FROM legend", "--format", "csv", "--overwrite"),
        ("export", "--overwrite", names[0], str(log), "--query", "FROM legend", "--format", "csv"),
        ("tag", *names, "1"),
        ("ingest", names[0], "notes.txt", names[1], "."),
        ("search", *names, "red"),
        *((command, *names) for command in ("phrases", "prune", "remove-objects", "sql", "info")),
    ):
        with pytest.raises(ArgumentError, match=f"{command} takes one library, .* put that in quotes"):
            app([command, *rest], standalone_mode=False)
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("n\n"))
    terminal.isatty = lambda: True
    with pytest.raises(typer.Abort):
        app(["merge", *names], standalone_mode=False)
    assert [each.read_bytes() for each in copies] == before and not log.exists()


def test_the_commands_take_a_pattern(many, paths, tmp_path, capsys, monkeypatch, toy):
    monkeypatch.chdir(tmp_path)
    pattern = str(paths[0].with_name("lib*.duckdb"))
    for arguments, expected in (
        (["sql", "SELECT count(DISTINCT library) AS n FROM images"], "n\n3"),
        (["search", str(REGION), "-k", "30", "--sheet", "sheet.png"], f"\n{REGION},"),
        (["show", str(IMAGE)], f"image-{IMAGE}.png"),
        (["info", "--format", "json"], "lib10.duckdb"),
        (["check"], "ok"),
        (["near-duplicates"], f",{IMAGE},"),
        (["classify"], f"\n{REGION},"),
        (["export", "all.csv", "--query", "FROM legend"], "all.csv"),
    ):
        assert not app([arguments[0], pattern, *arguments[1:]], standalone_mode=False)
        assert expected in capsys.readouterr().out.replace("\r", "")
    for command, *rest in (
        ("ingest", "."),
        ("merge", str(paths[0])),
        ("embed",),
        ("detect",),
        ("tag", "x", "1"),
        ("prune",),
    ):
        for name in (pattern, "new*.duckdb"):
            with pytest.raises(ArgumentError, match=f"{command} writes to one library, and .* is a pattern"):
                app([command, name, *rest], standalone_mode=False)
    assert not list(tmp_path.glob("new*"))
    monkeypatch.setattr("sys.stdin", io.StringIO(".tables\nCREATE TABLE x (a INTEGER);\n"))
    assert app(["shell", pattern], standalone_mode=False)
    shown = capsys.readouterr()
    assert shown.out.count("\nedges ") == 1 and "hidden_images" not in shown.out and "read-only" in shown.err


def test_the_page(paths):
    with serving(paths[0].with_name("lib*.duckdb")) as address:

        def ask(route, **body):
            headers = {"Content-Type": "application/json"}
            return json.load(urlopen(Request(f"{address}api/{route}", json.dumps(body).encode(), headers)))

        facts = json.load(urlopen(f"{address}api/info"))
        assert (facts["images"], facts["mayTag"]) == (17, False)
        found = ask("search", view="region", id=REGION)
        assert {card["image_id"] // SPAN for card in found["cards"]} == {0, 2, 3} and str(IMAGE) in found["scenes"]
        assert ask("sql", sql=f"SELECT image({IMAGE}).library")["table"]["rows"] == [[str(paths[2])]]
        assert urlopen(f"{address}image/{IMAGE}").read() and json.load(urlopen(f"{address}api/details/{IMAGE}"))
        with pytest.raises(HTTPError):
            ask("tag", library=facts["library"])
    with open_sealed(paths) as sealed, pytest.raises(duckdb.PermissionException):
        sealed.execute(f"FROM read_text('{__file__}')")


def test_workers_give_the_same(paths, merged, client, toy, monkeypatch):
    monkeypatch.setattr("regionsql.search.marks.SAMPLE", 20)
    monkeypatch.setattr("regionsql.many.workers.first_spares", lambda search: 1)
    with regionsql.connect(paths, scheduler=client) as many:
        assert {"workers", "filter first, workers"} <= search_alike(many, merged)
        typed_alike(many, merged, TYPED[:-1])
        assert not many._session.memory.parts
        held = "sorted(number for _, number in __import__('sys').modules['regionsql.many.on_worker']._held)"
        assert all(numbers := client.run(eval, held).values()) and set().union(*numbers) == {0, 1, 2, 3}
        with pytest.raises(ArgumentError, match="no region has the id"):
            many.similar_regions(SPAN + 1)
    assert client.status == "running" and not any(client.run(eval, held).values())


def test_a_worker_lets_go_for_a_writer_once_its_client_is_gone(copies, client):
    with regionsql.connect(copies, scheduler=client) as many:
        assert many.similar_regions(2).route == "workers"
        many._session.memory.workers = None  # As a killed one, it tells them nothing.
    with regionsql.connect(copies[1]) as db:
        assert db.tag([1], "free") == 1


def test_a_lost_worker_or_library_never_shortens_an_answer(copies, client, monkeypatch):
    with regionsql.connect(copies) as here:
        expected = list(here.similar_regions(2))
    with regionsql.connect(copies, scheduler=client.scheduler.address) as many:
        assert list(many.similar_regions(2)) == expected
        os.kill(client.cluster.workers[0].pid, signal.SIGKILL)
        assert list(many.similar_regions(2)) == expected
    with regionsql.connect(copies, scheduler=client) as many:
        shutil.copy(copies[0], other := copies[0].with_name("other")), other.replace(copies[1])
        with pytest.raises(LibraryError, match=r"second\.duckdb is no longer the file"):
            many.similar_regions(2)
        copies[1].unlink()
        with pytest.raises(LibraryError, match=r"no library at .*second\.duckdb"):
            many.sql(TYPED[0]).fetchall()
        monkeypatch.setattr(dispatch, "NO_WORKER_SECONDS", 0.1)
        client.cluster.scale(0)
        client.cluster.sync(client.cluster._correct_state)
        with pytest.raises(LibraryError, match="has had no worker"):
            many.similar_regions(2)
