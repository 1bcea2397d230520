"""The scores of classes that are given in words."""

from collections.abc import Sequence

import numpy as np

from ..index.session import Session
from ..search.examples import region_example
from ..search.text import Text
from ..udfs.meaning.model import unit
from ..udfs.values import SHOWS_FLOOR, SHOWS_RATIO

# About the scale at which such models are trained to tell captions apart.
_SHARPNESS = 100.0


class WordScores:
    """As with examples, a row's scores add up to about 1, or to 0 if it shows none of the words."""

    def __init__(self, session: Session, words: Sequence[Sequence[Text]]) -> None:
        self._owners = np.repeat(np.eye(len(words), dtype=np.float32), list(map(len, words)), axis=0)
        vectors = [region_example(session, each).row["meaning"]["vector"] for own in words for each in own]
        self._vectors = unit(np.array(vectors))

    def of(self, embeddings: np.ndarray, best: np.ndarray) -> np.ndarray:
        """(rows, classes), from the rows' embeddings and the cosines with their subjects."""
        cosines = unit(embeddings) @ self._vectors.T
        top = cosines.max(axis=1, keepdims=True)
        odds = np.exp(_SHARPNESS * (cosines - top)) @ self._owners
        return odds / odds.sum(axis=1, keepdims=True) * (top >= np.maximum(SHOWS_FLOOR, SHOWS_RATIO * best[:, None]))
