"""Boxes from any of transformers' object detectors."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from ..errors import ModelError
from .boxes import Box
from .checkpoint import Checkpoint
from .layers import Convolution, Dense, as_input
from .resnet import TimmResNet, timm_stand_in

# A softmax with a class for "nothing" is far surer of itself than a sigmoid for each class.
_LEAST_BY_SOFTMAX, _LEAST_BY_SIGMOID = 0.75, 0.4
# DETR was trained at many sizes, and finds nearly as much in so many pixels as in twice as many.
_DETR_PIXELS = 800 * 600
_STRIDE = 32
# bfloat16 has 8 bits, too few for a place in a picture.
_PRECISE_LAYERS = ("bbox", "class", "score", "sampling_offsets")
_UNUSED_CLASS = "N/A"


@contextmanager
def _quietly() -> Iterator[None]:
    logging = transformers.utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def _load(source: Checkpoint) -> torch.nn.Module:
    settings, stand_in = source.settings, timm_stand_in(source)
    kind = settings.get("model_type")
    if kind not in transformers.models.auto.modeling_auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
        raise ModelError(f"{source.name} is of the kind {kind}, which is not one of transformers' object detectors")
    if stand_in:
        settings = {key: value for key, value in settings.items() if "backbone" not in key and key != "dilation"}
        settings["backbone_config"] = dict(stand_in)
    model, report = transformers.AutoModelForObjectDetection.from_pretrained(
        source.folder,
        config=transformers.CONFIG_MAPPING[kind].from_dict(dict(settings)),
        dtype=torch.float32,
        use_safetensors=True,
        output_loading_info=True,
    )
    absent = {name for name in report["missing_keys"] if not name.endswith("num_batches_tracked")}
    if stand_in:
        path = next(path for path, part in model.named_modules() if isinstance(part, transformers.ResNetBackbone))
        model.set_submodule(path, TimmResNet(source, stand_in))
        absent = {name for name in absent if not name.startswith(path)}
    # transformers would fill them with noise.
    if absent:
        raise ModelError(f"{source.name} lacks {len(absent):,} weights of a detector, such as {min(absent)}")
    return model.to(source.place.device).eval().requires_grad_(False)


def _widened(layer: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: layer(x).float()


def _hasten(model: torch.nn.Module, source: Checkpoint) -> None:
    """Only the products change, so the rest of any model stays in float32 and finds its weights where they were."""
    for path, part in model.named_modules():
        if any(word in path for word in _PRECISE_LAYERS):
            continue
        if type(part) is torch.nn.Linear:
            part.forward = _widened(Dense(part.weight, part.bias, source.place))
        elif type(part) is torch.nn.Conv2d and part.padding_mode == "zeros" and not isinstance(part.padding, str):
            steps = {name: getattr(part, name) for name in ("padding", "stride", "dilation", "groups")}
            part.forward = _widened(Convolution(part.weight, part.bias, source.place, **steps))


def _sizes(processing: dict[str, Any]) -> dict[str, int]:
    size = processing.get("size") or 800
    if isinstance(size, int):
        return {"shortest_edge": size, "longest_edge": processing.get("max_size") or 1333}
    if isinstance(size, list):
        return {"height": size[0], "width": size[1]}
    return {key: value for key, value in size.items() if value}


class Detector:
    def __init__(self, source: Checkpoint) -> None:
        with _quietly():
            self._model = _load(source)
        _hasten(self._model, source)
        self._device, self._levels, self._sizes = source.place.device, source.levels, _sizes(source.processing)
        self._most_pixels = _DETR_PIXELS if source.settings["model_type"] == "detr" else math.inf
        names = self._model.config.id2label
        self.classes = {int(number): name for number, name in sorted(names.items()) if name != _UNUSED_CLASS}
        self.name, self.side = source.name, max(self._sizes.values())

    def _size_for(self, width: int, height: int) -> tuple[int, int]:
        limit = self._sizes.get
        if "height" in self._sizes:
            return self._sizes["width"], self._sizes["height"]
        scale = min(
            limit("shortest_edge", math.inf) / min(width, height),
            limit("longest_edge", 1333) / max(width, height),
            limit("max_width", math.inf) / width,
            limit("max_height", math.inf) / height,
            math.sqrt(self._most_pixels / (width * height)),
        )
        # Whole cells of the last map. That also makes for few shapes, and kernels are compiled for each.
        width, height = (max(round(length * scale / _STRIDE), 1) * _STRIDE for length in (width, height))
        return width, height

    @torch.inference_mode()
    def boxes(self, rgb: np.ndarray) -> list[Box]:
        size = self._size_for(rgb.shape[1], rgb.shape[0])
        output = self._model(pixel_values=as_input(rgb, size, self._levels, self._device))
        logits, boxes = output.logits[0].float().cpu(), output.pred_boxes[0].float().cpu()
        if logits.shape[1] > self._model.config.num_labels:
            scores, least = logits.softmax(1), _LEAST_BY_SOFTMAX
        else:
            scores, least = logits.sigmoid(), _LEAST_BY_SIGMOID
        scores, best = scores[:, list(self.classes)].max(1)
        corners = torch.cat([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1).clamp(0, 1)
        names = list(self.classes.values())
        return [
            Box(tuple(corners[at].tolist()), names[best[at]], float(scores[at]))
            for at in scores.argsort(descending=True)
            if scores[at] >= least
        ]
