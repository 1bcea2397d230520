"""Means of rows, taken first so that all later steps have a fraction of the samples to work on."""

from collections.abc import Iterable, Iterator

import numpy as np


def thinned(strips: Iterable[np.ndarray], step: int, alpha: int | None) -> Iterator[np.ndarray]:
    """Each `step` rows of these (rows, columns, samples) become one. Sample `alpha`, from 1, weighs the others."""
    if step == 1:
        yield from strips
        return
    left = None
    for strip in strips:
        if left is not None:
            wanted = step - len(left)
            left, strip = np.concatenate([left, strip[:wanted]]), strip[wanted:]
            if len(left) < step:
                continue
            yield _means(left[None], alpha)
        whole = len(strip) - len(strip) % step
        if whole:
            yield _means(strip[:whole].reshape(-1, step, *strip.shape[1:]), alpha)
        left = strip[whole:] if whole < len(strip) else None
    if left is not None:
        yield _means(left[None], alpha)


def _means(groups: np.ndarray, alpha: int | None) -> np.ndarray:
    """(groups, rows, columns, samples) of 8 or 16 unsigned bits."""
    count = groups.shape[1]
    is_narrow = groups.itemsize == 1 and count <= 256
    sums = groups.sum(axis=1, dtype=np.uint16 if is_narrow else np.uint32)
    sums += count // 2
    sums //= count
    means = sums.astype(groups.dtype)
    if alpha:  # The colour hidden under clear pixels must not bleed into the rest.
        cover = np.ascontiguousarray(groups[..., alpha - 1])
        group, column = np.nonzero(cover.min(axis=1) < cover.max(axis=1))
        mixed = groups[group, :, column].astype(np.float32)
        weights = mixed[..., alpha - 1]
        weighted = np.rint(np.einsum("prs,pr->ps", mixed, weights) / weights.sum(axis=1, keepdims=True))
        weighted[:, alpha - 1] = means[group, column, alpha - 1]
        means[group, column] = weighted
    return means
