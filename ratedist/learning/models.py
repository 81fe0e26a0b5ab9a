"""From a family and a table to the model that the mixture fitter takes."""

import math
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from ratedist.geometry.counts import Counts
from ratedist.geometry.families import Gaussian
from ratedist.geometry.family import Family, Observations, Shaped
from ratedist.learning.estimator import require_finite
from ratedist.learning.observations import informative, observe
from ratedist.solvers.mixture.cells import FittedShape, bregman
from ratedist.solvers.mixture.covariances import COVARIANCE_TYPES, MATRIX_TYPES, gaussians
from ratedist.solvers.mixture.model import Model
from ratedist.support.arguments import as_choice, as_number, limit_size, normalised, refuse
from ratedist.support.arrays import Floats

MAX_ENTRIES = 2**25  # of means_ or covariances_; acceleration holds about ten copies


def model_of(
    X: Any,
    weights: Floats,
    family: Family,
    known: Floats | None,
    *,
    k: int,
    covariance_type: str,
    smoothing: float,
) -> tuple[Model, Observations, float]:
    """The model of the informative rows, all the observations, and those rows' share of the weight.

    The mean log-likelihood is the mean of ``log_base``, less that share of the model's objective.
    """
    fits_covariances = family == Gaussian() and known is None
    kind = as_choice(covariance_type, "covariance_type", COVARIANCE_TYPES)
    if kind != "common" and not fits_covariances:
        raise ValueError(
            f"covariance_type={kind!r} goes with the family 'gaussian', with no variance given"
        )
    if as_number(smoothing, "smoothing") and not isinstance(family, Counts):
        raise ValueError(f"smoothing adds pseudo-counts, and {family.name} is not for counts")
    if smoothing and has_free_shape(family):
        raise ValueError("smoothing needs a given shape: use NegativeBinomial(shape)")
    d = X.shape[1]
    limit_size((k, d), "means_", "lower n_components or drop rare columns", MAX_ENTRIES)
    if kind in MATRIX_TYPES:
        limit_size((k, d, d), "covariances_", "use covariance_type='diag'", MAX_ENTRIES)

    if fits_covariances:
        seen = gaussian_rows(X, kind)
        points, shares, _, share = _informative_rows(seen, weights)
        return gaussians(points, shares, kind), seen, share
    if has_free_shape(family):
        fixed = replace(family, shape=1.0)
        seen = observe(fixed, X)._replace(log_base=np.zeros(X.shape[0]))
        points, shares, _, share = _informative_rows(seen, weights)
        return FittedShape(bregman(points, shares, fixed.divergence, 1.0), family), seen, share
    seen = observe(family, X, known)
    points, shares, scales, share = _informative_rows(seen, weights)
    imagined = smoothing and smoothing / family.divergence.domain.centre(d)[0]  # observations
    prior = imagined / (seen.beta * share * total_weight(weights))
    return bregman(points, shares, family.divergence, seen.beta, scales, prior), seen, share


def gaussian_rows(X: Any, covariance_type: str) -> Observations:
    """``X``, checked for a Gaussian whose covariances are fitted."""
    if not isinstance(X, np.ndarray):
        observe(Gaussian(1.0), X)  # which refuses a sparse table
    if not math.isfinite(np.vdot(X, X)):
        require_finite(X, allow_nan=True)
        Gaussian.divergence.check(np.nan_to_num(X), "X")
        reason = "a cell may be missing only where columns are independent, as with 'diag'"
        refuse(np.isnan(X) & (covariance_type in MATRIX_TYPES), X, "X", reason)
    return Observations(X, 1.0, None, np.zeros(len(X)))


def has_free_shape(family: object) -> TypeGuard[Shaped]:
    return isinstance(family, Shaped) and family.shape is None


def total_weight(weights: Floats) -> float:
    """The sum, which overflows without a warning."""
    largest = float(weights.max())
    return largest * float((weights / largest).sum())


def _informative_rows(
    seen: Observations, weights: Floats
) -> tuple[Any, Floats, Floats | None, float]:
    """Their points, normalised weights, scales and share. On a line, repeats become one point."""
    points, scales, used = seen.points, seen.scales, informative(seen, weights)
    dense = isinstance(points, np.ndarray)
    if dense and math.isnan(np.vdot(points, points)):
        missing = np.isnan(points)
        used &= ~missing.all(axis=1)
        if (empty := missing[used].all(axis=0)).any():
            raise ValueError(f"column {empty.argmax()} of X is all NaN: drop it")
    shares, share = normalised(weights), 1.0
    if not used.all():
        points, scales = points[used], None if scales is None else scales[used]
        shares, share = normalised(weights[used]), float(shares[used].sum())
    if dense and scales is None and points.shape[1] == 1:
        values, index = np.unique(points[:, 0], return_inverse=True)
        points, shares = values[:, None], np.bincount(index, shares).astype(np.float64)
    return points, shares, scales, share
