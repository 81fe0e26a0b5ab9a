"""What the estimators share: input checks, seeded restarts and their warning."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn import exceptions
from sklearn.utils.validation import check_is_fitted, validate_data

from ratedist.support import errors
from ratedist.support.arguments import as_count, as_floats, as_weights
from ratedist.support.arrays import Floats
from ratedist.support.parallel import parallel_stream
from ratedist.support.progress import track

Fit = TypeVar("Fit")


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """Caught by a filter for either this package's warning or scikit-learn's."""


def warn(message: str, stacklevel: int = 3) -> None:
    """Issue the warning at the line that called the estimator's method."""
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


def checked_data(estimator: Any, X: Any, *, reset: bool, keep_float32: bool = False) -> Any:
    """``X`` as a finite C-ordered array or a CSR array. It may share the caller's memory.

    ``reset`` records the columns, as in ``fit``; otherwise the estimator must be fitted and the
    columns must be those recorded.
    """
    if not reset:
        check_is_fitted(estimator)
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries; remove or fill them")
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32] if keep_float32 else np.float64,
        order="C",
        ensure_all_finite=False,  # the check below names the row
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        refuse_entries(X, ~np.isfinite(X.data), "values must be finite")
    elif not _has_finite_square(X):
        as_floats(X, "X")
    return X


def _has_finite_square(X: Floats) -> bool:
    """One quick pass that rules out NaN and infinity."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(X.ravel() @ X.ravel()))


def refuse_entries(X: Any, bad: Any, reason: str) -> None:
    """Raise a ValueError for the first stored entry of the CSR array ``X`` where ``bad`` holds."""
    if bad.any():
        row = int(np.searchsorted(X.indptr, np.argmax(bad), side="right")) - 1
        column, value = X.indices[np.argmax(bad)], X.data[np.argmax(bad)]
        shown = "NaN" if np.isnan(value) else f"{value:.12g}"
        raise ValueError(f"X[{row}, {column}] is {shown}: {reason}")


def checked_weights(sample_weight: Any, n_samples: int) -> Floats:
    """A weight for each row, not normalised. One number is given to every row."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = as_floats(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    return as_weights(weights, "sample_weight", n_samples)


def checked_size(value: object, name: str, n_samples: int) -> int:
    """A number of clusters or components, which cannot exceed the number of rows."""
    size = as_count(value, name)
    if size > n_samples:
        raise ValueError(f"{name}={size} is more than n_samples={n_samples}: ask for fewer")
    return size


def generator(random_state: object) -> np.random.Generator:
    """The stream for ``random_state``. None is a fixed seed: same input, same output."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    seed = 0 if random_state is None else as_count(random_state, "random_state", minimum=0)
    return np.random.default_rng(seed)


def best_of(
    run: Callable[[np.random.Generator], Fit],
    loss: Callable[[Fit], float],
    *,
    n_init: object,
    random_state: object,
    n_jobs: int | None,
) -> Fit:
    """The first fit of least loss among ``n_init`` runs.

    Each run has its own stream, so the result does not depend on ``n_jobs``.
    """
    seeds = generator(random_state).integers(2**63, size=as_count(n_init, "n_init"))
    fits = parallel_stream(run, map(np.random.default_rng, seeds), n_jobs)

    def better(kept: Fit, fit: Fit) -> Fit:
        # Runs that reach one answer under different labels differ by rounding alone.
        old, new = loss(kept), loss(fit)
        return fit if new < old and not math.isclose(new, old, rel_tol=1e-12) else kept

    return functools.reduce(better, track(fits, "starts", total=len(seeds)))
