"""Finding a pretrained model's files. Only settings, a tokenizer and safetensors are fetched, so no remote code runs."""

import json
import logging
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ..errors import ModelError, one_line
from .model import Model, tag_of

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
REVISIONS = {
    DEFAULT_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
_FILES = ["*.json", "*.safetensors", "tokenizer.model", "spiece.model"]
_SAMPLE = 1 << 20


def pretrained(wanted: str | Path) -> Model:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise ModelError("search by meaning needs torch and transformers: pip install 'regionsql[meaning]'")
    folder = Path(wanted).expanduser()
    if folder.is_dir():
        name = str(folder.absolute())
    elif isinstance(wanted, Path) or wanted.count("/") != 1 or wanted.startswith(("/", ".", "~")):
        raise ModelError(f"there is no model folder at {wanted}. A hub name reads as {DEFAULT_MODEL}")
    else:
        name, folder = wanted, _download(wanted)
    weights, settings = sorted(folder.glob("*.safetensors")), folder / "config.json"
    if not weights or not settings.is_file():
        raise ModelError(f"{name} must hold config.json, and its weights as safetensors")
    from .towers import FAMILIES

    family = json.loads(settings.read_bytes()).get("model_type")
    if family not in FAMILIES:
        raise ModelError(f"{name} is of the kind {family}: use SigLIP of a fixed size, DINOv2, or your own function")
    return FAMILIES[family](name, tag_of(*map(_sample, weights)), folder)


def _sample(file: Path) -> bytes:
    """Enough of some weights to tell them from others, wherever they are kept."""
    size, parts = file.stat().st_size, []
    with file.open("rb") as weights:
        for place in range(8):
            weights.seek(max(size - _SAMPLE, 0) * place // 7)
            parts.append(weights.read(_SAMPLE))
    return b"".join(parts)


def _download(name: str) -> Path:
    from huggingface_hub import HfApi, snapshot_download
    from huggingface_hub.utils import filter_repo_objects

    revision = REVISIONS.get(name)
    with suppress(OSError):
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True))
        if any(folder.glob("*.safetensors")) and (folder / "preprocessor_config.json").exists():
            return folder
    try:
        files = HfApi().model_info(name, revision=revision, files_metadata=True).siblings or []
        chosen = filter_repo_objects(files, allow_patterns=_FILES, key=lambda file: file.rfilename)
        size = sum(file.size or 0 for file in chosen)
        logging.getLogger("regionsql").warning(f"Downloading {name}, {size / 1e6:,.0f} MB. It is kept for next time.")
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The hub's client raises those of its own HTTP library too.
        raise ModelError(f"cannot download {name}, so give a folder that holds it: {one_line(error)}") from error
