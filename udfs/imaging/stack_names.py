"""A name for each band of a stack, that no other has."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..names import path_to_text
from .visible_bands import Band

# What programs call a band when they know nothing of it.
_SAYS_NOTHING = re.compile(r"((band|layer|channel)[ _]?\d*|gr[ae]y|undefined)?", re.IGNORECASE)
_SHORT = re.compile(r"[\w-]{1,16}")
_COLORS = ("red", "green", "blue")


def stack_names(files: Sequence[Path], bands: Sequence[Sequence[Band]]) -> tuple[str, ...]:
    """`bands` are those of each file."""
    stems, described = (
        Counter(file.stem for file in files),
        Counter(own[0].description for own in bands if len(own) == 1),
    )
    names: list[str] = []
    for file, own in zip(files, bands, strict=True):
        # Dates often lie in folders of their own, under the same names.
        stem = path_to_text(file.stem if stems[file.stem] == 1 else f"{file.parent.name}_{file.stem}")
        if len(own) > 1:
            names += [f"{stem}_{ending}" for ending in _endings(own)]
        else:
            text = own[0].description
            names.append(text if described[text] == 1 and not _SAYS_NOTHING.fullmatch(text) else stem)
    return _distinct(names)


def _endings(bands: Sequence[Band]) -> list[str]:
    def short_name(band: Band) -> str | None:
        if _SHORT.fullmatch(band.description) and not _SAYS_NOTHING.fullmatch(band.description):
            return band.description
        return band.meaning if band.meaning in _COLORS else None

    return [short_name(band) or str(number) for number, band in enumerate(bands, 1)]


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    taken: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        free = name
        while free.casefold() in taken:
            free += f"_{number}"
        taken[free.casefold()] = free
    return tuple(taken.values())
