"""The pretrained models as transformers runs them, in float32. They import nothing from the product."""

import numpy as np
from PIL import Image

ODD_TEXTS = [
    "a photo of a red tractor.",
    "",
    "  Two   SPACES\tand\na line ",
    "猫と犬 🐈‍⬛ ﷽ \U0010fffd e\u0301 ß",
    'it\'s <b>50%</b>; "or" </s> <eos><pad> <unk> \\ \0',
    "▁ aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa ===================================",
    "a very long sentence about Donaudampfschifffahrt " * 40,
]


def cosines(a, b):
    return (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def token_ids(folder, sentences, length):
    import transformers

    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    return tokenizer(sentences, padding="max_length", max_length=length, truncation=True, return_tensors="pt").input_ids


def _load(kind, folder):
    import torch
    import transformers

    return getattr(transformers, kind).from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)


def sentences(folder, texts):
    tower = _load("SiglipTextModel", folder)
    found = tower(input_ids=token_ids(folder, texts, tower.config.max_position_embeddings)).pooler_output.numpy()
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def _pixels(rgb, side, mean, std):
    import torch

    square = np.array(Image.fromarray(rgb).resize((side, side), Image.Resampling.BILINEAR))
    return torch.tensor((square / 255 - mean) / std).float().permute(2, 0, 1)[None]


def siglip_picture(folder, rgb, masks):
    """The vectors of some regions, each a mask over the patches, and last that of the whole."""
    import torch
    from torch.nn.functional import normalize

    tower = _load("SiglipVisionModel", folder)
    tower = getattr(tower, "vision_model", tower)  # Up to transformers 5.5, it wraps the tower.
    seen = tower(pixel_values=_pixels(rgb, tower.config.image_size, 0.5, 0.5))
    patches, scene, regions = seen.last_hidden_state[0], normalize(seen.pooler_output)[0], []
    likeness = normalize(patches) @ normalize(patches).T
    for mask in torch.tensor(masks):
        distinct = mask & (likeness[mask].mean(dim=0) - likeness[~mask].mean(dim=0) > 0.04)
        mean = patches[distinct if distinct.any() else mask].mean(dim=0)
        regions.append(normalize(tower.head(mean[None, None]))[0] + 0.2 * scene)
    return torch.stack([*regions, scene]).numpy()


def dino_picture(folder, rgb, masks, mean=0.5, std=0.5):
    tokens = _load("Dinov2Model", folder)(pixel_values=_pixels(rgb, 224, mean, std)).last_hidden_state[0].numpy()
    return np.array([*(tokens[1:][mask].mean(axis=0) for mask in masks), tokens[0]])


def halves(rgb, grid):
    """The picture at a size that the grid divides, labels for its top and bottom, and those as masks over the patches."""
    rgb = np.array(Image.fromarray(rgb).resize((8 * grid, 8 * grid)))
    labels = (np.indices(rgb.shape[:2])[0] >= 8 * (grid // 2)).astype(int)
    return rgb, labels, np.array([labels[::8, ::8].ravel() == label for label in (0, 1)])
