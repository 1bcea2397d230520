"""Rows whose spectra have different numbers of bands do not compare, so `classify` takes each kind by itself.

A kind is a number of bands, or 0 for the rows that have no spectrum.
"""

import logging
from collections.abc import Collection, Mapping

import numpy as np

from ..db.statements import among, scalar
from ..index.session import Session
from ..udfs.tables import Table
from ..wording import counted
from .features import Describer, Rows

# A raster whose pixels have so many times the area, or so many times less, shows other things.
_OTHER_SCALE = 16


class Kinds:
    def __init__(self, session: Session, describer: Describer) -> None:
        self._session, self._describer = session, describer

    def _bands(self, table: Table) -> str:
        """SQL for a row's kind. In most libraries it is a constant, and no spectrum is read for it."""
        if (only := self._describer.only_kind) is not None:
            return f"{only}::BIGINT"
        return f"coalesce(len({self._session.layout.column('spectrum', table)}.mean), 0)"

    def counts(self, rows: Rows) -> dict[int, int]:
        counts = f"SELECT {self._bands(rows.table)}, count(*) {self._describer.source(rows)} GROUP BY 1 ORDER BY 1"
        return dict(self._session.connection.execute(counts).fetchall())

    def places(self, ids: np.ndarray) -> dict[int, np.ndarray]:
        """Among these ids of regions and objects, by kind. The commonest comes first."""
        parts = self._session.contents.parts
        found = f"""SELECT {self._bands(parts)}, list({parts}.region_id ORDER BY {parts}.region_id)
            FROM {parts.source} WHERE {among(f"{parts}.region_id", ids)} GROUP BY 1 ORDER BY count(*) DESC, 1"""
        return {kind: np.searchsorted(ids, own) for kind, own in self._session.connection.execute(found).fetchall()}

    def only(self, kind: int, rows: Rows) -> Rows:
        return rows if kind == self._describer.only_kind else rows.meeting(f"{self._bands(rows.table)} = {kind}")


def other_scale(session: Session, ids: np.ndarray, table: Table) -> str:
    """SQL, beside `images`, for whether a row's pixels are far larger or smaller on the ground than those of all these."""
    if not session.has_spectra:
        return "false"

    def pixel(own: Table) -> str:
        return f"({own}.area_m2 / ({own}.area * images.width * images.height))"

    parts = session.contents.parts
    ends = f"""SELECT [min({pixel(parts)}), max({pixel(parts)})] FROM {parts.source} JOIN images USING (image_id)
        WHERE {among(f"{parts}.region_id", ids)} AND isfinite({pixel(parts)})"""
    least, most = scalar(session.connection, ends)
    if least is None:
        return "false"
    return f"coalesce({pixel(table)} NOT BETWEEN {least / _OTHER_SCALE} AND {most * _OTHER_SCALE}, false)"


def _in_words(kinds: Collection[int]) -> str:
    *others, last = sorted(filter(None, kinds)) or [0]
    bands = [*map(str, others), counted(last, "band")] if last else []
    return " or ".join(bands + ["no spectrum"] * (0 in kinds))


def warn_of_untaught(counts: Mapping[int, int], taught: Mapping[int, set[str]]) -> None:
    """`taught` has, by kind, the classes that have examples of it."""
    warn = logging.getLogger("regionsql").warning
    if taught and (others := counts.keys() - taught.keys()):
        count = counted(sum(counts[each] for each in others), "row", ("has", "have"))
        warn(
            f"{count} {_in_words(others)}, and the examples have {_in_words(taught)}. "
            "Those do not compare, so give examples from the other images too."
        )
    for kind in sorted(counts.keys() & taught.keys()):
        if lacking := set().union(*taught.values()) - taught[kind]:
            warn(f"The rows with {_in_words([kind])} have no example of {', '.join(map(repr, sorted(lacking)))}.")
