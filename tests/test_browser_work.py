"""Finding, viewing, refining and keeping, in the page."""

import json
import shutil

import pytest
from browsing import click, drop, like, regions, shows
from helpers import BLUE, GREEN, RED, bands, column, encoded, save, serving
from PIL import ExifTags, Image
from playwright.sync_api import expect
from test_rasters import geotiff, lake

import regionsql
from regionsql import Text

LONG = "a very long name that goes on for far more than the width of any card, take {}.png"


@pytest.fixture
def shoot(db, toy, tmp_path):
    """Two folders with a name in common, a dated photo, a missing one and a copy; embedded."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:05:01 12:00:00"
    save(bands(BLUE, GREEN), tmp_path / "in" / "may" / "one.png", exif=exif.tobytes())
    save(bands(GREEN, RED), tmp_path / "in" / "june" / "one.png")
    shutil.copy(save(bands(RED, BLUE), tmp_path / "in" / LONG.format(1)), tmp_path / "in" / LONG.format(2))
    db.ingest(tmp_path / "in", workers=0)
    db.embed()
    db.execute("UPDATE images SET missing = contains(path, 'june')")
    return db


@pytest.fixture
def own_page(context, shoot):
    shoot.close()
    with serving(shoot.path) as url:
        (page := context.new_page()).goto(url)
        expect(page.locator(".card")).to_have_count(4)
        yield page


def type_in(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def download(page, form):
    with page.expect_download() as arrival:
        page.get_by_label("Download").select_option(form)
    return arrival.value.path().read_text("utf-8-sig")


def test_the_box_takes_colours_and_names_and_says_how_to_get_words(page, library):
    type_in(page, "Search", "navy")
    shows(page, regions(library.similar_regions("navy", 40)))
    click(page, "Show more")
    shows(page, regions(library.similar_regions("navy", 80)))
    type_in(page, "Search", "MOTORCYCLE_")
    expect(page.locator(".card .name")).to_have_text(["motorcycle_left.png", "motorcycle_right.png"])
    type_in(page, "Search", "a horse")
    expect(page.locator(".notice")).to_contain_text("regionsql embed")


def test_words_filters_names_and_copies(own_page, shoot):
    page, names = own_page, own_page.locator(".card .name")
    expect(names).to_have_text([LONG.format(1), "june/one.png (missing)", "may/one.png", LONG.format(2)])
    assert names.first.evaluate("name => name.scrollWidth <= name.clientWidth")
    click(page, "Copies", "link")
    click(page, "Select all but the first")
    click(page, "Copy paths")
    assert clipboard(page).endswith(LONG.format(2)) and names.count() == 2
    type_in(page, "Search", "grass")
    with regionsql.connect(shoot.path, read_only=True) as db:
        shows(page, regions(db.similar_regions(Text("grass"))))
    page.locator("#filters summary").click()
    page.get_by_label("One for each image").check()
    expect(names).to_have_count(4)
    page.get_by_label("Missing files").select_option("hide")
    expect(names).to_have_count(3)
    page.get_by_label("Taken from").fill("2020-05-01")
    click(page, "Browse", "link")
    expect(page.locator("main h1")).to_contain_text("Click a region")
    expect(names).to_have_text(["one.png"])
    click(page, "Clear")
    type_in(page, "Folder", "JUNE")
    expect(names).to_have_text(["one.png (missing)"])
    click(page, "Clear")
    click(page, "Compose", "link")
    click(page, "Add words")
    expect(page.locator(".sql pre")).to_contain_text("phrase('person')")


def test_tagging_and_downloads(own_page, shoot):
    page = own_page
    type_in(page, "Search", "blue")
    page.locator(".card:has(.distance) [type=checkbox]").first.check()
    type_in(page, "Tag name", "<sky>")
    expect(page.locator("#keep")).to_contain_text("1 tag added")
    click(page, "Select all")
    assert len(rows := json.loads(download(page, "json"))) == download(page, "gallery").count("<figure") == 8
    assert download(page, "csv").splitlines()[0] == ",".join(rows[0]) == "region_id,image_id,path,distance"
    page.locator("#filters summary").click()
    type_in(page, "Tagged", "<sky>")
    expect(page.locator(".card")).to_have_count(1)
    with regionsql.connect(shoot.path, read_only=True) as db:
        assert column(db, "SELECT region_id FROM region_tags") == [rows[0]["region_id"]]


def test_the_large_view(own_page, tmp_path):
    page, viewer = own_page, own_page.locator("#viewer")
    click(page, "View june/one.png")
    expect(viewer).to_contain_text("The file is missing")
    page.keyboard.press("ArrowRight")
    expect(viewer).to_contain_text("2020-05-01")
    expect(viewer.locator("button.region", has_text="50% · grass")).to_have_count(1)
    click(page, "Copy path")
    assert clipboard(page) == str(tmp_path / "in" / "may" / "one.png")
    before = viewer.locator(".stage").bounding_box()["width"]
    click(page, "Zoom in")
    assert viewer.locator(".stage").bounding_box()["width"] == pytest.approx(1.5 * before, abs=2)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="View june/one.png")).to_be_focused()


def test_a_raster_is_shown_whole(context, db, tmp_path):
    db.ingest(geotiff(tmp_path / "a.tif", lake()), workers=0)
    db.close()
    with serving(db.path) as url:
        (page := context.new_page()).goto(f"{url}#find?q=blue")
        page.locator(".card button").first.click()
        page.wait_for_function("() => document.querySelector('.stage > img')?.naturalWidth === 1024")
        stage, found = (page.locator(each).bounding_box() for each in (".stage", ".current .matched"))
        assert (found["x"] - stage["x"]) / stage["width"] == pytest.approx(600 / 1024, abs=0.01)
        page.keyboard.press("Escape")
        page.locator(".card [type=checkbox]").first.check()
        assert len(json.loads(download(page, "geojson"))["features"]) == 1


def test_a_small_region_of_a_raster(context, db, tmp_path):
    pixels = bands(GREEN, size=(256, 256))
    pixels[20:36, 20:36] = pixels[200:216, 200:216] = BLUE
    db.ingest(geotiff(tmp_path / "a.tif", pixels), workers=0)
    pond, other = column(db, "SELECT region_id FROM regions WHERE area < 0.01")
    db.close()
    with serving(db.path) as url:
        (page := context.new_page()).goto(f"{url}#region?id={pond}")
        expect(page.get_by_text("0.4% of a.tif")).to_be_visible()
        chips = page.locator(".legend .chip")
        expect(chips).to_have_count(5)
        colors = set(chips.evaluate_all("all => all.map(chip => getComputedStyle(chip).backgroundColor)"))
        assert len(colors - {"rgba(0, 0, 0, 0)"}) == 5
        page.locator(".card button").first.click()
        expect(page.locator("#viewer .region").first).to_have_text(f"0.4%region {other}")


def test_marks_refine_a_search(page, address, library):
    page.goto(f"{address}#region?id=9")
    shows(page, first := like(library, 9))
    page.locator(".card .like").nth(2).click()
    page.locator(".card .unlike").first.click()
    click(page, "Search again with 2 marks")
    shows(
        page,
        regions(library.similar_regions([9, first[2]], unlike=[first[0]], where=f"region_id NOT IN (9, {first[0]})")),
    )


def test_compose_takes_a_dropped_region_and_undoes(page):
    click(page, "Compose", "link")
    drop(page, encoded(bands(RED, BLUE)))
    page.locator("#panel .picture").click(position={"x": 30, "y": 30})
    expect(page.locator("main h1")).to_contain_text("this part")
    click(page, "Add to composition")
    expect(page.locator(".part .sample .matched")).to_have_count(1)
    expect(page.locator(".card .name").first).to_have_text("c-flag.png")
    click(page, "Undo")
    expect(page.locator(".part")).to_have_count(2)


def test_stop(page, address):
    page.goto(f"{address}#sql?sql=SELECT sum(hash(range)) FROM range(1000000000000)")
    click(page, "Stop")
    expect(page.get_by_role("alert")).to_contain_text("You stopped this search")
