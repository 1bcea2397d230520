"""Searches of a million objects, beside the same searches of a million regions.

python benchmarks/objects_speed.py DATA FOLDER

FOLDER keeps the grown libraries between runs.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from growth import SHIFT, with_objects
from harness import MILLION, data_folder, print_table, shell_times, timed

import regionsql

TYPED = {
    "typed, by colour": "SELECT region_id FROM {table} ORDER BY adcs_dist(adcs, {noun}({id}).adcs) LIMIT 20",
    "typed, by `region_dist`": "SELECT region_id FROM {table} r ORDER BY region_dist(r, {noun}({id})) LIMIT 20",
}
SIDES = {"regions": ("region", 0), "objects": ("object", SHIFT)}


def typed(sql: str, table: str) -> Callable[[int], str]:
    noun, shift = SIDES[table]
    return lambda query: sql.format(table=table, noun=noun, id=query + shift)


if __name__ == "__main__":
    path, looks = with_objects(data_folder(), Path(sys.argv[2]), MILLION), {"area": 0, "centroid": 0}
    with regionsql.connect(path, read_only=True) as db:
        api = lambda query: db.similar_regions(query, **looks), lambda query: db.similar_objects(query + SHIFT)
        rows = [["`similar_regions` and `similar_objects`, by look", *(timed(each)[0] for each in api)]]
        for name, sql in TYPED.items():
            texts = [typed(sql, table) for table in SIDES]
            rows.append(
                [name, *(timed(lambda query, text=text: db.execute(text(query)).fetchall())[0] for text in texts)]
            )
    turns = [[typed(TYPED["typed, by `region_dist`"], table)(query) for table in SIDES] for query in range(1, 6)]
    rows.append(
        [
            "that in the stock shell, with the extension",
            *shell_times(path, "", turns, regionsql.build_extension())[:, 0],
        ]
    )
    print_table([f"top 20 of {MILLION:,}, median ms", "regions", "objects"], rows)
