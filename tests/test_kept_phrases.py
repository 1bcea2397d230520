"""Phrases in the user's cache."""

import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BLUE, GREEN, bands, cli, column, one, save
from toy_model import Toy

import regionsql
from regionsql import ModelError, Text
from regionsql.udfs import user_cache
from regionsql.udfs.meaning import kept, model, words

posix = pytest.mark.skipif(sys.platform == "win32", reason="it takes POSIX's owners and modes")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(user_cache, "user_cache_path", lambda name: tmp_path / "cache")
    words.phrase_vector.cache_clear()
    return tmp_path / "cache" / "words"


@pytest.fixture
def meadow(db, tmp_path):
    db.ingest(save(bands(BLUE, GREEN), tmp_path / "meadow.png"), workers=0)
    return db


def start_anew(monkeypatch):
    """As a later process, on a machine that has lost the model."""

    def gone(name):
        raise ModelError("the model was asked for")

    words.phrase_vector.cache_clear()
    monkeypatch.setattr(model, "_open", {})
    monkeypatch.setattr("regionsql.udfs.meaning.hub.pretrained", gone)


def test_a_phrase_that_was_typed_needs_no_model_on_any_route(cache, toy, meadow, monkeypatch):
    meadow.embed()
    typed = one(meadow, "SELECT phrase('un cielo')")
    meadow.close()
    start_anew(monkeypatch)
    with regionsql.connect(meadow.path, read_only=True) as db:
        assert one(db, "SELECT phrase(' Un  CIELO')") == typed
        assert column(db, "SELECT shows(r, 'un cielo') FROM regions r ORDER BY cy") == [True, False]
        assert db.similar_regions(Text("un cielo"), 1)[0].distance < 0.2
        with pytest.raises(ModelError, match="was asked for"):
            db.similar_regions(Text("otro cielo"))
    with regionsql.connect(meadow.path) as db:
        db.save_phrases("un cielo")
        assert one(db, "SELECT vector FROM phrases WHERE text = 'un cielo'") == typed["vector"]


@pytest.mark.parametrize("change", ["weights", "name", "recipe"])
def test_it_serves_only_the_same_model_and_recipe(cache, toy, monkeypatch, change):
    words.phrase_vector(toy.tag, "un cielo")
    start_anew(monkeypatch)
    tag = toy.tag + (change == "weights")
    monkeypatch.setitem(model.recorded, tag, "another/model" if change == "name" else toy.name)
    if change == "recipe":
        monkeypatch.setattr(words, "_RECIPE", (*words._RECIPE, "later"))
    with pytest.raises(ModelError, match="was asked for"):
        words.phrase_vector(tag, "un cielo")


def test_the_vocabulary_and_the_general_nouns_are_encoded_once(cache, toy, monkeypatch):
    first, asked, encode = words.vocabulary_vectors(toy), [], Toy.encode
    monkeypatch.setattr(Toy, "encode", lambda self, sentences: asked.extend(sentences) or encode(self, sentences))
    words._general.cache_clear()
    assert (words.vocabulary_vectors(toy) == first).all()
    words.phrase_vector(toy.tag, "the cielo")
    assert asked == ["a photo of a cielo."]


def test_many_phrases_are_saved_as_one_job(cache, toy, meadow, monkeypatch):
    meadow.embed()
    texts, asked, encode = [f"thing {number}" for number in range(30)], [], Toy.encode
    monkeypatch.setattr(Toy, "encode", lambda self, sentences: asked.append(len(sentences)) or encode(self, sentences))
    with pytest.raises(regionsql.ArgumentError, match="at least one word"):
        meadow.save_phrases(*texts, " ")
    meadow.save_phrases(*texts)
    assert asked == [30]
    stored = dict(meadow.execute("SELECT text, vector FROM phrases WHERE NOT in_vocabulary").fetchall())
    assert stored == {text: words.phrase_vector(toy.tag, text).tolist() for text in texts}


@pytest.mark.parametrize("harm", ["empty", "cut", "flipped", "another's", "deleted"])
def test_a_damaged_entry_is_made_anew(cache, harm):
    kept.kept(("other",), lambda: b"other bytes")
    [other] = cache.iterdir()
    kept.kept(("key",), lambda: b"first bytes")
    [file] = set(cache.iterdir()) - {other}
    whole = file.read_bytes()
    harmed = {"cut": whole[:-1], "flipped": whole[:-1] + b"!", "another's": other.read_bytes()}
    file.write_bytes(harmed.get(harm, b""))
    if harm == "deleted":
        shutil.rmtree(cache.parent)
    assert [kept.kept(("key",), lambda made=made: made) for made in (b"second", b"third")] == [b"second"] * 2


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 3), ("MAX_BYTES", 3500)])
def test_it_is_bounded_and_drops_what_was_used_least_lately(cache, monkeypatch, limit, value):
    monkeypatch.setattr(kept, limit, value)
    for key in "abacad":
        kept.kept((key,), lambda: bytes(1000))
        for file in cache.iterdir():  # The clock may be too coarse to order them.
            os.utime(file, (file.stat().st_mtime - 10,) * 2)
    assert len(list(cache.iterdir())) == 3
    assert [kept.kept((key,), lambda: b"new") == b"new" for key in "acdb"] == [False, False, False, True]


def test_writers_that_drop_each_others_entries(cache, monkeypatch):
    monkeypatch.setattr(kept, "MAX_ENTRIES", 3)
    keys = [number % 7 for number in range(400)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda key: kept.kept((key,), lambda: bytes([key]) * 50_000), keys)
    assert list(found) == [bytes([key]) * 50_000 for key in keys]


@posix
def test_it_is_private(cache):
    cache.mkdir(mode=0o755, parents=True)
    kept.kept(("my secret",), lambda: b"bytes")
    [file] = cache.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (cache, file)] == [0o700, 0o600]
    assert b"secret" not in file.name.encode() + file.read_bytes()


@posix
def test_another_users_folder_is_not_read(cache, monkeypatch):
    kept.kept(("key",), lambda: b"theirs")
    monkeypatch.setattr(os, "geteuid", lambda: cache.stat().st_uid + 1)
    assert kept.kept(("key",), lambda: b"mine") == b"mine"


def test_an_unwritable_cache_only_costs_time(cache, toy, meadow):
    cache.parent.touch()
    meadow.embed()
    assert column(meadow, "SELECT shows(r, 'un cielo') FROM regions r ORDER BY cy") == [True, False]


def test_what_each_command_imports(meadow, tmp_path):
    import tiny_models

    def search(*query):
        done = cli("search", meadow.path, *query, env={"PYTHONPROFILEIMPORTTIME": "1", **os.environ})
        assert done.returncode == 0, done.stderr[-500:]
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        return done.stdout, imported & {"huggingface_hub", "tokenizers", "torch", "transformers"}

    meadow.embed(folder := tiny_models.save(tiny_models.siglip(), tmp_path / "model"))
    meadow.close()
    words = f"a red tractor {os.urandom(8).hex()}"  # The user's own cache has never seen it.
    rows, imported = search("--text", words)
    assert imported == {"tokenizers"}
    assert search(tmp_path / "meadow.png")[1] == set()
    shutil.rmtree(folder)
    assert search("--text", words) == (rows, set())
