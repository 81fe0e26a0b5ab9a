"""Data as a family sees it, and what a given mixture says about each observation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ratedist.geometry.counts import Counts
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.family import Family, Observations
from ratedist.solvers.cloud import Cloud
from ratedist.support.arguments import normalised
from ratedist.support.arrays import Booleans, Floats

_BLOCK = 2**20  # entries of a sparse table that are dense at any one time
_INWARD = 1e-9


def observe(family: Family, X: Any) -> Observations:
    """``family.observe`` for the rows of a dense or CSR table, which stays sparse."""
    if not sparse.issparse(X):
        return family.observe(X, "X")
    if not isinstance(family, Counts):
        raise TypeError("sparse X needs a family of counts, such as 'multinomial': use X.toarray()")
    length, parts = max(1, _BLOCK // X.shape[1]), []
    for start in range(0, X.shape[0], length):
        seen = family.observe(X[start : start + length].toarray(), f"X[{start}:]" if start else "X")
        parts.append(seen._replace(points=sparse.csr_array(seen.points)))
    points, betas, scales, logs = zip(*parts, strict=True)
    joined = None if scales[0] is None else np.concatenate(scales)
    return Observations(sparse.vstack(points, format="csr"), betas[0], joined, np.concatenate(logs))


def informative(seen: Observations, weights: Floats) -> Booleans:
    """The observations that bear on the fit: those with a weight, and with some trials."""
    used = weights > 0 if seen.scales is None else (weights > 0) & (seen.scales > 0)
    if not used.any():
        raise ValueError("no observation has both a weight and any trials or exposure")
    return used


def cloud_of(seen: Observations, weights: Floats, divergence: Divergence) -> Cloud:
    """The informative observations. On a line, repeated values become one point."""
    used = informative(seen, weights)
    points, shares = seen.points if used.all() else seen.points[used], normalised(weights[used])
    if seen.scales is not None:
        return Cloud(points, shares, divergence, seen.scales[used])
    if points.shape[1] == 1 and not sparse.issparse(points):
        values, index = np.unique(points[:, 0], return_inverse=True)
        points, shares = values[:, None], np.asarray(np.bincount(index, shares), dtype=np.float64)
    return Cloud(points, shares, divergence)


def posteriors(
    seen: Observations, divergence: Divergence, weights: Floats, atoms: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Block by block: the posterior, of shape (rows, k), and the log-density of each row.

    A row that every atom rules out has density 0, and its posterior is the limit as the atoms
    move in from the domain's edge.
    """
    inward = atoms + _INWARD * (divergence.domain.centre(atoms.shape[1]) - atoms)
    length = max(256, 4 * _BLOCK // len(atoms))
    for start in range(0, len(seen.log_base), length):
        rows = slice(start, start + length)
        points = seen.points[rows]
        scales = np.ones(points.shape[0]) if seen.scales is None else seen.scales[rows]
        posterior, log_z = _assign(points, seen.beta, scales, divergence, weights, atoms)
        lost = np.isneginf(log_z)
        if lost.any():
            posterior[lost] = _assign(
                points[lost], seen.beta, scales[lost], divergence, weights, inward
            )[0]
        posterior[scales == 0], log_z[scales == 0] = weights, 0.0
        yield posterior, log_z + seen.log_base[rows]


def _assign(
    points: Any, beta: float, scales: Floats, divergence: Divergence, weights: Floats, atoms: Floats
) -> tuple[Floats, Floats]:
    n = points.shape[0]
    cloud = Cloud(points, np.full(n, 1 / n), divergence, np.where(scales > 0, scales, 1.0))
    _, blocks, logs = zip(*cloud.posteriors(beta, weights, atoms), strict=True)
    return np.hstack(blocks).T, np.concatenate(logs)
