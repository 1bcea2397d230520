"""Words as a query."""

from dataclasses import dataclass

from ..errors import ArgumentError


@dataclass(frozen=True)
class Text:
    """Stands wherever a colour or a region is a query, and is compared by meaning."""

    words: str

    def __post_init__(self) -> None:
        if not isinstance(self.words, str) or not self.words.strip():
            raise ArgumentError(f"Text takes some words, not {self.words!r:.60}")
