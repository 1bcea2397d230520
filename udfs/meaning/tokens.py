"""From sentences to the ids of their pieces, by the `tokenizers` library.

To load SigLIP 2's tokenizer whole takes longer than the rest of a search, and 400 MB. Nearly all of it is rules that merge two
pieces into one, and a rule can only apply if the text holds what it makes. So the rules are kept in a table, and each call
builds a tokenizer from the few that its sentences can use. The ids are the same.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .kept import kept

# `cut` is the length of the left one of the two pieces that make `piece`. The first rule that applies is taken.
_RULES = pa.schema([("piece", pa.string()), ("id", pa.int32()), ("cut", pa.int16())])
# Beyond so many characters, to list their runs costs more than to load every rule.
_LONG_TEXT = 50_000


def _split(file: Path) -> bytes:
    """An Arrow table of the rules, with the rest of the tokenizer as its metadata."""
    tokenizer = json.loads(file.read_bytes())
    model, pieces, ids, cuts = tokenizer["model"], [], [], []
    if model.get("type") == "BPE" and not (model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")):
        for rule in model["merges"]:
            left, right = rule.split(" ") if isinstance(rule, str) else rule
            pieces.append(left + right)
            cuts.append(len(left))
        ids, made = [model["vocab"][piece] for piece in pieces], set(pieces)
        # An added token takes its id from the vocabulary, or else from the vocabulary's size.
        added = {token["content"]: token["id"] for token in tokenizer.get("added_tokens", [])}
        model["vocab"] = added | {piece: at for piece, at in model["vocab"].items() if piece not in made}
        model["merges"] = []
    rest = {"tokenizer": json.dumps(tokenizer), "longest": str(max(map(len, pieces), default=0))}
    sink, schema = pa.BufferOutputStream(), _RULES.with_metadata(rest)
    with pa.ipc.new_stream(sink, schema) as stream:
        stream.write(pa.table([pieces, ids, cuts], schema=schema))
    return sink.getvalue().to_pybytes()


def _rules_of(file: Path) -> pa.Table:
    status = file.stat()
    key = "tokenizer", str(_RULES), str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return pa.ipc.open_stream(kept(key, lambda: _split(file))).read_all()


def _tokenizer(rules: pa.Table) -> Any:
    from tokenizers import Tokenizer

    described = json.loads(rules.schema.metadata[b"tokenizer"])
    for piece, at, cut in zip(*rules.to_pydict().values(), strict=True):
        described["model"]["vocab"][piece] = at
        described["model"]["merges"].append([piece[:cut], piece[cut:]])
    return Tokenizer.from_str(json.dumps(described | {"padding": None, "truncation": None}))


def _usable(rules: pa.Table, sentences: Sequence[str]) -> pa.Table:
    import pyarrow.compute as pc

    if not len(rules) or sum(map(len, sentences)) > _LONG_TEXT:
        return rules
    # With no rules, it spells each sentence as the rules will find it.
    speller, longest = _tokenizer(rules.slice(0, 0)), int(rules.schema.metadata[b"longest"])
    spelt = ("".join(map(speller.id_to_token, speller.encode(sentence).ids)) for sentence in sentences)
    runs = {text[at : at + size] for text in spelt for at in range(len(text)) for size in range(1, longest + 1)}
    return rules.filter(pc.is_in(rules["piece"], pa.array(runs, pa.string())))


def token_ids(folder: Path, settings: dict[str, Any], sentences: Sequence[str], length: int) -> np.ndarray:
    """(sentences, length), padded or cut. `settings` are those of tokenizer_config.json."""
    if not (file := folder / "tokenizer.json").is_file():
        from transformers import AutoTokenizer  # It alone knows what SigLIP 1 does to a text before spiece.model.

        slow = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        return np.array(slow(list(sentences), padding="max_length", max_length=length, truncation=True).input_ids)
    tokenizer = _tokenizer(_usable(_rules_of(file), sentences))
    pad = settings.get("pad_token")
    if not pad or (pad_id := tokenizer.token_to_id(pad["content"] if isinstance(pad, dict) else pad)) is None:
        raise ValueError("its tokenizer_config.json names no pad_token that tokenizer.json has")
    tokenizer.enable_truncation(length, direction=settings.get("truncation_side", "right"))
    tokenizer.enable_padding(direction=settings.get("padding_side", "right"), pad_id=pad_id, length=length)
    # Not as a batch, whose threads would make the library warn at every later fork.
    return np.array([tokenizer.encode(sentence).ids for sentence in sentences])
