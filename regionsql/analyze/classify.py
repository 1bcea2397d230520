"""A class for every region or object, from a few examples of each. Words add their own scores to the `Learner`'s."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..db.ids import check_ids, only
from ..db.statements import IN_MAIN, among, identifier, literal, registered, scalar
from ..db.transactions import transaction
from ..errors import ArgumentError
from ..index.session import Session
from ..search.results import Results
from ..udfs.arrow import numbers
from ..udfs.cues import SPECTRUM
from ..udfs.cues.place import CENTROID
from ..udfs.tables import REGIONS
from .by_words import WordScores
from .examples import MAX_EXAMPLES, Given
from .familiarity import FAMILIAR, OTHERS
from .features import Describer, Rows, embeddings_in
from .kinds import Kinds, other_scale, warn_of_untaught
from .learner import BY_LOOKS, EMBEDDED, Learner
from .ridge import Blocks, Taught

TO_LABEL = 20
_GRAZED = 0.25
_COMMENT = "The answer of classify."

Examples = Mapping[str, Given]


class Classes(Results):
    """(region_id, class, confidence).

    `accuracy` is the share of the examples that the others get right, where those that touch are left out together, or None with
    words or with fewer than two. `to_label` holds the ids of the regions that it is least sure of. `weights` has what it learnt for each
    cue: a factor on its usual weight, of 1 at most.
    """

    accuracy: float | None
    to_label: list[int]
    weights: dict[str, float]


class _Verdicts(NamedTuple):
    """`classes` holds places among the names, and -1 for none. A margin is how far the scores are from another verdict."""

    classes: np.ndarray
    confidences: np.ndarray
    margins: np.ndarray


def _judge(scores: np.ndarray) -> _Verdicts:
    familiarity, ordered = scores.sum(axis=1), np.sort(np.pad(scores, ((0, 0), (1, 0))), axis=1)
    leads = np.where(familiarity > FAMILIAR, ordered[:, -1] - ordered[:, -2], np.inf)
    margins = np.minimum(leads, np.abs(familiarity - FAMILIAR))
    return _Verdicts(np.where(familiarity > FAMILIAR, scores.argmax(axis=1), -1), ordered[:, -1].clip(0, 1), margins)


class _Known(NamedTuple):
    """The example regions in order, with each one's share in each class."""

    ids: np.ndarray
    shares: np.ndarray

    @property
    def best(self) -> np.ndarray:
        """Each class's largest share."""
        return self.shares.max(axis=0, initial=1e-9).clip(max=1)

    def at(self, places: np.ndarray) -> "_Known":
        """Those examples, but for the classes whose shapes have only grazed them."""
        some = _Known(self.ids[places], self.shares[places])
        shares = some.shares * (some.best > _GRAZED * self.best)
        return _Known(some.ids[shares.any(axis=1)], shares[shares.any(axis=1)])


def _known(session: Session, examples: Examples) -> _Known:
    if not examples:
        raise ArgumentError("give examples of each class, or tag some regions first")
    ids = np.unique(np.array([each for own in examples.values() for each in own.stored.ids], np.int64))
    names, shares = list(examples), np.zeros((len(ids), len(examples)))
    is_named = np.zeros(shares.shape, bool)
    for place, (name, (own, words, parts)) in enumerate(examples.items()):
        if not (own.ids or words) or own.table != REGIONS:
            raise ArgumentError(f"the class {name!r} has no example regions")
        check_ids(session.connection, own.rows(session.layout), own.ids)
        rows = np.searchsorted(ids, own.ids)
        shares[rows, place] = 1 if parts is None else [parts[each] for each in own.ids]
        is_named[rows, place] = parts is None
    # One that is given with no share is wholly of its class.
    is_whole, is_mostly = np.asarray(is_named.any(axis=1)), shares > 0.5
    if (twice := np.flatnonzero(is_whole & (is_mostly.sum(axis=1) > 1))).size:
        first, second, *_ = np.flatnonzero(is_mostly[twice[0]])
        raise ArgumentError(f"region {ids[twice[0]]} is an example of both {names[first]!r} and {names[second]!r}")
    return _Known(ids, np.where(is_whole[:, None], is_named, shares))


def _for_training(known: _Known) -> tuple[np.ndarray, np.ndarray]:
    """The places of those to learn from, and their weights. Of very many, each class has an even share."""
    # Against its class's best, or one that was given as small plots or as lines would hardly count.
    weights = (known.shares.clip(max=1) / known.best).max(axis=1)
    order = np.argsort(np.random.default_rng(0).exponential(size=len(weights)) / weights)
    classes = known.shares.argmax(axis=1)[order]
    most = max(MAX_EXAMPLES // len(np.unique(classes)), 1)
    places = np.sort(np.concatenate([order[classes == each][:most] for each in range(known.shares.shape[1])]))
    return places, weights[places]


def _sites(session: Session, known: _Known) -> np.ndarray:
    """A number for each patch of examples that touch and are of one class."""
    touching = f"SELECT src, dst FROM edges WHERE {among('src', known.ids)} AND {among('dst', known.ids)}"
    src, dst = (np.searchsorted(known.ids, each) for each in session.connection.execute(touching).fetchnumpy().values())
    classes = known.shares.argmax(axis=1)
    links = coo_array((classes[src] == classes[dst], (src, dst)), shape=(len(classes),) * 2).tocsr()
    links.eliminate_zeros()
    return connected_components(links, directed=False)[1]


def _others(session: Session, describer: Describer, rows: Rows, known: _Known) -> dict[str, np.ndarray]:
    """A sample of the rows that are no examples, which is the same each time. Those of a like scale come first."""
    key = f"{rows.table}.region_id"
    others = describer.source(rows.meeting(f"NOT ({among(key, known.ids)})"))
    drawn = session.layout.drawn(rows.table, key)
    order = f"{drawn} // 2 + if({other_scale(session, known.ids, rows.table)}, {2**63}::UBIGINT, 0)"
    ids = scalar(session.connection, f"SELECT min_by({key}, {order}, {OTHERS}) {others}")
    return describer.whole(Rows(rows.table, [among(key, ids or [])]))[1]


def _learnt(session: Session, describer: Describer, rows: Rows, known: _Known, kind: int) -> Learner:
    places, weights = _for_training(known)
    ids, blocks = describer.whole(Rows(session.contents.parts, [among("regions.region_id", known.ids[places])]))
    if (lacking := np.setdiff1d(known.ids[places], ids)).size:
        raise ArgumentError(f"region {lacking[0]} has no embedding yet: run embed")
    # Where a raster's region lies in its tile says nothing, but would seem to: examples are drawn in clusters.
    blocks.pop(CENTROID.name if kind else SPECTRUM.name, None)
    targets = known.shares[places] / known.shares[places].sum(axis=1, keepdims=True)
    taught = Taught(targets, weights, _sites(session, known)[places])
    if not session.embedded:  # No other cue tells a site so well, so one site a class is still worth learning from.
        taught = taught.with_lone_sites_split()
    others = _others(session, describer, rows, known) or {name: block[:0] for name, block in blocks.items()}
    return Learner(blocks, taught, others, EMBEDDED if session.embedded else BY_LOOKS)


def _like_examples(session: Session, ids: list[int]) -> Rows:
    """The objects in their layers if all are objects, and otherwise the regions."""
    objects = session.contents.objects
    layers = scalar(session.connection, f"SELECT list(layer) FROM {only(objects, ids)}") if ids else None
    if layers and len(layers) == len(ids):
        return Rows(objects, [f"objects.layer IN {literal(sorted(set(layers)))}"])
    return Rows(REGIONS, [])


def classify(session: Session, examples: Examples, rows: Rows | None, conditions: list[str]) -> Classes:
    known, describer = _known(session, examples), Describer(session)
    rows = rows or _like_examples(session, known.ids.tolist())
    kinds = Kinds(session, describer)
    taught = {kind: own for kind, places in kinds.places(known.ids).items() if (own := known.at(places)).ids.size}
    learners = {kind: _learnt(session, describer, kinds.only(kind, rows), own, kind) for kind, own in taught.items()}
    words = [each.words for each in examples.values()]
    by_words = WordScores(session, words) if any(words) else None

    def scores(learner: Learner | None, blocks: Blocks, batch: pa.RecordBatch) -> np.ndarray:
        total = learner.scores(blocks) if learner else np.zeros((len(batch), len(examples)))
        if by_words:  # They speak where the examples do not.
            unsure = (1 - total.sum(axis=1, keepdims=True)).clip(0, 1)
            total += unsure * by_words.of(embeddings_in(batch), numbers(batch["best"]))
        return total

    wanted = rows.meeting(*conditions)
    counts = kinds.counts(wanted)
    warn_of_untaught(counts, {kind: set(compress(examples, own.shares.max(axis=0))) for kind, own in taught.items()})
    parts = [
        (ids, *_judge(scores(learners.get(kind), *rest)))
        for kind in counts
        for ids, *rest in describer.in_batches(kinds.only(kind, wanted))
    ]
    columns = [np.concatenate(each) for each in zip(*parts, strict=True)] or [np.empty(0, np.int64)] * 4
    order = np.argsort(columns[0])
    ids, classes, confidences, margins = (each[order] for each in columns)
    # An example keeps its class, unless a shape only grazed it.
    is_sure = known.shares.max(axis=1) > np.maximum(known.shares.sum(axis=1), 1) / 2
    is_example = np.isin(ids, known.ids[is_sure])
    classes[is_example] = known.shares.argmax(axis=1)[np.searchsorted(known.ids, ids[is_example])]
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
    found.weights = next((each.cue_weights for kind, each in learners.items() if kind in counts), {})
    are_right = [right for each in learners.values() for right in _judge(each.left_out).classes == each.classes]
    found.accuracy = float(np.mean(are_right)) if len(are_right) > 1 and not by_words else None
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
