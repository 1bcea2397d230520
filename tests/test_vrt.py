import os
import shutil
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from helpers import column, one
from raster_files import UTM, band, envi, grid, known_of, opened, planes, raster, rasterio, samples_of, source, vrt
from things import one_square

from regionsql import ImageError
from regionsql.pixels.originals import original, stored_image
from regionsql.udfs.imaging import raster_file
from regionsql.udfs.imaging.gdal_files import GdalFiles
from regionsql.udfs.imaging.kept_open import KeptOpen
from regionsql.udfs.imaging.reader import read


def test_bands_of_mixed_types_keep_their_samples_nodata_and_scale(tmp_path):
    first, second = planes(), planes(kind="float32", seed=1) - 300.5
    second[0, :7] = -9999
    raster(tmp_path / "a.tif", first)
    raster(tmp_path / "in" / "b.tif", second, nodata=-9999)
    said = "<Description>nir</Description><NoDataValue>-9999</NoDataValue><Scale>2</Scale><Offset>1</Offset>"
    file = vrt(tmp_path / "a.vrt", band(source("a.tif")), band(said + source("in/b.tif"), "Float32"))
    with opened(file) as (dataset, form, _):
        assert (dataset.crs, dataset.transform, form.kind) == (UTM, grid(), "float32")
        assert (dataset.scales, dataset.offsets, dataset.descriptions) == ((1, 2), (0, 1), (None, "nir"))
        assert np.array_equal(dataset.read(), both := np.vstack([first, second]))
        assert np.array_equal(dataset.read([2, 1], out_shape=(2, 4, 6)), both[::-1, 5::10, 5::10])
        assert np.array_equal(dataset.read_masks([1, 2]) > 0, both != -9999)
    assert np.array_equal(known_of(file), both != -9999)


def test_what_gdal_writes_reads_as_in_gdal(tmp_path):
    from rasterio.shutil import copy
    from rasterio.vrt import WarpedVRT

    with rasterio.open(raster(tmp_path / "a.tif", planes(3), tags={"note": "https://example.invalid"}), "r+") as file:
        file.write_mask(planes()[0] > 50)
        file.build_overviews([2])
    copy(tmp_path / "a.tif", tmp_path / "plain.vrt", "VRT")
    with rasterio.open(tmp_path / "a.tif") as file, WarpedVRT(file, crs="EPSG:4326", add_alpha=True) as warped:
        copy(warped, tmp_path / "warped.vrt", "VRT")
    vrt(tmp_path / "nested.vrt", band(source("plain.vrt", 2)))
    root = "<PixelFunctionType>sum</PixelFunctionType><PixelFunctionArguments k='2'/>"
    vrt(tmp_path / "sum.vrt", band(root + source("a.tif") * 2, "Float32", 'subClass="VRTDerivedRasterBand"'))
    envi(tmp_path / "a.raw", planes())
    bare = '<SourceFilename relativeToVRT="1">a.raw</SourceFilename>'
    vrt(tmp_path / "bare.vrt", band(bare, attributes='subClass="VRTRawRasterBand"'))
    for path in tmp_path.glob("*.vrt"):
        with rasterio.open(path) as theirs, opened(path) as (ours, _, _):
            assert ours.transform == theirs.transform
            assert theirs.read().any()
            assert np.array_equal(ours.read(), theirs.read())
            assert np.array_equal(ours.read_masks(), theirs.read_masks())
    (tmp_path / "a.raw").write_bytes(planes().tobytes()[:-1])
    with pytest.raises(ImageError, match=r"a\.raw: is truncated"):
        read(tmp_path / "bare.vrt")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such names")
def test_a_source_may_have_a_time_in_its_name(tmp_path):
    file = raster(tmp_path / "20200506T10:30.tif", planes())
    assert np.array_equal(samples_of(vrt(tmp_path / "a.vrt", band(source(file.name)))), planes())


def test_the_sources_are_part_of_a_vrt(db, tmp_path):
    for seed, scene in enumerate(("one", "two")):
        raster(tmp_path / scene / "in" / "a.tif", planes(seed=seed))
        vrt(tmp_path / scene / "in" / "inner.vrt", band(source("a.tif")))
        vrt(tmp_path / scene / "a.vrt", band(source("in/inner.vrt")))
    tif, file = tmp_path / "one/in/a.tif", tmp_path / "one/a.vrt"
    shutil.copystat(tif, tmp_path / "two/in/a.tif")
    assert db.ingest(tmp_path, exclude="in", workers=0).added == 2
    assert len(set(column(db, "SELECT thumbnail FROM previews"))) == 2
    copies = db.export(tmp_path / ".copies", "FROM images WHERE image_id = 1", format="copies")
    assert db.ingest(tmp_path).unchanged == 2
    raster(tif, planes(seed=5))
    assert db.ingest(tmp_path, workers=0).updated == 1
    tif.unlink()
    assert db.ingest(tmp_path, workers=0).errors[str(file)].endswith(f"its source {tif} is missing")
    assert column(db, "SELECT missing FROM images") == [False, False]
    assert np.array_equal(samples_of(copies / "a.vrt"), planes())


def test_tags_do_not_pass_to_another_picture_in_the_same_vrt(db, tmp_path):
    def shows(seed):
        raster(tmp_path / "a.tif", planes(shape=(200, 200), seed=seed))
        db.ingest(file, workers=0)
        return db.execute("SELECT region_id, missing FROM region_tags JOIN images USING (image_id)").fetchall()

    file = vrt(tmp_path / "a.vrt", band(source("a.tif")))
    file.write_text(file.read_text().replace('"60"', '"200"').replace('"40"', '"200"'))
    shows(0)
    db.detect(one_square)
    db.tag(f"SELECT {(field := one(db, 'SELECT region_id FROM objects'))} AS region_id", "mine")
    assert [shows(0), shows(1), shows(2), shows(0)] == [[(field, is_aside)] for is_aside in (False, True, True, False)]


def test_a_copy_of_a_mosaic_has_all_the_sources_of_one_name(db, tmp_path):
    files = [raster(tmp_path / f"{each}" / "a.tif", planes(seed=each)) for each in range(140)]
    mosaic = vrt(tmp_path / "a.vrt", *(band(source(file.relative_to(tmp_path).as_posix())) for file in files))
    db.ingest(mosaic, workers=0)
    copies = db.export(tmp_path / "copies", "FROM images", format="copies")
    assert np.array_equal(samples_of(copies / "a.vrt"), samples_of(mosaic))


def test_a_large_mosaic_is_not_opened_again_for_each_of_its_tiles(db, tmp_path, monkeypatch):
    from rasterio.shutil import copy

    opens, original_open = [], GdalFiles.open
    monkeypatch.setattr(raster_file, "_MOST_REOPENED", 0)
    monkeypatch.setattr(GdalFiles, "open", lambda *given: opens.append(given) or original_open(*given))
    file = tmp_path / "a.vrt"
    with closing(raster_file.kept_open):
        for seed in range(2):
            samples = planes(shape=(192, 192), seed=seed)
            copy(raster(tmp_path / "a.tif", samples), file, "VRT")
            os.utime(file, (1, 1))
            opens.clear()
            db.ingest(file, tile_size=32, workers=0)
            tiles = db.execute("SELECT image_id, tile_x, tile_y FROM images").fetchall()
            for image_id, x, y in tiles:
                shown = original(stored_image(db, image_id), 32)
                assert np.array_equal(shown.rgb[..., 0], samples[0, y : y + 32, x : x + 32])
            assert (len(tiles), len(opens)) == (36, 2)


def test_what_is_kept_open_is_closed_after_a_while():
    kept, held, closed = KeptOpen(seconds=0.01), ExitStack(), threading.Event()
    held.callback(closed.set)
    kept.keep("key", "thing", held)
    assert closed.wait(30)
    assert kept.take("key") is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (band(source("a.vrt")), "holds itself"),
        ("<VRTRasterBand>", "damaged VRT"),
        (band(source("a.tif", 2)), "decoded"),
    ],
)
def test_a_faulty_vrt_is_refused(tmp_path, content, cause):
    raster(tmp_path / "a.tif", planes())
    with pytest.raises(ImageError, match=cause):
        read(vrt(tmp_path / "a.vrt", content))


def test_python_in_a_vrt_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    code = f"def f(a, out, *b, **c):\n    open({str(tmp_path / 'ran')!r}, 'w')"
    function = f"""<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>
        <PixelFunctionCode>{code}</PixelFunctionCode>"""
    inner = vrt(tmp_path / "inner.vrt", band(function, attributes='subClass="VRTDerivedRasterBand"'))
    for each in (inner, vrt(tmp_path / "a.vrt", band(source("inner.vrt")))):
        with pytest.raises(ImageError, match="pixel function in Python"):
            read(each)
    with pytest.raises(ImageError, match="is a VRT, which is read only from a plain local file"):
        read(inner.read_bytes())
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def mock_server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def url(mock_server, monkeypatch):
    """An address that the test must not have asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    mock_server.asked = []
    yield f"http://127.0.0.1:{mock_server.server_port}/a.tif"
    assert mock_server.asked == []


def service(url):
    return f"""<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>"""


def test_the_mock_server_hears_gdal_when_it_is_not_guarded(tmp_path, mock_server, url):
    (tmp_path / "a.xml").write_text(service(url))
    for name in (f"/vsicurl/{url}", tmp_path / "a.xml"):
        with (
            pytest.raises(rasterio.RasterioIOError),
            rasterio.open(vrt(tmp_path / "a.vrt", band(source(name, relative=0)))) as file,
        ):
            file.read()
        assert mock_server.asked
        mock_server.asked.clear()


LOCAL, REMOTE = source("a.tif"), "<SourceFilename>/vsicurl/{url}</SourceFilename>"
WARPED = '<VRTRasterBand subClass="VRTWarpedRasterBand"/><GDALWarpOptions>%s</GDALWarpOptions>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *(
            (band(source(name, relative=0)), "not a local")
            for name in ("{url}", "/vsicurl/{url}", "WMS:{url}", "/vsizip/a.zip/a.tif")
        ),
        (band("<simplesource><SOURCEFILENAME>&#47;vsicurl/{url}</SOURCEFILENAME></simplesource>"), "not a local"),
        (band('<SimpleSource SourceFilename="service.xml"/>'), "known to be safe"),
        (band(source("inner.vrt")), "inner.vrt: is a VRT that names"),
        (band(source("service.xml")), "service.xml: is not in a format"),
        (band(f"{LOCAL}<Overview>{REMOTE}</Overview>"), "not a local"),
        (band(LOCAL) + f"<MaskBand>{band(f'<SimpleSource>{REMOTE}</SimpleSource>')}</MaskBand>", "not a local"),
        (band(REMOTE, attributes='subClass="VRTRawRasterBand"'), "not a local"),
        (WARPED % "<SourceDataset>{url}</SourceDataset>", "not a local"),
        (
            WARPED
            % "<Transformer><ReprojectionTransformer><SourceSRS>{url}</SourceSRS></ReprojectionTransformer></Transformer>",
            "not a local",
        ),
        (
            WARPED % "<Transformer><RPCTransformer><DEMPath>service.xml</DEMPath></RPCTransformer></Transformer>",
            "RPCTransformer",
        ),
    ],
)
def test_a_vrt_reaches_no_network(tmp_path, url, content, cause):
    raster(tmp_path / "a.tif", planes())
    (tmp_path / "service.xml").write_text(service(url))
    vrt(tmp_path / "inner.vrt", band(source(url)))
    attributes = 'subClass="VRTWarpedDataset"' * ("Warp" in content)
    with pytest.raises(ImageError, match=cause):
        read(vrt(tmp_path / "a.vrt", content.format(url=url), attributes=attributes), 2)


@pytest.mark.parametrize("side", ["a.tif.ovr", "a.tif.OvR", "a.tif.msk", "a.tif.ovr.ovr", "a.tif.aux.xml"])
def test_nor_do_the_overviews_and_masks_of_a_file(tmp_path, url, side):
    raster(tmp_path / "a.tif", planes())
    if side.endswith("ovr.ovr"):
        raster(tmp_path / "a.tif.ovr", planes(shape=(20, 30)))
    elsewhere = f'<PAMDataset><Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}</MDI></Metadata></PAMDataset>'
    (tmp_path / side).write_text(elsewhere if side.endswith("xml") else service(url))
    for each in (tmp_path / "a.tif", vrt(tmp_path / "a.vrt", band(LOCAL))):
        with pytest.raises(ImageError, match="overviews"):
            read(each, 2)


def test_a_source_is_read_only_as_what_it_was_taken_for(tmp_path, url):
    samples = np.frombuffer(service(url).encode().ljust(2400), np.uint8).reshape(1, 40, 60)
    envi(tmp_path / "a.dat", samples)
    elsewhere = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}</MDI></Metadata>'
    file = vrt(tmp_path / "a.vrt", elsewhere, band(source("a.dat")))
    (tmp_path / "a.vrt.ovr").write_text(service(url))
    assert np.array_equal(samples_of(file), samples)
    assert read(file, 2).valid.all()


def test_an_erdas_side_file_may_not_belong_to_a_remote_file(tmp_path, url):
    raster(tmp_path / "b.img", planes(), driver="HFA", options={"aux": "YES", "dependent_file": f"/vsicurl/{url}"})
    (tmp_path / "b.img").rename(tmp_path / "a.aux")
    raster(tmp_path / "b.tif", planes()).rename(tmp_path / "a.tif")
    with pytest.raises(ImageError, match="not a local file"):
        read(vrt(tmp_path / "a.vrt", band(LOCAL)), 2)


@pytest.mark.parametrize("named", [".ige", ".rrd", ".rde"])
def test_nor_may_its_pixels_or_overviews_be_in_one(tmp_path, url, named):
    stem, samples = "x" * 120, planes(shape=(400, 400))
    file = raster(tmp_path / f"{stem}.img", samples, driver="HFA", options={"use_spill": "YES"})
    with rasterio.Env(HFA_USE_RRD="YES", USE_SPILL="YES"), rasterio.open(file, "r+") as dataset:
        dataset.build_overviews([4])
    assert np.array_equal(samples_of(file), samples)
    assert read(file, 8).valid.all()
    holder, name = file.with_suffix(".rrd") if named == ".rde" else file, f"{stem}{named}".encode()
    climbing = f"{'../' * (len(tmp_path.parts) - 1)}vsicurl/{url}".encode().ljust(len(name), b"y")
    assert name in holder.read_bytes()
    holder.write_bytes(holder.read_bytes().replace(name, climbing))
    for each in (file, vrt(tmp_path / "a.vrt", band(source(file.name))), holder.read_bytes()):
        with pytest.raises(ImageError, match="not a local file"):
            read(each, 8)
