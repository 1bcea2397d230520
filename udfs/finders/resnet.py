"""A detector's ResNet, with each batch norm folded into its convolution. It reads timm's weights without timm."""

from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import ModelError
from .checkpoint import Checkpoint
from .layers import Convolution

_BASIC = {"layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]}
_TIMM_SHAPES: dict[str, dict[str, Any]] = {
    "resnet18": _BASIC | {"depths": [2, 2, 2, 2]},
    "resnet34": _BASIC | {"depths": [3, 4, 6, 3]},
    "resnet50": {"depths": [3, 4, 6, 3]},
    "resnet101": {"depths": [3, 4, 23, 3]},
    "resnet152": {"depths": [3, 8, 36, 3]},
}
# Their settings mean timm's resnet50 unless they say otherwise.
_TIMM_BY_DEFAULT = ("conditional_detr", "dab-detr", "deformable_detr", "detr", "table-transformer")
_EPSILON = 1e-5


def timm_stand_in(source: Checkpoint) -> dict[str, Any] | None:
    """The settings of transformers' own ResNet in the shape of the model's backbone, if that is one of timm's."""
    settings = source.settings
    backbone = settings.get("backbone_config")
    if not backbone and settings.get("use_timm_backbone", settings.get("model_type") in _TIMM_BY_DEFAULT):
        backbone = {"model_type": "timm_backbone", "backbone": settings.get("backbone") or "resnet50"}
    if not backbone or backbone.get("model_type") != "timm_backbone":
        return None
    if (shape := _TIMM_SHAPES.get(backbone["backbone"].split(".")[0])) is None:
        from importlib.util import find_spec

        if find_spec("timm"):
            return None
        raise ModelError(f"{source.name} is built on timm's {backbone['backbone']}: pip install timm")
    stages = [2, 3, 4] if settings.get("num_feature_levels", 1) > 1 else [4]
    return shape | {"model_type": "resnet", "out_indices": stages}


class _Block(NamedTuple):
    steps: list[Convolution]
    shortcut: Convolution | None


class TimmResNet(torch.nn.Module):
    def __init__(self, source: Checkpoint, stand_in: dict[str, Any]) -> None:
        super().__init__()
        self._source, self._wanted = source, stand_in["out_indices"]
        first = "layer1.0.conv1.weight"
        self._prefix = next((name.removesuffix(first) for name in source.weights.shapes if name.endswith(first)), "")
        self._stem = self._folded("conv1", "bn1", stride=2)
        is_dilated = (
            source.settings.get("dilation") or (source.settings.get("backbone_config") or {}).get("output_stride") == 16
        )
        self._stages = []
        for stage, depth in enumerate(stand_in["depths"], 1):
            # A dilated model keeps the size of its last stage's map, and spreads the later kernels instead.
            dilation = 2 if is_dilated and stage == 4 else 1
            blocks = [self._block(f"layer{stage}.0", 1 if stage == 1 else 2 // dilation, 1)]
            self._stages.append(blocks + [self._block(f"layer{stage}.{at}", 1, dilation) for at in range(1, depth)])

    def _block(self, name: str, stride: int, dilation: int) -> _Block:
        is_bottleneck = self._source.has(f"{self._prefix}{name}.conv3")
        strides = (1, stride, 1) if is_bottleneck else (stride, 1)
        steps = [
            self._folded(f"{name}.conv{at}", f"{name}.bn{at}", by, dilation, "relu" if at < len(strides) else "none")
            for at, by in enumerate(strides, 1)
        ]
        if not self._source.has(f"{self._prefix}{name}.downsample.0"):
            return _Block(steps, None)
        return _Block(steps, self._folded(f"{name}.downsample.0", f"{name}.downsample.1", stride, activation="none"))

    def _folded(
        self, layer: str, norm: str, stride: int, dilation: int = 1, activation: Literal["none", "relu"] = "relu"
    ) -> Convolution:
        weight = self._source.tensor(f"{self._prefix}{layer}.weight")
        gain, bias, mean, variance = (
            self._source.tensor(f"{self._prefix}{norm}.{part}")
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain *= (variance + _EPSILON).rsqrt()
        reach = weight.shape[-1] // 2
        return Convolution(
            weight * gain[:, None, None, None],
            bias - mean * gain,
            self._source.place,
            padding=[reach * dilation] * 2,
            stride=[stride] * 2,
            dilation=[dilation if reach else 1] * 2,
            activation=activation,
        )

    def forward(self, pixels: Tensor) -> "_Maps":
        x, maps = functional.max_pool2d(self._stem(pixels), 3, 2, 1), _Maps()
        for stage, blocks in enumerate(self._stages, 1):
            for steps, shortcut in blocks:
                inner = x
                for step in steps:
                    inner = step(inner)
                x = inner.add_(shortcut(x) if shortcut else x).relu_()
            if stage in self._wanted:
                maps.append(x.float())
        return maps


class _Maps(list[Tensor]):
    """Some detectors take a list from their backbone, and some ask it for this attribute."""

    @property
    def feature_maps(self) -> list[Tensor]:
        return self
