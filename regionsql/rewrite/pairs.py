"""Running the searches for a query's outer rows, which gives pairs of an outer row's hash and a hit."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..index.nearest import Best
from ..index.tables import Index
from ..index.unsuited import Unsuited
from ..search.batch import Query, search_each
from ..search.request import Example, Search
from ..search.run import FEW, wanted_of
from ..udfs.arrow import sql_type
from ..udfs.cues import Cue


class Holds(Enum):
    ROWS = auto()
    # Of one cue.
    VALUES = auto()
    # Of stored rows.
    IDS = auto()


class Wanted(NamedTuple):
    """A cue of one of the outer query's columns."""

    cue: Cue
    column: str
    holds: Holds

    @property
    def fields(self) -> list[str]:
        def field(path: str) -> str:
            own = ".".join([self.column, *path.split(".")[1:]])
            if self.holds is Holds.ROWS:
                return self.cue.field_sql(self.column, path)
            return f"_rq_embedding({own})" if self.cue.needs_model else own

        if self.holds is Holds.IDS:
            return [self.column]
        return [f"{field(path)}::{sql_type(kind)}" for path, kind in self.cue.fields.items()]


def _picker(index: Index, wanted: Wanted, fields: list[pa.Array]) -> Callable[[int], Any]:
    """It gives what an outer row compares with."""
    cue = wanted.cue
    if not any(field.null_count for field in fields):
        if wanted.holds is Holds.IDS:
            found = [wanted_of(index, cue, Example(each)) for each in fields[0].to_pylist()]
            if all(map(cue.is_whole, found)):
                return found.__getitem__
        elif cue.is_whole(held := cue.load([fields])):
            return partial(cue.pick, held)
    raise Unsuited(f"an outer row has no {'embedding' if cue.needs_model else cue.title}")


class Examples:
    """The distinct rows of an outer query. `unheld` are cues that the library is without, as they must be too."""

    def __init__(self, index: Index, sql: str, values: Any, wanted: Sequence[Wanted], unheld: Sequence[Wanted]) -> None:
        fields = [field for each in (*wanted, *unheld) for field in each.fields]
        items = ", ".join(f"{field} AS _rq_field{number}" for number, field in enumerate(fields))
        rows = index.session.table(f"SELECT DISTINCT _rq_hash, _rq_image, {items} FROM ({sql})", values)
        self.hashes, self._images, *arrays = (column.combine_chunks() for column in rows.columns)
        if not (pa.types.is_integer(self._images.type) or pa.types.is_null(self._images.type)):
            raise Unsuited("the image that it bars is not a whole number")
        self._pickers = [_picker(index, each, [arrays.pop(0) for _ in each.fields]) for each in wanted]
        if any(array.null_count < len(array) for array in arrays):
            raise Unsuited("an outer row has an embedding or a spectrum, and the library has none")

    @property
    def share_a_hash(self) -> bool:
        return len(self.hashes.unique()) < len(self.hashes)

    def query(self, row: int) -> Query:
        return Query([pick(row) for pick in self._pickers], self._images[row].as_py())


class Pairs(NamedTuple):
    hashes: np.ndarray
    ids: np.ndarray
    distances: np.ndarray

    @property
    def sql(self) -> str:
        """One string binds far faster than a list of numbers."""
        hashes, ids = f"'{self.hashes.tolist()}'::UBIGINT[]", f"'{self.ids.tolist()}'::BIGINT[]"
        return f"(SELECT DISTINCT unnest({hashes}) AS _rq_hash, unnest({ids}) AS _rq_id)"

    @property
    def keys(self) -> np.ndarray:
        """As `Batched.pair_key` gives them."""
        return self.hashes ^ self.ids.astype(np.uint64)


def find_pairs(index: Index, search: Search, examples: Examples, may_be_null: bool) -> Pairs:
    def hits(best: Best) -> tuple[np.ndarray, np.ndarray]:
        if may_be_null and best.is_everything:
            raise Unsuited("its LIMIT may reach the rows that have no embedding yet")
        if len(best.rows) > FEW + 10 * best.k:
            raise Unsuited(f"{len(best.rows):,} {search.table} tie for an outer row")
        return best.rows, best.distances

    found = search_each(index, search, len(examples.hashes), examples.query, hits)
    rows, distances = map(np.concatenate, zip((np.empty(0, np.int64), np.empty(0)), *found, strict=True))
    return Pairs(examples.hashes.to_numpy().repeat([len(own) for own, _ in found]), index.rows.ids[rows], distances)
