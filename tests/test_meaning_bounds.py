"""The bounds on cosines hold for any vectors, and leave few rows of ordinary ones."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import equals_the_scan

import regionsql
from regionsql.udfs.cues import MEANING, meaning
from regionsql.udfs.meaning.model import as_bytes


def clustered(random, count, width):
    """Like embeddings: far from the origin, and mostly in a few directions."""
    spreads = 1 / np.arange(1, width + 1) ** 0.9
    return (random.normal(size=(count, width)) * spreads + 0.03) @ np.linalg.qr(random.normal(size=(width, width)))[0]


KINDS = {
    "clustered": clustered,
    "noise": lambda random, count, width: random.normal(size=(count, width)),
    "all equal": lambda random, count, width: np.ones((count, width)),
    "one axis each": lambda random, count, width: np.eye(width)[random.integers(width, size=count)],
    "heavy tails": lambda random, count, width: random.standard_cauchy((count, width)),
}


def batch(vectors):
    rows = [None if each is None else {"model": 1, "vector": each} for each in vectors]
    return [pa.array(rows, MEANING.fields["meaning"])]


@pytest.fixture(autouse=True)
def few_rows_are_turned(monkeypatch):
    monkeypatch.setattr(meaning, "TURN_FROM", 100)
    monkeypatch.setattr("regionsql.udfs.compare.principal._SAMPLE", 1000)


@pytest.mark.parametrize(("width", "word_count"), [(256, 0), (300, 3), (384, 500), (768, 40)])
@pytest.mark.parametrize("kind", KINDS)
def test_they_hold_on_both_sides(kind, width, word_count):
    random = np.random.default_rng(width)
    vectors = [*as_bytes(KINDS[kind](random, 1500, width)), None, np.zeros(width, np.int8)]
    words = as_bytes(clustered(random, word_count + 3, width))
    phrases = pa.array([*words[3:], None, [1, 2]], pa.list_(pa.int8()))
    held = MEANING.readied(MEANING.load([batch(vectors)]), lambda: phrases)
    assert held.turned
    for query in (*vectors[:3], *words[:3], -vectors[0], np.eye(width, dtype=np.int8)[7], vectors[-1]):
        wanted = MEANING.pick(MEANING.load([batch([query])]), 0)
        lengths = np.linalg.norm(np.array(vectors[:-2], float), axis=1) * np.linalg.norm(query.astype(float))
        cosines = np.array(vectors[:-2], float) @ query / lengths if query.any() else -np.ones(1500)
        true = np.append(1 - cosines, [np.inf, 2])[5:]
        for weight in (3.0, -3.0):
            bounds = np.zeros(len(true), np.float32)
            MEANING.add_bounds(held, wanted, weight, 5, bounds)
            assert np.isinf(bounds[-2]) and (np.delete(bounds - weight * true.clip(0, 9), -2) <= 1e-6).all()


@pytest.fixture
def embedded(crowd_file, tmp_path, monkeypatch):
    """With embeddings of 256 numbers in five segments, but for one region in fifty."""
    monkeypatch.setattr(meaning.Meaning, "segment_rows", 2500)
    random = np.random.default_rng(0)
    (path := tmp_path / "embedded.duckdb").write_bytes(crowd_file.read_bytes())
    with regionsql.connect(path) as db:
        ids = db.sql("SELECT region_id FROM regions WHERE region_id % 50 != 0").fetchnumpy()["region_id"]
        db.register("made", pa.table({"id": ids, "value": batch(as_bytes(clustered(random, len(ids), 256)))[0]}))
        words = list(as_bytes(clustered(random, 300, 256)))
        db.register("words", pa.table({"text": [f"word{n}" for n in range(300)], "vector": words}))
        db.execute(
            """UPDATE regions SET meaning = value FROM made WHERE id = region_id;
            INSERT INTO meaning_model BY NAME SELECT 1 AS model, 'function f' AS name;
            INSERT INTO phrases BY NAME SELECT *, true AS in_vocabulary FROM words"""
        )
        yield db


def test_new_embeddings_are_found_before_a_checkpoint(embedded):
    results = embedded.similar_regions(regionsql.Text("word1"), 50)
    embedded.execute("CHECKPOINT")
    assert equals_the_scan(embedded, results).route == "sweep"


def test_searches_equal_the_full_scan_and_score_few_rows(embedded, monkeypatch):
    embedded.execute("CHECKPOINT")
    scored, score = [], meaning.Meaning.score
    monkeypatch.setattr(
        meaning.Meaning,
        "score",
        lambda cue, held, rows, wanted: scored.append(len(rows)) or score(cue, held, rows, wanted),
    )
    for query in (regionsql.Text("word1"), regionsql.Text("word2"), 1, 44_003):
        scored.clear()
        assert equals_the_scan(embedded, embedded.similar_regions(query)).route == "sweep"
        assert 20 <= sum(scored) < 1500
    [held] = [part for (_, name), part in embedded._session.memory.parts.items() if name == "meaning"]
    assert len(held.values) == 5 and all(value.turned for value in held.values)
    for results in (
        embedded.similar_regions([regionsql.Text("word1"), 3], unlike=[4, regionsql.Text("word2")]),
        embedded.similar_images(regionsql.Text("word3")),
        embedded.compose([regionsql.Text("word1"), regionsql.Text("word2")], relations=["1 above 2"]),
        embedded.similar_regions_batch([1, 2, 70_003], k=5),
    ):
        assert equals_the_scan(embedded, results).route != "full scan"


def test_a_second_model_in_one_segment_is_the_full_scans_error(embedded):
    embedded.execute("CHECKPOINT").similar_regions(1)
    embedded.execute("UPDATE regions SET meaning = struct_update(meaning, model := 2) WHERE region_id > 70000")
    with pytest.raises(regionsql.ArgumentError, match="model"):
        embedded.similar_regions(1)
