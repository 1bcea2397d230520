"""The table `phrases`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, ModelError
from ..storage.layout import Layout
from ..storage.models import recorded_model
from ..storage.statements import registered, scalar
from ..udfs.meaning.model import NO_EMBEDDINGS, Model, model_of
from ..udfs.meaning.words import phrase_vector, vocabulary, vocabulary_vectors

_SCHEMA = pa.schema([("text", pa.string()), ("vector", pa.list_(pa.int8())), ("in_vocabulary", pa.bool_())])


def _insert(connection: DuckDBPyConnection, table: str, rows: list[tuple[str, np.ndarray | None, bool]]) -> None:
    new = pa.Table.from_pylist([dict(zip(_SCHEMA.names, row, strict=True)) for row in rows], _SCHEMA)
    with registered(connection, "_rq_new", new):
        connection.execute(f"INSERT INTO {table} BY NAME FROM _rq_new ANTI JOIN {table} USING (text)")


def save(connection: DuckDBPyConnection, phrases: Sequence[str]) -> None:
    layout = Layout.of(connection)
    if not all(isinstance(each, str) for each in phrases):
        raise ArgumentError("save_phrases takes each phrase as a string of its own")
    if not (recorded := recorded_model(connection, layout)):
        raise ModelError(NO_EMBEDDINGS)
    table = layout.name("phrases")
    unknown = f"SELECT _rq_plain_text(unnest(?::VARCHAR[])) EXCEPT SELECT text FROM {table} WHERE vector IS NOT NULL"
    texts = sorted(text for (text,) in connection.execute(unknown, [list(phrases)]).fetchall())
    _insert(connection, table, [(text, phrase_vector(model_of(recorded.tag), text), False) for text in texts])


def renew(connection: DuckDBPyConnection, layout: Layout, model: Model) -> None:
    """Store the vocabulary, and the phrases that were saved, as a model sees them. The caller holds the transaction."""
    table = layout.name("phrases")
    saved = scalar(connection, f"SELECT list(text) FROM {table} WHERE NOT in_vocabulary") or []
    connection.execute(f"DELETE FROM {table}")
    if model.has_words:
        _insert(
            connection, table, [(*each, True) for each in zip(vocabulary(), vocabulary_vectors(model), strict=True)]
        )
    _insert(
        connection, table, [(text, phrase_vector(model, text) if model.has_words else None, False) for text in saved]
    )
