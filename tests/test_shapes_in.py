"""A map's shapes in: `regions_in`, its rows as a filter, and parcels as objects."""

import json
import lzma
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import rasterio
import shapely
from helpers import BLUE, GREEN, RED, ROOT, bands, column, one, save
from rasterio import Affine
from rasterio.features import rasterize
from rasterio.warp import transform
from shapely import LineString, Point, box
from test_rasters import geotiff

import regionsql
from regionsql import ArgumentError, Part
from regionsql.cli import app
from regionsql.search.arguments import condition

UTM, GRID = "EPSG:32631", Affine(10, 0, 500_000, 0, -10, 5_000_000)


def quilt():
    """Two tiles of 64 pixels, each of two regions: 1 over 2, and 3 over 4, whatever their ids."""
    pixels = bands(GREEN, size=(64, 128))
    pixels[32:, :64], pixels[:32, 64:], pixels[32:, 64:] = BLUE, RED, (230, 220, 60)
    return pixels


def on_map(shape, crs=UTM, grid=GRID, own=UTM):
    """From pixels."""
    return shapely.transform(shape, lambda points: np.transpose(transform(own, crs, *(grid * points.T))))


def write(path, shapes, crs=UTM, options=None, **columns):
    wkb = shapely.to_wkb([on_map(each, crs) for each in shapes])
    fields = [np.array(each, object if isinstance(each[0], str) else None) for each in columns.values()]
    pyogrio.raw.write(path, wkb, fields, list(columns), geometry_type="Unknown", crs=crs, **options or {})
    return path


@pytest.fixture(scope="module")
def survey_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    with regionsql.connect(folder / "survey.duckdb") as db:
        db.ingest(geotiff(folder / "quilt.tif", quilt(), GRID), tile_size=64, workers=0)
        assert one(db, "SELECT count(*) FROM regions") == 4
    return folder / "survey.duckdb"


@pytest.fixture
def survey(survey_file):
    with regionsql.connect(survey_file, read_only=True) as db:
        yield db


@pytest.fixture
def own_survey(survey_file, tmp_path):
    (path := tmp_path / "own.duckdb").write_bytes(survey_file.read_bytes())
    with regionsql.connect(path) as db:
        yield db


def ids(db):
    """By the numbers of `quilt`."""
    return dict(
        enumerate(column(db, "SELECT region_id FROM regions JOIN images USING (image_id) ORDER BY tile_x, cy"), 1)
    )


def shares(db, shapes, **options):
    numbers = {region_id: number for number, region_id in ids(db).items()}
    return {numbers[row.region_id]: round(row.share, 4) for row in db.regions_in(shapes, **options)}


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3035"])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (box(0, 0, 64, 32), {1: 1}),
        (box(32, 16, 80, 64), {1: 0.25, 2: 0.5, 3: 0.125, 4: 0.25}),
        (shapely.Polygon([(0, 0), (96, 0), (0, 48)]), {1: 0.9375 - 0.1875 + 0.125, 2: 0.125, 3: 0.125}),
        (box(-900, -900, 900, 900).difference(box(64, 32, 128, 64)), {1: 1, 2: 1, 3: 1}),
        (shapely.Polygon([(0, 0), (64, 32), (64, 0), (0, 32)]), {1: 0.5}),
        (LineString([(32, 10), (96, 10), (96, 46)]), {1: 0.32, 3: 0.54, 4: 0.14}),
        (LineString([(-872, 10), (128, 10)]), {1: 0.064, 3: 0.064}),
        (LineString([(0, 32), (30, 32), (30, 42)]), {2: 0.25}),
        (Point(64, 32), {4: 1}),
        (Point(128, 64), {4: 1}),
        (shapely.MultiPoint([(1, 1), (2, 2), (70, 1)]), {1: 1, 3: 1}),
        (shapely.GeometryCollection([Point(70, 1), box(0, 32, 32, 64)]), {2: 0.5, 3: 1}),
    ],
)
def test_shares(survey, shape, expected, crs):
    given = on_map(shapely.segmentize(shape, 8) if shape.is_valid else shape, crs)
    assert shares(survey, given, crs=crs) == pytest.approx(expected, abs=5e-4)


def test_a_tin_is_the_ground_under_its_faces(survey, tmp_path):
    a, b, c, d = (f"{x} {y} 7" for x, y in on_map(box(0, 0, 32, 32)).exterior.coords[:4])
    faces = f"((({a},{b},{c},{a})),(({a},{c},{d},{a})))"
    for text, share in (
        (f"TIN Z {faces}", 0.5),
        (f"POLYHEDRALSURFACE Z {faces}", 0.5),
        (f"TRIANGLE Z (({a},{b},{c},{a}))", 0.25),
        (f"GEOMETRYCOLLECTION Z (LINESTRING Z EMPTY, TIN Z {faces})", 0.5),
    ):
        (file := tmp_path / "a.csv").write_text(f'id,WKT\n1,"{text}"\n')
        for given in (text, file, pyogrio.read_arrow(file)[1].columns[-1][0].as_py()):
            assert shares(survey, given, crs=UTM) == {1: share}


def test_an_srid_names_the_system(survey):
    point = on_map(Point(70, 5))
    for given in (
        f"SRID=32631;{point}",
        [f"srid=4326; {on_map(Point(70, 5), 'EPSG:4326')}"],
        shapely.to_wkb(shapely.set_srid(point, 32631), include_srid=True),
    ):
        assert shares(survey, given) == {3: 1}


def test_a_plot_far_smaller_than_a_pixel_is_no_sliver(survey):
    [row] = survey.regions_in(on_map(box(5, 5, 5.002, 5.002)), crs=UTM)
    assert row.share == pytest.approx(0.002**2 / 2048, rel=1e-2)


def test_a_long_side_follows_its_parallel(survey):
    middle = on_map(Point(64, 16), "EPSG:4326")
    assert shares(survey, box(-170, middle.y, 170, 89)) == pytest.approx({1: 0.5, 3: 0.5}, abs=2e-3)


def test_shapes_in_memory(survey):
    shape = on_map(box(8, 8, 24, 24), "EPSG:4326")
    feature = {"type": "Feature", "geometry": shapely.force_3d(shape, 7).__geo_interface__, "properties": None}
    for given in (shape, [shape], shape.wkt, shape.wkb, shape.__geo_interface__, feature, json.dumps(feature)):
        assert shares(survey, given) == {1: 0.125}

    class Frame:
        crs = rasterio.CRS.from_epsg(32631)

        @property
        def __geo_interface__(self):
            own = {"Share": 3, "region_id": "x", "shape_share": None, "it's": 1.5}
            inside = feature | {"geometry": on_map(Point(70, 1)).__geo_interface__, "properties": own}
            return {"type": "FeatureCollection", "features": [feature | {"geometry": None}, inside]}

    assert survey.regions_in(Frame()).to_arrow_table().to_pylist() == [
        {
            "region_id": ids(survey)[3],
            "share": 1,
            "shape_shape_Share": 3,
            "shape_region_id": "x",
            "shape_share": None,
            "it's": 1.5,
        }
    ]


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.shp", "EPSG:3035"),
        ("a.gpkg", "EPSG:4326"),
        ("a.geojson", UTM),
        ("a.json", "EPSG:4326"),
        ("a.fgb", UTM),
        ("a.kml", "EPSG:4326"),
        ("a.gml", "EPSG:4326"),
    ],
)
def test_formats(survey, tmp_path, name, crs):
    options = {"driver": {"a.json": "GeoJSON", "a.kml": "LIBKML"}.get(name)}
    found = survey.regions_in(write(tmp_path / name, [box(8, 8, 24, 24)], crs, options, label=["forêt"]))
    assert [(row.region_id, round(row.share, 4), row.label) for row in found] == [(ids(survey)[1], 0.125, "forêt")]


@pytest.mark.parametrize("name", ["a.geoparquet", "a.geojson", "a.gpkg"])
@pytest.mark.parametrize("crs", [None, "raster", "EPSG:3857"])
def test_an_export_comes_back_as_its_own_regions(survey, tmp_path, name, crs):
    found = survey.regions_in(survey.export(tmp_path / name, "SELECT region_id FROM regions ORDER BY 1", crs=crs))
    assert [(row.region_id, round(row.share, 3), row.shape_region_id) for row in found] == [
        (n, 1, n) for n in range(1, 5)
    ]


@pytest.mark.parametrize("encoding", ["latin1", "utf-8"])
@pytest.mark.parametrize("has_cpg", [True, False])
def test_a_zipped_shapefile_in_any_encoding(survey, tmp_path, encoding, has_cpg):
    write(tmp_path / "a.shp", [Point(1, 1)], options={"encoding": encoding}, forêt=["pâturé"])
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        for part in tmp_path.glob("a.*"):
            if has_cpg or part.suffix != ".cpg":
                archive.write(part, f"folder/{part.name}")
    assert survey.regions_in(tmp_path / "b.zip")[0].forêt == "pâturé"


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
def test_a_folder_of_any_name(survey, tmp_path, name):
    (plain := tmp_path / "plain").mkdir()
    write(plain / name, [Point(1, 1)], n=[7])
    assert survey.regions_in(plain.rename(tmp_path / "été #2 & 50%!") / name)[0].n == 7


def test_tables_and_curves(survey, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,n\n500015,4999985,7\n")
    assert survey.regions_in(tmp_path / "a.csv", crs=UTM)[0].n == 7
    ring = "CIRCULARSTRING (500060 4999840,500260 4999840,500060 4999840)"
    (tmp_path / "b.csv").write_text(f'WKT,n\n"CURVEPOLYGON ({ring})",1\n')
    assert shares(survey, tmp_path / "b.csv", crs=UTM) == pytest.approx({1: np.pi * 100 / 2048}, rel=0.01)


@pytest.mark.parametrize(
    ("text", "crs", "region"),
    [
        ("x,lat,lon,y\n500015,45.153,3.015,4999985", UTM, 1),
        ("x,lat,lon,y\n500015,45.153,3.015,4999985", None, 3),
        ("Easting;Northing\n500015,5;4999985,5", UTM, 1),
        ("x,y,geometry\n0,0,POINT (500015 4999985)", UTM, 1),
        ("x,y,WKT\n0,0,POINT (500015 4999985)", UTM, 1),
    ],
)
def test_the_columns_that_place_a_table(survey, tmp_path, text, crs, region):
    (tmp_path / "a.csv").write_text(f"{text}\n")
    assert shares(survey, tmp_path / "a.csv", crs=crs) == {region: 1}


def test_a_late_value_of_another_type_is_kept(survey, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,plot,note\n" + f"0,0,1,{'a' * 1000}\n" * 1100 + "500015,4999985,12a,\n")
    assert survey.regions_in(tmp_path / "a.csv", crs=UTM)[0].plot == "12a"


def test_empty_layers_are_no_choice(survey, tmp_path):
    (tmp_path / "a.gpx").write_text('<?xml version="1.0"?><gpx version="1.1"><wpt lat="45.153" lon="3.015"/></gpx>')
    assert shares(survey, tmp_path / "a.gpx") == {3: 1}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_ids_that_repeat_or_fall_keep_their_rows(survey, tmp_path):
    features = [
        {"type": "Feature", "properties": {"id": n}, "geometry": on_map(Point(at), "EPSG:4326").__geo_interface__}
        for n, at in ((7, (70, 1)), (7, (1, 60)), (3, (1, 1)))
    ]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    own = ids(survey)
    assert survey.regions_in(tmp_path / "a.geojson").fetchall() == [(own[3], 1, 7), (own[2], 1, 7), (own[1], 1, 3)]


def test_geojson_with_sorted_keys_is_no_coco(own_survey, tmp_path):
    shape = on_map(Point(20, 20).buffer(9, quad_segs=60), "EPSG:4326").__geo_interface__
    whole = {"type": "FeatureCollection", "features": [{"type": "Feature", "properties": {}, "geometry": shape}]}
    for name, content in (("a.json", whole), ("b.json", shape)):
        (tmp_path / name).write_text(json.dumps(content, sort_keys=True))
        assert own_survey.add_objects(tmp_path / name).added == 1


def test_what_a_file_lacks(survey, tmp_path):
    path = write(tmp_path / "a.shp", [Point(1, 1)], n=[1])
    path.with_suffix(".prj").unlink()
    with pytest.raises(ArgumentError, match=r"has no coordinate system.*--shapes-crs"):
        survey.regions_in(path)
    assert shares(survey, path, crs=32631) == {1: 1}
    for suffix in (".dbf", ".shx"):
        path.with_suffix(suffix).unlink()
        with pytest.raises(ArgumentError, match=f"lacks a{suffix}"):
            survey.regions_in(path, crs=UTM)
    (tmp_path / "b.gpkg").write_text("no")
    with pytest.raises(ArgumentError, match="cannot be read as shapes"):
        survey.regions_in(tmp_path / "b.gpkg")
    (tmp_path / "c.geojson").write_text(shapely.to_geojson(on_map(Point(1, 1))))
    with pytest.raises(ArgumentError, match=r"\(500010, 4999990\), which is no longitude"):
        survey.regions_in(tmp_path / "c.geojson")
    assert shares(survey, tmp_path / "c.geojson", crs=UTM) == {1: 1}


@pytest.mark.parametrize(
    ("shapes", "options", "cause"),
    [
        ("POINT (45 3)", {}, r"shapes span longitude 45.00000 .* rasters longitude 3.00000 to 3.016"),
        (on_map(box(128, 0, 140, 9)), {"crs": UTM}, "meets a raster"),
        ("POINT (3 45)", {"crs": "EPSG:0"}, "no coordinate system"),
        ("POINT (3)", {}, "is none"),
        (["SRID=4326;POINT (3 45)", "SRID=32631;POINT (3 45)"], {}, "several coordinate systems"),
        ("CIRCULARSTRING (3 45, 4 46, 5 45)", {}, "curves are read only from a vector file"),
        (7, {}, "is none"),
        ([], {}, "holds no shapes"),
        ("absent.shp", {}, "is not there"),
        pytest.param("POLYGON ((" + "3 45," * 500, {}, "is not there", id="cut-off WKT"),
        ("POINT (3 45)", {"layer": "trees"}, "no layer of objects"),
    ],
)
def test_bad_shapes(survey, shapes, options, cause):
    with pytest.raises(ArgumentError, match=cause):
        survey.regions_in(shapes, **options)


def test_shapes_that_miss(survey, db, caplog):
    assert shares(survey, [on_map(Point(1, 1), "EPSG:4326"), Point(-177, -45), None]) == {1: 1}
    assert "2 of the 3 shapes" in caplog.text
    with pytest.raises(ArgumentError, match="the library has none"):
        db.regions_in("POINT (3 45)")


def test_a_world_file_needs_its_prj(db, tmp_path):
    file = save(quilt(), tmp_path / "scan.png")
    file.with_suffix(".pgw").write_text("10\n0\n0\n-10\n500005\n4999995\n")
    db.ingest(file, workers=0)
    for call in (db.regions_in, db.add_objects):
        with pytest.raises(ArgumentError, match=r"scan\.png has coordinates but no coordinate system.* scan\.prj"):
            call(on_map(Point(5, 5)), crs=UTM)
    file.with_suffix(".prj").write_text(rasterio.CRS.from_user_input(UTM).to_wkt())
    db.ingest(file, workers=0)
    assert len(db.regions_in(on_map(Point(5, 5)), crs=UTM)) == 1


def test_layers_of_a_file(survey, tmp_path):
    for layer, point in (("north", Point(1, 1)), ("south", Point(1, 60))):
        path = write(tmp_path / "a.gpkg", [point], options={"layer": layer})
    with pytest.raises(ArgumentError, match="several layers: choose one of 'north', 'south'"):
        survey.regions_in(path)
    assert shares(survey, path, shapes_layer="south") == {2: 1}


def test_no_file_leads_to_the_network(survey, tmp_path, monkeypatch):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    def vrt(source):
        layer = f'<OGRVRTLayer name="a"><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>'
        (path := tmp_path / "a.vrt").write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
        return path

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/a.geojson"
        for prefix in ("", "/vsicurl/", "/vsicurl_streaming/", "WFS:", "/vsicurl?proxy=&amp;url="):
            with pytest.raises(ArgumentError):
                survey.regions_in(vrt(prefix + address))
        for name in (address, f"ESRI::{address}", f"ESRI::/vsicurl/{address}"):
            with pytest.raises(ArgumentError, match="no coordinate system"):
                survey.regions_in({"type": "Point", "coordinates": [1, 2], "crs": {"properties": {"name": name}}})
        server.shutdown()
    assert asked == []
    assert shares(survey, vrt(write(tmp_path / "a.shp", [Point(1, 1)], n=[1]))) == {1: 1}


@pytest.mark.parametrize(
    ("crs", "grid"),
    [("EPSG:32660", Affine(10, 0, 833_338, 0, -10, 640)), ("EPSG:4326", Affine(1e-4, 0, 179.9936, 0, -1e-4, 0.0064))],
)
def test_over_the_antimeridian(db, tmp_path, crs, grid):
    db.ingest(geotiff(tmp_path / "a.tif", quilt(), grid, crs), tile_size=64, workers=0)
    north = on_map(Point(64, 32), "EPSG:4326", grid, crs).y
    split = shapely.MultiPolygon([box(179, north, 180, 1), box(-180, north, -179, 1)])
    for shape in (split, box(179, north, 181, 1), box(179, north, -179, 1), box(-180, north, 180, 1)):
        assert shares(db, shape) == {1: 1, 3: 1}
    assert shares(db, Point(-179.999, north / 2)) == {4: 1}


def test_a_national_grid_on_a_map_of_the_world(db, tmp_path):
    world = Affine(360 / 128, 0, -180, 0, -180 / 64, 90)
    db.ingest(geotiff(tmp_path / "a.tif", quilt(), world, "EPSG:4326"), tile_size=64, workers=0)
    assert shares(db, Point(450_000, 250_000), crs="EPSG:27700") == {1: 1}


def test_rasters_of_one_system_on_several_continents(db, tmp_path):
    for x, y in ((-1, 52), (-100, 40), (140, -30), (100, 60), (-60, -20)):
        grid = Affine(1e-6, 0, x, 0, -1e-6, y)
        db.ingest(geotiff(tmp_path / f"{x}.tif", quilt(), grid, "EPSG:4326"), tile_size=64, workers=0)
    for shape, crs in ((box(0, 0, 7e5, 7e5), "EPSG:27700"), (box(-10, 45, 10, 60), "EPSG:4258")):
        assert db.regions_in(shape, crs=crs).fetchall() == [(n, 1) for n in range(1, 5)]


def test_rows_are_a_filter(survey):
    aoi, own = survey.regions_in(on_map(box(70, 1, 80, 60)), crs=UTM), ids(survey)
    east = {own[3], own[4]}
    tile = one(survey, "SELECT image_id FROM images WHERE tile_x > 0")
    lists = pa.table({"region_ids": [[*east, *range(10, 100_000)]]})
    relation = survey.sql("FROM aoi")
    for where in (aoi, aoi[:], aoi.df(), aoi.pl(), relation, lists, "region_id IN (SELECT region_id FROM aoi)"):
        assert {row.region_id for row in survey.similar_regions(own[1], where=where)} == east
    assert {row.region_id for row in survey.similar_regions_batch([own[1]], where=aoi)} == east
    assert set(survey.features(aoi).ids) == east
    assert [row.image_id for row in survey.similar_images("green", where=aoi)] == [tile]
    assert [row.image_id for row in survey.compose(["green"], where=aoi)] == [tile]
    assert [row.region_ids for row in survey.compose([Part("green", where=aoi[1:])])] == [[aoi[1].region_id]]
    assert {row.region_id for row in survey.similar_regions(1, where=survey.similar_images(tile, k=1))} == east
    assert not survey.similar_regions(1, where=aoi[:0])
    assert aoi.sheet().width
    for where in (3, pa.table({"n": [1]}), pa.table({"region_id": [1.5]})):
        with pytest.raises(ArgumentError, match="where"):
            condition(where)


def masks(db, layer):
    from regionsql.storage.stored_objects import stored_objects
    from regionsql.udfs.values import Window

    corners = dict(db.execute("SELECT image_id, tile_x FROM images").fetchall())
    return {
        row["mask_value"]: row["mask"].moved(corners[row["image_id"]], 0).pixels(Window(0, 0, 128, 64))
        for row in stored_objects(db, f"layer = '{layer}'", "mask_value")
    }


def test_parcels_become_objects(own_survey, tmp_path):
    db, field = own_survey, Point(60.2, 20.7).buffer(15).difference(box(55, 15, 60, 20))
    shapes = [field, Point(900, 9), box(3.8, 40.1, 4.1, 40.3), Point(128, 64), LineString([(70.5, 40.5), (79.5, 40.5)])]
    path = write(
        tmp_path / "parcels.gpkg", shapes, "EPSG:4326", Label=["field", "far", "well", "post", "ditch"], n=[5.0] * 5
    )
    report = db.add_objects(path)
    assert (report.layer, report.added) == ("parcels", 4)
    assert "left out 1 of its 5 shapes" in report.warnings[str(path)]
    found = masks(db, "parcels")
    assert (found[0] == rasterize([field], (64, 128))).all()
    assert [np.argwhere(found[n]).tolist() for n in (2, 3, 4)] == [
        [[40, 3], [40, 4]],
        [[63, 127]],
        [[40, x] for x in range(70, 80)],
    ]
    listed = "SELECT region_id, class, color_name(color) FROM objects WHERE mask_value IN (2, 4) ORDER BY mask_value"
    (well, *facts), ditch = before = db.execute(listed).fetchall()
    assert (facts, ditch[1]) == (["well", "blue"], "ditch")
    assert db.tag(db.regions_in(on_map(box(0, 38, 4, 44)), crs=UTM, layer="parcels"), "wet") == 1
    assert [row.share for row in db.regions_in(on_map(box(0, 38, 4, 44)), crs=UTM, layer="parcels")] == [0.5]
    assert (db.add_objects(path).unchanged, db.execute(listed).fetchall()) == (2, before)
    assert db.add_objects(path, by="n").matched == 4
    assert db.execute("SELECT region_id, class FROM objects JOIN region_tags USING (region_id)").fetchall() == [
        (well, "5")
    ]
    with pytest.raises(ArgumentError, match=r"no column 'kind'\. Its columns are Label, n"):
        db.add_objects(path, by="kind")
    assert db.add_objects([on_map(shapely.MultiPoint([(1, 1), (100, 9)]))], crs=UTM).added == 1
    assert masks(db, "added")[0].sum() == 2
    assert db.check() == []
    assert pyogrio.list_layers(db.export(tmp_path / "out.gpkg", layer="parcels"))[0][0] == "objects"


def test_a_changed_file_leaves_nothing_on_a_raster_that_it_no_longer_meets(own_survey, tmp_path):
    db = own_survey
    for x in (1000, 2000):
        db.ingest(geotiff(tmp_path / f"{x}.tif", quilt(), GRID * Affine.translation(x, 0)), tile_size=64, workers=0)
    plots = {"west": box(1, 1, 9, 9), "sold": box(1001, 1, 1009, 9), "noted": box(1071, 1, 1079, 9)}
    path = write(tmp_path / "old.geojson", plots.values(), label=list(plots))
    db.add_objects(path, "plots")
    db.add_objects(path := path.rename(tmp_path / "a.geojson"), "plots")
    db.add_objects(write(tmp_path / "b.geojson", [box(2001, 1, 2009, 9)], label=["other file"]), "plots")
    db.tag("FROM objects WHERE class = 'noted'", "mine")
    path.unlink()
    report = db.add_objects(write(path, [plots["west"]], label=["west"]), "plots")
    assert (report.removed, report.kept, report.errors) == (1, 1, {})
    assert column(db, "SELECT class FROM objects ORDER BY 1") == ["noted", "other file", "west"]
    assert db.add_objects(path, "plots").images == 0
    assert db.check() == []


def test_a_parcel_on_nodata_is_no_object(db, tmp_path, monkeypatch):
    monkeypatch.setattr("regionsql.finding.importing._CHECKED_SIDE", 8)
    (pixels := quilt())[:, 40:] = 0
    db.ingest(geotiff(tmp_path / "a.tif", pixels, GRID, nodata=0), tile_size=64, workers=0)
    in_the_gap = shapely.union(box(41, 1, 60, 9), Point(50.5, 50.5))
    shapes = [box(1, 1, 9, 9), box(45, 5, 55, 15), box(39, 20, 60, 30), in_the_gap]
    report = db.add_objects(write(tmp_path / "plots.gpkg", shapes), workers=0)
    assert column(db, "SELECT mask_value FROM objects WHERE spectrum.mean[1] > 0 ORDER BY 1") == [0, 2]
    [warning] = report.warnings.values()
    assert report.added == 2 and warning.endswith("2 shapes lie where the raster has no data, such as number 1")


def test_blanks_and_nan_are_no_class(own_survey, tmp_path):
    for number, (labels, expected) in enumerate([([2.0, np.nan], ["2", None]), ([" oak ", " "], ["oak", None])]):
        columns = {"class": ["", " "], "label": labels}
        table = pa.table(columns | {"geometry": [on_map(Point(x, 1), "EPSG:4326").wkb for x in (1, 5)]})
        geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path := tmp_path / f"{number}.parquet")
        own_survey.add_objects(path)
        assert column(own_survey, f"SELECT class FROM objects WHERE layer = '{number}' ORDER BY mask_value") == expected


def test_a_large_shape_is_drawn_in_bands(own_survey, monkeypatch):
    monkeypatch.setattr("regionsql.annotations.burning._BAND_PIXELS", 500)
    own_survey.add_objects(on_map(shape := Point(64.1, 30.2).buffer(50)), crs=UTM)
    assert (masks(own_survey, "added")[0] == rasterize([shape], (64, 128))).all()


def test_too_many_parcels_in_a_tile(own_survey, monkeypatch):
    monkeypatch.setattr("regionsql.finding.importing.MAX_OBJECTS", 2)
    points = [on_map(Point(x, 1)) for x in (1, 2, 70, 3)]
    assert own_survey.add_objects(points[:3], crs=UTM).added == 3
    [reason] = own_survey.add_objects(points, crs=UTM).errors.values()
    assert "tile_size below 64" in reason
    assert one(own_survey, "SELECT count(*) FROM objects") == 3


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_library_is_read_as_it_is(tmp_path, version):
    (path := tmp_path / "old.duckdb").write_bytes(
        lzma.decompress((ROOT / f"tests/formats/{version}.duckdb.xz").read_bytes())
    )
    with duckdb.connect(path) as plain:
        plain.execute("UPDATE images SET crs = ?, transform = ? WHERE image_id = 1", [UTM, GRID[:6]])
    with regionsql.connect(path, read_only=True) as db:
        own = one(db, "SELECT region_id FROM regions WHERE image_id = 1 AND label = ?", [int(db.labels(1)[2, 3])])
        found = db.regions_in(on_map(Point(3.5, 2.5)), crs=UTM)
        assert found.fetchall() == [(own, 1)]
        assert len(db.similar_images(1, where=found)) == 1


@pytest.mark.parametrize("columns", [{}, {"name": [""]}])
def test_shapes_with_no_columns_are_one_class(survey, tmp_path, capsys, columns):
    file, own = write(tmp_path / "trees.geojson", [Point(5, 5)], "EPSG:4326", **columns), ids(survey)
    assert not app(["classify", str(survey.path), "--examples", str(file)], standalone_mode=False)
    assert f"{own[1]},trees,1" in capsys.readouterr().out
    found = survey.classify(survey.regions_in(on_map(Point(5, 5)), crs=UTM))
    assert {row.region_id: row.class_ for row in found if row.class_} == {own[1]: "example"}


def test_the_command_line(own_survey, tmp_path, capsys):
    own, library = ids(own_survey), own_survey.path
    own_survey.close()
    area = write(tmp_path / "area.shp", [box(70, 1, 80, 60)], label=["east"])
    area.with_suffix(".prj").unlink()
    within, east = ["--within", area, "--shapes-crs", UTM], sorted([str(own[3]), str(own[4])])

    def firsts(command, *arguments):
        assert not app([command, str(library), *map(str, arguments)], standalone_mode=False)
        return sorted(line.split(",")[0] for line in capsys.readouterr().out.splitlines()[1:])

    def written(command, *arguments):
        firsts(command, out := tmp_path / "out.gpkg", "--overwrite", *arguments)
        return pyogrio.read_arrow(out)

    assert firsts("regions-in", area, "--shapes-crs", UTM) == east
    assert firsts("search", "green", *within) == east
    assert firsts("search", "green", "--where", "cy < 0.5 -- north", *within) == [str(own[3])]
    assert firsts("search", "--scene", "green", *within) == ["2"]
    assert firsts("search", "--want", "green", "--without", "white", "--within", "0.1", *within) == ["2"]
    assert firsts("classify", f"a={own[3]}", f"b={own[4]}", *within) == east
    firsts("tag", "east", *within)
    assert firsts("sql", "SELECT region_id FROM region_tags") == east
    firsts(
        "add-objects",
        write(tmp_path / "plots.fgb", [box(1, 1, 9, 9), box(71, 1, 79, 9)], k=["a", "b"]),
        "--by",
        "k",
        "-q",
    )
    assert len(firsts("search", "green", "--objects", *within)) == 1
    assert written("export", "--layer", "plots", *within)[1]["class"].to_pylist() == ["b"]
    assert len(written("export", *within)[1]) == 2
    ordered = written("export", "--query", "SELECT region_id FROM regions ORDER BY 1 DESC", *within)[1]
    assert list(map(str, ordered["region_id"].to_pylist())) == east[::-1]
    assert len(written("export", "--query", "SELECT [region_id] AS region_ids FROM regions", *within)[1]) == 2
    facts, patches = written("dissolve", "--query", "SELECT region_id FROM regions", "--crs", "raster", *within)
    assert facts["crs"] == UTM
    assert shapely.from_wkb(patches["geometry"].to_pylist()).item().equals(on_map(box(64, 0, 128, 64)))
    firsts("remove-objects", "plots", *within)
    assert firsts("sql", "SELECT class FROM objects") == ["a"]
