"""The kernel decorators: the one place that sets numba's options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from .kernel_cache import announce_compiling, cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# These let sums vectorise, and keep NaN and infinity.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code for later runs."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, so that it needs no reference counts."""
    return _compile(function, _nrt=False)


def strict_kernel(function: Function) -> Function:
    """A lean kernel that rounds as it is written, and so alike in every caller."""
    return _compile(function, set(), _nrt=False)


def _compile(function: Function, fast_math: set[str] = FAST_MATH, **options: bool) -> Function:
    # Unless it is inlined, a kernel's callee has two copies that round differently: a run that
    # compiles would call one, and a run that loads the cache the other.
    compiled = numba.njit(function, nogil=True, fastmath=fast_math, error_model="numpy", forceinline=True, **options)
    if folder := cache_folder():
        # numba reads the setting here only, so the host program's own kernels are untouched.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


class _QuickCache(FunctionCache):
    """numba's own first imports all that compiling would need, SciPy's BLAS too. Machine code needs only the runtime."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Announcer(event.Listener):
    def on_start(self, happened: event.Event) -> None:
        if str(happened.data["dispatcher"].py_func.__module__).startswith("regionsql."):
            announce_compiling()

    def on_end(self, happened: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
