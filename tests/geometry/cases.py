"""Each generator written a second time, in high precision, and seeded points of its domain."""

import mpmath as mp
import numpy as np

import ratedist as rd


def xlogx(x):
    return x * mp.log(x) if x else mp.mpf(0)


# name: divergence, φ, φ′, points of the domain from ordinary to extreme
SCALAR = {
    "squared": ("squared", lambda x: x**2, lambda x: 2 * x, [-3, 0.7, 1e9]),
    "half-squared": ("half-squared", lambda x: x**2 / 2, lambda x: x, [-3, 0.7, 1e9]),
    "i-divergence": ("i-divergence", lambda x: xlogx(x) - x, mp.log, [0.3, 1, 1e9, 1e-200]),
    "logistic": (
        "logistic",
        lambda x: xlogx(x) + xlogx(1 - x),
        lambda x: mp.log(x / (1 - x)),
        [0.3, 0.5, 1e-30, 1 - 1e-9],
    ),
    "itakura-saito": ("itakura-saito", lambda x: -mp.log(x), lambda x: -1 / x, [0.3, 1e9, 1e-99]),
    "hellinger": (
        "hellinger",
        lambda x: -mp.sqrt(1 - x * x),
        lambda x: x / mp.sqrt(1 - x * x),
        [0.3, -0.8, 1e-20, 1 - 1e-9],
    ),
    "quasi-norm": (
        rd.QuasiNorm(0.25),
        lambda x: -(x**0.25),
        lambda x: -(x**-0.75) / 4,
        [0.3, 1e9, 1e-50],
    ),
    "norm-1.5": (
        rd.PNorm(1.5),
        lambda x: abs(x) ** 1.5,
        lambda x: 1.5 * mp.sign(x) * abs(x) ** 0.5,
        [0.3, -2, 1e9],
    ),
    "norm-3": (rd.PNorm(3), lambda x: abs(x) ** 3, lambda x: 3 * x * abs(x), [0.3, -2, 1e9]),
    "exponential": ("exponential", mp.exp, mp.exp, [0.3, -40, 300, 1e-20]),
    "inverse": ("inverse", lambda x: 1 / x, lambda x: -1 / x**2, [0.3, 1e9, 1e-30]),
    "geometric": (
        "geometric",
        lambda x: xlogx(x) - xlogx(1 + x),
        lambda x: mp.log(x / (1 + x)),
        [0.3, 7, 1e9, 1e-30],
    ),
}


def quartic(x):
    return (x @ x) ** 2 + x @ x


def quartic_gradient(x):
    return (4 * (x @ x) + 2) * x


# All of these take three columns.
DIVERGENCES = {name: rd.divergence(case[0]) for name, case in SCALAR.items()} | {
    "kl": rd.divergence("kl"),
    "mahalanobis": rd.Mahalanobis([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]]),
    "scaled": 2.5 * rd.divergence("itakura-saito"),
    "product": rd.Product([(3 * rd.divergence("squared"), 0), ("logistic", slice(1, None))]),
    "own-sum": rd.Bregman(np.cosh, np.sinh),
    "own-vector": rd.Bregman(quartic, quartic_gradient),
}


def inside(n, seed=0):
    """Points of the open simplex, which lies in every one of the domains."""
    return np.random.default_rng(seed).dirichlet([3, 3, 3], n)
