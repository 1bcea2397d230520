"""Where does water touch woodland? Learns both from a few examples, and writes the water's outlines. Needs the geo extra.

regionsql ingest LIBRARY RASTER.tif
regionsql tag LIBRARY water 12 40 77       (find the ids with `regionsql serve`, or tag them there)
regionsql tag LIBRARY woodland 3 18 51     (and any other kinds of land, so that they are not mistaken for these)
python examples/water_beside_woodland.py LIBRARY WATER.geojson
"""

import sys

import regionsql

SHORES = """
SELECT region_ids, area_m2 FROM waters
WHERE list_has_any(region_ids, (SELECT list(src) FROM edges JOIN cover ON region_id = dst WHERE class = 'woodland'))
ORDER BY area_m2 DESC
"""


def main(library: str, destination: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        db.register("cover", db.classify().to_arrow_table())
        db.register(
            "waters", db.dissolve("SELECT region_id FROM cover WHERE class = 'water'", outlines=False).to_arrow_table()
        )
        found = db.results(SHORES)
        db.export(destination, found)
    print(f"{len(found)} found, {sum(row.area_m2 for row in found) / 10_000:.1f} hectares in all")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
