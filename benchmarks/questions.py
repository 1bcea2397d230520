"""Real questions on a grown library, warm and from Python, as times over DuckDB's top 20 by array_distance.

python benchmarks/questions.py DATA FOLDER [REGIONS]

FOLDER keeps the grown libraries between runs. Every answer is first compared with the full scan's.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from growth import grown
from harness import MILLION, data_folder, print_table, seconds, sized, timed
from peers import BY_BINS_IN_MEMORY, histograms, saved_bins
from PIL import Image

import regionsql

SKIES = ["skyblue", "lightblue", "steelblue", "lightsteelblue", "cornflowerblue"]
FIELDS = ["mediumpurple", "olivedrab", "tan", "goldenrod", "darkgreen", "firebrick", "sienna"]
QUERIES = list(range(1, 200, 10))
NEAR = "adcs_dist(adcs, region({0}).adcs)"
TYPED = {
    "the best region of each image, top 20": f"""SELECT region_id, {NEAR} AS d FROM regions
        QUALIFY row_number() OVER (PARTITION BY image_id ORDER BY d, region_id) = 1 ORDER BY d, region_id LIMIT 20""",
    "a top 20 inside `WITH`": f"""WITH best AS (SELECT image_id, {NEAR} AS d FROM regions ORDER BY d LIMIT 20)
        SELECT path FROM best JOIN images USING (image_id) ORDER BY d, path""",
    "the README's sky above lavender, as typed": """SELECT path
        FROM regions sky JOIN regions field USING (image_id) JOIN images USING (image_id) WHERE above(sky, field)
        ORDER BY adcs_dist(sky.adcs, palette('{1}')) + adcs_dist(field.adcs, palette('{2}')) LIMIT 10""",
    "`ORDER BY texture_dist`": "SELECT region_id FROM regions ORDER BY texture_dist(texture, region({0}).texture), 1 LIMIT 20",
    "`count(*) WHERE color_share(adcs, 'red') > 0.5`": "SELECT count(*) FROM regions WHERE color_share(adcs, 'red') > 0.5",
    "`color_name(color), sum(share) FROM shades GROUP BY 1`": "SELECT color_name(color), sum(share) FROM shades GROUP BY 1",
}

EACH_ROW = {
    "`LATERAL`": """SELECT q.region_id, n.* FROM regions q,
        LATERAL (SELECT r.region_id, {0} AS d FROM regions r ORDER BY d, r.region_id LIMIT 20) n WHERE q.region_id IN {1}""",
    "`NEAREST`": """SELECT q.region_id, r.region_id, {0} FROM regions q JOIN regions r NEAREST 20 BY DISTANCE {0}
        WHERE q.region_id IN {1}""",
}
BATCH_WEIGHTS = {"adcs_dist(r.adcs, q.adcs)": {"texture": 0, "area": 0, "centroid": 0}, "region_dist(r, q)": {}}


def colors(query: int) -> tuple[str, str]:
    return SKIES[query // 10 % len(SKIES)], FIELDS[query // 10 % len(FIELDS)]


def array_distance(vectors: np.ndarray) -> Callable[[int], object]:
    bins, queries = saved_bins(vectors), vectors[:500].tolist()
    return lambda query: bins.execute(BY_BINS_IN_MEMORY, [queries[query - 1]]).fetchall()


def six_parts(folder: Path) -> float:
    """The slowest of several compositions on one image of 100 regions."""
    cells = np.arange(100).reshape(10, 10).repeat(20, 0).repeat(20, 1)
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (100, 3), np.uint8)[cells]).save(folder / "a.png")
    with regionsql.connect() as db:
        db.ingest(folder / "a.png", masks={"a": cells}, workers=0)
        db.compose(["red", "blue"], relations=["1 above 2"])
        return max(
            seconds(lambda want=want, links=links: db.compose(want, relations=links))
            for want in (FIELDS[:6], ["red"] * 6)
            for kind in ("above", "touches", "near")
            for links in ([f"{n} {kind} {n % 6 + 1}" for n in range(1, count)] for count in (6, 7))
        )


def each_row(db: regionsql.Library, size: int) -> list[list[str]]:
    """The top 20 for each of 100 scattered rows, as typed and by the API, in turns."""
    ids = [
        each for (each,) in db.execute("SELECT region_id FROM regions ORDER BY 1").fetchall()[:: max(size // 100, 1)]
    ]
    rows = []
    for distance, weights in BATCH_WEIGHTS.items():
        batch = partial(db.similar_regions_batch, ids[:100], **weights)
        expected = sorted((row.query_id, row.distance) for row in batch())
        for name, form in EACH_ROW.items():
            sql = form.format(distance, tuple(ids[:100]))
            assert "(batch)" in db.explain(sql).reason
            assert np.allclose(sorted((row[0], row[2]) for row in db.execute(sql).fetchall()), expected, 0, 2e-9)
            both = [lambda sql=sql: db.execute(sql).fetchall(), batch]
            ours, theirs = 1000 * np.median([list(map(seconds, both)) for _ in range(sized(21, 1))], axis=0)
            rows.append([f"{name} by `{distance}`", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}"])
    return rows


def main(path: Path, size: int) -> None:
    with regionsql.connect(path, read_only=True) as db:
        scan = regionsql.register(db._connection.cursor())
        peer = array_distance(histograms(db, size))
        work: dict[str, Callable[[int], object]] = {
            name: lambda query, sql=sql: db.execute(sql.format(query, *colors(query))).fetchall()
            for name, sql in TYPED.items()
        }
        work["`compose`: three parts, a relation and an absent colour"] = lambda query: db.compose(
            [*colors(query), "white"], without=["pink"], relations=["1 above 2"]
        )
        work["`similar_images`"] = lambda query: db.similar_images(query % 97 + 1)
        work["`similar_images` by a palette"] = lambda query: db.similar_images(list(colors(query)))
        work["`similar_regions` with `per_image=1`"] = lambda query: db.similar_regions(query, per_image=1)
        rows = []
        for name, ask in work.items():
            is_search = "GROUP BY" not in name and "count" not in name
            ours, theirs = (timed(each, QUERIES if is_search else QUERIES[:3])[0] for each in (ask, peer))
            for query in QUERIES[:2] if is_search else ():
                found = ask(query)
                sql = found.sql if isinstance(found, regionsql.Results) else TYPED[name].format(query, *colors(query))
                assert [row[0] for row in found] == [row[0] for row in scan.execute(sql).fetchall()], name
            rows.append([name, f"{ours:.3g}" if ours < 999 else f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2g}"])
        print_table([f"{size:,} regions", "median ms", "`array_distance`", "ratio"], rows)
        print()
        print_table(
            ["top 20 for each of 100 rows", "median ms", "`similar_regions_batch`", "ratio"], each_row(db, size)
        )
    with tempfile.TemporaryDirectory() as scratch:
        print(f"\nSix related parts on an image of 100 regions take at most {1000 * six_parts(Path(scratch)):.0f} ms.")


if __name__ == "__main__":
    data, count = data_folder(), int(sys.argv[3]) if sys.argv[3:] else MILLION
    main(grown(data, Path(sys.argv[2]), count), count)
