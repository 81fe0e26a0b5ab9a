"""Bregman k-means++: first centres that are far from one another."""

import math

import numpy as np

from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Floats, Integers

_INWARD = 0.01  # the share of the mean in a seed that would otherwise lie on an edge


def seed_centres(cloud: Cloud, k: int, rng: np.random.Generator, *, spread: bool = True) -> Floats:
    """``k`` seeds, or one for each distinct point if there are fewer.

    Each is the best of a few points drawn in proportion to weight × divergence from the seeds so
    far; without ``spread``, it is drawn by weight alone. The draw does not depend on the order of
    the rows, and a weight acts as repeated rows do.
    """
    keys = _keys(cloud)
    order = np.argsort(keys)
    unused = cloud.weights.copy()
    nearest = np.full(cloud.size, np.inf)
    n_trials = 2 + int(math.log(k))
    seeds: list[Floats] = []
    while len(seeds) < k and unused.any():
        greedy = spread and bool(seeds)
        odds = unused * nearest if greedy and unused @ nearest > 0 else unused
        drawn = order[_draw(odds[order], rng.random(n_trials if greedy else 1))]
        candidates = _off_the_edge(cloud, cloud.rows(drawn))
        best = 0
        if spread:
            trials = np.minimum(cloud.distortions(candidates), np.minimum(nearest, 1e300))
            best = _first_least(trials @ cloud.weights)
            nearest = trials[best]
        seeds.append(candidates[best])
        unused[keys == keys[drawn[best]]] = 0
    return np.array(seeds)


def _keys(cloud: Cloud) -> Floats:
    """A number for each point, equal for equal points: its place along a generic direction."""
    span = cloud.high - cloud.low
    direction = np.random.default_rng(0).uniform(1, 2, len(span)) / np.where(span > 0, span, np.inf)
    if not cloud.dense:
        return np.asarray(cloud.points @ direction)
    # Not BLAS, whose rounding depends on the row's position.
    return np.asarray(np.einsum("ij,j->i", cloud.points - cloud.low, direction))


def _draw(odds: Floats, uniforms: Floats) -> Integers:
    cumulative = np.cumsum(odds)
    return np.searchsorted(cumulative, (1 - uniforms) * cumulative[-1])


def _first_least(values: Floats) -> int:
    """The argmin, with ties settled by position rather than by rounding."""
    return int(np.argmax(values <= values.min() * (1 + 1e-10)))


def _off_the_edge(cloud: Cloud, points: Floats) -> Floats:
    """A centre with a zero that other points lack would be infinitely far from them."""
    on_edge = ~np.isfinite(cloud.divergence.natural(points, cloud.mean)).all(axis=1, keepdims=True)
    return np.where(on_edge, points + _INWARD * (cloud.mean - points), points)
