"""Run regionsql, or its tests, from a checkout with nothing but Python installed.

    python3 run.py demo     any regionsql command
    python3 run.py test     the tests; further arguments go to pytest

The first run installs into .venv, or into the folder that REGIONSQL_VENV names.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def environment(extras: str) -> Path:
    """The Python of an environment that holds this checkout."""
    folder = Path(os.environ.get("REGIONSQL_VENV", ROOT / ".venv"))
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed, wanted = folder / f"regionsql{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    if not installed.exists() or installed.read_bytes() != wanted:
        print(f"Installing into {folder}", file=sys.stderr)
        if subprocess.call([python, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}{extras}"]):
            sys.exit("The install failed: see pip's message above.")
        installed.write_bytes(wanted)
    return python


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        # DuckDB makes many small objects to bind a query, and by default glibc keeps only 7 of a size at hand.
        os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.tcache_count=1000")
        return subprocess.call(
            [environment("[test]"), "-m", "pytest", "-q", "-n", "auto", "--dist", "loadgroup", *arguments[1:]], cwd=ROOT
        )
    os.environ["REGIONSQL_COMMAND"] = f"python3 {sys.argv[0]}"
    return subprocess.call([environment(""), "-m", "regionsql", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
