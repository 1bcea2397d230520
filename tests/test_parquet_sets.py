"""Parquet files of images, and the table of their other columns."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, column, encoded, save

from regionsql import ArgumentError

COLORS = "SELECT color_name(color) FROM regions ORDER BY image_id"
SOUND = {"bytes": b"RIFF\0\0\0\0WAVEfmt ", "path": "a.wav"}


def image(color, path=None):
    return {"bytes": encoded(bands(color)), "path": path}


def written(folder, columns, features=None, name="data.parquet"):
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=about), folder / name)
    return folder / name


@pytest.mark.parametrize(
    ("columns", "features"),
    [
        ({"images": [[image(RED), image(BLUE)], []]}, {"images": [{"_type": "Image"}]}),
        ({"pages": [[[image(RED, "a.png")], [image(BLUE, "a.png")]]]}, None),
        ({"audio": [SOUND] * 2, "photo": [image(RED), image(BLUE)]}, None),
        ({"video": [image(GREEN)] * 2, "photo": [image(RED), image(BLUE)]}, {"video": {"_type": "Video"}}),
        ({"hash": [b"1", b"2"], "jpg": [image(RED)["bytes"], image(BLUE)["bytes"]]}, []),
        ({"image": [{"bytes": image(color)["bytes"]} for color in (RED, BLUE)]}, {"image": 3}),
        ({"image": [{"bytes": None, "path": "in/red.png"}, {"bytes": None, "path": "in\\blue.png"}]}, None),
    ],
)
def test_layouts(db, tmp_path, columns, features):
    save(bands(RED), tmp_path / "in" / "red.png")
    save(bands(BLUE), tmp_path / "in" / "blue.png")
    file = written(tmp_path, columns | {"note": ["x"] * len(next(iter(columns.values())))}, features)
    report = db.ingest(file, workers=0)
    assert (column(db, COLORS), report.errors, report.warnings) == (["red", "blue"], {}, {})
    assert (db.ingest(file).unchanged, column(db, "SELECT note FROM dataset_rows")) == (2, ["x", "x"])


def test_a_row_with_no_bytes_says_why(db, tmp_path):
    rows = [None, {"bytes": None, "path": "gone.png"}, {"bytes": None, "path": "hf://a/b.png"}, image(RED)]
    report = db.ingest(written(tmp_path, {"image": rows}), workers=0)
    for reason, cause in zip(report.errors.values(), ["neither", "no file", "nothing is downloaded"], strict=True):
        assert cause in reason
    assert report.added == 1


def test_two_columns_of_images_take_an_option(db, tmp_path):
    file = written(tmp_path, {"before": [image(RED)], "after": [image(BLUE)]})
    with pytest.raises(ArgumentError, match="before, after: choose one with --image-column"):
        db.ingest(file)
    for name in ("after", "before"):
        db.ingest(file, image_column=name, workers=0)
    assert column(db, COLORS) == ["blue", "red"]
    assert "1 added" in cli("ingest", "a.duckdb", file.name, "--image-column", "after", cwd=tmp_path).stderr


def test_the_name_image_does_not_choose_between_columns(db, tmp_path):
    file = written(tmp_path, {"mask": [image(RED)], "image": [image(BLUE)]})
    with pytest.raises(ArgumentError, match="mask, image: choose one with --image-column"):
        db.ingest(file)
    db.ingest(file, image_column="image", workers=0)
    assert column(db, COLORS) == ["blue"]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("name", "order"),
    [("a", [1, 2]), ("a", [3, 2, 1, 0]), ("b", [0, 1, 2]), ("a", [1, 1, 0]), ("b", [1]), ("b", [2, 0])],
)
def test_images_follow_their_rows(db, tmp_path, name, order, named):
    colors = [RED, BLUE, (40, 160, 60), (250, 250, 250)]

    def write(name, order):
        rows = [image(colors[each]) | {"path": f"{each}.png" if named else None} for each in order]
        pq.write_table(pa.table({"image": rows, "n": order}), file := tmp_path / f"{name}.parquet")
        return file

    db.ingest(first := write("a", [0, 1, 2]), workers=0)
    for image_id in (1, 2, 3):
        db.tag([image_id], str(image_id - 1), images=True)
    first.unlink()
    report = db.ingest(write(name, order), workers=0)
    assert (report.succeeded, report.missing, db.check()) == (len(order), len({0, 1, 2} - set(order)), [])
    assert (
        column(db, "SELECT n FROM images JOIN dataset_rows USING (image_id) WHERE NOT missing ORDER BY path") == order
    )
    tags = (
        "SELECT tag::INT, n, missing FROM region_tags JOIN images USING (image_id) JOIN dataset_rows USING (image_id)"
    )
    assert sorted(db.execute(tags).fetchall()) == [(n, n, n not in order) for n in range(3)]
    db.ingest(write(name, [0, 1, 2]), workers=0)
    assert sorted(db.execute(tags).fetchall()) == [(n, n, False) for n in range(3)]


def test_a_correction_outlasts_shuffling_renaming_and_other_changes(db, tmp_path):
    images, labels = [image(RED), image(BLUE), image(GREEN)], "SELECT label, score FROM dataset_rows ORDER BY image_id"
    db.ingest(file := written(tmp_path, {"image": images[:2], "label": ["a", "b"], "score": [1, 2]}), workers=0)
    db.execute("UPDATE dataset_rows SET label = 'mine' WHERE image_id = 1")
    file.unlink()
    columns = {"image": images[::-1], "label": ["c", "B", "a"], "score": [3, 2, 0.5]}
    assert db.ingest(written(tmp_path, columns, name="other.parquet"), workers=0).warnings == {}
    assert db.execute(labels).fetchall() == [("mine", 0.5), ("B", 2), ("c", 3)]


@pytest.mark.parametrize(
    ("old", "new"),
    [(pa.array([0.1], "float32"), [0.25]), ([[1]], [[0.5]]), ([{"a": 1}], [{"a": 2, "b": 3}]), (["a"], [None])],
)
def test_a_value_follows_its_file_into_a_wider_type(db, tmp_path, old, new):
    for columns in ({"value": old}, {"other": [1]}, {"value": new}):
        assert db.ingest(written(tmp_path, {"image": [image(RED)], **columns}), workers=0).warnings == {}
    assert column(db, "SELECT value FROM dataset_rows") == new


def test_a_cleared_value_a_foreign_key_and_a_thousand_columns(db, tmp_path):
    columns = {"image": [image(RED)], "boxes": [[1]]} | {f"c{number}": [1] for number in range(1024)}
    db.execute("CREATE TABLE dataset_rows (image_id BIGINT PRIMARY KEY, boxes BIGINT[], c0 BIGINT, c1 BIGINT)")
    db.ingest(written(tmp_path, columns), workers=0)
    db.execute(
        "UPDATE dataset_rows SET c1 = NULL; CREATE TABLE t (id BIGINT REFERENCES dataset_rows); INSERT INTO t VALUES (1)"
    )
    assert db.ingest(written(tmp_path, columns | {"c0": [2], "c1": [2]})).errors == {}
    assert db.execute("SELECT c0, c1 FROM dataset_rows").fetchall() == [(2, None)]


def test_one_shared_image_does_not_give_up_a_deleted_shard(db, tmp_path):
    images = [image((40 * place, 0, 0)) for place in range(6)]
    db.ingest([written(tmp_path, {"image": images[n : n + 3]}, name=f"{n}.parquet") for n in (0, 3)], workers=0)
    (tmp_path / "0.parquet").unlink()
    report = db.ingest(written(tmp_path, {"image": images[2:]}, name="3.parquet"), workers=0)
    assert (report.missing, db.prune()) == (0, [])


def test_a_file_that_is_split_keeps_its_ids_one_shard_at_a_time(db, tmp_path):
    images = [image((40 * place, 0, 0)) for place in range(6)]
    db.ingest(file := written(tmp_path, {"image": images}), workers=0)
    file.unlink()
    for start in (0, 2, 4):
        assert db.ingest(written(tmp_path, {"image": images[start : start + 2]}, name=f"{start}.parquet")).moved == 2
    assert column(db, "SELECT image_id FROM images WHERE NOT missing ORDER BY path") == [1, 2, 3, 4, 5, 6]


def test_another_shard_does_not_take_the_images_of_a_deleted_one(db, tmp_path):
    for name, colors in {"a": [RED, BLUE, (0, 0, 0)], "b": [RED, GREEN, (9, 9, 9)]}.items():
        pq.write_table(pa.table({"image": list(map(image, colors))}), file := tmp_path / f"{name}.parquet")
        assert db.ingest(file, workers=0).added == len(colors)
        assert len(db.near_duplicates()) == 0
        file.unlink()


def test_a_file_with_no_images_lists_its_columns(db, tmp_path):
    file = written(tmp_path, {"audio": [SOUND], "file": [str(save(bands(RED), tmp_path / "a.png"))], "n": [1]})
    for name, cause in {None: "audio, file, n.*--image-column", "x": "no column 'x'", "n": "holds int64"}.items():
        with pytest.raises(ArgumentError, match=cause):
            db.ingest(file, image_column=name)
    assert db.ingest(file, image_column="file", workers=0).added == 1


def test_a_relation_takes_the_option_too(db):
    rows = pa.table({"name": ["a"], "mask": [image(RED)["bytes"]], "photo": [image(BLUE)["bytes"]]})
    db.ingest(rows, image_column="photo", workers=0)
    assert column(db, COLORS) == ["blue"]


def test_a_damaged_file_costs_only_itself(db, tmp_path):
    files = [written(tmp_path, {"image": [image(RED)]}, {"image": {"_type": "Image"}}, f"{n}.parquet") for n in "ab"]
    content = files[0].read_bytes()
    files[0].write_bytes(content[:4] + b"\xff" * 100 + content[104:])
    report = db.ingest(files, workers=0)
    assert report.added == 1 and "damaged" in report.errors[str(files[0])]


def test_ingesting_again_keeps_what_the_user_wrote(db, tmp_path):
    columns = {"image": [image(RED), image(BLUE)], "label": ["a", "b"], "boxes": [[1], [2]], "rowid": [7, 7]}
    db.ingest(file := written(tmp_path, columns), workers=0)
    db.execute("ALTER TABLE dataset_rows ADD COLUMN note VARCHAR")
    db.execute("INSERT INTO dataset_rows (image_id, label, note) VALUES (1, 'mine', 'row')")
    db.execute("UPDATE dataset_rows SET note = 'checked' WHERE label = 'a'")
    db.execute("UPDATE dataset_rows SET label = 'mended' WHERE label = 'b'")
    rows = "SELECT image_id, label, note FROM dataset_rows ORDER BY ALL"
    before = db.execute(rows).fetchall()
    assert not db.ingest(file, rescan=True, workers=0).errors and db.execute(rows).fetchall() == before

    written(tmp_path, columns | {"label": ["A", "B"], "boxes": [[1], [3]], "note": ["x", "y"]})
    assert "1 row from" in db.ingest(file).warnings[str(file)]
    assert db.execute(rows).fetchall() == [(1, "A", "checked"), (1, "mine", "row"), (2, "mended", None)]
    assert column(db, "SELECT boxes FROM dataset_rows WHERE image_id = 2") == [[3]]
    assert column(db, "SELECT source_note FROM dataset_rows ORDER BY 1") == ["x", "y", None]


def test_a_missing_image_of_the_same_path_keeps_its_row(db, tmp_path):
    db.ingest(written(tmp_path, {"image": [image(RED), image(BLUE)], "label": ["a", "b"]}), workers=0)
    db.execute("UPDATE images SET missing = true, path = replace(path, '#1', '#0') WHERE image_id = 2")
    db.ingest(written(tmp_path, {"image": [image(RED)], "label": ["A"]}), workers=0)
    assert column(db, "SELECT label FROM dataset_rows WHERE image_id <= 2 ORDER BY image_id") == ["A", "b"]


def test_files_may_give_a_column_different_types(db, tmp_path):
    for name, score in {"a": None, "b": 1, "c": 0.5}.items():
        file = written(tmp_path, {"image": [image(RED)], "score": [score], "Score": [name]}, name=f"{name}.parquet")
        assert not db.ingest(file, workers=0).errors
    rows = db.execute("SELECT score, source_Score FROM dataset_rows ORDER BY image_id").fetchall()
    assert rows == [(None, "a"), (1, "b"), (0.5, "c")]
