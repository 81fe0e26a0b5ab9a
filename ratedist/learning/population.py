"""Confidence limits on the curve of the population behind samples: the call, and its result."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ratedist.coding.curve import as_slopes
from ratedist.coding.held_out import mean_and_error
from ratedist.coding.report import Report
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.core.pointwise import Costs, NormalMixture, costs_of
from ratedist.geometry import registry
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.quadratic import Squared
from ratedist.learning.lower_limit import lower_limits, views_of
from ratedist.learning.upper_limit import fitted_laws, off_the_edge
from ratedist.sources.points import Source
from ratedist.support.arguments import (
    as_floats,
    as_level,
    as_points,
    counted,
    explains_keywords,
    refuse,
)
from ratedist.support.arrays import Floats, Integers, blocks
from ratedist.support.progress import shows_progress, track
from ratedist.support.threads import one_blas_thread
from ratedist.support.units import nats_per

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_SLOPES = 12
_FEWEST_ROWS, _FEWEST_TEST_ROWS, _MOST_COLUMNS = 40, 10, 2048
_FITTED_ROWS, _TEST_ROWS = 25_000, 100_000  # at most; more would narrow the limits very little
_SPREAD_ROWS = 250  # fewer test rows often miss a long tail, so fitted rows help to show the spread
_BLOCK = 2**14  # rows that are copied at a time


@dataclass(frozen=True, eq=False, repr=False)
class PopulationCurve(Report):
    """What `ratedist.estimate_curve` returns. Arrays have an entry for each slope.

    Attributes
    ----------
    betas : array
    rates, distortions, objectives : array
        What the chosen code achieved on the test rows.
    rate_errors, distortion_errors, objective_errors : array
        Their standard errors.
    lower, upper : array
        Confidence limits on the population's least R + βD.
    laws : tuple of str
        The reproduction law that was chosen, such as "4 normal laws" or "64 atoms".
    confidence : float
    n_samples, n_test, dimension : int
        The rows that were given as samples, those that were tested on, and their columns.
    distortion_name, unit : str
    """

    betas: Floats
    rates: Floats
    distortions: Floats
    objectives: Floats
    rate_errors: Floats
    distortion_errors: Floats
    objective_errors: Floats
    lower: Floats
    upper: Floats
    laws: tuple[str, ...]
    confidence: float
    n_samples: int
    n_test: int
    dimension: int
    distortion_name: str
    unit: str

    @property
    def description(self) -> str:
        """What the curve is of."""
        return f"the population behind {counted(self.n_samples, 'samples')}"

    def rate_bounds(self, D: ArrayLike) -> tuple[float, float] | tuple[Floats, Floats]:
        """Confidence limits on the population's R(D), for a number or an array.

        The lower limit is the best of the lines ``lower`` − βD. The upper one mixes the tested
        codes, each moved up and right by its own error; below their distortions it is infinite.
        """
        targets = as_floats(D, "D")
        refuse(targets < 0, targets, "D", "a distortion cannot be negative")
        lines = self.lower - targets[..., None] * self.betas / nats_per(self.unit)
        z = stdtrit(self.n_test - 1, (1 + self.confidence) / 2)
        corners = self.distortions + z * self.distortion_errors, self.rates + z * self.rate_errors
        low, high = lines.max(axis=-1, initial=0.0), _lower_hull(*corners, targets)
        return (float(low), float(high)) if targets.ndim == 0 else (low, high)

    def columns(self) -> dict[str, Any]:
        """The slope, the held-out numbers, the limits and the law at each point."""
        names = "beta", "distortion", "rate", "objective"
        errors = [f"{name}_error" for name in names[1:]]
        table = {name: getattr(self, f"{name}s") for name in (*names, *errors, "law")}
        return table | {"lower": self.lower, "upper": self.upper, "unit": [self.unit] * len(self)}

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the band between the limits; see `ratedist.plot.population`."""
        from ratedist.plot.populations import population

        return population(self, ax=ax, **options)

    def __len__(self) -> int:
        return len(self.betas)

    def __repr__(self) -> str:
        widths = self.upper - self.lower
        return (
            f"PopulationCurve({counted(len(self), 'points')}, held-out rate {self.rates.min():.4g} "
            f"to {self.rates.max():.4g} {self.unit}, {100 * self.confidence:g}% limits up to "
            f"{widths.max():.3g} {self.unit} apart; the curve of {self.description})"
        )


@explains_keywords(beta="write betas=[...]", D="use the result's rate_bounds(D)")
@shows_progress
def estimate_curve(
    samples: Source | ArrayLike,
    distortion: object,
    *,
    betas: ArrayLike | None = None,
    test: Source | ArrayLike | None = None,
    confidence: float = 0.95,
    random_state: Any = 0,
    unit: str = "bits",
    progress: bool | None = None,
) -> PopulationCurve:
    """Confidence limits on the rate–distortion curve of the population behind some samples.

    The upper limit is what a fitted code achieves on rows that it has not seen. The lower one
    comes from the proof, and in many dimensions it is far below the truth at high rates.

    Parameters
    ----------
    samples : array, DataFrame or Source of shape (n,) or (n, d)
    distortion : str or divergence
        A Bregman divergence.
    betas : array, optional
        By default 0 and twelve slopes, up to where a normal law of the same covariance in d
        dimensions would need 3d − 2 bits, or 4 if that is more.
    test : array, DataFrame or Source, optional
        The rows on which the limits rest. By default a random quarter of ``samples``, which is
        right only if the rows are independent. Where they come in groups, such as the patches of
        one image, pass rows from other groups, far enough apart to be independent.
    confidence : float
        Of the two limits together, at each slope.
    random_state : int or Generator
    unit : {"bits", "nats"}
    progress : bool, optional

    Examples
    --------
    >>> import numpy as np, ratedist as rd
    >>> samples = np.random.default_rng(0).normal(size=4000)
    >>> low, high = rd.estimate_curve(samples, "squared").rate_bounds(0.25)
    >>> 0.85 < low < 1 < high < 1.2  # the truth is 1 bit
    True
    """
    nats, divergence = nats_per(unit), registry.divergence(distortion)
    confidence = as_level(confidence, "confidence")
    tail = (1 - confidence) / 2
    rng, rows = np.random.default_rng(random_state), _as_rows(samples, "samples", divergence)
    given = None if test is None else _as_rows(test, "test", divergence)
    if rows.shape[1] > 1:
        divergence.check_columns(samples=samples, test=test)
    fitted, held, tested = _split(rows, given, rng)
    plain, mapped = _as_squared_error(divergence, rows[fitted])
    training, validation = mapped(rows[fitted]), mapped(rows[held])
    test_rows = rows if given is None else given
    asked = _default_slopes(training, plain) if betas is None else np.array(as_slopes(betas))
    refuse(np.isinf(asked), asked, "betas", "a population's curve needs finite slopes")
    slopes, index = np.unique(np.append(asked, 0.0), return_inverse=True)

    n = len(tested)
    lacking = max(_SPREAD_ROWS - n, 0)
    spare = np.vstack([validation[:lacking], training[:lacking]])[:lacking]

    def tested_on(law: Law, beta: float) -> Costs:
        parts = (mapped(test_rows[tested[block]]) for block in blocks(n, _BLOCK))
        nonempty = filter(len, itertools.chain(parts, [spare]))
        return Costs.joined(costs_of(law, beta, plain, part) for part in nonempty)

    with one_blas_thread():
        data = WeightedPoints.uniform(np.vstack([training, validation]), plain)
        laws = [off_the_edge(Law(np.ones(1), data.mean[None]), data)]
        rising = track(slopes[1:], "slopes", enabled=progress)
        laws += fitted_laws(training, validation, plain, rising, rng)
        costs = [tested_on(law, beta) for law, beta in zip(laws, slopes, strict=True)]
        unseen = mapped(test_rows[tested[: _TEST_ROWS if rows.shape[1] == 1 else _FITTED_ROWS]])
        independent = unseen if given is not None else np.vstack([unseen, validation, training])
        views = list(views_of(training, unseen, independent, plain))
        lower = np.append(0.0, lower_limits(views, slopes[1:].tolist(), tail))
    objectives = [each.objectives(beta) for each, beta in zip(costs, slopes, strict=True)]
    upper = np.array([_upper_limit(values, n, tail) for values in objectives])
    index = index[:-1]  # of the slopes that were asked for

    def means_and_errors(samples: Iterable[Floats]) -> Floats:
        return np.array([_mean_and_error(values, n) for values in samples])[index].T

    rates, rate_errors = means_and_errors(each.rates for each in costs) / nats
    distortions, distortion_errors = means_and_errors(each.distortions for each in costs)
    means, mean_errors = means_and_errors(objectives) / nats
    return PopulationCurve(
        betas=asked,
        rates=rates,
        distortions=distortions,
        objectives=means,
        rate_errors=rate_errors,
        distortion_errors=distortion_errors,
        objective_errors=mean_errors,
        lower=np.minimum(lower, upper)[index] / nats,
        upper=upper[index] / nats,
        laws=tuple(_named(laws[i]) for i in index),
        confidence=confidence,
        n_samples=len(rows),
        n_test=n,
        dimension=rows.shape[1],
        distortion_name=divergence.name,
        unit=unit,
    )


def _as_rows(samples: Any, name: str, divergence: Divergence) -> Floats:
    """The checked rows. A large array of numbers is looked at in blocks, and never copied."""
    if isinstance(samples, Source):
        if samples.kind in ("pmf", "categories") or np.ptp(samples.weights) > 0:
            raise ValueError(
                f"{name} must be a row of numbers for each observation, not {samples.description}: "
                "write counts out with np.repeat"
            )
        samples = samples.rows
    is_table = isinstance(samples, np.ndarray) and samples.dtype.kind == "f" and samples.ndim == 2
    rows = samples if is_table and samples.size > _BLOCK else as_points(samples, name)
    if rows.shape[1] > _MOST_COLUMNS:
        raise ValueError(
            f"{name} has {rows.shape[1]:,} columns, over the limit of {_MOST_COLUMNS:,}: cut each "
            "row into blocks"
        )
    for block in blocks(len(rows), _BLOCK):
        part = f"{name}[{block.start}:]" if block.start else name
        divergence.check(as_points(rows[block], part), part)
    return np.asarray(rows)


def _split(
    rows: Floats, test: Floats | None, rng: np.random.Generator
) -> tuple[Integers, Integers, Integers]:
    """The numbers of the training, validation and test rows, each in random order."""
    n = len(rows)
    if n < _FEWEST_ROWS or (test is not None and len(test) < _FEWEST_TEST_ROWS):
        raise ValueError(
            f"limits on a population need at least {_FEWEST_ROWS} rows of samples and "
            f"{_FEWEST_TEST_ROWS} of test; for the curve of the points themselves, use rd.curve"
        )
    order = rng.permutation(n)
    if test is None:
        tested, order = np.split(order, [min(n // 4, _TEST_ROWS)])
        is_held = np.arange(len(order)) % 5 == 0
    elif test.shape[1] == rows.shape[1]:
        tested = rng.permutation(len(test))
        is_held = 20 * order // n % 5 == 2  # whole runs, since neighbouring rows may be dependent
        _refuse_seen(rows[order[:_FITTED_ROWS]], test[tested[:100]])
    else:
        raise ValueError(f"test has {test.shape[1]} columns, but samples has {rows.shape[1]}")
    return order[~is_held][:_FITTED_ROWS], order[is_held][: _FITTED_ROWS // 4], tested


def _refuse_seen(rows: Floats, test: Floats) -> None:
    """If the samples never repeat, new draws hardly ever match one. Those that do were copied."""
    seen = {hash(row.astype(float).tobytes()) for row in rows}
    copied = [hash(row.astype(float).tobytes()) in seen for row in test]
    if len(seen) == len(rows) and np.mean(copied) > 0.5:
        raise ValueError(
            "most rows of test are also in samples, so the upper limit would be too low: take "
            "them out of samples, or give no test rows"
        )


def _as_squared_error(
    divergence: Divergence, rows: Floats
) -> tuple[Divergence, Callable[[Floats], Floats]]:
    """For a quadratic form: squared error, and the map of rows that makes it the same."""
    form = divergence.quadratic_form(rows.shape[1])
    if form is None:
        return divergence, lambda points: points.astype(float)
    centre = np.quantile(rows, 0.5, axis=0, method="lower").astype(float)  # whole, if the rows are
    root = np.linalg.cholesky(form)
    return Squared(), lambda points: (points - centre) @ root


def _default_slopes(rows: Floats, divergence: Divergence) -> Floats:
    """Slopes by reverse water-filling, for a normal law with the rows' spread in the divergence."""
    data = WeightedPoints.uniform(rows, divergence)
    if not data.information > 0:
        return np.zeros(1)
    offsets = (rows - data.mean)[:, data.high > data.low]
    basis = np.eye(data.dimension)[data.high > data.low]
    root = np.linalg.cholesky(divergence.curvature(data.mean[None], basis)[0])
    spreads = np.linalg.svd(offsets @ root, compute_uv=False) ** 2
    spreads = spreads[spreads > 1e-12 * spreads[0]] * (2 * data.information / spreads.sum())
    goal = math.log(2) * max(3 * len(spreads) - 2, 4)
    if type(divergence) is not Squared:  # k atoms cannot give more than log k
        goal = min(goal, math.log(len(rows)))
    grid = np.geomspace(1, 1e14, 1000) / spreads[0]
    rates = np.log(np.maximum(np.outer(grid, spreads), 1)).sum(axis=1) / 2
    # Closer at low rates, where the curve bends most on a linear axis of distortion.
    return np.append(0.0, np.interp(goal * np.linspace(0, 1, _N_SLOPES + 1)[1:] ** 2, rates, grid))


def _mean_and_error(values: Floats, n: int) -> tuple[float, float]:
    """Of the first ``n`` values, which are the test rows'. The others can only raise the error."""
    mean, error = mean_and_error(values[:n])
    return mean, max(error, mean_and_error(values)[1] * math.sqrt(len(values) / n))


def _upper_limit(values: Floats, n: int, tail: float) -> float:
    """Student's limit on a mean, raised by the Cornish–Fisher term for a long right tail."""
    mean, error = _mean_and_error(values, n)
    if not 0 < error < math.inf:
        return mean
    t = -stdtrit(n - 1, tail)
    skew = max(float(np.mean(((values - values.mean()) / values.std()) ** 3)), 0.0)
    return float(mean + error * (t + skew * (2 * t * t + 1) / (6 * math.sqrt(n))))


def _lower_hull(x: Floats, y: Floats, targets: Floats) -> Floats:
    """The lower convex hull of some points, flat to their right and infinite to their left."""
    hull: list[tuple[float, float]] = []
    for a, b in sorted(zip(x[np.isfinite(x + y)], y[np.isfinite(x + y)], strict=True)):
        if hull and b >= hull[-1][1]:
            continue
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if y1 < np.interp(x1, [x0, a], [y0, b]):
                break
            hull.pop()
        hull.append((a, b))
    x, y = np.transpose(hull or [(0, np.inf)])
    return np.asarray(np.interp(targets, x, y, left=np.inf))


def _named(law: Law) -> str:
    return counted(len(law.marginal), "normal laws" if isinstance(law, NormalMixture) else "atoms")
