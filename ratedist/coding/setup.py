"""What the user passed, checked and turned into a problem."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ratedist.geometry.distortion import Absolute, Distortion, Hamming
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.registry import as_distortion
from ratedist.solvers.fixed import METHODS, FixedProblem, check_size
from ratedist.solvers.problem import Code, Problem
from ratedist.sources.distribution import as_distribution
from ratedist.sources.points import Source
from ratedist.support.arguments import (
    as_choice,
    as_count,
    as_floats,
    as_number,
    as_points,
    as_weights,
    refuse,
)
from ratedist.support.arrays import Floats, Integers
from ratedist.support.errors import ConvergenceWarning
from ratedist.support.units import nats_per

if TYPE_CHECKING:
    from ratedist.sources.distribution import Distribution

_FIXED_TOL = 1e-9
_FREE_TOL = 1e-6
_SAME_RATE = 3e-8


@dataclass(frozen=True, eq=False)
class Setting:
    """The checked input of `solve` or `curve`."""

    source: "Source | Distribution"
    measure: Distortion | Floats  # a matrix has a row for each source point
    letters: Floats | None  # (m, d); None if the points are free, or a matrix's bare columns
    method: str
    tol: float  # in ``unit``
    max_iter: int | None
    unit: str
    n_atoms: int | None

    @property
    def is_fixed(self) -> bool:
        """Whether the reproduction alphabet is fixed."""
        return self.letters is not None or isinstance(self.measure, np.ndarray)

    @cached_property
    def problem(self) -> Problem:
        """The problem that solves this setting. Each kind's code loads only when it is needed."""
        source, measure = self.source, self.measure
        options: dict[str, Any] = {"tol": self.tol * nats_per(self.unit), "max_iter": self.max_iter}
        if not isinstance(source, Source):
            from ratedist.solvers.continuous import distribution_problem

            assert isinstance(measure, Distortion)
            return distribution_problem(
                source, measure, letters=self.letters, method=self.method, **options
            )
        if self.is_fixed:
            p, matrix = self._table(source)
            return FixedProblem(p, matrix, letters=self.letters, method=self.method, **options)
        from ratedist.solvers.free import FreeProblem

        assert isinstance(measure, Divergence)
        if self.method != "auto":
            from ratedist.solvers.reweighted import ReweightedProblem

            placing = FreeProblem(source.rows, source.weights, measure, tol=options["tol"])
            return ReweightedProblem(placing, self.method, self.max_iter)
        free = FreeProblem(source.rows, source.weights, measure, **options)
        if self.n_atoms is None:
            return free
        from ratedist.solvers.limited import LimitedProblem

        return LimitedProblem(free, self.n_atoms)

    @cached_property
    def locator(self) -> Problem:
        """The problem for searches over slopes, which are too many solves for a slow method."""
        if self.method == "auto":
            return self.problem
        return replace(self, method="auto", max_iter=None).problem

    def rerun(self, located: Code) -> Code:
        """The chosen method's answer at a point that `locator` found."""
        if self.method == "auto":
            return located
        code = self.problem.solve(located.beta)
        if code.converged and abs(code.rate - located.rate) > _SAME_RATE:
            # On a straight segment a slope does not pick the point, but its bounds hold for all.
            return replace(located, n_iter=code.n_iter, history=code.history)
        return code

    def channel(self, code: Code) -> Floats:
        """The code's channel, with a row for each source point as it was given."""
        channel = self.problem.channel(code)
        if isinstance(self.source, Source) and len(channel) < len(self.source):
            return channel[distinct_rows(self.source.rows)[1]]
        return channel

    def _table(self, source: Source) -> tuple[Floats, Floats]:
        """Weights and distortion matrix, in which repeated samples share one row."""
        if isinstance(self.measure, np.ndarray):
            return source.weights, self.measure
        assert self.letters is not None
        first, index = distinct_rows(source.rows)
        check_size(len(first), len(self.letters))
        p = np.bincount(index, source.weights)
        matrix = self.measure.matrix(source.rows[first], self.letters)
        _require_finite_rows(source.weights, np.isfinite(matrix).any(axis=1)[index])
        return p, matrix


def pose(
    source: object,
    distortion: object,
    *,
    reproduction: ArrayLike | None = None,
    method: str = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    unit: str = "bits",
    n_atoms: int | None = None,
) -> Setting:
    """Check the arguments that `solve` and `curve` share."""
    nats_per(unit)
    as_choice(method, "method", METHODS)
    measure = _as_measure(distortion)
    checked = _as_source(source, measure)
    if isinstance(measure, np.ndarray):
        letters = _column_points(checked, measure, reproduction)
    else:
        letters = _alphabet(checked, measure, reproduction)
    is_free = letters is None and isinstance(measure, Distortion)
    if n_atoms is not None:
        n_atoms = as_count(n_atoms, "n_atoms")
        if not (is_free and isinstance(checked, Source) and method == "auto"):
            raise ValueError(
                "n_atoms needs an rd.Source, a Bregman divergence, free reproduction points and "
                "method='auto'"
            )
    if tol is None:
        tol = _FREE_TOL if is_free else _FIXED_TOL
    if max_iter is not None:
        max_iter = as_count(max_iter, "max_iter")
    tol = as_number(tol, "tol", positive=True)
    return Setting(checked, measure, letters, method, tol, max_iter, unit, n_atoms)


def distinct_rows(rows: Floats) -> tuple[Integers, Integers]:
    """Where each distinct row first appears, in order, and which of them each row is."""
    keys = rows[:, 0] if rows.shape[1] == 1 else rows
    _, first, index = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    order = np.argsort(first)
    return first[order], np.argsort(order)[index.ravel()]


def warn_if_stopped(codes: Sequence[Code], tol: float, unit: str) -> None:
    """Warn the caller of a public function about codes that ran out of iterations."""
    scale = nats_per(unit)
    gaps = [code.gap / scale for code in codes if code.status(tol * scale) == "stopped"]
    if gaps:
        where = f" at {len(gaps)} of {len(codes)} slopes" if len(codes) > 1 else ""
        warnings.warn(
            f"out of iterations{where} with a gap of up to {max(gaps):.3g} {unit}, above "
            f"tol={tol:g}: raise max_iter or tol",
            ConvergenceWarning,
            stacklevel=3,
        )


def _as_measure(distortion: object) -> Distortion | Floats:
    if not (isinstance(distortion, list | tuple) or hasattr(distortion, "__array__")):
        return as_distortion(distortion)
    matrix = as_floats(distortion, "distortion", allow_inf=True)
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(
            "distortion must be a matrix with a row for each source letter and a column for each "
            f"reproduction letter, not an array of shape {matrix.shape}"
        )
    refuse(matrix == -math.inf, matrix, "distortion", "only +inf may mark a forbidden pair")
    return matrix


def _as_source(source: object, measure: Distortion | Floats) -> "Source | Distribution":
    if isinstance(source, Source):
        return source
    distribution = as_distribution(source)
    if distribution is not None:
        return distribution
    values = as_floats(source, "source")
    if isinstance(measure, np.ndarray | Hamming):
        weights = as_weights(values, "source (a pmf; for samples use rd.Source)")
        return Source(np.arange(len(weights)), weights)
    if values.ndim == 1:
        raise ValueError(
            f"source is a bare 1-D array, which with {measure.name!r} could be samples or a pmf: "
            "write rd.Source(samples), or rd.Source(points, weights=pmf)"
        )
    as_points(values, "source")
    return Source(source)  # type: ignore[arg-type]  # as given, for a DataFrame's names


def _column_points(
    source: "Source | Distribution", matrix: Floats, reproduction: ArrayLike | None
) -> Floats | None:
    """Check a matrix against its source; ``reproduction`` only says what its columns stand for."""
    if not isinstance(source, Source):
        raise TypeError(
            "a distortion matrix needs a pmf or an rd.Source, not a distribution: pass the "
            "probabilities, or a callable distortion with reproduction="
        )
    if len(matrix) != len(source):
        raise ValueError(
            f"distortion has shape {matrix.shape}, but source has {len(source)} letters: give one "
            "row for each source letter and one column for each reproduction letter"
        )
    _require_finite_rows(source.weights, np.isfinite(matrix).any(axis=1))
    if reproduction is None:
        return None
    letters = as_points(reproduction, "reproduction")
    if len(letters) != matrix.shape[1]:
        raise ValueError(
            f"reproduction has {len(letters)} points, but distortion has {matrix.shape[1]} columns"
        )
    return letters


def _alphabet(
    source: "Source | Distribution", measure: Distortion, reproduction: ArrayLike | None
) -> Floats | None:
    """The fixed reproduction points, or None where they are free."""
    if isinstance(source, Source):
        measure.check(source.rows, "source")
    if reproduction is not None:
        letters = as_points(reproduction, "reproduction")
        if letters.shape[1] != source.dimension:
            raise ValueError(
                f"reproduction has {letters.shape[1]}-D points, but source has {source.dimension}-D"
                f" points: give it shape (m, {source.dimension})"
            )
        measure.check(letters, "reproduction")
        return letters
    if isinstance(measure, Divergence):
        return None
    if not (
        isinstance(measure, Hamming) or (isinstance(measure, Absolute) and source.dimension == 1)
    ):
        raise ValueError(
            f"distortion {measure.name!r} on {source.dimension}-D points needs reproduction=, the "
            "points to reproduce with: only a Bregman divergence finds its own"
        )
    return source.rows[distinct_rows(source.rows)[0]] if isinstance(source, Source) else None


def _require_finite_rows(weights: Floats, has_finite_entry: ArrayLike) -> None:
    stranded = np.flatnonzero((weights > 0) & np.logical_not(has_finite_entry))
    if len(stranded):
        raise ValueError(
            f"distortion is infinite in all of row {stranded[0]}, so no code has finite "
            "distortion: add a reproduction letter that can stand for this source letter"
        )
