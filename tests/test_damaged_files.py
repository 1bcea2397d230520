"""A file with all its pixels is read, whatever else is wrong with it. One that lacks pixels is not."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from helpers import encoded
from photo_files import chunk, exif, with_chunks
from PIL import ImageFile
from PIL.ExifTags import Base
from test_reader import PICTURE

from regionsql.udfs.errors import ImageError
from regionsql.udfs.imaging.reader import read

FORMS = {
    **{form: encoded(PICTURE, form) for form in ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "JPEG2000")},
    "progressive": encoded(PICTURE, "JPEG", progressive=True),
    "restarts": encoded(PICTURE, "JPEG", restart_marker_blocks=1),
    "JXL": imagecodecs.jpegxl_encode(PICTURE, usecontainer=True),
}
JPEGS = ["JPEG", "progressive", "restarts"]
JUNK = b"\0\0\xff\xc4\0\x09SEFH trailer \xff\xd8\xff\xda" * 9


def assert_same(content, form):
    assert np.array_equal(read(content).rgb, read(FORMS[form]).rgb)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("junk", [JUNK, bytes(99), b"\n", b"some text after the end"], ids=len)
def test_trailing_junk(form, junk):
    assert_same(FORMS[form] + junk, form)


@pytest.mark.parametrize(
    ("form", "cut"),
    [(form, cut) for form in JPEGS for cut in (1, 2)]
    + [("PNG", 3), ("PNG", 12), ("PNG", 16), ("PNG", 20), ("GIF", 1), ("GIF", 2), ("JPEG2000", 2)],
)
def test_no_ending(form, cut):
    assert_same(FORMS[form][:-cut], form)


@pytest.mark.parametrize("form", JPEGS)
def test_junk_in_place_of_a_jpegs_ending(form):
    assert_same(FORMS[form][:-2] + JUNK, form)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lenient_host", [False, True])
def test_missing_pixels_are_refused(form, lenient_host, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_host)
    for length in (len(FORMS[form]) // 2, len(FORMS[form]) - 60):
        with pytest.raises(ImageError, match=r"(?i)truncated"):
            read(FORMS[form][:length])
    assert ImageFile.LOAD_TRUNCATED_IMAGES is lenient_host


def test_a_jpeg_that_is_cut_between_scans_or_restarts_is_refused():
    for form, marker in (("progressive", b"\xff\xda"), ("restarts", b"\xff\xd3")):
        with pytest.raises(ImageError, match="truncated"):
            read(FORMS[form][: FORMS[form].rindex(marker)])


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(3_000_000))),
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * 3_000_000)),
        chunk(b"iCCP", b"a\0\0" + zlib.compress(bytes(3_000_000))),
        chunk(b"iCCP", b"a\0\7"),
        chunk(b"tEXt", b"a\0b")[:-4] + bytes(4),
        chunk(b"tEXt", b"Raw profile type exif\0\nexif\n3\nxyz"),
        chunk(b"pHYs", b"\0"),
        chunk(b"tRNS", b"\0"),
        chunk(b"acTL", b"\0"),
        chunk(b"eXIf", b"MM\0*\xff"),
    ],
    ids=lambda extra: extra[4:8].decode(),
)
def test_faults_in_a_pngs_metadata(extra, late):
    assert_same(with_chunks(FORMS["PNG"], extra, late=late), "PNG")


@pytest.mark.parametrize(
    ("marker", "body"),
    [
        (0xE0, b"JFIF\0"),
        (0xE1, b"Exif\0\0II*\0\xff\xff\xff\xff"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xE2, b"MPF\0II*\0\x08\0\0\0\x09\0"),
        (0xED, b"Photoshop 3.0\08BIM\4\4"),
        (0xEE, b"Adobe"),
    ],
)
def test_faults_in_a_jpegs_metadata(marker, body):
    jpeg = encoded(PICTURE, "JPEG", exif=exif({Base.Model: "X100"}))
    damaged = jpeg.replace(b"\xff\xdb", struct.pack(">BBH", 0xFF, marker, 2 + len(body)) + body + b"\xff\xdb", 1)
    assert_same(damaged, "JPEG")
    assert read(damaged).camera == "X100"


@pytest.mark.parametrize("form", ["WEBP", "AVIF", "HEIF"])
def test_broken_exif(form):
    content = encoded(PICTURE, form, exif=exif({Base.Model: "X100"}))
    assert_same(content.replace(b"MM\0*", b"????"), form)


@pytest.mark.parametrize("extension", [b"!\xf9\1\0\0", b"!\xff\0", b"!\xfe" + b"\1," * 99_999 + b"\0"], ids=len)
def test_faults_in_a_gifs_extensions(extension):
    at = FORMS["GIF"].index(b",\0\0\0\0")
    assert_same(FORMS["GIF"][:at] + extension + FORMS["GIF"][at:], "GIF")


def test_a_deep_linear_png_with_no_ending():
    png = with_chunks(imagecodecs.png_encode(PICTURE * np.uint16(257)), chunk(b"gAMA", struct.pack(">I", 100_000)))
    assert np.array_equal(read(png[:-16]).rgb, read(png).rgb)
    with pytest.raises(ImageError, match="truncated"):
        read(png[:-999])


def test_a_webp_cut_in_its_metadata():
    assert_same(encoded(PICTURE, "WEBP", xmp=b" " * 999)[:-500], "WEBP")
