"""First laws for the search, and the limit on the number of atoms.

Newton's method drops needless atoms far more quickly than missing ones are found, so a first law
has too many: on a line a lattice, and elsewhere a cover of the points.
"""

import math

import numpy as np

from ratedist.certificate.code import Code
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.free.fit import COARSE, Fit
from ratedist.solvers.free.merging import merged
from ratedist.support.arrays import Floats
from ratedist.support.errors import SizeLimitError

MAX_ATOMS = 6000
_GAP = 4.0  # kernel widths: c has no peak in a wider gap between points, except near them


def check_atoms(count: float, cause: str) -> None:
    """Refuse a slope or a rate that needs too many atoms."""
    if count > MAX_ATOMS:
        raise SizeLimitError(
            f"{cause} needs more than {MAX_ATOMS:,} reproduction points, the limit: "
            "ask for a smaller beta or rate, or fix their number with n_atoms="
        )


def first_fit(data: WeightedPoints, beta: float, start: Law | None, *, exact: bool = True) -> Fit:
    """The fit of ``start`` if it serves every point, or else of a law with too many atoms."""
    if start is not None:
        law = Law(start.marginal, np.clip(start.atoms, data.low, data.high))
        fit = Fit(data, beta, merged(data.divergence, law, 0.0))
        if fit.objective < np.inf:
            return fit
    if data.dimension == 1:
        # At a spacing of h widths c ripples by exp(−(2π/h)²): by rounding, or by far less than tol.
        atoms = lattice(data, beta, 1.0 if exact else 1.35)
        check_atoms(len(atoms) / (1.5 if len(atoms) < data.size else 1), f"beta={beta:g}")
        law = Law(np.ones(len(atoms)), atoms)
    else:
        law = _cover(data, beta)
    return Fit(data, beta, merged(data.divergence, law, 0.0)).after_em(COARSE)


def respaced(beta: float, low: Code, high: Code) -> Law | None:
    """For a smooth density on an interval, a law between those of a gentler and a steeper slope.

    The places and weights of such atoms vary smoothly with their rank, and their number as a power
    of the slope.
    """
    few, many = len(low.atoms), len(high.atoms)
    is_exact = low.alphabet == high.alphabet == "exact"
    if not (is_exact and few > 1 and 0 < low.beta < high.beta < 20 * low.beta):
        return None
    share = math.log(beta / low.beta) / math.log(high.beta / low.beta)
    count = math.ceil(few * (many / few) ** share - 0.3)  # one too many is quicker to mend
    first, second = by_rank(low.law, count), by_rank(high.law, count)
    marginal = first.marginal ** (1 - share) * second.marginal**share
    return Law(marginal, first.atoms + share * (second.atoms - first.atoms)).normalised()


def by_rank(law: Law, count: int) -> Law:
    """So many atoms on a line, of the same total weight, interpolated between those of ``law``."""
    old, new = np.arange(len(law.atoms)), np.linspace(0, len(law.atoms) - 1, count)
    weights = np.exp(np.interp(new, old, np.log(law.marginal)))
    atoms = np.interp(new, old, law.atoms[:, 0])
    return Law(weights * (law.marginal.sum() / weights.sum()), atoms[:, None])


def lattice(data: WeightedPoints, beta: float, spacing: float) -> Floats:
    """Places about ``spacing`` kernel widths apart, wherever sorted points on a line are near."""
    line = data.points[:, 0]
    scale = 1.0 if data.scales is None else float(np.quantile(data.scales, 0.9, method="lower"))
    steps = np.minimum(math.sqrt(beta * scale) * data.gaps, _GAP)
    lengths = np.concatenate([[0.0], np.cumsum(steps)])
    count = int(lengths[-1] / spacing) + 1
    places = np.interp((np.arange(count) + 0.5) * (lengths[-1] / count), lengths, line)
    is_wide = steps > 2 * spacing
    if is_wide.any():  # the points beside a gap are places too
        is_far = np.append(steps >= _GAP, False)[np.searchsorted(line, places, "right") - 1]
        places = np.unique(np.concatenate([places[~is_far], line[1:][is_wide], line[:-1][is_wide]]))
    return data.off_edge(places[:, None], beta)


def _cover(data: WeightedPoints, beta: float) -> Law:
    """Add the farthest point as an atom, until all lie within about a kernel width of one."""
    atoms = [data.mean]
    reach = beta * data.distortions(data.mean[None], beta)[0]
    nearest = np.zeros(data.size, dtype=int)
    # Typical points lie d/2 from their atom; past log n, a point is better off with its own.
    radius = 0.7 * min(data.dimension, max(np.log(data.size), 2))
    while reach[farthest := reach.argmax()] > radius:
        check_atoms(len(atoms), f"beta={beta:g}")
        atom = data.off_edge(data.points[farthest][None], beta)
        distance = beta * data.distortions(atom, beta)[0]
        distance[farthest] = 0.0
        nearest[distance < reach] = len(atoms)
        np.minimum(reach, distance, out=reach)
        atoms.append(atom[0])
    return Law(np.bincount(nearest, data.weights, len(atoms)).astype(float), np.array(atoms))


def binned(data: WeightedPoints, beta: float) -> WeightedPoints:
    """Many points on a line, each with its scale, gathered into cells that a kernel hardly tells.

    The result has nearly the same optimal law, from which a few steps on the points suffice.
    """
    assert data.scales is not None
    width = 0.15  # of a cell, in kernel widths and in log scale
    levels = np.round(np.log(data.scales) / width)
    steps = np.minimum(math.sqrt(beta) * data.gaps, 1e6)
    places = np.floor(np.append(0.0, np.cumsum(steps)) * np.exp(levels * width / 2) / width)
    cells = np.unique(places * 1e4 + levels, return_inverse=True)[1]
    moments, pulls, weights = (
        np.bincount(cells, column).astype(float) for column in data.summands.T
    )
    means = np.clip(moments / pulls, data.low, data.high)
    order = np.argsort(means)
    return WeightedPoints(
        means[order, None], weights[order], data.divergence, (pulls / weights)[order]
    )
