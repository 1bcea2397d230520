"""A pattern that the shell has expanded. Its first file would be the library, and the next a tag, a source or the file to write."""

import glob
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from ..errors import ArgumentError

_TYPED = "regionsql.typed"


class KeepingArguments(TyperCommand):
    """The library's own check comes before the other arguments are read."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = list(args)
        return super().parse_args(ctx, args)


def _is_database(path: Path) -> bool:
    """Or the log of one."""
    file = path.with_suffix("") if path.suffix == ".wal" else path
    try:
        if not file.is_file():
            return False
        with file.open("rb") as opened:
            return opened.read(12)[8:] == b"DUCK"
    except (OSError, ValueError):  # It is SQL, or some other text.
        return False


def refuse_other_libraries(context: typer.Context, library: Path) -> None:
    """An ingest may be given a great many files, so only those that could be of one pattern are opened."""
    typed = list(map(Path, context.meta.get(_TYPED, ())))
    later = [each for each in typed[typed.index(library) :] if each != library] if library in typed else []
    suspects = [*later[:1], *(each for each in later if each.suffix == library.suffix)]
    if (other := next(filter(_is_database, suspects), None)) and _is_database(library):
        raise ArgumentError(
            f"{context.command.name} takes one library, and got both {library} and {other}. "
            "If your shell made these of a pattern, put that in quotes"
        )


def confirm_merge(library: Path, sources: Sequence[Path]) -> None:
    """`merge part-*.duckdb` cannot be told from a wish to merge into the first. So a person is asked, and a script is not."""
    if not (sys.stdin and sys.stdin.isatty() and _is_database(library)):
        return
    names = [library.name, *(each.name for each in sources if each.parent == library.parent and _is_database(each))]
    pattern = f"{glob.escape(os.path.commonprefix(names))}*{library.suffix}"  # noqa: RUF071
    is_first = library.name.lower() == min(map(str.lower, names))
    if len(names) > 1 and is_first and {each.name for each in library.parent.glob(pattern)} == set(names):
        typer.confirm(f"These are the files of {pattern}. Add the others to {library}?", abort=True, err=True)
