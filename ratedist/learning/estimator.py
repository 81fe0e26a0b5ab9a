"""What the estimators share: input checks, seeded restarts and their warning."""

import functools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn import exceptions
from sklearn.utils.validation import check_is_fitted, validate_data

from ratedist.geometry.remainders import quiet
from ratedist.sources.points import Source
from ratedist.support import errors
from ratedist.support.arguments import as_count, as_floats, as_weights, limit_size
from ratedist.support.arrays import Floats
from ratedist.support.labels import columns_of, require_same_order
from ratedist.support.progress import track

_MAX_STARTS = 10**5

Fit = TypeVar("Fit")
Method = TypeVar("Method", bound=Callable[..., Any])


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """Caught by a filter for either this package's warning or scikit-learn's."""


def warn(message: str, stacklevel: int = 3) -> None:
    """Issue the warning at the line that called the estimator's method."""
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


def all_or_nothing(fit: Method) -> Method:
    """Let a ``fit`` that fails, or is interrupted, leave its estimator as it was."""

    @functools.wraps(fit)
    def guarded(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return fit(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast("Method", guarded)


def checked_data(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    keep_float32: bool = False,
    allow_nan: bool = False,
    check_values: bool = True,
    **per_row: object,
) -> Any:
    """``X`` as a finite C-ordered array or CSR array. It may share the caller's memory.

    ``reset`` records the columns, as in ``fit``; otherwise the estimator must be fitted and the
    columns must be those recorded. ``per_row`` takes every other argument that has an entry for
    each row, such as ``sample_weight``: its labels must be in the order of those of ``X``.
    ``allow_nan`` lets the missing cells of a dense table through. Without ``check_values``, the
    caller must call `require_finite`, which it may be able to spare.
    """
    if isinstance(X, Source):
        raise TypeError("X must be a table, not a Source: pass its rows, with sample_weight=")
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries; remove or fill them")
    require_same_order(X=X, **per_row)
    if not reset:
        check_is_fitted(estimator)
    table = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32] if keep_float32 else [np.float64],
        order="C",
        ensure_all_finite=False,  # ours names the row
    )
    # scikit-learn compares the names of columns only if all of them are text.
    if reset:
        estimator._columns = columns_of(X)
    else:
        require_same_order(fit=getattr(estimator, "_columns", None), X=columns_of(X))
    if sparse.issparse(table):
        tidy = table.has_canonical_format and (table.data != 0).all()
        table = sparse.csr_array(table, copy=not tidy)
        if not tidy:
            table.sum_duplicates()
            table.eliminate_zeros()
    if check_values:
        require_finite(table, allow_nan)
    return table


@quiet
def require_finite(X: Any, allow_nan: bool = False) -> None:
    """Raise a ValueError for the first entry that is not finite."""
    values = X.ravel() if isinstance(X, np.ndarray) else X.data
    if math.isfinite(values @ values):  # the quickest pass
        return
    if sparse.issparse(X):
        refuse_entries(X, ~np.isfinite(values), "values must be finite")
    else:
        as_floats(np.where(np.isnan(X), 0.0, X) if allow_nan else X, "X")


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


def streams(n_init: object, random_state: object) -> list[np.random.Generator]:
    """A stream for each start, so that the result does not depend on where the starts run."""
    count = as_count(n_init, "n_init")
    limit_size((count,), "the list of starts", "lower n_init", _MAX_STARTS)
    seeds = generator(random_state).integers(2**63, size=count)
    return [np.random.default_rng(seed) for seed in seeds]


def best_of(fits: Iterable[Fit], loss: Callable[[Fit], float], n_starts: int) -> Fit:
    """The first fit of least loss."""

    def better(kept: Fit, fit: Fit) -> Fit:
        # Runs that reach one answer under different labels differ by rounding alone.
        old, new = loss(kept), loss(fit)
        return fit if new < old and not math.isclose(new, old, rel_tol=1e-12) else kept

    return functools.reduce(better, track(fits, "starts", total=n_starts))
