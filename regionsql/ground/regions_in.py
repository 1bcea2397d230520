"""The regions, or a layer's objects, that a map's shapes meet."""

import logging
from collections.abc import Iterable
from itertools import product

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..annotations.features import Features
from ..db.statements import literal
from ..storage.named_rows import KEYS
from .overlay import shares_on
from .placing import placed

# Whatever takes rows reads these names as ours.
_TAKEN = (*KEYS, "share")


def regions_in(
    connection: DuckDBPyConnection, features: Features, layer: str | None, and_objects: bool = False
) -> pa.Table:
    """In the order of the shapes, and then of the ids. `and_objects` adds those of every layer."""
    on_rasters, found = placed(connection, features), []
    kinds = [None if layer is None else f"layer = {literal(layer)}", *["true"] * and_objects]
    for each, objects in product(on_rasters, kinds):
        ids, parts, shares = shares_on(connection, each, objects)
        found.append((each.numbers[parts], ids, shares))
    numbers, ids, shares = map(np.concatenate, zip(*found, strict=True))
    # Where several parts of one shape meet a region, the largest share stands.
    order = np.lexsort((-shares, ids, numbers))
    rows = order[(np.diff(numbers[order], prepend=-1) != 0) | (np.diff(ids[order], prepend=-1) != 0)]
    met = numbers if layer is None else np.concatenate([each.numbers for each in on_rasters])
    if len(missed := np.setdiff1d(np.arange(len(features.geometries)), met)):
        logging.getLogger("regionsql").warning(
            f"{len(missed):,} of the {len(features.geometries):,} shapes of {features.title} "
            f"{'meets' if len(missed) == 1 else 'meet'} no {'region' if layer is None else 'raster'}."
        )
    theirs = [column.take(numbers[rows]) for column in features.columns.values()]
    return pa.table([ids[rows], shares[rows], *theirs], ["region_id", "share", *_aliases(features.columns)])


def _aliases(names: Iterable[str]) -> list[str]:
    """SQL tells no names apart by case. One that is free stays as it is."""
    own, used, aliases = {name.lower() for name in names}, set(_TAKEN), []
    for name in names:
        alias = name
        while alias.lower() in used or (alias != name and alias.lower() in own):
            alias = f"shape_{alias}"
        used.add(alias.lower())
        aliases.append(alias)
    return aliases
