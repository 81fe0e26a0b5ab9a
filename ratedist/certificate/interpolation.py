"""A bound on the supremum C of c for squared error on a line or a plane, from a grid of values.

Along each axis c(y) = Σᵢ wᵢ·exp(−sᵢ·|xᵢ − y|²) is entire, and |c(u + iv)| ≤ C·exp(s·v²) with
s = max sᵢ. Let P interpolate c at the n + 1 Chebyshev points of an interval of half-length r.
Bernstein's ellipse of parameter exp(b) has the half-height r·sinh b, so

    |c − P| ≤ ε·C,    ε = 4·exp(s·r²·sinh²b − n·b) / (exp(b) − 1),    for every b > 0

(Trefethen, Approximation Theory and Approximation Practice, chapter 8). On a rectangle the errors
of the two axes add, one of them times the Lebesgue constant. The points' box holds a maximiser, and
is cut into tiles that each have their P. Hence C ≤ max P/(1 − ε).

No Chebyshev polynomial exceeds 1, so a series is at most its constant term plus the sizes of its
other coefficients. A tile where that is too much is cut up, and P is expanded anew on each piece.
The bound errs in proportion to the curvature of c, so a flat c costs no more than a steep one.
"""

import math
from functools import cache

import numpy as np

from ratedist.certificate import rounding
from ratedist.core.points import WeightedPoints
from ratedist.support.arrays import Floats

_SIDE = 6.0  # of a tile, in kernel widths
_SLIMMEST = 32.0  # the greatest ratio of a tile's sides
_DEGREES = 48  # enough for such a tile at any ε
_AT_0 = np.resize([1.0, 0.0, -1.0, 0.0], _DEGREES)  # the Chebyshev polynomials there
_B = 0.5 ** np.arange(-2, 1, 0.125)
_FLOOR = -130.0  # of the log of each factor of the kernel: far below rounding, yet not subnormal
_MOST_NODES = 3000, 2e6  # on a line, and on a plane
_MOST_TERMS = 2e6  # of the open tiles' series


def by_interpolation(
    data: WeightedPoints, beta: float, log_weights: Floats, slack: float
) -> tuple[float, float, Floats] | None:
    """A bound on log sup c, the highest log c that was met, and its place.

    The bound is brought to within ``slack`` of that height. None if it does not apply, or would
    need too many nodes.
    """
    d = data.dimension
    form = data.divergence.quadratic_form(d) if d <= 2 and data.dense else None
    if form is None or data.size == 1 or np.count_nonzero(form) > d:
        return None
    slopes, lengths = beta * form.diagonal(), (data.high - data.low) * rounding.INFLATION
    per_width = np.sqrt(2 * slopes * data.largest_scale)
    counts = np.floor(lengths * per_width / _SIDE) + 1
    error = min(max(slack / 100, 1e-14), 1e-10)
    widths = lengths * per_width / counts
    if not widths.max() <= _SLIMMEST * widths.min():  # it would be cut across for nothing
        return None
    heights = widths.max() / 2 * np.sinh(_B)
    needed = ((heights**2 / 2 + np.log(4 / np.expm1(_B) / error)) / _B).min()
    # Between a few far points in a plane, nearly all of a grid would be wasted.
    if not (counts * needed).prod() < min(_MOST_NODES[d - 1], 500 * data.size + 5000):
        return None
    n, sides = math.ceil(needed), lengths / counts
    corner = data.low / 2 + data.high / 2 - lengths / 2
    points, transform = _chebyshev(n)
    axes = [
        corner[a] + sides[a] * (np.arange(counts[a])[:, None] + points).ravel() for a in range(d)
    ]
    values = _on_grid(data, slopes, log_weights - log_weights.max(), axes)
    largest = float(values.max())
    log_c = math.log(largest) + log_weights.max()
    # The series of each tile: its number, and then a degree for each axis.
    series = (values / largest).reshape(-1, n + 1) @ transform
    if d == 2:
        series = transform.T @ series.reshape(int(counts[0]), n + 1, -1, n + 1).swapaxes(1, 2)
    series = series.reshape(-1, *[n + 1] * d)
    reach = float(np.maximum(-data.low, data.high) @ per_width)
    error = rounding.of_interpolant(series, error, log_weights, log_c, reach)
    if not error < 2e-9:
        return None
    tiles = _corners(tuple(int(count) for count in counts))
    bound, height, place = _maximum(series, tiles, max(slack - error, 1e-15))
    place = np.minimum(np.maximum(corner + sides * place, data.low), data.high)
    return log_c + math.log(bound) - math.log1p(-error), log_c + math.log(height), place


def _on_grid(
    data: WeightedPoints, slopes: Floats, log_weights: Floats, axes: list[Floats]
) -> Floats:
    """c at every combination of the places on the ``axes``. The kernel is a product over them."""
    values = np.zeros([len(places) for places in axes])
    for block in data.blocks(max(values.shape)):
        factors = []
        for a, places in enumerate(axes):
            exponents = np.square(places[:, None] - data.points[block, a])
            exponents *= -slopes[a] * (1.0 if data.scales is None else data.scales[block])
            factors.append(np.exp(np.maximum(exponents, _FLOOR, out=exponents), out=exponents))
        weights = np.exp(np.maximum(log_weights[block], _FLOOR))
        values += factors[0] @ (weights if len(axes) == 1 else (factors[1] * weights).T)
    return values


def _maximum(series: Floats, tiles: Floats, slack: float) -> tuple[float, float, Floats]:
    """For series on unit tiles with these lower corners: a bound, the highest value, its place.

    The bound is within ``slack`` of that value, unless that is too costly.
    """
    d = tiles.shape[1]
    closed, dropped, side, height, place = 0.0, 0.0, 1.0, 1e-300, tiles[0]
    while True:
        m, flat = series.shape[1], series.reshape(len(series), -1)
        middles = flat @ (_AT_0[:m] if d == 1 else np.outer(_AT_0[:m], _AT_0[:m]).ravel())
        if middles[best := middles.argmax()] > height:
            height, place = float(middles[best]), tiles[best] + side / 2
        sizes = np.abs(flat)
        bounds = sizes @ np.ones(m**d)
        is_open = bounds > height * (1 + 0.8 * slack)
        n_terms = np.count_nonzero(is_open) * m**d
        if not 0 < n_terms < _MOST_TERMS or side < 1e-9:
            return max(closed, float(bounds.max())) + dropped, height, place
        closed = max(closed, float(bounds.max(initial=0, where=~is_open)))
        # On small tiles the high degrees are negligible, and a bound on them takes their place.
        sizes = sizes[is_open].max(axis=0).reshape(m, -1)
        tails = (sizes.sum(axis=1) + (d - 1) * sizes.sum(axis=0))[:0:-1].cumsum()
        if spare := int(tails.searchsorted(slack / 100)):
            m, dropped = m - spare, dropped + float(tails[spare - 1])
        parts = 8 if d == 1 else 4 if n_terms < 3000 else 2
        series, matrix = series[is_open][..., :m], _restrictions(parts)[:m, :, :m].reshape(m, -1)
        if d == 2:
            series = (matrix.T @ series[:, :m]).reshape(-1, m) @ matrix
            series = series.reshape(-1, m, parts, m).swapaxes(1, 2).reshape(-1, m, m)
        else:
            series = (series @ matrix).reshape(-1, m)
        side /= parts
        tiles = (tiles[is_open, None] + side * _corners((parts,) * d)).reshape(-1, d)


def _corners(counts: tuple[int, ...]) -> Floats:
    """The lower corners of so many unit tiles along each axis, as rows."""
    return np.indices(counts, float).reshape(len(counts), -1).T


@cache
def _chebyshev(n: int) -> tuple[Floats, Floats]:
    """The n + 1 Chebyshev points of [0, 1], and the matrix from values there to coefficients."""
    k = np.arange(n + 1)
    halves = np.where(k % n, 1.0, 0.5)
    cosines = np.cos(np.outer(k, k) % (2 * n) * (math.pi / n))
    return (1 + cosines[1]) / 2, cosines * np.outer(halves, halves) * (2 / n)


@cache
def _restrictions(parts: int) -> Floats:
    """Entry (k, j, i) is the coefficient of Tᵢ in Tₖ on the j-th of equal parts of [−1, 1]."""
    times_t = (np.eye(_DEGREES, k=1) + np.eye(_DEGREES, k=-1)) / 2
    times_t[0, 1] = 1.0
    shifts = np.arange(1 - parts, parts, 2)[:, None]
    series = np.zeros((_DEGREES, parts, _DEGREES))
    series[0, :, 0] = 1.0
    for k in range(1, _DEGREES):  # Tₖ = 2x·Tₖ₋₁ − Tₖ₋₂, with x = (t + shift)/parts
        product = (series[k - 1] @ times_t + shifts * series[k - 1]) / parts
        series[k] = product if k == 1 else 2 * product - series[k - 2]
    return series
