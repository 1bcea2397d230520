"""Letting Ctrl-C stop DuckDB's work.

Python runs a signal's handler only between bytecodes, so not while the main thread is inside a long task of
DuckDB's. But it writes the signal's number to its wake-up socket at once, where another thread can wait for it.
The work itself stays in the caller's thread.
"""

import ctypes
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from ..udfs.errors import kernel_raised

# DuckDB forgets an interrupt that comes just before a query starts.
_REPEAT_SECONDS = 0.1
_sigaction: Any = ctypes.CDLL(None).sigaction if os.name == "posix" else lambda *_: None
# Room for any system's struct sigaction.
_Action = ctypes.c_char * 512


class _Watcher:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.connections: tuple[DuckDBPyConnection, ...] = ()
        self.pressed = False
        self.displaced = -1  # The host program's own wake-up socket, such as asyncio's.
        self._heard, self.wakeup = socket.socketpair()
        self._heard.setblocking(False)
        self.wakeup.setblocking(False)
        threading.Thread(target=self._watch, name="regionsql-interrupts", daemon=True).start()

    def listen(self) -> None:
        """Take in the signals that have come. The caller holds the lock."""
        with suppress(OSError):
            numbers = self._heard.recv(256)
            self.pressed |= bool(self.connections) and signal.SIGINT in numbers
            if self.displaced != -1:
                os.write(self.displaced, numbers)

    def _watch(self) -> None:
        while True:
            select.select([self._heard], [], [])
            while self._interrupt():
                time.sleep(_REPEAT_SECONDS)

    def _interrupt(self) -> bool:
        with self.lock:
            self.listen()
            for connection in self.connections if self.pressed else ():
                with suppress(duckdb.Error):  # It is closed.
                    connection.interrupt()
            return self.pressed


@cache
def _watcher(process: int) -> _Watcher:
    """One for each process, since a fork takes no thread along."""
    return _Watcher()


def was_interrupted(error: BaseException) -> bool:
    """Whether an error stands for an interrupt. Arrow and a kernel pass on only its text."""
    return (
        isinstance(error, duckdb.InterruptException)
        or isinstance(error.__cause__, KeyboardInterrupt)
        or kernel_raised(error, KeyboardInterrupt)
        or str(error).startswith("INTERRUPT Error")
    )


def _on_ctrl_c(*_: object) -> None:
    """DuckDB may stop before Python hears. To raise then would skip the `__exit__` that its error has just reached."""
    if not ((error := sys.exc_info()[1]) and was_interrupted(error)):
        raise KeyboardInterrupt


def _is_ours_to_handle() -> bool:
    in_main_thread = threading.current_thread() is threading.main_thread()
    return in_main_thread and signal.getsignal(signal.SIGINT) in (signal.default_int_handler, _on_ctrl_c)


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    """This also displaces a handler in C, such as that of Polars, which Python cannot put back."""
    _sigaction(signal.SIGINT, None, action := _Action())
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        _sigaction(signal.SIGINT, action, None)


def uninterrupted() -> AbstractContextManager[None]:
    """Ctrl-C is ignored, for the last steps of work that can no longer be undone."""
    return _handled_by(signal.SIG_IGN) if _is_ours_to_handle() else nullcontext()


@contextmanager
def interruptible(*connections: DuckDBPyConnection) -> Iterator[None]:
    """Ctrl-C interrupts these connections, and the block raises KeyboardInterrupt. Blocks may nest.

    This does nothing outside the main thread, or where the program handles Ctrl-C in its own way.
    """
    if not _is_ours_to_handle():
        yield
        return
    watcher = _watcher(os.getpid())
    outer = watcher.connections
    try:
        watcher.connections = (*outer, *connections)
        if not outer:
            watcher.displaced = signal.set_wakeup_fd(watcher.wakeup.fileno(), warn_on_full_buffer=False)
        with nullcontext() if outer else _handled_by(_on_ctrl_c):
            yield
    finally:
        if not outer:
            signal.set_wakeup_fd(watcher.displaced)
        with watcher.lock:
            watcher.listen()
            pressed, watcher.connections = watcher.pressed, outer
            watcher.pressed = pressed and bool(outer)
        if pressed:  # DuckDB, Arrow and a kernel each report it as an error of their own.
            raise KeyboardInterrupt from None
