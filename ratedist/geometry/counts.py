"""The exponential families of counts."""

from dataclasses import dataclass

import numpy as np

from ratedist.geometry import entropies
from ratedist.geometry.distortion import total
from ratedist.geometry.family import Family, Observations
from ratedist.geometry.normalisers import log_binomial_peak, log_poisson_peak
from ratedist.support.arguments import as_count, refuse
from ratedist.support.arrays import Floats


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
        return Observations(_shares(X, known), 1.0, known, plain.log_base)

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
        return Observations(
            _shares(X, trials), self.beta if known is None else 1.0, known, log_base
        )

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        return total(log_binomial_peak(gamma * points, gamma * (1 - points)))

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.binomial(_trials(gamma), means), dtype=np.float64)


@dataclass(frozen=True)
class Multinomial(Counts):
    """Rows of counts, each with its own total. Its mean parameter is a probability vector."""

    name = "multinomial"
    divergence = entropies.KullbackLeibler()
    is_vector = True

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        self.check_counts(X, name)
        if X.shape[-1] < 2:
            raise ValueError(f"{name} needs a column of counts for each of two or more categories")
        totals = np.asarray(total(X))
        log_base = total(log_poisson_peak(X)) - log_poisson_peak(totals)
        return Observations(_shares(X, totals), 1.0, totals, log_base)

    def log_factor(self, points: Floats, gamma: float) -> Floats:
        return total(log_poisson_peak(gamma * points)) - log_poisson_peak(gamma)

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        counts = rng.multinomial(_trials(gamma), means / total(means)[..., None])
        return np.asarray(counts, dtype=np.float64)


def _trials(gamma: float) -> int:
    if gamma % 1:
        raise ValueError(f"beta is a number of trials here, so it must be whole, not {gamma:g}")
    return int(gamma)
