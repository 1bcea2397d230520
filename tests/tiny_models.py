"""Tiny models with seeded weights, saved by transformers. To import this skips a test where that cannot be done."""

import json

import pytest

torch = pytest.importorskip("torch", reason="the meaning extra is not installed")
transformers = pytest.importorskip("transformers", reason="transformers is not installed")
tokenizers = pytest.importorskip("tokenizers", reason="the meaning extra is not installed")

LEVELS = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
TOWER = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2}
CORPUS = "a photo of a cat. a photo of a dog and a red tractor. two spaces, aaaaaaaa ====== it's a very long sentence"


def _shaken(model):
    """New weights have no biases and equal scales, which would hide a mistake in using them."""
    generator = torch.Generator().manual_seed(0)
    for weight in model.requires_grad_(False).parameters():
        weight.copy_(torch.randn(weight.shape, generator=generator) * (0.05 if weight.ndim == 4 else 0.5))
    return model


def siglip(words=None, sight=None):
    tower = TOWER | {"intermediate_size": 12}
    words, sight = tower | {"vocab_size": 400} | (words or {}), tower | {"image_size": 64} | (sight or {})
    return _shaken(transformers.SiglipModel(transformers.SiglipConfig(text_config=words, vision_config=sight)))


def dino(kind="Dinov2Model", **settings):
    return _shaken(getattr(transformers, kind)(transformers.Dinov2Config(**TOWER, **settings)))


def tokenizer(**options):
    """By merges, as SigLIP 2's is."""
    made = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", **options))
    made.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    made.train_from_iterator([CORPUS], tokenizers.trainers.BpeTrainer(special_tokens=["<unk>", "</s>"], **options))
    made.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    made.add_tokens(["<b>", "cat"])
    return made


def save(model, folder, **options):
    """Laid out as SigLIP 1 is, whose settings name a tokenizer that takes sentencepiece."""
    model.save_pretrained(folder, **options)
    tokenizer().save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "SiglipTokenizer", "pad_token": "</s>"}')
    (folder / "preprocessor_config.json").write_text(json.dumps(LEVELS))
    return folder
