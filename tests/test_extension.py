"""The extension in DuckDB's own shells and in this process. The `engine` fixture runs the functions' tests on it too."""

import os
import random
import shutil

import duckdb
import pytest
from helpers import cli, one

import regionsql
from regionsql.udfs.functions import ALL_FUNCTIONS, ROW_KERNELS
from regionsql.udfs.native import cached
from regionsql.udfs.native.names import FILE_NAME, PREFIX

NEAREST = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, region(42).adcs), 1 LIMIT 10"
CALLS = {
    "adcs_dist": "adcs_dist(a.adcs, b.adcs)",
    "texture_dist": "texture_dist(a.texture, b.texture)",
    "mcm_dist": "mcm_dist(a.texture, b.texture)",
    "graph_dist": "graph_dist(a.graph, b.graph, layout := 0.7)",
    "share_named": "color_share(a.adcs, color_name(b.color))",
    "share_near": "color_share(a.adcs, b.color, 30)",
    "hex_name": "len(color_name(a.color))",
}


@pytest.fixture
def library(photo_library):
    return photo_library.with_name("plain.duckdb")


def test_the_command_prints_only_the_script(extension):
    assert cli("extension").stdout == f"{extension}\n"


def test_it_hides_no_macro_that_the_user_has_redefined(shell, library, tmp_path):
    with duckdb.connect(copy := shutil.copy(library, tmp_path)) as connection:
        connection.execute("CREATE OR REPLACE MACRO adcs_dist(a, b) AS a.self")
    assert "redefines adcs_dist" in shell(NEAREST, copy)
    with duckdb.connect(
        other := tmp_path / "no library.duckdb", config={"storage_compatibility_version": "v1.4.0"}
    ) as connection:
        connection.execute("CREATE MACRO near(a) AS a")
    assert shell("SELECT color_name('navy')", other) == [("blue",)]


def test_the_shell_runs_on_the_kernels(shell, library, plain):
    assert shell(NEAREST, library) == plain.execute(NEAREST).fetchall()
    names = shell("SELECT function_name FROM duckdb_functions() WHERE starts_with(function_name, '_rq_native_')")
    assert sorted(names) == sorted((PREFIX + kernel.name,) for kernel in ROW_KERNELS)
    for sql, kernel in [(NEAREST, "adcs_dist"), ("SELECT color FROM shades", "hex_color")]:
        assert PREFIX + kernel in shell(f"SELECT json_serialize_plan('{sql}')::VARCHAR", library)[0][0]


def test_every_example_answers_as_the_macros_do(shell, library, plain):
    for function in ALL_FUNCTIONS:
        if not (function.needs_python or function.needs_embeddings) and function.name not in (
            "region",
            "palette",
            "outline_geometry",
        ):
            found, expected = shell(function.example, library), plain.execute(function.example).fetchall()
            assert sorted(found) == [pytest.approx(row, abs=1e-6) for row in sorted(expected)], function.name


def test_an_attached_library(shell, library, plain, tmp_path):
    attach = f"""ATTACH '{library}' AS "my photos" (READ_ONLY); """
    view = """CREATE VIEW v AS SELECT region_id, "my photos".adcs_dist(adcs, region(42).adcs) AS d FROM "my photos".regions; """
    assert shell(attach + view + "SELECT region_id FROM v ORDER BY d, 1 LIMIT 10") == plain.execute(NEAREST).fetchall()
    for call in ("similar_regions(5)", "similar_images(5)"):
        expected = plain.execute(f"SELECT image_id FROM {call}").fetchall()
        assert shell(f"{attach} SELECT image_id FROM {call}") == expected
    second = f"ATTACH '{shutil.copy(library, tmp_path / 'second.duckdb')}' (READ_ONLY); "
    assert "several libraries are attached" in shell(attach + second + "SELECT image(1).width")
    assert "no regionsql library is open" in shell("SELECT region(1).area")


def test_an_export_needs_no_library(shell, photos, tmp_path):
    photos.execute(f"COPY regions TO '{tmp_path}/regions.parquet'")
    sql = "SELECT region_id FROM {} ORDER BY adcs_dist(adcs, palette('tan')) + color_share(adcs, 'red'), 1 LIMIT 5"
    expected = photos.execute(sql.format("regions")).fetchall()
    assert shell(sql.format(f"'{tmp_path}/regions.parquet'")) == expected
    assert (
        regionsql.register(duckdb.connect()).execute(sql.format(f"'{tmp_path}/regions.parquet'")).fetchall() == expected
    )


def test_register_serves_a_library_that_is_attached_later(library, plain, tmp_path):
    connection = regionsql.register(duckdb.connect())
    connection.execute(f"ATTACH '{shutil.copy(library, tmp_path / 'p.duckdb')}'")
    attached = NEAREST.replace("FROM regions", "FROM p.regions").replace("adcs_dist", "p.adcs_dist")
    assert connection.execute(attached).fetchall() == plain.execute(NEAREST).fetchall()


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_outer_joins_constants_and_threads(shell, crowd_file, call, tmp_path):
    rows = "SELECT region_id, adcs, texture, color, graph FROM regions JOIN images USING (image_id)"
    # Over several chunks, one side is NULL for two rows in three, and either constant or repeated for the rest.
    sql = f"""WITH r AS MATERIALIZED ({rows})
        SELECT count(d), sum(d)::DOUBLE FROM (
            SELECT {call} AS d FROM r a LEFT JOIN r b ON b.region_id = if(a.region_id % 3 = 0, a.region_id % 50 + 1, 0)
            UNION ALL SELECT {call} FROM r b, (FROM r WHERE region_id = 7) a WHERE b.region_id % 5 = 0
        )"""
    with duckdb.connect(shutil.copy(crowd_file, tmp_path / "macros.duckdb")) as macros:
        expected = macros.execute(sql).fetchone()
    assert shell(f"SET threads = 8; {sql}", crowd_file) == [pytest.approx(expected, rel=1e-6)]


def damaged(value, chance):
    """With parts of it missing, repeated or replaced."""
    if chance.random() < 0.004:
        return None
    if isinstance(value, dict):
        return {name: damaged(each, chance) for name, each in value.items()}
    if isinstance(value, list):
        if chance.random() < 0.08:
            return chance.choice([[], value[:-1], value * 2, value * 40, [None, *value[1:]], None])
        return [damaged(each, chance) for each in value] if isinstance(value[0], dict) else value
    if isinstance(value, float) and chance.random() < 0.004:
        return chance.choice([float("nan"), float("inf"), -1.0, 1e30])
    return value


def outcome(connection, sql, parameters):
    try:
        return one(connection, sql, parameters)
    except duckdb.Error as error:
        assert "malformed" in str(error)
        return "malformed"


@pytest.mark.parametrize(
    ("column", "call"),
    [
        ("adcs", "adcs_dist(v, region(9).adcs)"),
        ("adcs", "color_share(v, 'brown')"),
        ("adcs", "color_share(v, '#806040', 40)"),
        ("texture", "texture_dist(region(9).texture, v)"),
        ("texture", "mcm_dist(v, region(9).texture)"),
        ("graph", "graph_dist(v, image(9).graph)"),
    ],
)
def test_damaged_values_fare_as_in_the_macros(native, plain, column, call):
    table, chance = "images" if column == "graph" else "regions", random.Random(call)
    kind, values = (
        one(plain, f"SELECT typeof({column}) FROM {table} LIMIT 1"),
        one(plain, f"SELECT list({column}) FROM {table}"),
    )
    sql, seen = f"SELECT {call} FROM (SELECT ?::{kind} AS v)", set()
    for _ in range(40):
        value = [damaged(chance.choice(values), chance)]
        expected = outcome(plain, sql, value)
        assert outcome(native, sql, value) == pytest.approx(expected, abs=1e-5), value
        seen.add(type(expected))
    assert {float, str} <= seen


def test_python_links_it_in_and_loosens_nothing(native, photo_library):
    assert PREFIX in str(native.execute("EXPLAIN SELECT adcs_dist(adcs, palette('red')) FROM regions").fetchall())
    assert one(native, "SELECT current_setting('allow_unsigned_extensions')") is False
    with duckdb.connect(photo_library, read_only=True) as beside:
        assert one(beside, "SELECT count(*) FROM images") == 16


def test_with_no_linker_it_says_what_to_install(tmp_path, library):
    bare = os.environ | {"CC": "no-such-linker", "XDG_CACHE_HOME": str(tmp_path)}
    done = cli("extension", env=bare)
    assert (done.returncode, done.stdout) == (1, "") and "install gcc" in done.stderr
    assert "blue" in cli("sql", library, "SELECT color_name('navy')", env=bare).stdout


def test_another_processors_build_is_not_found(extension, monkeypatch):
    assert cached.cached_file().exists()
    monkeypatch.setattr(cached, "_processor", lambda: "another")
    assert not cached.cached_file().exists()


def test_a_portable_build_stands_alone(shell, library, plain, tmp_path):
    script = regionsql.build_extension(tmp_path / "it's here", portable=True)
    assert shell(NEAREST, library, script) == plain.execute(NEAREST).fetchall()
    code = script.with_name(FILE_NAME).read_bytes()
    assert b"PyErr" not in code and b"NRT_MemInfo_alloc" not in code


def test_the_shell_matches_graphs_as_python_does(shell, crowd, crowd_file):
    sql = """SELECT count(m), sum(m.score), sum(len(m.pairs))::INT, sum(m.pairs[1].a + 2 * m.pairs[-1].b + m.pairs[-1].distance)
        FROM (SELECT graph_match(a.graph, if(a.image_id % 7 > 0, b.graph, NULL)) AS m FROM images a, images b WHERE b.image_id < 6)"""
    assert shell(sql, crowd_file) == [pytest.approx(crowd.execute(sql).fetchone())]
