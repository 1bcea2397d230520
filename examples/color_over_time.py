"""How much of the photos does a colour fill, year by year?

python examples/color_over_time.py LIBRARY COLOUR
"""

import sys

import regionsql

QUERY = """
SELECT year(taken_at) AS year, sum(area * color_share(adcs, ?)) / sum(area) AS share, count(DISTINCT image_id) AS photos
FROM regions JOIN images USING (image_id)
WHERE taken_at IS NOT NULL
GROUP BY year ORDER BY year
"""


def main(library: str, color: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        for year, share, photos in db.execute(QUERY, [color]).fetchall():
            print(f"{year}  {share:4.0%} of {photos:,} photos  {'#' * round(40 * share)}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
