"""A name for each band of a raster or a stack, that no other has."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..errors import ImageError
from ..names import path_to_text
from .visible_bands import COLORS, Band

# What programs call a band when they know nothing of it.
_SAYS_NOTHING = re.compile(r"((band|layer|channel)[ _]?\d*|gr[ae]y|undefined)?", re.IGNORECASE)
_SHORT = re.compile(r"[\w-]{1,16}")
# As Landsat and Sentinel have it in their files' names.
_BAND_WORD = re.compile(r"B\d{1,2}A?", re.IGNORECASE)
# A hyphen in a date is none.
_WORD_BREAK = re.compile(r"[_. ]+|(?<!\d)-|-(?!\d)")


def own_names(dataset: Any) -> list[str]:
    """A description was typed by someone, while an interpretation is often only GDAL's default."""
    described = [" ".join((text or "").split()) for text in dataset.descriptions]
    meanings = [
        each.name if each.name in (*COLORS, "nir") and not any(described) else "" for each in dataset.colorinterp
    ]
    names = [text or meaning for text, meaning in zip(described, meanings, strict=True)]
    folded = Counter(name.casefold() for name in names)
    return _distinct(
        name if name and folded[name.casefold()] == 1 else f"{name or 'band'}_{number}"
        for number, name in enumerate(names, 1)
    )


def misplaced(given: Sequence[str], described: Sequence[str]) -> str | None:
    """Why names that were given do not suit a file, if it has any of them at another place."""
    own = [text.casefold() for text in described]
    for at, name in enumerate(given):
        if name.casefold() in own and own[at] != name.casefold():
            theirs = own.index(name.casefold()) + 1
            return f"band_names has {name} as band {at + 1} and the file as band {theirs}, so its bands keep their own names"
    return None


def numbers_of(bands: Sequence[int | str], names: Sequence[str]) -> list[int]:
    """From 1, for bands that are given by number or by name."""
    known = {name.casefold(): number for number, name in enumerate(names, 1)}
    for band in bands:
        if band.casefold() not in known if isinstance(band, str) else band > len(names):
            has = ", ".join(names[:20]) if isinstance(band, str) else len(names)
            raise ImageError(f"has no band {band!r}: it has {has}", lasting=False)
    return [known[band.casefold()] if isinstance(band, str) else band for band in bands]


def stack_names(files: Sequence[Path], bands: Sequence[Sequence[Band]]) -> tuple[str, ...]:
    """`bands` are those of each file."""
    taken = Counter(file.stem for file in files)
    # Dates often lie in folders of their own, under the same names.
    stems = [path_to_text(file.stem if taken[file.stem] == 1 else f"{file.parent.name}_{file.stem}") for file in files]
    described = Counter(own[0].description for own in bands if len(own) == 1)
    names: list[str] = []
    for stem, own in zip(_shortened(stems), bands, strict=True):
        if len(own) > 1:
            names += [f"{stem}_{ending}" for ending in _endings(own)]
        else:
            text = own[0].description
            names.append(text if described[text] == 1 and not _SAYS_NOTHING.fullmatch(text) else stem)
    return tuple(_distinct(names))


def _shortened(stems: list[str]) -> list[str]:
    """Each one's word for its band, such as B4, if those all differ. Otherwise that and the words that not all share."""
    words = [list(filter(None, _WORD_BREAK.split(stem))) for stem in stems]
    own = [next(filter(_BAND_WORD.fullmatch, reversed(each)), None) for each in words]
    shared = set(words[0]).intersection(*words) if len(stems) > 1 else set()
    rests = [
        [word for word in each if word not in shared or word == band] for each, band in zip(words, own, strict=True)
    ]
    short = [stem if rest == each else "_".join(rest) for stem, rest, each in zip(stems, rests, words, strict=True)]
    if max(Counter(filter(None, own)).values(), default=0) == 1:
        short = [band or name for band, name in zip(own, short, strict=True)]
    # A bare number would be taken for a band's place.
    is_usable = len(set(short)) == len(short) and all(name and not name.isdecimal() for name in short)
    return short if is_usable else stems


def _endings(bands: Sequence[Band]) -> list[str]:
    def short_name(band: Band) -> str | None:
        if _SHORT.fullmatch(band.description) and not _SAYS_NOTHING.fullmatch(band.description):
            return band.description
        return band.meaning if band.meaning in COLORS else None

    return [short_name(band) or str(number) for number, band in enumerate(bands, 1)]


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        free = name
        while free.casefold() in taken:
            free += f"_{number}"
        taken[free.casefold()] = free
    return list(taken.values())
