"""Our towers and tokens against transformers', on both engines."""

import json

import model_twins
import numpy as np
import pytest
import tiny_models
from helpers import random_scene
from model_twins import ODD_TEXTS
from tiny_models import torch

from regionsql.udfs.meaning import tokens
from regionsql.udfs.meaning.base import View
from regionsql.udfs.meaning.hub import pretrained


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("regionsql.udfs.meaning.torch_engine._device", lambda: ("cpu", torch.float32))


def check_pictures(folder, twin, grid):
    rgb, labels, masks = model_twins.halves(random_scene(0), grid)
    model, view, expected = pretrained(folder), View(rgb, labels, 2), twin(folder, rgb, masks)
    assert np.vstack(model.embed_query(view)) == pytest.approx(expected, abs=1e-4)
    assert np.vstack(model.embed([View(rgb[::-1], labels * 0, 1), view])[1]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("dtype", "shard", "words", "sight"),
    [
        (torch.float32, "1GB", {}, {}),
        (torch.float16, "4KB", {"projection_size": 6, "max_position_embeddings": 16}, {"image_size": 70}),
        (torch.bfloat16, "4KB", {"hidden_act": "gelu", "layer_norm_eps": 0.1}, {"num_attention_heads": 4}),
    ],
)
def test_siglip(tmp_path, dtype, shard, words, sight):
    folder = tiny_models.save(tiny_models.siglip(words, sight).to(dtype), tmp_path, max_shard_size=shard)
    model, twin = pretrained(folder), model_twins.sentences(folder, ODD_TEXTS)
    assert np.vstack([model.encode([text]) for text in ODD_TEXTS]) == pytest.approx(twin, abs=1e-5)
    assert model.encode(ODD_TEXTS * 5) == pytest.approx(np.tile(twin, (5, 1)), abs=1e-5)
    check_pictures(folder, model_twins.siglip_picture, 4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"image_size": 518, "use_swiglu_ffn": True},
        {"image_size": 70, "qkv_bias": False, "mlp_ratio": 2},
        {"kind": "Dinov2ForImageClassification"},
    ],
)
def test_dinov2(tmp_path, settings):
    check_pictures(tiny_models.save(tiny_models.dino(**settings), tmp_path), model_twins.dino_picture, 16)


@pytest.mark.parametrize("options", [{}, {"continuing_subword_prefix": "##"}, {"end_of_word_suffix": "</w>"}])
@pytest.mark.parametrize("sides", [{}, {"padding_side": "left", "truncation_side": "left"}])
def test_tokens(tmp_path, options, sides):
    settings = {"pad_token": "</s>", **sides}
    tiny_models.tokenizer(**options).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    letters = np.random.default_rng(0).choice([*tiny_models.CORPUS, "<b>", "cat", "photo", "tract"], (30, 12))
    texts = [*ODD_TEXTS, *map("".join, letters), "a dog " * 10_000]
    found = np.vstack([tokens.token_ids(tmp_path, settings, [text], 24) for text in texts])
    assert found.tolist() == model_twins.token_ids(tmp_path, texts, 24).tolist()


def test_only_the_rules_that_a_sentence_can_use_are_loaded(tmp_path):
    tiny_models.tokenizer().save(str(file := tmp_path / "tokenizer.json"))
    rules = tokens._rules_of(file)
    usable = tokens._usable(rules, ["dog"])["piece"].to_pylist()
    assert "▁dog" in usable and all(piece in "▁dog</s>" for piece in usable) and len(rules) > 30
