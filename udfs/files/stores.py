"""Asking a store, through fsspec. A file that is not there is a FileNotFoundError, and any other fault an ImageError.

Functions take an address, with its secrets, and no error holds those.
"""

import errno
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from ..errors import ArgumentError, ImageError, RegionSQLError, one_line
from .addresses import lacks_secrets, public, scrubbed
from .paths import is_web, origin_of
from .retries import Unanswered, retried
from .spans import NoRanges

Answer = TypeVar("Answer")

# As many requests as may be under way at once.
CONNECTIONS = 32
# So many small answers may wait behind one that is slow to come.
ANSWERS_AHEAD = 10_000
# s3fs turns a store's throttling and its own faults into these.
_PASSING = (errno.EBUSY, errno.EIO, errno.EAGAIN, getattr(errno, "EREMOTEIO", errno.EIO))
_SIGN_AGAIN = "If it was signed, ingest it again by a whole URL, since no secret is stored"


class Refused(ImageError):
    def __init__(self, reason: str, lasting: bool = False) -> None:
        super().__init__(reason, lasting)


class Status(NamedTuple):
    size: int
    modified_ns: int
    # It has no spaces, and changes whenever the bytes do.
    checksum: str
    is_folder: bool = False
    # A server may answer any name with a web page.
    is_page: bool = False


def _options(scheme: str, conf: dict[str, Any]) -> dict[str, Any]:
    """Beneath the user's own."""
    theirs = conf.get(scheme) or conf.get("s3" if scheme == "s3a" else "http" if scheme == "https" else scheme, {})
    if scheme in ("s3", "s3a"):
        tuning = {"max_pool_connections": CONNECTIONS, "retries": {"mode": "standard", "total_max_attempts": 3}}
        return theirs | {"config_kwargs": tuning | theirs.get("config_kwargs", {})}
    if scheme in ("http", "https"):  # It then reads ~/.netrc, and the variables for a proxy.
        return theirs | {"client_kwargs": {"trust_env": True} | theirs.get("client_kwargs", {})}
    return theirs


@lru_cache(64)
def _file_system(origin: str) -> Any:
    import fsspec

    scheme = origin.partition("://")[0].lower()
    options = _options(scheme, fsspec.config.conf) | {"use_listings_cache": False, "skip_instance_cache": True}
    try:
        if is_web(origin):
            from .web import Web

            return Web(**options)
        system = fsspec.url_to_fs(origin, **options)[0]
    except ImportError as error:
        advice = "install regionsql[remote]" if scheme in ("s3", "s3a", "http", "https") else one_line(error)
        raise ArgumentError(f"{scheme}:// needs a further package: {advice}") from None
    except ValueError as error:
        raise ArgumentError(f"cannot read {public(origin)}: {scrubbed(one_line(error))}") from None
    if scheme in ("s3", "s3a"):
        system.retries = 1  # Or its tries would multiply those of botocore, and ours.
    return system


def forget_connections() -> None:
    _file_system.cache_clear()


def _fault(error: Exception, address: str) -> Exception:
    cause, kinds = scrubbed(one_line(error)), {kind.__name__ for kind in type(error).__mro__}
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, cause if is_web(address) else "is not in its store")
    if isinstance(error, PermissionError):
        return Refused(f"{cause}. {_SIGN_AGAIN}" if is_web(address) else f"its store refuses: {cause}")
    # By name, since no store's package is imported here.
    if "NoCredentialsError" in kinds:
        return ImageError(
            "there are no keys for S3: set them as for AWS, or FSSPEC_S3_ANON=true if it is public", False
        )
    if any("Timeout" in kind for kind in kinds):
        return Unanswered("its store did not answer in time", is_silent=True)
    if kinds & {"ConnectionError", "HTTPClientError", "ClientConnectionError"}:
        return Unanswered("its store cannot be reached", is_silent=True)
    if kinds & {"IncompleteReadError", "ClientPayloadError", "ResponseParserError"}:
        return Unanswered("its store broke off")
    if getattr(error, "errno", None) in _PASSING:
        return Unanswered(f"its store answers: {cause}")
    return ImageError(f"its store failed, with {type(error).__name__}: {cause}", lasting=False)


def _ask(address: str, request: Callable[[Any], Answer]) -> Answer:
    if lacks_secrets(address):
        raise ImageError("a part of its URL may be a secret, and was not stored: ingest it again by the whole", False)
    origin = origin_of(address) or ""

    def once() -> Answer:
        try:
            return request(_file_system("http://" if is_web(origin) else origin))
        except (RegionSQLError, NoRanges, MemoryError):
            raise
        except Exception as error:  # Each store's package has errors of its own.
            raise _fault(error, address) from None

    return retried(origin, once)


def _status(info: dict[str, Any]) -> Status:
    """Stores differ in what they call these."""
    fields = {name.lower().replace("_", ""): value for name, value in info.items()}
    time = next(filter(None, map(fields.get, ("lastmodified", "mtime", "updated", "created"))), 0)
    modified_ns = (
        round(1e6 * (time.timestamp() if isinstance(time, datetime) else time)) * 1000 if _is_time(time) else 0
    )
    checksum = next(filter(None, map(fields.get, ("etag", "blobid", "sha", "checksum"))), modified_ns or time)
    is_folder = fields["type"] == "directory"
    word = "".join(str(checksum).replace('"', "").split())
    return Status(fields.get("size") or 0, modified_ns, word, is_folder, bool(fields.get("ispage")))


def _is_time(value: object) -> bool:
    return isinstance(value, datetime | int | float)


def status(address: str) -> Status:
    return _status(_ask(address, lambda system: system.info(address)))


def read(address: str, start: int, length: int) -> bytes:
    """It is short only at the file's end. It may raise NoRanges."""
    return _ask(address, lambda system: system.cat_file(address, start=start, end=start + length)) if length else b""


def read_whole(address: str) -> bytes:
    return _ask(address, lambda system: system.cat_file(address))


def files_under(address: str) -> dict[str, Status]:
    """By their names from that folder. A listing that fails on any page fails whole."""

    def find(system: Any) -> dict[str, Status]:
        start = system._strip_protocol(address).rstrip("/") + "/"
        found = system.find(address, detail=True).items()
        return {
            name.removeprefix(start): _status(info)
            for name, info in sorted(found)
            if name.startswith(start) and info["type"] == "file" and not name.endswith("/")
        }

    return _ask(address, find)


def names_in(address: str) -> list[str]:
    """Of the files that lie directly in a folder."""
    found = _ask(address, lambda system: system.ls(address, detail=True))
    return sorted(each["name"].rpartition("/")[2] for each in found if each["type"] == "file")


def links_on(address: str) -> list[str]:
    """The web has no listings, but a server may have an index page for each folder."""
    return _ask(address, lambda system: system.links(address))
