"""The files that SAM's tools write. Each is named for its image: a JSON file of run lengths, or a folder of masks."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from ..errors import ArgumentError, ImageError
from ..udfs.imaging.mask_reader import read_mask
from ..udfs.names import path_to_text
from ..udfs.values import Row
from .objects import Annotation, Objects, finite
from .spellings import mask_spellings
from .stacks import read_stack
from .text import read_json, read_text


def read_sam(folder: Path) -> list[Annotation]:
    """There are none unless the folder is of SAM's."""
    lists = sorted(folder.glob("*/metadata.csv"))
    folders = lists if lists and _is_of_sam(lists[0]) else []
    found, broken = [_annotation(each.parent, each.parent.name, _listed_masks(each)) for each in folders], []
    for file in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
        try:
            content = read_json(file)
        except ArgumentError as error:
            broken.append(Annotation(path_to_text(file), _paths(file, file.stem), Objects([]), refusal=str(error)))
            continue
        if annotation := _annotation(file, file.stem, []) if content == [] else read_sam_json(file, content):
            found.append(annotation)
    if folders or any(each.mask.shapes for each in found):
        return found + broken
    if broken and len(broken) == len(list(folder.glob("[!.]*"))):
        raise ArgumentError(str(broken[0].refusal))
    return []


def read_sam_json(file: Path, content: Any) -> Annotation | None:
    """A list of masks, or as in SA-1B, that list under "annotations"."""
    is_wrapped = isinstance(content, dict) and isinstance(content.get("image"), dict)
    masks = content.get("annotations") if is_wrapped else content
    with suppress(KeyError, IndexError, TypeError):
        if isinstance(masks[0]["segmentation"], dict) and "image_id" not in masks[0]:
            return _annotation(file, file.stem, masks)
    return None


def _paths(place: Path, name: str) -> list[PurePath]:
    return mask_spellings(PurePath(path_to_text(place.parent / name)))


def _annotation(place: Path, name: str, masks: Any) -> Annotation:
    paths = _paths(place, name)
    annotation = Annotation(path_to_text(place), paths, Objects([]), paths[0].parent, (paths[0].parent,))
    try:
        annotation.mask = read_stack(masks)
    except (ArgumentError, ImageError) as error:
        annotation.refusal = str(error)
    return annotation


def _is_of_sam(listing: Path) -> bool:
    with suppress(ArgumentError):
        return "predicted_iou" in read_text(listing).lower()
    return False


def _listed_masks(listing: Path) -> Iterator[Row]:
    """They are numbered, and the listing has their scores."""
    text = read_text(listing).lower()
    try:
        dialect = csv.Sniffer().sniff(text.partition("\n")[0], ",;\t")
        rows = csv.DictReader(io.StringIO(text, newline=""), dialect=dialect)
        rows.fieldnames = [name.strip() for name in rows.fieldnames or ()]
        scores = {finite(row["id"]): row["predicted_iou"] for row in rows}
    except (csv.Error, KeyError):
        raise ArgumentError(f"the first line of {path_to_text(listing)} must name id and predicted_iou") from None
    for number in sorted(int(file.stem) for file in listing.parent.glob("*.png") if file.stem.isdecimal()):
        if (score := finite(scores.get(number))) is None:
            raise ArgumentError(f"{path_to_text(listing)} has no number as the predicted_iou of {number}.png")
        yield {"mask": read_mask(listing.with_name(f"{number}.png")) > 0, "score": score}
