"""Tags as keywords in side files, and side files beside copies. exiftool reads what is written."""

import os
import stat
from difflib import SequenceMatcher

import pyarrow as pa
import pytest
from helpers import cli, encoded, one, random_scene
from side_files import (
    DARKTABLE,
    DIGIKAM,
    LIGHTROOM,
    RDF,
    by_name,
    counts,
    ingest,
    keyworded,
    photo,
    tags_in,
    takeout,
    write,
    xmp,
)
from test_photo_formats import dng

import regionsql
from regionsql.metadata.facts import Facts, levels
from regionsql.metadata.keywording import with_keywords
from regionsql.metadata.packet import Packet
from regionsql.metadata.xmp import facts_of_xmp

SUBJECT, HIERARCHY = "XMP-dc:Subject", "XMP-lr:HierarchicalSubject"


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "photos").mkdir()
    return made


def tagged(db, source, tag="new"):
    ingest(db, source)
    db.tag("FROM images", tag, images=True)


def state(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def only_grew(old, new):
    lines = SequenceMatcher(None, old.split(), new.split(), autojunk=False)
    return {kind for kind, *_ in lines.get_opcodes()} == {"equal", "insert"}


def test_a_side_file_keeps_all_that_it_holds(db, folder):
    texts = {"a.xmp": LIGHTROOM, "b.jpg.xmp": DARKTABLE, "C.JPG.XMP": DIGIKAM}
    for seed, (name, text) in enumerate(texts.items()):
        photo(folder / f"{name[0].lower()}.jpg", seed)
        write(folder / name, text).chmod(0o440)
    tagged(db, folder, "R&D <ü>")
    db.tag("FROM regions", "Places|Bern")
    before, old = state(folder), {name: tags_in(folder / name) for name in texts}
    db.export(folder, format="xmp")
    after, new = state(folder), {name: tags_in(folder / name) for name in texts}
    assert {name for name in after if after[name] != before.get(name)} == set(texts)
    for name in texts:
        assert only_grew(before[name][0], after[name][0])
        assert stat.S_IMODE((folder / name).stat().st_mode) == 0o440
        assert {*new[name][SUBJECT]} == {*old[name].get(SUBJECT, ()), "R&D <ü>", "Places", "Bern"}
        assert new[name][HIERARCHY][-2:] == ["Places|Bern", "R&D <ü>"]
        others = {
            key: value for key, value in old[name].items() if key not in (SUBJECT, HIERARCHY, "XMP-digiKam:TagsList")
        }
        assert others == {key: new[name][key] for key in others} != {}
    assert new["C.JPG.XMP"]["XMP-digiKam:TagsList"][-2:] == ["Places/Bern", "R&D <ü>"]
    assert new["C.JPG.XMP"][HIERARCHY][0] == "People|Marie"

    db.tag("FROM images WHERE image_id = 1", "LAKE", images=True)
    db.export(folder, format="xmp")
    assert state(folder) == after
    assert counts(ingest(db, folder)) == {"updated": 3}
    assert by_name(db)["b.jpg"] == ["animals", "fox", "Places", "Bern", "R&D <ü>"]


@pytest.mark.parametrize(
    "content",
    [
        ('<?xpacket begin="\ufeff"?>' + keyworded("old")).replace("\n", "\r\n").encode("utf-16"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>' + keyworded("old")).encode("latin-1"),
        keyworded("old").replace("rdf:", "r:").replace(":rdf", ":r").replace("dc:", "d:").replace(":dc", ":d").encode(),
        xmp("dc:format='a>b' dc:subject='old' xmp:Rating='3'").encode(),
        xmp("", "<dc:subject>old</dc:subject>").encode(),
        xmp("", "<dc:subject><rdf:Bag/></dc:subject>").encode(),
        xmp("", "<dc:subject/>").encode(),
        f'<rdf:RDF {RDF}><rdf:Description rdf:about=""/></rdf:RDF>'.encode(),
        f"<rdf:RDF {RDF}/>".encode(),
    ],
    ids=range(9),
)
def test_any_shape_of_side_file(content, tmp_path):
    old, new = facts_of_xmp(Packet(content)), with_keywords(content, [("東京",)], Facts)
    assert facts_of_xmp(Packet(new)) == old._replace(keywords=(*(old.keywords or ()), ("東京",)))
    assert tags_in(write(tmp_path / "a.xmp", new))[SUBJECT] == [*levels(old.keywords or ()), "東京"]


def test_a_new_side_file_hides_nothing(db, folder):
    file = photo(folder / "a.jpg", xmp=LIGHTROOM.encode())
    photo(folder / "has.jpg", 1, xmp=keyworded("New").encode())
    photo(folder / "bare.jpg", 2, xmp=keyworded("embedded").encode())
    write(folder / "bare.jpg.xmp", xmp('xmp:Rating="1"'))
    tagged(db, folder)
    db.export(folder, format="xmp")
    tags = tags_in(folder / "a.jpg.xmp")
    assert (tags[SUBJECT], tags[HIERARCHY]) == (["Places", "Schweiz", "Lake", "new"], ["Places|Schweiz|Lake", "new"])
    assert [tags[name] for name in ("XMP-xmp:Rating", "XMP-dc:Creator", "XMP-dc:Description")] == [
        4,
        ["Ana Ruiz", "Bo Li"],
        "Boats & <b>swans",
    ]
    assert tags_in(folder / "bare.jpg.xmp")[SUBJECT] == ["embedded", "new"]
    assert not (folder / "has.jpg.xmp").exists()
    # Lightroom goes on writing into the JPEG.
    photo(file, xmp=keyworded("later", rating=5).encode())
    ingest(db, folder)
    assert by_name(db, "(xmp.keywords, xmp.rating)")["a.jpg"] == (["later", "Places", "Schweiz", "Lake", "new"], 5)


def test_each_tool_finds_a_raw_files_and_its_jpeg_has_its_own(db, folder):
    for name in ("a.NEF", "b.NEF", "c.dng"):
        write(folder / name, dng())
    photo(folder / "a.jpg")
    write(folder / "b.xmp", keyworded("old"))
    ingest(db, folder)
    db.export(folder, "SELECT image_id, path[-3:] AS tag FROM images", format="xmp")
    written = {file.name: tags_in(file)[SUBJECT] for file in folder.glob("*.xmp")}
    assert written == {
        "a.xmp": ["NEF"],
        "a.NEF.xmp": ["NEF"],
        "a.jpg.xmp": ["jpg"],
        "b.xmp": ["old", "NEF"],
        "c.dng.xmp": ["dng"],
    }
    write(folder / "a.xmp", keyworded("from Lightroom"))
    ingest(db, folder)
    assert by_name(db)["a.NEF"] == ["from Lightroom"]


def test_what_is_refused_holds_up_no_other_photo(db, folder, tmp_path):
    files = [photo(folder / f"{name}.jpg", seed) for seed, name in enumerate("abcdefg")]
    photo(tmp_path / "outside" / "h.jpg", 9)
    tagged(db, [folder, tmp_path / "outside"])
    write(folder / "a.jpg.xmp", LIGHTROOM[:900])
    (folder / "b.jpg.xmp").symlink_to(files[1])
    os.link(files[2], folder / "c.jpg.xmp")
    (folder / "e.jpg.xmp").symlink_to(write(tmp_path / "kept.xmp", keyworded("old")))
    os.link(write(tmp_path / "backup.xmp", keyworded("old")), folder / "f.jpg.xmp")
    photo(files[3], 20)
    before = state(folder)
    causes = "5 of 8 photos.*a.jpg.xmp is not valid XML.*b.jpg.xmp is a link.*c.jpg.xmp.*d.jpg: has changed.*h.jpg is not a file in"
    with pytest.raises(regionsql.RegionSQLError, match=causes):
        db.export(folder, format="xmp")
    assert {name for name, now in state(folder).items() if now != before.get(name)} == {
        f"{each}.jpg.xmp" for each in "efg"
    }
    assert (folder / "e.jpg.xmp").is_symlink() and tags_in(tmp_path / "kept.xmp")[SUBJECT] == ["old", "new"]
    assert (tmp_path / "backup.xmp").read_text() == keyworded("old")


def test_a_full_disk_leaves_the_old_file(db, folder, monkeypatch):
    write(photo(folder / "a.jpg").with_suffix(".xmp"), LIGHTROOM)
    tagged(db, folder)
    before = state(folder)

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(regionsql.RegionSQLError, match="No space left"):
        db.export(folder, format="xmp")
    assert (state(folder), len(list(folder.iterdir()))) == (before, 2)


def test_another_folder_is_laid_out_as_the_photos_are(folder, tmp_path):
    write(photo(folder / "x" / "a.jpg").with_suffix(".xmp"), keyworded("old"))
    photo(folder / "y" / "a.jpg", 1)
    photo(folder / "y" / "untagged.jpg", 2)
    with regionsql.connect(path := tmp_path / "a.duckdb") as db:
        ingest(db, folder)
        with pytest.raises(regionsql.ArgumentError, match="has a tag"):
            db.export(tmp_path / "out", format="xmp")
        db.tag([1, 2], "new", images=True)
    before = state(folder)
    assert cli("export", path, tmp_path / "out", "--format", "xmp").returncode == 0
    with regionsql.connect(path) as db:
        db.export(tmp_path / "out", "SELECT region_id, ['more'] AS tag FROM regions WHERE image_id = 1", format="xmp")
        db.export(tmp_path / "chosen", format="xmp", where="image_id = 2")
    written = {name: tags_in(tmp_path / "out" / name)[SUBJECT] for name in state(tmp_path / "out")}
    assert (written, state(folder)) == ({"x/a.xmp": ["old", "new", "more"], "y/a.jpg.xmp": ["new"]}, before)
    assert list(state(tmp_path / "chosen")) == ["y/a.jpg.xmp"]


def test_a_blobs_name_stays_in_the_folder(db, tmp_path):
    content = encoded(random_scene(0), "JPEG", xmp=keyworded("old").encode())
    tagged(db, pa.table({"name": ["../a.jpg", "s3://b/c.jpg"], "content": [content] * 2}))
    out = db.export(tmp_path / "out", format="xmp")
    assert sorted(state(out)) == ["%2E%2E/a.jpg.xmp", "s3%3A/b/c.jpg.xmp"]
    assert tags_in(out / "s3%3A/b/c.jpg.xmp")[SUBJECT] == ["old", "new"]


@pytest.mark.parametrize("form", ["copies", "links"])
def test_side_files_go_along(db, folder, tmp_path, form):
    for seed, name in enumerate(("1/a.jpg", "1/a.png", "2/a.jpg", "3/a.webp", "3/b(1).jpg", "4/b(1).jpg")):
        photo(folder / name, seed)
    for name in ("1/a.xmp", "2/a.xmp", "2/a.jpg.xmp", "2/a_01.jpg.xmp"):
        write(folder / name, keyworded(name))
    for seconds, name in enumerate(("2/a.jpg.supplemental-metadata.json", "3/b.jpg(1).json", "4/b.jpg(1).json"), 1):
        write(folder / name, takeout(seconds))
    ingest(db, folder)
    out = db.export(tmp_path / "out", "FROM images", format=form)
    assert sorted(state(out)) == [
        "a-3.jpg", "a-3.jpg.json", "a-3.jpg.xmp", "a-3.xmp", "a-3_01.jpg.xmp", "a-4.webp", "a.jpg", "a.png", "a.xmp",
        "b(1)-6.jpg", "b(1)-6.jpg.json", "b(1).jpg", "b(1).jpg.json",
    ]  # fmt: skip
    with regionsql.connect(tmp_path / "again.duckdb") as again:
        ingest(again, out)
        said = "SELECT list((content_hash, xmp, taken_at) ORDER BY content_hash) FROM images"
        assert one(again, said) == one(db, said)
