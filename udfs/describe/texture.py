"""A region's texture: the paper's motif matrix, and the cues that see contrast and direction too."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from .motifs import POOLING, cooccurrence, optimal_scans
from .patterns import CHROMA_RANGES, COHERENCES, JUMPS, RANGE, RANGES, WEIGHT, count_patterns, halve

SCALES = 3
# A cue is the square root of a histogram's share, or the strength of a harmonic, times its gain.
BINS = {"motif": 9, "range": RANGES, "chroma": CHROMA_RANGES, "ring": 10, "coherence": COHERENCES, "jump": JUMPS}
GAINS = {"motif": 80, "range": 80, "chroma": 55, "ring": 250, "coherence": 130, "jump": 150, "harmonic": 200}
SCALE_GAINS = (1.0, 0.8, 0.6)
UPRIGHT_GAIN = 13
# The cues are stored as bytes on a few fixed axes, which rank better than the cues themselves.
AXES_FILE = Path(__file__).with_name("texture_axes.txt")
_AXES = np.loadtxt(AXES_FILE)


def _margins() -> np.ndarray:
    """The matrix that sums the kernels' joint counts into the histograms of BINS, side by side."""
    grey, chroma = np.indices((RANGES, CHROMA_RANGES)).reshape(2, -1)
    coherence, across, down = np.indices((COHERENCES, JUMPS, JUMPS)).reshape(3, -1)
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    # A ring with one bright arc counts by the arc's length, and all others together.
    ring = np.where((bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2, bits.sum(axis=1), 9)
    jumps = np.eye(JUMPS)[across] + np.eye(JUMPS)[down]
    blocks = [
        POOLING,
        np.hstack([np.eye(RANGES)[grey], np.eye(CHROMA_RANGES)[chroma]]),
        np.eye(10)[ring],
        np.hstack([np.eye(COHERENCES)[coherence], jumps]),
    ]
    ends = np.cumsum([block.shape[1] for block in blocks])
    padded = [
        np.pad(block, [(0, 0), (end - block.shape[1], ends[-1] - end)]) for block, end in zip(blocks, ends, strict=True)
    ]
    return np.vstack(padded).astype(np.float32)


_MARGINS = _margins()
_GROUP = np.repeat(np.arange(len(BINS)), list(BINS.values()))
_SAME_GROUP = (_GROUP[:, None] == _GROUP).astype(np.float32)
_FLAT = _MARGINS[np.cumsum([0, 144, RANGES * CHROMA_RANGES, 256])].sum(axis=0).clip(max=1)
_GAINS = (
    np.repeat([GAINS[name] for name in [*BINS, "harmonic"]], [*BINS.values(), 3]) * np.array(SCALE_GAINS)[:, None] / 255
)


class Textures(NamedTuple):
    """One row a region, and a last one for the whole image."""

    mcm: np.ndarray
    cues: np.ndarray
    contrast: np.ndarray
    directionality: np.ndarray
    orientation: np.ndarray


def measure_textures(luv: np.ndarray, labels: np.ndarray, valid: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The cues that no turn changes, the direction harmonics, and the finest scale's counts and sums."""
    owners = np.where(valid & (labels < 0), np.int32(count), labels)
    counts, sums = [], []
    for _ in range(SCALES):
        *patterns, totals = count_patterns(luv, owners, count)
        motifs = optimal_scans(luv[0])
        luv, owners = halve(luv, owners, count)
        counts.append(np.hstack([cooccurrence(motifs, owners, count), *patterns], dtype=np.float32))
        sums.append(totals)
    joint, totals = np.array(counts), np.array(sums)
    for table in (joint, totals):
        table[:, -1] = table.sum(axis=1)

    # A small region has few windows at a coarse scale, so it leans on the finer one. None at all is flat.
    shares, prior = joint @ _MARGINS, 1e-6 * _FLAT
    for scale in shares:
        scale += prior
        scale /= scale @ _SAME_GROUP
        prior = 4 * scale
    harmonics = (totals[..., 0:6:2] + 1j * totals[..., 1:6:2]) / (totals[..., WEIGHT, None] + 10)
    turnless = np.concatenate([np.sqrt(shares), np.abs(harmonics)], axis=2) * _GAINS[:, None]
    return np.hstack(list(turnless)), harmonics, joint[0], totals[0]


def textures(luv: np.ndarray, labels: np.ndarray, valid: np.ndarray, count: int) -> Textures:
    turnless, harmonics, counts, totals = measure_textures(luv, labels, valid, count)
    # Only the last two cues change when the image turns: whether its lines lie flat or stand.
    upright = 128 + UPRIGHT_GAIN * np.tanh(3 * harmonics[:2, :, 0].real.T)

    pairs = counts[:, :144] + 1e-6 * (np.arange(144) == 0)
    windows = counts[:, 144 : 144 + RANGES * CHROMA_RANGES].sum(axis=1)
    leading = harmonics[:2, :, 0].mean(axis=0)
    return Textures(
        mcm=np.rint(255 * np.sqrt(pairs / pairs.sum(axis=1, keepdims=True))).astype(np.uint8),
        cues=np.rint(np.hstack([turnless @ _AXES[:-1] + _AXES[-1], upright])).clip(0, 255).astype(np.uint8),
        contrast=totals[:, RANGE] / np.maximum(windows, 1) / 100,
        directionality=np.abs(leading),
        orientation=np.round(np.degrees(np.angle(leading)) / 2 + 90, 1) % 180,
    )
