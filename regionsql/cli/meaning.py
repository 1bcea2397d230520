"""The commands that prepare a library for search by meaning."""

import sys
from typing import Annotated

import typer

import regionsql

from .jobs import Scheduler, connect_when_free
from .options import LibraryPath, Quiet
from .output import going_on, print_problems


def embed(
    library: LibraryPath,
    model: Annotated[str | None, typer.Option(help="A name on the Hugging Face hub, or a folder.")] = None,
    vectors: Annotated[
        str | None,
        typer.Option(help="Your own: a Parquet, CSV or JSON file, or a query, of region_id or image_id and a vector."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="What made those vectors, so that no others mix with them.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop the embeddings that there are, to change the model.")
    ] = False,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Embed what has no embedding yet, so that words can find it. Or store vectors of your own."""
    if vectors is not None:
        from ..meaning.vector_rows import is_model

        if model is not None:
            raise regionsql.ArgumentError("give --model or --vectors, not both")
        if is_model(vectors):
            raise regionsql.ArgumentError(f"--vectors takes a Parquet, CSV or JSON file, or a query, not {vectors!r}")
    with connect_when_free(library) as db, going_on("embed again, with no --replace,"):
        report = db.embed(
            vectors or model, name=name, replace=replace, scheduler=scheduler, share=True, progress=not quiet
        )
    print_problems(errors=report.left)
    print(report, file=sys.stderr)


def phrases(
    library: LibraryPath, phrases: Annotated[list[str], typer.Argument(help="Each in quotes, if it has spaces.")]
) -> None:
    """Save phrases, so that they work with no model, as in DuckDB's own shell."""
    with regionsql.connect(library, create=False) as db:
        db.save_phrases(*phrases)
