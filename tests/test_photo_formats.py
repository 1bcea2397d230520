"""Camera RAW, JPEG XL, JPEG 2000, HEIC's thumbnails, and deep samples."""

import io
import struct
import subprocess
import sys
from datetime import datetime

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import encoded, one
from photo_files import ADOBE, BT2020, assert_quarters, box, exif, light_in, pq, quarters, stored
from PIL.ExifTags import GPS, Base
from test_reader import in_space

from regionsql.udfs.errors import ImageError
from regionsql.udfs.imaging import camera_raw, jpeg_xl
from regionsql.udfs.imaging.formats import SUFFIXES, looks_like_image, missing_extra
from regionsql.udfs.imaging.reader import read

TIME = "2021:07:04 18:30:05"
FIX = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (48, 30, 0), GPS.GPSLongitudeRef: "W", GPS.GPSLongitude: (2, 15, 0)}
TAGS = exif({Base.Model: "X1", Base.Orientation: 6}, {Base.DateTimeOriginal: TIME}, FIX)
TURNED = np.rot90(quarters(rows=384, columns=288)).copy()


def dng(preview=True, **layout):
    """A red sensor, stored on its side."""
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (271, "s", 0, "Acme"),
        (272, "s", 0, "X1"),
        (274, "H", 1, 6),
        (36867, "s", 0, TIME),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tags.append((50728, "2I", 3, (1,) * 6))  # The white balance.
    sensor = np.tile(np.array([[40_000, 2000], [2000, 2000]], np.uint16), (288, 384))
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        if preview:
            writer.write(TURNED, compression="jpeg", rowsperstrip=288, subfiletype=1, subifds=1, extratags=tags)
        writer.write(sensor, photometric=32803, extratags=pattern if preview else pattern + tags, **layout)
    return file.getvalue()


def assert_described(picture):
    assert_quarters(picture, 4)
    assert (picture.taken_at, picture.camera, picture.gps) == (datetime(2021, 7, 4, 18, 30, 5), "X1", (-2.25, 48.5))


def test_raw_is_read_by_its_preview(db, tmp_path):
    picture = read(dng())
    assert_quarters(picture, 4)
    assert (picture.width, picture.height, picture.camera, picture.taken_at.year) == (576, 768, "Acme X1", 2021)
    (tmp_path / "a.DNG").write_bytes(dng())
    assert not db.ingest(tmp_path / "a.DNG", workers=0).errors
    assert one(db, "SELECT count(*) FROM regions") == 4


def test_raw_without_a_preview_is_developed():
    picture = read(dng(preview=False))
    red, green, blue = picture.rgb[99, 99].astype(int)
    assert (picture.width, picture.height) == (576, 768)
    assert red > 2 * max(green, blue)


def test_raw_that_libraw_does_not_know():
    previews = encoded(np.zeros((120, 160, 3), np.uint8), "JPEG") + encoded(TURNED, "JPEG", quality=95)
    assert_described(read(b"MMOR" + TAGS[10:] + previews))
    parts = {b"CMT1": {Base.Model: "X1", Base.Orientation: 6}, b"CMT2": {Base.DateTimeOriginal: TIME}, b"CMT4": FIX}
    canon = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + b"".join(
        box(name, exif(tags)[6:]) for name, tags in parts.items()
    )
    cr3 = box(b"ftyp", b"crx \0\0\0\1") + box(b"moov", box(b"uuid", canon)) + box(b"mdat", previews)
    assert looks_like_image(cr3[:32])
    assert_described(read(cr3))


def test_raw_without_its_extra(monkeypatch):
    assert ".nef" in SUFFIXES
    assert missing_extra(".nef") is None
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert (missing_extra(".NEF"), missing_extra(".jpg")) == ("raw", None)
    with pytest.raises(ImageError, match=r"regionsql\[raw\]") as raised:
        read(dng())
    assert not raised.value.lasting


@pytest.mark.parametrize("encode", [imagecodecs.jpegxl_encode, imagecodecs.jpeg2k_encode])
@pytest.mark.parametrize("depth", [8, 10, 12, 16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_is_on_its_full_scale(encode, depth, channels):
    levels = np.array([(255, 255, 255), (0, 0, 0), (50, 60, 200), (99, 99, 99)])[:, : 3 if channels > 2 else 1]
    with_alpha = np.column_stack([levels, [255, 255, 255, 0]])[:, :channels]
    values = with_alpha / 255
    if encode is imagecodecs.jpegxl_encode and depth > 8:  # It marks deep samples as linear light.
        values = np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)
    samples = quarters(np.rint(values * (2**depth - 1)).astype(np.uint8 if depth == 8 else np.uint16))
    options = {"lossless": True} if encode is imagecodecs.jpegxl_encode else {"reversible": True}
    picture = read(encode(samples.squeeze(), bitspersample=depth, **options))
    assert (picture.rgb == quarters(levels))[picture.valid].all()
    assert picture.valid.mean() == (1 if channels % 2 else 0.75)


def test_jpeg_xl_lossy_repacked_and_with_exif():
    assert_quarters(read(imagecodecs.jpegxl_encode(quarters(), distance=0.5)))
    assert_described(read(imagecodecs.jpegxl_encode_jpeg(encoded(TURNED, "JPEG", quality=95, exif=TAGS))))
    plain = imagecodecs.jpegxl_encode(quarters(), lossless=True, usecontainer=True)
    assert_described(read(plain + box(b"Exif", bytes(4) + TAGS[6:])))
    assert_described(read(plain + box(b"brob", b"Exif" + imagecodecs.brotli_encode(bytes(4) + TAGS[6:]))))


def test_a_jpeg_xl_is_measured_before_it_is_decoded(monkeypatch):
    monkeypatch.setattr(jpeg_xl, "MAX_PIXELS", 100)
    with pytest.raises(ImageError, match="is 250 × 34 pixels"):
        read(imagecodecs.jpegxl_encode(quarters(rows=34, columns=250)))


def test_jpeg_2000_with_exif():
    assert_described(read(encoded(TURNED, "JPEG2000") + box(b"uuid", b"JpgTiffExif->JP2" + TAGS[6:])))


@pytest.mark.parametrize(("thumbnail", "decoded"), [(320, (320, 240)), (128, (1024, 768))])
def test_a_heics_thumbnail_is_used_if_it_is_large_enough(monkeypatch, thumbnail, decoded):
    heic, sizes = encoded(quarters(rows=768, columns=1024), "HEIF", thumbnails=[thumbnail], quality=90), set()
    load = pillow_heif.heif.BaseImage.load
    monkeypatch.setattr(pillow_heif.heif.BaseImage, "load", lambda image: (sizes.add(image.size), load(image)))
    picture = read(heic)
    assert_quarters(picture)
    assert (sizes, picture.width, picture.rgb.shape) == ({decoded}, 1024, (192, 256, 3))


def test_the_hosts_heif_options_stay():
    script = (
        "from pillow_heif import options; before = dict(vars(options));"
        "import regionsql.udfs.imaging.reader; assert vars(options) == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def jpeg_xl_in(pixels, *color):
    """A lossless file, with a header that is written anew. `color` holds its fields as (value, bits)."""
    frames = imagecodecs.jpegxl_encode(pixels, lossless=True, usecontainer=False)[5:]
    size, samples = [(1, 1), (23, 5), (3, 3)], [(0, 2), (0, 3), (1, 1), (0, 2), (0, 1)]
    fields = [*size, *samples, (0, 2), (0, 2), *color, (1, 2), (0, 2), (1, 1)]
    bits = "".join(format(value, f"0{count}b")[::-1] for value, count in fields)
    return b"\xff\x0a" + int(bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little") + frames


def test_jpeg_xl_names_its_colour_in_its_header():
    d65, custom, bt2020, curve_pq = (1, 2), [(2, 2), (0, 4)], [(2, 2), (7, 4)], [(0, 1), (2, 2), (14, 4)]
    assert_quarters(read(jpeg_xl_in(stored(pq(light_in(BT2020))), d65, *bt2020, *curve_pq)))
    points = []
    for doubled in (round(2e6 * each) for each in ADOBE[2:]):
        points += (
            [(0, 2), (doubled, 19)]
            if doubled < 2**19
            else [(1, 2), (doubled - 2**19, 19)]
            if doubled < 2**20
            else [(2, 2), (doubled - 2**20, 20)]
        )
    assert_quarters(
        read(jpeg_xl_in(stored(light_in(ADOBE) ** (1 / 2.2)), d65, *custom, *points, (1, 1), (4_545_455, 24)))
    )


def test_dark_deep_samples_stay_dark_and_floats_end_at_one():
    for form in ("PNG", "PPM"):
        assert read(encoded(np.full((9, 9), 4000, np.uint16), form)).rgb.max() == 16
    assert read(encoded(np.array([[-1, 0.2, 7]], np.float32), "PPM")).rgb[0, :, 0].tolist() == [0, 51, 255]
    assert_quarters(read(b"PF\n256 192\n-1.0\n" + (quarters()[::-1] / 255).astype("<f4").tobytes()), 0)


def test_jpeg_xl_with_a_profile_needs_its_extra(monkeypatch):
    pixels = stored(light_in(ADOBE) ** (1 / 2.2))
    jpeg = encoded(pixels, "JPEG", quality=98, icc_profile=in_space("Adobe RGB")[1])
    content = imagecodecs.jpegxl_encode_jpeg(jpeg).replace(b"jbrd", b"free")  # No longer a repacked JPEG.
    assert_quarters(read(content))
    monkeypatch.setitem(sys.modules, "pillow_jxl", None)
    with pytest.raises(ImageError, match=r"regionsql\[jxl\]") as raised:
        read(content)
    assert not raised.value.lasting


def nef(overstated=0):
    def directory(tags):
        entries = b"".join(struct.pack(">HHII", number, 4, 1, value) for number, value in sorted(tags.items()))
        return (struct.pack(">H", len(tags)) + entries).ljust(200, b"\0")

    jpeg, sensor = encoded(TURNED, "JPEG", quality=95), bytes(768 * 576 * 2)
    first = {Base.Make: "NIKON", Base.Model: "NIKON D750", Base.Orientation: 6, Base.SubIFDs: (1000, 1200)}
    content = exif(first, {Base.DateTimeOriginal: TIME}, FIX)[6:].ljust(1000, b"\0")
    content += directory({259: 6, 513: 1400, 514: len(jpeg)})
    strip = {273: 1400 + len(jpeg), 279: len(sensor) + overstated}
    return content + directory({256: 768, 257: 576, 258: 16, 259: 1, 262: 32803, 277: 1} | strip) + jpeg + sensor


def test_a_nef_has_its_preview_and_its_sensor_below_the_first_directory():
    picture = read(nef())
    assert_quarters(picture, 4)
    assert (picture.camera, picture.taken_at.year, picture.gps) == ("NIKON D750", 2021, (-2.25, 48.5))
    assert (picture.width, picture.height) == (576, 768)


def raw_files():
    lossless = {"compression": "jpeg", "compressionargs": {"lossless": True, "bitspersample": 16}, "bitspersample": 16}
    for preview in (True, False):
        yield f"DNG, preview {preview}", dng(preview)
        yield f"DNG of one lossless JPEG, preview {preview}", dng(preview, rowsperstrip=576, **lossless)
        yield f"DNG of lossless JPEG tiles, preview {preview}", dng(preview, tile=(192, 256), **lossless)
    yield "NEF", nef()
    jpeg, sensor = encoded(TURNED, "JPEG"), bytes(768 * 576 * 2)
    yield "CR3", box(b"ftyp", b"crx \0\0\0\1") + box(b"moov", b"") + box(b"mdat", jpeg + sensor)
    places = struct.pack(">6I", 108, len(jpeg), 0, 0, 108 + len(jpeg), len(sensor))
    yield "RAF", b"FUJIFILMCCD-RAW ".ljust(84, b"\0") + places + jpeg + sensor
    heap = jpeg + sensor
    yield "CRW", b"II\x1a\0\0\0HEAPCCDR".ljust(26, b"\0") + heap + struct.pack("<HI", 0, len(heap))
    yield "X3F", b"FOVb" + heap + b"SECd" + bytes(8) + struct.pack("<I", 4 + len(heap))
    start = 200 + len(jpeg)
    tags = {2: 768, 3: 576, 10: 12, 0x2D: 4, 0x111: 2**32 - 1, 0x117: 0, 0x118: start}
    entries = b"".join(struct.pack("<HHII", number, 4, 1, value) for number, value in tags.items())
    head = b"IIU\0" + struct.pack("<IH", 8, len(tags)) + entries
    yield "RW2", head.ljust(200, b"\0") + jpeg + bytes(768 * 576 // 14 * 16)
    yield "ORF", b"MMOR" + nef()[4:]


@pytest.mark.parametrize("content", [pytest.param(content, id=name) for name, content in raw_files()])
def test_a_raw_that_ends_early_is_refused(content):
    assert read(content).valid.all()
    for kept in (len(content) // 4, len(content) // 2, len(content) - 1000, len(content) - 9):
        with pytest.raises(ImageError, match="is truncated"):
            read(content[:kept])


def test_a_raw_that_overstates_its_strip_is_whole():
    assert_quarters(read(nef(overstated=5000)), 4)


def test_a_whole_raw_is_not_unpacked_for_its_preview(monkeypatch):
    monkeypatch.setattr(camera_raw, "hashlib", None)
    assert_quarters(read(nef()), 4)
