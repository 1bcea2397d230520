import csv
import io
import json

import pytest
from helpers import cli, column, scenes
from PIL import Image


def rows(done):
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_ingest_then_info(tmp_path):
    scenes(tmp_path / "in", 3)
    done = cli("ingest", "a.duckdb", "in", "--segmenter", "none", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert "3 added" in done.stderr
    [facts] = json.loads(cli("info", tmp_path / "a.duckdb", "--format", "json").stdout)
    assert (facts["images"], facts["regions"], facts["segmenter"]) == (3, 3, "none")


def test_sql_formats(photo_library):
    query = "SELECT 1.5 AS n, 'a,\"b' AS t, [1] AS l, NULL AS z"
    assert rows(cli("sql", photo_library, query)) == [{"n": "1.5", "t": 'a,"b', "l": "[1]", "z": ""}]
    assert json.loads(cli("sql", photo_library, "-", "--format", "json", input="\ufeff" + query).stdout) == [
        {"n": 1.5, "t": 'a,"b', "l": [1], "z": None}
    ]
    table = cli("sql", photo_library, "SELECT '[red]x' || chr(27) AS t", "--format", "table").stdout
    assert "[red]x\\x1b" in table


def test_sql_can_write(editable):
    editable.close()
    assert cli("sql", editable.path, "CREATE TABLE mine AS SELECT 7 AS n").returncode == 0
    assert rows(cli("sql", editable.path, "FROM mine")) == [{"n": "7"}]


def test_search_by_id_colours_and_box(photos, photo_library):
    def found(*arguments):
        return [int(row["region_id"]) for row in rows(cli("search", photo_library, *arguments, "-k", "3"))]

    file = photo_library.parent / "photos" / "coffee.png"
    assert found("5", "--centroid", "2") == column(photos, "FROM similar_regions(5, k := 3, centroid := 2)")
    assert found("#f00:70%, white:30") == [row.region_id for row in photos.similar_regions({"red": 7, "white": 3}, 3)]
    assert found(file, "--box", "0,0,.2,.2") == [
        row.region_id for row in photos.similar_regions(file, 3, box=(0, 0, 0.2, 0.2))
    ]


def test_show(photo_library, tmp_path):
    assert cli("show", photo_library, "1", cwd=tmp_path).stdout == "image-1.png\n"
    assert Image.open(tmp_path / "image-1.png").size == (800, 800)
    cli(
        "show",
        photo_library,
        "photos/astronaut.png",
        "--triplet",
        "-o",
        tmp_path / "t.png",
        cwd=photo_library.parent,
    )
    assert Image.open(tmp_path / "t.png").size == (3 * 480 + 16, 480)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "LIB", "9999"], "no region has the id 9999"),
        (["search", "LIB", "blurple"], "unknown color 'blurple'"),
        (["search", "LIB", "red:much"], "share of red"),
        (["search", "LIB", "a.jpg", "--box", "wide"], "a box is"),
        (["search", "LIB", "a.jpg"], "a.jpg: No such file"),
        (["search", "LIB", "1", "--area", "x"], "--area"),
        (["sql", "LIB", "SELEC 1"], "syntax error"),
        (["sql", "LIB", "SELECT segment('a.jpg')"], "a.jpg: No such file"),
        (["show", "LIB", "9999"], "no image has the id 9999"),
        (["show", "LIB", "1", "-o", "LIB"], "must end in .png"),
        (["ingest", "new.duckdb", "absent"], "no such file or folder"),
        (["ingest", ".", "new.duckdb"], "is a folder"),
        (["info", "typo.duckdb"], "no library at"),
        (["sql", "typo.duckdb", "CREATE TABLE t (n INT)"], "no library at"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(photo_library, tmp_path, arguments, message):
    done = cli(*[photo_library if part == "LIB" else part for part in arguments], cwd=tmp_path)
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_demo(tmp_path):
    done = cli("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "motorcycle_right.png" in done.stdout and "Try next" in done.stdout
    assert Image.open(tmp_path / "regionsql-demo" / "results.png").width > 1000
