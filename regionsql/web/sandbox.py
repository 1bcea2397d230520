"""SQL typed in the page. It runs in a process of its own, which a limit can end whatever it is doing."""

import json
import math
import os
import subprocess
import sys
import threading
import time
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import psutil

from ..db.errors import Locked
from ..draw.shades import swatches_of
from ..errors import ArgumentError, RegionSQLError, one_line
from ..udfs.errors import excerpt
from ..udfs.values import MAX_PALETTE
from ..work.pool import python_command
from .sealed import open_sealed

MAX_SECONDS = 20.0
MAX_MEMORY_MB = 2000
MAX_ROWS = 500
MAX_CELL = 2000
_running = threading.Semaphore(2)


class Mistake(ArgumentError):
    """`place` is the line of the query where it lies, with a caret under it."""

    def __init__(self, cause: str, place: str | None) -> None:
        super().__init__(cause)
        self.place = place


def run_sql(library: Path | list[Path], sql: str, stop: threading.Event | None = None) -> dict[str, Any]:
    """The columns, the first MAX_ROWS rows, and whether there are more."""
    command, environment = python_command(__name__)
    request: bytes | None = json.dumps({"library": library, "sql": sql, "seconds": MAX_SECONDS}, default=str).encode()
    with (
        _running,
        psutil.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process,
    ):
        deadline = time.monotonic() + MAX_SECONDS
        try:
            while True:
                try:
                    output = process.communicate(request, timeout=0.02)[0]
                    break
                except subprocess.TimeoutExpired:
                    request = None
                if stop and stop.is_set():
                    raise ArgumentError("the query was stopped")
                if time.monotonic() > deadline:
                    raise ArgumentError(f"the query was stopped at the time limit of {MAX_SECONDS:g} seconds")
                # The pages of the saved index are shared, and are not the query's.
                if (memory := process.memory_info()).rss - getattr(memory, "shared", 0) > MAX_MEMORY_MB * 10**6:
                    raise ArgumentError(f"the query was stopped at the memory limit of {MAX_MEMORY_MB:,} MB")
        finally:
            if process.poll() is None:
                process.kill()
    reply = json.loads(output) if process.returncode == 0 else {"error": "the query ended its process"}
    if reply.get("is_locked"):
        raise Locked(reply["error"])
    if "error" in reply:
        raise Mistake(reply["error"], reply.get("place"))
    return reply


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case None | bool() | int() | float() | str():
            return value
        case Decimal():
            return float(value) if Decimal(repr(float(value))) == value else str(value)
        case bytes():
            return value.hex()
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return str(value)


def _cell(value: Any) -> Any:
    if found := swatches_of(value):
        return {"swatches": found[:MAX_PALETTE]}
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    value = _plain(value)
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) > MAX_CELL:
        return f"{text[:MAX_CELL]}…"
    return text if isinstance(value, int) and abs(value) > 2**53 else value  # JavaScript would round it.


def _answer(library: Path | list[Path], sql: str) -> dict[str, Any]:
    statements = duckdb.extract_statements(sql)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise ArgumentError("this page runs one SELECT at a time, and cannot change the library")
    with open_sealed(library, memory_limit=f"{MAX_MEMORY_MB // 2}MB") as db:
        db.execute("SET lock_configuration = true")
        rows = db.execute(sql).fetchmany(MAX_ROWS + 1)
        columns = [column[0] for column in db.description]
    return {
        "columns": columns,
        "rows": [list(map(_cell, row)) for row in rows[:MAX_ROWS]],
        "more": len(rows) > MAX_ROWS,
    }


def main() -> None:
    request = json.load(sys.stdin)
    # Should the server be killed, this still ends.
    timer = threading.Timer(request["seconds"] + 5, os._exit, [1])
    timer.daemon = True
    timer.start()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        files = request["library"]
        reply = _answer(list(map(Path, files)) if isinstance(files, list) else Path(files), request["sql"])
    except (duckdb.Error, RegionSQLError) as error:
        reply = {"error": one_line(error), "place": excerpt(error), "is_locked": isinstance(error, Locked)}
    with replies:
        json.dump(reply, replies)


if __name__ == "__main__":
    main()
