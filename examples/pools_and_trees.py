"""Swimming pools and trees in aerial photos of red, green, blue and near infrared. Needs the geo and meaning extras.

python examples/pools_and_trees.py LIBRARY MAP.gpkg RASTER ...

A model outlines whatever stands out, and each thing's spectrum says what it is. It ran on NAIP tiles of California, at 60 cm and
in 8 bits. It misses many, small trees most of all: docs/benchmarks.md has the counts.
"""

import sys

import regionsql

THINGS = """
CREATE OR REPLACE TABLE things AS
WITH seen AS (
    SELECT region_id, area_m2, band(o, 'red') AS red, band(o, 'green') AS green, band(o, 'blue') AS blue,
        band(o, 'nir') AS nir, spectrum.std[4] AS nir_spread
    FROM objects o WHERE layer = 'anything' AND area_m2 BETWEEN 8 AND 400
)
SELECT region_id, area_m2, CASE
    -- A shadow is blue too, but dark.
    WHEN least(green, blue) > 1.08 * red AND green > 100 THEN 'pool'
    -- A lawn is as green, but a crown has a sunny side and a shaded one.
    WHEN (nir - red) / (nir + red) > 0.15 AND nir > 70 AND nir_spread > 0.15 * nir THEN 'tree'
END AS kind
FROM seen WHERE kind IS NOT NULL;

-- A pool may also be outlined with its deck, and a tree with its neighbours.
DELETE FROM things WHERE region_id IN (
    SELECT whole.region_id
    FROM things a JOIN objects part USING (region_id) JOIN objects whole USING (image_id) JOIN things b ON b.region_id = whole.region_id
    WHERE a.kind = b.kind AND a.area_m2 < b.area_m2 AND inside(part, whole)
);
"""


def main(library: str, destination: str, *rasters: str) -> None:
    with regionsql.connect(library) as db:
        report = db.ingest(rasters, band_names=["red", "green", "blue", "nir"])
        if report.errors:
            sys.exit("\n".join(f"{path}: {reason}" for path, reason in report.errors.items()))
        db.detect(anything=True)
        db.execute(THINGS)
        db.export(destination, "FROM things", overwrite=True)
        totals = db.execute("SELECT kind, count(*), sum(area_m2) FROM things GROUP BY kind ORDER BY kind")
        for kind, count, area in totals.fetchall():
            print(f"{count:6,}  {kind}s, {area:,.0f} m² in all")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
