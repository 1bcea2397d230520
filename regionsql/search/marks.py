"""How much each mark adds to a search's distances.

A mark is compared with rows in its own units, and what it adds is scaled to the spread of the query's distances. The weights
are solved for, as in interpolation by radial basis functions, so that every row marked right gains the same, and no row gains
more. The marked rows themselves then move a step further. So the right ones lead, in the query's order, whatever else is marked.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..db.errors import QueryError
from ..db.statements import scalar
from ..index.session import Session
from ..index.tables import Excerpt, Index
from ..index.unsuited import Unsuited
from ..udfs.tables import IMAGES, REGIONS, Table
from .request import Aversion, Example, Mark, Marks, Terms
from .run import distance_of, row_of

# In standard deviations of the query's distances. A right example says more than words or colours do, but it says as much as
# a query that is itself an example, which then does little but break ties.
GAIN, GAIN_AMONG_EXAMPLES = 20.0, 100.0
# How much further the marked rows themselves move.
STEP = 20.0
# The most that the like of a wrong one loses. It takes many marks, since one alone may be a slip.
MOST_LOSS = 10.0
# A mark counts half at this share of its median distance to the library.
REACH = 0.15
# What a row loses for each standard deviation by which it is nearer than the median to unwanted words or colours.
AVERSION = 0.5
# The rows on which spreads are measured.
SAMPLE = 200
# Right marks aim so much beyond the floor, so that rounding their weights leaves them on it.
_OVERSHOOT = 1.001
_SAME = 1e-5


class Feedback(NamedTuple):
    """`right` and `wrong` are examples with the same cues and weights. `unwanted` are words or colours."""

    query: Terms
    right: Sequence[Terms]
    wrong: Sequence[Terms]
    unwanted: Sequence[Terms]
    gain: float
    searched: Table

    def table_of(self, terms: Terms) -> Table:
        if terms[0].cue.table == IMAGES:
            return IMAGES
        return REGIONS if self.searched.is_joint else self.searched

    @property
    def table(self) -> Table:
        return self.table_of([*self.right, *self.wrong, *self.unwanted][0])


class _Sample:
    """Some rows of a table, the same each time, with the examples that are its rows."""

    def __init__(self, session: Session, table: Table, feedback: Feedback, in_memory: bool) -> None:
        drawn = session.layout.drawn(table, table.key)
        ids = scalar(session.connection, f"SELECT min_by({table.key}, {drawn}, {SAMPLE}) FROM {table.rows}") or []
        for terms in (feedback.query, *feedback.right, *feedback.wrong):
            ids += [own.value for cue, _, own in terms if cue.table.key == table.key and isinstance(own.value, int)]
        self._ids, anywhere = sorted(set(ids)), session.contents.parts if table.is_within_images else table
        self._index = Index(session, table) if in_memory else Excerpt(session, anywhere, self._ids)
        self._rows = np.array([row_of(self._index, each) for each in self._ids], np.int64)

    def __len__(self) -> int:
        return len(self._ids)

    def place(self, example: Example) -> int | None:
        return self._ids.index(example.value) if isinstance(example.value, int) else None

    def distances(self, terms: Terms) -> np.ndarray:
        return distance_of(self._index, terms).score(self._rows)


def fitted(session: Session, feedback: Feedback) -> Marks:
    """The same from memory as from the file."""
    session.begin()
    if (feedback.table, "ids") in session.memory.parts:
        with suppress(Unsuited, QueryError):
            session.confirm()
            return _fit(session, feedback, in_memory=True)
    with nullcontext() if session.in_transaction else session.snapshot():
        return _fit(session, feedback, in_memory=False)


def _fit(session: Session, feedback: Feedback, in_memory: bool) -> Marks:
    query, right, wrong, unwanted, gain, _ = feedback
    samples = {each: _Sample(session, each, feedback, in_memory) for each in {feedback.table, feedback.table_of(query)}}
    sample, spread = samples[feedback.table], _spread(samples[feedback.table_of(query)].distances(query))
    aversions, averted = [], np.zeros(len(sample))
    for terms in unwanted:
        found = sample.distances(terms)
        weight = AVERSION * spread / _spread(found) / len(unwanted) ** 0.5
        aversions.append(Aversion(terms, _rounded(weight), _rounded(_median(found))))
        averted += aversions[-1].added(found)
    if not (examples := [*right, *wrong]):
        return Marks(feedback.table, tuple(aversions), None)

    distances = np.array([sample.distances(terms) for terms in examples])
    places = [sample.place(terms[0].example) for terms in examples]
    apart, reach = _between(examples, places, distances), _rounded(REACH * _median(distances))
    floor = -_rounded(gain * spread)
    aims = [_OVERSHOOT * floor - (0 if place is None else averted[place]) for place in places[: len(right)]]
    aims += [min(1 + len(examples) / 2, MOST_LOSS) * spread] * len(wrong)
    # Of two marks on copies of one thing the first counts, so right beats wrong.
    kept = np.flatnonzero(~np.tril(apart < _SAME, -1).any(axis=1))
    weights = np.linalg.lstsq(1 / (reach + apart[np.ix_(kept, kept)]), np.array(aims)[kept], rcond=None)[0]
    marks = [Mark(examples[number], _rounded(weight), reach) for number, weight in zip(kept, weights, strict=True)]
    return Marks(
        feedback.table,
        (*marks, *aversions),
        floor if right else None,
        right=tuple(sorted(_ids(right))),
        wrong=tuple(sorted(_ids(wrong) - _ids(right))),
        step=_rounded(STEP * spread),
    )


def _ids(examples: Sequence[Terms]) -> set[int]:
    return {value for terms in examples if isinstance(value := terms[0].example.value, int)}


def _between(examples: Sequence[Terms], places: Sequence[int | None], distances: np.ndarray) -> np.ndarray:
    """From each example to each other. `places` are their columns of `distances`, and None for those from outside."""
    apart = np.zeros((len(examples), len(examples)))
    for a, b in combinations(range(len(examples)), 2):
        if (place := places[a]) is not None:
            apart[a, b] = distances[b, place]
        elif (place := places[b]) is not None:
            apart[a, b] = distances[a, place]
        else:
            for (cue, weight, one), (_, _, other) in zip(examples[a], examples[b], strict=True):
                apart[a, b] += weight * cue.score(cue.holding(one.row), np.zeros(1, np.int64), cue.wanted(other.row))[0]
    return apart + apart.T


def _spread(distances: np.ndarray) -> float:
    """Where all rows are alike, any scale serves."""
    known = distances[np.isfinite(distances)]
    return float(known.std()) if len(known) and known.std() > _SAME else 1.0


def _median(distances: np.ndarray) -> float:
    known = distances[np.isfinite(distances) & (distances > _SAME)]
    return float(np.median(known)) if len(known) else 1.0


def _rounded(value: float) -> float:
    """Short enough to read in SQL."""
    return float(f"{value:.7g}")
