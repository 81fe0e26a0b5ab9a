"""Gauss rules for many measures at once."""

import numpy as np

from ratedist.support.arrays import Floats, Integers


def rules_from_recurrence(diagonal: Floats, links: Floats) -> tuple[Floats, Floats]:
    """Nodes and probabilities from the rows of Jacobi matrices, by Golub and Welsch's method."""
    index = np.arange(diagonal.shape[1])
    jacobi = np.zeros((len(diagonal), len(index), len(index)))
    jacobi[:, index, index] = diagonal
    jacobi[:, index[1:], index[:-1]] = links
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, vectors[:, 0] ** 2


def binned_rules(u: Floats, weights: Floats, starts: Integers, order: int) -> tuple[Floats, Floats]:
    """For each bin of weighted points in [−1, 1], ``order`` nodes and their masses.

    They keep the bin's moments up to degree 2·order − 1. ``starts`` says where each bin begins;
    a bin's weights should have a sum near 1.
    """
    counts = np.diff(starts, append=len(u))

    def unit(vector: Floats) -> tuple[Floats, Floats]:
        norm = np.sqrt(np.add.reduceat(vector * vector, starts))
        norm[norm <= 1e-10] = 0.0  # the bin has no more points
        return vector * np.repeat((norm > 0) / np.maximum(norm, 1e-10), counts), norm

    diagonal, links = np.zeros((len(starts), order)), np.zeros((len(starts), order - 1))
    current, size = unit(np.sqrt(weights))
    carried: Floats = np.zeros(len(u))
    for i in range(order):  # Lanczos
        following: Floats = u * current - carried
        diagonal[:, i] = np.add.reduceat(following * current, starts)
        if i + 1 < order:
            following, links[:, i] = unit(following - np.repeat(diagonal[:, i], counts) * current)
            carried, current = np.repeat(links[:, i], counts) * current, following
    nodes, shares = rules_from_recurrence(diagonal, links)
    return nodes, shares * size[:, None] ** 2
