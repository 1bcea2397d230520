"""The manual's code runs, its links lead somewhere, and it names all that is public."""

import re
import runpy
import shlex
import shutil

import pytest
import stand_in_data
import typer
from helpers import BLUE, GREEN, ROOT, bands
from test_rasters import geotiff

import regionsql
from regionsql.cli import app
from regionsql.connection import Connection

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# These wait for a person, and have tests of their own.
INTERACTIVE = ("serve", "shell")
# test_models.py runs these.
NEEDS_MODEL = r"phrase|shows\(|meaning|Text\(|embed|text:|--text"


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.fixture
def demo_folder(photo_library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photo_library.parent / "photos", "photos")
    geotiff(tmp_path / "survey.tif", bands(BLUE, GREEN, size=(600, 600)))
    (scene := tmp_path / "nc" / "pyspatialml" / "datasets").mkdir(parents=True)
    stand_in_data.land_cover(scene)
    with regionsql.connect("demo.duckdb") as db:
        db.ingest("photos", workers=0)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if re.search("```(sql|python)|^regionsql ", page.read_text("utf-8"), re.M)
        and page.stem not in ("meaning", "objects")
    ],
    ids=lambda p: p.name,
)
def test_the_code_runs(page, demo_folder):
    run_page(page, leaving=NEEDS_MODEL)


def run_page(page, leaving=None):
    names = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if leaving and re.search(leaving, code):
            continue
        if language == "python":
            exec(code, names)
        elif language == "sql":
            with regionsql.connect("demo.duckdb", read_only=True) as db:
                assert db.execute(code).fetchall() or "ingest_errors" in code, code
        elif language == "sh":
            for program, *arguments in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
                if program == "regionsql" and arguments[0] not in INTERACTIVE and "~" not in arguments[-1]:
                    assert not app(arguments, standalone_mode=False), arguments


def test_the_reference_is_current(photos):
    script = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
    assert text("api.md") == script["python_reference"](), "run docs/write_reference.py"
    # The results' last digits depend on the processor.
    written = re.sub(r"\n<!-- result -->\n(\|.*\n)+", "", text("sql.md"))
    assert written == script["reference"](photos, with_results=False), "run docs/write_reference.py"


def test_every_command_and_option_is_documented():
    page = text("command-line.md")
    for name, command in typer.main.get_command(app).commands.items():
        assert f"\n## {name}\n" in page
        for option in command.params:
            spellings = [each for each in option.opts + option.secondary_opts if each.startswith("-")]
            assert not spellings or any(each in page for each in spellings), (name, spellings)


def test_the_whole_api_is_documented():
    names = [
        *regionsql.__all__,
        *(name for name in dir(regionsql.Library) if not hasattr(Connection, name) and name[0] != "_"),
    ]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", text("python.md"))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
