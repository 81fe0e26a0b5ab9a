"""Clustered data in each divergence's domain, and Lloyd's iteration as a textbook gives it."""

import numpy as np

import ratedist as rd

MIXED = rd.Product([("squared", 0), ("i-divergence", 1), ("itakura-saito", 2), ("logistic", 3)])


def unit(Z):
    return 1 / (1 + np.exp(-Z))


INTO_DOMAIN = {
    "squared": lambda Z: Z,
    "i-divergence": np.exp,
    "kl": lambda Z: np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True),
    "logistic": unit,
    "itakura-saito": lambda Z: np.exp(3 * Z),
    "hellinger": lambda Z: 2 * unit(Z) - 1,
    "exponential": lambda Z: Z,
    "inverse": np.exp,
    "geometric": np.exp,
    rd.QuasiNorm(0.5): np.exp,
    rd.PNorm(3): lambda Z: Z,
    rd.Mahalanobis(np.eye(4) + 0.5): lambda Z: Z,
    MIXED: unit,
}


def blobs(n=300, d=4, k=5, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return spread * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


def textbook_lloyd(X, weights, divergence, centres, n_iter):
    """The centres, the labels, and the objective after each iteration."""
    measure, history = rd.divergence(divergence), []
    labels = measure(X[:, None], centres).argmin(axis=1)
    for _ in range(n_iter):
        cells = [labels == j for j in range(len(centres))]
        centres = np.array([np.average(X[cell], 0, weights[cell]) for cell in cells])
        distortions = measure(X[:, None], centres)
        labels = distortions.argmin(axis=1)
        history.append(weights @ distortions.min(axis=1))
    return centres, labels, history
