"""The page keeps what the user has done, says what is wrong, and works by keyboard and on a phone."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from browsing import click, drop, like, shows
from helpers import BLUE, GREEN, bands, encoded, save, serving
from playwright.sync_api import expect

import regionsql


def test_sql_keeps_its_text_and_caret_and_shows_where_a_mistake_is(page):
    click(page, "SQL", "link")
    editor = page.get_by_role("textbox", name="SQL")
    editor.fill("SELECT\n1,\n2\nFRM a b")
    click(page, "Run")
    expect(page.locator(".notice pre")).to_have_text(re.compile(r"LINE 4: FRM a b\n +\^"))
    editor.fill(text := "SELECT 1234567.89::DOUBLE")
    click(page, "Try again")
    expect(page.locator("td")).to_have_text("1234567.89")
    editor.press("Home"), editor.press("ArrowRight"), editor.press("Control+Enter")
    expect(editor).to_be_focused()
    click(page, "How much of each colour")
    expect(page.locator("th").first).to_have_text("name")
    click(page, "Browse", "link")
    expect(editor).to_have_count(0)
    click(page, "SQL", "link")
    expect(editor).to_have_value(text)
    assert editor.evaluate("editor => editor.selectionStart") == 1


def test_bookmarks_over_restarts(context, library, photo_library):
    page = context.new_page()
    with serving(library.path) as url:
        page.goto(f"{url}#region?id=9")
        shows(page, like(library, 9, 3))
        bookmark, port = page.url, str(urlsplit(url).port)
    for path, text in ((library.path, "Regions like this part of"), (photo_library, "belongs to another library")):
        with serving(path, "--port", port) as url:
            page.goto(url)
            expect(page.locator(".card").first).to_be_visible()
            page.goto(bookmark)
            expect(page.locator("main")).to_contain_text(text)


def test_back_returns_to_the_same_place(page):
    page.locator(".picture").last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    assert place > 100
    page.locator(".picture").last.click()
    expect(page.locator("main h1")).to_contain_text("Regions like this part of")
    expect(page.locator(".legend")).to_contain_text("distance")
    page.go_back()
    page.wait_for_function(
        f"() => document.querySelector('main h1').textContent.startsWith('Click') && scrollY === {place}"
    )


def test_regions_join_the_open_composition_up_to_six(page):
    click(page, "Compose", "link")
    for count in range(3, 8):
        page.locator("main[aria-busy=false] .card:has(.badge) .picture").first.click()
        click(page, "Add to composition")
        if count < 7:
            expect(page.locator(".part")).to_have_count(count)
    expect(page.locator("#panel")).to_contain_text("at most 6 parts")


def test_views_remember_and_the_address_says_so(page, context):
    click(page, "Colours", "link")
    page.get_by_label("Share 1").fill("10")
    expect(page.get_by_label("Share 1")).to_have_attribute("aria-valuetext", "25%")
    drop(page, encoded(bands(GREEN, BLUE)))
    expect(page.locator("#panel .picture")).to_be_visible()
    click(page, "Compose", "link")
    click(page, "Remove B")
    assert page.evaluate("document.querySelector('#panel').contains(document.activeElement)")
    click(page, "Colours", "link")
    expect(page.get_by_label("Share 1")).to_have_value("10")
    click(page, "Image", "link")
    expect(page.locator("#panel .picture")).to_be_visible()
    click(page, "Compose", "link")
    (other := context.new_page()).goto(page.url)
    expect(other.locator(".part")).to_have_count(1)


def test_absent_still_means_nowhere(page):
    click(page, "Compose", "link")
    click(page, "Add a colour")
    page.get_by_label("Presence of C").select_option("absent")
    click(page, "Add a relation")
    page.get_by_label("Box C.").press("ArrowDown")
    expect(page.locator("#panel")).to_contain_text("C may be nowhere")
    expect(page.locator("main[aria-busy=false] .sql pre")).to_contain_text("WHERE absent1.image_id = r1.image_id)")
    assert "BETWEEN" not in page.locator(".sql pre").text_content()


def test_a_drop_waits_for_a_lock_and_the_counts_follow_an_ingest(context, photo_library, tmp_path):
    with serving(path := shutil.copy(photo_library, tmp_path / "a.duckdb")) as url:
        (page := context.new_page()).goto(url, wait_until="networkidle")
        expect(page.locator("#library")).to_contain_text("16 images")
        with regionsql.connect(path) as db:
            drop(page, encoded(bands(GREEN, BLUE)))
            expect(page.get_by_role("alert")).to_contain_text("being updated")
            db.ingest(save(bands(BLUE), tmp_path / "new.png"), workers=0)
        expect(page.locator("main h1")).to_have_text("Scenes like your image")
        expect(page.locator("#library")).to_contain_text("17 images")


def test_a_dropped_folder(page, context, tmp_path):
    files = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    session = context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": files})
    expect(page.get_by_role("alert")).to_contain_text("That is a folder")


def test_a_scene_shows_only_its_good_pairs(page, address):
    page.goto(f"{address}#scene?id=1")
    expect(page.locator("main h1")).to_have_text("Scenes like a-meadow.png")
    lake, red = (page.locator(".card", has_text=name) for name in ("b-lake.png", "onerror"))
    expect(lake.locator(".paired").first).to_have_css("stroke-width", "2.5px")
    assert (lake.locator(".badge").count(), red.locator(".badge").count()) == (2, 0)
    for slider in page.get_by_role("slider").all():
        slider.fill("0")
    expect(page.locator("main")).to_contain_text("Raise at least one slider")


@pytest.mark.parametrize(
    ("view", "answer"), [("region?id=9", ".card"), ("compose", ".card"), ("sql?sql=nonsense", ".notice p")]
)
def test_on_a_phone_the_answer_is_in_view(page, address, view, answer):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{address}#{view}")
    page.reload()
    expect(page.locator(answer).first).to_be_in_viewport(ratio=0.3)
    expect(page.locator(".frame a, .frame .pointing:visible")).to_have_count(0)


def test_by_keyboard(page):
    alt_left = (
        "each => each.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowLeft', altKey: true, cancelable: true}))"
    )
    assert page.locator(".picture").first.evaluate(alt_left), "it is left to the browser"
    page.locator(".picture").last.focus()
    for _ in range(50):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate("document.activeElement.getBoundingClientRect().top") >= 54
    drop(page, encoded(bands(GREEN, BLUE)))
    expect(page.locator("#panel .picture")).to_be_visible()
    page.get_by_role("button", name="Box by keyboard").press("Enter")
    for key in ("ArrowDown", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("main h1")).to_contain_text("this part")
    assert "0.25%2C0.3%2C0.8%2C0.8" in page.url


def test_the_focus_stays_on_next(context, crowd_file):
    with serving(crowd_file) as url:
        (page := context.new_page()).goto(url)
        page.get_by_role("button", name="Next").first.press("Enter")
        expect(page.locator("main")).to_contain_text("Page 2")
        expect(page.get_by_role("button", name="Next").first).to_be_focused()
