"""A distance to regions or objects, plus one to their images."""

from functools import cached_property

import numpy as np

from .distance import Distance
from .rows import find


class WithScene(Distance):
    def __init__(self, own: Distance, scene: Distance) -> None:
        super().__init__(own.index, own.terms)
        self._own, self._scene = own, scene

    @cached_property
    def _images(self) -> np.ndarray:
        """For each row: that of its image, or -1."""
        index, images = self.index, self._scene.index
        sources = [*(member.ids for member in index.members), images.ids]
        return index.session.memory.derived(
            (index.table, "images"), sources, lambda: find(images.rows.ids, index.rows.image_ids)
        )

    def score(self, rows: np.ndarray) -> np.ndarray:
        images, places = np.unique(self._images[rows], return_inverse=True)
        scenes = np.full(len(images), np.inf)
        scenes[images >= 0] = self._scene.score(images[images >= 0])
        return self._own.score(rows) + scenes[places]

    def bounds(self) -> np.ndarray:
        return self._own.bounds() + np.append(self._scene.bounds(), np.float32(np.inf))[self._images]

    def blocks(self) -> None:
        return None
