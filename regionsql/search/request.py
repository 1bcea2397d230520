"""What a search asks. The API builds these from its arguments, and the rewrite from typed SQL."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from ..db.statements import literal
from ..index.session import Session
from ..udfs.cues import Cue
from ..udfs.tables import REGIONS, Table
from ..udfs.values import TIE, Row


@dataclass(frozen=True, eq=False)
class Example:
    """What rows are compared with: a stored row's id, or the values of some columns.

    It prints as `row_sql`, or as `column_sql` if it is not a whole row. `lacks` names the cues that its SQL is
    without, whose weights need not be printed.
    """

    value: int | Row
    row_sql: str | None = None
    column_sql: dict[str, str] = field(default_factory=dict)
    lacks: frozenset[str] = frozenset()
    # Its share among several examples.
    factor: float = 1.0
    # For an image outside the library: gives its embedding, which costs too much to make unasked.
    embed: Callable[[], "Example"] | None = None
    # Whether it stands for each query of a batch in turn, and has no value of its own.
    is_each: bool = False
    # Where its id is to be found, if perhaps not among the rows that are searched.
    home: Table | None = None
    words: str | None = None

    @property
    def is_picture(self) -> bool:
        """Whether it is a region or an image, and not just words or colours."""
        return self.row_sql is not None or "graph" in self.column_sql

    @property
    def row(self) -> Row:
        assert not isinstance(self.value, int)
        return self.value

    def column(self, name: str) -> str:
        return self.column_sql.get(name) or f"{self.row_sql}.{name}"


class Term(NamedTuple):
    cue: Cue
    weight: float
    example: Example


Terms = tuple[Term, ...]


class Mark(NamedTuple):
    """An example that draws the rows near it forward, or with a positive weight pushes them back."""

    terms: Terms
    weight: float
    reach: float

    def added(self, distances: np.ndarray) -> np.ndarray:
        return self.weight / (self.reach + distances)

    def sql(self, distance: str) -> str:
        return f"{literal(self.weight)} / ({literal(self.reach)} + {distance})"


class Aversion(NamedTuple):
    """Words or colours that push back the rows within `reach` of them."""

    terms: Terms
    weight: float
    reach: float

    def added(self, distances: np.ndarray) -> np.ndarray:
        return self.weight * np.maximum(0, self.reach - distances)

    def sql(self, distance: str) -> str:
        return f"{literal(self.weight)} * greatest(0, {literal(self.reach)} - {distance})"


class Marks(NamedTuple):
    """What they add to a distance is never under `floor`. Among regions, they may be marks on the table of images.

    The very rows that were marked, by their ids, also move by `step`: the `right` ones forward, and the `wrong` ones back.
    """

    table: Table
    each: tuple[Mark | Aversion, ...]
    floor: float | None
    right: tuple[int, ...] = ()
    wrong: tuple[int, ...] = ()
    step: float = 0.0


class Filter(Protocol):
    @property
    def is_costly(self) -> bool:
        """Whether it computes distances itself, so that running it on every row is a full scan."""

    def passing(self, session: Session, among: np.ndarray | None, most: int | None = None) -> np.ndarray:
        """The ids that pass, of some or of all. With `most`, it may stop at so many, counting an id each time it passes."""


@dataclass(frozen=True)
class Search:
    """The k rows of a table with the least sum of `terms` and `marks`, within `radius`. k = None asks for all.

    Rows within `margin` of the k-th come too. With `needs_image`, a region whose image was deleted does not count.
    With `as_images`, the results name only the regions' images.
    """

    table: Table
    terms: Terms
    k: int | None
    radius: float = math.inf
    filter: Filter | None = None
    per_image: int | None = None
    margin: float = TIE
    needs_image: bool = True
    as_images: bool = False
    marks: Marks | None = None

    @property
    def all_terms(self) -> Terms:
        return self.terms + tuple(term for mark in (self.marks.each if self.marks else ()) for term in mark.terms)


@dataclass(frozen=True)
class Batch:
    """`search` once for each of many regions, or for all, each standing in turn for its example."""

    ids: list[int] | None
    search: Search
    other_images: bool


class Slot(NamedTuple):
    """One region of a composition. It must pass `filter`, and the sum of `look` must be `within`. `extra` only adds to it.

    `table` is the regions, the objects, or both.
    """

    look: Terms
    extra: Terms = ()
    within: float = math.inf
    filter: Filter | None = None
    table: Table = REGIONS


class Relation(NamedTuple):
    """Between two slots, which count through the wanted ones and then the absent."""

    a: int
    kind: str
    b: int


@dataclass(frozen=True)
class Composition:
    """The k images whose regions fill the wanted slots at the least sum, and fill no absent one."""

    wanted: tuple[Slot, ...]
    absent: tuple[Slot, ...]
    relations: tuple[Relation, ...]
    k: int
    filter: Filter | None = None
    distinct: bool = True
    margin: float = 0.0
    needs_image: bool = True
