"""A few nodes that stand in for many points on a line.

The points are cut into bins narrower than the kernel, and each bin's weights are replaced by their
Gauss–Lobatto rule. That keeps the moments up to degree 9, and it never underestimates the integral
of an exponential, all of whose even derivatives are positive. So c only rises, and a proof made on
the nodes holds for the points, once `certificate.rounding.of_condensing` is added.
"""

from itertools import pairwise

import numpy as np

from ratedist.core.points import WeightedPoints
from ratedist.sources.gauss import binned_rules
from ratedist.support.arrays import Floats, Integers

_INNER = 4  # nodes inside a bin, beside its two ends
_CHUNK = 1 << 15
_FEW = 400
_LIGHTEST = 1e-150  # a lighter point's atom would vanish from the soft assignment of the others
WIDTH = 0.4  # of a bin, in kernel widths; it changes F by about 1e-10


class Condenser:
    """Condenses many sorted points on a line, at any slope. Other points are left as they are."""

    def __init__(self, data: WeightedPoints) -> None:
        self.data = data
        is_long = data.dimension == 1 and data.dense and data.scales is None and data.size >= _FEW
        self.applies = is_long and bool((data.points[1:] >= data.points[:-1]).all())

    def length(self, beta: float) -> float:
        """How many kernel widths a long line spans, with wide gaps left out; else 0."""
        if not self.applies:
            return 0.0
        return float(np.minimum(self.data.gaps * beta**0.5, WIDTH).sum())

    def bin_edges(self, beta: float, width: float = WIDTH) -> Integers | None:
        """Where each bin starts, or None if binning gains nothing."""
        data = self.data
        if not self.applies:
            return None
        steps = np.minimum(data.gaps * (beta**0.5 / width), 1.0)
        bins = np.concatenate([[0], np.cumsum(steps).astype(int)])
        counts = np.bincount(bins)
        is_start = np.repeat(counts <= 2 * (_INNER + 2), counts)  # a thin bin keeps its points
        is_start[1:] |= bins[1:] > bins[:-1]
        is_start[0] = True
        edges = np.append(np.flatnonzero(is_start), data.size)
        return edges if np.minimum(np.diff(edges), _INNER + 2).sum() < 0.6 * data.size else None

    def for_search(self, beta: float, width: float = WIDTH) -> WeightedPoints:
        """Fewer points with nearly the same F."""
        data, edges = self.data, self.bin_edges(beta, width)
        if edges is None and data.weights.min() >= _LIGHTEST:
            return data
        points, weights = data.points, data.weights
        if edges is not None:
            points, log_weights = self._nodes(np.log(weights), edges, 0.0)
            weights = np.exp(log_weights)
        weights = np.maximum(weights / weights.sum(), _LIGHTEST)
        return WeightedPoints(points, weights, data.divergence, data.scales)

    def for_proof(
        self, beta: float, log_weights: Floats, width: float = WIDTH
    ) -> tuple[WeightedPoints, Floats]:
        """Nodes and log weights whose Σ w exp(−β d(x, y)) is no smaller, at any y."""
        edges = self.bin_edges(beta, width)
        if edges is None:
            return self.data, log_weights
        nodes, log_weights = self._nodes(log_weights, edges, beta)
        return WeightedPoints.uniform(nodes, self.data.divergence), log_weights

    def _nodes(self, log_weights: Floats, edges: Integers, beta: float) -> tuple[Floats, Floats]:
        cuts = np.searchsorted(edges, np.append(np.arange(0, edges[-1], _CHUNK), edges[-1]))
        parts = []
        for first, last in pairwise(np.unique(cuts)):
            span, inner = slice(edges[first], edges[last]), edges[first : last + 1] - edges[first]
            points = self.data.points[span, 0]
            parts.append(_bins(self.data, points, log_weights[span], inner, beta))
        nodes, node_weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        return nodes[:, None], node_weights


def _bins(
    data: WeightedPoints, x: Floats, log_weights: Floats, edges: Integers, beta: float
) -> tuple[Floats, Floats]:
    starts, counts = edges[:-1], np.diff(edges)
    low, high = x[starts], x[edges[1:] - 1]
    centre, radius = low / 2 + high / 2, np.where(counts > 1, high / 2 - low / 2, 1.0)
    centres = np.repeat(centre, counts)
    if beta:  # around a bin's centre z, exp(−βd(x, y)) is exp(−βd(x, z)) times an exponential in x
        log_weights = log_weights - beta * data.divergence.between(x[:, None], centres[:, None])
    peak = np.maximum.reduceat(log_weights, starts)
    weights = np.exp(log_weights - np.repeat(peak, counts))
    u = np.clip((x - centres) / np.repeat(radius, counts), -1, 1)
    places, masses = _lobatto(u, weights, starts)
    masses[counts == 1] = np.eye(_INNER + 2)[0]
    nodes = np.clip(centre[:, None] + radius[:, None] * places, low[:, None], high[:, None])
    used = masses > 0
    bins = np.nonzero(used)[0]
    node_weights = np.log(masses[used]) + peak[bins]
    if beta:
        node_weights += beta * data.divergence.between(nodes[used, None], centre[bins, None])
    return nodes[used], node_weights


def _lobatto(u: Floats, weights: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """Each bin's rule on [−1, 1]: the inner nodes are Gauss's for the weights times 1 − u²."""
    inner, masses = binned_rules(u, weights * (1 - u) * (1 + u), starts, _INNER)
    inner = np.clip(inner, -1 + 1e-15, 1 - 1e-15)
    masses /= (1 - inner) * (1 + inner)
    left, right = (
        np.add.reduceat(weights * (1 + side * u), starts) - (masses * (1 + side * inner)).sum(1)
        for side in (-1, 1)
    )
    ones = np.ones(len(starts))
    masses = np.maximum(np.column_stack([left / 2, masses, right / 2]), 0)
    return np.column_stack([-ones, inner, ones]), masses
