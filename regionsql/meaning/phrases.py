"""The table `phrases`."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import scalar, upsert
from ..errors import ArgumentError, ModelError
from ..format.layout import Layout
from ..storage.models import recorded_model
from ..udfs.meaning.base import Model
from ..udfs.meaning.model import NO_EMBEDDINGS
from ..udfs.meaning.words import phrase_vectors, vocabulary, vocabulary_vectors

_SCHEMA = pa.schema([("text", pa.string()), ("vector", pa.list_(pa.int8())), ("in_vocabulary", pa.bool_())])


def _store(
    connection: DuckDBPyConnection,
    table: str,
    texts: list[str],
    vectors: Iterable[np.ndarray | None],
    in_vocabulary: bool = False,
) -> None:
    upsert(connection, table, pa.table([texts, list(vectors), [in_vocabulary] * len(texts)], schema=_SCHEMA), "text")


def save(connection: DuckDBPyConnection, phrases: Sequence[str]) -> None:
    layout = Layout.of(connection)
    if not all(isinstance(each, str) for each in phrases):
        raise ArgumentError("save_phrases takes each phrase as a string of its own")
    if not (recorded := recorded_model(connection, layout)):
        raise ModelError(NO_EMBEDDINGS)
    table = layout.name("phrases")
    unknown = f"SELECT _rq_plain_text(unnest(?::VARCHAR[])) EXCEPT SELECT text FROM {table} WHERE vector IS NOT NULL"
    texts = sorted(text for (text,) in connection.execute(unknown, [list(phrases)]).fetchall())
    _store(connection, table, texts, phrase_vectors(recorded.tag, texts))


def _saved(connection: DuckDBPyConnection, layout: Layout, model: Model) -> list[str]:
    """Those that are no words of this model's vocabulary."""
    saved = scalar(connection, f"SELECT list(text ORDER BY text) FROM {layout.name('phrases')} WHERE NOT in_vocabulary")
    return [text for text in saved or () if not (model.has_words and text in vocabulary())]


def warm_up(connection: DuckDBPyConnection, layout: Layout, model: Model) -> None:
    """So that `renew` finds them in the cache, and runs no model while it holds the library."""
    if model.has_words:
        phrase_vectors(model.tag, _saved(connection, layout, model))


def renew(connection: DuckDBPyConnection, layout: Layout, model: Model) -> None:
    """Store the vocabulary, and the phrases that were saved, as a model sees them. The caller holds the transaction."""
    table = layout.name("phrases")
    saved = _saved(connection, layout, model)
    words = list(vocabulary()) if model.has_words else []
    connection.execute(f"DELETE FROM {table} WHERE in_vocabulary AND text NOT IN ?::VARCHAR[]", [words])
    if model.has_words:
        _store(connection, table, words, vocabulary_vectors(model), in_vocabulary=True)
    _store(connection, table, saved, phrase_vectors(model.tag, saved) if model.has_words else [None] * len(saved))
