"""Special functions for the factor f that makes f(x)·exp(−γ·d(x, y)) a probability law."""

import math
from fractions import Fraction

import numpy as np
from scipy import special

from ratedist.geometry.remainders import patch, quiet, shannon
from ratedist.support.arrays import Floats

MAX_DENOMINATOR = 10**5


def denominator(points: Floats) -> int | None:
    """The least n for which n·points are whole numbers, if there is a modest one."""
    n = 1
    while n <= MAX_DENOMINATOR:
        scaled = n * points
        off = np.abs(scaled - np.rint(scaled)) > 1e-15 * np.abs(scaled)
        if not off.any():
            return n
        finer = Fraction(points[off][0]).limit_denominator(MAX_DENOMINATOR).denominator
        if n % finer == 0:
            break
        n = math.lcm(n, finer)
    return None


@quiet
def log_poisson_peak(t: Floats | float) -> Floats:
    """log(tᵗ·e⁻ᵗ/t!), the log-probability that a Poisson count equals its mean t."""

    def stirling(v: Floats) -> Floats:
        w = v**-2.0
        tail = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / v
        return np.asarray(-np.log(2 * math.pi * v) / 2 - tail)

    t = np.asarray(t, dtype=np.float64)
    return patch(np.array(special.xlogy(t, t) - t - special.gammaln(t + 1)), t > 15, stirling, t)


def log_binomial_peak(heads: Floats, tails: Floats) -> Floats:
    """The log-probability of these counts from the coin that suits them best."""
    apart = log_poisson_peak(heads) + log_poisson_peak(tails)
    return np.asarray(apart - log_poisson_peak(heads + tails))


@quiet
def log_bessel_ratio(z: Floats) -> Floats:
    """log(e⁻ᶻ·I₁(z)/z)."""
    return np.where(z < 1e-100, -math.log(2), np.log(special.i1e(z)) - np.log(z))


@quiet
def log_landau(log_z: Floats) -> Floats:
    """log of (z/π)·∫ A·exp(−z·(A − 1)) du over (0, π), with A = (u/sin u)·exp(1 − u·cot u)."""

    def small(t: Floats) -> Floats:
        from scipy.stats import landau  # slow to import, and seldom needed

        law = landau(loc=math.log(math.pi / 2), scale=math.pi / 2)
        return np.asarray(np.exp(t) + law.logpdf(-t - 1))

    def moderate(t: Floats) -> Floats:
        # The integrand is even and dies like exp(−z·u²/2), so the midpoint rule converges fast.
        z, count = np.exp(t), 96
        step = np.minimum(math.pi, 10 / np.sqrt(z)) / count
        integral = np.zeros_like(z)
        for node in range(count):
            u = (node + 0.5) * step
            log_a = np.log(u / np.sin(u)) + 1 - u / np.tan(u)
            integral += np.exp(log_a - z * np.expm1(log_a))
        return t + np.log(integral * step / math.pi)

    large = (log_z - math.log(2 * math.pi)) / 2 + np.exp(-log_z) / 24
    patch(large, log_z <= 0, small, log_z)
    return patch(large, (log_z > 0) & (log_z < 12), moderate, log_z)


@quiet
def log_tweedie(x: Floats, gamma: float, p: float) -> Floats:
    """log of exp(−γxᵖ)/x · Σ (κx^α)ⁿ/(n!·Γ(nα)), with α = p/(1 − p) and κ = γ(1 − p)(γp)^α.

    Term n is a Poisson probability at n times a gamma density of shape nα. Both peak at
    n = (1 − p)γxᵖ, so only the terms near it are summed, with a stride where they are many.
    """
    alpha = p / (1 - p)
    x = np.maximum(x, np.finfo(np.float64).tiny)
    peak = (1 - p) * gamma * x**p
    spread = np.sqrt(peak * (1 - p))
    stride = np.maximum(1, np.floor(spread / 2))
    first = np.maximum(1, np.floor(peak) - 48 * stride)
    log_sum = np.full(x.shape, -np.inf)
    for index in range(97):
        n = first + index * stride
        peaks = log_poisson_peak(n) + log_poisson_peak(alpha * n) + np.log(alpha * n)
        log_sum = np.logaddexp(log_sum, peaks - shannon(n, peak, n - peak) / (1 - p))
    return np.asarray(log_sum + np.log(stride) - np.log(x))
