"""The accuracy and the speed of the distances, beside OpenCV's SQFD and the stored macros.

python benchmarks/distances.py DATA
"""

import shutil
import tempfile
from pathlib import Path

import cv2
import duckdb
import numpy as np
from harness import best_seconds, data_folder, print_table, sized

import regionsql
from regionsql.udfs.cues import COLOR

D_MAX = 274.55
PAIRS = """SELECT adcs_dist(a.adcs, b.adcs) FROM regions a, regions b
WHERE a.region_id <= 5 ORDER BY a.region_id, b.region_id"""
SCAN = "SELECT sum(adcs_dist(adcs, region(42).adcs)) FROM many"
GRAPH_SCAN = "SELECT sum(graph_dist(graph, image(7).graph)) FROM scenes"


def equation_12(x: np.ndarray, y: np.ndarray) -> float:
    def f(p: np.ndarray, q: np.ndarray) -> float:
        return p[:, 3] @ (1 - np.linalg.norm(p[:, None, :3] - q[:, :3], axis=2) / D_MAX) @ q[:, 3]

    return max(f(x, x) + f(y, y) - 2 * f(x, y), 0) ** 0.5


def opencv_signature(shades: np.ndarray) -> np.ndarray:
    """Rows of a weight and seven features, of which we use three."""
    return np.hstack([shades[:, 3:], shades[:, :3], np.zeros((len(shades), 4))]).astype(np.float32)


def main(data: Path, folder: Path) -> None:
    with regionsql.connect(folder / "a.duckdb") as db:
        db.ingest(data / "corel")
        db.execute(f"CREATE TABLE many AS SELECT adcs FROM regions, range({sized(60, 2)})")
        db.execute(f"CREATE TABLE scenes AS SELECT graph FROM images, range({sized(500, 2)})")
    shutil.copy(folder / "a.duckdb", folder / "b.duckdb")
    db, plain = regionsql.connect(folder / "a.duckdb"), duckdb.connect(folder / "b.duckdb")

    table = db.sql("SELECT adcs.shades, adcs.self FROM regions ORDER BY region_id").to_arrow_table()
    shades = [np.array([list(shade.values()) for shade in value]) for value in table[0].to_pylist()]
    theirs = list(map(opencv_signature, shades))
    sqfd = cv2.xfeatures2d.PCTSignaturesSQFD_create(
        cv2.xfeatures2d.PCTSignatures_L2, cv2.xfeatures2d.PCTSignatures_MINUS
    )
    exact = np.array([equation_12(x, y) for x in shades[:5] for y in shades])
    peer = np.array([sqfd.computeQuadraticFormDistance(x, y) for x in theirs[:5] for y in theirs]) / D_MAX**0.5
    rows = []
    for name, connection in (("kernel", db), ("macro", plain)):
        found = np.array(connection.execute(PAIRS).fetchall()).ravel()
        [(own,)] = connection.execute("SELECT max(adcs_dist(adcs, adcs)) FROM regions").fetchall()
        rows.append([name, f"{np.abs(found - exact).max():.1e}", f"{np.abs(found - peer).max():.1e}", f"{own:g}"])
    print_table(
        [f"adcs_dist, {len(exact):,} pairs", "worst error against eq. 12", "against OpenCV", "from itself"],
        rows,
    )

    held = COLOR.load([[column.combine_chunks() for column in table]])
    every, queries = np.arange(len(shades)), range(0, len(shades), 200)
    pairs, [(many,)] = len(queries) * len(shades), db.execute("SELECT count(*) FROM many").fetchall()
    kernel = best_seconds(lambda: [COLOR.score(held, every, COLOR.pick(held, query)) for query in queries]) / pairs
    opencv = (
        best_seconds(lambda: [sqfd.computeQuadraticFormDistance(theirs[query], y) for query in queries for y in theirs])
        / pairs
    )
    compiled = best_seconds(lambda: db.execute(SCAN).fetchall()) / many
    macro = best_seconds(lambda: plain.execute(SCAN).fetchall()) / many
    graph = (
        best_seconds(lambda: db.execute(GRAPH_SCAN).fetchall())
        / db.execute("SELECT count(*) FROM scenes").fetchone()[0]
    )
    print(
        f"\nA row of graph_dist takes {1e6 * graph:.2f} µs from Python: {graph / compiled:.1f} times one of adcs_dist."
    )
    print_table(
        ["measure", "µs", "peer", "peer's µs", "times faster"],
        [
            ["the kernel, a pair", 1e6 * kernel, "OpenCV's SQFD", 1e6 * opencv, f"{opencv / kernel:.0f}"],
            [
                f"a row of a scan of {many:,} from Python",
                1e6 * compiled,
                "the stored macro",
                1e6 * macro,
                f"{macro / compiled:.1f}",
            ],
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(data_folder(), Path(scratch))
