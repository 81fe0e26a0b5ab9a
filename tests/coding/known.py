"""Sources whose curves are known in closed form, in nats."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr

import ratedist as rd

INF = math.inf
LOG2 = math.log(2)


def h(p):
    return entr(p) + entr(1 - p)


def erokhin(D, p=(0.5, 0.25, 0.15, 0.1)):
    for k in range(len(p), 1, -1):
        level = (D - 1 + sum(p[:k])) / (k - 1)
        if level <= p[k - 1]:
            return entr(p[:k]).sum() - entr(1 - D) - (k - 1) * entr(level)
    return 0.0


def erasure(D):
    return h(0.3) - D * (LOG2 if D <= 0.6 else h(0.3 / D))


BERGER_SLOPE = brentq(lambda b: 1 + math.exp(-b) - 2 * math.exp(-0.3 * b), 1, 3, xtol=1e-15)


def berger_two_letters(beta):
    """(D, R) where only the first and last columns are used: c = 1 is linear in 1/Z."""
    p, d = np.array([0.4, 0.6]), np.array([[1, 0.3], [0, 0.3]])
    kernel = np.exp(-beta * d)
    z = p / np.linalg.solve(kernel.T, np.ones(2))
    D = p @ ((kernel * d) @ np.linalg.solve(kernel, z) / z)
    return D, -p @ np.log(z) - beta * D


BERGER_CORNERS = (1 / (1 + math.exp(BERGER_SLOPE)), berger_two_letters(BERGER_SLOPE)[0])


def berger(D):
    if BERGER_CORNERS[0] >= D:
        return h(0.4) - h(D)
    if BERGER_CORNERS[1] >= D:
        return h(0.4) - BERGER_SLOPE * D - math.log1p(math.exp(-BERGER_SLOPE))
    beta = brentq(lambda b: berger_two_letters(b)[0] - D, 0.5, BERGER_SLOPE, xtol=1e-15)
    return berger_two_letters(beta)[1]


def bernoulli_half_squared(D):
    """The atoms are a and 1 − a, with D = a(1 − a)/2."""
    return h(0.1) - h(4 * D / (1 + math.sqrt(1 - 8 * D)))


@dataclass
class Known:
    source: object
    distortion: object
    rate: Callable[[float], float]
    targets: tuple
    ends: tuple  # D_min and D_max


FIXED = {
    "bernoulli": Known(
        [0.7, 0.3], "hamming", lambda D: h(0.3) - h(D), (0.01, 0.05, 0.1, 0.2, 0.29), (0, 0.3)
    ),
    "erokhin": Known(
        [0.5, 0.25, 0.15, 0.1], "hamming", erokhin, (0.05, 0.2, 0.35, 0.38, 0.45, 0.49), (0, 0.5)
    ),
    "erasure": Known(
        [0.7, 0.3], [[0, INF, 1], [INF, 0, 1]], erasure, (0.1, 0.3, 0.5, 0.7, 0.9), (0, 1)
    ),
    "fair erasure": Known(
        [1, 1], [[0, INF, 1], [INF, 0, 1]], lambda D: (1 - D) * LOG2, (0.25, 0.3, 0.75), (0, 1)
    ),
    "berger": Known(
        [0.4, 0.6],
        [[1, 0, 0.3], [0, 1, 0.3]],
        berger,
        (0.05, 0.1, 0.15, 0.2, 0.25, 0.27, 0.29),
        (0, 0.3),
    ),
    "one-sided": Known(
        [1, 1], [[0, INF], [1, 0]], lambda D: h(0.5 + D) - h(2 * D) / 2, (0.1, 0.25), (0, 0.5)
    ),
}
FREE = {
    "half-squared": Known(
        rd.Source([0, 1], [0.9, 0.1]),
        "half-squared",
        bernoulli_half_squared,
        (2.3e-5, 0.002, 0.01, 0.033),
        (0, 0.045),
    ),
    "logistic": Known(
        rd.Source([0, 1], [0.7, 0.3]),
        "logistic",
        lambda D: h(0.3) - D,
        (0.1, 0.3, 0.5),
        (0, h(0.3)),
    ),
}
KNOWN = FIXED | FREE


def achieved(solution, matrix):
    """The distortion and the rate, in nats, recomputed from a solution's channel."""
    joint = solution.source.weights[:, None] * solution.channel
    rate = entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()
    return (joint * np.where(joint > 0, matrix, 0)).sum(), rate


def certificate(p, matrix, beta, marginal):
    """log max c, in nats."""
    matrix = np.asarray(matrix, float)
    kernel = np.exp(-beta * (matrix - matrix.min(axis=1, keepdims=True)))
    return math.log(((p / (kernel @ marginal)) @ kernel).max())
