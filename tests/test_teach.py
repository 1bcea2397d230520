"""Tags, and classes from examples."""

import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, column, one, save
from PIL import Image, PngImagePlugin

import regionsql
from regionsql import ArgumentError
from regionsql.analyze.familiarity import FAMILIAR, OTHERS
from regionsql.analyze.learner import BY_LOOKS, Learner
from regionsql.analyze.ridge import Kernel, Taught, fit

TAGS = """SELECT parse_filename(path), label, tag
    FROM region_tags JOIN images USING (image_id) LEFT JOIN regions USING (region_id) ORDER BY ALL"""


@pytest.fixture
def fields(db, tmp_path):
    for seed in range(6):
        save(bands(*np.roll([BLUE, GREEN, RED], seed, axis=0), noise=2, seed=seed), tmp_path / "in" / f"{seed}.png")
    db.ingest(tmp_path / "in", workers=0)
    return db


def of_color(db, name):
    return column(db, "SELECT region_id FROM regions WHERE color_name(color) = ? ORDER BY 1", [name])


def test_every_way_to_point_at_things(fields):
    assert fields.tag([1, 2, 2], " sky ") == 2 and fields.tag(np.array([2, 3]), "sky") == 1
    assert fields.tag(fields.similar_regions(1, 4), "like") == fields.tag(fields.similar_regions(1, 4)[:], "rows") == 4
    assert fields.tag(fields.similar_images(1, 2), "it's") == fields.tag("FROM images LIMIT 2", "sql") == 2
    assert fields.tag(fields.compose(["red", "blue"], k=1), "pair") == 2 and fields.tag(6, "last", images=True) == 1
    assert column(fields, "SELECT DISTINCT tag FROM region_tags WHERE region_id IS NULL ORDER BY 1") == [
        "it's",
        "last",
        "sql",
    ]
    assert (fields.untag([1, 2], "sky"), fields.untag(1), fields.untag(6, images=True)) == (2, 2, 1)


@pytest.mark.parametrize("module", ["pandas", "polars", "pyarrow"])
def test_a_data_frame_or_its_column_can_be_tagged(fields, module):
    module, ids = pytest.importorskip(module), {"region_id": [2, 5]}
    frame = module.table(ids) if hasattr(module, "table") else module.DataFrame(ids)
    assert fields.tag(frame, "frame") == fields.tag(np.asarray(frame["region_id"]), "column") == 2
    assert column(fields, "SELECT DISTINCT region_id FROM region_tags ORDER BY 1") == [2, 5]


@pytest.mark.parametrize(
    ("what", "tag", "cause"),
    [
        ([1, 999], "a", "id 999"),
        (1, " ", "a tag is"),
        ([1.5], "a", "an id"),
        ("SELECT 1", "a", "must have"),
        ("SELECT 1.5 AS region_id", "a", "integer type"),
    ],
)
def test_a_mistake_writes_nothing(fields, what, tag, cause):
    with pytest.raises(ArgumentError, match=cause):
        fields.tag(what, tag)
    assert one(fields, "SELECT count(*) FROM region_tags") == 0


def test_tags_last_as_ids_do(fields, tmp_path):
    fields.tag([1, 4, 7], "kept"), fields.tag(1, "whole", images=True)
    (notes := PngImagePlugin.PngInfo()).add_text("Rating", "5")
    Image.open(tmp_path / "in" / "0.png").save(tmp_path / "in" / "0.png", pnginfo=notes)
    save(bands(RED, BLUE), tmp_path / "in" / "1.png")
    (tmp_path / "in" / "2.png").unlink()
    fields.ingest(tmp_path / "in", workers=0)
    assert "tagged" in fields.prune().kept[str(tmp_path / "in" / "2.png")]
    assert column(fields, "SELECT region_id FROM region_tags ORDER BY 1") == [1, 4, 7, None]
    fields.prune(force=True)
    assert (one(fields, "SELECT count(*) FROM region_tags"), fields.check()) == (3, [])


def test_tags_travel(fields, tmp_path):
    fields.tag([2, 17], "a"), fields.tag(1, "b", images=True)
    fields.export(tmp_path / "out")
    with regionsql.connect() as other:
        other.ingest(tmp_path / "in" / "5.png", workers=0)
        other.merge(tmp_path / "out"), other.merge(tmp_path / "out")
        assert (other.execute(TAGS).fetchall(), other.check()) == (fields.execute(TAGS).fetchall(), [])


def test_classify_leaves_out_what_is_like_no_example(fields):
    blue, green, red = (of_color(fields, name) for name in ("blue", "green", "red"))
    found = fields.classify({"water": blue[:3], "grass": green[:3]}, save_as="my cover")
    expected = dict.fromkeys(blue, "water") | dict.fromkeys(green, "grass") | dict.fromkeys(red)
    assert {row.region_id: row.class_ for row in found} == expected
    assert found.accuracy == 1 and not set(found.to_label) & {*blue[:3], *green[:3]}
    assert fields.execute(found.sql).fetchall() == found.fetchall()
    fields.tag(red[:3], "roof")
    assert [row.region_id for row in fields.classify(save_as="my cover") if row.class_] == red


@pytest.mark.parametrize(
    ("examples", "table", "cause"),
    [
        ({"a": [1], "b": []}, None, "'b' has no"),
        ({"a": [999]}, None, "999"),
        ({"a": 1, "b": 1}, None, "both"),
        (None, None, "tag some"),
        ({"a": 1}, "regions", "never replaced"),
    ],
)
def test_classify_names_a_mistake(fields, examples, table, cause):
    with pytest.raises(ArgumentError, match=cause):
        fields.classify(examples, save_as=table)


def test_features_rank_about_as_region_dist_does(photos):
    ids, matrix = photos.features("area > 0.03")
    assert ids.tolist() == column(photos, "SELECT region_id FROM regions WHERE area > 0.03 ORDER BY 1")
    distances = column(
        photos, f"SELECT region_dist(r, region({ids[0]})) FROM regions r WHERE area > 0.03 ORDER BY region_id"
    )
    assert np.corrcoef(np.linalg.norm(matrix - matrix[0], axis=1), distances)[0, 1] > 0.95


def test_the_commands(fields):
    blue = of_color(fields, "blue")
    fields.close()
    assert cli("tag", fields.path, "water", *map(str, blue[:3])).stderr == "3 tagged\n"
    assert (
        cli("classify", fields.path).stdout.count("water")
        == cli("classify", fields.path, f"water={blue[0]},{blue[1]},{blue[2]}").stdout.count("water")
        == 6
    )
    assert cli("tag", fields.path, "water", "--remove", "--query", "FROM regions").stderr == "3 untagged\n"


def test_examples_from_rows(fields):
    blue, green, red = (of_color(fields, name) for name in ("blue", "green", "red"))
    rows = [(blue[0], 7.0, 1), (blue[1], 7.0, 0.9), (green[0], 2.0, 1), (green[1], 2.0, 0.8), (red[0], None, 1)]
    rows += [(green[1], 7.0, 0.1), (green[2], 7.0, 0.01)]  # A shape has grazed these.
    fields.execute("CREATE TABLE plots (region_id BIGINT, cover DOUBLE, share DOUBLE, note VARCHAR)")
    fields.executemany("INSERT INTO plots VALUES (?, ?, ?, 'x')", rows)
    expected = dict.fromkeys(blue, "7") | dict.fromkeys(green, "2") | dict.fromkeys(red)
    for examples, by in (
        ("FROM plots", "COVER"),
        (fields.sql("SELECT * EXCLUDE (note) FROM plots"), None),
        ("SELECT *, ' ' AS class, coalesce(cover, 'NaN') AS label FROM plots", None),
    ):
        assert {row.region_id: row.class_ for row in fields.classify(examples, by=by)} == expected
    for examples, by, cause in (
        ("FROM plots", None, r"the class with --by \(in Python, by=\): they have cover, note"),
        ("FROM plots", "kind", "no column 'kind'"),
        ("FROM plots WHERE cover IS NULL", "cover", "no example has a value"),
        ("SELECT region_id, cover FROM plots", None, "both"),
        ({"a": [1]}, "cover", "must be rows"),
        ("SELECT 1 AS region_id, range AS name FROM range(1001)", None, "name has 1,001 different values"),
    ):
        with pytest.raises(ArgumentError, match=cause):
            fields.classify(examples, by=by)


def test_the_learner_drops_a_cue_that_tells_only_the_site():
    random, sites = np.random.default_rng(0), np.arange(120) // 10
    targets = np.eye(3)[sites % 3]
    blocks = {"class": targets + random.normal(0, 0.4, (120, 3)), "site": random.normal(0, 1, (12, 8))[sites]}
    by_site, alone = (
        Learner(blocks, Taught(targets, np.ones(120), each), blocks, BY_LOOKS) for each in (sites, np.arange(120))
    )
    assert by_site.cue_weights["site"] < 0.3 and alone.cue_weights["site"] == 1


def test_a_site_that_is_left_out_is_scored_as_by_a_fit_without_it():
    random, sites = np.random.default_rng(0), np.arange(24) // 4
    points, targets = random.normal(size=(24, 3)), np.eye(2)[sites % 2]

    def fitted(rows):
        kernel = Kernel({"cue": points[rows]}, {"cue": 0.3})
        return kernel, fit(kernel, targets[rows], sites[rows], np.full(rows.sum(), 0.1))

    (_, whole), (kernel, rest) = fitted(sites >= 0), fitted(sites != 2)
    assert np.allclose(whole.left_out[sites == 2], kernel.of({"cue": points[sites == 2]}) @ rest.factors, atol=1e-4)


def scores_from(blocks, examples, classes):
    """Of all the rows, of which the last ones are the others."""
    taught = Taught(np.eye(max(classes) + 1)[classes], np.ones(len(examples)), np.arange(len(examples)))
    some = [{name: block[rows] for name, block in blocks.items()} for rows in (examples, slice(-OTHERS, None))]
    learner = Learner(some[0], taught, some[1], BY_LOOKS)
    return learner.scores(blocks), learner


def clusters(shares, noise):
    random = np.random.default_rng(0)
    classes = random.choice(len(shares), 5000, p=shares)
    return classes, {"class": 4 * np.eye(8)[classes] + random.normal(0, noise, (5000, 8))}


def test_the_learner_drops_a_cue_that_is_noise():
    classes, blocks = clusters([1 / 3] * 3, 0.8)
    blocks["noise"] = np.random.default_rng(1).normal(0, 8, (5000, 8))
    scores, learner = scores_from(blocks, np.arange(60), classes[:60])
    assert learner.cue_weights["class"] == 1 and learner.cue_weights["noise"] < 0.15
    assert np.mean(scores.argmax(axis=1) == classes) > 0.95


@pytest.mark.parametrize("share", [0.03, 0.2, 0.8])
@pytest.mark.parametrize("count", [8, 25, 100])
def test_one_class_alone_takes_about_its_share_however_many_examples_it_has(share, count):
    classes, blocks = clusters([share, *[(1 - share) / 5] * 5], 0.8)
    is_found = scores_from(blocks, np.flatnonzero(classes == 0)[:count], [0] * count)[0][:, 0] > FAMILIAR
    assert np.mean(is_found[classes == 0]) > 0.6 and np.mean(classes[is_found] == 0) > 0.8


@pytest.mark.parametrize("shares", [[0.3, 0.3, 0.4], [0.01, 0.6, 0.39]])
@pytest.mark.parametrize("counts", [(5, 1), (30, 3), (3, 30)])
def test_a_class_keeps_a_look_that_it_has_few_examples_of(shares, counts):
    classes, blocks = clusters(shares, 0.15)
    examples = np.concatenate([np.flatnonzero(classes == look)[:count] for look, count in enumerate(counts)])
    is_found = scores_from(blocks, examples, [0] * len(examples))[0][:, 0] > FAMILIAR
    assert [is_found[classes == look].mean().round(1) for look in range(3)] == [1, 1, 0]


def test_a_rare_look_weighs_as_much_where_no_row_is_an_example_s_twin():
    classes, blocks = clusters([0.2] * 5, 0.5)
    examples = [*np.flatnonzero(classes == 0)[:60], *np.flatnonzero(classes == 1)[:3]]
    assert np.mean(scores_from(blocks, examples, [0] * 63)[0][classes == 1, 0] > FAMILIAR) > 0.6


def test_a_class_with_no_examples_gets_no_score():
    classes, blocks = clusters([0.2] * 5, 1.5)
    examples = np.flatnonzero(np.isin(classes, [0, 2]))[:20]
    assert not scores_from(blocks, examples, classes[examples])[0][:, 1].any()


def test_a_class_of_one_example_holds_beside_a_large_one():
    classes, blocks = clusters([0.02, *[0.14] * 7], 0.5)
    examples = [np.argmax(classes == 0), *np.flatnonzero(classes > 0)[:100]]
    assert np.mean(scores_from(blocks, examples, [0] + [1] * 100)[0].argmax(axis=1)[classes == 0] == 0) > 0.9


def test_one_class_asks_about_its_border(photos):
    found = photos.classify({"it": [row.region_id for row in photos.similar_regions(1, 6)]})
    taken = {row.region_id: row.confidence for row in found if row.class_}
    assert min(taken, key=taken.get) in found.to_label


def test_shares_count_in_a_dict_as_in_rows(fields):
    blue, green = of_color(fields, "blue"), of_color(fields, "green")
    rows = f"FROM (VALUES ({blue[0]}, 1), ({blue[1]}, 'NaN'::DOUBLE), ({green[0]}, 0.01)) t(region_id, share)"
    found = fields.classify({"example": rows})
    assert found.fetchall() == fields.classify(rows).fetchall()
    assert [row.region_id for row in found if row.class_] == blue
    assert fields.classify({"example": list(fields.results(rows))}).fetchall() == found.fetchall()
    for order in (1, -1):
        both = dict([("a", rows), ("b", green[:1])][::order])
        assert [row.region_id for row in fields.classify(both) if row.class_ == "b"] == green
        with pytest.raises(ArgumentError, match="both"):
            fields.classify(both | {"b": blue[:1]})
    with pytest.raises(ArgumentError, match="'a' has no example"):
        fields.classify({"a": "SELECT region_id, 0 AS share FROM regions"})


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("copies", [1, 2])
def test_one_example_in_a_tiny_library_takes_its_own_colour_alone(db, tmp_path, count, copies):
    colors = [BLUE, GREEN, RED, (230, 220, 60), (250, 250, 250)][:count]
    for seed in range(copies):
        save(bands(*np.roll(colors, seed, axis=0), noise=2, seed=seed), tmp_path / "in" / f"{seed}.png")
    db.ingest(tmp_path / "in", workers=0)
    for own in column(db, "SELECT list(region_id ORDER BY region_id) FROM regions GROUP BY color_name(color)"):
        assert [row.region_id for row in db.classify({"it": own[0]}) if row.class_] == own


def test_a_library_of_nothing_but_examples(fields):
    found = fields.classify({"all": column(fields, "SELECT region_id FROM regions")})
    assert {row.class_ for row in found} == {"all"}
