"""The fixed colours of a sketch. They are part of the file format.

Take k(x, y) = |x − z_0| + |y − z_0| − |x − y| and K = k(z_i, z_j) = LLᵀ for i, j ≥ 1. A sketch is
φ(X) = L⁻¹ [Σ_s p_s k(z_i, c_s)]_i, turned to fixed axes, then the length r of what φ leaves out, all
over √d_max. φ is a projection in the Hilbert space of `adcs_dist`, so two sketches are never further
apart than their signatures.
"""

import numpy as np

from ..imaging.color import GAMUT_DIAMETER

# The k-means centres of the shades of some 1,500 photos, in CIELUV. The first is z_0.
LANDMARKS = np.array([
    [55, -3, -7], [7, 0, 0], [21, 18, 9], [22, -2, 6], [27, -5, -17], [31, 44, 14],
    [36, 79, 15], [37, -9, 23], [39, -1, 3], [43, 14, 18], [43, 115, 24], [46, -17, -55],
    [54, 55, -22], [55, -10, 41], [56, 60, 39], [57, 30, 34], [59, 0, 10], [61, -15, -31],
    [63, 18, 15], [76, 18, 64], [76, -5, -6], [77, 12, 32], [79, 4, 11], [91, -1, 1],
], float)  # fmt: skip


def _projection() -> np.ndarray:
    """(23, 25): gives φ from a signature's mean distance to each landmark, followed by a 1."""
    apart = np.linalg.norm(LANDMARKS[:, None] - LANDMARKS, axis=2)
    gram = apart[1:, :1] + apart[:1, 1:] - apart[1:, 1:]
    to_kernel = np.hstack([np.ones((len(gram), 1)), -np.eye(len(gram)), apart[1:, :1]])
    root = np.linalg.cholesky(gram)
    # Row i of the root is landmark i's own φ. Turned to their principal axes, the first numbers
    # of a sketch say the most, and boxes around sketches are tight.
    axes = np.linalg.eigh(np.cov(np.vstack([root, np.zeros(len(root))]).T))[1][:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return axes.T @ np.linalg.solve(root, to_kernel) / GAMUT_DIAMETER**0.5


PROJECTION = _projection()

# A stored sketch is rounded to whole steps, which moves it by at most √24 / 2 of one. The slack
# covers that for two sketches, and the float32 sums.
SKETCH_STEPS = 10_000
SKETCH_SLACK = 0.001
