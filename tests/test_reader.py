"""Every ordinary file is read right. The tests make the files."""

import io
import struct
import zlib
from datetime import datetime

import numpy as np
import pytest
import tifffile
from helpers import BLUE, GREEN, RED, bands, column, disc, encoded, one, save
from PIL import ExifTags, Image, ImageCms
from PIL.PngImagePlugin import PngInfo
from skimage import data as samples

from regionsql.udfs.imaging import opening
from regionsql.udfs.imaging.encode import encode_thumbnail
from regionsql.udfs.imaging.picture import Picture
from regionsql.udfs.imaging.reader import read
from regionsql.udfs.imaging.signals import from_codes, signalled_to_srgb

PICTURE = samples.chelsea()[::2, ::2].copy()
GREY = np.asarray(Image.fromarray(PICTURE).convert("L"))
LOSSLESS = {
    "WEBP": {"lossless": True},
    "AVIF": {"quality": 100, "subsampling": "4:4:4"},
    "HEIF": {"quality": -1, "chroma": 444},
}
# Linear RGB to XYZ (D50), by columns, and the gamma.
SPACES = {
    "Display P3": ([[0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]], 2.2),
    "Adobe RGB": ([[0.6097, 0.3111, 0.0195], [0.2053, 0.6257, 0.0609], [0.1492, 0.0632, 0.7446]], 563 / 256),
}
SRGB = [[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]]


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(65536 * number)) for number in numbers)


def profile(space, connection, tags):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(0.9642, 1, 0.8249), **tags}
    table, body = b"", b""
    for name, content in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    head = (
        struct.pack(">I4xI", 132 + len(table + body), 0x02100000) + b"scnr" + space + connection + bytes(12) + b"acsp"
    )
    return (
        (head.ljust(68, b"\0") + fixed(0.9642, 1, 0.8249)).ljust(128, b"\0")
        + struct.pack(">I", len(tags))
        + table
        + body
    )


def in_space(name):
    """The picture's colours in a wider space, and that space's profile."""
    primaries, gamma = SPACES[name]
    linear = np.where(PICTURE > 10, ((PICTURE / 255 + 0.055) / 1.055) ** 2.4, PICTURE / 255 / 12.92)
    pixels = 255 * (linear @ SRGB @ np.linalg.inv(primaries)).clip(0, 1) ** (1 / gamma)
    tags = {}
    for letter, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags[letter + b"XYZ"] = b"XYZ \0\0\0\0" + fixed(*primary)
        tags[letter + b"TRC"] = b"curv" + struct.pack(">4xIH", 1, round(256 * gamma))
    return np.rint(pixels).astype(np.uint8), profile(b"RGB ", b"XYZ ", tags)


def in_cmyk():
    """For a press whose first ink takes away blue, not red: wrong unless its profile is applied."""
    steps = np.linspace(1, 0, 17)
    c, m, y, k = np.meshgrid(steps, steps, steps, steps, indexing="ij")
    rgb = Image.fromarray(np.rint(255 * np.stack([y * k, m * k, c * k], -1)).astype(np.uint8).reshape(289, 289, 3))
    grid = np.asarray(to_lab(rgb)) ^ np.array([0, 128, 128], np.uint8)
    table = (
        b"mft1"
        + bytes([0, 0, 0, 0, 4, 3, 17, 0])
        + fixed(*np.eye(3).ravel())
        + bytes(range(256)) * 4
        + grid.tobytes()
        + bytes(range(256)) * 3
    )
    inks = np.dstack([255 - PICTURE[..., ::-1], np.zeros_like(GREY)])
    return Image.frombytes("CMYK", GREY.shape[::-1], inks.tobytes()), profile(b"CMYK", b"Lab ", {b"A2B0": table})


def to_lab(image):
    return ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB").apply(
        image
    )


def png(width, height, depth, kind, rows, extra=(), interlaced=False):
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlaced)),
        *extra,
        (b"IDAT", zlib.compress(rows)),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body)) for name, body in chunks
    )


def tiff(pixels, **options):
    import io

    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def forms():
    deep, image = (PICTURE.astype(np.uint16) * 257).astype(">u2"), Image.fromarray(PICTURE)
    for form in ("TIFF", "WEBP", "AVIF", "HEIF", "BMP", "PPM"):
        yield form, PICTURE, encoded(PICTURE, form, **LOSSLESS.get(form, {}))
    for name in SPACES:
        pixels, icc = in_space(name)
        for form in ("PNG", "TIFF", "WEBP", "AVIF", "HEIF"):
            yield f"{name} {form}", PICTURE, encoded(pixels, form, icc_profile=icc, **LOSSLESS.get(form, {}))
    inks, icc = in_cmyk()
    yield "CMYK with a profile", PICTURE, encoded(inks, "TIFF", icc_profile=icc)
    yield "CMYK", PICTURE, encoded(image.convert("CMYK"), "TIFF")
    yield "Lab", PICTURE, encoded(to_lab(image), "TIFF")
    yield "a damaged profile", PICTURE, encoded(PICTURE, icc_profile=b"nonsense")
    yield "opaque RGBA", PICTURE, encoded(image.convert("RGBA"))
    yield "faded RGBA", PICTURE, encoded(np.dstack([PICTURE, np.full_like(GREY, 90)]))
    yield "16-bit PNG", PICTURE, png(*image.size, 16, 2, b"".join(b"\0" + row.tobytes() for row in deep))
    yield "16-bit TIFF", PICTURE, tiff(deep, photometric="rgb")
    yield "16-bit planar TIFF", PICTURE, tiff(np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate")
    yield "16-bit PPM", PICTURE, b"P6 %d %d 65535\n" % image.size + deep.tobytes()
    yield "float TIFF", PICTURE, tiff(PICTURE / np.float32(255), photometric="rgb")
    yield "BigTIFF", PICTURE, tiff(PICTURE, photometric="rgb", bigtiff=True)
    for form in ("PNG", "TIFF", "PPM"):
        yield f"16-bit grey {form}", GREY, encoded(GREY.astype(np.uint16) * 257, form)
    yield "white is zero", GREY, tiff(255 - GREY, photometric="miniswhite")
    yield "16-bit white is zero", GREY, tiff((255 - GREY).astype(np.uint16) * 257, photometric="miniswhite")
    yield "float grey", GREY, encoded(GREY / np.float32(255), "TIFF")
    indexed = image.quantize(200)
    for form in ("PNG", "GIF", "TIFF", "BMP"):
        yield f"palette {form}", np.asarray(indexed.convert("RGB")), encoded(indexed, form)
    second = [Image.new("RGB", image.size, "lime")]
    for form in ("PNG", "WEBP", "TIFF"):
        yield (
            f"animated {form}",
            PICTURE,
            encoded(image, form, save_all=True, append_images=second, **LOSSLESS.get(form, {})),
        )
    yield (
        "animated GIF",
        np.asarray(indexed.convert("RGB")),
        encoded(indexed, "GIF", save_all=True, append_images=second),
    )


def test_every_lossless_form_gives_the_plain_pngs_shades(db, tmp_path):
    cases = {}
    for name, plain, content in forms():
        (tmp_path / f"{name}.JPG").write_bytes(content)  # The suffix is wrong, and is not believed.
        cases[str(tmp_path / f"{name}.JPG")] = encoded(plain)
    assert not db.ingest(list(cases), segmenter="none", workers=0).errors
    assert db.execute("SELECT DISTINCT height, width FROM images").fetchall() == [GREY.shape]
    query = "SELECT adcs_dist(adcs, adcs_of(?)) FROM regions JOIN images USING (image_id) WHERE path = ?"
    distances = {path: one(db, query, [plain, path]) for path, plain in cases.items()}
    assert {path.split("/")[-1]: distance for path, distance in distances.items() if distance > 0.04} == {}


def test_an_ignored_profile_would_be_noticed(db):
    assert (
        one(db, "SELECT adcs_dist(adcs_of(?), adcs_of(?))", [encoded(in_space("Adobe RGB")[0]), encoded(PICTURE)])
        > 0.04
    )


def test_colour_spaces_named_by_number():
    assert signalled_to_srgb(np.array([[[234, 51, 35]]], np.uint8), from_codes(12, 13)).ravel() == pytest.approx(
        [255, 0, 0], abs=4
    )
    assert signalled_to_srgb(np.array([[[148, 148, 148]]], np.uint8), from_codes(9, 16)).ravel() == pytest.approx(
        [255] * 3, abs=2
    )
    heif = encoded(bands((234, 51, 35)), "HEIF", color_primaries=12, transfer_characteristics=13, **LOSSLESS["HEIF"])
    assert read(heif).rgb[0, 0] == pytest.approx([255, 0, 0], abs=12)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_the_eight_orientations(form):
    upright = bands(BLUE, GREEN, size=(400, 600))
    upright[:200, :200] = RED
    turns = Image.Transpose
    stored = [
        None,
        turns.FLIP_LEFT_RIGHT,
        turns.ROTATE_180,
        turns.FLIP_TOP_BOTTOM,
        turns.TRANSPOSE,
        turns.ROTATE_90,
        turns.TRANSVERSE,
        turns.ROTATE_270,
    ]
    for orientation, turn in enumerate(stored, 1):
        image, exif = Image.fromarray(upright), Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        picture = read(encoded(image if turn is None else image.transpose(turn), form, exif=exif.tobytes()))
        assert (picture.width, picture.height, picture.valid.shape) == (600, 400, (171, 256)), orientation
        assert picture.rgb[[20, 20, 150], [20, 230, 20]] == pytest.approx(np.array([RED, BLUE, GREEN]), abs=10), (
            orientation
        )


@pytest.mark.parametrize("kind", ["alpha", "key", "palette", "16-bit key"])
def test_transparent_pixels_belong_to_nothing(db, tmp_path, kind):
    opaque = disc((600, 800), (400, 300), 200)
    pixels = np.where(opaque[..., None], BLUE, RED).astype(np.uint8)
    deep = b"".join(b"\0" + row.tobytes() for row in (pixels.astype(np.uint16) * 257).astype(">u2"))
    indexed = Image.fromarray(opaque.astype(np.uint8)).convert("P")
    indexed.putpalette([*RED, *BLUE])
    content = {
        "alpha": encoded(np.dstack([pixels, opaque * np.uint8(255)])),
        "key": encoded(pixels, transparency=RED),
        "palette": encoded(indexed, "GIF", transparency=0),
        "16-bit key": png(800, 600, 16, 2, deep, [(b"tRNS", struct.pack(">3H", *(257 * each for each in RED)))]),
    }
    (tmp_path / "a.png").write_bytes(content[kind])
    db.ingest(tmp_path / "a.png", workers=0)
    assert column(db, "SELECT color_share(adcs, '#5a96e6', 3) FROM regions") == [1]
    assert ((db.labels(1) == 0) == opaque).mean() > 0.995


def test_capture_time_camera_and_size(db, tmp_path):
    for name, time, make, model in [
        ("a", "2021:07:04 18:30:05", "NIKON CORPORATION", "NIKON D90"),
        ("b", "0000:00:00 00:00:00", "Apple", "iPhone 15\0 "),
    ]:
        exif = Image.Exif()
        exif.update({ExifTags.Base.Make: make, ExifTags.Base.Model: model})
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
        save(PICTURE, tmp_path / "in" / f"{name}.jpg", exif=exif)
    save(PICTURE, tmp_path / "in" / "c.jpg", exif=b"Exif\0\0damaged")
    db.ingest(tmp_path / "in", workers=0)
    assert db.execute("SELECT taken_at, camera FROM images").fetchall() == [
        (datetime(2021, 7, 4, 18, 30, 5), "NIKON D90"),
        (None, "Apple iPhone 15"),
        (None, None),
    ]
    assert one(db, "SELECT file_size FROM images") == (tmp_path / "in" / "a.jpg").stat().st_size


def test_bad_files_are_named_for_what_they_are(db, tmp_path):
    jpeg = encoded(PICTURE, "JPEG")
    size = jpeg.index(b"\xff\xc0") + 5
    cases = {
        "bomb.png": (png(60_000, 60_000, 8, 2, b"\0"), "60,000 × 60,000 pixels, over the limit"),
        "bomb.jpg": (jpeg[:size] + struct.pack(">HH", 60_000, 60_000) + jpeg[size + 4 :], "over the limit"),
        "cut.jpg": (jpeg[: len(jpeg) // 2], "truncated"),
        "empty.jpg": (b"", "is empty"),
        "page.jpg": (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        "icon.png": (encoded(PICTURE, "ICO"), "is not a JPEG, PNG"),
        "clear.png": (encoded(np.zeros((9, 9, 4), np.uint8)), "no valid pixel"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    errors = db.ingest(tmp_path).errors
    for name, (_, cause) in cases.items():
        assert cause in errors[str(tmp_path / name)]


def test_both_sides_of_the_pixel_limit(monkeypatch):
    monkeypatch.setattr(opening, "MAX_PIXELS", 100)
    assert read(encoded(bands(RED, size=(10, 10)))).width == 10
    with pytest.raises(opening.ImageError, match="over the limit of 100"):
        read(encoded(bands(RED, size=(1, 101))))


def test_a_200_megapixel_photo_passes_and_pillows_own_limit_stays():
    limit, picture = Image.MAX_IMAGE_PIXELS, read(encoded(Image.new("L", (16_320, 12_240), 90), "JPEG"))
    assert (picture.width, picture.rgb.shape) == (16_320, (192, 256, 3))
    assert limit == Image.MAX_IMAGE_PIXELS is not None


def test_the_public_samples(db, data):
    report = db.ingest(data / "formats")
    assert (report.errors, report.skipped, db.check()) == ({}, 4, [])
    first, *others = (
        db.labels(each) for each in column(db, "SELECT image_id FROM images WHERE path LIKE '%Portrait_%'")
    )
    assert len(others) == 7
    for labels in others:
        table = np.histogram2d(first.ravel(), labels.ravel(), np.arange(-1.5, 30))[0]
        assert min(table.max(axis=0).sum(), table.max(axis=1).sum()) > 0.9 * first.size


def test_an_interlaced_png_keeps_its_transparent_colour():
    key, other = struct.pack(">3H", 0x1234, 0x5678, 0x9ABC), bytes(6)
    # Of two pixels in a row, the first pass has the left one and the sixth the right.
    content = png(2, 1, 16, 2, b"\0" + key + b"\0" + other, [(b"tRNS", key)], interlaced=True)
    assert read(content).valid.tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("size", "expected"),
    [((256, 174), (192, 131)), ((5000, 20), (192, 1)), ((1, 192), (1, 192)), ((2, 384), (1, 192)), ((9, 1), (9, 1))],
)
def test_a_thumbnail_has_the_size_that_libraries_hold(size, expected):
    picture = Picture(np.zeros((*size[::-1], 3), np.uint8), np.ones(size[::-1], bool), *size)
    assert Image.open(io.BytesIO(encode_thumbnail(picture))).size == expected


@pytest.mark.parametrize("kind", ["graded palette", "damaged EXIF"])
def test_a_pillow_image_finds_what_its_file_does(photos, tmp_path, kind):
    image, texts = Image.fromarray(bands(RED, BLUE, GREEN)).quantize(3), PngInfo()
    texts.add_text("Raw profile type exif", "\nexif\n4\nnot hexadecimal")
    options = {"transparency": bytes([0, 200, 255])} if kind == "graded palette" else {"pnginfo": texts}
    image.save(file := tmp_path / "a.png", **options)
    by_image, by_file = (photos.similar_images(each, 3) for each in (Image.open(file), file))
    assert [each.distance for each in by_image] == [each.distance for each in by_file]
