"""The certificate's function c(y) over free points: its values, and a search for its peaks."""

import numpy as np

from ratedist.solvers.assignment import soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Floats, Integers

_SEEDS = 200  # data points that a search climbs from, in more than one dimension


def log_gradient(
    cloud: Cloud, betas: Floats, log_weights: Floats, points: Floats, owner: Integers | None = None
) -> Floats:
    """log c at each point, under the slope and the row of ``log_weights`` that is its ``owner``."""
    values = np.full(len(points), -np.inf)
    length = max(2**16 // cloud.size, 256)
    for start in range(0, len(points), length):
        part = slice(start, start + length)
        rows = 0 if owner is None or len(betas) == 1 else owner[part]
        for block, logits in cloud.stream(points[part, None], betas, -betas[rows]):
            by_point = (logits[:, 0] + log_weights[rows, block]).T
            if len(by_point) < 64:  # NumPy is slow to reduce short rows
                by_point = np.ascontiguousarray(by_point)
            sums = soft_assign(by_point)[1]
            values[part] = np.logaddexp(values[part], sums) if block.start else sums
    return values


def climb(cloud: Cloud, beta: float, log_weights: Floats, points: Floats) -> tuple[Floats, Floats]:
    """log c at each point, and the tilted mean of the cloud there, where c is no lower."""
    values, pulls = np.full(len(points), -np.inf), np.zeros((len(points), 1))
    sums = np.zeros(points.shape)
    for block, logits in cloud.stream(points, beta, -beta):
        logits += log_weights[block]
        tilted, block_values = soft_assign(logits.T)
        tilted = tilted.T if cloud.scales is None else tilted.T * cloud.scales[block]
        shares, values = soft_assign(np.stack([values, block_values]))
        sums = shares[0, :, None] * sums + shares[1, :, None] * (tilted @ cloud.points[block])
        pulls = shares[0, :, None] * pulls + shares[1, :, None] * tilted.sum(axis=1, keepdims=True)
    means = np.divide(sums, pulls, out=points.copy(), where=pulls > 0)
    return values, np.clip(means, cloud.low, cloud.high)


def find_peaks(
    cloud: Cloud, beta: float, log_weights: Floats, seeds: Floats
) -> tuple[Floats, Floats]:
    """Points where c is high, and log c there: a search, not a proof.

    It climbs from the ``seeds`` and from points all over the cloud.
    """
    if cloud.dimension == 1 and cloud.dense:
        return _scan_line(cloud, beta, log_weights, seeds)
    chosen = np.arange(cloud.size)
    if cloud.size > _SEEDS:  # the points worst served for their weight, and a spread of the rest
        worst = np.argpartition(-log_weights, _SEEDS // 2)[: _SEEDS // 2]
        chosen = np.union1d(worst, np.linspace(0, cloud.size - 1, _SEEDS // 2).astype(int))
    rows = cloud.rows(chosen)
    starts = [seeds, cloud.off_edge(rows, beta)]
    if cloud.size <= 16:
        first, second = np.triu_indices(len(rows), 1)
        starts.append(0.49 * rows[first] + 0.49 * rows[second] + 0.02 * cloud.mean)
    return _ascend(cloud, beta, log_weights, np.concatenate(starts))


def _ascend(
    cloud: Cloud, beta: float, log_weights: Floats, points: Floats
) -> tuple[Floats, Floats]:
    """Climb from each point for as long as its recent gains could still carry it above c = 1."""
    values, points = climb(cloud, beta, log_weights, points)
    active = np.arange(len(points))
    for step in range(40):
        reached, points[active] = climb(cloud, beta, log_weights, points[active])
        with np.errstate(invalid="ignore"):
            gain = reached - values[active]
        values[active] = reached
        active = active[(gain > 1e-13 + 0.02 * reached) & (gain * 30 > -reached)]
        if not len(active) or (step >= 5 and values.max() > 1e-3):
            break
    return points, values


def _scan_line(
    cloud: Cloud, beta: float, log_weights: Floats, seeds: Floats
) -> tuple[Floats, Floats]:
    """The local maxima of c on a grid of a few points to each kernel width."""
    line = np.sort(cloud.points[:, 0])
    steepness = beta * (1.0 if cloud.scales is None else float(np.quantile(cloud.scales, 0.9)))
    # Where points lie far apart, c peaks near them; wide gaps need no fine grid.
    steps = np.minimum(np.sqrt(steepness) * gap_lengths(cloud, line), 4.0)
    length = np.concatenate([[0.0], np.cumsum(steps)])
    grid = np.interp(np.linspace(0, length[-1], int(5 * length[-1]) + 12), length, line)
    grid = np.unique(np.concatenate([grid, seeds[:, 0], line[1:][steps > 1], line[:-1][steps > 1]]))
    values = log_gradient(cloud, np.array([beta]), log_weights[None], grid[:, None])
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    tops = (values >= padded[:-2]) & (values >= padded[2:]) & (values > -1)
    tops[values.argmax()] = True
    return _ascend(cloud, beta, log_weights, grid[tops, None])


def gap_lengths(cloud: Cloud, line: Floats) -> Floats:
    """The distances between sorted points on a line, in kernel widths at β = 1."""
    left, right = line[:-1, None], line[1:, None]
    between = cloud.divergence.between
    return np.sqrt(np.minimum(between(left, right), between(right, left))) * np.sqrt(2)
