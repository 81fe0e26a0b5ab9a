"""The product of independent sources, as a list of weighted points."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from ratedist.sources.points import Source
from ratedist.support.arrays import Floats

_MAX_LISTED = 2**18  # coordinates in a list of points


def is_listed(parts: Sequence[Floats]) -> bool:
    """Whether every combination of these arrays' rows is listed."""
    return math.prod(map(len, parts)) * sum(part.shape[1] for part in parts) <= _MAX_LISTED


def product_of(parts: Sequence[Source]) -> Source:
    """The source of all the `combinations` of the parts' points."""
    return Source(*combinations([part.rows for part in parts], [part.weights for part in parts]))


def combinations(points: Sequence[Floats], laws: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Every combination and its chance, the last part running fastest; or an even sample."""
    if is_listed(points):
        weights = reduce(lambda p, q: np.multiply.outer(p, q).ravel(), laws)
        picks, stride = [], len(weights)
        for law in laws:
            stride //= len(law)
            picks.append(np.arange(len(weights)) // stride % len(law))
    else:
        levels = zip(laws, even_sample(len(laws)).T, strict=True)
        picks = [np.searchsorted(np.cumsum(law)[:-1], u) for law, u in levels]
        weights = np.full(len(picks[0]), 1 / len(picks[0]))
    return np.hstack([rows[i] for rows, i in zip(points, picks, strict=True)]), weights


@lru_cache(maxsize=2)
def even_sample(dimension: int) -> Floats:
    """Sobol's points in the unit cube: 4,096 of them, or 512 in more than 64 dimensions."""
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(dimension, rng=0).random(4096 if dimension <= 64 else 512))
