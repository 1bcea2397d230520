"""Reaching a Dask cluster."""

from typing import TYPE_CHECKING, TypeAlias

from ..errors import ArgumentError, RegionSQLError, one_line

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"

CONNECT_SECONDS = 10


def client_of(scheduler: Scheduler) -> "Client":
    """A new one for an address, which the caller must close."""
    try:
        from distributed import Client
    except ImportError:
        raise RegionSQLError("a scheduler needs the dask extra: install regionsql[dask]") from None
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            state = "asynchronous" if scheduler.asynchronous else scheduler.status
            raise ArgumentError(f"this Dask Client is {state}: give a plain one that is open, or an address")
        return scheduler
    if not isinstance(scheduler, str):
        raise ArgumentError(f"a scheduler is an address or a Dask Client, not {scheduler!r:.60}")
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RegionSQLError(f"cannot reach the Dask scheduler at {scheduler}: {one_line(error)}") from error
