import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import BLUE, GREEN, bands, column, encoded, one, save

import regionsql


def test_segment_gives_the_rows_that_ingest_stores(photos, photo_library):
    pattern = str(photo_library.parent / "photos" / "c*.png")
    stored = photos.execute(
        "SELECT path, label, area, adcs FROM regions JOIN images USING (image_id) WHERE path GLOB ? ORDER BY 1, 2",
        [pattern],
    ).fetchall()
    assert stored
    for rows in (
        "file AS name, unnest(segment(file)) AS r FROM glob(?)",
        "filename AS name, unnest(segment(content)) AS r FROM read_blob(?)",
    ):
        sql = f"SELECT name, r.label, r.area, r.adcs FROM (SELECT {rows}) ORDER BY 1, 2"
        assert photos.execute(sql, [pattern]).fetchall() == stored


def test_segment_reads_a_parquet_column_without_a_library(tmp_path):
    pq.write_table(pa.table({"image": [encoded(bands(BLUE, GREEN)), None]}), tmp_path / "i.parquet")
    connection = regionsql.register(duckdb.connect())
    sql = "SELECT len(segment(image{})) FROM read_parquet(?)"
    assert column(connection, sql.format(""), [str(tmp_path / "i.parquet")]) == [2, None]
    assert column(connection, sql.format(", segmenter := 'none'"), [str(tmp_path / "i.parquet")]) == [1, None]
    assert one(connection, "SELECT count(*) FROM duckdb_tables()") == 0


def test_adcs_of_a_box(photos, tmp_path):
    file = str(save(bands(BLUE, GREEN), tmp_path / "é [1].png"))
    assert one(photos, "SELECT adcs_dist(adcs_of(?, [0, 0, 1, 0.5]), palette('#5a96e6'))", [file]) == 0
    assert one(photos, "SELECT adcs_dist(adcs_of(?), palette(['#5a96e6', '#3c8232']))", [file]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("segment('absent.png')", "absent.png: No such file"),
        ("segment('text'::BLOB)", "a blob of 4 bytes: is not a JPEG"),
        ("segment('absent.png', segmenter := 'magic')", "magic"),
        ("adcs_of('absent.png', [0, 0, 2, 2])", "a box is"),
    ],
)
def test_errors_name_the_cause(photos, call, message):
    with pytest.raises(duckdb.Error, match=message):
        one(photos, f"SELECT {call}")


def test_the_stock_shell_says_what_needs_python(plain):
    with pytest.raises(duckdb.Error, match="segment needs Python"):
        one(plain, "SELECT segment('a.png')")
