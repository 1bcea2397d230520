"""What only the extension's script does: region_dist as one kernel, and phrases as constants."""

import json
import shutil

import duckdb
import pytest
from helpers import BLUE, GREEN, RED, bands, save
from toy_model import Toy

import regionsql
from regionsql.udfs.native.names import PREFIX

SKY_ABOVE = """SELECT a.region_id AS a, b.region_id AS b FROM regions a JOIN regions b USING (image_id)
    WHERE above(a, b) AND shows(a, 'Sky') ORDER BY meaning_dist(b.meaning, phrase('grass')), 1, 2"""
FIELDS = "area: b.area, cx: b.cx, cy: b.cy, adcs: b.adcs"
# 1.4 reads every column of a whole row, and cannot print these plans.
NEW_SHELL = pytest.mark.parametrize("shell", ["2.0"], indirect=True)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Its last image is not embedded."""
    folder = tmp_path_factory.mktemp("fields")
    for name, colors in {"meadow": (BLUE, GREEN), "lake": (GREEN, BLUE), "walker": (BLUE, GREEN, RED)}.items():
        save(bands(*colors, noise=3), folder / "in" / f"{name}.png")
    with regionsql.connect(folder / "fields.duckdb") as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr("regionsql.udfs.meaning.model._open", {})
        patch.setattr("regionsql.udfs.meaning.hub.pretrained", Toy)
        db.ingest(folder / "in", workers=0)
        db.embed()
        db.ingest(save(bands(RED, BLUE), folder / "late.png"), workers=0)
    return folder / "fields.duckdb"


def by_the_macros(library, sql):
    with duckdb.connect(library, read_only=True) as plain:
        return plain.execute(sql).fetchall()


def plan(shell, library, sql, before=""):
    return shell(f"{before} SELECT json_serialize_plan($${sql}$$, optimize := true)::VARCHAR", library)[0][0]


@pytest.mark.parametrize(
    "arguments",
    [
        "a, b",
        "a, region(2)",
        "region(2), b, color := 0.5, texture := 3, area := 1, centroid := 2, meaning := 0.1",
        "a, b, meaning := 0, color := 0",
        "a, b, color := a.label, meaning := b.label, texture := nullif(a.label, 2)",
        "a, b, meaning := NULL",
        "a, NULL",
        "NULL, b",
        "a, if(b.label = 0, b, NULL), color := 0, texture := 0, area := 0, centroid := 0, meaning := 0",
        f"a, {{{FIELDS}, texture: b.texture}}",
        f"a, {{{FIELDS}, texture: b.texture, meaning: 'mine', regionsql_meaning: b.meaning}}",
        "a, struct_update(b, cx := if(b.label = 0, NULL, b.cx))",
        "struct_update(a, adcs := struct_update(a.adcs, self := 1e9)), b, color := 0",
    ],
)
def test_region_dist_equals_the_stored_macro(shell, library, arguments):
    sql = f"SELECT region_dist({arguments}) FROM regions a, regions b ORDER BY a.region_id, b.region_id"
    assert shell(sql, library) == [pytest.approx(row, abs=1e-5) for row in by_the_macros(library, sql)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a, b, area := -1", "the area weight must be"),
        ("a, b, meaning := 'inf'::DOUBLE", "the meaning weight must be"),
        (f"a, {{{FIELDS}}}", "texture"),
        ("a, region(99)", "no region has the id 99"),
        ("a, struct_update(b, adcs := struct_update(b.adcs, self := 1e9))", "self term"),
        ("a, struct_update(b, texture := {cues: b.texture.cues[2:]})", "cues must hold"),
        ("a, struct_update(b, meaning := struct_update(b.meaning, model := 1))", "two different models"),
    ],
)
def test_region_dist_fails_as_the_stored_macro_does(shell, library, arguments, cause):
    sql = f"SELECT region_dist({arguments}) FROM regions a, regions b"
    with pytest.raises(duckdb.Error, match=cause):
        by_the_macros(library, sql)
    assert cause in shell(sql, library)


def test_region_dist_runs_in_a_lambda(shell, library):
    rows = "SELECT list(r) AS rows, arg_min(r, region_id) AS wanted FROM regions r"
    sql = f"SELECT list_sum(list_transform(rows, lambda x: region_dist(wanted, x))) FROM ({rows})"
    assert shell(sql, library) == [pytest.approx(by_the_macros(library, sql)[0], abs=1e-5)]


@NEW_SHELL
def test_region_dist_is_one_kernel_and_reads_no_column_of_weight_0(shell, library, tmp_path):
    found = plan(shell, library, "SELECT region_dist(r, region(1)) FROM regions r")
    assert found.count(PREFIX) == found.count(f"{PREFIX}region_dist") > 0
    with duckdb.connect(shutil.copy(library, tmp_path / "watched.duckdb")) as copy:
        alarm = "CASE WHEN label < 0 THEN meaning ELSE error('it was read') END"
        copy.execute(f"CREATE VIEW watched AS SELECT * REPLACE ({alarm} AS meaning) FROM regions")
    sql = "SELECT count(region_dist(r, region(1), meaning := {})) FROM watched r"
    assert shell(sql.format(0), tmp_path / "watched.duckdb") == [(9,)]
    assert "it was read" in shell(sql.format(1), tmp_path / "watched.duckdb")


@NEW_SHELL
def test_a_literal_phrase_is_tested_before_the_join(shell, library):
    def joins_on_meaning(step):
        if not isinstance(step, dict):
            return False
        own = json.dumps({name: value for name, value in step.items() if name != "children"})
        return ("JOIN" in step["type"] and "meaning_dist" in own) or any(map(joins_on_meaning, step["children"]))

    assert shell(SKY_ABOVE, library) == by_the_macros(library, SKY_ABOVE) != []
    for before, is_late in {"": False, "RESET VARIABLE _rq_phrases;": True}.items():
        [found] = json.loads(plan(shell, library, SKY_ABOVE, before))["plans"]
        assert joins_on_meaning(found) == is_late


def test_other_phrases_are_looked_up(shell, library):
    sql = """SELECT word, count(*) FROM regions r, (VALUES ('sky'), (' Grass'), (NULL)) t(word)
        WHERE shows(r, word) GROUP BY 1 ORDER BY 1"""
    assert shell(sql, library) == by_the_macros(library, sql) == [(" Grass", 3), ("sky", 4)]
    assert "is not stored" in shell("SELECT phrase('cielo')", library)


def test_another_library_has_its_own_phrases(shell, library, tmp_path):
    with regionsql.connect(other := shutil.copy(library, tmp_path / "other.duckdb")) as db:
        db.execute("UPDATE phrases SET vector = list_transform(vector, lambda x: 7) WHERE text = 'sky'")
    assert shell(f"ATTACH '{other}' (READ_ONLY); USE other; SELECT phrase('sky').vector[1]", library) == [(7,)]


@pytest.mark.parametrize("change", ["UPDATE phrases SET vector = vector[2:]", "DELETE FROM phrases"])
def test_a_phrase_that_has_changed_is_never_used(shell, library, change, tmp_path):
    copy = shutil.copy(library, tmp_path)
    assert "has changed since the shell read it" in shell(f"{change}; {SKY_ABOVE}", copy, read_only=False)
