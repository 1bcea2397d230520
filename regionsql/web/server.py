"""The routes, and running them on this machine's loopback address."""

import asyncio
import html
import json
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from .. import Library, weights
from ..errors import ArgumentError, LibraryError, RegionSQLError, one_line
from ..sealed import Access
from ..storage.settings import stored_settings
from ..udfs.functions import RELATIONS
from . import sandbox, scenes, searches
from .guard import Guard
from .uploads import MAX_UPLOAD_MB, Uploads

DEFAULT_PORT = 8642
MAX_REQUEST_MB = 1


class TooLarge(ArgumentError):
    pass


async def _body(request: Request, megabytes: int) -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    async for chunk in request.stream():
        body += chunk
        if max(len(body), declared) > megabytes * 10**6:
            raise TooLarge(f"this is over the limit of {megabytes} MB")
    return bytes(body)


async def _while_wanted(request: Request, work: Callable[[Request, bytes], Any], body: bytes) -> Any:
    """Once the client has left, interrupt whatever `work` does with the library."""
    request.state.cursors = []
    running = asyncio.ensure_future(run_in_threadpool(work, request, body))
    while not (await asyncio.wait([running], timeout=0.1))[0]:
        if await request.is_disconnected():
            for cursor in list(request.state.cursors):
                cursor.interrupt()
    return running.result()


def _endpoint(
    work: Callable[[Request, bytes], Any], megabytes: int = MAX_REQUEST_MB
) -> Callable[[Request], Awaitable[Response]]:
    """Run `work` off the event loop, and turn a mistake into its one line."""

    async def endpoint(request: Request) -> Response:
        try:
            result = await _while_wanted(request, work, await _body(request, megabytes))
        except (RegionSQLError, duckdb.Error) as error:
            status = 413 if isinstance(error, TooLarge) else 503 if isinstance(error, LibraryError) else 400
            return JSONResponse({"error": one_line(error)}, status)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, ClientDisconnect):
            return JSONResponse({"error": "this address does not describe a search"}, 400)
        return result if isinstance(result, Response) else JSONResponse(result)

    return endpoint


class Api:
    def __init__(self, path: Path) -> None:
        self.access, self.uploads = Access(path), Uploads()

    def info(self, _: Request, __: bytes) -> Any:
        with self.access.library() as db:
            facts = db.info()
        regions, images = (
            {name: weight for name, weight in weights(table).items() if name != "meaning" or "model" in facts}
            for table in ("regions", "images")
        )
        return {
            "name": self.access.path.name,
            "images": facts["images"],
            "regions": facts["regions"],
            "weights": {name: weight.default for name, weight in regions.items()},
            "lookWeights": {name: weight.default * weight.is_look for name, weight in regions.items()},
            "graphWeights": {name: weight.default for name, weight in images.items()},
            "titles": {name: weight.title.capitalize() for name, weight in (images | regions).items()},
            "relations": RELATIONS,
            "uploadMegabytes": MAX_UPLOAD_MB,
        }

    @contextmanager
    def _library_for(self, request: Request) -> Iterator[Library]:
        with self.access.library() as db:
            request.state.cursors.append(db)
            try:
                yield db
            finally:
                request.state.cursors.remove(db)

    def search(self, request: Request, body: bytes) -> Any:
        with self._library_for(request) as db:
            return searches.answer(db, self.uploads, json.loads(body))

    def sql(self, _: Request, body: bytes) -> Any:
        table = sandbox.run_sql(self.access.path, str(json.loads(body)["sql"]))
        with self.access.library() as db:
            return {"table": table, **searches.pictures_of(db, table)}

    def upload(self, _: Request, body: bytes) -> Any:
        with self.access.library() as db:
            settings = stored_settings(db)
        return {"upload": self.uploads.add(body, settings)}

    def image(self, request: Request, _: bytes) -> Response:
        with self.access.library() as db:
            row = scenes.photo_row(db, request.path_params["id"])
        return Response(
            scenes.photo_jpeg(row), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
        )

    def warm_up(self) -> None:
        """Load the kernels and the index while the user looks at the first page."""
        with suppress(RegionSQLError, duckdb.Error), self.access.library() as db:
            for (region_id,) in db.execute("SELECT region_id FROM regions LIMIT 1").fetchall() * 3:
                searches.answer(db, self.uploads, {"view": "region", "id": region_id})


def application(api: Api, port: int, token: str) -> Guard:
    routes = [
        Route("/api/info", _endpoint(api.info)),
        Route("/api/search", _endpoint(api.search), methods=["POST"]),
        Route("/api/sql", _endpoint(api.sql), methods=["POST"]),
        Route("/api/upload", _endpoint(api.upload, MAX_UPLOAD_MB), methods=["POST"]),
        Route("/image/{id:int}", _endpoint(api.image)),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), port, token)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return socket.create_server(("127.0.0.1", 0))
        raise ArgumentError(f"cannot listen on port {port}: {one_line(error)}") from None


def serve(path: Path, port: int | None = None, browser: bool = True) -> None:
    """Print the address, and serve until interrupted."""
    api = Api(path.expanduser().absolute())
    with api.access.library():  # A bad path fails here, before any address is printed.
        pass
    with _listen(port) as listener, tempfile.TemporaryDirectory(prefix="regionsql-") as private:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(18)
        address = f"http://127.0.0.1:{port}/{token}/"
        print(address, flush=True)
        threading.Thread(target=api.warm_up, daemon=True).start()
        if browser:
            # Through a private file, since other users can read a browser's command line.
            (page := Path(private, "open.html")).write_text(
                f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">'
            )
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        app = application(api, port, token)
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        uvicorn.Server(config).run([listener])
