"""File names as text. DuckDB holds only UTF-8, and a POSIX name may hold any bytes."""

import os
import re

# A byte that is not UTF-8 is written \xNN. So is a backslash that would otherwise read as one.
_NEEDS_ESCAPE = re.compile(r"[\udc80-\udcff]|\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPED = re.compile(rb"\\x([89a-f][0-9a-f]|5c)")


def path_to_text(path: str | os.PathLike[str]) -> str:
    if os.name == "nt":
        return os.fspath(path)
    text = os.fsencode(path).decode(errors="surrogateescape")
    return _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


def text_to_path(text: str) -> str:
    if os.name == "nt":
        return text
    return os.fsdecode(_ESCAPED.sub(lambda found: bytes([int(found[1], 16)]), text.encode()))
