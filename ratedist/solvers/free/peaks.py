"""The peaks of c(y) = Σᵢ wᵢ·exp(−β·d(xᵢ, y)), where an atom is missing: a search, not a proof.

Tilt the points by their terms in c(y). In kernel widths, the gradient of log c is then the way from
y to their mean, and its Hessian is their covariance less the identity. Going to the mean never
lowers c (the mean shift); in few dimensions Newton's method is used, as it is much quicker.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ratedist.core.assignment import exponentiate
from ratedist.core.c_function import window
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.free.fit import Axes, Fit, Frame, principal
from ratedist.solvers.free.merging import groups, merged
from ratedist.solvers.free.starts import lattice
from ratedist.support.arrays import Booleans, Floats

_FEW_DIMENSIONS = 6
_RUN = 96  # neighbouring places on a line, which share one window of points
# Moves from an atom, in kernel widths. Before a peak at 1, c rises for half the way from the atom,
# so a ladder of a ratio below 2 cannot miss it. Only soft atoms need more than the first two.
_RUNGS = np.outer(0.05 * 1.6 ** np.r_[0, -7:0, 1:6], [-1, 1]).reshape(-1, 1, 1)


class Peaks(NamedTuple):
    """Local maxima of c, and log c at each."""

    places: Floats
    heights: Floats

    @property
    def are_low(self) -> bool:
        """Whether c is plainly below 1 at every one."""
        return bool((self.heights < 0).all())

    def above(self, level: float) -> "Peaks":
        """Those that are higher than ``level``."""
        high = self.heights > level
        return Peaks(self.places[high], self.heights[high])


class Tilt(NamedTuple):
    """log c at some places, and moments of the points under their terms in c there."""

    heights: Floats
    means: Floats  # weighted by the scales s as well
    scales: Floats  # the mean of s
    spreads: Floats  # the covariance of s·(x − y), if it was asked for


def tilt(
    data: WeightedPoints, beta: float, log_weights: Floats, places: Floats, *, spread: bool = False
) -> Tilt:
    """One pass over dense points, for each of the ``places``."""
    m, d = places.shape
    powers = data.second_powers if spread else data.first_powers
    sums, peaks = np.empty((m, powers.shape[1])), np.empty((m, 1))
    is_long = d == 1 and m > _RUN and data.size * m > 50_000
    length = _RUN if is_long else max(2**16 // data.size, 256 if data.size > 2048 else 32)
    for start in range(0, m, length):
        part, near = slice(start, start + length), slice(0, data.size)
        if is_long:
            slopes = beta * (np.ones(1) if data.scales is None else data.scales)
            near = window(data, slopes, log_weights, places[part], 0.0)[0]
        if data.is_short_line:
            blocks: Iterable[tuple[slice, Floats]] = [(near, data.exact(places[part], -beta, near))]
        else:
            blocks = data.stream(places[part], beta, -beta, near)
        for block, logits in blocks:
            logits += log_weights[block]
            peak = np.maximum(exponentiate(logits.T).T, -1e308)
            total = logits @ powers[block]
            if block.start > near.start:
                highest = np.maximum(peaks[part], peak)
                total = total * np.exp(peak - highest) + sums[part] * np.exp(peaks[part] - highest)
                peak = highest
            sums[part], peaks[part] = total, peak
    heights, sums = peaks[:, 0] + np.log(sums[:, 0]), sums / sums[:, :1]
    means = np.minimum(np.maximum(sums[:, 2 : 2 + d] / sums[:, 1:2], data.low), data.high)
    if not spread:
        return Tilt(heights, means, sums[:, 1], np.empty(0))
    y, shifts = places - data.mean, sums[:, 1:2] * (means - places)
    cross = (sums[:, 3 + d : 3 + 2 * d] - sums[:, 2 + d, None] * y / 2)[:, None] * y[:, :, None]
    spreads = sums[:, 3 + 2 * d :].reshape(m, d, d) - cross - cross.swapaxes(1, 2)
    return Tilt(heights, means, sums[:, 1], spreads - shifts[:, None] * shifts[:, :, None])


def find_peaks(
    fit: Fit,
    axes: Axes | None,
    *,
    level: float = 0.0,
    blur: float = 0.0,
    seeds: Floats | None = None,
) -> Peaks:
    """The peaks of c, apart from the atoms' own, at which log c is or may be above ``level``.

    ``blur`` is the βd by which an atom may be off its own peak.
    """
    data, starts = fit.data, [] if seeds is None else [seeds]
    if data.dimension == 1:
        starts.append(_scan_line(fit, axes is not None and axes[0][:, 0] < 0, level))
    elif axes is not None:  # beside each atom, along the axis in which it would split
        moves = np.where(axes[0][:, :1] < 0, 0.3, 1.3) * axes[1][:, :, 0]
        starts += [fit.frame.moved(sign * moves, fit.centroids) for sign in (-1, 1)]
    if data.dimension > 1 or data.scales is not None:
        starts.append(_among_points(fit))
    return ascend(fit, np.concatenate(starts), axes, level, blur)


def _scan_line(fit: Fit, splits: Booleans | bool, level: float) -> Floats:
    """A place in each step of a grid over which c stops rising, unless an atom is there."""
    data, atoms, k = fit.data, fit.atoms[:, 0], len(fit.atoms)

    def measured(places: Floats) -> Floats:
        """Rows of the places, the mean shifts there, which have the sign of c′, and log c."""
        heights, means, *_ = tilt(data, fit.beta, fit.dual, places[:, None])
        return np.array([places, means[:, 0] - places, heights])

    beside = fit.frame.moved(_RUNGS, fit.centroids)[..., 0]
    table = measured(np.concatenate([*beside[:2], lattice(data, fit.beta, 0.33)[:, 0]]))
    # A peak at 1 that is too near an atom for the grid lies at 3·|c″|/c‴ from it.
    below, above = fit.frame.whitened(table[1, : 2 * k].reshape(2, k, 1).swapaxes(0, 1))[..., 0].T
    is_soft = splits | (np.abs(below - above) < 6 * np.abs(below + above))
    is_soft &= np.abs(below) + np.abs(above) >= level / 10
    if is_soft.any():
        table = np.hstack([table, measured(beside[2:, is_soft].T.ravel())])
    # At the ends of the hull c′ points inwards.
    ends = [[data.low[0]], [1e-300], [-np.inf]], [[data.high[0]], [-1e-300], [-np.inf]]
    grid, rises, heights = np.hstack([ends[0], table[:, table[0].argsort()], ends[1]])
    tops = ((rises[:-1] > 0) & (rises[1:] <= 0)).nonzero()[0]
    is_bare = atoms.searchsorted(grid[tops]) == atoms.searchsorted(grid[tops + 1], "right")
    tops = tops[is_bare & (np.maximum(heights[tops], heights[tops + 1]) > -0.2)]
    share = np.minimum(np.maximum(rises[tops] / (rises[tops] - rises[tops + 1]), 0.01), 0.99)
    places: Floats = grid[tops] + share * (grid[tops + 1] - grid[tops])
    return places[:, None]


def _among_points(fit: Fit) -> Floats:
    """The points that are worst served for their weight, and places between atoms and points."""
    data, dual, k = fit.data, fit.dual, len(fit.atoms)
    # A point with p > Z is sure to have a peak; in many dimensions, each may have its own.
    count = int(np.clip(max(2 * k + 10, int((dual > 0).sum())), 1, min(data.size, 1000)))
    points = data.points[np.argpartition(-dual, count - 1)[:count]]
    seeds = [data.off_edge(points, fit.beta)]
    if data.dimension > 1:
        spread = data.points[np.linspace(0, data.size - 1, min(count, 200)).astype(int)]
        rows = np.concatenate([points[::2], spread])
        nearest = fit.atoms[data.divergence.matrix(rows, fit.atoms).argmin(axis=1)]
        seeds.append(0.6 * rows + 0.4 * nearest)
    if data.dimension > 1 and data.size <= 16:
        first, second = np.triu_indices(data.size, 1)
        seeds.append(0.49 * (data.points[first] + data.points[second]) + 0.02 * data.mean)
    return np.concatenate(seeds)


def ascend(
    fit: Fit, seeds: Floats, axes: Axes | None, level: float = 0.0, blur: float = 0.0
) -> Peaks:
    """Climb from each seed to its peak, unless that is an atom's own or is plainly too low."""
    if not len(seeds):
        return Peaks(seeds, np.empty(0))
    data, beta, dual, noise = fit.data, fit.beta, fit.dual, fit.noise
    by_newton = data.dimension <= _FEW_DIMENSIONS
    # An atom is the only peak as far as its stiffness outweighs the higher derivatives of c.
    own = np.full(len(fit.atoms), 0.1) if axes is None else np.clip(axes[0][:, 0] / 2, 1e-7, 0.1)
    own = np.maximum(own, blur if axes is None else blur * (axes[0][:, 0] > 0))
    own /= beta * fit.scales
    trials = seeds.copy()  # where each climber goes next; after a fall, to its best place's mean
    places, means, heights = seeds.copy(), seeds.copy(), np.full(len(seeds), -np.inf)
    scales, reach, active = np.ones(len(seeds)), np.full(len(seeds), 0.7), np.arange(len(seeds))
    for step in range(40):
        if not len(active):
            break
        found = tilt(data, beta, dual, trials[active], spread=by_newton)
        gains = found.heights - heights[active]
        rose = gains >= -noise
        better = active[rose]
        places[better], heights[better] = trials[better], found.heights[rose]
        means[better], scales[better] = found.means[rose], found.scales[rose]
        reach[active[~rose]] /= 3
        if by_newton:
            targets, gains = _newton(data, beta, trials[active], found, reach[active])
        else:
            targets, gains = found.means, 8 * gains  # about what the later shifts will add
        trials[active] = np.where(rose[:, None], targets, means[active])
        high = heights[active]
        # Go on while the height is not known to 2%, and may yet pass the level.
        going = ~rose | ((gains > noise + 0.02 * np.abs(high)) & (4 * gains > level - high))
        if by_newton:  # what the last step promises is then all but exact
            heights[active] += np.where(rose & (gains < 0.02 * np.abs(high)), gains, 0.0)
        is_own = (fit.from_atoms(trials[active]) < own).any(axis=1)
        heights[active[is_own]] = -np.inf
        active = active[going & ~is_own]
        if step >= 5 and heights.max() > 1e-3:
            break
        if len(active) > 8 and step % 2 and data.size > 4 * len(active):
            # Of the climbers on one path, only the highest goes on.
            radius = 0.02 / (beta * scales[active])
            leader = groups(data.divergence, trials[active], heights[active], radius)
            leads = leader == np.arange(len(active))
            heights[active[~leads]], active = -np.inf, active[leads]
    kept = np.flatnonzero(heights > -1e-3)
    leader = groups(data.divergence, places[kept], heights[kept], 0.05 / (beta * scales[kept]))
    kept = kept[leader == np.arange(len(kept))]
    peaks = Peaks(places[kept], heights[kept])
    return peaks if level > 1e-9 else _resolved(fit, peaks)


def _resolved(fit: Fit, peaks: Peaks) -> Peaks:
    """A height within the error of log c becomes 0, and beside an atom it is that atom's own."""
    if not (np.abs(peaks.heights) < 1e-9).any():
        return peaks
    # c should be 1 at the atoms, and errs about as much elsewhere.
    error = np.abs(tilt(fit.data, fit.beta, fit.dual, fit.atoms).heights).max()
    is_level = np.abs(peaks.heights) < max(min(3 * error, 1e-9), 10 * fit.noise)
    apart = fit.beta * fit.scales * fit.data.divergence.matrix(peaks.places, fit.atoms)
    kept = ~is_level | (apart.min(axis=1) > 0.1)
    return Peaks(peaks.places[kept], np.where(is_level, 0.0, peaks.heights)[kept])


def _newton(
    data: WeightedPoints, beta: float, places: Floats, found: Tilt, reach: Floats
) -> tuple[Floats, Floats]:
    """Newton's step up log c, with upward curvature mirrored, and the gain that it promises."""
    frame = Frame(data, beta, places, found.scales)
    slopes = frame.way_to(found.means)
    spreads = frame.whitened(frame.whitened(found.spreads).swapaxes(1, 2))
    values, vectors = principal(spreads / found.scales[:, None, None] ** 2)
    along = (slopes[:, None] @ vectors)[:, 0]
    moves = along / np.minimum(np.maximum(np.abs(1 - values), 1e-15), 1.0)
    # Where c curves upward there is no telling how high it goes.
    gains = np.where(values[:, -1] < 1, np.vecdot(along, moves) / 2, np.inf)
    moves = np.vecdot(vectors, moves[:, None]) - slopes
    moves /= np.maximum(np.sqrt(np.vecdot(moves, moves)) / reach, 1.0)[:, None]
    steepest = np.abs(slopes).max(axis=1)
    targets = np.where(
        steepest[:, None] > 0.5, found.means, frame.moved(slopes + moves, found.means)
    )
    return targets, np.where(steepest > 0, gains, 0.0)


def with_peaks(fit: Fit, peaks: Peaks, stiffness: Floats | None = None) -> Fit:
    """Add the peaks as atoms, each with the weight of a Newton step of its own.

    A peak close beside an atom of negative ``stiffness`` splits that atom in halves instead.
    """
    data, beta = fit.data, fit.beta
    if not len(peaks.heights):
        return fit
    # F's second derivative in a new atom's weight is Σ p (K/Z)².
    log_bends = tilt(data, 2 * beta, data.log_weights - 2 * fit.log_z, peaks.places).heights
    excess = np.maximum(-np.expm1(-peaks.heights), 1e-4)
    weights = np.exp(np.clip(2 * peaks.heights + np.log(excess) - log_bends, -700, 0))
    marginal, atoms = fit.marginal.copy(), fit.atoms.copy()
    apart = beta * fit.scales * data.divergence.matrix(peaks.places, atoms)
    for peak, atom in np.argwhere((apart < 0.01) & (stiffness is not None and stiffness < 0)):
        mirror = 2 * atoms[atom] - peaks.places[peak]
        if ((data.low < mirror) & (mirror < data.high) | (mirror == atoms[atom])).all():
            weights[peak] = marginal[atom] = marginal[atom] / 2
            atoms[atom] = mirror
    law = Law(np.concatenate([marginal, weights]), np.concatenate([atoms, peaks.places]))
    return Fit(data, beta, merged(data.divergence, law, 0.0), fit.log_z - fit.miss)
