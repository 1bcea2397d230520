"""Another system found some images by their meaning. Which of them hold a region like this one?

python examples/rerank_candidates.py LIBRARY REGION_ID < CANDIDATES.txt

The candidates are paths, one a line, best first. Any that the library lacks keep their order, last.
"""

import sys
from pathlib import Path

import regionsql

QUERY = """
SELECT path, min(region_dist(regions, region($region), area := 0, centroid := 0)) AS distance
FROM unnest($paths::VARCHAR[]) WITH ORDINALITY candidates(path, place)
LEFT JOIN images USING (path)
LEFT JOIN regions USING (image_id)
GROUP BY path ORDER BY distance NULLS LAST, min(place)
"""


def main(library: str, region_id: str) -> None:
    files = [Path(line) for line in sys.stdin.buffer.read().decode("utf-8-sig").splitlines() if line.strip()]
    # As in the library, a link to a file keeps its own name.
    paths = [str(file.parent.resolve() / file.name) for file in files]
    with regionsql.connect(library, read_only=True) as db:
        for path, distance in db.execute(QUERY, {"region": int(region_id), "paths": paths}).fetchall():
            print(f"{'    -' if distance is None else f'{distance:.3f}'}  {path}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
