"""Fit the axes on which the texture cues are stored, and check them on data left out of the fit.

python benchmarks/fit_texture.py DATA

This rewrites udfs/describe/texture_axes.txt, which is part of the file format. A tiny run does not.
"""

import os
from pathlib import Path

import numpy as np
from datasets import msrc_classes, photos, precision_curve, region_classes
from harness import data_folder, print_table, sized
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from regionsql.udfs.describe.texture import AXES_FILE, measure_textures
from regionsql.udfs.imaging.encode import stretch
from regionsql.udfs.imaging.luv import rgb_to_luv
from regionsql.udfs.imaging.reader import read
from regionsql.udfs.segment.pipeline import segment
from regionsql.udfs.values import TURNLESS_CUES

# Rows of cues, their classes, and the images that they come from.
Sample = tuple[np.ndarray, np.ndarray, np.ndarray]
# The mean distance between unrelated regions, in stored steps.
TYPICAL = 80


def sample(data: Path, name: str) -> Sample:
    """The classed regions of MSRC, or the whole images of another set."""
    rows = []
    for number, file in enumerate(photos(data, name)):
        picture = read(file)
        luv = rgb_to_luv(picture.rgb)
        labels = segment(luv, picture.valid, "ldqc" if name == "msrc" else "none", 1.0)
        cues = measure_textures(luv, labels, picture.valid, int(labels.max()) + 1)[0]
        classes = {0: file.parent.name}
        if name == "msrc":
            classes = region_classes(stretch(labels, (picture.width, picture.height)), msrc_classes(file))
        rows += [(cues[label], found, number) for label, found in classes.items()]
    cues, classes, owners = map(np.array, zip(*rows, strict=True))
    return cues, np.unique(classes, return_inverse=True)[1], owners


def fit(samples: list[Sample]) -> np.ndarray:
    """The axes along which textures differ much, and near neighbours of one class differ little."""
    within = total = 0
    for cues, classes, _ in samples:
        apart = np.where(classes[:, None] == classes, cdist(cues, cues), np.inf)
        np.fill_diagonal(apart, np.inf)
        nearest = apart.argsort(axis=1)[:, :10]
        steps = (cues[:, None] - cues[nearest])[np.isfinite(np.take_along_axis(apart, nearest, 1))]
        spread = np.cov(cues.T)
        within, total = within + steps.T @ steps / len(steps) / np.trace(spread), total + spread / np.trace(spread)
    # The ridge keeps the axes from leaning on what is quiet only in these sets.
    ridge = np.trace(within) / len(within) * np.eye(len(within))
    return eigh(total, within + ridge)[1][:, ::-1][:, :TURNLESS_CUES]


def precision(cues: np.ndarray, classes: np.ndarray, owners: np.ndarray) -> float:
    return float(precision_curve(cdist(cues, cues), classes, owners, 10)[9])


def main(data: Path) -> None:
    samples = {name: sample(data, name) for name in ("msrc", "corel", "ucmerced", "vistex")}
    axes, rows = fit(list(samples.values())), []
    for name, (cues, *truth) in samples.items():
        unseen = fit([each for other, each in samples.items() if other != name])
        rows.append([name, *(precision(projected, *truth) for projected in (cues, cues @ axes, cues @ unseen))])
    print_table(["P@10 by texture", "all the cues", "the axes", "axes fitted without this set"], rows)

    regions = samples["msrc"][0]
    axes *= TYPICAL / cdist(regions @ axes, regions @ axes).mean()
    everything = np.vstack([cues for cues, _, _ in samples.values()]) @ axes
    offsets = 127.5 - (everything.min(axis=0) + everything.max(axis=0)) / 2
    header = "A row for each cue of texture.py, then the offsets. benchmarks/fit_texture.py writes this."
    np.savetxt(sized(AXES_FILE, os.devnull), np.vstack([axes, offsets]), "%.1f", header=header)


if __name__ == "__main__":
    main(data_folder())
