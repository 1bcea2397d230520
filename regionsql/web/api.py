"""What each route answers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from .. import ArgumentError, Library, RegionSQLError, weights
from ..db.statements import scalar
from ..storage.settings import stored_settings
from ..udfs.cues import MEANING, SPECTRUM
from ..udfs.functions import RELATIONS
from ..udfs.values import Row
from . import details, keeping, sandbox, scenes, searches
from .sealed import Access
from .uploads import MAX_UPLOAD_MB, Uploads

_KEPT_AN_HOUR = {"Cache-Control": "private, max-age=3600"}


def _identity(db: Library) -> str:
    return scalar(db, "SELECT library_id FROM regionsql_library")


def _asked_of(db: Library, body: bytes) -> Row:
    """Another library's ids would stand for other pictures here."""
    if "library" in (ask := json.loads(body)) and ask["library"] != _identity(db):
        raise ArgumentError("this address belongs to another library than the one that is served here")
    return ask


class Api:
    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.access, self.uploads = Access(path), Uploads()
        self._read_only = read_only or self.access.files != path

    def info(self, _: Request, __: bytes) -> Any:
        with self.access.library() as db:
            facts, identity = db.info(), _identity(db)
            tags = scalar(db, f"SELECT list(DISTINCT tag ORDER BY tag)[:500] FROM {db.source('region_tags')}")
            is_held = {
                MEANING.name: "model" in facts,
                SPECTRUM.name: scalar(db, f"SELECT count({db.source('band_names')}) FROM images"),
            }
        regions, images = (
            {name: weight for name, weight in weights(table).items() if is_held.get(name, True)}
            for table in ("regions", "images")
        )
        return {
            "library": identity,
            "name": self.access.path.name,
            "images": facts["images"],
            "regions": facts["regions"],
            "isEmbedded": "model" in facts,
            "mayTag": not self._read_only,
            "tags": tags or [],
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
            return searches.answer(db, self.uploads, _asked_of(db, body))

    def sql(self, request: Request, body: bytes) -> Any:
        with self.access.library() as db:
            sql = str(_asked_of(db, body)["sql"])
        table = sandbox.run_sql(self.access.files, sql, request.state.stop)
        with self.access.library() as db:
            return {"table": table, **searches.pictures_of(db, table)}

    def upload(self, _: Request, body: bytes) -> Any:
        with self.access.library() as db:
            settings = stored_settings(db)
        return {"upload": self.uploads.add(body, settings)}

    def details(self, request: Request, _: bytes) -> Any:
        with self._library_for(request) as db:
            return details.details(db, request.path_params["id"])

    def download(self, request: Request, body: bytes) -> Response:
        with self._library_for(request) as db:
            return Response(keeping.download(db, _asked_of(db, body)), media_type="application/octet-stream")

    def tag(self, request: Request, body: bytes) -> Any:
        """The one write. Beyond the guard, it takes a header that no form can send, and the library's id."""
        if (
            self._read_only
            or request.headers.get("content-type") != "application/json"
            or "library" not in json.loads(body)
        ):
            cause = (
                "this server has a pattern, or was started with --read-only"
                if self._read_only
                else "only the page may tag"
            )
            return JSONResponse({"error": cause}, 405)
        with self.access.library() as db:
            ask = _asked_of(db, body)
        with self.access.tagging() as db:
            return {"count": keeping.tag(db, ask)}

    def image(self, request: Request, _: bytes) -> Response:
        with self.access.library() as db:
            row = scenes.photo_row(db, request.path_params["id"])
        return Response(
            scenes.photo_jpeg(row, "large" in request.query_params), media_type="image/jpeg", headers=_KEPT_AN_HOUR
        )

    def surface(self, request: Request, _: bytes) -> Response:
        with self._library_for(request) as db:
            return Response(details.overview(db, request.path_params["id"]), media_type="image/jpeg")

    def warm_up(self) -> None:
        """Load the kernels and the index while the user looks at the first page."""
        with suppress(RegionSQLError, duckdb.Error), self.access.library() as db:
            for (region_id,) in db.execute("SELECT region_id FROM regions LIMIT 1").fetchall() * 3:
                searches.answer(db, self.uploads, {"view": "region", "id": region_id})
