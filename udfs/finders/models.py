"""Opening the models that find objects. torch is imported only when one is needed, and transformers only for a detector."""

import os
import threading
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import ArgumentError, ModelError
from ..meaning.base import failing_as
from ..meaning.hub import locate
from ..objects.found import Finder

if TYPE_CHECKING:
    from .checkpoint import Checkpoint
    from .outliner import Outliner
    from .sam import Sam

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_OUTLINER = "facebook/sam2.1-hiera-tiny"

Network = TypeVar("Network")
_opening = threading.Lock()
_open: dict[tuple[Any, ...], Any] = {}


def open_detector(wanted: str | os.PathLike[str] | Callable[..., Any] | None = None) -> Finder:
    """From a hub name, a folder, or a function from a PIL image to dicts of `box` or `mask`, `class` and `score`."""
    if callable(wanted):
        from .own import OwnFinder

        return OwnFinder(wanted, _sam)
    if not isinstance(wanted, str | os.PathLike | None):
        raise ArgumentError(f"a detector is a hub name, a folder or a function, not {wanted!r:.60}")
    _require("transformers")
    with failing_as("cannot import transformers"):
        from .detected import Detected
        from .detector import Detector
    return Detected(_opened(Detector, wanted, DEFAULT_DETECTOR), _sam())


def open_anything(wanted: str | os.PathLike[str] | None = None) -> Finder:
    """From the hub name or the folder of a SAM 2."""
    if not isinstance(wanted, str | os.PathLike | None):
        raise ArgumentError(f"to outline anything, a model is the hub name or folder of a SAM 2, not {wanted!r:.60}")
    sam = _sam(wanted)
    from .anything import Anything

    return Anything(sam)


def open_outliner() -> "Outliner":
    sam = _sam()
    from .outliner import Outliner

    return Outliner(sam)


def _require(*more: str) -> None:
    if absent := [name for name in ("torch", "huggingface_hub", *more) if not find_spec(name)]:
        raise ModelError(f"finding objects needs {' and '.join(absent)}: pip install 'regionsql[meaning]'")
    with failing_as("cannot import torch"):
        import torch  # noqa: F401


def _sam(wanted: str | os.PathLike[str] | None = None) -> "Sam":
    _require()
    from .sam import Sam

    return _opened(Sam, wanted, DEFAULT_OUTLINER)


def _opened(kind: Callable[["Checkpoint"], Network], wanted: str | os.PathLike[str] | None, default: str) -> Network:
    from ..meaning.torch_engine import placement
    from .checkpoint import Checkpoint

    wanted = default if wanted is None else wanted
    with _opening:
        name, folder = locate(wanted if isinstance(wanted, str) else Path(wanted), default)
        with failing_as(f"cannot load {name}"):
            # A folder's model may be trained further while a notebook runs.
            saved = max(file.stat().st_mtime_ns for file in folder.glob("*.safetensors"))
            key = kind, name, placement()
            if key not in _open or _open[key][0] != saved:
                _open[key] = saved, kind(Checkpoint(name, folder, placement()))
        return _open[key][1]
