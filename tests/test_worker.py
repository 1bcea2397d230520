"""A worker in the middle of a job."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from helpers import scenes

INGEST = "import sys, regionsql; regionsql.connect().ingest(sys.argv[1], workers=1)"
STALLING_DECODER = """
import pathlib, time
from PIL import ImageFile
ImageFile.ImageFile.load = lambda self: pathlib.Path(__file__).with_name("busy").touch() or time.sleep(600)
"""


def eventually(holds, seconds):
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def stalled(tmp_path):
    """An ingest, and its worker."""
    scenes(tmp_path / "in", 1)
    (tmp_path / "sitecustomize.py").write_text(STALLING_DECODER)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    with subprocess.Popen([sys.executable, "-c", INGEST, tmp_path / "in"], env=environment) as parent:
        try:
            assert eventually((tmp_path / "busy").exists, 300)
            [worker] = psutil.Process(parent.pid).children()
            yield parent, worker
        finally:
            parent.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="it reaches the worker's pipe through /proc")
def test_nothing_reads_its_input(stalled):
    """On Windows, the job would hang as soon as it loaded a library."""
    _, worker = stalled
    with os.fdopen(os.open(f"/proc/{worker.pid}/fd/0", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        pipe.write(b"?")
        time.sleep(1)
        assert pipe.read(1) == b"?"


@pytest.mark.parametrize("is_waited_for", [True, False])
def test_it_ends_with_its_parent(stalled, is_waited_for):
    parent, worker = stalled
    parent.kill()
    if is_waited_for:
        parent.wait()
    assert eventually(lambda: has_ended(worker), 20)
