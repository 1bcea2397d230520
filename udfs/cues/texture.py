"""Texture: `texture_dist`, on the 26 bytes of `texture.cues`."""

import numpy as np

from ..arrow import BYTES, matrix
from ..causes import BAD_CUES, CAUSES
from ..values import CUES
from ..weights import TEXTURE_STEPS
from .base import Batch, Columns, EuclideanCue


class Texture(EuclideanCue):
    name, title, weight, function = "texture", "texture", 2.0, "texture_dist"
    fields = {"texture.cues": BYTES}
    scale, steps = TEXTURE_STEPS, 1.0

    def bound_sql(self, a: Columns, b: Columns) -> str:
        return f"list_distance({a('texture')}.cues::FLOAT[], {b('texture')}.cues::FLOAT[]) / {self.scale} - 1e-5"

    def vectors(self, batch: Batch) -> np.ndarray:
        return matrix(batch[0], CUES, CAUSES[BAD_CUES])


TEXTURE = Texture()
