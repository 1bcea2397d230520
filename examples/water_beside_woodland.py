"""Where does water touch woodland? Writes the water as GeoJSON. Needs the geo extra.

python examples/water_beside_woodland.py LIBRARY RASTER.tif WATER.geojson

Water is taken to be smooth and blue, and woodland rough and green. For your own imagery, click one
of each in `regionsql serve`, and put `region_dist(water, region(ID), area := 0, centroid := 0) < 0.6`
and its like in place of these tests.
"""

import sys

import regionsql

QUERY = """
SELECT region_id, round(area_m2) AS area_m2, lon, lat
FROM regions water
WHERE color_name(color) = 'blue' AND contrast < 0.02 AND EXISTS (
    FROM regions wood WHERE touches(water, wood) AND color_name(wood.color) = 'green' AND wood.contrast > 0.03
)
ORDER BY area_m2 DESC
"""


def main(library: str, raster: str, destination: str) -> None:
    with regionsql.connect(library) as db:
        db.ingest(raster)
        water = db.results(QUERY)
        db.export(destination, water)
    print(f"{len(water)} found, {sum(row.area_m2 for row in water) / 10_000:.1f} hectares in all")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
