import gc
import os
import shutil
import signal
from collections import Counter
from unittest.mock import patch

import duckdb
import pytest
from helpers import ROOT, one
from toy_model import use_toys

import regionsql
from regionsql.cli.demo import copy_photos
from regionsql.index.chunks import Reading, count_rows
from regionsql.index.tables import Index
from regionsql.macros.registration import shadow_macros

pytest_plugins = ["browsing", "extension_shell"]
# The workers share the cores, so their idle threads of BLAS and torch must not spin.
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_THREAD_TIMEOUT="4")


def pytest_collection_finish():
    """The modules that are loaded by now, torch among them, would be searched in each collection of garbage."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, and the tests that send it would wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_permissions(tmp_path_factory):
    """What the tests allow to be fetched is not written among the user's."""
    os.environ["REGIONSQL_ALLOWED"] = str(tmp_path_factory.mktemp("allowed"))


@pytest.fixture(scope="session")
def photo_library(tmp_path_factory):
    """A library of the demo's photos, which lie in `photos` beside it. Tests only read it."""
    folder = tmp_path_factory.mktemp("library")
    copy_photos(folder / "photos")
    with regionsql.connect(folder / "photos.duckdb") as db:
        db.ingest(folder / "photos")
    # Kernels belong to an open database, so plain DuckDB gets a file of its own.
    shutil.copy(folder / "photos.duckdb", folder / "plain.duckdb")
    return folder / "photos.duckdb"


@pytest.fixture
def photos(photo_library):
    with regionsql.connect(photo_library, read_only=True) as db:
        yield db


@pytest.fixture
def plain(photo_library):
    """The same library in DuckDB alone, where the stored macros run."""
    with duckdb.connect(photo_library.with_name("plain.duckdb"), read_only=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def extension():
    """The path of its start-up script. Libraries that are opened after this run on it."""
    if not shutil.which("cc") and not os.environ.get("CI"):
        pytest.skip("the extension takes a linker")
    return regionsql.build_extension()


@pytest.fixture
def native(extension, photo_library):
    with regionsql.connect(photo_library, read_only=True) as db:
        assert one(db, "SELECT _rq_native_hex_name('#000000')") == "black"
        yield db


@pytest.fixture
def arrow(photos):
    shadow_macros(photos._connection, photos._session.layout, native=False)
    return photos


@pytest.fixture(params=["plain", "arrow", "native"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def editable(photo_library, tmp_path):
    with regionsql.connect(shutil.copy(photo_library.with_name("plain.duckdb"), tmp_path / "copy.duckdb")) as db:
        yield db


@pytest.fixture(scope="session")
def empty_file(tmp_path_factory):
    with regionsql.connect(tmp_path_factory.mktemp("empty") / "empty.duckdb") as db:
        return db.path


@pytest.fixture
def db(empty_file, tmp_path):
    """An empty library. It is a copy, which is far quicker to make, so what is remembered by its id must be forgotten."""
    with (
        patch.dict("regionsql.finding.detect._functions"),
        regionsql.connect(shutil.copy(empty_file, tmp_path / "new.duckdb")) as library,
    ):
        yield library


@pytest.fixture
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def crowd_file(photo_library, tmp_path_factory):
    """Over 6,000 regions: palettes near the photos' own colours, with duplicates, gaps in the ids and a table to join."""
    path = shutil.copy(photo_library.with_name("plain.duckdb"), tmp_path_factory.mktemp("crowd") / "crowd.duckdb")
    with regionsql.connect(path) as db:
        db.execute(
            """INSERT INTO images SELECT * EXCLUDE (n) REPLACE (image_id + 100 * n AS image_id, path || n AS path)
            FROM images, range(1, 80) t(n);
            INSERT INTO regions SELECT * EXCLUDE (n) REPLACE (
                region_id + 1000 * n AS region_id, image_id + 100 * n AS image_id, hash(region_id, n) % 1000 / 1000 AS cy,
                if(n % 10 = 0, adcs, palette([color, printf('#%06x', hash(n, region_id) % 16777216)], [100 - n, n])) AS adcs
            ) FROM regions, range(1, 80) t(n);
            CREATE TABLE tags AS SELECT region_id, nullif(n, 2) AS tag FROM regions, range(3) t(n) WHERE hash(region_id, n) % 4 = 0"""
        )
    return path


@pytest.fixture(scope="module")
def crowd(crowd_file):
    with regionsql.connect(crowd_file, read_only=True) as db:
        yield db


@pytest.fixture(params=["sweep", "blocks"])
def route(request, monkeypatch):
    """Small libraries are swept, unless told that they are large."""
    monkeypatch.setattr("regionsql.index.distance.BLOCKS_FROM", 10**9 if request.param == "sweep" else 1000)
    return request.param


@pytest.fixture
def index_work(monkeypatch):
    """How many rows the index hashes and loads, by their first field, as in "load area"."""
    done, digests, load = Counter(), Reading.digests, Index._load

    def hashing(reading, *rest):
        found = digests(reading, *rest)
        done[f"hash {reading.fields[0]}"] += count_rows(found)
        return found

    def loading(index, reading, make, wanted, sort):
        value = load(index, reading, make, wanted, sort)
        done[f"load {reading.fields[0]}"] += count_rows(wanted)
        return value

    monkeypatch.setattr(Reading, "digests", hashing)
    monkeypatch.setattr(Index, "_load", loading)
    return done


@pytest.fixture
def no_cache(monkeypatch):
    """The index cannot be saved."""
    monkeypatch.setattr("regionsql.index.saved.private_folder", lambda name: None)


@pytest.fixture
def toy(monkeypatch):
    return use_toys(monkeypatch)


@pytest.fixture(scope="session")
def mixed_file(crowd_file, tmp_path_factory):
    path = shutil.copy(crowd_file, tmp_path_factory.mktemp("mixed") / "mixed.duckdb")
    with pytest.MonkeyPatch.context() as monkeypatch, regionsql.connect(path) as db:
        use_toys(monkeypatch)
        db.embed()
        for table, name, key, step in (
            ("regions", "meaning", "region_id", 1000),
            ("images", "scene_meaning", "image_id", 100),
        ):
            noisy = f"[(x // 2 + (hash(t.{key}, i) % 41)::INT - 20)::TINYINT FOR x, i IN a.{name}.vector]"
            db.execute(
                f"""CREATE OR REPLACE TEMP TABLE made AS SELECT t.{key}, {{model: a.{name}.model, vector: {noisy}, best: 0}} AS new
                FROM {table} t JOIN {table} a ON a.{key} = t.{key} % {step} WHERE t.image_id % 7 > 0;
                UPDATE {table} t SET {name} = (SELECT new FROM made WHERE made.{key} = t.{key})"""
            )
    return path


@pytest.fixture
def mixed(mixed_file, toy, tmp_path):
    """Thousands of regions with seeded embeddings, and some images with none."""
    with regionsql.connect(shutil.copy(mixed_file, tmp_path / "mixed.duckdb")) as db:
        yield db
