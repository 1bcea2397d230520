"""Regions and objects, searched as one table. Each keeps its own parts of the index."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from ..udfs.tables import REGIONS, Table
from .distance import Distance
from .parts import Array, in_order
from .rows import Rows
from .session import Session
from .tables import Index


class Joint(Index):
    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table = session, table
        self._members = [Index(session, REGIONS), Index(session, session.contents.objects)]
        self.rows, self._places = session.memory.derived(
            "joint rows", [each.ids for each in self._members], self._merged
        )

    def _merged(self) -> tuple[Rows, np.ndarray | None]:
        """And the place of each among the regions and then the objects, unless that is their order."""
        both = np.hstack([[each.rows.ids, each.rows.image_ids] for each in self._members])
        if (np.diff(both[0]) > 0).all():
            return Rows(both), None
        order = np.argsort(both[0], kind="stable")
        return Rows(both[:, order]), order

    @property
    def members(self) -> list[Index]:
        return self._members

    def gather(self, rows: np.ndarray, read: Callable[[Index, np.ndarray], Array]) -> Array:
        places, first_object = rows if self._places is None else self._places[rows], len(self._members[0].rows)
        shares = np.flatnonzero(places < first_object), np.flatnonzero(places >= first_object)
        found = [
            read(member, places[own] - start)
            for member, own, start in zip(self._members, shares, (0, first_object), strict=True)
        ]
        return in_order(found, shares)

    def joined(self, each: Sequence[np.ndarray]) -> np.ndarray:
        """From the values of all of each member's rows."""
        both = np.concatenate(each)
        return both if self._places is None else both[self._places]

    def column(self, name: str, kind: pa.DataType, rows: np.ndarray) -> pa.Array:
        return self.gather(rows, lambda member, own: member.column(name, kind, own))


class JointDistance(Distance):
    """From the distances of its members. The rows of one that has none are infinitely far off."""

    def __init__(self, index: Joint, each: dict[Index, Distance]) -> None:
        super().__init__(index, next(iter(each.values())).terms)
        self._joint, self._each = index, each

    def score(self, rows: np.ndarray) -> np.ndarray:
        return self._joint.gather(
            rows,
            lambda member, own: self._each[member].score(own) if member in self._each else np.full(len(own), np.inf),
        )

    def bounds(self) -> np.ndarray:
        return self._joint.joined(
            [
                self._each[member].bounds() if member in self._each else np.full(len(member.rows), np.inf, np.float32)
                for member in self._joint.members
            ]
        )

    def blocks(self) -> None:
        return None


def index_of(session: Session, table: Table) -> Index:
    return Joint(session, table) if table.is_joint else Index(session, table)
