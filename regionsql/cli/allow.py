"""The command that lets a library from someone else fetch its files."""

import sys
from typing import Annotated

import typer

import regionsql

from ..wording import counted
from .options import LibraryPath
from .terminal import printable


def allow(
    library: LibraryPath,
    origins: Annotated[
        list[str] | None, typer.Argument(help="Only these, such as s3://bucket or https://example.org.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="List them, and allow nothing.")] = False,
) -> None:
    """Let a library fetch its files from the hosts and buckets that it names."""
    with regionsql.connect(library, read_only=True) as db:
        found = db.allow(*origins or (), dry_run=dry_run)
    for origin, files in found.items():
        print(printable(f"{origin}\t{counted(files, 'file')}"))
    print(f"{len(found):,} {'would be allowed' if dry_run else 'allowed'}", file=sys.stderr)
