"""The page in real headless Chromium."""

from urllib.parse import urlsplit

import pytest
from browsing import TAG, drop, like, regions, shows
from helpers import BLUE, GREEN, bands, column, encoded
from playwright.sync_api import expect


def test_hover_click_slide_and_go_back(page, library):
    [grass] = column(library, "SELECT region_id FROM regions WHERE image_id = 1 AND cy > 0.5")
    picture = page.locator(".picture").first
    place = {"x": 20, "y": picture.bounding_box()["height"] - 10}
    picture.hover(position=place)
    expect(page.locator(".card .pointing").first).to_have_text(f"Region {grass} · 50%")
    expect(page.locator(".card .shades span").first).to_have_css("background-color", f"rgb{GREEN}")
    assert picture.locator(".pointed").get_attribute("d").startswith("M")

    picture.click(position=place)
    shows(page, like(library, grass))
    expect(page.locator(".card .matched").first).to_have_css("stroke", "rgb(255, 255, 255)")
    expect(page.locator(".card .split").first.locator("span")).to_have_count(4)

    page.get_by_role("slider", name="Position").fill("4")
    moved = like(library, grass, centroid=4)
    assert moved != like(library, grass)
    shows(page, moved)
    page.reload()
    shows(page, moved)
    expect(page.get_by_role("slider", name="Position")).to_have_value("4")
    page.go_back()
    shows(page, range(1, 21), "image")


def test_the_keyboard_searches(page, library):
    page.keyboard.press("Tab")
    page.locator(".picture").first.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    shows(page, like(library, 2))


def test_picked_colours(page, library):
    page.get_by_role("link", name="Colours").click()
    page.get_by_label("Colour 1", exact=True).fill("#dc1e1e")
    shows(page, regions(library.similar_regions({"#dc1e1e": 70, "#4b5d2e": 30}, 40)))
    page.get_by_label("Remove colour 2").click()
    shows(page, regions(library.similar_regions("#dc1e1e", 40)))


def test_a_dropped_image(page, library):
    content = encoded(bands(GREEN, BLUE))
    drop(page, content)
    shows(page, [row.image_id for row in library.similar_images(content)], "image")
    expect(page.locator(".card").first.locator(".badge")).to_have_text(["1", "2"])

    page.locator("#panel .picture").click(position={"x": 30, "y": 30})
    shows(page, regions(library.similar_regions(content, 10, box=(0, 0, 1, 0.5))))
    box = page.locator("#panel .picture").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 0.7 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 0.95 * box["height"])
    page.mouse.up()
    shows(page, regions(library.similar_regions(content, 10, box=(0, 0.5, 1, 1))))


def test_compose(page, library):
    page.get_by_role("link", name="Compose", exact=True).click()
    names = page.locator(".card .name")
    expect(names.first).to_have_text("a-meadow.png")
    expect(names.nth(1)).to_have_text("c-flag.png")
    page.get_by_role("button", name="Add a colour").click()
    page.get_by_label("Presence of C").select_option("absent")
    page.get_by_label("Colour of C").fill("#dc1e1e")
    expect(page.locator(".sql pre")).to_contain_text("color_share(regions.adcs, 'red')")
    expect(page.locator(".sql pre")).to_contain_text("absent1")
    assert "c-flag.png" not in names.all_text_contents()
    page.get_by_label("Relation 1", exact=True).select_option("below")
    expect(names.first).to_have_text("b-lake.png")
    page.get_by_label("Box A.").press("ArrowDown")
    expect(page.locator(".sql pre")).to_contain_text("cy - 0.25")


def test_a_region_joins_a_composition(page, address):
    page.goto(f"{address}#region?id=1")
    page.get_by_role("button", name="Add to composition").click()
    expect(page.locator(".sql pre")).to_contain_text("region_dist(regions, region(1), area := 0.0")


def test_sql_is_shown_edited_and_run(page, address, library):
    page.goto(f"{address}#region?id=9")
    expect(page.locator(".sql pre")).to_contain_text("region(9)")
    page.locator(".sql summary").click()
    page.get_by_role("link", name="Edit and run").click()
    editor = page.get_by_role("textbox", name="SQL")
    editor.fill(editor.input_value().replace("LIMIT 40", "LIMIT 3"))
    editor.press("Control+Enter")
    expect(page.locator(".card")).to_have_count(3)
    shows(page, like(library, 9, 3))
    for sql, selector, text in [
        ("SELECT count(*) AS n, '<b>' AS t FROM images", "td", ["20", "<b>"]),
        ("SELECT image_id FROM images WHERE false", ".notice h1", ["No rows"]),
        ("SELECT region(999)", "[role=alert] p", ["no region has the id 999"]),
    ]:
        editor.fill(sql)
        page.get_by_role("button", name="Run").click()
        expect(page.locator(selector)).to_have_text(text)


def test_a_name_like_a_tag_shows_as_text(page):
    expect(page.get_by_text(TAG)).to_be_visible()
    assert (page.locator("img[src=x]").count(), page.title()) == (0, "Browse · regionsql")


@pytest.mark.parametrize(
    "view",
    [
        "browse?seed=3",
        "region?id=9",
        "scene?id=5",
        "colors",
        "upload",
        "compose",
        "copies",
        "find?q=red",
        "sql",
        "nonsense",
    ],
)
def test_a_narrow_window_needs_no_sideways_scroll(page, address, view):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{address}#{view}")
    page.reload()
    expect(page.locator("main[aria-busy=false] h1").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_bookmark_from_an_earlier_run_works(page, address, library):
    page.goto(f"http://{urlsplit(address).netloc}/old-token/#region?id=9")
    page.wait_for_url(lambda url: url.startswith(f"{address}#region"))
    shows(page, like(library, 9, 5))
