"""Finding the machine's linker, and running it."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ..errors import RegionSQLError, one_line

MAX_SECONDS = 120


def find_linker() -> list[str]:
    """The command that `CC` names, or else the first compiler that is found."""
    if sys.platform == "win32":
        raise RegionSQLError("there is no build of the extension for Windows. Everything else works without it")
    try:
        linker = shlex.split(os.environ.get("CC", "")) or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    except ValueError as error:
        raise RegionSQLError(f"the variable CC is not a command: {error}") from None
    if not shutil.which(linker[0]) or (sys.platform == "darwin" and not _has_developer_tools()):
        raise RegionSQLError(
            "building the extension takes a linker: install gcc or clang, as with 'apt install gcc' or "
            "'xcode-select --install'. Everything else works without it"
        )
    return linker


def _has_developer_tools() -> bool:
    """Without them, a Mac's `cc` and `ld` are stubs that open a dialog. This question opens none."""
    answer = _run(["xcode-select", "-p"])
    return answer.returncode == 0 and Path(answer.stdout.strip()).is_dir()


def fingerprint(linker: list[str]) -> str:
    """It changes with the command, and when a program in it is replaced. `ccache cc` has two."""
    programs = [Path(found).resolve() for found in map(shutil.which, linker) if found]
    files = [(program, program.stat().st_size, program.stat().st_mtime_ns) for program in programs]
    return hashlib.sha256(repr((linker, files)).encode()).hexdigest()[:12]


def link(linker: list[str], code: Path, library: Path) -> None:
    # A symbol that is left over would otherwise fail only when DuckDB loads the file.
    strict = ["-Wl,--no-undefined"] if sys.platform == "linux" else []
    done = _run([*linker, "-shared", *strict, "-o", str(library), str(code), "-lm"])
    if done.returncode or not library.exists():
        cause = done.stderr.strip() or f"it made nothing, and ended with the code {done.returncode}"
        raise RegionSQLError(f"{linker[0]} could not link the extension: {cause}")


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=MAX_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise RegionSQLError(f"{command[0]} did not end in {MAX_SECONDS} seconds") from None
    except OSError as error:
        raise RegionSQLError(f"cannot run {one_line(error)}") from error
