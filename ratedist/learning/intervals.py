"""Empirical Bayes intervals: posterior quantiles under the smoothest prior that the data allow.

The NPMLE's own posterior covers too little, as it sits on a few atoms. So the prior is a law
convolved with N(0, c²), on the scale t(μ) = ∫√φ″ on which the family's noise is even. The law is
refitted for each c, and c is the largest that loses no more log-likelihood than the true prior is
expected to: half the NPMLE's 2k − 1 parameters, and at least 1.92, with more for observations that
are precise enough to hold an atom alone. All is computed on a grid.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import spatial, special

from ratedist.core.points import row_blocks
from ratedist.geometry.family import Family
from ratedist.solvers.fixed.weights import optimal_weights
from ratedist.support.arrays import Floats

_REACH = 8  # standard errors, to each side of an observation, that the grid covers
_FEW_NODES, _MOST_NODES = 400, 2000


class _Scale(NamedTuple):
    """The variance-stabilising t(μ), its inverse and range. t(x) has an error near 1/√slope."""

    of: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    low: float = -np.inf
    high: float = np.inf


def _scale(family: Family) -> _Scale:
    r = getattr(family, "shape", 1.0) ** 0.5
    overdispersed = _Scale(
        lambda m: 2 * r * np.arcsinh(m**0.5 / r),
        lambda t: (r * np.sinh(t / 2 / r)) ** 2,
        0,
        200 * r,
    )
    scales = {
        "gaussian": _Scale(lambda m: m, lambda t: t),
        "poisson": _Scale(lambda m: 2 * m**0.5, lambda t: t * t / 4, 0),
        "binomial": _Scale(lambda m: 2 * np.arcsin(m**0.5), lambda t: np.sin(t / 2) ** 2, 0, np.pi),
        "gamma": _Scale(np.log, np.exp),
        "inverse-gaussian": _Scale(lambda m: -((8 / m) ** 0.5), lambda t: 8 / t / t, high=-1e-50),
        "geometric": overdispersed,
        "negative-binomial": overdispersed,
    }
    if family.name not in scales:
        raise ValueError(f"intervals need one of the families {', '.join(scales)} or multinomial")
    return scales[family.name]


def intervals(family: Family, x: Floats, slopes: Floats, counts: Floats, level: float) -> Floats:
    """The limits (2, n) for points x whose log-likelihood is −slope·d(x, μ); ∞ means exact."""
    scale, exact = _scale(family), slopes == np.inf
    if not ((slopes > 0) & ~exact & (counts > 0)).any():
        return _without_prior(scale, x, slopes, level)
    slopes = np.minimum(slopes, slopes[~exact].max())
    used = np.flatnonzero(slopes > 0)
    # The lattices take their origin and unit from the data, so the limits follow a change of units.
    unit = 0.999 * slopes.max() ** -0.5
    origin = scale.of(x[used].min()) if scale.high == np.inf == -scale.low else 0.0
    t, precisions = (scale.of(x[used]) - origin) / unit, slopes[used] * unit**2
    nodes = _grid(t, precisions**-0.5, scale.low / unit, scale.high / unit)
    if len(nodes) > _MOST_NODES:  # the means are so far apart that they say little of each other
        return _without_prior(scale, x, np.where(exact, np.inf, slopes), level)
    means = scale.mean(origin + unit * nodes)

    def likelihoods(rows: Floats) -> Floats:
        """For rows (x, slope), at each node."""
        distortions = family.divergence.between(rows[:, None, :1], means[:, None]).clip(max=1e200)
        distortions -= distortions.min(axis=1, keepdims=True)
        return np.asarray(np.exp(np.maximum(-rows[:, 1:] * distortions, -200)))

    # For the prior, one observation stands for all that are nearly the same.
    sizes = np.rint(10 * np.log(precisions))
    keys = (np.rint(16 * t * np.exp(sizes / 20)) + 1j * sizes)[counts[used] > 0]
    places = np.column_stack([t, precisions**-0.5])[counts[used] > 0]
    used, rows = used[counts[used] > 0], np.column_stack([x, slopes])
    _, firsts, bins = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(bins, counts[used]).astype(float)
    windfall = _windfall(places[firsts], totals)
    prior = _smoothest(likelihoods(rows[used[firsts]]), totals, nodes, windfall)

    # Mass is spread evenly over a node's cell, but that of an end node, such as 0, stays on it.
    middles = (nodes[1:] + nodes[:-1]) / 2
    starts, ends = np.r_[nodes[0], middles[:-1], nodes[-1]], np.r_[nodes[0], middles[1:], nodes[-1]]
    limits = np.empty((2, len(x)))
    for block in row_blocks(rows, len(nodes)):
        masses = likelihoods(rows[block]) * prior
        below, each = masses.cumsum(axis=1), np.arange(len(masses))
        for side, share in enumerate([(1 - level) / 2, (1 + level) / 2]):
            target = share * below[:, -1]
            j = (below >= target[:, None]).argmax(axis=1)
            over = (below[each, j] - target) / masses[each, j]
            limits[side, block] = ends[j] - over * (ends[j] - starts[j])
    return np.where(exact, x, scale.mean(origin + unit * limits))


def _without_prior(scale: _Scale, x: Floats, slopes: Floats, level: float) -> Floats:
    with np.errstate(divide="ignore"):
        margins = special.ndtri((1 + level) / 2) / np.sqrt(slopes)
    return scale.mean(np.clip(scale.of(x) + np.outer([-1, 1], margins), scale.low, scale.high))


def _grid(t: Floats, errors: Floats, low: float, high: float) -> Floats:
    """Nodes near each point, at least 4 to its standard error, on nested lattices."""
    units = 2 ** np.floor(np.log2(errors))
    cells = np.unique(np.rint(t / units) + 1j * units)
    for density in (32, 16, 8, 4):
        steps = np.arange(-_REACH * density, _REACH * density + 1) / density
        nodes = (cells.real[: 4 * _MOST_NODES, None] + steps) * cells.imag[: 4 * _MOST_NODES, None]
        nodes = np.unique(np.clip(nodes, low, high))
        if len(nodes) <= _FEW_NODES:
            break
    return np.asarray(nodes)


def _windfall(places: Floats, counts: Floats) -> float:
    """What the NPMLE gains, whatever the prior, from atoms placed on lone precise observations.

    A row of ``places`` is (t, standard error). The others locate an atom at t to within h, the
    least hypotenuse of their distance and error. An error σ far below h gains about log(h/2σ)
    more than the atom's parameters account for.
    """
    errors = places[:, 1]
    h = spatial.KDTree(places).query(places * [1, 0], k=[2])[0][:, 0]
    typical = np.quantile(errors, 0.5, weights=counts, method="inverted_cdf")
    return float(np.log(np.clip(np.minimum(h, typical) / errors / 2, 1, None))[counts < 1.5].sum())


def _smoothest(likelihoods: Floats, counts: Floats, nodes: Floats, windfall: float) -> Floats:
    """The prior's mass in each node's cell."""
    total, edges = counts.sum(), np.r_[-np.inf, (nodes[1:] + nodes[:-1]) / 2, np.inf]

    def fitted(c: float) -> tuple[Floats, float]:
        centres = nodes[np.unique(np.rint(4 * nodes / c), return_index=True)[1]]
        blur = np.diff(special.ndtr(np.clip((edges[:, None] - centres) / c, -20, 20)), axis=0)
        kernel = likelihoods @ blur + 1e-100
        peaks = kernel.max(axis=1, keepdims=True)
        q = optimal_weights(kernel / peaks, counts / total, min(0.02 / total, 1e-6))[0]
        return blur @ q, float(counts @ np.log(kernel @ q))

    low, high = np.diff(nodes).min() / 8, 2 * np.ptp(nodes)
    prior, best = fitted(low)
    n_atoms = np.count_nonzero(np.diff(1 * (prior > 0.01 / max(total, len(nodes))), prepend=0) > 0)
    while high > 1.05 * low:
        c = (low * high) ** 0.5
        smoother, log_likelihood = fitted(c)
        if best - log_likelihood <= max(1.92, n_atoms - 0.5) + windfall:
            low, prior = c, smoother
        else:
            high = c
    return prior + 1e-80
