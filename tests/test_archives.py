"""Members of zip and tar files are files like any other, and are never unpacked to disk."""

import io
import json
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
from helpers import bands, column, encoded, one, random_scene, save
from side_files import takeout
from test_rasters import geotiff, lake

from regionsql import ArgumentError, ImageError
from regionsql.pixels.originals import original, stored_image
from regionsql.udfs.files import spans
from regionsql.udfs.files.virtual import VirtualFile

pytest_plugins = ["stores"]
PHOTOS = {f"set/{seed}.png": encoded(random_scene(seed)) for seed in range(4)}
LOOKS = "SELECT content_hash, label, area, color FROM regions JOIN images USING (image_id) ORDER BY ALL"


def packed(name, files):
    """An archive of the kind that its name says."""
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED if "stored" in name else zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(zipfile.ZipInfo(member), content, archive.compression)
    else:
        with tarfile.open(fileobj=buffer, mode="w:" + name.partition(".tar")[2][1:]) as archive:
            for member, content in files.items():
                info = tarfile.TarInfo(member)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def pack(path, files):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(packed(path.name, files))
    return path


def unpack(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("name", ["a.zip", "stored.zip", "a.tar", "a.tar.gz", "a.tar.xz"])
def test_members_give_what_their_files_would(db, tmp_path, name):
    litter = {"__MACOSX/set/._0.png": b"x", "set/._1.png": b"x", "notes.md": b"x", "inner.zip": b"x"}
    archive = pack(tmp_path / name, PHOTOS | litter)
    report = db.ingest(archive, workers=0)
    assert (report.added, report.skipped, report.errors) == (4, 4, {})
    assert column(db, "SELECT path FROM images") == [f"{archive}!/{member}" for member in PHOTOS]
    inside = db.execute(LOOKS).fetchall()
    assert np.array_equal(original(stored_image(db, 3), 64).rgb, random_scene(2))
    assert db.ingest(archive, workers=0).unchanged == 4
    assert db.image_id(f"{archive}!/set/1.png") == 2

    archive.unlink()
    assert db.ingest(unpack(tmp_path / "out", PHOTOS), workers=0, rescan=True).added == 0
    assert db.execute(LOOKS).fetchall() == inside
    assert db.check() == []


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_an_archive_that_is_written_again_keeps_the_ids_of_what_stays(db, tmp_path, name):
    db.ingest(archive := pack(tmp_path / name, PHOTOS), workers=0)
    db.tag([4], "kept", images=True)
    files = {"new.png": encoded(random_scene(9)), "set/0.png": PHOTOS["set/0.png"], "renamed.png": PHOTOS["set/1.png"]}
    pack(archive, files)
    assert np.array_equal(original(stored_image(db, 1), 64).rgb, random_scene(0))
    with pytest.raises(ImageError, match="is not in its archive"):
        original(stored_image(db, 3), 64)
    report = db.ingest(archive, workers=0)
    assert (report.added, report.unchanged, report.moved, report.missing) == (1, 1, 1, 2)
    assert np.array_equal(original(stored_image(db, 1), 64).rgb, random_scene(0))
    assert db.image_id(f"{archive}!/renamed.png") == 2
    pruned = db.prune()
    assert (pruned, list(pruned.kept)) == ([f"{archive}!/set/2.png"], [f"{archive}!/set/3.png"])


def test_a_named_archive_that_is_gone_is_pruned_only_by_name(db, tmp_path):
    db.ingest(archive := pack(tmp_path / "a.zip", PHOTOS), workers=0)
    archive.unlink()
    assert db.ingest(archive, workers=0).missing == 4
    assert db.prune() == []
    assert len(db.prune(archive)) == 4


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_an_archive_that_is_cut_short_marks_nothing_as_missing(db, tmp_path, name):
    db.ingest(archive := pack(tmp_path / name, PHOTOS), workers=0)
    whole = archive.read_bytes()
    header = tarfile.open(archive).getmembers()[2].offset if name == "a.tar" else len(whole) // 2  # noqa: SIM115
    for damaged in (whole[:header], whole[:header] + b"x" * 600 + whole[header + 600 : -30]):
        archive.write_bytes(damaged)
        report = db.ingest(archive, workers=0)
        assert "damaged or incomplete" in report.errors[str(archive)]
        assert (report.missing, db.prune(archive)) == (0, [])
    archive.write_bytes(whole)
    assert db.ingest(archive, workers=0).unchanged == 4
    assert one(db, "SELECT count(*) FROM ingest_errors") == 0


def test_a_folder_of_shards_is_opened_and_a_backup_among_photos_is_not(db, tmp_path):
    for number, (name, content) in enumerate(PHOTOS.items()):
        pack(tmp_path / "shards" / f"train-{number:03}.tar", {name: content})
    assert db.ingest(str(tmp_path / "shards" / "train-{000..001}.tar"), workers=0).added == 2
    assert db.ingest(tmp_path / "shards", workers=0).added == 2
    (tmp_path / "shards" / "train-003.tar").unlink()
    save(random_scene(7), tmp_path / "shards" / "preview.png")
    pack(tmp_path / "shards" / "backup.zip", PHOTOS)
    report = db.ingest(tmp_path / "shards", workers=0)
    assert (report.added, report.unchanged, report.missing) == (1, 3, 1)
    assert report.skipped_suffixes == {"archives (name them to look inside)": 1}
    assert len(db.prune()) == 1


def test_a_part_of_an_archive_can_be_named_or_excluded(db, tmp_path):
    archive = pack(tmp_path / "a.zip", PHOTOS | {"other/x.png": encoded(random_scene(8))})
    assert db.ingest(f"{archive}!/set/0.png", workers=0).added == 1
    assert db.ingest(f"{archive}!/s*/[12].png", workers=0).added == 2
    assert db.ingest(f"{archive}!/other/", workers=0).added == 1
    assert db.ingest(archive, exclude="3.png", workers=0).added == 0
    assert db.ingest(archive, workers=0).skipped_suffixes == {"excluded": 1}
    with pytest.raises(ArgumentError, match="is not in its archive"):
        db.ingest(f"{archive}!/absent.png")


def test_a_sample_of_a_shard_brings_its_class_and_its_caption(db, tmp_path):
    def shard(caption):
        files = {}
        for number, content in enumerate(PHOTOS.values()):
            facts = json.dumps({"url": f"https://example.org/{number}.jpg?token=hush"}).replace("/", "\\/")
            files |= {f"{number}.png": content, f"{number}.cls": b"%d\n" % number, f"{number}.json": facts.encode()}
        return pack(tmp_path / "a.tar", files | {"1.txt": caption})

    assert db.ingest(shard(b"old"), workers=0).skipped == 0
    assert db.ingest(shard("café".encode()), workers=0).unchanged == 4
    rows = "SELECT image_id, cls, txt, json ->> 'url' FROM dataset_rows WHERE cls IN (0, 1) ORDER BY 1"
    assert db.execute(rows).fetchall() == [
        (1, 0, None, "https://example.org/0.jpg"),
        (2, 1, "café", "https://example.org/1.jpg"),
    ]


def test_a_member_past_a_limit_is_refused_without_being_unpacked(db, tmp_path, monkeypatch):
    monkeypatch.setattr("regionsql.ingest.fetching.SMALL", 10**6)
    monkeypatch.setattr("regionsql.ingest.jobs.SMALL", 10**6)
    monkeypatch.setattr(spans, "MOST_HELD", 10**7)
    padding = bytes(4 * 10**7)
    files = {
        "zeros.jpg": padding,
        "huge.pgm": b"P5 20000 20000 255\n" + padding,
        "long.webp": encoded(bands((1, 2, 3)), "WEBP") + padding,
    }
    archive = pack(tmp_path / "a.zip", files | PHOTOS)
    db.ingest(f"{archive}!/set", workers=0)
    tracemalloc.start()
    errors = db.ingest(archive, workers=0).errors
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ["is not a JPEG" in errors[f"{archive}!/zeros.jpg"], peak < 10**7] == [True, True]
    assert "20,000 × 20,000 pixels, over the limit" in errors[f"{archive}!/huge.pgm"]
    assert "over the limit of 10,000,000 bytes" in errors[f"{archive}!/long.webp"]


def test_a_damaged_or_locked_member_costs_itself_alone(db, tmp_path):
    content = bytearray(packed("stored.zip", PHOTOS))
    content[200] ^= 1
    content[content.rindex(b"PK\1\2") + 8] |= 1
    (tmp_path / "a.zip").write_bytes(content)
    report = db.ingest(tmp_path / "a.zip", workers=0)
    assert report.added == 2
    assert [reason.split()[1] for reason in report.errors.values()] == ["damaged", "encrypted"]


def test_names_are_as_their_makers_meant_them_and_lead_nowhere(db, tmp_path):
    a, b, c, _ = PHOTOS.values()
    content = packed("a.zip", {"cafXX.png": a, "win\\b.png": b, "../../up.png": c}).replace(b"XX", "é".encode())
    (tmp_path / "a.zip").write_bytes(content)
    db.ingest(tmp_path / "a.zip", workers=0)
    assert column(db, "SELECT split_part(path, '!/', 2) FROM images") == ["café.png", "win/b.png", "up.png"]
    folder = db.export(tmp_path / "out", "SELECT image_id FROM images", format="copies")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {"café.png": a, "b.png": b, "up.png": c}
    with pytest.raises(ArgumentError, match="export copies"):
        db.export(tmp_path / "links", "SELECT image_id FROM images", format="links")


@pytest.mark.parametrize(
    ("name", "driver", "file", "is_large"),
    [
        ("a.zip", "GTiff", "a.tif", False),
        ("a.zip", "GTiff", "a.tif", True),
        ("a.tar.gz", "PNG", "a.png", True),
        ("stored.zip", "ENVI", "a.dat", True),
        ("a.tar", "EHdr", "a.bil", True),
        ("a.tar", "HFA", "a.img", True),
    ],
)
def test_a_raster_has_its_side_files_with_it(db, tmp_path, request, name, driver, file, is_large):
    options = {"GTiff": {"profile": "BASELINE", "tfw": True}, "PNG": {"worldfile": True}}.get(driver, {})
    (folder := tmp_path / "plain").mkdir()
    geotiff(folder / file, lake(), driver=driver, **options)
    files = {each.name: each.read_bytes() for each in folder.iterdir()}
    if is_large:
        request.getfixturevalue("all_are_large")
    assert db.ingest([folder, pack(tmp_path / name, files)], workers=0, rescan=True).added == 2
    db.execute("UPDATE images SET crs = NULL, transform = NULL WHERE contains(path, '!')")
    assert db.ingest(tmp_path / name, workers=0, rescan=True).updated == 1
    plain, member = column(db, "SELECT list((crs, transform, side_hash) ORDER BY tile_x) FROM images GROUP BY path")
    assert (member, member[1][0]) == (plain, "EPSG:32631")
    assert np.array_equal(original(stored_image(db, 4), 512).rgb, lake()[:, 512:])
    copies = db.export(tmp_path / "out", "SELECT 3 AS image_id", format="copies")
    assert {each.name: each.read_bytes() for each in copies.iterdir()} == files


def test_masks_and_objects_are_paired_with_members(db, tmp_path):
    for name in PHOTOS:
        save(np.tri(48, 64, dtype=np.uint8), tmp_path / "masks" / name.removeprefix("set/"))
    assert db.ingest(pack(tmp_path / "a.zip", PHOTOS), masks=tmp_path / "masks", workers=0).regions == 8
    assert db.add_objects(tmp_path / "masks", workers=0).added == 4
    folder = db.export(tmp_path / "yolo", layer="masks", format="yolo")
    assert sorted(file.read_bytes() for file in (folder / "images").iterdir()) == sorted(PHOTOS.values())
    assert len(list(db.export(tmp_path / "cut", "FROM objects", format="cutouts").iterdir())) == 4


def test_a_copy_in_an_archive_is_never_kept_in_place_of_a_plain_one(db, photo_library, tmp_path):
    photo = sorted(photo_library.with_name("photos").iterdir())[0]
    db.ingest(photo, workers=0)
    smaller = encoded(original(stored_image(db, 1), 400).rgb, "JPEG", quality=80)
    db.ingest(archive := pack(tmp_path / "a.zip", {photo.name: photo.read_bytes(), "small.jpg": smaller}), workers=0)
    assert db.near_duplicates().to_arrow_table()["image_id"].to_pylist() == [1, 3, 2]
    pack(archive, {"small.jpg": smaller})
    assert db.near_duplicates().to_arrow_table()["image_id"].to_pylist() == [1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_spans_read_as_slices_do(seed, monkeypatch):
    for name, value in {"_BLOCK": 16, "_LONGEST_RUN": 4, "_BLOCKS_KEPT": 8, "_PIECE": 32, "_PIECES_KEPT": 3}.items():
        monkeypatch.setattr(spans, name, value)
    random = np.random.default_rng(seed)
    content = random.bytes(1000)
    for read in (spans.Blocks(spans.sliced(content), 1000), spans.Replayed(lambda: io.BytesIO(content))):
        for start, length in random.integers(0, [1000, 100], (300, 2)).tolist():
            length = min(length, 1000 - start)
            assert read(start, length) == content[start : start + length]


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_takeout_is_read_as_it_comes_also_where_it_parts_a_photo_from_its_date(db, tmp_path, suffix):
    a, b, c, _ = PHOTOS.values()
    home, date = "Takeout/Google Photos/Trip", takeout().encode()
    first = pack(tmp_path / f"t-1.{suffix}", {f"{home}/a.png": a, f"{home}/b.png": b, f"{home}/a.png.json": date})
    second = pack(tmp_path / f"t-2.{suffix}", {f"{home}/b.png.supplemental-metadata.json": date, f"{home}/c.png": c})
    for sources in ([first, second], first):
        db.ingest(sources, workers=0)
        assert column(db, "SELECT year(taken_at) FROM images ORDER BY image_id") == [2017, 2017, None]
    folder = db.export(tmp_path / "out", "SELECT 1 AS image_id", format="copies")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {"a.png": a, "a.png.json": date}


def test_an_archive_is_gone_through_once_however_many_of_its_members_are_named(db, tmp_path, monkeypatch):
    archive, opened, all_inside = pack(tmp_path / "a.zip", PHOTOS), [], VirtualFile.all_inside
    monkeypatch.setattr(VirtualFile, "all_inside", lambda *args: opened.append(args) or all_inside(*args))
    report = db.ingest([f"{archive}!/{name}" for name in (*PHOTOS, "absent.png")], workers=0)
    assert (report.added, list(report.errors), len(opened)) == (4, [f"{archive}!/absent.png"], 1)
