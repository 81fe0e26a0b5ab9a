"""Rate–distortion functions known in closed form, to draw beside a computed curve.

Each takes a distortion ``D`` (a number or an array) and returns the rate in ``unit``, in the
same shape.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, entr, gammaln, polygamma

from ratedist.support.arguments import as_floats, as_number, as_weights, normalised, refuse
from ratedist.support.arrays import Floats
from ratedist.support.units import nats_per

__all__ = [
    "bernoulli",
    "gamma",
    "gaussian",
    "gaussian_process",
    "hamming",
    "inverse_gaussian",
    "laplace",
    "reverse_waterfilling",
]


def bernoulli(D: ArrayLike, p: float = 0.5, *, unit: str = "bits") -> float | Floats:
    """h(p) − h(D): a coin with P(1) = ``p``, under ``"hamming"``.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.bernoulli(0.11), 4)
    0.5001
    """
    p = as_number(p, "p")
    if p > 1:
        raise ValueError(f"p is a probability, so it cannot be {p:g}")
    return hamming(D, [1 - p, p], unit=unit)


def hamming(D: ArrayLike, pmf: ArrayLike, *, unit: str = "bits") -> float | Floats:
    """Erokhin's curve: any probabilities or counts, under ``"hamming"``.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.hamming(0.2, [5, 3, 2]), 4)
    0.5635
    """
    p = np.sort(normalised(as_weights(pmf, "pmf")))[::-1]
    others, unused = np.arange(len(p)), np.append(np.cumsum(p[::-1])[-2::-1], 0.0)
    drops = unused + others * p  # the distortion at which each letter goes out of use

    def rate(D: Floats) -> Floats:
        last = np.maximum(np.searchsorted(-drops, -D, side="left") - 1, 0)
        level = (D - unused[last]) / np.maximum(last, 1)
        rates = np.cumsum(entr(p))[last] - entr(1 - D) - last * entr(level)
        return np.where(last > 0, rates, 0.0)

    return _evaluate(rate, D, unit)


def gaussian(D: ArrayLike, variance: float = 1.0, *, unit: str = "bits") -> float | Floats:
    """½·log(variance/D), under ``"squared"``. For ``"half-squared"``, halve the variance.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.gaussian(0.25), 4)
    1.0
    """
    return reverse_waterfilling(D, [as_number(variance, "variance", positive=True)], unit=unit)


def reverse_waterfilling(
    D: ArrayLike, variances: ArrayLike, *, unit: str = "bits"
) -> float | Floats:
    """Independent normals under ``"squared"``; for correlated ones, pass the eigenvalues.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.reverse_waterfilling(0.5, [4, 1]), 4)
    3.0
    """
    given = as_floats(variances, "variances")
    # The zero eigenvalues of a singular covariance are often computed as a little below 0.
    is_rounding = (given < 0) & (given > -1e-13 * given.max(initial=0))
    checked = as_weights(np.where(is_rounding, 0.0, given), "variances")
    return _evaluate(_water_filling(checked, np.ones(len(checked))), D, unit)


def gaussian_process(
    D: ArrayLike, spectrum: Callable[[Floats], ArrayLike] | ArrayLike, *, unit: str = "bits"
) -> float | Floats:
    """The rate per sample of a stationary Gaussian process, under ``"squared"``.

    This is reverse water-filling: at a level θ, D is the mean of min(θ, S) over the frequencies,
    and R is the mean of ½·log⁺(S/θ).

    Parameters
    ----------
    D : float or array
    spectrum : callable or array
        The spectral density S(ω) for ω in [0, π], scaled so that its mean is the variance; or its
        values on equal bands. A function is integrated adaptively.

    Examples
    --------
    >>> import numpy as np, ratedist as rd
    >>> markov = lambda w: (1 - 0.9**2) / (1 - 2 * 0.9 * np.cos(w) + 0.9**2)
    >>> rd.closed_forms.gaussian_process([0.05, 0.2], markov).round(6)
    array([0.963   , 0.230969])
    """
    if callable(spectrum):
        variances, widths = _bands(spectrum)
    else:
        variances = as_weights(spectrum, "spectrum")
        widths = np.full(len(variances), 1 / len(variances))
    return _evaluate(_water_filling(variances, widths), D, unit)


def _bands(spectrum: Callable[[Any], Any]) -> tuple[Floats, Floats]:
    """The density at the middles of bands, and their widths as shares of [0, π].

    A band is cut in three until S is nearly level across it, or the band hardly matters.
    """

    def density(middles: Floats) -> Floats:
        try:
            values = spectrum(np.pi * middles)
        except (TypeError, ValueError):  # a function of one number
            values = [spectrum(w) for w in (np.pi * middles).tolist()]
        found = as_floats(np.broadcast_to(values, middles.shape), "spectrum(w)")
        refuse(found < 0, found, "spectrum(w)", "a spectral density cannot be negative")
        return found

    width, values, widths = 2.0**-14, [], []
    middles = np.arange(width / 2, 1, width)
    floor = 1e-30 * as_weights(density(middles), "spectrum(w)").mean()
    while len(middles):
        thirds = middles[:, None] + width * np.array([-1 / 3, 0, 1 / 3])
        edges = middles[:, None] + width * np.array([-0.499999, 0.499999])
        found = density(np.hstack([thirds, edges]).ravel()).reshape(-1, 5)
        spread = np.ptp(np.log(found + floor), axis=1)
        is_fine = (spread < 2e-3) | (width < 1e-13) | (len(middles) > 2**19)
        width /= 3
        values.append(found[is_fine, :3].ravel())
        widths.append(np.full(len(values[-1]), width))
        middles = thirds[~is_fine].ravel()
    return np.concatenate(values), np.concatenate(widths)


def _water_filling(variances: Floats, shares: Floats) -> Callable[[Floats], Floats]:
    """R(D) for independent normals, each counted with its share."""
    order = np.argsort(variances)[np.count_nonzero(variances == 0) :]
    ordered, shares = variances[order], shares[order]
    above, below = np.cumsum(shares[::-1])[::-1], np.append(0.0, np.cumsum(shares * ordered)[:-1])
    logs = np.cumsum((shares * np.log(ordered))[::-1])[::-1]

    def rate(D: Floats) -> Floats:
        k = np.minimum(np.searchsorted(below + above * ordered, D), len(ordered) - 1)
        rates: Floats = (logs[k] - above[k] * np.log((D - below[k]) / above[k])) / 2
        return rates

    return rate


def laplace(D: ArrayLike, scale: float = 1.0, *, unit: str = "bits") -> float | Floats:
    """log(scale/D): Laplace's law, under ``"absolute"``.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.laplace(0.25), 4)
    2.0
    """
    scale = as_number(scale, "scale", positive=True)
    return _evaluate(lambda D: np.log(scale) - np.log(D), D, unit)


def gamma(D: ArrayLike, shape: float, *, unit: str = "bits") -> float | Floats:
    """A gamma law of any scale, under ``"itakura-saito"``.

    The rate is T(β) − T(shape), with T(t) = t·ψ(t) − t − log Γ(t) and log β − ψ(β) = D.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.gamma(0.05, shape=3), 2)
    0.94
    """
    shape = as_number(shape, "shape", positive=True)

    def line(t: Floats, D: Floats) -> Floats:
        """t·log t − t − log Γ(t) − tD, which peaks at β, so an error in β hardly moves it."""
        stirling = np.log(t / (2 * np.pi)) / 2 - 1 / (12 * t)
        values: Floats = np.where(t < 1e4, t * np.log(t) - t - gammaln(t), stirling) - t * D
        return values

    def rate(D: Floats) -> Floats:
        beta = 1 / (2 * D) + 1 / 6
        for _ in range(8):  # Newton's method in 1/β, in which the equation is nearly linear
            miss, slope = np.log(beta) - digamma(beta) - D, beta * (beta * polygamma(1, beta) - 1)
            beta = np.where(beta < 1e4, 1 / (1 / beta - miss / slope), beta)
        D_max = np.log(shape) - digamma(shape) if shape < 1e4 else (1 + 1 / (6 * shape)) / shape / 2
        rates = line(beta, D) - line(np.array(shape), np.array(D_max))
        return np.where(D == 0, np.inf, np.where(D_max > D, rates, 0.0))

    return _evaluate(rate, D, unit)


def inverse_gaussian(D: ArrayLike, shape: float, *, unit: str = "bits") -> float | Floats:
    """½·log(1/(shape·D)): an inverse Gaussian law of any mean, under ``"inverse"``.

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.closed_forms.inverse_gaussian(1 / 16, shape=4), 4)
    1.0
    """
    return gaussian(D, 1 / as_number(shape, "shape", positive=True), unit=unit)


def _evaluate(rate: Callable[[Floats], Floats], D: ArrayLike, unit: str) -> float | Floats:
    scale, targets = nats_per(unit), as_floats(D, "D", allow_inf=True)
    refuse(targets < 0, targets, "D", "a distortion cannot be negative")
    with np.errstate(all="ignore"):
        rates: Floats = np.maximum(rate(targets), 0.0) / scale
    return rates if targets.ndim else float(rates)
