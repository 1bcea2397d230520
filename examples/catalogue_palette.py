"""Which works in a catalogue hold a palette?

python examples/catalogue_palette.py LIBRARY CATALOGUE.csv COLOUR [COLOUR ...]

Save the catalogue as CSV UTF-8. Its first line names the columns, among them `file`, the image's file name, and `title`.
"""

import sys

import duckdb

import regionsql

QUERY = """
SELECT parse_filename(path), trim(catalogue.title), min(adcs_dist(adcs, palette($colors))) AS distance
FROM regions
JOIN images USING (image_id)
JOIN read_csv($catalogue, header = true, all_varchar = true, strict_mode = false) catalogue
    ON nfc_normalize(parse_filename(trim(catalogue.file))) = nfc_normalize(parse_filename(path))
WHERE area > 0.05
GROUP BY ALL ORDER BY distance LIMIT 10
"""


def main(library: str, catalogue: str, *colors: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        for file, title, distance in db.execute(QUERY, {"catalogue": catalogue, "colors": list(colors)}).fetchall():
            print(f"{distance:.3f}  {file}  {title or ''}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except duckdb.Error as error:
        sys.exit(f"{error}\n\n{__doc__}")
