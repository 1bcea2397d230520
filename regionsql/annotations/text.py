"""Text files of annotations, and of their classes' names."""

import json
from pathlib import Path
from typing import Any

from ..errors import ArgumentError, one_line
from ..udfs.names import path_to_text
from ..udfs.settings import is_class_number, names_in_order


def is_yaml(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def storable(text: str) -> str:
    """JSON and YAML can spell half a surrogate pair, which DuckDB cannot hold, and a NUL, which no path can."""
    return text.encode(errors="replace").decode().replace("\0", "")


def read_text(file: Path) -> str:
    """With or without a byte order mark, as Windows writes them."""
    try:
        content = file.read_bytes()
        return content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise ArgumentError(f"{path_to_text(file)} is not UTF-8: save it so") from None
    except OSError as error:
        raise ArgumentError(f"{path_to_text(file)} cannot be read: {error.strerror}") from None


def read_json(file: Path) -> Any:
    text = read_text(file)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"{path_to_text(file)} is not valid JSON: {error}") from None


def read_yaml(file: Path) -> dict[str, Any]:
    """Its keys, of which a list or a lone value has none."""
    import yaml

    text = read_text(file)
    try:
        content = yaml.load(text, yaml.BaseLoader)  # Every value stays text, or a class named "no" would be false.
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ArgumentError(f"{path_to_text(file)} is not valid YAML: {one_line(error)}") from None
    return content if isinstance(content, dict) else {}


def read_names(file: Path) -> list[str]:
    """By number, from 0: the lines of a text file, or the `names` or the `nc` of a YAML file."""
    if not is_yaml(file):
        return [storable(line.strip()) for line in read_text(file).strip().splitlines()]
    content = read_yaml(file)
    names = content.get("names")
    if not names and is_class_number(content.get("nc")):
        return [f"class_{number}" for number in range(int(content["nc"]))]  # As Ultralytics calls them.
    if isinstance(names, dict) and all(map(is_class_number, names)):
        names = names_in_order(names)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ArgumentError(
            f"{path_to_text(file)} must list its classes, as names: [cat, dog], or count them, as nc: 2"
        )
    return [storable(name.strip()) for name in names]
