"""A few nodes that stand in for many points on a line.

The points are cut into bins narrower than the kernel, and each bin's weights are replaced by their
Gauss–Lobatto rule. That keeps the moments up to degree 9, and it never underestimates the integral
of an exponential, all of whose even derivatives are positive. So c only rises, and a proof made on
the nodes holds for the points.
"""

import numpy as np

from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Floats, Integers

_INNER = 4  # nodes inside a bin, beside its two ends
_CHUNK = 1 << 15


def bin_starts(positions: Floats, width: float) -> Integers:
    """Where each bin begins, among sorted ``positions``. Thin bins become single points."""
    starts = np.flatnonzero(np.diff(np.floor(positions / width), prepend=-1.0))
    counts = np.diff(starts, append=len(positions))
    is_start = np.repeat(counts <= 2 * (_INNER + 2), counts)
    is_start[starts] = True
    return np.flatnonzero(is_start)


def condense(
    cloud: Cloud, log_weights: Floats, starts: Integers, beta: float = 0.0
) -> tuple[Floats, Floats]:
    """Nodes and their log weights, for a sorted cloud on a line with the given weights.

    With a slope, Σ w exp(−β d(x, y)) over the nodes is at least that over the points, at every y.
    """
    edges = np.append(starts, cloud.size)
    cuts = np.unique(
        np.append(np.searchsorted(edges, np.arange(0, cloud.size, _CHUNK)), len(starts))
    )
    parts = []
    for first, last in zip(cuts[:-1], cuts[1:], strict=True):
        span = slice(edges[first], edges[last])
        parts.append(
            _bins(
                cloud,
                cloud.points[span, 0],
                log_weights[span],
                edges[first : last + 1] - span.start,
                beta,
            )
        )
    nodes, node_weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    return nodes[:, None], node_weights


def _bins(
    cloud: Cloud, x: Floats, log_weights: Floats, edges: Integers, beta: float
) -> tuple[Floats, Floats]:
    starts, counts = edges[:-1], np.diff(edges)
    low, high = x[starts], x[edges[1:] - 1]
    centre, radius = low / 2 + high / 2, np.where(counts > 1, high / 2 - low / 2, 1.0)
    centres = np.repeat(centre, counts)
    if beta:  # around a bin's centre z, exp(−βd(x, y)) is exp(−βd(x, z)) times an exponential in x
        log_weights = log_weights - beta * cloud.divergence.between(x[:, None], centres[:, None])
    peak = np.maximum.reduceat(log_weights, starts)
    weights = np.exp(log_weights - np.repeat(peak, counts))
    u = np.clip((x - centres) / np.repeat(radius, counts), -1, 1)
    places, masses = _lobatto(u, weights, starts, counts)
    masses[counts == 1] = np.eye(_INNER + 2)[0]
    nodes = np.clip(centre[:, None] + radius[:, None] * places, low[:, None], high[:, None])
    used = masses > 0
    bins = np.nonzero(used)[0]
    node_weights = np.log(masses[used]) + peak[bins]
    if beta:
        node_weights += beta * cloud.divergence.between(nodes[used, None], centre[bins, None])
    return nodes[used], node_weights


def _lobatto(
    u: Floats, weights: Floats, starts: Integers, counts: Integers
) -> tuple[Floats, Floats]:
    """Each bin's rule on [−1, 1]: the inner nodes are Gauss's for the weights times 1 − u²."""

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, starts)

    def unit(vector: Floats) -> tuple[Floats, Floats]:
        norm = np.sqrt(total(vector * vector))
        return vector * np.repeat((norm > 1e-10) / np.maximum(norm, 1e-10), counts), norm

    jacobi = np.zeros((len(starts), _INNER, _INNER))
    current, size = unit(np.sqrt(weights * (1 - u) * (1 + u)))
    carried: Floats | float = 0.0
    for i in range(_INNER):  # Lanczos
        following = u * current - carried
        jacobi[:, i, i] = total(following * current)
        if i + 1 < _INNER:
            following, link = unit(following - np.repeat(jacobi[:, i, i], counts) * current)
            jacobi[:, i + 1, i] = link
            carried, current = np.repeat(link, counts) * current, following
    inner, vectors = np.linalg.eigh(jacobi)
    inner = np.clip(inner, -1 + 1e-15, 1 - 1e-15)
    masses = (size[:, None] * vectors[:, 0]) ** 2 / ((1 - inner) * (1 + inner))
    ends = [
        np.maximum(total(weights * (1 + side * u)) - (masses * (1 + side * inner)).sum(axis=1), 0)
        / 2
        for side in (-1, 1)
    ]
    ones = np.ones(len(starts))
    return np.column_stack([-ones, inner, ones]), np.column_stack([ends[0], masses, ends[1]])
