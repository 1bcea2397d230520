"""Sparing a command the work that it does not need. This changes the whole process, so the API does none of it."""

import atexit
import gc
import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_from_arrow() -> None:
    """Arrow imports pandas for its first array, and does not try again if that fails. No command has a data frame."""
    import pyarrow as pa

    sys.meta_path.insert(0, _NoPandas)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(_NoPandas)


def collect_garbage_seldom() -> None:
    """Imports make many objects and no garbage. Python would search them again and again, and once more as it ends."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
