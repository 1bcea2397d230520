"""fsspec's HTTP, made exact. Its own takes any fault for a missing file, and a whole file for the range that was asked."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin

import aiohttp
import yarl
from fsspec.asyn import sync_wrapper
from fsspec.implementations.http import HTTPFileSystem

from ..errors import ImageError
from .paths import TAR_SUFFIXES, name_of
from .retries import Unanswered
from .spans import MOST_HELD, NoRanges, check_held

TIMEOUT = 15.0
_LARGEST_PAGE = 2**28
_PASSING = (408, 425, 429, 500, 502, 503, 504)


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.found.append(link)


def _check(reply: aiohttp.ClientResponse) -> None:
    answer = f"its server answers {reply.status} {reply.reason}"
    if reply.status in (404, 410):
        raise FileNotFoundError(answer)
    if reply.status in (401, 403):
        raise PermissionError(answer)
    if reply.status in _PASSING:
        wait = reply.headers.get("Retry-After", "")
        raise Unanswered(answer, wait=float(wait) if wait.isdecimal() else 0)
    if reply.status >= 300:
        raise ImageError(answer, lasting=False)


async def _first_bytes(reply: aiohttp.ClientResponse, count: int) -> bytes:
    pieces, length = [], 0
    while length < count and (piece := await reply.content.read(count - length)):
        pieces.append(piece)
        length += len(piece)
    return b"".join(pieces)


def _is_recoded(reply: aiohttp.ClientResponse, url: str) -> bool:
    """Whether its length and its ranges are of other bytes than the file's."""
    return reply.headers.get("Content-Encoding", "identity") != "identity" and not _is_taken_raw(url)


def _is_taken_raw(url: str) -> bool:
    """Many servers call a .tar.gz a tar file that is encoded by gzip."""
    return name_of(url).lower().endswith(TAR_SUFFIXES)


def _described(reply: aiohttp.ClientResponse, url: str) -> dict[str, Any]:
    headers, modified = reply.headers, None
    size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
    with suppress(ValueError):
        modified = parsedate_to_datetime(headers.get("Last-Modified", ""))
    is_page = reply.content_type == "text/html"
    return {
        "size": int(size) if size.isdecimal() and not _is_recoded(reply, url) else None,
        "ETag": headers.get("ETag"),
        "LastModified": modified,
        "type": "directory" if is_page and reply.url.path.endswith("/") else "file",
        "is_page": is_page,
    }


class Web(HTTPFileSystem):
    @asynccontextmanager
    async def _reply(self, method: str, url: str, span: str | None = None) -> AsyncIterator[aiohttp.ClientResponse]:
        options = {"timeout": aiohttp.ClientTimeout(sock_connect=TIMEOUT, sock_read=TIMEOUT)} | self.kwargs
        options["auto_decompress"] = not _is_taken_raw(url)
        headers = options.pop("headers", {}) | {"Accept-Encoding": "identity"} | ({"Range": span} if span else {})
        # To spell a signed URL in another way would break its signature.
        target = yarl.URL(url, encoded=url.isascii() and " " not in url)
        try:
            async with (await self.set_session()).request(method, target, headers=headers, **options) as reply:
                yield reply
        except (aiohttp.ClientSSLError, aiohttp.ClientConnectorDNSError) as error:
            raise ImageError(f"its server cannot be reached: {error.strerror or error}", lasting=False) from None
        except aiohttp.ClientPayloadError:
            raise Unanswered("its server broke off") from None
        except aiohttp.ClientConnectionError as error:
            raise TimeoutError if isinstance(error, TimeoutError) else ConnectionError from None

    async def _info(self, url: str, **_: Any) -> dict[str, Any]:
        async with self._reply("HEAD", url) as reply:
            # A signed URL is good for GET alone, and some servers know nothing else.
            found = _described(reply, url) if reply.ok else {"size": None}
        if found["size"] is None:
            async with self._reply("GET", url, "bytes=0-0") as reply:
                if reply.status != 416:  # An empty file has no first byte.
                    _check(reply)
                found = _described(reply, url)
        if found["type"] == "file" and (found["size"] is None or not (found["ETag"] or found["LastModified"])):
            found |= await self._measured(url)
        return found

    async def _measured(self, url: str) -> dict[str, Any]:
        """Where a server tells nothing of a file, only its bytes can."""
        digest, size = hashlib.sha256(), 0
        async with self._reply("GET", url) as reply:
            _check(reply)
            async for piece in reply.content.iter_any():
                digest.update(piece)
                check_held(size := size + len(piece), "from a server that gives no length or no ETag")
        return {"size": size, "ETag": digest.hexdigest()}

    async def _cat_file(self, url: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        async with self._reply("GET", url, None if end is None else f"bytes={start}-{end - 1}") as reply:
            if reply.status == 416:
                return b""
            _check(reply)
            is_partial = reply.status == 206
            if (start and not is_partial) or (is_partial and _is_recoded(reply, url)):
                raise NoRanges
            if end is not None:
                return await _first_bytes(reply, end - (start or 0))
            why = "from a server that takes no ranges"
            check_held(reply.content_length or 0, why)
            check_held(len(content := await _first_bytes(reply, MOST_HELD + 1)), why)
            return content

    async def _links(self, folder: str) -> list[str]:
        """The names that a server's index page has directly under it. A folder's ends in a slash."""
        async with self._reply("GET", f"{folder}/") as reply:
            _check(reply)
            page, base = await _first_bytes(reply, _LARGEST_PAGE), str(reply.url)
        (parser := _Links()).feed(page.decode(errors="replace"))
        links = (urljoin(base, link).partition("#")[0] for link in parser.found if "?" not in link)
        names = {link[len(base) :] for link in links if link.startswith(base)}
        return sorted(name for name in names if name.strip("./") and "/" not in name[:-1])

    links = sync_wrapper(_links)
