"""Reading what to search for from the command line."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import regionsql

from ..errors import ArgumentError
from ..udfs.files.paths import is_url


def parse_box(text: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[,\s]+", text.strip("[]() "))]
    except ValueError:
        raise ArgumentError(f"a box is xmin,ymin,xmax,ymax in fractions, such as 0,0,1,0.5, not {text!r}") from None


def parse_colors(text: str) -> list[str] | dict[str, float]:
    """ "skyblue", "red,white" or "#7b5ea7:70,olive:30"."""
    parts = [part.strip().partition(":") for part in text.split(",") if part.strip()]
    if not any(colon for _, colon, _ in parts):
        return [color for color, _, _ in parts]
    shares: dict[str, float] = {}
    for color, _, share in parts:
        try:
            shares[color] = shares.get(color, 0) + float(share.removesuffix("%"))
        except ValueError:
            raise ArgumentError(f"the share of {color} must be a number, as in {color}:0.5, not {share!r}") from None
    return shares


def _vector(text: str) -> list[float]:
    """ "[0.1, -0.3]", or a file that NumPy has saved."""
    import numpy as np

    try:
        numbers = np.load(text) if text.lower().endswith(".npy") else text.replace(",", " ").strip().strip("[]").split()
        [vector] = np.atleast_2d(np.array(numbers, float))
        return [float(each) for each in vector]
    except (ValueError, TypeError, EOFError):
        raise ArgumentError(f"a vector reads as [0.1, -0.3, 0.7], or is a .npy file of one, not {text!r:.60}") from None


def parse_target(text: str) -> Any:
    """A region id, an image file, words after "text:", a vector, or colours.

    Six digits are an id: a colour would start with #.
    """
    if text.startswith("text:"):
        return regionsql.Text(text.removeprefix("text:"))
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text)
    if is_url(text):  # A Path would drop one of its slashes.
        return text
    if text.lower().endswith(".npy") or (text.lstrip().startswith("[") and text.rstrip().endswith("]")):
        return _vector(text)
    if Path(text).is_file() or "/" in text or re.search(r"\.[A-Za-z]\w*$", text):
        return Path(text)
    return parse_colors(text)


def parse_parts(texts: list[str], first: int, within: float | None = None) -> dict[str, "regionsql.Part"]:
    """Each reads [NAME=]TARGET[@BOX]. The box cuts an image file, and places anything else."""
    parts = {}
    for number, text in enumerate(texts, first):
        found = re.fullmatch(r"(?:(\w+)=)?(.*?)(?:@([-\d.,\s]+))?", text, re.DOTALL)
        assert found
        name, query, box = found[1] or str(number), parse_target(found[2]), found[3] and parse_box(found[3])
        if name in parts:
            raise ArgumentError(f"two regions have the name {name}")
        cut, place = (box or None, None) if isinstance(query, Path) or is_url(query) else (None, box or None)
        parts[name] = regionsql.Part(query, cut, place, within)
    return parts


def add_conditions(texts: list[str], *groups: dict[str, "regionsql.Part"]) -> None:
    """Each reads NAME: CONDITION."""
    for text in texts:
        name, _, condition = (each.strip() for each in text.partition(":"))
        parts = next((group for group in groups if name in group), None)
        if not parts or not condition:
            names = ", ".join(name for group in groups for name in group)
            raise ArgumentError(f"a part's condition starts with one of the names {names} and a colon, unlike {text!r}")
        earlier = parts[name].where
        parts[name] = replace(parts[name], where=f"({earlier}) AND ({condition})" if earlier else condition)


def parse_bands(text: str) -> list[int | str]:
    """Numbers or names. A name may hold spaces if commas part them."""
    parts = [part.strip() for part in text.split("," if "," in text else None) if part.strip()]
    return [int(part) if part.lstrip("-").isdecimal() else part for part in parts]


def parse_range(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise ArgumentError(f"a range is two numbers, such as 0,4095, not {text!r}") from None
