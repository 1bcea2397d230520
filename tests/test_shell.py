import os
import sys
import time

import pytest
from helpers import cli

pexpect = pytest.importorskip("pexpect")


def test_at_a_terminal(editable, tmp_path):
    editable.close()
    environment = os.environ | {
        "XDG_STATE_HOME": str(tmp_path),
        "TERM": "xterm",
        "COLORTERM": "truecolor",
        "PROMPT_TOOLKIT_NO_CPR": "1",
    }
    environment.pop("NO_COLOR", None)

    def start():
        shell = pexpect.spawn(
            sys.executable,
            ["-m", "regionsql", "shell", str(editable.path)],
            env=environment,
            encoding="utf-8",
            timeout=90,
        )
        shell.expect("regionsql>")
        return shell

    shell = start()
    shell.send("CREATE TEMP TABLE mine AS SELECT 'a;\rb' AS t,\r1234 * 2 AS n;\r")
    shell.expect(r"ms\).*regionsql>")
    shell.send("SELECT sum(hash(range)) FROM range(1000000000000);\r")
    time.sleep(1.5)
    shell.sendintr()
    shell.expect("Cancelled.*regionsql>")
    shell.send("SELECT color_na\t")
    shell.expect("me")
    shell.send("('navy'), n, palette('red') FROM mine;\r")
    shell.expect(r"blue +2468 +\x1b\[38;2;255;0;0m█")
    shell.expect("regionsql>")
    shell.sendeof()
    shell.expect(pexpect.EOF)

    shell = start()
    time.sleep(0.5)
    shell.send("\x1b[A\r")
    shell.expect("Table with name mine does not exist")
    shell.close(force=True)


def test_piped_input(photo_library):
    done = cli(
        "shell",
        photo_library,
        "--read-only",
        input="SELECT\n 6 * 7; SELECT nope;\n.functions\n.explain SELECT 1\nSELECT 'last'",
    )
    assert done.returncode == 1 and "nope" in done.stderr
    assert all(text in done.stdout for text in ("42", "adcs_dist", "Run as typed", "last"))
