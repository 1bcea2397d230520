"""The other ways in which labelling tools spell an image's name."""

import re
from collections.abc import Collection
from pathlib import PurePath
from urllib.parse import parse_qsl, unquote

from ..udfs.imaging.formats import SUFFIXES
from .objects import Annotation
from .text import storable

_TAG = re.compile(r"[._-](cp_masks|masks?|labels?|gt|seg|segmentation)$", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)(?=.)")


def stem(name: str) -> str:
    """Only an image's suffix is one: "b.1" has none."""
    start, dot, suffix = name.rpartition(".")
    return start if start and (dot + suffix).lower() in SUFFIXES else name


def has_tag(mask: PurePath) -> bool:
    return bool(_TAG.search(stem(mask.name)))


def mask_spellings(mask: PurePath) -> list[PurePath]:
    """What the image of cat.png, cat.jpg.png or cat_mask.png is called."""
    names = mask.name, stem(mask.name), _TAG.sub("", stem(mask.name))
    return [mask.parent / name for name in dict.fromkeys(names)]


def url_spellings(written: str) -> list[PurePath]:
    """As it is written, and as a URL whose path or query names the file, as in /data/local-files/?d=my%20cat.jpg."""
    path, _, query = written.partition("#")[0].partition("?")
    texts = [written, unquote(written), unquote(path)]
    if stem(path) == path and (named := [value for _, value in parse_qsl(query) if stem(value) != value]):
        # A plus is a space in a query, unless the tool did not escape its names.
        texts[2:] = [*named, unquote(query.partition("=")[2])]
    return [PurePath(storable(text).replace("\\", "/")) for text in dict.fromkeys(texts) if text]


def add_names_before_upload(annotations: Collection[Annotation]) -> None:
    """Label Studio starts every name with eight hex digits. A date has no letter among them."""
    prefixes = [_UPLOAD_PREFIX.match(each.paths[-1].name) for each in annotations]
    if all(prefixes) and any(prefix and not prefix[0][:8].isdigit() for prefix in prefixes):
        for each in annotations:
            each.paths += [path.parent / _UPLOAD_PREFIX.sub("", path.name, count=1) for path in each.paths]
