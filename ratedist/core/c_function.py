"""The function c(y) = Σᵢ wᵢ·exp(−β·d(xᵢ, y)) at free points y, where wᵢ = pᵢ/Zᵢ.

Where d is a sum over coordinates, the kernel is a product over them. So c on a grid takes one
exponential for each grid line and point, and then a matrix product.
"""

from functools import reduce

import numpy as np

from ratedist.core.assignment import log_sum
from ratedist.core.points import WeightedPoints
from ratedist.support.arrays import Floats, Integers

_FLOOR = -130.0  # of the log of each factor on a grid: five of them multiply to a normal number
_TRUSTED = 1e-35  # a smaller sum may owe something to that floor
_WASTE = 24  # sites of a grid to a wanted point, at most: a site costs about 1/60 of one


def log_c(
    data: WeightedPoints,
    betas: Floats,
    log_weights: Floats,
    points: Floats,
    owner: Integers | None = None,
    *,
    less: Floats | None = None,
) -> Floats:
    """log c at each point, under the slope and the row of ``log_weights`` that is its ``owner``.

    ``less`` holds, for each point, an amount to take off its distortions.
    """
    values = np.full(len(points), -np.inf)
    windowed = len(betas) == 1 and data.dimension == 1 and data.dense and data.size > 128
    length = 512 if windowed else max(2**16 // data.size, 256)
    scales = np.ones(data.size) if data.scales is None else data.scales
    for start in range(0, len(points), length):
        part, near = slice(start, start + length), slice(0, data.size)
        rows = 0 if owner is None or len(betas) == 1 else owner[part]
        if windowed:
            most = 0.0 if less is None else less[part].max()
            near, values[part] = window(data, betas[0] * scales, log_weights[0], points[part], most)
        for block, logits in data.stream(points[part, None], betas, -betas[rows], near):
            logits[:, 0] += log_weights[rows, block]
            if less is not None:
                logits[:, 0] += np.outer(betas[rows] * less[part], scales[block])
            # NumPy is slow to reduce many short rows.
            sums = log_sum(np.asarray(logits[:, 0].T, order="C" if data.size < 100 else "K"))
            values[part] = np.logaddexp(values[part], sums) if windowed or block.start else sums
    return values


def log_c_at_sites(
    data: WeightedPoints,
    betas: Floats,
    log_weights: Floats,
    sites: Floats,
    place: Integers,
    owner: Integers,
) -> Floats:
    """`log_c` at ``sites[place]``. A site's distortions are found once for all its owners."""
    parts = (
        log_sum(log_weights.T[block].take(owner, 1) - betas[owner] * d.T.take(place, 1))
        for block, d in data.stream(sites, betas)
    )
    return reduce(np.logaddexp, parts)


def window(
    data: WeightedPoints, slopes: Floats, log_weights: Floats, at: Floats, less: float
) -> tuple[slice, float]:
    """On a line: the run of points that matter ``at`` these places, and a bound on the rest."""
    least = data.divergence.between(data.points, np.clip(data.points, at.min(), at.max()))
    with np.errstate(over="ignore"):
        most = log_weights - slopes * (least - less)
    near = np.flatnonzero(~(most < (log_weights - slopes * least if less else most).max() - 45))
    rest = max(most[: near[0]].max(initial=-np.inf), most[near[-1] + 1 :].max(initial=-np.inf))
    return slice(near[0], near[-1] + 1), rest + np.log(data.size)


def grid_columns(data: WeightedPoints) -> list[WeightedPoints]:
    """Each coordinate as points on a line, if `log_c_on_grid` can gain by that; else none."""
    if not (2 <= data.dimension <= 4 and data.size >= 200):
        return []
    parts = [data.divergence.coordinate(j) for j in range(data.dimension)]
    lines = [
        WeightedPoints(data.points[:, [j]], data.weights, part, data.scales)
        for j, part in enumerate(parts)
        if part is not None
    ]
    return lines if len(lines) == len(parts) else []


def log_c_on_grid(
    data: WeightedPoints,
    columns: list[WeightedPoints],
    betas: Floats,
    log_weights: Floats,
    points: Floats,
) -> Floats:
    """`log_c` at one slope, for points that share coordinates with their neighbours in the list."""
    peak = log_weights.max()
    weights = np.exp(np.maximum(log_weights[0] - peak, _FLOOR))
    sums = _grid_sums(columns, float(betas[0]), weights, points)
    values: Floats = np.log(np.maximum(sums, _TRUSTED)) + peak
    rest = sums <= _TRUSTED
    values[rest] = log_c(data, betas, log_weights, points[rest])
    return values


def _grid_sums(columns: list[WeightedPoints], beta: float, weights: Floats, at: Floats) -> Floats:
    """The weighted sums of the kernel, or 0 where they are better found directly."""
    if len(at) < 32:
        return np.zeros(len(at))
    lines, places = zip(*(np.unique(column, return_inverse=True) for column in at.T), strict=True)
    half = len(lines) // 2
    (left, row), (right, column) = _sites(places[:half]), _sites(places[half:])
    if (waste := left.shape[1] * right.shape[1] / len(at) / _WASTE) > 1:
        runs = np.array_split(at, min(int(waste) + 1, len(at) // 256 + 2))
        return np.concatenate([_grid_sums(columns, beta, weights, run) for run in runs])
    table = np.zeros((left.shape[1], right.shape[1]))
    scores = [c.scores(line[:, None], beta, -beta) for c, line in zip(columns, lines, strict=True)]
    for block in columns[0].blocks(max(table.shape)):
        factors = [np.exp(np.maximum(score.of(block), _FLOOR)) for score in scores]
        factors[0] *= weights[block]
        table += _product(factors[:half], left) @ _product(factors[half:], right).T
    return table[row, column]


def _sites(places: tuple[Integers, ...]) -> tuple[Integers, Integers]:
    """The combinations of grid lines that occur, as a column each, and each point's column."""
    shape = [index.max() + 1 for index in places]
    if len(places) == 1:
        return np.arange(shape[0])[None], places[0]
    codes, site = np.unique(np.ravel_multi_index(places, shape), return_inverse=True)
    return np.array(np.unravel_index(codes, shape)), site


def _product(factors: list[Floats], sites: Integers) -> Floats:
    """The kernel of one or two axes, with a row for each site."""
    return factors[0] if len(factors) == 1 else factors[0][sites[0]] * factors[1][sites[1]]
