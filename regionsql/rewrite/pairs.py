"""Running the searches for a query's outer rows, which gives pairs of an outer row's hash and a hit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..index.nearest import Best
from ..index.session import Session
from ..index.tables import Index
from ..index.unsuited import Unsuited
from ..search.batch import Query, search_each
from ..search.request import Search
from ..search.run import FEW
from ..udfs.arrow import sql_type
from ..udfs.cues import Cue


class Wanted(NamedTuple):
    """A cue of one of the outer query's columns, which holds either whole rows or the cue's own values."""

    cue: Cue
    column: str
    is_row: bool

    @property
    def fields(self) -> list[str]:
        def field(path: str) -> str:
            own = ".".join([self.column, *path.split(".")[1:]])
            return self.cue.field_sql(self.column, path) if self.is_row else own

        return [f"{field(path)}::{sql_type(kind)}" for path, kind in self.cue.fields.items()]


class Examples:
    """The distinct rows of an outer query. `unheld` are cues that the library is without, as they must be too."""

    def __init__(
        self, session: Session, sql: str, values: Any, wanted: Sequence[Wanted], unheld: Sequence[Wanted]
    ) -> None:
        fields = [field for each in (*wanted, *unheld) for field in each.fields]
        items = ", ".join(f"{field} AS _rq_field{number}" for number, field in enumerate(fields))
        rows = session.table(f"SELECT DISTINCT _rq_hash, _rq_image, {items} FROM ({sql})", values)
        self.hashes, self._images, *arrays = (column.combine_chunks() for column in rows.columns)
        if not (pa.types.is_integer(self._images.type) or pa.types.is_null(self._images.type)):
            raise Unsuited("the image that it bars is not a whole number")
        self._held = []
        for each in wanted:
            batch = [arrays.pop(0) for _ in each.cue.fields]
            if any(array.null_count for array in batch) or not each.cue.is_whole(held := each.cue.load([batch])):
                raise Unsuited(f"an outer row has no {'embedding' if each.cue.is_optional else each.cue.title}")
            self._held.append((each.cue, held))
        if any(array.null_count < len(array) for array in arrays):
            raise Unsuited("an outer row has an embedding, and the library has none")

    @property
    def share_a_hash(self) -> bool:
        return len(self.hashes.unique()) < len(self.hashes)

    def query(self, row: int) -> Query:
        return Query([cue.pick(held, row) for cue, held in self._held], self._images[row].as_py())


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


def find_pairs(session: Session, search: Search, examples: Examples, may_be_null: bool) -> Pairs:
    index = Index(session, search.table)

    def hits(best: Best) -> tuple[np.ndarray, np.ndarray]:
        if may_be_null and best.is_everything:
            raise Unsuited("its LIMIT may reach the rows that have no embedding yet")
        if len(best.rows) > FEW + 10 * best.k:
            raise Unsuited(f"{len(best.rows):,} {search.table} tie for an outer row")
        return best.rows, best.distances

    found = search_each(index, search, len(examples.hashes), examples.query, hits)
    rows, distances = map(np.concatenate, zip((np.empty(0, np.int64), np.empty(0)), *found, strict=True))
    return Pairs(examples.hashes.to_numpy().repeat([len(own) for own, _ in found]), index.rows.ids[rows], distances)
