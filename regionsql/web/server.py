"""The routes, and running them on this machine's loopback address."""

import asyncio
import html
import os
import secrets
import socket
import tempfile
import threading
import time
import webbrowser
from collections.abc import Awaitable, Callable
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

from ..db.errors import Locked
from ..errors import ArgumentError, LibraryError, RegionSQLError, one_line
from . import sandbox
from .api import Api
from .guard import Guard
from .uploads import MAX_UPLOAD_MB

DEFAULT_PORT = 8642
MAX_REQUEST_MB = 1
# A first search may have kernels to compile, or a model to load.
MAX_SECONDS = 120.0
Work = Callable[[Request, bytes], Any]
_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class TooLarge(ArgumentError):
    pass


class _PageFiles(StaticFiles):
    """Starlette would ask the system for a file's type, and Windows' registry often calls a script plain text."""

    def file_response(self, full_path: str | os.PathLike[str], *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        response.headers["Content-Type"] = _TYPES.get(Path(full_path).suffix, "application/octet-stream")
        return response


async def _body(request: Request, megabytes: int) -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    async for chunk in request.stream():
        body += chunk
        if max(len(body), declared) > megabytes * 10**6:
            raise TooLarge(f"this is over the limit of {megabytes} MB")
    return bytes(body)


async def _while_wanted(request: Request, work: Work, body: bytes) -> Any:
    """Once the client has left or the time is up, interrupt whatever `work` does with the library."""
    request.state.cursors, request.state.stop = [], threading.Event()
    running, deadline = asyncio.ensure_future(run_in_threadpool(work, request, body)), time.monotonic() + MAX_SECONDS
    while not (await asyncio.wait([running], timeout=0.1))[0]:
        if time.monotonic() > deadline or await request.is_disconnected():
            request.state.stop.set()
            for cursor in list(request.state.cursors):
                cursor.interrupt()
    if request.state.stop.is_set() and running.exception():
        raise ArgumentError(f"the search was stopped at the time limit of {MAX_SECONDS:g} seconds")
    return running.result()


def _refusal(error: Exception) -> Response:
    """`error` is for the user to read. The page goes by the other keys."""
    reply: dict[str, Any] = {"error": one_line(error)}
    if isinstance(error, Locked):
        reply["code"] = "locked"
    if isinstance(error, sandbox.Mistake) and error.place:
        reply["place"] = error.place
    return JSONResponse(reply, 413 if isinstance(error, TooLarge) else 503 if isinstance(error, LibraryError) else 400)


def _endpoint(work: Work, megabytes: int = MAX_REQUEST_MB) -> Callable[[Request], Awaitable[Response]]:
    """Run `work` off the event loop, and turn a mistake into its one line."""

    async def endpoint(request: Request) -> Response:
        try:
            result = await _while_wanted(request, work, await _body(request, megabytes))
        except (RegionSQLError, duckdb.Error) as error:
            return _refusal(error)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, ClientDisconnect):
            return JSONResponse({"error": "this address does not describe a search"}, 400)
        return result if isinstance(result, Response) else JSONResponse(result)

    return endpoint


def application(api: Api, port: int, token: str) -> Guard:
    routes = [
        Route("/api/info", _endpoint(api.info)),
        Route("/api/details/{id:int}", _endpoint(api.details)),
        *(
            Route(f"/api/{work.__name__}", _endpoint(work), methods=["POST"])
            for work in (api.search, api.sql, api.download, api.tag)
        ),
        Route("/api/upload", _endpoint(api.upload, MAX_UPLOAD_MB), methods=["POST"]),
        Route("/image/{id:int}", _endpoint(api.image)),
        Route("/surface/{id:int}", _endpoint(api.surface)),
        Mount("/", _PageFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), port, token)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return socket.create_server(("127.0.0.1", 0))
        raise ArgumentError(f"cannot listen on port {port}: {one_line(error)}") from None


def serve(path: Path, port: int | None = None, browser: bool = True, read_only: bool = False) -> None:
    """Print the address, and serve until interrupted."""
    api = Api(path.expanduser().absolute(), read_only)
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
