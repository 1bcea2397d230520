import io

from helpers import RED, bands, cli, save
from PIL import Image

import regionsql


def test_results_draw_themselves_and_names_stay_text(db, tmp_path):
    db.ingest(save(bands(RED), tmp_path / "<b>.png"), workers=0)
    for results in (
        db.similar_regions("red"),
        db.similar_images(1),
        db.compose(["red"]),
        db.results("SELECT region_id FROM regions"),
    ):
        page = results._repr_html_()
        assert page.count("data:image/jpeg") == 1 and "&lt;b&gt;.png" in page and "<b>" not in page
    assert db.results("SELECT 1")._repr_html_() is None
    db.close()
    assert results._repr_html_() is None and "region_id=1" in repr(results)


def test_an_images_regions_and_a_palette_draw_themselves(photos):
    assert Image.open(io.BytesIO(photos.show(1)._repr_png_())).size == (800, 800)
    palette = photos.palette({"red": 3, "white": 1})
    assert isinstance(palette, regionsql.Palette) and palette.swatches == [("#ff0000", 0.75), ("#ffffff", 0.25)]
    assert "background:#ff0000" in palette._repr_html_()
    assert photos.similar_regions(photos.palette(30), 1)[0].region_id == 30
    assert photos.execute("SELECT adcs_dist(?, region(30).adcs)", [photos.palette(30)]).fetchall() == [(0,)]


def test_results_convert(photos):
    results = photos.similar_regions(30, 4)
    ids = [row.region_id for row in results]
    assert (
        ids
        == results.to_arrow_table()["region_id"].to_pylist()
        == list(results.df().region_id)
        == list(results.pl()["region_id"])
    )


def test_the_command_line_writes_the_same_sheet(photos, photo_library, tmp_path):
    assert cli("search", photo_library, "30", "-k", "7", "--sheet", tmp_path / "out.png").returncode == 0
    assert Image.open(tmp_path / "out.png").tobytes() == photos.similar_regions(30, 7).sheet().tobytes()
