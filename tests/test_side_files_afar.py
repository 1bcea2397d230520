"""Side files in archives and by URL."""

import random

import pytest
from helpers import column, encoded, random_scene
from side_files import DARKTABLE, counts, ingest, keyworded, tags_in, takeout
from test_archives import PHOTOS, pack
from test_photo_formats import dng
from werkzeug.wrappers import Response

from regionsql.udfs.files import spans, tars

pytest_plugins = ["stores"]
A, B, C, _ = PHOTOS.values()
HOME, DATE = "Takeout/Google Photos/Trip", takeout().encode()


def copies(db, folder):
    return {file.name: file.read_bytes() for file in db.export(folder, "FROM images", format="copies").iterdir()}


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_a_takeouts_parts_may_come_one_by_one_and_copies_get_their_dates(db, tmp_path, suffix):
    first = pack(tmp_path / f"t-001.{suffix}", {f"{HOME}/a.png": A, f"{HOME}/b.png": B})
    second = pack(tmp_path / f"t-002.{suffix}", {f"{HOME}/a.png.json": DATE})
    (tmp_path / f"t-003.{suffix}").write_bytes(b"still being downloaded")
    pack(tmp_path / f"other-002.{suffix}", {f"{HOME}/b.png.json": DATE})
    assert counts(ingest(db, first)) == {"added": 2}
    assert copies(db, tmp_path / "out") == {"a.png": A, "a.png.json": DATE, "b.png": B}
    pack(second, {"Takeout/index.html": b"new", f"{HOME}/a.png.json": takeout(1).encode()})
    assert copies(db, tmp_path / "again")["a.png.json"] == takeout(1).encode()
    second.unlink()
    assert counts(ingest(db, first)) == {"unchanged": 2}
    assert column(db, "SELECT year(taken_at) FROM images ORDER BY path") == [2017, None]


def test_copies_unpack_a_tar_file_a_few_times_however_its_side_files_lie(db, tmp_path, monkeypatch):
    sides = [(f"{number}.png.json", DATE + b" " * 20_000) for number in range(40)]
    random.Random(0).shuffle(sides)
    ingest(db, pack(tmp_path / "a.tar.gz", {f"{number}.png": A for number in range(40)} | dict(sides)))
    spans.Recent.forget_all()
    starts, plain = [], tars._plain
    monkeypatch.setattr(spans, "_PIECE", 2**10)
    monkeypatch.setattr(tars, "_plain", lambda file: starts.append(file) or plain(file))
    assert len(copies(db, tmp_path / "out")) == 80
    assert len(starts) <= 4


@pytest.mark.parametrize("where", ["bucket", "site"])
def test_copies_take_side_files_of_any_name_from_a_store(db, tmp_path, request, where):
    store, version = request.getfixturevalue(where), keyworded("version").encode()
    files = {"a.png": A, "a_01.png.xmp": version, "b(1).png": B, "b.png(1).json": DATE, "c.png": C}
    if where == "bucket":
        store.put({f"set/{name}": content for name, content in files.items()})
    else:
        store.files = {f"/set/{name}": content for name, content in files.items()}
    ingest(db, f"{store.url}/set/")
    assert sorted(copies(db, tmp_path / "out").values()) == sorted(files.values())


def test_copies_ask_for_the_usual_names_where_nothing_is_listed(db, tmp_path, site):
    site.files = {"/a.png": A, "/a.png.json": DATE}
    site.fault = lambda request: Response(status=400) if request.path.endswith("/") else None
    ingest(db, f"{site.url}/a.png")
    assert copies(db, tmp_path / "out") == {"a.png": A, "a.png.json": DATE}


@pytest.mark.parametrize("where", ["a.zip", "a.tar.gz", "bucket"])
def test_keywords_go_into_a_copy_of_the_photos_own_side_file(db, tmp_path, request, where):
    files = {
        "a.png": A,
        "a.png.xmp": DARKTABLE.encode(),
        "b.dng": dng(),
        "b.png": B,
        "b.xmp": keyworded("raw").encode(),
    }
    if where == "bucket":
        (bucket := request.getfixturevalue(where)).put(files)
    ingest(db, bucket.url if where == "bucket" else pack(tmp_path / where, files))
    for tag in ("one", "two"):
        out = db.export(tmp_path / "out", f"SELECT image_id, ['{tag}']::VARCHAR[1] AS tag FROM images", format="xmp")
    assert sorted(file.name for file in out.iterdir()) == ["a.png.xmp", "b.dng.xmp", "b.png.xmp"]
    assert 'darktable:operation="flip"' in (out / "a.png.xmp").read_text("utf-8")
    assert tags_in(out / "b.dng.xmp")["XMP-dc:Subject"] == ["raw", "one", "two"]


def test_a_jpegs_tags_stay_out_of_its_raw_files_side_file(db, tmp_path):
    ingest(db, pack(tmp_path / "a.zip", {"a.nef": dng(), "a.png": A}))
    for suffix in ("nef", "png"):
        db.export(
            tmp_path / "out",
            f"SELECT image_id, '{suffix}' AS tag FROM images WHERE path LIKE '%{suffix}'",
            format="xmp",
        )
    written = {file.name: tags_in(file)["XMP-dc:Subject"] for file in (tmp_path / "out").iterdir()}
    assert written == {"a.nef.xmp": ["nef"], "a.xmp": ["nef"], "a.png.xmp": ["png"]}


def test_a_raw_files_side_file_does_not_overrule_a_jpeg_that_is_named_alone(db, bucket):
    jpeg = encoded(random_scene(0), "JPEG", xmp=keyworded("own").encode())
    bucket.put({"a.jpg": jpeg, "a.dng": dng(), "a.xmp": keyworded("raw")})
    ingest(db, f"{bucket.url}/a.jpg")
    assert column(db, "SELECT xmp.keywords FROM images") == [["own"]]
