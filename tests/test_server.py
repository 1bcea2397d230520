"""Each guard of `regionsql serve`, against a server and files that the tests make."""

import asyncio
import http.client
import http.server
import json
import os
import shutil
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from helpers import cli, encoded, random_scene, scenes, serving, stock_shell
from starlette.requests import Request
from test_formats import unpacked

import regionsql
from regionsql.web import sandbox, searches, server
from regionsql.web.api import Api
from regionsql.web.uploads import MAX_UPLOAD_MB


@pytest.fixture(scope="module")
def address(photo_library):
    with serving(photo_library) as url:
        yield url


def call(address, path, body=None, headers=None):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.hostname, url.port, timeout=120)
    payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection.request(
        "GET" if body is None else "POST", path if path.startswith("/") else url.path + path, payload, headers or {}
    )
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response.status, json.loads(content) if "json" in response.headers.get("content-type", "") else content


def test_it_listens_on_loopback_alone(address):
    port = urlsplit(address).port
    sockets = [
        each for child in psutil.Process().children() for each in child.net_connections() if each.status == "LISTEN"
    ]
    assert [each.laddr.ip for each in sockets if each.laddr.port == port] == ["127.0.0.1"]


def test_the_pages_files_keep_their_types_whatever_the_system_says(photo_library, tmp_path, monkeypatch):
    types = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
    registry = f"import mimetypes\nfor suffix in {list(types)}: mimetypes.add_type('text/plain', suffix)"
    (tmp_path / "sitecustomize.py").write_text(registry)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    static = Path(server.__file__).with_name("static")
    files = {file.relative_to(static).as_posix(): types[file.suffix] for file in static.rglob("*.*")}
    with serving(photo_library) as address:
        for name, wanted in (files | {"": "text/html"}).items():
            with build_opener(ProxyHandler({})).open(address + name) as response:
                assert response.headers.get_content_type() == wanted, name


@pytest.mark.parametrize("path", ["", "app.js", "api/info", "image/1"])
def test_the_token_host_and_origin_are_checked(address, path):
    own = f"http://{urlsplit(address).netloc}"
    assert call(address, path)[0] == call(address, path, headers={"Origin": own})[0] == 200
    for prefix in ("/", "/guess/", urlsplit(address).path[:-2] + "/"):
        status, content = call(address, prefix + path)
        assert status == 403 and urlsplit(address).path.encode() not in content
    for headers in (
        {"Host": "rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert call(address, path, headers=headers)[0] == 403


def test_images_are_served_by_id_alone(address, photo_library):
    assert call(address, "image/1")[1].startswith(b"\xff\xd8")
    assert call(address, "image/999") == (400, {"error": "no image has the id 999"})
    for path in (
        f"image/{photo_library.parent}/photos/coffee.png",
        "../server.py",
        "%2e%2e/server.py",
        "image/1/../../../server.py",
    ):
        assert call(address, path)[0] == 404


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM regions",
        "CREATE TEMP TABLE t AS SELECT 1",
        "SELECT 1; DELETE FROM regions",
        "COPY regions TO '{folder}/out.csv'",
        "ATTACH '{folder}/new.duckdb'",
        "EXPLAIN ANALYZE COPY regions TO '{folder}/out.csv'",
        "SET enable_external_access = true",
        "INSTALL '{folder}/secret.csv'",
        "LOAD '{folder}/secret.csv'",
        "FROM read_text('{folder}/secret.csv')",
        "FROM '{folder}/secret.csv'",
        "FROM glob('{folder}/*')",
        "FROM query('FROM read_csv(''{folder}/secret.csv'')')",
        "FROM sqlite_scan('{folder}/secret.csv', 't')",
        "FROM enable_logging(storage := 'file', storage_path := '{folder}/log.csv')",
        "SELECT segment('{folder}/000.png')",
        "SELECT adcs_of('{folder}/000.png')",
        "SELECT graph_of('{folder}/000.png')",
        "SELECT _rq_kernel_region_of(encode('{folder}/000.png'), true, '{{}}', [0, 0, 1, 1])",
        "FROM request",
    ],
)
def test_sql_reaches_nothing_but_the_library(address, tmp_path, sql):
    (tmp_path / "secret.csv").write_text("word\nswordfish\n")
    before = {*scenes(tmp_path, 1), tmp_path / "secret.csv"}
    status, reply = call(address, "api/sql", {"sql": sql.format(folder=tmp_path)})
    assert status == 400 and "swordfish" not in reply["error"] and "syntax" not in reply["error"]
    assert set(tmp_path.iterdir()) == before


def test_sql_cannot_reach_the_network(address):
    class Counter(http.server.BaseHTTPRequestHandler):
        def handle(self):
            visits.append(self.client_address)

    visits = []
    with http.server.HTTPServer(("127.0.0.1", 0), Counter) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        status, _ = call(address, "api/sql", {"sql": f"FROM read_csv('http://127.0.0.1:{mock.server_port}/a.csv')"})
        mock.shutdown()
    assert (status, visits) == (400, [])


def test_sql_has_a_row_limit(address):
    for count, more in ((sandbox.MAX_ROWS, False), (10**12, True)):
        table = call(address, "api/sql", {"sql": f"SELECT repeat('x', 5000) FROM range({count})"})[1]["table"]
        assert (len(table["rows"]), len(table["rows"][0][0]), table["more"]) == (
            sandbox.MAX_ROWS,
            sandbox.MAX_CELL + 1,
            more,
        )


@pytest.mark.parametrize(
    ("limit", "value", "sql", "message"),
    [
        ("MAX_SECONDS", 2, "SELECT sum(hash(range)) FROM range(1000000000000)", "time limit"),
        ("MAX_MEMORY_MB", 400, "SELECT len(list(range)) FROM range(100000000)", "(?i)memory"),
        ("MAX_MEMORY_MB", 400, "SELECT md5(repeat('x', 900000000))", "(?i)memory"),
    ],
)
def test_sql_has_a_time_and_a_memory_limit(photo_library, monkeypatch, limit, value, sql, message):
    monkeypatch.setattr(sandbox, limit, value)
    with pytest.raises(regionsql.ArgumentError, match=message):
        sandbox.run_sql(photo_library, sql)


def test_uploads_have_a_limit_and_must_be_images(address):
    assert call(address, "api/upload", b"x", {"Content-Length": str(MAX_UPLOAD_MB * 10**6 + 1)})[0] == 413
    assert call(address, "api/upload", b"<html>") == (400, {"error": "this file is a web page, not an image"})
    assert call(address, "api/upload", encoded(random_scene(1)).ljust(MAX_UPLOAD_MB * 10**6))[0] == 200


@pytest.mark.parametrize(
    "ask",
    [
        [],
        {"view": "x"},
        {"view": "region", "id": "1 OR 1"},
        {"view": "colors", "colors": [["'); --", 1]]},
        {"view": "upload", "upload": "x"},
        {"view": "compose", "parts": 3},
    ],
)
def test_a_bad_search_gets_a_message(address, ask):
    status, reply = call(address, "api/search", ask)
    assert status == 400 and reply["error"]


def test_the_sql_shown_gives_the_same_rows_in_the_stock_shell(address, photo_library):
    upload = call(address, "api/upload", (photo_library.parent / "photos" / "coffee.png").read_bytes())[1]
    parts = [
        {"name": "A", "color": "#cc3322", "box": [0, 0, 1, 1], "placed": True},
        {"name": "B", "region": 3},
        {"name": "C", "color": "#00ff00", "absent": True},
    ]
    for ask in [
        {"view": "browse", "seed": 5},
        {"view": "region", "id": 30, "weights": {"color": 3, "area": 0}},
        {"view": "colors", "colors": [["#cc3322", 70], ["#ffffff", 30]]},
        {"view": "scene", "id": 13, "weights": {"layout": 2}},
        {"view": "compose", "parts": parts, "relations": [["A", "touches", "B"]]},
        {"view": "upload", **upload},
        {"view": "upload", "label": 1, **upload},
        {"view": "upload", "box": [0.1, 0.1, 0.5, 0.5], **upload},
    ]:
        reply = call(address, "api/search", ask)[1]
        shown = [
            card["region_ids"][0] if len(card.get("region_ids", [])) == 1 else card["image_id"]
            for card in reply["cards"]
        ]
        assert shown and shown == [int(row[0]) for row in stock_shell(photo_library, reply["sql"])], ask
        for card in reply["cards"]:
            assert sum(card.get("cues", {}).values()) == pytest.approx(
                card["distance"] if "cues" in card else 0, abs=1e-6
            )


def test_an_idle_server_lets_an_ingest_in_and_never_writes(photo_library, tmp_path):
    library = shutil.copy(photo_library, tmp_path / "a.duckdb")
    ask = {"view": "scene", "id": 1}
    with serving(library) as url:
        assert [len(call(url, "api/search", ask)[1]["cards"]) for _ in range(2)] == [15, 15]
        assert library.read_bytes() == photo_library.read_bytes()
        assert cli("ingest", library, *scenes(tmp_path / "in", 2)).returncode == 0
        assert len(call(url, "api/search", ask)[1]["cards"]) + 1 == call(url, "api/info")[1]["images"] == 18
        with regionsql.connect(library):
            status, reply = call(url, "api/info")
        assert (status, reply["code"]) == (503, "locked") and "locked" in reply["error"]


def test_a_bad_library_or_port_gets_one_line(address, photo_library, tmp_path):
    assert "no library at" in cli("serve", tmp_path / "absent.duckdb").stderr
    assert "cannot listen on port" in cli("serve", photo_library, "--port", str(urlsplit(address).port)).stderr


@pytest.mark.parametrize("has_left", [True, False])
def test_a_search_ends_when_its_client_leaves_or_its_time_is_up(photo_library, tmp_path, monkeypatch, has_left):
    started, ended = threading.Event(), threading.Event()

    def endless(db, *_):
        started.set()
        try:
            db.execute("SELECT sum(n) FROM range(1000000000000) t(n)").fetchall()
        finally:
            ended.set()

    async def request():
        messages = iter([{"type": "http.request", "body": b"{}"}])

        async def receive():
            return next(messages, None) or ({"type": "http.disconnect"} if has_left else await asyncio.Future())

        scope = {"type": "http", "method": "POST", "headers": [], "state": {}}
        await server._endpoint(Api(library).search)(Request(scope, receive))

    library = Path(shutil.copy(photo_library, tmp_path))
    monkeypatch.setattr(server, "MAX_SECONDS", 999 if has_left else 1)
    monkeypatch.setattr(searches, "answer", endless)
    asyncio.run(asyncio.wait_for(request(), 60))
    assert started.is_set() and ended.is_set()


def test_sql_ends_when_it_is_stopped(photo_library):
    (stop := threading.Event()).set()
    with pytest.raises(regionsql.ArgumentError, match=r"was stopped$"):
        sandbox.run_sql(photo_library, "SELECT sum(hash(range)) FROM range(1000000000000)", stop)


def test_the_one_write_is_guarded(photo_library, tmp_path):
    library, as_json = shutil.copy(photo_library, tmp_path / "a.duckdb"), {"Content-Type": "application/json"}
    hostile = "x'); DELETE FROM images; --"
    with serving(library) as url, serving(library, "--port", "0", "--read-only") as closed:
        ask = {
            "library": call(url, "api/info")[1]["library"],
            "tag": hostile,
            "cards": [{"image_id": 1, "region_ids": [2]}],
        }
        refused = [
            call(url, "/guess/api/tag", ask, as_json),
            call(url, "api/tag", ask, as_json | {"Origin": "http://other.example"}),
            call(url, "api/tag", ask, as_json | {"Host": "rebound.example"}),
            call(url, "api/tag", ask, {"Content-Type": "text/plain"}),
            call(closed, "api/tag", ask, as_json),
            call(url, "api/tag", ask | {"library": "another"}, as_json),
            call(url, "api/sql", {"sql": "INSERT INTO region_tags VALUES (1, 2, 'x')"}),
        ]
        assert [status for status, _ in refused] == [403, 403, 403, 405, 405, 400, 400]
        assert library.read_bytes() == photo_library.read_bytes() and not call(closed, "api/info")[1]["mayTag"]
    with serving(library) as url:
        partly_wrong = ask | {"cards": [*ask["cards"], {"image_id": 999}]}
        assert "999" in call(url, "api/tag", partly_wrong, as_json)[1]["error"]
        assert call(url, "api/tag", ask, as_json) == (200, {"count": 1})
        assert len(call(url, "api/search", {"view": "browse", "filters": {"tag": hostile}})[1]["cards"]) == 1
    assert stock_shell(library, "SELECT count(*), (SELECT count(*) FROM images) FROM region_tags") == [["1", "16"]]


def test_a_library_of_format_1_is_served_and_tagged(tmp_path):
    with serving(unpacked(1, tmp_path)) as url:
        ask = {"library": call(url, "api/info")[1]["library"], "tag": "old", "cards": [{"image_id": 1}]}
        search = {"view": "region", "id": 3, "filters": {"tag": "old"}}
        assert call(url, "api/details/1")[1]["tags"] == call(url, "api/search", search)[1]["cards"] == []
        assert call(url, "api/tag", ask, {"Content-Type": "application/json"}) == (200, {"count": 1})
        assert len(call(url, "api/search", search)[1]["cards"]) == 2
