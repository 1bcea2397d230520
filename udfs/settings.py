"""The settings that decide which rows an image gives."""

from dataclasses import dataclass
from numbers import Real

from .errors import ArgumentError

SEGMENTERS = ("ldqc", "fcm", "none", "masks")


@dataclass(frozen=True)
class Settings:
    segmenter: str = "ldqc"
    granularity: float = 1.0
    # The folder of label images, where the segmenter is "masks" and they came from files.
    masks: str | None = None

    def __post_init__(self) -> None:
        if self.segmenter not in SEGMENTERS:
            raise ArgumentError(f"unknown segmenter {self.segmenter!r}: choose from {', '.join(SEGMENTERS)}")
        if not isinstance(self.granularity, Real) or not 0.1 <= self.granularity <= 10:
            raise ArgumentError(f"granularity must be a number from 0.1 to 10, not {self.granularity!r}")
        object.__setattr__(self, "granularity", float(self.granularity))

    def conflict(self, stored: "Settings") -> str | None:
        """The first setting that gives other rows than `stored` does, as "name=theirs, not ours"."""
        for name in ("segmenter", "granularity"):
            if getattr(self, name) != getattr(stored, name):
                return f"{name}={getattr(stored, name)!r}, not {getattr(self, name)!r}"
        return None
