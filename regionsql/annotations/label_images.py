"""Masks that are named for their images: the files in a folder, or the entries of a dict."""

import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from ..udfs.names import path_to_text, text_to_path
from .objects import Annotation
from .spellings import has_tag, mask_spellings


def label_image(file: str) -> Annotation:
    """One with a tag may lie beside its image."""
    path = PurePath(file)
    return Annotation(file, mask_spellings(path), text_to_path(file), path.parent, (path.parent,) * has_tag(path))


def named_masks(masks: Mapping[Any, Any]) -> list[Annotation]:
    names = (path_to_text(key) if isinstance(key, os.PathLike) else str(key) for key in masks)
    return [
        Annotation(name, mask_spellings(PurePath(name)), mask) for name, mask in zip(names, masks.values(), strict=True)
    ]
