"""DuckDB's own shells, started with the extension."""

import json
import os

import pytest
from helpers import STOCK_SHELL, run


@pytest.fixture(params=["2.0", "1.4"])
def shell(request, extension):
    program = STOCK_SHELL if request.param == "2.0" else os.environ.get("DUCKDB_14")
    if not program:
        assert not os.environ.get("CI")
        pytest.skip("set DUCKDB_14 to the path of a DuckDB 1.4 shell")

    def ask(sql, library=None, script=extension, read_only=True):
        """The rows of the last statement, or the error."""
        where = [*["-readonly"] * read_only, library] if library else []
        done = run(program, "-unsigned", "-init", script, "-json", *where, "-c", sql)
        assert done.returncode in (0, 1), "it crashed"
        if done.returncode or "Error" in done.stderr:  # 1.4 goes on after an error in the script.
            return done.stderr
        return [tuple(row.values()) for row in json.loads(done.stdout or "[]")]

    return ask
