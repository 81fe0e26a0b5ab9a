"""Exponential families: the laws exp(−β·d(x, μ))·b(x), one for each of several divergences."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ratedist.geometry import entropies, generators
from ratedist.geometry.distortion import total
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.normalisers import log_binomial_peak, log_poisson_peak
from ratedist.geometry.quadratic import HalfSquared
from ratedist.geometry.remainders import times
from ratedist.support.arguments import as_choice, as_count, as_floats, as_number, refuse
from ratedist.support.arrays import Floats


class Observations(NamedTuple):
    """Data as a family sees it: log p(xᵢ | μ) = log_base[i] − β·scales[i]·d(points[i], μ)."""

    points: Floats
    scales: Floats | None
    log_base: Floats


class Family(ABC):
    """A family of laws with log-density −β·d(x, μ) + log b(x).

    Like those of ``scipy.stats``, the methods act elementwise, except the multinomial's.

    Attributes
    ----------
    divergence : Divergence
    beta : float
        The precision, shape or number of trials, as a slope.
    known : str or None
        What may be given for each observation: "exposure", "trials" or "variance".
    """

    name: str
    divergence: Divergence
    known: str | None = None
    is_vector = False

    @property
    def beta(self) -> float:
        return 1.0

    @property
    def size(self) -> float:
        """An observation is this many times its point: a count, where the point is a share."""
        return 1.0

    def log_density(self, x: ArrayLike, mean: ArrayLike) -> Floats:
        """The log of the density, or of the probability, of x."""
        points, scales, log_base = self.observe(self._vectors(x, "x"), "x")
        distortions = self.divergence(points, self._means(mean))
        return (
            log_base - self.beta * times(distortions, np.array(1.0) if scales is None else scales)
        )[()]

    def log_base(self, x: ArrayLike) -> Floats:
        """log b(x): the log-density of x under the member whose mean is x."""
        return self.observe(self._vectors(x, "x"), "x").log_base[()]

    def natural(self, mean: ArrayLike) -> Floats:
        """The natural parameter θ, for which the density is proportional to exp(θ·x)."""
        slopes = self.divergence.gradient(self._means(mean)).reshape(np.shape(mean))
        return (self.beta / self.size * slopes)[()]

    def mean(self, theta: ArrayLike) -> Floats:
        """The mean parameter for θ; for the binomial and multinomial, a probability."""
        slopes = self.size / self.beta * self._vectors(theta, "theta")
        return self.divergence.inverse_grad(slopes).reshape(np.shape(theta))[()]

    def cumulant(self, theta: ArrayLike) -> Floats:
        """The log-partition function of θ: the Legendre conjugate of the generator."""
        slopes = self.size / self.beta * self._vectors(theta, "theta")
        return self.beta * self.divergence.conjugate(slopes)

    def sample(self, mean: ArrayLike, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draws of shape ``(n_samples, *mean.shape)``; ``random_state`` is a seed or generator."""
        count, means = as_count(n_samples, "n_samples"), self._means(mean)
        repeated = np.broadcast_to(means, (count, *means.shape))
        draws = self.draw(repeated, self.beta, np.random.default_rng(random_state))
        return draws.reshape(count, *np.shape(mean))

    def _vectors(self, values: ArrayLike, name: str) -> Floats:
        array = as_floats(values, name)
        return np.atleast_1d(array) if self.is_vector else array[..., None]

    def _means(self, mean: ArrayLike) -> Floats:
        means = self._vectors(mean, "mean")
        self.divergence.check(means, "mean")
        return means

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        """Check observations, whose last axis holds independent coordinates, and make points.

        ``known`` is each one's exposure, trials or variance.
        """
        self.divergence.check(X, name)
        return Observations(X, None, self.log_factor(X, self.beta))

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        """log b at the slope γ."""
        logs = self.divergence.log_normaliser(points, gamma)
        assert logs is not None  # a family on a lattice has its own formula
        return logs

    @abstractmethod
    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        """One observation for each mean, at the slope γ; on a lattice, a count: γ times a point."""


@dataclass(frozen=True)
class Gaussian(Family):
    """The normal laws of one variance, in every coordinate.

    Parameters
    ----------
    variance : float, optional
        If left out, ``BregmanMixture`` fits it, and ``npmle`` needs one for each observation.
    """

    variance: float | None = None
    name = "gaussian"
    divergence = HalfSquared()
    known = "variance"

    def __post_init__(self) -> None:
        if self.variance is not None:
            as_number(self.variance, "variance", positive=True)

    @property
    def beta(self) -> float:
        if self.variance is None:
            raise ValueError(
                "this needs the Gaussian's variance: use Gaussian(variance). It can be fitted "
                "only with a fixed number of components, by BregmanMixture"
            )
        return 1 / self.variance

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        if known is None:
            return super().observe(X, name)
        refuse(known <= 0, known, "variance", "a variance must be positive")
        log_base = super().observe(X, name).log_base - X.shape[-1] / 2 * np.log(known)
        return Observations(X, 1 / known, log_base)

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return rng.normal(means, gamma**-0.5)


@dataclass(frozen=True)
class Gamma(Family):
    """The gamma laws of one ``shape``, by their mean. Shape 1 is the exponential law."""

    shape: float
    name = "gamma"
    divergence = generators.ItakuraSaito()

    def __post_init__(self) -> None:
        as_number(self.shape, "shape", positive=True)

    @property
    def beta(self) -> float:
        return float(self.shape)

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return rng.gamma(gamma, means / gamma)


@dataclass(frozen=True)
class InverseGaussian(Family):
    """The inverse Gaussian laws of one ``shape`` λ, by their mean μ; the variance is μ³/λ."""

    shape: float
    name = "inverse-gaussian"
    divergence = generators.Inverse()

    def __post_init__(self) -> None:
        as_number(self.shape, "shape", positive=True)

    @property
    def beta(self) -> float:
        return self.shape / 2

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return rng.wald(means, 2 * gamma)


class Counts(Family):
    """A family on the whole numbers."""

    def check_counts(self, X: Floats, name: str) -> None:
        """Raise a ValueError unless ``X`` holds whole numbers from 0 up."""
        refuse(X < 0, X, name, f"the {self.name} family is for counts, which cannot be negative")
        advice = f"for other values fit a mixture with divergence={self.divergence.name!r}"
        refuse(X % 1 != 0, X, name, f"the {self.name} family is for whole numbers; {advice}")

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        self.check_counts(X, name)
        return super().observe(X, name)


def _shares(counts: Floats, sizes: Floats) -> Floats:
    """counts/sizes. An observation of size 0 says nothing, and borrows the pooled share."""
    if not sizes.any():
        return np.full(counts.shape, 1 / counts.shape[-1])
    pooled = counts.reshape(-1, counts.shape[-1]).sum(axis=0) / sizes.sum()
    empty = sizes[..., None] == 0
    return np.where(empty, pooled, counts / np.where(empty, 1, sizes[..., None]))


@dataclass(frozen=True)
class Poisson(Counts):
    """The Poisson laws; with an exposure, the mean is a rate for each unit of it."""

    name = "poisson"
    divergence = entropies.IDivergence()
    known = "exposure"

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        plain = super().observe(X, name)
        if known is None:
            return plain
        impossible = (known < 0) | ((known == 0) & X.any(axis=-1))
        refuse(impossible, known, "exposure", "it must be positive, or 0 with a count of 0")
        return Observations(_shares(X, known), known, plain.log_base)

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        return total(log_poisson_peak(gamma * points))

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.poisson(gamma * means), dtype=np.float64)


@dataclass(frozen=True)
class Geometric(Counts):
    """The number of failures before the first success, by its mean."""

    name = "geometric"
    divergence = entropies.Geometric()

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        return total(log_binomial_peak(gamma * points, np.array(gamma)) - np.log1p(points))

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.negative_binomial(gamma, 1 / (1 + means)), dtype=np.float64)


@dataclass(frozen=True)
class Binomial(Counts):
    """The number of successes in ``n`` trials. Its mean parameter is the chance of a success."""

    n: int
    name = "binomial"
    divergence = entropies.Logistic()
    known = "trials"

    def __post_init__(self) -> None:
        as_count(self.n, "n")

    @property
    def beta(self) -> float:
        return float(self.n)

    size = beta

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        self.check_counts(X, name)
        trials = np.full(X.shape[:-1], self.beta) if known is None else known
        refuse((trials < 0) | (trials % 1 != 0), trials, "trials", "it must be a whole number")
        failures = trials[..., None] - X
        refuse(failures < 0, X, name, "that is more successes than there are trials")
        log_base = total(log_binomial_peak(X, failures))
        return Observations(_shares(X, trials), known, log_base)

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        return total(log_binomial_peak(gamma * points, gamma * (1 - points)))

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.binomial(_trials(gamma), means), dtype=np.float64)


@dataclass(frozen=True)
class Multinomial(Counts):
    """Rows of counts, each with its own total. Its mean parameter is a probability vector.

    ``trials`` is the total of a row that is drawn.
    """

    trials: int = 1
    name = "multinomial"
    divergence = entropies.KullbackLeibler()
    is_vector = True

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        self.check_counts(X, name)
        if X.shape[-1] < 2:
            raise ValueError(f"{name} needs a column of counts for each of two or more categories")
        totals = np.asarray(total(X))
        log_base = total(log_poisson_peak(X)) - log_poisson_peak(totals)
        return Observations(_shares(X, totals), totals, log_base)

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        return total(log_poisson_peak(gamma * points)) - log_poisson_peak(gamma)

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        counts = rng.multinomial(_trials(gamma * self.trials), means / total(means)[..., None])
        return np.asarray(counts, dtype=np.float64)


def _trials(gamma: float) -> int:
    if gamma % 1:
        raise ValueError(f"beta is a number of trials here, so it must be whole, not {gamma:g}")
    return int(gamma)


FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "poisson": Poisson(),
    "bernoulli": Binomial(1),
    "multinomial": Multinomial(),
    "exponential": Gamma(1.0),
    "geometric": Geometric(),
}
_NEED_A_NUMBER = {
    "binomial": "Binomial(n)",
    "gamma": "Gamma(shape)",
    "inverse-gaussian": "InverseGaussian(shape)",
}


def family(name_or_object: object) -> Family:
    """The exponential family with this name; a family object is returned as it is.

    Parameters
    ----------
    name_or_object : str or Family
        "gaussian", "poisson", "bernoulli", "multinomial", "exponential" or "geometric".
    """
    if isinstance(name_or_object, Family):
        return name_or_object
    if not isinstance(name_or_object, str):
        raise TypeError(
            f"family must be a name such as 'poisson' or an object such as Binomial(12), "
            f"not {name_or_object!r:.60}"
        )
    if name_or_object in _NEED_A_NUMBER:
        need = _NEED_A_NUMBER[name_or_object]
        raise ValueError(f"the {name_or_object} family needs a number: use {need}")
    return FAMILIES[as_choice(name_or_object, "family", FAMILIES)]
