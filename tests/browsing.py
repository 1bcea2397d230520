"""What the tests of the page share."""

import os
import shutil

import pytest
from helpers import BLUE, GREEN, RED, bands, save, serving
from playwright.sync_api import expect, sync_playwright

import regionsql

# A first search compiles kernels.
WAIT_MS = 90_000
TAG = "<img src=x onerror=document.title=1>.png"
expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="module")
def library(photo_library, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    for name, colors in {
        "a-meadow.png": (BLUE, GREEN),
        "b-lake.png": (GREEN, BLUE),
        "c-flag.png": (BLUE, GREEN, RED),
        TAG: (RED,),
    }.items():
        save(bands(*colors), folder / name)
    with regionsql.connect(folder / "a.duckdb") as db:
        db.ingest([folder / "a-meadow.png", folder, photo_library.parent / "photos"], workers=0)
    with regionsql.connect(folder / "a.duckdb", read_only=True) as db:
        yield db


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture(scope="module")
def address(library):
    with serving(library.path) as url:
        yield url


@pytest.fixture
def context(browser):
    with browser.new_context(
        viewport={"width": 1300, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    ) as made:
        made.set_default_timeout(WAIT_MS)
        faults = []
        made.on("weberror", lambda fault: faults.append(fault.error))
        made.on(
            "request",
            lambda request: (
                request.url.startswith(("data:", "blob:", "http://127.0.0.1:")) or faults.append(request.url)
            ),
        )
        yield made
    assert faults == []


@pytest.fixture
def page(context, address):
    (page := context.new_page()).goto(address)
    expect(page.locator(".card")).to_have_count(20)
    return page


def shows(page, ids, attribute="regions"):
    """Wait until the first cards are these."""
    script = f"ids => ids.every((id, n) => document.querySelectorAll('.card')[n]?.dataset.{attribute} === id)"
    page.wait_for_function(script, arg=[str(each) for each in ids], timeout=WAIT_MS)


def regions(results):
    return [row.region_id for row in results]


def like(library, region_id, k=40, **options):
    """As the page gives them, without the query itself."""
    return regions(library.similar_regions(region_id, k, where=f"region_id != {region_id}", **options))


def drop(page, content):
    script = "bytes => { const data = new DataTransfer(); data.items.add(new File([new Uint8Array(bytes)], 'a.png')); return data; }"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, list(content))})


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
