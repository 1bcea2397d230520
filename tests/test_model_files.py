"""Models that lack a file, or whose files are damaged. They are tiny and made here, and the hub is a stand-in."""

import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tiny_models
from helpers import random_scene
from tiny_models import LEVELS, torch

from regionsql import ModelError
from regionsql.udfs.meaning.base import View
from regionsql.udfs.meaning.hub import _in_cache, pretrained

FILES = ["config.json", "model.safetensors", "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json"]
COMMIT = "0" * 40


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return tiny_models.save(tiny_models.siglip(), tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "model")


@pytest.fixture
def hub(whole, tmp_path, monkeypatch):
    """It has `tiny/siglip`, which is also in the cache."""
    home = tmp_path / "models--tiny--siglip"
    hub = SimpleNamespace(cached=shutil.copytree(whole, home / "snapshots" / COMMIT), is_online=True, size=None)
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(COMMIT)

    def model_info(*arguments, **options):
        if not hub.is_online:
            raise ConnectionError("no network")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file, size=hub.size) for file in FILES])

    def download(*arguments, local_files_only=False, **options):
        return hub.cached if local_files_only else shutil.copytree(whole, hub.cached, dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", model_info)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return hub


def vectors(wanted):
    """Of a picture and of two words."""
    model = pretrained(wanted)
    [found] = model.embed([View(random_scene(0), np.zeros((48, 64), int), 1)])
    return np.vstack([found.regions, model.encode(["cat", "dog"])])


def test_siglip_1_needs_no_sentencepiece(whole):
    _, cat, dog = vectors(whole)
    assert not np.array_equal(cat, dog)


@pytest.mark.parametrize("file", FILES)
def test_a_folder_that_lacks_a_file_is_told_which(folder, file):
    (folder / file).unlink()
    with pytest.raises(ModelError, match=f"lacks {file}$"):
        vectors(folder)


@pytest.mark.parametrize("file", FILES)
def test_a_file_that_is_cut_short(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:-9])
    with pytest.raises(ModelError, match=r"cannot (read|load)"):
        vectors(folder)


@pytest.mark.parametrize("file", FILES)
def test_the_cache_is_completed_or_its_gap_is_named(whole, hub, file):
    (hub.cached / file).unlink()
    hub.is_online = False
    with pytest.raises(ModelError, match="no network" if file == "config.json" else f"{file}.*no network"):
        vectors("tiny/siglip")
    hub.is_online = True
    assert np.array_equal(vectors("tiny/siglip"), vectors(whole))
    hub.is_online = False
    assert np.array_equal(vectors("tiny/siglip"), vectors(whole))


@pytest.mark.parametrize(("size", "told"), [(None, "siglip. It"), (34_000_000, "siglip, 34 MB. It")])
def test_a_download_gives_its_size_where_that_is_known(hub, caplog, size, told):
    (hub.cached / "tokenizer.json").unlink()
    hub.size = size
    pretrained("tiny/siglip")
    assert told in caplog.text


@pytest.mark.parametrize("revision", [None, COMMIT, "f" * 40])
@pytest.mark.parametrize("name", ["tiny/siglip", "tiny/absent"])
def test_the_cache_is_read_as_the_hub_reads_it(hub, name, revision):
    from huggingface_hub import try_to_load_from_cache

    found = _in_cache(name, revision)
    assert (found and str(found / "config.json")) == try_to_load_from_cache(name, "config.json", revision=revision)


def test_a_name_that_no_model_could_have():
    with pytest.raises(ModelError, match="my models/best one"):
        pretrained("my models/best one")


def test_weights_in_shards(whole, folder):
    (folder / "model.safetensors").unlink()
    tiny_models.siglip().save_pretrained(folder, max_shard_size="10KB")
    assert np.array_equal(vectors(folder), vectors(whole))
    (shard := max(folder.glob("*.safetensors"))).unlink()
    with pytest.raises(ModelError, match=shard.name):
        vectors(folder)


def test_settings_as_a_processor_saves_them(whole, folder):
    (folder / "preprocessor_config.json").unlink()
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": LEVELS}))
    assert np.array_equal(vectors(folder), vectors(whole))


@pytest.mark.parametrize("tower", ["text_model", "vision_model"])
def test_absent_weights_are_not_made_up(folder, tower):
    model = tiny_models.siglip()
    model.save_pretrained(
        folder, state_dict={key: each for key, each in model.state_dict().items() if tower not in key}
    )
    with pytest.raises(ModelError, match=r"lacks \d+ weights"):
        vectors(folder)


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        ("config.json", '"hidden_size": 8', '"hidden_size": 16', r"cannot load the weights.*by config\.json"),
        ("config.json", '"num_hidden_layers": 2', '"num_hidden_layers": 3', r"lacks \d+ weights"),
        ("config.json", '"num_hidden_layers": 2', '"num_hidden_layers": "two"', r"cannot read the config\.json"),
        ("config.json", '"num_attention_heads": 2', '"num_attention_heads": 3', "cannot run"),
        ("config.json", "gelu_pytorch_tanh", "mish", "hidden_act is mish"),
        ("model.safetensors", '"F32"', '"I32"', "of the type I32"),
        ("preprocessor_config.json", "image_std", "other", "image_std"),
        ("tokenizer_config.json", "</s>", "<none>", "pad_token"),
        ("tokenizer.json", '"vocab"', '"other"', "cannot load the tokenizer"),
    ],
)
def test_files_that_do_not_fit_each_other(folder, file, old, new, told):
    (folder / file).write_bytes((folder / file).read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(ModelError, match=told):
        vectors(folder)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1"])
def test_weights_that_were_never_fetched(folder, content):
    (folder / "model.safetensors").write_bytes(content)
    with pytest.raises(ModelError, match="not a safetensors file"):
        vectors(folder)


def test_weights_that_are_overwritten_while_in_use(folder):
    os.utime(file := folder / "model.safetensors", (0, 0))
    model = pretrained(folder)
    file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    with pytest.raises(ModelError, match="written to"):
        model.encode(["cat"])


@pytest.mark.parametrize(("generation", "dtype"), [(7, torch.float32), (8, torch.bfloat16)])
def test_bfloat16_only_on_a_card_that_has_it(monkeypatch, generation, dtype):
    from regionsql.udfs.meaning.torch_engine import _device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=generation))
    monkeypatch.setattr(torch.cuda, "_check_bf16_tensor_supported", lambda _: True)  # It can be emulated on any.
    assert _device() == ("cuda", dtype)
