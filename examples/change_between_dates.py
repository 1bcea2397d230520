"""Where has the ground changed? Cuts two dates together, so that each region is the same in both. Needs the geo extra.

python examples/change_between_dates.py LIBRARY BEFORE AFTER MAP.tif [MIN_AREA]

The two rasters must have the same bands. The map holds the distance between a region's two dates, each band in its own
standard deviations, so haze and season mostly cancel. It ran on Landsat scenes of Taizhou in 2000 and 2003, with a MIN_AREA of 7200.
"""

import sys

import regionsql

CHANGE = """
CREATE OR REPLACE TABLE change AS
WITH bands AS (
    SELECT region_id, area_m2, len(spectrum.mean) // 2 AS per_date,
        generate_subscripts(spectrum.mean, 1) - 1 AS place, unnest(spectrum.mean) AS mean, unnest(spectrum.std) AS std
    FROM regions JOIN images USING (image_id) WHERE path = image($1).path
), scene AS (
    SELECT place, weighted_avg(mean, area_m2) AS middle, weighted_avg(mean * mean + std * std, area_m2) AS squares
    FROM bands GROUP BY place
), steps AS (
    SELECT region_id, sum(if(place < per_date, -1, 1) * (mean - middle) / sqrt(squares - middle * middle)) AS step
    FROM bands JOIN scene USING (place) GROUP BY region_id, place % per_date HAVING count(mean) = 2
)
SELECT region_id, sqrt(sum(step * step)) AS change FROM steps GROUP BY region_id
"""
# Noise stays well under this.
CHANGED = 3


def main(library: str, before: str, after: str, destination: str, min_area: str | None = None) -> None:
    with regionsql.connect(library) as db:
        report = db.ingest([before, after], stack=True, min_area=min_area and float(min_area))
        if report.errors:
            sys.exit("\n".join(f"{path}: {reason}" for path, reason in report.errors.items()))
        db.execute(CHANGE, [db.image_id(before)])
        db.export(destination, "FROM change", overwrite=True)
        patches = db.dissolve(f"SELECT region_id FROM change WHERE change > {CHANGED}", outlines=False)
        hectares = sum(row.area_m2 for row in patches) / 10_000
        print(f"changed: {hectares:,.1f} hectares, in {len(patches):,} {'patch' if len(patches) == 1 else 'patches'}")


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
