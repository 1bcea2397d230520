"""Reading XMP, IPTC and Takeout's JSON, and pairing side files with photos."""

import io
import struct
import zlib
from datetime import datetime

import imagecodecs
import pillow_heif
import pytest
import tifffile
from helpers import encoded, random_scene
from photo_files import box, chunk, with_chunks
from PIL import Image
from side_files import (
    DARKTABLE,
    DIGIKAM,
    LIGHTROOM,
    LIGHTROOM_SAYS,
    RDF,
    array,
    exiftool,
    keyworded,
    photo,
    takeout,
    xmp,
)
from test_photo_formats import dng

from regionsql.errors import ImageError
from regionsql.metadata.facts import MAX_BYTES, Facts, levels
from regionsql.metadata.iptc import facts_of_iptc
from regionsql.metadata.packet import Packet
from regionsql.metadata.reading import read_embedded
from regionsql.metadata.side_names import side_files_of
from regionsql.metadata.takeout import facts_of_takeout
from regionsql.metadata.xmp import facts_of_xmp

PIXELS = random_scene(1)


def said(facts):
    found = facts._asdict() | {"keywords": levels(facts.keywords or ())}
    return {name: value for name, value in found.items() if value not in (None, [])}


def of_text(text):
    return said(facts_of_xmp(Packet(text.encode() if isinstance(text, str) else text)))


def test_what_each_tool_writes():
    time, place = datetime(2019, 8, 3, 17, 5, 9), (-8.54, 47.375)
    assert of_text(LIGHTROOM) == LIGHTROOM_SAYS | {"taken_at": time, "gps": pytest.approx(place)}
    assert of_text(DARKTABLE) == {
        "keywords": ["animals", "fox"],
        "rating": -1,
        "taken_at": datetime(2020, 2, 29, 8, 0, 1),
    }
    assert of_text(DIGIKAM) == {"keywords": ["People", "Marie"], "rating": 2}


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        (xmp('xmp:Rating="3.0"'), {"rating": 3}),
        (xmp('xmp:Rating="0"'), {"rating": 0}),
        (xmp('xmp:Rating="99"'), {}),
        (xmp('xmp:Rating="nan"'), {}),
        (xmp('xmp:Rating="0" digiKam:PickLabel="1"'), {"rating": -1}),
        (xmp('dc:subject="one" dc:description=" plain "'), {"keywords": ["one"], "caption": "plain"}),
        (xmp("", array("dc:subject", "AC/DC"), array("digiKam:TagsList", "AC/DC")), {"keywords": ["AC/DC"]}),
        (xmp("", array("dc:subject", "Cafe\u0301", "CAFÉ", " ")), {"keywords": ["Café"]}),
        (DARKTABLE.replace("animals|fox", "format|fox"), of_text(DARKTABLE) | {"keywords": ["animals", "fox", "format"]}),
        (xmp('photoshop:DateCreated="1965"'), {"taken_at": datetime(1965, 1, 1)}),
        (xmp('photoshop:DateCreated="1965-12"'), {"taken_at": datetime(1965, 12, 1)}),
        (xmp('xmp:CreateDate="2001-02-03T04:05-07:00"'), {"taken_at": datetime(2001, 2, 3, 4, 5)}),
        (xmp('exif:DateTimeOriginal="0001:01:01 00:00:00" xmp:ModifyDate="2020-01-01"'), {}),
        (xmp('exif:GPSLatitude="-33.5" exif:GPSLongitude="151.25"'), {"gps": (151.25, -33.5)}),
        (xmp('exif:GPSLatitude="0,0.0N" exif:GPSLongitude="0,0.0E"'), {}),
        (xmp('exif:GPSLatitude="48,5" exif:GPSLongitude="2,3"'), {}),
        (xmp('exif:GPSLatitude="95,0N" exif:GPSLongitude="2,3E"'), {}),
        (xmp("", '<photoshop:City rdf:parseType="Resource"><rdf:value>Oslo</rdf:value></photoshop:City>'), {"city": "Oslo"}),
        (f'<rdf:RDF {RDF}><rdf:Description xmlns:xap="http://ns.adobe.com/xap/1.0/" xap:Rating="5"/></rdf:RDF>', {"rating": 5}),
    ],
    ids=range(19),
)  # fmt: skip
def test_spellings(text, facts):
    assert of_text(text) == facts


def test_encodings_and_padding():
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?>' + LIGHTROOM
    forms = [LIGHTROOM.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")]
    for content in (*forms, declared.encode("latin-1"), f"\n{LIGHTROOM}\0\0".replace("\n", "\r\n")):
        assert of_text(content) == of_text(LIGHTROOM)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LIGHTROOM[:900], "not valid XML.*line"),
        (" \n", "is empty"),
        ("<html/>", "not XMP"),
        (LIGHTROOM.encode("cp1252"), "not text in UTF-8"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + LIGHTROOM, "DOCTYPE"),
    ],
    ids=range(5),
)
def test_what_is_not_xmp(content, cause):
    with pytest.raises(ImageError, match=cause):
        of_text(content)


def test_every_format_that_exiftool_writes(tmp_path):
    for suffix in ("jpg", "png", "tif", "webp", "avif", "jp2"):
        photo(tmp_path / f"a.{suffix}")
    pillow_heif.from_pillow(Image.fromarray(PIXELS)).save(tmp_path / "a.heic")
    (tmp_path / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(PIXELS, usecontainer=True))
    (tmp_path / "a.dng").write_bytes(dng())
    files = sorted(tmp_path.iterdir())
    assert [read_embedded(file) for file in files] == [(Facts(), (), True)] * 9
    (side := tmp_path / "side.xmp").write_text(LIGHTROOM, "utf-8")
    exiftool("-m", "-overwrite_original", f"-xmp<={side}", *files)
    assert {file.name: said(read_embedded(file).facts) for file in files} == {
        file.name: of_text(LIGHTROOM) for file in files
    }


def test_iptc_in_each_character_set(tmp_path):
    fields = [
        "-IPTC:Keywords=Köln",
        "-IPTC:Keywords=río",
        "-IPTC:By-line=Zoë",
        "-IPTC:City=Köln",
        "-IPTC:CopyrightNotice=© Z",
    ]
    fields += ["-IPTC:Caption-Abstract=“Dom”", "-IPTC:DateCreated=1999:12:31", "-IPTC:TimeCreated=23:59:58-08:00"]
    latin, utf_8 = ([photo(tmp_path / f"{name}.{suffix}") for suffix in ("jpg", "tif", "png")] for name in "ab")
    exiftool("-m", *fields, *latin, "-execute", "-m", "-IPTC:CodedCharacterSet=UTF8", *fields, *utf_8)
    facts = {"keywords": ["Köln", "río"], "caption": "“Dom”", "creator": "Zoë", "city": "Köln", "rights": "© Z"}
    for file in (*latin, *utf_8):
        assert said(read_embedded(file).facts) == facts | {"taken_at": datetime(1999, 12, 31, 23, 59, 58)}

    def city(value, declared=b""):
        return facts_of_iptc(
            b"\x1c\x01\x5a\0%c%s\x1c\x02\x5a\0%c%s" % (len(declared), declared, len(value), value)
        ).city

    assert city("Łódź".encode()) == city("Łódź".encode("iso8859-2"), b"\x1b-B") == "Łódź"
    assert city("Köln ö".encode()[:-1], b"\x1b%G") == "Köln"


def test_xmp_goes_before_iptc_and_may_be_extended(tmp_path):
    (caption := tmp_path / "caption").write_text("long " * 20_000 + "end")
    file = photo(tmp_path / "a.jpg")
    exiftool("-m", f"-XMP:Description<={caption}", "-XMP:Subject=new", "-IPTC:Keywords=old", "-IPTC:City=Oslo", file)
    assert b"/xmp/extension/" in file.read_bytes()
    assert said(read_embedded(file).facts) == {"keywords": ["new"], "caption": caption.read_text(), "city": "Oslo"}


def test_layouts_that_exiftool_does_not_make():
    packet, jpeg = keyworded("found").encode(), encoded(PIXELS, "JPEG", xmp=keyworded("found").encode())
    profile = b"Raw profile type xmp\0\0" + zlib.compress(
        b"\nxmp\n%8d\n%s\n" % (len(packet), packet.hex("\n", 36).encode())
    )
    tifffile.imwrite(
        big := io.BytesIO(), PIXELS, bigtiff=True, byteorder=">", extratags=[(700, "B", len(packet), packet)]
    )
    for content in (
        with_chunks(encoded(PIXELS), chunk(b"zTXt", profile)),
        with_chunks(encoded(PIXELS), chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(packet)), late=True),
        imagecodecs.jpegxl_encode(PIXELS, usecontainer=True)
        + box(b"brob", b"xml " + imagecodecs.brotli_encode(packet)),
        big.getvalue(),
        b"FUJIFILMCCD-RAW ".ljust(84) + struct.pack(">II", 92, len(jpeg)) + jpeg,
        b"IIU\0\x08\0\0\0" + struct.pack("<HHHIII", 1, 0x2E, 7, len(jpeg), 26, 0) + jpeg,
        box(b"ftyp", b"crx ") + box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + packet),
    ):
        assert said(read_embedded(content).facts) == {"keywords": ["found"], "rating": 3}


def test_damage_and_size_are_told_and_raise_nothing():
    jpeg = encoded(PIXELS, "JPEG", xmp=LIGHTROOM.encode()[:900])
    assert "not valid XML" in read_embedded(jpeg).faults[0]
    huge = chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(bytes(MAX_BYTES + 1), 1))
    assert "over the limit" in read_embedded(with_chunks(encoded(PIXELS), huge)).faults[0]
    for form in ("JPEG", "WEBP", "AVIF"):
        whole = encoded(PIXELS, form, xmp=keyworded("a").encode())
        assert {read_embedded(whole[:end]).facts.rating for end in range(len(whole), 0, -7)} == {None, 3}


def test_takeout():
    def read(text):
        return said(facts_of_takeout(text.encode()))

    noon = {"taken_at": datetime(2017, 7, 14, 12)}
    assert read(takeout()) == read("\ufeff" + takeout()) == noon
    assert read(takeout(0, 1.5, -2.5, description="Hi")) == {"gps": (-2.5, 1.5), "caption": "Hi"}
    assert read(takeout(geoDataExif={"latitude": 3, "longitude": 4})) == noon | {"gps": (4, 3)}
    assert read(takeout(-86400)) == {"taken_at": datetime(1969, 12, 31)}
    for text in ('{"description": "a data set"}', "[1]", takeout(10**30), '{"photoTakenTime": 1, "geoData": []}'):
        assert read(text) == {}
    with pytest.raises(ImageError, match="not valid JSON"):
        read(takeout()[:50])


LONG = "Screenshot_2020-01-02-03-04-05_com.example.camera"


@pytest.mark.parametrize(
    "sides",
    [
        {"a.CR2": ["A.cr2.XMP", "a.Xmp", "a_01.CR2.xmp"], "b.jpg": []},
        {"a.jpg": ["a.jpg.xmp"], "A.jpg": ["A.jpg.xmp", "A.xmp"]},
        {"a.jpg": [], "a_01.jpg": ["a_01.jpg.xmp"], "a.jpg.png": []},
        {"a.jpg": ["a.jpg.xmp"], "a.jpg.png": []},
        {"caf\u00e9.jpg": ["cafe\u0301.xmp"]},
        {"a.jpg": ["a.jpg.json"], "a(1).jpg": ["a.jpg(1).json"], "a-edited.jpg": ["a.jpg.json"], "a(2).jpg": []},
        {"a(1).JPG": ["a.JPG.supplemental-metadata(1).json"], "a-bearbeitet(1).JPG": ["a.JPG.supplemental-metadata(1).json"]},
        {"a(1).jpg": ["a(1).jpg.supplemental-metadata.json"], "a.jpg": [], "b.jpg": ["b.supplemental-metadata.json"]},
        {"a.jpg": ["a.jpg.supplemental-me.json"], "b.jpg": ["b.jpg.s.json"], "c.jpg": ["c.jpg..json"]},
        {f"{LONG[:47]}.jpg": [f"{LONG[:46]}.json"], f"{LONG[:47]}(1).jpg": [f"{LONG[:46]}(1).json"], f"{LONG[:47]}(2).jpg": []},
        {f"{LONG[:43]}.jpg": [f"{LONG[:43]}.jp.json"], f"{LONG[1:46]}.jpg": [f"{LONG[1:46]}..json"]},
    ],
    ids=range(11),
)  # fmt: skip
@pytest.mark.parametrize("folder", ["/d/", "s3://b/t.zip!/x/"])
def test_whose_side_file_it_is(sides, folder):
    others = {folder + name for names in sides.values() for name in names}
    found = side_files_of([folder + name for name in sides], [*others, f"{folder}elsewhere/b.xmp", f"{folder}a.json"])
    assert {photo: [path for path, _ in own] for photo, own in found.items()} == {
        folder + photo: [folder + name for name in names] for photo, names in sides.items() if names
    }


def test_takeout_may_drop_a_suffix_or_use_another_archive():
    photo, side = "/d/t-1.zip!/Takeout/Google Photos/a.jpg", "/d/t-2.zip!/Takeout/Google Photos/a.json"
    assert [path for path, _ in side_files_of([photo], [side])[photo]] == [side]
    assert side_files_of([f"{(shard := 'https://storage.googleapis.com/b/0.tar!')}/a.jpg"], [f"{shard}/a.json"]) == {}


@pytest.mark.parametrize(
    ("own", "other", "is_a_part"),
    [
        ("takeout-20240101T090000Z-001.zip", "takeout-20240101T090000Z-012 (1).zip", True),
        ("takeout-20240101T090000Z-1-001.tgz", "takeout-20240101T090000Z-1-002.tgz", True),
        ("takeout-20240101T090000Z-001.zip", "takeout-20250101T090000Z-002.zip", False),
        ("takeout-2023.zip", "takeout-2024.zip", False),
        ("ana/takeout-001.zip", "bo/takeout-002.zip", False),
        ("bo.zip", "ana.zip", False),
    ],
)
def test_no_photo_gets_the_date_in_another_takeout(own, other, is_a_part):
    photo, far = f"/d/{own}!/Takeout/Photos/a.jpg", f"/d/{other}!/Takeout/Photos/a.jpg.json"
    assert bool(side_files_of([photo], [far])) == is_a_part
    assert [path for path, _ in side_files_of([photo], [far, f"{photo}.json"])[photo]] == [f"{photo}.json"]
