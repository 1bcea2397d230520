"""Fit the weights of the merge cost, and estimate how they do on photos that they have not seen.

python benchmarks/fit_merging.py DATA [grey]

With `grey`, the photos lose their colour first, which gives the weights for monochrome pictures.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from datasets import bsds_truths, covering, msrc_classes, overlaps, photos
from PIL import Image
from skimage.measure import label as connected

from regionsql.udfs.imaging.luv import rgb_to_luv
from regionsql.udfs.imaging.reader import read
from regionsql.udfs.segment.adjacency import PLACE, Adjacency, CostWeights, merge
from regionsql.udfs.segment.pipeline import oversegment


class Term(NamedTuple):
    first_guess: float
    # How far to step in its weight.
    step: float
    typical_value: float
    # If so, it says nothing of a grey picture.
    needs_chroma: bool = False


TERMS = {
    "bias": Term(0.0, 0.3, 0),
    "colors": Term(0.6, 0.2, -1.5),
    "hues": Term(0.8, 0.2, -1.7, needs_chroma=True),
    "saturation": Term(0.6, 0.2, -1.8, needs_chroma=True),
    "edge": Term(3.0, 0.4, 1.3),
    "chroma_edge": Term(1.4, 0.4, 1.0, needs_chroma=True),
    "smoother_grain": Term(-2.0, 0.4, 0.9),
    "rougher_grain": Term(0, 0.4, 1.1),
    "chroma_grain": Term(-1.0, 0.4, 1.4, needs_chroma=True),
    "smaller_area": Term(0.8, 0.08, -2.8),
    "larger_area": Term(0, 0.08, -1.6),
    "border_share": Term(-0.6, 0.12, -1.2),
    "border_span": Term(-0.4, 0.12, 0.3),
}
START, STEP, TYPICAL, NEEDS_CHROMA = np.array([TERMS[name] for name in CostWeights._fields]).T.copy()


class Case(NamedTuple):
    graph: Adjacency
    tables: list[np.ndarray]


def cases(photo: Path, truths: list[np.ndarray], mirrors: int, grey: bool) -> list[Case]:
    """The photo and its mirror images, each cut into pieces. Mirrors average out chance."""
    picture, found = read(photo), []
    rgb = np.asarray(Image.fromarray(picture.rgb).convert("L").convert("RGB")) if grey else picture.rgb
    for axes in [(), (1,), (0,), (0, 1)][:mirrors]:
        luv = rgb_to_luv(np.ascontiguousarray(np.flip(rgb, axes)))
        pieces, graph = oversegment(luv, picture.valid, "ldqc")
        full = Image.fromarray(np.flip(pieces, axes)).resize((picture.width, picture.height), 0)
        found.append(Case(graph, [overlaps(np.asarray(full), truth).astype(np.float32) for truth in truths]))
    return found


def score(group: list[list[Case]], weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Mean covering, and the number of regions in each case."""
    coverings, counts = [0.0] if not group[0][0].tables else [], []
    for graph, tables in (case for photo in group for case in photo):
        owners = np.append(-1, merge(*(part.copy() for part in graph), weights, 0.0))
        gather = (np.unique(owners)[:, None] == owners).astype(np.float32)
        counts.append(len(gather) - 1)
        if tables:
            # The last pieces may be empty, and then have no row.
            coverings.append(np.mean([covering(gather[:, : len(table)] @ table) for table in tables]))
    return float(np.mean(coverings)), np.array(counts)


def fit(bsds: list[list[Case]], msrc: list[list[Case]], vistex: list[list[Case]], grey: bool) -> np.ndarray:
    """An evolution strategy that seeks good covering, 6 to 8 regions a photo, and whole textures."""

    def merit(weights: np.ndarray) -> float:
        quality, counts = score(bsds, weights)
        whole = np.mean(score(vistex, weights)[1] == 1)
        return 0.6 * quality + 0.4 * score(msrc, weights)[0] + 0.04 * whole - 0.01 * max(0, abs(counts.mean() - 7) - 1)

    random, free = np.random.default_rng(0), 1 - NEEDS_CHROMA if grey else 1
    weights = START * free
    weights[PLACE.bias] -= weights @ TYPICAL + 0.5
    for shrink in np.linspace(1, 0.3, 24):
        steps = random.normal(size=(8, len(TERMS))) * STEP * free * shrink
        steps[:, PLACE.bias] -= steps @ TYPICAL
        steps = np.concatenate([steps, -steps])
        weights = weights + steps[np.argsort([-merit(weights + step) for step in steps])[:4]].mean(axis=0)
    return weights


def main(data: Path, grey: bool) -> None:
    bsds = [cases(photo, bsds_truths(photo), 4, grey) for photo in photos(data, "bsds")]
    msrc = [cases(photo, [connected(msrc_classes(photo) + 1)], 1, grey) for photo in photos(data, "msrc")[::2]]
    vistex = [cases(photo, [], 1, grey) for photo in photos(data, "vistex")[::4]]
    print(CostWeights(*fit(bsds, msrc, vistex, grey).round(2).tolist()), flush=True)
    unseen = [score(bsds[half::2], fit(bsds[1 - half :: 2], msrc, vistex, grey))[0] for half in (0, 1)]
    print(f"covering on the half of bsds left out of the fit, both ways: {np.mean(unseen):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] == ["grey"])
