"""The two default models of `detect` as transformers runs them: in float32, DETR at 800 pixels and SAM at 1,024."""

import json
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from pycocotools import mask as run_lengths
from safetensors.torch import load_file

from regionsql.udfs.finders.models import DEFAULT_DETECTOR, DEFAULT_OUTLINER
from regionsql.udfs.meaning.hub import locate

LEAST_SCORE, SAM_SIDE = 0.7, 1024


def _as_timm_saved_it(name: str) -> str:
    *path, kind, leaf = name.split(".")
    is_norm = kind == "normalization"
    layer = "bn" if is_norm else "conv"
    if path[0] == "embedder":
        return f"{layer}1.{leaf}"
    step = f"downsample.{int(is_norm)}" if path[5] == "shortcut" else f"{layer}{int(path[6]) + 1}"
    return f"layer{int(path[2]) + 1}.{path[4]}.{step}.{leaf}"


class StockDetector:
    def __init__(self) -> None:
        transformers.logging.set_verbosity_error()
        folder = locate(DEFAULT_DETECTOR, "")[1]
        # Its backbone is timm's, which needs torchvision. transformers has the same network.
        settings = {
            key: each for key, each in json.loads((folder / "config.json").read_text()).items() if key != "backbone"
        }
        config = transformers.DetrConfig.from_dict(
            settings | {"backbone_config": {"model_type": "resnet", "out_indices": [4]}}
        )
        self._detr = transformers.DetrForObjectDetection.from_pretrained(folder, config=config).eval()
        saved = {
            key.partition("conv_encoder.model.")[2]: each
            for key, each in load_file(folder / "model.safetensors").items()
        }
        backbone = self._detr.model.backbone.model
        backbone.load_state_dict({name: saved[_as_timm_saved_it(name)] for name in backbone.state_dict()})
        self._processor = transformers.DetrImageProcessorPil.from_pretrained(folder)
        self._sam = transformers.Sam2Model.from_pretrained(locate(DEFAULT_OUTLINER, "")[1]).eval()

    @torch.inference_mode()
    def find(self, file: Path) -> list[dict[str, object]]:
        """As `add_objects` takes them."""
        photo = Image.open(file).convert("RGB")
        answer = self._detr(**self._processor(photo, return_tensors="pt"))
        [seen] = self._processor.post_process_object_detection(answer, LEAST_SCORE, [(SAM_SIDE, SAM_SIDE)])
        if not len(seen["boxes"]):
            return []
        # SAM's own processor needs torchvision too. DETR's has the same levels.
        pixels = self._processor(photo, size={"height": SAM_SIDE, "width": SAM_SIDE}, return_tensors="pt").pixel_values
        logits = self._sam(pixel_values=pixels, input_boxes=seen["boxes"][None], multimask_output=False).pred_masks[
            :, :, 0
        ]
        masks = torch.nn.functional.interpolate(logits, photo.size[::-1], mode="bilinear")[0] > 0
        names = self._detr.config.id2label
        return [
            {
                "mask": run_lengths.encode(np.asfortranarray(mask, np.uint8)),
                "class": names[int(label)],
                "score": float(score),
            }
            for mask, label, score in zip(masks.numpy(), seen["labels"], seen["scores"], strict=True)
        ]
