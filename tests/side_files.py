"""Side files as the photo tools write them, and exiftool, which writes and reads the rest."""

import json
import os
import shutil

import pytest
from helpers import random_scene, run, save

RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
PREFIXES = """xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" xmlns:darktable="http://darktable.sf.net/" """


def array(name, *items, kind="Bag"):
    lines = "".join(f"\n     <rdf:li>{item}</rdf:li>" for item in items)
    return f"\n   <{name}>\n    <rdf:{kind}>{lines}\n    </rdf:{kind}>\n   </{name}>"


def xmp(attributes="", *elements):
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core">
 <rdf:RDF {RDF}>
  <rdf:Description rdf:about="" {PREFIXES} {attributes}>{"".join(elements)}
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def keyworded(*keywords, rating=3):
    return xmp(f'xmp:Rating="{rating}"', array("dc:subject", *keywords))


LIGHTROOM = xmp(
    """xmp:Rating="4" photoshop:City="Zürich" photoshop:DateCreated="2019-08-03T17:05:09.25-05:00"
    exif:GPSLatitude="47,22.5N" exif:GPSLongitude="8,32,24W" crs:Exposure2012="+0.35" crs:Note="two&#xA;lines" """,
    array("dc:subject", "Lake", "Places"),
    array("lr:hierarchicalSubject", "Places|Schweiz|Lake"),
    array("dc:creator", "Ana Ruiz", "Bo Li", kind="Seq"),
    """<dc:description><rdf:Alt><rdf:li xml:lang="de">Am See</rdf:li>
    <rdf:li xml:lang="x-default">Boats &amp; &lt;b&gt;swans</rdf:li></rdf:Alt></dc:description>
    <dc:rights><rdf:Alt><rdf:li xml:lang="fr">© Ana</rdf:li></rdf:Alt></dc:rights>
    <!-- A preset has a description of its own. -->
    <crs:Look><rdf:Description xmp:Rating="1"><dc:subject>preset</dc:subject></rdf:Description></crs:Look>""",
)
LIGHTROOM_SAYS = {
    "keywords": ["Lake", "Places", "Schweiz"],
    "rating": 4,
    "caption": "Boats & <b>swans",
    "creator": "Ana Ruiz; Bo Li",
    "city": "Zürich",
    "rights": "© Ana",
}
DARKTABLE = '<?xml version="1.0" encoding="UTF-8"?>\n' + xmp(
    'xmp:Rating="-1" exif:DateTimeOriginal="2020:02:29 08:00:01.000" darktable:history_end="1"',
    '<darktable:history><rdf:Seq><rdf:li darktable:operation="flip" darktable:params="ffffffff"/></rdf:Seq></darktable:history>',
    array("dc:subject", "animals", "cr2", "darktable", "format", "fox"),
    array("lr:hierarchicalSubject", "animals|fox", "darktable|format|cr2"),
)
DIGIKAM = xmp(
    'digiKam:PickLabel="0"',
    "<xmp:Rating>2</xmp:Rating>",
    array("digiKam:TagsList", "People/Marie", "_Digikam_Internal_Tags_/Pick Label None", kind="Seq"),
)


def takeout(seconds=1500033600, latitude=0.0, longitude=0.0, **rest):
    place = {"latitude": latitude, "longitude": longitude, "altitude": 0.0}
    times = {"creationTime": {"timestamp": "1600000000"}, "photoTakenTime": {"timestamp": str(seconds)}}
    return json.dumps({"title": "a.jpg", "description": "", **times, "geoData": place, **rest})


def photo(path, seed=0, **options):
    return save(random_scene(seed), path, **options)


def write(path, text):
    """With a later time than it had, however coarse the clock."""
    before = path.stat().st_mtime_ns if path.exists() else 0
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    os.utime(path, ns=(time := max(path.stat().st_mtime_ns, before + 1), time))
    return path


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("exiftool is not on the PATH")
    done = run("exiftool", "-q", "-q", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tags_in(path):
    """Its XMP, by group and name."""
    [tags] = json.loads(exiftool("-j", "-G1", "-struct", "-XMP:all", "-Warning", "-Error", path))
    return {name: value for name, value in tags.items() if name != "SourceFile"}


def ingest(db, source, **options):
    return db.ingest(source, workers=0, **options)


def counts(report):
    names = ("added", "updated", "moved", "unchanged", "missing", "failed", "skipped")
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def by_name(db, value="xmp.keywords"):
    return dict(db.execute(f"SELECT parse_filename(path), {value} FROM images").fetchall())
