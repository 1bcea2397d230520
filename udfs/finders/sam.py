"""SAM 2 as a whole: it sees a picture once, and then outlines what each prompt points at."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import ModelError
from .boxes import Corners
from .checkpoint import Checkpoint
from .edges import Sketch, around
from .layers import as_input
from .sam_decoder import LOGITS_PER_CELL, Decoder, Role
from .sam_encoder import Encoder, Encoding

# Widths and heights to see a picture at. The encoder's widest window is 224 pixels, so none of these is padded.
QUICK = ((672, 448), (448, 672))
SIDE = 672
# So many prompts at a time stay in a processor's cache.
_PROMPTS = {"cpu": 8}
_PROMPTS_ON_A_GPU = 64


class Sam:
    def __init__(self, source: Checkpoint) -> None:
        if (kind := source.settings.get("model_type")) not in ("sam2", "sam2_video"):
            raise ModelError(f"{source.name} is of the kind {kind}, and only SAM 2 can outline")
        self.name, self._device, self._levels = source.name, source.place.device, source.levels
        self._encoder, self._decoder = Encoder(source), Decoder(source)

    @torch.inference_mode()
    def see(self, rgb: np.ndarray, sizes: Sequence[tuple[int, int]] = QUICK) -> Encoding:
        """At the one of `sizes` that is nearest to the picture's shape."""
        size = min(sizes, key=lambda size: abs(np.log(size[0] / size[1] * rgb.shape[0] / rgb.shape[1])))
        return self._encoder(as_input(rgb, size, self._levels, self._device))

    @torch.inference_mode()
    def ask(self, seen: Encoding, points: np.ndarray, roles: list[Role]) -> Iterator["Answer"]:
        """`points` is (prompts, roles, 2): x and y, as fractions of the picture."""
        for batch in torch.tensor(points, dtype=torch.float32).split(_PROMPTS.get(self._device, _PROMPTS_ON_A_GPU)):
            for cells, brushes, qualities in zip(*self._decoder.ask(seen, batch, roles), strict=True):
                yield Answer(self._decoder, seen, cells, brushes, qualities.numpy())

    def in_boxes(self, rgb: np.ndarray, boxes: Sequence[Corners]) -> list[Sketch]:
        if not boxes:
            return []
        answers = self.ask(self.see(rgb), np.reshape(boxes, (-1, 2, 2)), [Role.TOP_LEFT, Role.BOTTOM_RIGHT])
        return [
            answer.sketches(box)[0].within(box).without_specks() for box, answer in zip(boxes, answers, strict=True)
        ]


class Answer:
    """A prompt's masks, before they are drawn. The first is for a prompt that leaves no doubt, and the others are
    three readings of one that does."""

    def __init__(self, decoder: Decoder, seen: Encoding, cells: Tensor, brushes: Tensor, qualities: np.ndarray) -> None:
        self._decoder, self._seen, self._cells, self._brushes, self.qualities = decoder, seen, cells, brushes, qualities

    @torch.inference_mode()
    def sketches(self, box: Corners = (0, 0, 1, 1)) -> list[Sketch]:
        """Only in and just around the box."""
        height, width, _ = self._cells.shape
        part = around(box, (width, height), margin=1)
        logits = self._decoder.draw(self._seen, self._cells, self._brushes, part).numpy()
        x, y, width, height = (LOGITS_PER_CELL * cells for cells in (part.x, part.y, width, height))
        return [
            Sketch(each, (x, y), (width, height), float(quality))
            for each, quality in zip(logits, self.qualities, strict=True)
        ]
