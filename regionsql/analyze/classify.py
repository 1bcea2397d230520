"""A class for every region or object, from a few examples of each: kernel ridge regression on `features`.

Each class's score is near 1 at its examples, and falls to 0 far from all of them. So the scores' sum says how
familiar a region is. Words add their own scores to those.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold, cross_val_predict

from ..db.ids import check_ids, only
from ..db.statements import IN_MAIN, among, identifier, literal, registered, scalar
from ..db.transactions import transaction
from ..errors import ArgumentError
from ..index.session import Session
from ..search.results import Results
from ..search.text import Text
from ..udfs.arrow import numbers
from ..udfs.tables import REGIONS
from .by_words import WordScores
from .chosen import Chosen
from .features import Features, Rows, embeddings_in, features, in_batches

MAX_EXAMPLES = 1000
TO_LABEL = 20
_RIDGE = 0.1
# How many regions are sampled for their mean distance, and the least that this is taken to be.
_SAMPLE, _LEAST_SPREAD = 500, 0.3
_MOST_FOLDS = 20
_COMMENT = "The answer of classify."


class Classes(Results):
    """(region_id, class, confidence).

    `accuracy` is the share of the examples that the others get right, or None with words or with fewer than two. `to_label` holds the ids
    of the regions that it is least sure of.
    """

    accuracy: float | None
    to_label: list[int]


class Given(NamedTuple):
    """The examples of one class."""

    stored: Chosen
    words: Sequence[Text] = ()


class _Verdicts(NamedTuple):
    """`classes` holds places among the names, and -1 for none. A margin is how far the scores are from another verdict."""

    classes: np.ndarray
    confidences: np.ndarray
    margins: np.ndarray


def _judge(scores: np.ndarray, least: float) -> _Verdicts:
    familiarity, ordered = scores.sum(axis=1), np.sort(np.pad(scores, ((0, 0), (1, 0))), axis=1)
    margins = np.minimum(ordered[:, -1] - ordered[:, -2], np.abs(familiarity - least))
    return _Verdicts(np.where(familiarity > least, scores.argmax(axis=1), -1), ordered[:, -1].clip(0, 1), margins)


def _class_of_each(session: Session, examples: Mapping[str, Given]) -> dict[int, int]:
    if not examples:
        raise ArgumentError("give examples of each class, or tag some regions first")
    names, found = list(examples), dict[int, int]()
    for place, (name, (own, words)) in enumerate(examples.items()):
        if not (own.ids or words) or own.table != REGIONS:
            raise ArgumentError(f"the class {name!r} has no example regions")
        check_ids(session.connection, own.rows(session.layout), own.ids)
        for each in own.ids:
            if found.setdefault(each, place) != place:
                raise ArgumentError(f"region {each} is an example of both {names[found[each]]!r} and {name!r}")
    return found


def _training(session: Session, examples: Mapping[str, Given]) -> Features:
    """Of very many examples, an even share of each class."""
    most, random = max(MAX_EXAMPLES // len(examples), 1), np.random.default_rng(0)
    ids = np.concatenate([random.permutation(np.array(own.stored.ids, np.int64))[:most] for own in examples.values()])
    found = features(session, Rows(session.contents.parts, [among("regions.region_id", ids)]))
    if lacking := set(ids.tolist()) - set(found.ids.tolist()):
        raise ArgumentError(f"region {min(lacking)} has no embedding yet: run embed")
    return found


def _learner(session: Session, rows: Rows, classes: int) -> tuple[KernelRidge, float]:
    """And the least familiarity that earns a class."""
    count = scalar(
        session.connection, f"SELECT count(*) FROM {rows.table.source} WHERE {' AND '.join(['true', *rows.conditions])}"
    )
    sample = features(session, rows.meeting(f"hash({rows.table}.region_id) % {count // _SAMPLE + 1} = 0")).matrix
    spread = max(float(pairwise_distances(sample).mean()) if len(sample) else 0, _LEAST_SPREAD)
    # Embeddings keep classes well apart. Looks do not, and there the more classes are given, the less is left for none.
    sharpness, least = (2, 0.4) if session.embedded else (1, max(0.83 - 0.03 * classes, 0.5))
    return KernelRidge(alpha=_RIDGE, kernel="rbf", gamma=sharpness / spread**2), least


def _like_examples(session: Session, ids: list[int]) -> Rows:
    """The objects in their layers if all are objects, and otherwise the regions."""
    objects = session.contents.objects
    layers = scalar(session.connection, f"SELECT list(layer) FROM {only(objects, ids)}") if ids else None
    if layers and len(layers) == len(ids):
        return Rows(objects, [f"objects.layer IN {literal(sorted(set(layers)))}"])
    return Rows(REGIONS, [])


def classify(session: Session, examples: Mapping[str, Given], rows: Rows | None, conditions: list[str]) -> Classes:
    known = _class_of_each(session, examples)
    rows = rows or _like_examples(session, list(known))
    training, (learner, least) = _training(session, examples), _learner(session, rows, len(examples))
    truth = np.array([known[each] for each in training.ids.tolist()], np.int64)
    targets = np.eye(len(examples), dtype=np.float32)[truth]
    words = [each.words for each in examples.values()]
    by_words = WordScores(session, words) if any(words) else None
    if known:
        learner.fit(training.matrix, targets)

    def scores(found: Features, batch: pa.RecordBatch) -> np.ndarray:
        total = (
            learner.predict(found.matrix).reshape(len(batch), -1) if known else np.zeros((len(batch), len(examples)))
        )
        if by_words:  # They speak where the examples do not.
            unsure = (1 - total.sum(axis=1, keepdims=True)).clip(0, 1)
            total += unsure * by_words.of(embeddings_in(batch), numbers(batch["best"]))
        return total

    parts = [
        (found.ids, *_judge(scores(found, batch), least))
        for found, batch in in_batches(session, rows.meeting(*conditions))
    ]
    columns = [np.concatenate(each) for each in zip(*parts, strict=True)] or [np.empty(0, np.int64)] * 4
    order = np.argsort(columns[0])
    ids, classes, confidences, margins = (each[order] for each in columns)
    is_example = np.isin(ids, list(known))
    classes[is_example] = [known[each] for each in ids[is_example].tolist()]
    confidences[is_example] = 1
    table = {
        "region_id": ids,
        "class": pa.array(list(examples), pa.string()).take(pa.array(classes, mask=classes < 0)),
        "confidence": pa.array(confidences.astype(float).round(4), mask=classes < 0),
    }
    missing = session.embedded.missing if session.embedded else 0
    found = Classes(session.connection, pa.table(table), "", "kernel ridge", unembedded=missing)
    least_sure_first = np.argsort(margins[~is_example], kind="stable")
    found.to_label = ids[~is_example][least_sure_first[:TO_LABEL]].tolist()
    found.accuracy = None
    if len(truth) > 1 and not by_words:
        folds = KFold(min(len(truth), _MOST_FOLDS), shuffle=True, random_state=0)
        held_out = cross_val_predict(learner, training.matrix, targets, cv=folds).reshape(targets.shape)
        found.accuracy = float((_judge(held_out, least).classes == truth).mean())
    return found


def save(connection: DuckDBPyConnection, found: Classes, name: Any) -> None:
    """Only an earlier answer is replaced."""
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"save_as is the name of a table, not {name!r}")
    table = identifier(name)
    earlier = f"SELECT comment FROM duckdb_tables() WHERE {IN_MAIN} AND lower(table_name) = lower(?)"
    if connection.execute(earlier, [name]).fetchall() not in ([], [(_COMMENT,)]):
        raise ArgumentError(
            f"the table {name} is not an answer of classify, and is never replaced: choose another name"
        )
    with transaction(connection), registered(connection, "_rq_new", found.to_arrow_table()):
        connection.execute(
            f"CREATE OR REPLACE TABLE {table} AS FROM _rq_new; COMMENT ON TABLE {table} IS {literal(_COMMENT)}"
        )
    found.sql = f"FROM {table}"
