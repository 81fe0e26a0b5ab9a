"""The generators built on x·log x: divergences between counts, proportions and probabilities."""

import numpy as np

from ratedist.geometry import normalisers
from ratedist.geometry.distortion import total
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.domain import NON_NEGATIVE, SIMPLEX, UNIT, Domain
from ratedist.geometry.normalisers import log_poisson_peak
from ratedist.geometry.remainders import log_ratio, quiet, shannon, times
from ratedist.geometry.separable import Separable
from ratedist.support.arrays import Floats


def _x_log_x(x: Floats) -> Floats:
    """0 at 0, without the logarithm of 0, which is slow."""
    return np.asarray(x * np.log(x + (x == 0)))


class IDivergence(Separable):
    """x·log(x/y) − x + y, from φ(x) = x·log x − x: the Poisson family's."""

    name = "i-divergence"
    domain: Domain = NON_NEGATIVE

    def value(self, x: Floats) -> Floats:
        return _x_log_x(x) - x

    def slope(self, x: Floats) -> Floats:
        return np.log(x)

    def bend(self, x: Floats) -> Floats:
        return 1 / x

    def terms(self, x: Floats, y: Floats) -> Floats:
        return shannon(x, y, x - y)

    def slope_change(self, y: Floats, anchor: Floats) -> Floats:
        return log_ratio(y, anchor, y - anchor)

    def inverse_slope(self, theta: Floats) -> Floats:
        return np.exp(theta)

    def log_factor(self, x: Floats, gamma: float) -> Floats | None:
        return float(np.log(gamma)) + log_poisson_peak(gamma * x)

    @quiet
    def log_lattice_normaliser(self, X: Floats, gamma: float) -> Floats | None:
        n = normalisers.denominator(X)
        if n is None:
            return None
        gamma = min(gamma, n)  # the exact f at γ = n stays valid above it, as d ≥ 0
        return total(np.log(gamma / n) + log_poisson_peak(gamma * X))


class KullbackLeibler(IDivergence):
    """Σ x·log(x/y) between probability vectors, from φ(x) = Σ x·log x: the multinomial's."""

    name = "kl"
    domain = SIMPLEX

    def value(self, x: Floats) -> Floats:
        return _x_log_x(x)

    def slope(self, x: Floats) -> Floats:
        return np.log(x) + 1

    @quiet
    def mean_of(self, theta: Floats) -> Floats:
        odds: Floats = np.exp(theta - theta.max(axis=-1, keepdims=True))
        return odds / total(odds)[..., None]

    def separation(self, X: Floats) -> float:
        # By the log-sum inequality: the least mass that a point has on outcomes of its own.
        return float(X[:, np.count_nonzero(X, axis=0) == 1].sum(axis=1).min())

    def coordinate(self, j: int) -> Divergence:
        return IDivergence()  # the terms y − x that it adds sum to zero on the simplex

    def log_factor(self, x: Floats, gamma: float) -> None:
        return None  # the simplex has no volume

    def log_lattice_normaliser(self, X: Floats, gamma: float) -> Floats | None:
        n = normalisers.denominator(X)
        if n is None or gamma < n:
            return None
        return total(log_poisson_peak(n * X)) - log_poisson_peak(n)


class Logistic(Separable):
    """The divergence between two coins, from the bit entropy: the binomial family's."""

    name = "logistic"
    domain = UNIT

    def value(self, x: Floats) -> Floats:
        complement: Floats = (1 - x) * np.log1p((x == 1) - x)
        return _x_log_x(x) + complement

    def slope(self, x: Floats) -> Floats:
        return log_ratio(x, 1 - x, 2 * x - 1)

    def bend(self, x: Floats) -> Floats:
        return 1 / (x * (1 - x))

    def terms(self, x: Floats, y: Floats) -> Floats:
        return shannon(x, y, x - y) + shannon(1 - x, 1 - y, y - x)

    def slope_change(self, y: Floats, anchor: Floats) -> Floats:
        return log_ratio(y, anchor, y - anchor) - log_ratio(1 - y, 1 - anchor, anchor - y)

    def inverse_slope(self, theta: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -theta))

    def log_factor(self, x: Floats, gamma: float) -> Floats:
        return float(np.log(gamma)) + normalisers.log_binomial_peak(gamma * x, gamma * (1 - x))

    @quiet
    def log_lattice_normaliser(self, X: Floats, gamma: float) -> Floats | None:
        n = normalisers.denominator(X)
        if n is None:
            return None
        return total(self.log_factor(X, min(gamma, n)) - float(np.log(n)))


class Geometric(Separable):
    """From φ(x) = x·log x − (1 + x)·log(1 + x): the geometric and negative binomial family's."""

    name = "geometric"
    domain = NON_NEGATIVE

    def value(self, x: Floats) -> Floats:
        return times(x, self.slope(x)) - np.log1p(x)

    def slope(self, x: Floats) -> Floats:
        return log_ratio(x, 1 + x, np.array(-1.0))

    def bend(self, x: Floats) -> Floats:
        return 1 / (x * (1 + x))

    def terms(self, x: Floats, y: Floats) -> Floats:
        # As 1 + x tosses of a coin, whose two terms are positive and so cannot cancel.
        ratio, step = (1 + x) / (1 + y), (x - y) / (1 + y)
        return shannon(x, y * ratio, step) + shannon(np.ones(1), ratio, -step)

    def slope_change(self, y: Floats, anchor: Floats) -> Floats:
        step = (y - anchor) / (1 + y) / (1 + anchor)
        return log_ratio(y / (1 + y), anchor / (1 + anchor), step)

    def inverse_slope(self, theta: Floats) -> Floats:
        return np.where(theta < 0, 1 / np.expm1(-theta), np.nan)

    @quiet
    def log_lattice_normaliser(self, X: Floats, gamma: float) -> Floats | None:
        n = normalisers.denominator(X)
        if n is None or gamma < n:
            return None
        return total(normalisers.log_binomial_peak(n * X, np.array(float(n))) - np.log1p(X))
