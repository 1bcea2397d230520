"""Each example, on files whose answer is known."""

import json
import sys

import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, ROOT, bands, disc, one, run, save
from PIL import ExifTags, Image
from things import by_color, field

import regionsql


def example(name, *arguments, **options):
    done = run(sys.executable, ROOT / "examples" / f"{name}.py", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def library(folder, **settings):
    with regionsql.connect(folder / "a.duckdb") as db:
        db.ingest(folder, workers=0, **settings)
    return folder / "a.duckdb"


def test_every_example_has_a_test():
    import test_models

    assert {f"test_{path.stem}" for path in (ROOT / "examples").glob("*.py")} <= {*globals(), *vars(test_models)}


@pytest.mark.parametrize(
    "catalogue",
    [
        "file,title\nrocket.jpg,Lift-off\nretina.jpg,An eye\n",
        '\ufeffFile;Title\r\nrocket.jpg ;"Lift-off"\r\nretina.jpg;An eye\r\n',
        'file, title,notes\r\nscans\\rocket.jpg, Lift-off,"two\nlines"\nretina.jpg, An eye,\n',
    ],
)
def test_catalogue_palette(photo_library, tmp_path, catalogue):
    (tmp_path / "c.csv").write_bytes(catalogue.encode())
    lines = example("catalogue_palette", photo_library, tmp_path / "c.csv", "#1c2a4a", "#3b4f78")
    assert [line[7:] for line in lines] == ["rocket.jpg  Lift-off", "retina.jpg  An eye"]


def test_headline_room(tmp_path):
    rough = bands(GREEN, noise=50)
    save(np.vstack([bands((200, 225, 250)), rough]), tmp_path / "sky.png")
    save(np.vstack([rough, bands(BLUE)]), tmp_path / "lake.png")
    assert example("headline_room", library(tmp_path), tmp_path / "sheet.png") == [
        f"{tmp_path / 'sky.png'}: use dark type"
    ]
    assert Image.open(tmp_path / "sheet.png").width > 200


def test_land_cover(tmp_path):
    import rasterio
    from scenes_from_above import fields
    from test_rasters import NORTH_UP, geotiff

    samples, land = fields(kinds=3)
    files = [geotiff(tmp_path / f"b{band}.tif", samples[..., band]) for band in range(5)]
    plots = [
        {
            "type": "Feature",
            "properties": {"kind": int(land[y, x]) + 1},
            "geometry": {"type": "Point", "coordinates": NORTH_UP * (x + 0.5, y + 0.5)},
        }
        for x in range(10, 190, 20)
        for y in range(10, 150, 20)
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32631"}}
    (shapes := tmp_path / "plots.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": plots})
    )
    example("land_cover", tmp_path / "a.duckdb", shapes, "kind", tmp_path / "map.tif", *files)
    with rasterio.open(tmp_path / "map.tif") as cover:
        assert np.mean(cover.read(1) == land + 1) > 0.9


def test_change_between_dates(tmp_path):
    from scenes_from_above import fields
    from test_rasters import geotiff

    before = fields()[0]
    after = before + np.uint16(300)  # Haze.
    after[50:75, 50:90] = 9000
    dates = geotiff(tmp_path / "before.tif", before), geotiff(tmp_path / "after.tif", after)
    [line] = example("change_between_dates", tmp_path / "a.duckdb", *dates, tmp_path / "map.tif", "40")
    assert line == "changed: 0.4 hectares, in 1 patch"


def test_same_weave(tmp_path):
    ys, xs = np.indices((128, 128))
    weaves = {"twill": np.sin(xs + ys), "plain": np.sin(xs) * np.sin(ys)}
    for name, weave in weaves.items():
        for dye, color in {"blue": BLUE, "green": GREEN, "red": RED}.items():
            folder = tmp_path / ("swatches" if dye == "red" else "in")
            save(((0.75 + 0.25 * weave[..., None]) * color).astype(np.uint8), folder / f"{name}-{dye}.png")
    lines = example("same_weave", library(tmp_path / "in"), tmp_path / "swatches" / "twill-red.png")
    assert ["twill" in line.split("/")[-1] for line in lines] == [True, True, False, False]


def test_color_over_time(tmp_path):
    for year, colors in ((2019, (RED, BLUE, BLUE, BLUE)), (2020, (RED, BLUE))):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{year}:01:01 12:00:00"
        save(bands(*colors), tmp_path / f"{year}.png", exif=exif.tobytes())
    assert [line.split()[:2] for line in example("color_over_time", library(tmp_path), "#dc1e1e")] == [
        ["2019", "25%"],
        ["2020", "50%"],
    ]


def test_background_bias(tmp_path):
    for label, backgrounds in {"boat": [BLUE] * 4, "cow": [GREEN] * 3 + [BLUE]}.items():
        for seed, background in enumerate(backgrounds):
            pixels = bands(background, noise=3, seed=seed)
            pixels[40:80, 50:110] = RED
            save(pixels, tmp_path / label / f"{seed}.png")
    assert example("background_bias", library(tmp_path)) == [
        "The background predicts 88% of the labels. The commonest label has 50%."
    ]


def test_rerank_candidates(photos, photo_library):
    region = one(photos, "SELECT min(region_id) FROM regions WHERE image_id = 13")
    candidates = "absent.png\r\ngrass.png\r\n\r\nmotorcycle_right.png\r\n"
    lines = example(
        "rerank_candidates", photo_library, str(region), input=candidates, cwd=photo_library.parent / "photos"
    )
    assert [line.split("/")[-1] for line in lines] == ["motorcycle_right.png", "grass.png", "absent.png"]


@pytest.fixture
def judged(tmp_path):
    """Of four people, the labels have one right, one as a ball, one twice, and one not at all."""
    centers = [(20 + 40 * each, 80) for each in range(4)]
    save(field(*(("person", center, 9) for center in centers)), tmp_path / "four.png")
    save(field(("ball", (50, 50), 9)), tmp_path / "ball.png")
    labels = [("person", 0), ("ball", 1), ("person", 2), ("person", 2)]
    with regionsql.connect(library(tmp_path)) as db:
        db.detect(by_color)
        db.add_objects(
            {"four": [{"mask": disc((120, 160), centers[at], 9), "class": name} for name, at in labels]}, "labels"
        )
    return tmp_path / "a.duckdb"


def test_count_things(judged):
    assert example("count_things", judged) == ["    4  person, in 1 photos", "    1  ball, in 1 photos"]
    assert example("count_things", judged, "Person", "--at-least", "2") == [f"    4  {judged.with_name('four.png')}"]


def test_label_mistakes(judged, tmp_path):
    found = [line.split("  ")[1] for line in example("label_mistakes", judged, "labels", tmp_path / "sheet.png")]
    assert found == ["person is drawn twice, also as person", "ball looks like person", "person has no label"]


def test_score_predictions(judged):
    assert [line.split() for line in example("score_predictions", judged, "labels", "detected")[1:]] == [
        ["all", "4", "0.50", "0.50"],
        ["person", "3", "0.50", "0.67"],
        ["ball", "1", "-", "0.00"],
    ]
