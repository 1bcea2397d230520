"""Originals in a folder, and galleries."""

import pytest
from helpers import BLUE, GREEN, RED, bands, save

import regionsql


@pytest.fixture
def files(db, tmp_path):
    names = {"a/<b>.png": BLUE, "b/<B>.png": GREEN, "b/c.png": RED}
    found = [save(bands(color, RED), tmp_path / "in" / name) for name, color in names.items()]
    db.ingest(tmp_path / "in", workers=0)
    return found


@pytest.mark.parametrize("form", ["copies", "links"])
def test_each_file_arrives_once_under_its_own_name(db, files, tmp_path, form):
    folder = db.export(tmp_path / "out", "FROM regions", format=form)
    found = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_symlink() == (form == "links")}
    assert found == dict(zip(("<b>.png", "<B>-2.png", "c.png"), (file.read_bytes() for file in files), strict=True))
    files[2].unlink()
    with pytest.raises(regionsql.ImageError, match=r"c\.png: is out of reach"):
        db.export(tmp_path / "again", db.similar_images(1), format=form)
    assert not (tmp_path / "again").exists()


def test_a_gallery_stands_alone_and_keeps_text_as_text(db, files, tmp_path):
    page = db.export(tmp_path / "a.html", "SELECT *, '<script>' AS note FROM similar_regions(1, k := 4)").read_text()
    assert page.count("data:image/jpeg") == page.count("note: &lt;script&gt;") == 4
    assert "&lt;b&gt;.png" in page and str(tmp_path) not in page


def test_cut_outs_are_named_after_their_photos(db, files, tmp_path):
    folder = db.export(tmp_path / "out", "FROM regions WHERE image_id = 3", format="cutouts")
    assert [file.name for file in folder.iterdir()] == ["c-5.png"]
