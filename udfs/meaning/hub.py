"""Finding a pretrained model's files. Only settings, a tokenizer and safetensors are fetched, so no remote code runs."""

import json
import logging
import math
from importlib.util import find_spec
from pathlib import Path

from ..errors import ModelError
from .base import Model, failing_as, tag_of
from .dino import Dino
from .siglip import Siglip
from .weights import weight_files

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
REVISIONS = {
    DEFAULT_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}
_FAMILIES: dict[str, type[Siglip | Dino]] = {"siglip": Siglip, "dinov2": Dino}
_FILES = ["*.json", "*.safetensors", "spiece.model"]
_SAMPLE = 1 << 20


def pretrained(wanted: str | Path) -> Model:
    if not all(map(find_spec, ("huggingface_hub", "tokenizers", "torch"))):
        raise ModelError(
            "search by meaning needs torch, tokenizers and huggingface-hub: pip install 'regionsql[meaning]'"
        )
    name, folder = locate(wanted, DEFAULT_MODEL)
    with failing_as(f"cannot read {name}"):
        family, tag = _family(folder), tag_of(*map(_sample, sorted(folder.glob("*.safetensors"))))
    if family not in _FAMILIES:
        raise ModelError(f"{name} is of the kind {family}: use SigLIP of a fixed size, DINOv2, or your own function")
    return _FAMILIES[family](name, tag, folder)


def locate(wanted: str | Path, example: str) -> tuple[str, Path]:
    """The name to record, and a folder that holds all the model's files."""
    folder = Path(wanted).expanduser()
    if folder.is_dir():
        name = str(folder.absolute())
    elif isinstance(wanted, Path) or wanted.count("/") != 1 or wanted.startswith(("/", ".", "~")):
        raise ModelError(f"there is no model folder at {wanted}. A hub name reads as {example}")
    else:
        name, folder = wanted, _download(wanted)
    with failing_as(f"cannot read {name}"):
        if lacking := _lacking(folder):
            raise ModelError(f"{name} lacks {lacking}")
    return name, folder


def _family(folder: Path) -> str | None:
    return json.loads((folder / "config.json").read_bytes()).get("model_type")


def _lacking(folder: Path) -> str:
    """The files that a model needs and its folder does not hold, in words."""
    held = {file.name for file in folder.iterdir() if file.is_file()}
    # transformers saves a whole processor's settings under another name.
    needs = ["config.json", "processor_config.json" if "processor_config.json" in held else "preprocessor_config.json"]
    needs += weight_files(folder)
    if "config.json" in held and _family(folder) == "siglip":
        needs += ["tokenizer_config.json"]
        if not ("spiece.model" in held and find_spec("sentencepiece") and find_spec("transformers")):
            needs += ["tokenizer.json"]
    lacking = [need for need in needs if need not in held]
    hint = " (spiece.model serves too, after pip install transformers sentencepiece protobuf)"
    return ", ".join(lacking) + hint * ("tokenizer.json" in lacking and "spiece.model" in held)


def _sample(file: Path) -> bytes:
    """Enough of some weights to tell them from others, wherever they are kept."""
    size, parts = file.stat().st_size, []
    with file.open("rb") as weights:
        for place in range(8):
            weights.seek(max(size - _SAMPLE, 0) * place // 7)
            parts.append(weights.read(_SAMPLE))
    return b"".join(parts)


def _in_cache(name: str, revision: str | None) -> Path | None:
    """By the layout that the hub documents. Its own lookup imports a whole HTTP client, which a query would wait for."""
    from huggingface_hub import constants

    home = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    if revision is None and (main := home / "refs" / "main").is_file():
        revision = main.read_text(encoding="utf-8")
    return folder if revision and ((folder := home / "snapshots" / revision) / "config.json").is_file() else None


def _download(name: str) -> Path:
    """The cache may hold a part of the model, from a download that was stopped or from another program."""
    revision = REVISIONS.get(name)
    with failing_as(f"cannot read {name}"):
        cached = _in_cache(name, revision)
        if cached and not _lacking(cached):
            return cached
    wanted = f"{_lacking(cached)} of {name}" if cached else name
    with failing_as(f"cannot download {wanted}, so give a folder that holds the model"):
        from huggingface_hub import HfApi, snapshot_download
        from huggingface_hub.utils import filter_repo_objects

        files = HfApi().model_info(name, revision=revision, files_metadata=True).siblings or []
        chosen = filter_repo_objects(files, allow_patterns=_FILES, key=lambda file: file.rfilename)
        sizes = [file.size for file in chosen if not (cached and (cached / file.rfilename).exists())]
        size = f", {math.ceil(sum(sizes) / 1e6):,} MB" if sizes and None not in sizes else ""
        logging.getLogger("regionsql").warning(f"Downloading {wanted}{size}. It is kept for next time.")
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
