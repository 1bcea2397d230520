"""The commands that prepare a library for search by meaning."""

import sys
from itertools import islice
from typing import Annotated

import typer

import regionsql

from .options import LibraryPath
from .terminal import printable


def embed(
    library: LibraryPath,
    model: Annotated[str | None, typer.Option(help="A name on the Hugging Face hub, or a folder.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop the embeddings that there are, to change the model.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")] = False,
) -> None:
    """Embed what has no embedding yet, so that words can find it."""
    with regionsql.connect(library, create=False) as db:
        try:
            report = db.embed(model, replace=replace, progress=not quiet)
        except KeyboardInterrupt:
            print("Stopped. What was finished is kept: run embed again, with no --replace, to go on.", file=sys.stderr)
            raise
    for path, reason in islice(report.left.items(), 10):
        print(printable(f"{path}: {reason}"), file=sys.stderr)
    print(report, file=sys.stderr)


def phrases(
    library: LibraryPath, phrases: Annotated[list[str], typer.Argument(help="Each in quotes, if it has spaces.")]
) -> None:
    """Save phrases, so that they work with no model, as in DuckDB's own shell."""
    with regionsql.connect(library, create=False) as db:
        db.save_phrases(*phrases)
