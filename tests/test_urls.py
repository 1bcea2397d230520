"""Files in object storage and on the web."""

import gzip
import json
import shutil
import time
import urllib.request
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import cli, column, encoded, one, random_scene, serving
from PIL import Image
from side_files import keyworded
from test_archives import LOOKS, PHOTOS, packed, unpack
from test_rasters import geotiff
from werkzeug.wrappers import Response

import regionsql
from regionsql import ArgumentError, ImageError
from regionsql.ingest.url_tables import open_url_tables
from regionsql.pixels.originals import original, stored_image
from regionsql.udfs.files import addresses
from regionsql.udfs.files.addresses import public
from regionsql.udfs.files.outer import start_afresh

pytest_plugins = ["stores"]
ON_THE_WEB = {f"/{name}": content for name, content in PHOTOS.items()}
SLOW_DOWN = "<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


def counts(report):
    names = ("added", "updated", "moved", "unchanged", "missing", "failed")
    return {name: count for name in names if (count := getattr(report, name))}


def test_a_bucket_gives_what_a_folder_would_and_is_not_fetched_again(db, bucket, tmp_path):
    bucket.put(PHOTOS | {"set/": b"", "set/notes.md": b"x", "set/.thumbs/a.png": b"x", "settle/0.png": b"x"})
    with bucket.server.watched() as fetched:
        assert counts(db.ingest(f"{bucket.url}/set", workers=1)) == {"added": 4}
    assert len(fetched) == 4
    assert column(db, "SELECT path FROM images") == [f"{bucket.url}/{name}" for name in PHOTOS]
    with regionsql.connect() as local:
        local.ingest(unpack(tmp_path / "photos", PHOTOS), workers=0)
        assert db.execute(LOOKS).fetchall() == local.execute(LOOKS).fetchall()
    bucket.put(PHOTOS)  # A new time, and the same ETag.
    with bucket.server.watched() as fetched:
        assert counts(db.ingest(f"{bucket.url}/set/", workers=0)) == {"unchanged": 4}
    assert fetched == []
    assert db.check() == []


def test_objects_change_move_and_go_as_files_do(db, bucket):
    bucket.put(PHOTOS)
    db.ingest(bucket.url, workers=0)
    bucket.put({"set/0.png": encoded(random_scene(9)), "other/1.png": PHOTOS["set/1.png"]})
    bucket.delete("set/1.png", "set/2.png")
    assert counts(db.ingest(f"{bucket.url}/other", workers=0)) == {"moved": 1}
    assert counts(db.ingest(bucket.url, workers=0)) == {"updated": 1, "unchanged": 2, "missing": 1}
    assert db.image_id(f"{bucket.url}/other/1.png") == 2
    assert db.prune() == [f"{bucket.url}/set/2.png"]
    bucket.delete("set/0.png", "set/3.png", "other/1.png")
    assert counts(db.ingest(bucket.url, workers=0)) == {"missing": 3}
    assert (db.prune(), len(db.prune(bucket.url))) == ([], 3)


def test_an_object_or_a_pattern_can_be_named(db, bucket):
    bucket.put(PHOTOS | {"[2020] é/a b#1.png": encoded(random_scene(7)), "3fa9": encoded(random_scene(8))})
    for source, added in {"set/0.png": 1, "*/[12].png": 2, "[2020] é": 1, "": 2}.items():
        assert db.ingest(f"{bucket.url}/{source}", workers=0).added == added
    for absent in (f"{bucket.url}/sets", f"{bucket.url}/*.gif", f"{bucket.url}-not"):
        with pytest.raises(ArgumentError, match="no such file or folder"):
            db.ingest(absent)
    with pytest.raises(ArgumentError, match="cannot read nowhere://"):
        db.ingest("nowhere://a/b")


def test_a_listing_is_followed_through_its_pages_and_a_short_one_loses_nothing(db, bucket):
    bucket.put(PHOTOS)
    server, pages = bucket.server, []

    def paged(second_page):
        def fault(request):
            if "list-type" in request.args:
                request.environ["QUERY_STRING"] += "&max-keys=3"
                pages.append(request.args.get("continuation-token"))
                return second_page if pages[-1] else None
            return None

        return fault

    server.fault = paged(None)
    assert (db.ingest(bucket.url, workers=0).added, len(pages)) == (4, 2)
    server.fault = paged(Response(SLOW_DOWN, 503))
    assert "reduce your request rate" in db.ingest(bucket.url, workers=0).errors[bucket.url]
    server.fault = paged(Response("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"))
    assert counts(db.ingest(bucket.url, workers=0)) == {"unchanged": 3}
    assert (db.info()["missing"], db.prune()) == (0, [])
    assert one(db, "SELECT count(*) FROM ingest_errors") == 0


def test_throttling_is_retried_and_then_costs_that_file_alone(db, bucket):
    bucket.put(PHOTOS)
    refusals = {"/1.png": 4, "/2.png": 1000}

    def fault(request):
        name = request.path[-6:]
        refusals[name] = refusals.get(name, 0) - 1
        return Response(SLOW_DOWN, 503) if refusals[name] >= 0 else None

    bucket.server.fault = fault
    assert list(db.ingest(bucket.url, workers=0).errors) == [f"{bucket.url}/set/2.png"]
    refusals.clear()
    assert counts(db.ingest(bucket.url, workers=0)) == {"added": 1, "unchanged": 3}


def test_a_timeout_and_a_broken_answer_are_retried(db, site, monkeypatch):
    monkeypatch.setattr("regionsql.udfs.files.web.TIMEOUT", 0.5)
    site.files = ON_THE_WEB
    faults = {
        "/set/0.png": lambda: time.sleep(0.7),
        "/set/1.png": lambda: Response(iter([b"x"]), headers={"Content-Length": "999"}),
    }
    site.fault = lambda request: faults.pop(request.path, lambda: None)() if request.method == "GET" else None
    assert counts(db.ingest(f"{site.url}/set/", workers=0)) == {"added": 4}
    assert site.requests.count(("GET", "/set/0.png")) > 1 < site.requests.count(("GET", "/set/1.png"))


def test_a_store_that_dies_is_not_waited_for_and_the_next_run_finishes(db, site):
    site.files = {f"/{seed:03}.png": encoded(random_scene(seed % 5)) + bytes(seed) for seed in range(120)}
    site.fault = lambda request: site.stop() if (request.method, request.path) == ("GET", "/008.png") else None
    report = db.ingest(site.url + "/", workers=0)
    assert report.added > 0 < report.failed == 120 - report.added
    assert all("cannot be reached" in reason or "broke off" in reason for reason in report.errors.values())
    assert counts(db.ingest(site.url + "/", workers=0)) == {"failed": 1}
    assert db.prune(site.url) == []
    site.fault = lambda request: None
    site.start()
    assert counts(db.ingest(site.url + "/", workers=0)) == {"added": report.failed, "unchanged": report.added}
    assert one(db, "SELECT count(*) FROM ingest_errors") == 0


@pytest.mark.parametrize("takes_ranges", [True, False])
@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_an_archive_by_url_is_read_in_place_and_only_once(db, site, name, takes_ranges):
    site.files, site.takes_ranges = {f"/{name}": packed(name, PHOTOS)}, takes_ranges
    assert counts(db.ingest(f"{site.url}/{name}", workers=0)) == {"added": 4}
    with site.watched() as fetched:
        assert counts(db.ingest(f"{site.url}/{name}", workers=0)) == {"unchanged": 4}
    assert fetched == []
    assert np.array_equal(original(stored_image(db, 4), 64).rgb, random_scene(3))


def test_a_server_that_tells_nothing_of_its_files_has_them_known_by_their_bytes(db, site):
    site.files, site.has_etags = dict(ON_THE_WEB), False
    site.fault = lambda request: Response(status=405) if request.method == "HEAD" else None
    db.ingest(url := f"{site.url}/set/0.png", workers=0)
    assert counts(db.ingest(url, workers=0)) == {"unchanged": 1}
    site.files["/set/0.png"] = PHOTOS["set/1.png"]
    assert counts(db.ingest(url, workers=0)) == {"updated": 1}


def test_a_raster_by_url_is_read_by_its_windows(db, bucket, tmp_path, all_are_large):
    pixels = np.kron(random_scene(1, (40, 40)), np.ones((32, 32, 1), np.uint8))
    file = geotiff(tmp_path / "a.tif", pixels, tiled=True, profile="BASELINE", tfw=True)
    bucket.put({each.name: each.read_bytes() for each in tmp_path.glob("a.*")})
    assert counts(db.ingest(f"{bucket.url}/a.tif", tile_size=256, workers=0)) == {"added": 1}
    with bucket.server.watched() as fetched:
        assert counts(db.ingest(bucket.url, workers=0)) == {"unchanged": 1}
    assert fetched == []
    with regionsql.connect() as local:
        local.ingest(file, tile_size=256, workers=0)
        placed = "SELECT image_id, label, color, lon, lat FROM regions ORDER BY ALL"
        assert db.execute(placed).fetchall() == local.execute(placed).fetchall()
    row = stored_image(db, one(db, "SELECT image_id FROM images WHERE tile_x = 512 AND tile_y = 256"))
    with bucket.server.watched():
        assert np.array_equal(original(row, 256).rgb, pixels[256:512, 512:768])
    assert bucket.server.sent < file.stat().st_size / 8

    start_afresh()
    is_far = lambda request: request.range and request.range.ranges[0][0] > 10**6  # noqa: E731
    bucket.server.fault = lambda request: Response(SLOW_DOWN, 503) if is_far(request) else None
    with pytest.raises(ImageError, match="reduce your request rate"):
        original(row, 256)
    bucket.put({"a.tfw": (tmp_path / "a.tfw").read_bytes().replace(b"5", b"4")})
    start_afresh()
    with pytest.raises(ImageError, match="has changed"):
        original(row, 256)


def test_files_are_opened_again_to_embed_to_detect_and_to_export(db, bucket, toy, tmp_path):
    bucket.put(PHOTOS)
    db.ingest(bucket.url, workers=0)
    assert (
        db.detect(lambda image: [{"box": (0.1, 0.1, 0.5, 0.5), "mask": np.tri(48, 64, dtype=bool), "class": "x"}]).added
        == 4
    )
    bucket.put({"set/3.png": PHOTOS["set/0.png"]})
    assert list(db.embed().left) == [f"{bucket.url}/set/3.png"]
    folder = db.export(tmp_path / "out", "SELECT image_id FROM images WHERE image_id < 3", format="copies")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {
        f"{n}.png": PHOTOS[f"set/{n}.png"] for n in (0, 1)
    }
    with pytest.raises(ImageError, match=r"3\.png: .*chang"):
        db.export(tmp_path / "all", "SELECT image_id FROM images", format="copies")


@pytest.mark.parametrize("name", ["frame", "urls.csv", "urls.parquet", "urls.jsonl"])
def test_a_table_of_urls_brings_its_other_columns(db, site, tmp_path, name):
    site.files = dict(ON_THE_WEB)
    urls = [f" {site.url}{path}" for path in [*ON_THE_WEB, "/dead.png", "/set/0.png"]]
    table = pd.DataFrame({"caption": list("abcdefg"), "URL": [*urls, None], "thumb": f"{site.url}/t.png?token=hush"})
    writers = {
        "csv": table.to_csv,
        "parquet": table.to_parquet,
        "jsonl": lambda file, index: table.to_json(file, orient="records", lines=True),
    }
    if name != "frame":
        writers[name.partition(".")[2]](tmp_path / name, index=False)
    report = db.ingest(source := table if name == "frame" else tmp_path / name, workers=0)
    assert report.errors == {f"{site.url}/dead.png": "its server answers 404 NOT FOUND"}
    assert list(report.warnings.values()) == [
        "has no URL in 1 row, first in row 7; repeats a URL in 1 row, and only its first row comes along"
    ]
    rows = db.execute("FROM dataset_rows ORDER BY image_id").fetchall()
    assert rows == [(number, caption, f"{site.url}/t.png") for number, caption in enumerate("abcd", 1)]
    del site.files["/set/1.png"]
    with site.watched() as fetched:
        assert counts(db.ingest(source, workers=0)) == {"unchanged": 3, "missing": 1, "failed": 1}
    assert set(fetched) <= {"/set/1.png", "/dead.png"}


@pytest.mark.parametrize(("name", "encoding"), [("urls.txt", "utf-16"), ("urls.csv", "utf-8-sig")])
def test_a_bare_list_of_urls_loses_no_line(db, site, tmp_path, name, encoding):
    site.files = ON_THE_WEB
    (tmp_path / name).write_text("".join(f"{site.url}{path}\r\n" for path in ON_THE_WEB), encoding, newline="")
    report = db.ingest(tmp_path / name, workers=0)
    assert (counts(report), report.warnings) == ({"added": 4}, {})


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("https://me:hush@h/a.jpg#x", "https://h/a.jpg"),
        ("https://hush@h/a.jpg?w=800&api_key=hush", "https://h/a.jpg?w=800"),
        ("https://h/a?X-Amz-Credential=hush&X-Amz-Date=1&X-Amz-Signature=hush", "https://h/a"),
        ("https://h/a.jpg?sv=2024&se=2027&sp=r&sr=b&sig=hush", "https://h/a.jpg"),
        ("https://h/a.zip?token=hush!/b.jpg", "https://h/a.zip!/b.jpg"),
        ("https://h/get.php?id=12&password=hush", "https://h/get.php?id=12"),
        ("https://h/a.jpg?accession=9.1&barcode=1&passage=2", "https://h/a.jpg?accession=9.1&barcode=1&passage=2"),
        ("https://h/a.jpg?authorization=hush&design_token=hush", "https://h/a.jpg"),
        ("ftp://me:hush@h/a?.jpg", "ftp://h/a?.jpg"),
        ("abfs://box@account/a.jpg", "abfs://box@account/a.jpg"),
    ],
)
def test_a_path_is_a_url_without_its_secrets(url, path):
    assert public(url) == public(path) == path


@pytest.mark.parametrize(
    "query", ["key=hush{}", "z=hush0123456789abcdef{}", "hush0123456789abcdef{}", "u=https%3A//me%3Ahush{}%40h"]
)
def test_what_may_be_a_secret_still_tells_files_apart(query):
    one_path, other = (public(f"https://h/get?{query.format(number)}") for number in (1, 2))
    assert one_path != other == public(other)
    assert "hush" not in one_path


def test_no_secret_is_stored_printed_or_exported(site, tmp_path, monkeypatch):
    site.files = ON_THE_WEB | {"/bad.png": b"x"}
    site.fault = lambda request: None if request.authorization and "Signature" in request.args else Response(status=403)
    (tmp_path / "urls.txt").write_text(
        "\n".join(
            f"{site.url.replace('//', '//me:hush1@')}{path}?Signature=hush2" for path in [*site.files, "/dead.png"]
        )
    )
    done = cli("ingest", library := tmp_path / "a.duckdb", tmp_path / "urls.txt", "--workers", "0")
    assert "4 added, 2 failed" in done.stderr
    with regionsql.connect(library) as db:
        everything = [db.execute(f"FROM {table}").fetchall() for table in column(db, "SHOW TABLES")]
        assert "hush" not in repr(everything) + done.stdout + done.stderr
        monkeypatch.setattr(addresses, "_logins", {})
        with pytest.raises(ImageError, match=r"403 .* ingest it again by a whole URL"):
            original(stored_image(db, 1), 64)
        with site.watched() as fetched:
            assert counts(db.ingest(f"{site.url.replace('//', '//me:new@')}/set/0.png?Signature=new")) == {
                "unchanged": 1
            }
        assert fetched == []
        assert np.array_equal(original(stored_image(db, 1), 64).rgb, random_scene(0))
    assert b"hush" not in library.read_bytes()


def test_a_library_from_someone_else_fetches_nothing_until_that_is_allowed(site, toy, tmp_path):
    site.files = {f"/{name}.png": encoded(random_scene(1, (600, 800))) for name in "ab"}
    with regionsql.connect(tmp_path / "theirs.duckdb") as db:
        db.ingest(site.url + "/", workers=0)
    library = shutil.copy(tmp_path / "theirs.duckdb", tmp_path / "received.duckdb")
    site.requests.clear()
    with regionsql.connect(library) as db:
        db.show(1), db.near_duplicates(), db.check(), db.prune(site.url)
        assert "regionsql allow" in db.embed().left[f"{site.url}/a.png"]
        with pytest.raises(ImageError, match="regionsql allow"):
            db.export(tmp_path / "out", "SELECT image_id FROM images", format="copies")
        assert db.allow(dry_run=True) == {site.url: 2}
    with serving(library) as page:
        assert Image.open(urllib.request.urlopen(f"{page}image/1?large")).width > 0
        assert site.requests == []
        assert f"{site.url}" in cli("allow", library).stdout
        urllib.request.urlopen(f"{page}image/2?large").read()
        assert site.requests == [("GET", "/b.png")]


def test_side_files_in_a_bucket_are_read_when_they_change_and_go_along_with_copies(db, bucket, tmp_path):
    bucket.put(PHOTOS | {"set/0.xmp": keyworded("old"), "set/1.png.xmp": keyworded("own")})
    db.ingest(bucket.url, workers=0)
    with bucket.server.watched() as fetched:
        assert counts(db.ingest(bucket.url, workers=0)) == {"unchanged": 4}
        assert counts(db.ingest(pd.DataFrame({"url": [f"{bucket.url}/set/1.png"]}), workers=0)) == {"unchanged": 1}
    assert fetched == []
    bucket.put({"set/0.xmp": keyworded("new")})
    assert counts(db.ingest(f"{bucket.url}/set/0.png", workers=0)) == {"updated": 1}
    assert column(db, "SELECT xmp.keywords FROM images ORDER BY path") == [["new"], ["own"], None, None]
    folder = db.export(tmp_path / "out", "SELECT image_id FROM images WHERE image_id < 4", format="copies")
    assert sorted(file.name for file in folder.iterdir()) == ["0.png", "0.xmp", "1.png", "1.png.xmp", "2.png"]
    assert (folder / "0.xmp").read_text(encoding="utf-8") == keyworded("new")


@pytest.mark.parametrize(
    ("text", "urls", "others"),
    [
        ("url,n\nhttp://h/a,1\n  \r\nhttp://h/b,2,\n", "a b", [{"n": 1}, {"n": 2}]),
        ("Photos, 2024\n\nurl;n\nhttp://h/a;1\nhttp://h/b\n", "a b", [{"n": 1}, {"n": None}]),
        ("url\nhttp://h/800,/a\nhttp://h/800,/b\n", "800,/a 800,/b", []),
        (
            '"Hi" there, you\thttp://h/a\n"open\thttp://h/b\n',
            "a b",
            [{"column0": '"Hi" there, you'}, {"column0": '"open'}],
        ),
        (
            "url,id,a,b\nhttp://h/a,007,01/02/2024,2024-01-02\n",
            "a",
            [{"id": "007", "a": "01/02/2024", "b": date(2024, 1, 2)}],
        ),
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text, urls, others):
    (tmp_path / "a.csv").write_text(text, newline="")
    (table,) = open_url_tables([tmp_path / "a.csv"], None)
    assert (table.urls, table.warnings) == ([f"http://h/{name}" for name in urls.split()], [])
    assert table.other_columns()[1].to_pylist() == others


@pytest.mark.parametrize("line", ["http://h/a,x,y", 'http://h/a,"x'])
def test_a_line_that_does_not_fit_its_table_is_named(tmp_path, line):
    (tmp_path / "a.csv").write_text(f"url,caption\n{line}\nhttp://h/b,z\n")
    with pytest.raises(ArgumentError, match="line 2 has"):
        open_url_tables([tmp_path / "a.csv"], None)


def test_urls_that_share_a_path_are_not_lost_in_silence(tmp_path):
    (tmp_path / "a.txt").write_text("http://h/get?pin=1\nhttp://h/get?pin=2\n")
    (table,) = open_url_tables([tmp_path / "a.txt"], None)
    assert "in 1 row, first in row 2, that differs from an earlier one" in table.warnings[0]


def test_a_table_of_file_urls_brings_its_other_columns(db, tmp_path):
    file = unpack(tmp_path, {"a b.png": PHOTOS["set/0.png"]}) / "a b.png"
    db.ingest(pd.DataFrame({"url": [file.as_uri()], "n": [7]}), workers=0)
    assert db.execute("FROM dataset_rows").fetchall() == [(1, 7)]


def test_a_copy_by_url_takes_the_annotations_of_the_file_that_lies_beside_them(db, site, tmp_path):
    own = {"a b.png": PHOTOS["set/0.png"], "c.png": PHOTOS["set/1.png"]}
    site.files = {"/a b.png": own["a b.png"], "/c.png": PHOTOS["set/2.png"]}
    coco = {
        "images": [{"id": at, "file_name": name, "width": 64, "height": 48} for at, name in enumerate(own)],
        "categories": [{"id": 1, "name": "box"}],
        "annotations": [{"id": at, "image_id": at, "category_id": 1, "bbox": [8, 8, 20, 20]} for at in range(2)],
    }
    masks = unpack(tmp_path / "set", own | {"coco.json": json.dumps(coco).encode()}) / "coco.json"
    report = db.ingest(site.url + "/", masks=masks, workers=0)
    assert (report.added, list(report.errors)) == (1, [f"{site.url}/c.png"])
    with site.watched() as fetched:
        assert db.ingest(site.url + "/", workers=0).unchanged == 1
    assert "/a b.png" not in fetched
    assert db.add_objects(masks, layer="again", workers=0).added == 1


def test_files_that_their_server_calls_encoded_by_gzip_are_read(db, site):
    files = {"/a.tar.gz": packed("a.tar.gz", PHOTOS), "/b.png": gzip.compress(encoded(random_scene(7)), 0)}

    def encoded_reply(request):
        reply = Response(files[request.path], headers={"Content-Encoding": "gzip", "ETag": '"1"'})
        return reply.make_conditional(request, True, len(files[request.path]))

    site.fault = lambda request: encoded_reply(request) if request.path in files else None
    assert counts(db.ingest([site.url + path for path in files], workers=0)) == {"added": 5}


def test_a_url_can_be_the_example_in_a_search(db, site):
    site.files = ON_THE_WEB
    db.ingest(site.url + "/", workers=0)
    assert db.similar_images(f"{site.url}/set/2.png", k=1).fetchall()[0].path == f"{site.url}/set/2.png"
    with pytest.raises(ImageError, match="set/: is a folder or a web page"):
        db.similar_images(f"{site.url}/set/")


def test_urls_that_differ_only_in_a_secret_are_told_of(db, site):
    site.files = ON_THE_WEB
    report = db.ingest([f"{site.url}/set/0.png?pin={pin}" for pin in (1, 2)], workers=0)
    assert (report.added, list(report.warnings)) == (1, [f"{site.url}/set/0.png"])


def test_an_ingest_by_signed_urls_does_what_embed_and_detect_could_not(db, site, toy, monkeypatch):
    site.files = ON_THE_WEB
    site.fault = lambda request: None if "Signature" in request.args else Response(status=403)
    db.ingest(urls := [f"{site.url}{path}?Signature=hush" for path in ON_THE_WEB], workers=0)
    monkeypatch.setattr(addresses, "_queries", {})
    assert len(db.embed().left) == len(db.detect(lambda image: [{"mask": np.tri(48, 64, dtype=bool)}]).errors) == 4
    report = db.ingest(urls, workers=0)
    assert (report.unchanged, report.objects, report.unembedded) == (4, 4, 0)
