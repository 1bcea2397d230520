"""Sparing a command the work that it does not need. This changes the whole process, so the API does none of it."""

import atexit
import gc
import sys
from importlib import import_module


class _Absent:
    """A block in which a module cannot be imported."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == self._name:
            raise ModuleNotFoundError(name)


def keep_pandas_from_arrow() -> None:
    """Arrow imports pandas for its first array, and does not try again if that fails. No command has a data frame."""
    import pyarrow as pa

    with _Absent("pandas"):
        pa.array([])


def keep_blas_from_numba() -> None:
    """To load a kernel that sums, numba imports SciPy's BLAS, only to choose how it would convolve. No kernel does."""
    with _Absent("scipy.linalg"):
        import_module("numba.np.arraymath")


def collect_garbage_seldom() -> None:
    """Imports make many objects and no garbage. Python would search them again and again, and once more as it ends."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
