"""Two bounds on log sup c that need no search, and so hold in any dimension.

Both use the fact that no y is near many of the points at once. Each takes slopes of shape (B,) and
log weights of shape (B, n).
"""

import numpy as np

from ratedist.certificate.rounding import INFLATION, UNRESOLVED, of_sum
from ratedist.core.assignment import log_sum
from ratedist.core.points import WeightedPoints
from ratedist.geometry.entropies import KullbackLeibler
from ratedist.support.arrays import Floats


def by_hoelder(data: WeightedPoints, betas: Floats, log_weights: Floats) -> Floats:
    """If Σᵢ exp(−d(xᵢ, y)/κ) ≤ 1 at every y, then c ≤ ‖w‖ in the norm of order 1/(1 − βκ).

    With κ = 0 this is c ≤ Σw. It is exact for an erasure.
    """
    plain = data.dense and data.scales is None
    kappa = data.divergence.separation(data.points) if plain else 0.0
    exponents = np.maximum(1 - betas * kappa, 1e-14)
    largest = log_weights.max(axis=1)
    bounds: Floats = largest + exponents * log_sum((log_weights.T - largest) / exponents)
    return bounds


def by_nearest_point(
    data: WeightedPoints, betas: Floats, log_weights: Floats, to_beat: Floats
) -> Floats:
    """A bound that is exact in the limit of steep slopes; ∞ where it would exceed ``to_beat``.

    Let Sᵢⱼ be the least β·d(xᵢ, y) + β·d(xⱼ, y), which the midpoint attains. If xᵢ is the point
    nearest to y, at a = β·d(xᵢ, y), then β·d(xⱼ, y) ≥ max(Sᵢⱼ − a, Sᵢⱼ/2). Up to a = h = minⱼ Sᵢⱼ/2
    the sum wᵢ·exp(−a) + Σⱼ wⱼ·exp(a − Sᵢⱼ) is convex in a. So c(y) is at most the larger of

        wᵢ + Σⱼ wⱼ·exp(−Sᵢⱼ)    and    wᵢ·exp(−h) + Σⱼ wⱼ·exp(−Sᵢⱼ/2),    with sums over j ≠ i.
    """
    largest = log_weights.max(axis=1)
    weights, bounds = np.exp(log_weights - largest[:, None]), largest.copy()
    scales = np.ones(1) if data.scales is None else data.scales
    slopes = betas * scales.min()
    n, is_quadratic, is_kl = data.size, has_form(data), type(data.divergence) is KullbackLeibler
    length = 2**16 // (n if is_quadratic else 4 * n if is_kl else data.points.size) + 1
    # Over the pairs met so far: Σⱼ wⱼ·exp(−Sᵢⱼ), Σⱼ wⱼ·exp(−Sᵢⱼ/2), and exp(−h).
    sums, half_sums, nearest = np.zeros((3, *weights.shape))
    for start in range(0, n, length):
        if not (useful := np.flatnonzero(bounds < to_beat)).size:
            break
        rows, rest = slice(start, start + length), slice(start, n)
        if is_quadratic:
            apart: Floats = (data.distortions(data.points[rows]) / 2 / scales)[:, rest]
        elif is_kl:
            apart = _through_entropies(data, data.points[rest], length)
        else:
            apart = _through_midpoints(data, data.points[rows, None], data.points[rest])
        apart[np.tril_indices(len(apart))] = np.inf  # S is symmetric, so each pair is met once
        for b in useful:
            w, upper = weights[b], np.exp(-np.minimum(slopes[b] / 2 / INFLATION * apart, 100))
            for i, j, halves in (rows, rest, upper), (rest, rows, upper.T):
                sums[b, i] += np.square(halves) @ w[j]
                half_sums[b, i] += halves @ w[j]
                nearest[b, i] = np.maximum(nearest[b, i], halves.max(axis=1))
            most = np.maximum(w + sums[b], w * nearest[b] + half_sums[b])[rows].max()
            bounds[b] = np.maximum(bounds[b], largest[b] + np.log(most))
    return np.where(bounds < to_beat, bounds, np.inf)


def has_form(data: WeightedPoints) -> bool:
    """Whether the divergence is a quadratic form, with a matrix that is small enough to hold."""
    return data.dimension <= 1000 and data.divergence.quadratic_form(data.dimension) is not None


def _through_entropies(data: WeightedPoints, x: Floats, count: int) -> Floats:
    """The same under KL, from the first ``count`` points to later ones: 2H(m) − H(x) − H(xⱼ).

    That takes one logarithm for each entry. Where it cancels, the midpoints' own terms are used.
    """
    halves = x / 2 + 1e-300
    own, middles = np.vecdot(x, np.log(2 * halves)), np.zeros((min(count, len(x)), len(x)))
    for i, row in enumerate(middles):
        m = halves[i] + halves[i + 1 :]
        row[i + 1 :] = np.vecdot(m, np.log(m))
    ends = own[:count, None] + own
    errors = of_sum(4 - ends - 2 * middles, data.dimension + 4)
    apart: Floats = ends - 2 * middles - errors
    cancelled = np.triu(apart < 1e8 * errors, 1)
    for i in np.flatnonzero(cancelled.any(axis=1)).tolist():
        apart[i, cancelled[i]] = _through_midpoints(data, x[i], x[cancelled[i]])
    return apart


def _through_midpoints(data: WeightedPoints, x: Floats, others: Floats) -> Floats:
    """d(x, m) + d(xⱼ, m) at each midpoint m, without the coordinates in which rounding moves m."""
    terms = data.divergence.terms
    middle = x / 2 + others / 2
    is_resolved = np.abs(x - others) > UNRESOLVED * np.abs(middle) + 1e-300
    sums: Floats = np.where(is_resolved, terms(x, middle) + terms(others, middle), 0).sum(axis=-1)
    return sums
