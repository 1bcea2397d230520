"""Rows whose spectra have different numbers of bands do not compare, so `classify` takes each kind by itself."""

import logging
from collections.abc import Collection, Mapping

import numpy as np

from ..db.statements import among
from ..index.session import Session
from ..udfs.tables import Table
from ..wording import counted
from .features import Describer, Rows

# A raster whose pixels have so many times the area, or so many times less, shows other things.
_OTHER_SCALE = 16


def _bands(session: Session, table: Table) -> str:
    return f"coalesce(len({session.layout.column('spectrum', table)}.mean), 0)"


class Kinds:
    """A kind is a number of bands, 0 for rows with no spectrum, or None in a library that has only one."""

    def __init__(self, session: Session, describer: Describer) -> None:
        self._session, self._describer = session, describer

    def counts(self, rows: Rows) -> dict[int | None, int]:
        if not self._describer.has_unlike_spectra:
            return {None: 0}
        counts = (
            f"SELECT {_bands(self._session, rows.table)}, count(*) {self._describer.source(rows)} GROUP BY 1 ORDER BY 1"
        )
        return dict(self._session.connection.execute(counts).fetchall())

    def places(self, ids: np.ndarray) -> dict[int | None, np.ndarray]:
        """Of these regions and objects, by kind. The commonest comes first."""
        if not self._describer.has_unlike_spectra:
            return {None: np.arange(len(ids))} if ids.size else {}
        parts = self._session.contents.parts
        found = f"""SELECT {_bands(self._session, parts)}, list({parts}.region_id ORDER BY {parts}.region_id)
            FROM {parts.source} WHERE {among(f"{parts}.region_id", ids)} GROUP BY 1 ORDER BY count(*) DESC, 1"""
        return {kind: np.searchsorted(ids, own) for kind, own in self._session.connection.execute(found).fetchall()}

    def only(self, kind: int | None, rows: Rows) -> Rows:
        return rows if kind is None else rows.meeting(f"{_bands(self._session, rows.table)} = {kind}")


def of_like_scale(session: Session, ids: np.ndarray, rows: Rows) -> Rows:
    """Without those whose pixels are far larger or smaller on the ground than any of these regions' or objects'."""

    def pixel(table: Table) -> str:
        return f"({table}.area_m2 / ({table}.area * images.width * images.height))"

    parts = session.contents.parts
    ends = f"""SELECT min({pixel(parts)}), max({pixel(parts)}) FROM {parts.source} JOIN images USING (image_id)
        WHERE {among(f"{parts}.region_id", ids)} HAVING bool_and(coalesce(isfinite({pixel(parts)}), false))"""
    for least, most in session.connection.execute(ends).fetchall() if session.has_spectra else ():
        return rows.meeting(f"{pixel(rows.table)} BETWEEN {least / _OTHER_SCALE} AND {most * _OTHER_SCALE}")
    return rows


def warn_of_untaught(counts: Mapping[int | None, int], taught: Collection[int | None]) -> None:
    def in_words(kinds: Collection[int | None]) -> str:
        *others, last = sorted(filter(None, kinds)) or [0]
        bands = [*map(str, others), counted(last, "band")] if last else []
        return " or ".join(bands + ["no spectrum"] * (0 in kinds))

    if taught and (others := counts.keys() - taught):
        count = counted(sum(counts[each] for each in others), "row", ("has", "have"))
        logging.getLogger("regionsql").warning(
            f"{count} {in_words(others)}, and the examples have {in_words(taught)}. "
            "Those do not compare, so give examples from the other images too."
        )
