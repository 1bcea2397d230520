"""Which photos have room for a headline: a large, wide, calm region at the top?

python examples/headline_room.py LIBRARY SHEET.png
"""

import sys

import regionsql

QUERY = """
SELECT region_id, path, CASE WHEN list_sum([s.l * s.share FOR s IN adcs.shades]) > 55 THEN 'dark' ELSE 'light' END AS ink
FROM regions JOIN images USING (image_id)
WHERE area > 0.2 AND cy < 0.35 AND spread_x > 0.4 AND contrast < 0.02
ORDER BY contrast LIMIT 20
"""


def main(library: str, sheet: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        results = db.results(QUERY)
        results.sheet().save(sheet)
    for row in results:
        print(f"{row.path}: use {row.ink} type")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
