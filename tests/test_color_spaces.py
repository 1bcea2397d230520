"""Colour is right by whatever means a file names it."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from helpers import encoded
from photo_files import (
    ADOBE,
    BT709,
    BT2020,
    COLORS,
    D65,
    P3,
    assert_quarters,
    box,
    chunk,
    exif,
    light_in,
    pq,
    quarters,
    stored,
    with_chunks,
)  # fmt: skip
from PIL.ExifTags import IFD, Base
from test_reader import PICTURE, in_space

from regionsql.udfs.imaging.reader import read

IN_ADOBE = stored(light_in(ADOBE) ** (1 / 2.2))
PROFILE = in_space("Adobe RGB")[1]
ICCP = chunk(b"iCCP", b"a\0\0" + zlib.compress(PROFILE))
LINEAR = chunk(b"gAMA", struct.pack(">I", 100_000))
GAMMA = chunk(b"gAMA", struct.pack(">I", 45_455))
R03 = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}


def chrm(primaries):
    return chunk(b"cHRM", struct.pack(">8I", *(round(each * 100_000) for each in primaries)))


def cicp(primaries, transfer, full=1):
    return chunk(b"cICP", bytes([primaries, transfer, 0, full]))


def hlg(light):
    shown = light * 203 / 1000
    scene = shown / (shown @ [0.2627, 0.678, 0.0593])[:, None] ** (1 / 6)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


CODED = {
    (9, 16): pq(light_in(BT2020)),
    (12, 16): pq(light_in(P3)),
    (9, 18): hlg(light_in(BT2020)),
    (12, 13): 1.055 * light_in(P3) ** (1 / 2.4) - 0.055,
    (9, 14): 1.099 * light_in(BT2020) ** 0.45 - 0.099,
    (1, 8): light_in(BT709),
    (1, 4): light_in(BT709) ** (1 / 2.2),
    (5, 5): light_in((*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06)) ** (1 / 2.8),
    (6, 6): 1.099 * light_in((*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)) ** 0.45 - 0.099,
    (2, 2): COLORS / 255,
}


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "tags",
    [
        exif(own=R03),
        exif(own={Base.ColorSpace: 2}),
        exif({Base.WhitePoint: D65, Base.PrimaryChromaticities: ADOBE[2:]}, {Base.ColorSpace: 0xFFFF, Base.Gamma: 2.2}),
    ],
    ids=["R03", "2", "primaries"],
)
def test_adobe_rgb_named_in_exif(form, tags):
    assert_quarters(read(encoded(IN_ADOBE, form, exif=tags, quality=98)))


def test_uncalibrated_alone_is_srgb_and_a_profile_outranks_exif():
    assert_quarters(read(encoded(quarters(), exif=exif(own={Base.ColorSpace: 0xFFFF}))), 0)
    assert_quarters(read(encoded(quarters(), exif=exif(own=R03), icc_profile=imagecodecs.cms_profile("srgb"))), 0)


def test_a_jpegs_profile_after_the_frame_header_and_twice():
    jpeg, body = encoded(IN_ADOBE, "JPEG", quality=98), b"ICC_PROFILE\0\1\1" + PROFILE
    segment = b"\xff\xe2" + struct.pack(">H", 2 + len(body)) + body
    assert_quarters(read(jpeg.replace(b"\xff\xda", segment + b"\xff\xda", 1)))
    assert_quarters(read(jpeg[:2] + 2 * segment + jpeg[2:]))


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("pixels", "chunks"),
    [
        (stored(CODED[9, 16]), [LINEAR, ICCP, cicp(9, 16)]),
        (stored((16 + 219 * CODED[12, 13]) / 255), [cicp(12, 13, full=0)]),
        (IN_ADOBE, [LINEAR, chunk(b"sRGB", b"\0"), ICCP]),
        (quarters(), [LINEAR, chrm(ADOBE), chunk(b"sRGB", b"\0")]),
        (IN_ADOBE, [GAMMA, chrm(ADOBE), chunk(b"iCCP", b"a\0\0" + zlib.compress(b"nonsense"))]),
        (stored(light_in(BT709)), [LINEAR]),
        (quarters(), [chunk(b"gAMA", bytes(4)), chunk(b"cHRM", bytes(32))]),
    ],
)
def test_a_pngs_colour_chunks_in_their_order_of_rank(pixels, chunks, late):
    assert_quarters(read(with_chunks(encoded(pixels), *chunks, late=late)))


def test_a_png_that_describes_srgb_by_numbers_is_left_alone():
    assert (read(with_chunks(encoded(PICTURE), GAMMA, chrm(BT709))).rgb == PICTURE).all()


@pytest.mark.parametrize("codes", CODED)
def test_code_points_in_png_heic_and_avif(codes):
    deep = stored(CODED[codes], np.uint16)
    assert_quarters(read(with_chunks(imagecodecs.png_encode(deep), cicp(*codes))), 1)
    avif = imagecodecs.avif_encode(deep >> 6, 100, bitspersample=10, speed=10, primaries=codes[0], transfer=codes[1])
    assert_quarters(read(avif), 2)
    heic = pillow_heif.from_bytes("RGB;16", (256, 192), deep.tobytes())
    heic.save(file := io.BytesIO(), quality=95, color_primaries=codes[0], transfer_characteristics=codes[1])
    assert_quarters(read(file.getvalue()))


def without_colour_box(content):
    assert b"colrnclx" in content
    return content.replace(b"colrnclx", b"freenclx")


def with_open_colour_box(content):
    at = content.index(b"colrnclx") + 8
    return content[:at] + struct.pack(">HH", 2, 2) + content[at + 4 :]


@pytest.mark.parametrize("codes", [(9, 16), (9, 18), (12, 13), (2, 2)])
@pytest.mark.parametrize("silenced", [without_colour_box, with_open_colour_box])
@pytest.mark.parametrize("frames", [1, 2])
def test_colour_named_only_in_an_av1_stream(codes, silenced, frames):
    pixels = stored(CODED[codes], np.uint16) >> 6 if frames == 1 else np.stack([stored(CODED[codes])] * frames)
    depth = 10 if frames == 1 else 8
    avif = imagecodecs.avif_encode(pixels, 100, bitspersample=depth, speed=10, primaries=codes[0], transfer=codes[1])
    assert_quarters(read(silenced(avif)))


@pytest.mark.parametrize("codes", [(9, 16), (9, 18), (12, 13)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chroma": 444, "matrix_coefficients": 9, "full_range_flag": 0},
        {"tile_size": 128},
        {"enc_params": {"x265:scaling-list": "default", "x265:sar": "7:5", "x265:overscan": "show"}},
    ],
    ids=["plain", "narrow", "grid", "more fields"],
)
def test_colour_named_only_in_an_hevc_stream(codes, options):
    heic = pillow_heif.from_bytes("RGB;16", (256, 192), stored(CODED[codes], np.uint16).tobytes())
    heic.save(file := io.BytesIO(), quality=95, color_primaries=codes[0], transfer_characteristics=codes[1], **options)
    assert_quarters(read(without_colour_box(file.getvalue())))
    assert_quarters(read(with_open_colour_box(file.getvalue())))


def test_the_colour_box_outranks_the_stream():
    avif = imagecodecs.avif_encode(quarters(), 100, speed=10, primaries=9, transfer=16)
    assert_quarters(read(avif.replace(b"nclx\0\x09\0\x10", b"nclx\0\x01\0\x0d")), 1)


def test_an_avifs_colour_is_its_primary_items():
    avif = imagecodecs.avif_encode(quarters(), 100, speed=10)
    assert_quarters(read(avif + box(b"free", b"colrnclx\0\x09\0\x10")), 1)


def test_hdr_highlights_stay_apart_and_other_colours_stay_put():
    light = quarters(light_in(BT2020))
    light[80:112] = np.repeat(np.array([203, 400, 1000, 4000]) / 203, 64)[:, None]
    picture = read(with_chunks(imagecodecs.png_encode(np.rint(65535 * pq(light)).astype(np.uint16)), cicp(9, 16)))
    assert_quarters(picture, 1)
    steps = picture.rgb[96, 32::64, 0].astype(int)
    assert (np.diff(steps) >= 8).all()
    assert steps[-1] == 255


def test_bmp_with_a_profile_or_with_endpoints():
    def bmp(kind, endpoints=(0,) * 9, profile=b""):
        pixels = IN_ADOBE[::-1, :, ::-1].tobytes()
        header = struct.pack("<IiiHH40x4s", 124, 256, 192, 1, 24, kind)
        header += struct.pack("<9i3I", *(round(each * 2**30) for each in endpoints), *[round(2.2 * 2**16)] * 3)
        header += struct.pack("<4xII4x", 124 + len(pixels), len(profile))
        return b"BM" + struct.pack("<I4xI", 138 + len(pixels), 138) + header + pixels + profile

    assert_quarters(read(bmp(b"DEBM", profile=PROFILE)))
    assert_quarters(read(bmp(bytes(4), (0.5767, 0.2973, 0.027, 0.1856, 0.6274, 0.0707, 0.1882, 0.0753, 0.9913))))
    assert_quarters(read(bmp(bytes(4), (0.64, 0.33, 0.03, 0.21, 0.71, 0.08, 0.15, 0.06, 0.79))))
    assert (read(bmp(bytes(4))).rgb == IN_ADOBE).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_jpeg_2000_with_a_profile(dtype):
    file = imagecodecs.jpeg2k_encode(stored(light_in(ADOBE) ** (1 / 2.2), dtype), codecformat="jp2")
    start, color, stream = (file.index(name) - 4 for name in (b"jp2h", b"colr", b"jp2c"))
    header = box(b"jp2h", file[start + 8 : color] + box(b"colr", b"\2\0\0" + PROFILE))
    assert_quarters(read(file[:start] + header + file[stream:]))
