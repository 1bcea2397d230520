"""What the names of folders say about whether an image and an annotation belong together."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, reduce
from itertools import takewhile
from operator import or_
from pathlib import PurePath

# These say what a folder holds, and not which part of a set that is.
_ROLE = re.compile(r"image|img|photo|label|mask|annotation|segm|^(gt|seg|ann)(s|fine|coarse)?$")
_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?\d*")
_by_folder = lru_cache(maxsize=1 << 16)


@_by_folder
def _essence(name: str) -> tuple[str, ...]:
    """That of train_images is train, and images has none."""
    return tuple(word for word in re.split(r"[_\-. ]+", name.casefold()) if word and not _ROLE.search(word))


@_by_folder
def essences(folder: PurePath) -> tuple[tuple[str, ...], ...]:
    """The innermost first."""
    return tuple(filter(None, map(_essence, reversed(folder.parts))))


@_by_folder
def agreement(images: PurePath, named: PurePath, kept_in: PurePath) -> tuple[int, int]:
    """How many of their last folders are the same, and then how many words."""
    last = takewhile(lambda pair: pair[0] == pair[1], zip(essences(images), essences(named), strict=False))
    return len(list(last)), (_words(images) & (_words(named) | _words(kept_in))).total()


def _words(folder: PurePath) -> Counter[str]:
    return Counter(word for essence in essences(folder) for word in essence)


def _differences(images: PurePath, named: PurePath) -> list[int]:
    """The places, counted back from -1, at which the annotation names another folder than the image's."""
    places = range(-1, -1 - min(len(images.parts), len(named.parts)), -1)
    return [place for place in places if _essence(named.parts[place]) not in ((), _essence(images.parts[place]))]


@_by_folder
def are_other_splits(images: PurePath, named: PurePath) -> bool:
    """As images/val and labels/train are."""
    if len(places := _differences(images, named)) != 1:
        return False
    ours, theirs = (_SPLIT.fullmatch("_".join(_essence(each.parts[places[0]]))) for each in (images, named))
    return bool(ours and theirs and ours[1] != theirs[1])


def suits_better(other: PurePath, own: PurePath, annotated: Iterable[PurePath]) -> bool:
    """Whether one path has each word that another shares with an annotation's paths, and more of them."""
    wanted = reduce(or_, map(_split_words, annotated))
    return _split_words(other) & wanted > _split_words(own) & wanted


@_by_folder
def _split_words(path: PurePath) -> Counter[str]:
    """In which val2017 and validation are both val."""
    return Counter(found[1] if (found := _SPLIT.fullmatch(word)) else word for word in _words(path).elements())


@_by_folder
def counterpart(images: PurePath, named: PurePath) -> PurePath | None:
    """For images/night and masks/day, it is images/day."""
    parts = list(images.parts)
    for place in _differences(images, named)[:1]:
        parts[place] = named.parts[place]
        return PurePath(*parts)
    return None
