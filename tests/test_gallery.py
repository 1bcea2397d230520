"""A gallery shows a place or a path only from a query that names that column."""

import base64
import io
import re

import pytest
from helpers import BLUE, GREEN, bands, save
from PIL import Image
from test_rasters import geotiff

import regionsql
from regionsql.web.keeping import download

# The photo's latitude and longitude, the raster's latitude and grid, and their folder.
SECRETS = ("48.85", "2.29", "45.15", "32631", "500000", "hideout")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, exif = tmp_path_factory.mktemp("hideout"), Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 51.0, 3.0), 3: "E", 4: (2.0, 17.0, 28.0)})
    with regionsql.connect() as db:
        db.ingest(save(bands(BLUE, GREEN), folder / "a.jpg", exif=exif), workers=0)
        db.ingest(geotiff(folder / "b.tif", bands(BLUE, GREEN)), workers=0)
        db.execute(
            """ALTER TABLE images ADD COLUMN rating INTEGER DEFAULT 5;
            CREATE VIEW renamed AS SELECT image_id, round(gps_lat, 2) AS y, gps_lon::FLOAT AS x, path AS source,
                'cannot read ' || path AS reason, path[-25:] AS tail, 'hideout' AS homeAddress FROM images"""
        )
        yield db


@pytest.fixture
def told(library, tmp_path):
    """The secrets in a query's gallery, and its text."""

    def told(query):
        text = re.sub('src="[^"]*"', "", library.export(tmp_path / "a.html", query, overwrite=True).read_text())
        assert "<figure" in text
        return {each for each in SECRETS if each in text}, text

    return told


@pytest.mark.parametrize(
    "query",
    [
        None,
        "FROM images",
        "SELECT * FROM regions JOIN images USING (image_id)",
        "SELECT i.* FROM images i WHERE gps_lat > 0 AND path IN (SELECT path FROM images) ORDER BY gps_lon",
        "SELECT * EXCLUDE (gps_lon), gps_lat IS NULL AS unknown FROM images",
        "SELECT * RENAME (gps_lat AS a, path AS b) FROM images",
        "SELECT image_id, COLUMNS('gps.*|path') FROM images",
        "SELECT image_id, i, to_json(i) AS j, [i], image(image_id) AS k FROM images i",
        "SELECT image_id, i::VARCHAR AS i FROM images i",
        "SELECT region_id, r::VARCHAR AS a, r::VARIANT AS b FROM regions r",
        "SELECT unnest(i) FROM images i",
        "FROM (FROM images a, images b)",
        "FROM (SELECT image_id FROM (SELECT image_id, path FROM images)) JOIN images USING (image_id)",
        "FROM renamed",
        "FROM similar_images(1)",
    ],
)
def test_what_is_not_named_is_not_told(told, query):
    assert not told(query)[0]


def test_nor_by_results_the_page_or_the_pictures(library, told):
    assert not told(library.similar_images(1))[0] and not told(library.table("images"))[0]
    page = download(library, {"format": "gallery", "cards": [{"image_id": 1}]}).decode()
    picture = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]*)', page)[1])))
    assert "hideout" not in page and "a.jpg" in page and not picture.getexif()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT image_id, gps_lat FROM images", {"48.85"}),
        ("SELECT *, round(gps_lon, 2) AS east FROM images", {"2.29"}),
        ("SELECT region_id, round(lat, 2) FROM regions", {"45.15"}),
        ("SELECT image_id, image(image_id).PATH FROM images", {"hideout"}),
        ("SELECT image_id, path FROM images UNION ALL SELECT 1, ''", {"hideout"}),
        ("WITH mine AS (SELECT image_id, y FROM renamed) FROM mine", {"48.85"}),
    ],
)
def test_what_is_named_is_told(told, query, expected):
    assert told(query)[0] == expected


def test_the_other_columns_are_shown(told):
    assert "rating: 5" in told("FROM images")[1]
    text = told("SELECT 1 AS image_id, ['a', 'b'] AS Tags, 0.25 AS distance, '1/250 s, f/2.80' AS shot")[1]
    assert "Tags: [a, b]" in text and "distance: 0.25" in text and "shot: 1/250 s, f/2.80" in text
