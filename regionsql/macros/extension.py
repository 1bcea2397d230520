"""The extension for DuckDB's own shell, and the script that starts it."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from ..db.statements import literal
from ..errors import ArgumentError, RegionSQLError
from ..format import layout
from ..format.schema import SCHEMA
from ..udfs.cues import REGION_CUES
from ..udfs.native.cached import build_at, cached_file, discard_unless_it_loads
from ..udfs.native.names import FILE_NAME, PREFIX
from . import scripts
from .catalog import our_comments, our_macros
from .cue_sql import kernel_constants

# The shell reads so many as it starts. Any others it looks up in each query.
_MOST_PHRASES = 3000


def build_extension(folder: str | os.PathLike[str] | None = None, *, portable: bool = False) -> Path:
    """Build the extension if need be, and give the path of its start-up script.

    With a `folder`, both files are put there. A `portable` build runs on any processor of this architecture.
    """
    cached = cached_file(portable)
    if folder is not None:
        file = Path(folder).expanduser().absolute() / FILE_NAME
    elif cached:
        file = cached
    else:
        raise ArgumentError("the cache folder cannot be written, so give a folder for the extension")
    if cached:
        with suppress(RegionSQLError):
            discard_unless_it_loads(cached)
    if not (cached and cached.exists()):
        build_at(cached or file, portable)
        if folder is None:
            discard_unless_it_loads(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    script = file.with_name("regionsql.sql")
    # Each is made aside and moved in, since a shell may be running on the old one.
    with tempfile.TemporaryDirectory(prefix=".regionsql-", dir=file.parent) as drafts:
        if cached and cached != file:
            Path(shutil.copy(cached, drafts)).replace(file)
        (draft := Path(drafts, script.name)).write_text(_start_up(file, portable), encoding="utf-8")
        draft.replace(script)
    return script


def _start_up(file: Path, portable: bool) -> str:
    """An extension cannot make temporary macros, and only those hide the stored ones."""
    where = "any processor of its architecture" if portable else "the kind of processor that built it, and no other"
    tables = layout.Layout(0, "").later_names()
    macros = scripts.for_any_connection(PREFIX, tables)
    whole_sum = scripts.script(SCHEMA / "attached/region_dist.sql", kernel=PREFIX, **kernel_constants(REGION_CUES))
    phrases = scripts.script(SCHEMA / "attached/remembered_phrases.sql", most=str(_MOST_PHRASES), **tables)
    names, comments = literal(sorted(our_macros())), literal(our_comments())
    guard = scripts.script(SCHEMA / "attached/hidden.sql", names=names, comments=comments, prefix=layout.PREFIX)
    load = f"-- If you move the extension, mend this path. It runs on {where}.\nLOAD {literal(str(file))};"
    return "\n".join([load, macros, whole_sum, phrases, guard])
