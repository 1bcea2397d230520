"""Count the things in a library, or list the photos that have several of one. Run `regionsql detect` first.

python examples/count_things.py photos.duckdb
python examples/count_things.py photos.duckdb horse --at-least 2
"""

import argparse

import regionsql

parser = argparse.ArgumentParser()
parser.add_argument("library")
parser.add_argument("thing", nargs="?")
parser.add_argument("--at-least", type=int, default=1)
parser.add_argument("--layer", default="detected")
options = parser.parse_args()

THINGS = "FROM objects JOIN images USING (image_id) WHERE layer = $layer AND NOT iscrowd AND NOT missing"

with regionsql.connect(options.library, read_only=True) as db:
    if missing := {options.layer} - db.info().get("objects", {}).keys():
        parser.error(
            f"the library has no objects in the layer {missing.pop()}. Its layers: {', '.join(db.info().get('objects', ())) or 'none'}"
        )
    if options.thing:
        rows = db.execute(
            f"SELECT count(*) AS n, path {THINGS} AND lower($thing) IN (lower(class), lower(class) || 's')"
            " GROUP BY path HAVING n >= $least ORDER BY n DESC, path",
            {"layer": options.layer, "thing": options.thing, "least": options.at_least},
        )
    else:
        rows = db.execute(
            f"SELECT count(*) AS n, format('{{}}, in {{}} photos', coalesce(class, 'no class'), count(DISTINCT path)) {THINGS}"
            " GROUP BY class ORDER BY n DESC, class",
            {"layer": options.layer},
        )
    for count, text in rows.fetchall():
        print(f"{count:5}  {text}")
