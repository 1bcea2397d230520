"""Which works in a catalogue hold a palette?

python examples/catalogue_palette.py LIBRARY CATALOGUE.csv COLOUR [COLOUR ...]

The catalogue has the columns `file`, the image's file name, and `title`.
"""

import sys

import regionsql

QUERY = """
SELECT catalogue.title, min(adcs_dist(adcs, palette($colors))) AS distance
FROM regions
JOIN images USING (image_id)
JOIN read_csv($catalogue, header = true, all_varchar = true) catalogue ON trim(catalogue.file) = parse_filename(path)
WHERE area > 0.05
GROUP BY ALL ORDER BY distance LIMIT 10
"""


def main(library: str, catalogue: str, *colors: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        for title, distance in db.execute(QUERY, {"catalogue": catalogue, "colors": list(colors)}).fetchall():
            print(f"{distance:.3f}  {title}")


if __name__ == "__main__":
    main(*sys.argv[1:])
