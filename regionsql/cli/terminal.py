"""Text that is safe to show in a terminal."""

import re


def printable(text: str) -> str:
    """Control characters as escapes, so that a file name cannot drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
