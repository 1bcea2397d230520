"""Running a query so that Ctrl-C stops it."""

from concurrent.futures import ThreadPoolExecutor, wait

import regionsql


def execute(db: "regionsql.Library", sql: str) -> "regionsql.Library":
    """In a thread: DuckDB notices no signal while the calling thread is itself inside a long task."""
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(db.execute, sql)
        try:
            return running.result()
        except KeyboardInterrupt:
            while not running.done():
                db.interrupt()
                wait([running], timeout=0.05)
            raise
