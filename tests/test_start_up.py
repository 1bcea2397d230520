import os
import sys

import pytest
from helpers import run

ONE_DISTANCE = "import regionsql; print(regionsql.connect().execute(\"SELECT adcs_dist(palette('red'), palette('red'))\").fetchall())"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["info", "LIB"],
        ["sql", "LIB", "SELECT palette('red')"],
        ["show", "LIB", "1"],
        ["export", "LIB", "out"],
    ],
)
def test_a_command_that_needs_no_kernel_does_not_import_numba(photo_library, tmp_path, arguments):
    arguments = [photo_library if part == "LIB" else part for part in arguments]
    done = run(sys.executable, "-X", "importtime", "-m", "regionsql", *arguments, cwd=tmp_path)
    assert done.returncode == 0
    assert "regionsql.cli" in done.stderr and "numba" not in done.stderr


@pytest.mark.parametrize("query", [["1"], ["--want", "skyblue", "--want", "tan"]])
def test_a_search_imports_only_what_it_needs(photo_library, query):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    for _ in range(2):  # The first may have kernels to compile.
        done = run(
            sys.executable, "-c", f"{listing}; from regionsql.cli import main; main()", "search", photo_library, *query
        )
    assert done.returncode == 0 and "image_id,path," in done.stdout
    imported = set(done.stderr.split())
    assert "regionsql.search.run" in imported
    assert imported & {"pandas", "rich", "PIL", "scipy.linalg", "sqlglot", "regionsql.ingest.run"} == set()


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME places the cache on Linux")
def test_kernels_compile_once_and_without_a_cache(tmp_path):
    def compiles(cache):
        done = run(sys.executable, "-c", ONE_DISTANCE, env={**os.environ, "XDG_CACHE_HOME": str(cache)})
        assert done.stdout == "[(0.0,)]\n"
        return done.stderr.count("Compiling kernels")

    assert [compiles(tmp_path), compiles(tmp_path)] == [1, 0]
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file" / "unwritable") == 1
