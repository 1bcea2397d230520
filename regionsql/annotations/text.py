"""Text files of annotations, and of their classes' names."""

import json
from pathlib import Path
from typing import Any

from ..errors import ArgumentError
from ..udfs.names import path_to_text


def read_text(file: Path) -> str:
    """With or without a byte order mark, as Windows writes them."""
    try:
        content = file.read_bytes()
        return content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise ArgumentError(f"{path_to_text(file)} is not UTF-8: save it so") from None
    except OSError as error:
        raise ArgumentError(f"{path_to_text(file)} cannot be read: {error.strerror}") from None


def read_yaml(file: Path) -> Any:
    import yaml

    try:
        # Every value stays text, or a class named "no" would be false.
        return yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ArgumentError(f"{path_to_text(file)} is not valid YAML: {error}") from None


def read_names(file: Path) -> list[str]:
    """By number, from 0: the lines of a text file, or the `names` of a YAML file."""
    if file.suffix.lower() not in (".yaml", ".yml"):
        return [line.strip() for line in read_text(file).strip().splitlines()]
    names = found.get("names") if isinstance(found := read_yaml(file), dict) else None
    if isinstance(names, dict) and all(key.isdecimal() and int(key) < 100_000 for key in names):
        return [names.get(str(number), "") for number in range(max(map(int, names), default=-1) + 1)]
    if not isinstance(names, list):
        raise ArgumentError(f"{path_to_text(file)} has no list of names")
    return names
