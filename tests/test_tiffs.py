import io
import struct
import sys
import tracemalloc
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import column, encoded, one
from PIL import Image, ImageCms
from skimage.color import rgb2lab

import regionsql
from regionsql.udfs.imaging import thinning, tiff_run
from regionsql.udfs.imaging.color import srgb_to_linear
from regionsql.udfs.imaging.mask_reader import read_mask
from regionsql.udfs.imaging.reader import read
from regionsql.udfs.settings import Settings

QUARTERS = np.array([[(200, 60, 50), (60, 160, 70)], [(50, 80, 190), (128, 128, 128)]], np.uint8)
RGB = QUARTERS.repeat(24, axis=0).repeat(36, axis=1)
GREY = RGB[..., 0]
# Pixel scale and tie point.
PLACED = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 500, 500, 0))]


def tiff(pixels, **options):
    if options.get("planarconfig") == "separate":
        pixels = np.moveaxis(pixels, 2, 0)
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def retagged(content, **tags):
    with tifffile.TiffFile(buffer := io.BytesIO(content)) as file:
        for name, value in tags.items():
            file.pages.first.tags[name].overwrite(value)
    return buffer.getvalue()


def assert_shows(content, expected, within=1, settings=None):
    picture = read(content, settings=settings)
    assert picture.valid.all()
    assert np.abs(picture.rgb - np.atleast_3d(expected).astype(int)).max() <= within


@pytest.fixture
def no_geo(monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)


@pytest.mark.parametrize("kind", ["u1", "u2", "u4", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize("order", "<>")
def test_every_depth_in_every_layout(no_geo, kind, order):
    pixels = (RGB / 255).astype(kind) if kind[0] == "f" else RGB.astype(kind) * (np.iinfo(kind).max // 255)
    for planes in ("contig", "separate"):
        for layout in (
            {},
            {"bigtiff": True, "tile": (32, 32)},
            {"compression": "zlib", "rowsperstrip": 7},
            {"compression": "lzw", "predictor": kind != "u8", "tile": (16, 48)},
        ):
            assert_shows(tiff(pixels, photometric="rgb", byteorder=order, planarconfig=planes, **layout), RGB)


def photometric_forms():
    to_lab = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")
    lab = np.dstack([np.asarray(band) for band in to_lab.apply(Image.fromarray(RGB)).split()]).astype(np.uint16)
    signed = lab ^ np.array([0, 128, 128], np.uint16)
    yield "CIELab", signed.astype("u1"), {"photometric": "cielab", "software": "Adobe Photoshop"}, RGB
    yield (
        "16-bit CIELab",
        signed * np.array([257, 256, 256], "u2"),
        {"photometric": "cielab", "software": "Adobe Photoshop"},
        RGB,
    )
    d65 = np.rint(rgb2lab(RGB) * [655.35, 256, 256]).astype(int).astype("u2")
    yield "CIELab of a scientific program", d65, {"photometric": "cielab"}, RGB
    white = [(318, "2I", 2, (3457, 10_000, 3585, 10_000))]
    yield "CIELab that names D50", signed.astype("u1"), {"photometric": "cielab", "extratags": white}, RGB
    yield "ICCLab", lab.astype("u1"), {"photometric": "icclab"}, RGB
    yield "16-bit ICCLab", lab * 256, {"photometric": "icclab"}, RGB
    inks = np.dstack([255 - RGB, 0 * GREY])
    yield "CMYK", inks, {"photometric": "separated"}, RGB
    yield "16-bit CMYK", inks * np.uint16(257), {"photometric": "separated", "planarconfig": "separate"}, RGB
    ycbcr = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
    yield "YCbCr", ycbcr, {"photometric": "ycbcr", "subsampling": (1, 1)}, RGB
    yield "white is zero", 255 - GREY, {"photometric": "miniswhite"}, GREY
    yield "1 bit", GREY < 100, {"photometric": "miniswhite"}, 255 * (GREY > 100)
    yield "signed bytes", (GREY - np.int16(128)).astype("i1"), {}, GREY
    extra = {"photometric": "rgb", "extrasamples": ["unspecified"]}
    yield "an extra sample", np.dstack([RGB, 0 * GREY]), extra, RGB
    faded = np.dstack([RGB * 0.6, np.full_like(GREY, 153)]).round().astype("u1")
    yield "associated alpha", faded, {"photometric": "rgb", "extrasamples": ["assocalpha"]}, RGB
    colormap = np.zeros((3, 256), np.uint16)
    colormap[:, QUARTERS[..., 0].ravel()] = QUARTERS.reshape(4, 3).T * np.uint16(257)
    yield "palette", GREY, {"photometric": "palette", "colormap": colormap}, RGB


@pytest.mark.parametrize("case", list(photometric_forms()), ids=lambda case: case[0])
def test_a_form_means_the_same_with_and_without_a_place(case):
    _, pixels, options, expected = case
    plain = tiff(pixels, byteorder=">", **options)
    assert_shows(plain, expected, within=4)
    pytest.importorskip("rasterio")
    assert_shows(tiff(pixels, **options | {"extratags": PLACED + options.get("extratags", [])}), read(plain).rgb)


@pytest.mark.parametrize("bits", [2, 4, 10, 12, 14])
def test_packed_samples(no_geo, bits):
    levels = np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16)
    packed = np.packbits((levels[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(GREY), -1), axis=1)
    assert_shows(retagged(tiff(packed), ImageWidth=GREY.shape[1], BitsPerSample=bits), levels * (255 / (2**bits - 1)))


def test_subsampled_ycbcr(no_geo):
    small = np.asarray(Image.fromarray(RGB[::2, ::2]).convert("YCbCr"))
    units = small[..., [0, 0, 0, 0, 1, 2]].reshape(24, -1, 3)
    content = tiff(units, photometric="ycbcr", subsampling=(1, 1), compression="zlib")
    assert_shows(retagged(content, ImageLength=48, RowsPerStrip=48, YCbCrSubSampling=(2, 2)), RGB, within=3)


@pytest.mark.parametrize(
    ("mode", "compression"), [("RGB", "jpeg"), ("RGB", "tiff_lzw"), ("CMYK", "jpeg"), ("1", "group4"), ("P", "raw")]
)
def test_ordinary_files_give_pillows_pixels(mode, compression):
    Image.fromarray(RGB).convert(mode).save(buffer := io.BytesIO(), "TIFF", compression=compression)
    assert_shows(buffer.getvalue(), np.asarray(Image.open(buffer).convert("RGB")), within=0)


def test_orientation_camera_time_and_position(no_geo):
    stored = np.rot90(RGB / np.float32(255))
    assert_shows(tiff(stored, photometric="rgb", extratags=[(274, "H", 1, 6)]), RGB)
    exif = Image.Exif()
    exif.update({271: "Nikon", 272: "D90", 34665: {36867: "2015:08:21 10:08:19"}})
    exif[34853] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 0.0)}
    Image.fromarray(RGB).save(buffer := io.BytesIO(), "TIFF", exif=exif.tobytes())
    picture = read(buffer.getvalue())
    assert (picture.camera, picture.taken_at) == ("Nikon D90", datetime(2015, 8, 21, 10, 8, 19))
    assert picture.gps == (-70.25, -33.5)


def test_one_bright_pixel_changes_no_other():
    for dark, bright in ((GREY.astype(np.uint16) * 16, 4096), (GREY / np.float32(255), 3)):
        raised = dark.copy()
        raised[0, 0] = bright
        assert (read(tiff(dark)).rgb[1:] == read(tiff(raised)).rgb[1:]).all()


def test_twelve_bits_in_sixteen_need_a_tag_or_a_range(db, tmp_path):
    dark = GREY.astype(np.uint16) * 16
    assert_shows(tiff(dark), dark / 257)
    assert_shows(tiff(dark, extratags=[(281, "H", 1, 4095)]), GREY)
    (path := tmp_path / "a.tif").write_bytes(tiff(dark))
    assert "--rescan --range=800,3200" in db.ingest(path, workers=0).warnings[str(path)]
    with pytest.raises(regionsql.LibraryError, match="--rescan"):
        db.ingest(path, range=(0, 4095))
    with regionsql.connect(tmp_path / "b.duckdb") as other:
        assert not other.ingest(path, range=(0, 4080), workers=0).warnings
        assert "#c8c8c8" in column(other, "SELECT color FROM regions")
        assert one(other, "SELECT min(adcs_dist(adcs, adcs_of(?, [0, 0, 0.5, 0.5]))) FROM regions", [str(path)]) < 0.01


def test_measurements_take_the_librarys_range(no_geo, db, tmp_path):
    heights = GREY.astype(np.int16) * 10 - 1000
    for name, pixels in {"a": heights, "b": np.full_like(heights, 250), "c": np.dstack([heights] * 5)}.items():
        (tmp_path / f"{name}.tif").write_bytes(tiff(pixels, photometric="minisblack", planarconfig="contig"))
    assert db.ingest(tmp_path, workers=0).added == 3
    assert db.execute("SELECT DISTINCT stretch.low, stretch.high FROM images").fetchall() == [(-500, 1000)]
    assert column(db, "SELECT color FROM regions WHERE image_id = 2") == ["#808080"]
    assert_shows(tiff(heights), GREY, settings=Settings(range=(-1000, 1550)))


def test_a_large_file_is_not_held_whole(tmp_path):
    tifffile.memmap(tmp_path / "a.tif", shape=(6000, 6000), dtype="f8")[::2] = 1
    tracemalloc.start()
    picture, (_, peak) = read(tmp_path / "a.tif"), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert picture.rgb.mean() == pytest.approx(128, abs=2) and peak < 100e6


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}, {"rowsperstrip": 5}], ids=str)
@pytest.mark.parametrize("compression", [None, "zlib", "lzw", "packbits", "jpeg"])
def test_a_truncated_file_is_refused(compression, options):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    content = tiff(noise, compression=compression, **options)
    for kept in (len(content) - 60, len(content) // 2):
        with pytest.raises(regionsql.ImageError, match="is truncated"):
            read(content[:kept])


@pytest.mark.parametrize("kind", ["u1", "i2", "u4", "i8", "f4"])
def test_masks_keep_their_values(tmp_path, kind):
    options = {"byteorder": ">", "compression": "zlib", "bigtiff": True, "extratags": [(274, "H", 1, 6)]}
    (tmp_path / "a.tif").write_bytes(tiff(np.rot90(GREY).astype(kind), **options))
    assert (read_mask(tmp_path / "a.tif") == GREY).all()


ADOBE_PRIMARIES = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
# QUARTERS' green in Adobe RGB.
ADOBE_GREEN = np.full((40, 40, 3), (102, 159, 78), np.uint8)


@pytest.mark.parametrize("placed", [[], PLACED])
def test_colour_named_by_chromaticities(placed):
    if placed:
        pytest.importorskip("rasterio")
    fractions = [term for value in ADOBE_PRIMARIES for term in (round(value * 100), 100)]
    tags = [(318, "2I", 2, (3127, 10000, 3290, 10000)), (319, "2I", 6, fractions), *placed]
    assert_shows(tiff(ADOBE_GREEN, extratags=tags), np.full((40, 40, 3), QUARTERS[0, 1]), within=6)


def test_colour_named_in_exif():
    exif = Image.Exif()
    exif[34665] = {40961: 65535, 40965: {1: "R03"}}
    Image.fromarray(ADOBE_GREEN).save(buffer := io.BytesIO(), "TIFF", exif=exif.tobytes())
    # Pillow does not write a directory within a directory, so it goes at the end.
    content, pointer = bytearray(buffer.getvalue()), struct.pack("<HHI", 40965, 4, 1)
    struct.pack_into("<I", content, content.index(pointer) + 8, len(content))
    content += struct.pack("<HHHI4sI", 1, 1, 2, 4, b"R03", 0)
    assert_shows(bytes(content), np.full((40, 40, 3), QUARTERS[0, 1]), within=2)


def linear_tiff(light, **options):
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1), gamma=1.0
    )
    return tiff(light, photometric="rgb", iccprofile=profile, **options)


@pytest.mark.parametrize(("kind", "white"), [("f4", 1), ("f2", 1), ("u2", 65535)])
def test_linear_light_keeps_its_shadows(kind, white):
    dark = RGB // 8
    light = np.rot90(srgb_to_linear(dark / 255) * white).astype(kind)
    assert_shows(linear_tiff(light, extratags=[(274, "H", 1, 6)]), dark)


def test_highlights_in_floats_are_tone_mapped():
    light = np.array([0.2159, 1.2, 2, 4], "f4").repeat(400)[None, :, None] * np.ones((900, 1, 3), "f4")
    picture = read(linear_tiff(light))
    grey, *highlights = picture.rgb[70, 32::64, 1].tolist()
    assert (grey, picture.scale, picture.width, picture.rgb.shape) == (128, None, 1600, (144, 256, 3))
    assert 200 < highlights[0] < highlights[1] < highlights[2]


def lit(*levels):
    """Bands of grey light, side by side."""
    return np.array(levels, "f4").repeat(64)[None, :, None] * np.ones((64, 1, 3), "f4")


def pfm(light):
    return b"PF\n256 64\n-1.0\n" + light.astype("<f4").tobytes()


@pytest.mark.parametrize(
    "write",
    [
        lambda light: tiff(light, photometric="rgb"),
        lambda light: tiff(light.astype("f2"), photometric="rgb", compression="zlib"),
        lambda light: tiff(np.dstack([light, 0 * light[..., 0] + 1]), photometric="rgb", extrasamples=["assocalpha"]),
        lambda light: tiff(light ** (1 / 2.2), photometric="rgb", iccprofile=imagecodecs.cms_profile("adobergb")),
        lambda light: tiff(
            light[..., 0], iccprofile=imagecodecs.cms_profile("gray", whitepoint=(0.3127, 0.329, 1), gamma=1.0)
        ),
        pfm,
    ],
    ids=["no profile", "half floats", "alpha", "a profile with a curve", "grey", "PFM"],
)
@pytest.mark.parametrize("peak", [4, 500])
def test_hdr_floats_keep_their_grey_and_their_highlights(write, peak):
    picture = read(write(lit(0.18, 1.2, 2, peak)))
    grey, *highlights = picture.rgb[9, 32::64, 1].tolist()
    assert grey == pytest.approx(118, abs=1) and picture.scale is None
    assert 200 < highlights[0] < highlights[1] < highlights[2]


@pytest.mark.parametrize("write", [lambda light: tiff(light, photometric="rgb"), pfm], ids=["TIFF", "PFM"])
@pytest.mark.parametrize("light", [lit(0.18, 0.03, 0.1, 0.9), lit(0.18, 0.5, 1.1, 1.2), lit(3, 2, 4, 8)])
def test_linear_floats_keep_their_grey_however_bright_the_rest_is(write, light):
    light[:16, :32] = light[-16:, :32] = 0.18
    assert read(write(light)).rgb[4, 8, 1] == pytest.approx(118, abs=1)


@pytest.mark.parametrize(("kind", "white"), [("f4", 1), ("f2", 1), ("f4", 255)])
def test_floats_that_were_bytes_are_those_bytes(kind, white):
    dark = RGB // 3 + 5
    assert_shows(tiff((dark * (white / 255)).astype(kind), photometric="rgb"), dark)


def test_floats_that_are_as_bright_as_srgb_stay_so():
    assert read(tiff(lit(0.21, 0.41, 0.61, 0.81), photometric="rgb")).rgb[9, 32::64, 1].tolist() == [54, 105, 156, 207]


@pytest.mark.parametrize("write", [lambda light: tiff(light, photometric="rgb"), pfm], ids=["TIFF", "PFM"])
def test_a_guess_about_floats_is_named(write):
    assert "sRGB" in read(write(lit(0.21, 0.41, 0.61, 0.81))).warning
    assert "linear" in read(write(lit(0.18, 0.03, 0.1, 0.9))).warning
    assert read(write(lit(0.18, 0.5, 3, 8))).warning is None


def test_a_small_sun_is_enough_to_show_hdr():
    light = lit(0.18, 0.18, 0.5, 0.5)
    light[:8, :8] = 90
    assert read(tiff(light, photometric="rgb")).rgb[40, 40, 1] == 118


@pytest.mark.parametrize(
    "samples", [lit(5, 9, 20, 40), lit(300, 900, 2000, 4000), lit(-2, -0.5, 0.5, 2), lit(0.2, 0.5, 3, 9)[..., 0]]
)
def test_floats_that_are_no_light_are_measurements(no_geo, samples):
    picture = read(tiff(samples, photometric="rgb" if samples.ndim == 3 else None))
    assert picture.scale.is_own and picture.scale.look[1:] == pytest.approx((samples.min(), samples.max()))


@pytest.mark.parametrize("kind", ["u1", "u2"])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"tile": (512, 256), "byteorder": ">"},
        {"compression": "lzw", "rowsperstrip": 1, "predictor": True},
        {"compression": "lzw", "tile": (48, 64), "planarconfig": "separate"},
        {"compression": "packbits", "rowsperstrip": 2000},
        {"compression": "zstd", "rowsperstrip": 7},
    ],
    ids=str,
)
def test_a_large_photo_is_shrunk_as_a_png_is(monkeypatch, kind, layout):
    coarse = np.random.default_rng(0).integers(0, 256, (25, 18, 3), np.uint8)
    pixels = np.asarray(Image.fromarray(coarse).resize((900, 1601)))
    taken = []
    for module, name in ((thinning, "_means"), (tiff_run.Run, "stacked")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, real=real, name=name: (taken.append(name), real(*given))[1])
    assert_shows(
        tiff(pixels.astype(kind) * (np.iinfo(kind).max // 255), photometric="rgb", **layout),
        read(encoded(pixels)).rgb,
        3,
    )
    assert "_means" in taken and ("stacked" in taken) == (layout.get("compression") in ("lzw", "packbits"))


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_strips_that_lie_apart_or_overstate_their_size(compression):
    content = tiff(RGB, compression=compression, rowsperstrip=16)
    page = tifffile.TiffFile(io.BytesIO(content)).pages.first
    (first, *others), sizes = page.dataoffsets, page.databytecounts
    moved = retagged(content + bytes(30_000) + content[first:], StripOffsets=(len(content) + 30_000, *others))
    assert_shows(moved, RGB, within=0)
    assert_shows(retagged(content, StripByteCounts=(*sizes[:-1], sizes[-1] + 99)), RGB, within=0)


def test_means_of_rows_hide_what_alpha_hides():
    pixels = np.full((1600, 900, 4), (255, 0, 0, 0), np.uint8)
    pixels[::3] = pixels[1::3] = (0, 0, 200, 255)
    assert_shows(tiff(pixels, photometric="rgb", extrasamples=["unassalpha"]), np.array([[[0, 0, 200]]]))


def test_deep_alpha_whose_opaque_is_255():
    pixels = np.full((600, 600, 4), (*(257 * QUARTERS[0, 0].astype(int)), 255), np.uint16)
    pixels[:, :300, 3] = 0
    picture = read(tiff(pixels, photometric="rgb", extrasamples=["unassalpha"]))
    assert picture.valid.mean() == 0.5 and (picture.rgb[:, 140:] == QUARTERS[0, 0]).all()


@pytest.mark.parametrize(("top", "taken_for"), [(0.3, "be linear"), (1, "be sRGB"), (4, None)])
def test_ingest_says_when_it_guessed_what_floats_mean(db, tmp_path, top, taken_for):
    light = np.random.default_rng(0).uniform(0, top, (40, 60, 3)).astype(np.float32)
    tifffile.imwrite(file := tmp_path / "a.tif", light, photometric="rgb")
    warnings = db.ingest(file, workers=0).warnings
    assert taken_for in warnings[str(file)] if taken_for else not warnings
