"""What the user passed, checked and turned into a problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ratedist.certificate.code import Code
from ratedist.coding.inputs import (
    alphabet,
    as_measure,
    as_source,
    chosen_letters,
    column_points,
    distinct_rows,
    in_matrix_order,
    letter_names,
    require_finite_rows,
    require_matrix_order,
)
from ratedist.coding.targets import at_distortion, at_rate
from ratedist.core.channels import MAX_ENTRIES
from ratedist.core.tilted import resolved, tilts, variance
from ratedist.geometry.distortion import Absolute, Distortion, Hamming
from ratedist.geometry.divergence import Divergence
from ratedist.solvers.fixed.problem import METHODS, FixedProblem, check_size
from ratedist.solvers.problem import Problem
from ratedist.sources.composite import Composite
from ratedist.sources.distribution import Distribution
from ratedist.sources.points import Source
from ratedist.support.arguments import as_choice, as_count, as_number, limit_size
from ratedist.support.arrays import Floats, blocks
from ratedist.support.labels import columns_of, names_of, require_same_order, rows_of
from ratedist.support.units import nats_per

LIMITS = "constraints or perception"

_FIXED_TOL = 1e-9
_FREE_TOL = 1e-6
_SAME_RATE = 3e-8
_BLOCK = 1 << 18
_LONG_LINE = 512  # points, past which absolute error is solved without its matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class ProblemSpec:
    """The checked input of `solve` or `curve`."""

    source: Source | Distribution
    measure: Distortion | Floats  # a matrix has a row for each source point
    letters: Floats | None  # (m, d); None if the points are free, or a matrix's bare columns
    method: str
    tol: float  # in ``unit``
    max_iter: int | None
    unit: str
    n_atoms: int | None
    effort: float  # scales the work that a proof with free points may take
    source_labels: tuple[str, ...] | None
    reproduction_labels: tuple[str, ...] | None

    @property
    def is_fixed(self) -> bool:
        """Whether the reproduction alphabet is fixed."""
        return self.letters is not None or isinstance(self.measure, np.ndarray)

    @property
    def is_plain(self) -> bool:
        """Whether the source is points or a distribution, with no further limits."""
        return True

    @property
    def description(self) -> str:
        """What was read, such as "1,000 samples"."""
        return getattr(self.source, "description", None) or repr(self.source)

    @property
    def points(self) -> Source:
        """The source, where it is known to be finite."""
        assert isinstance(self.source, Source)
        return self.source

    @cached_property
    def matrix(self) -> Floats:
        """The distortions between a finite source and a fixed alphabet."""
        if isinstance(self.measure, np.ndarray):
            return self.measure
        assert self.letters is not None
        shape = len(self.points), len(self.letters)
        limit_size(shape, "the distortion matrix", "bin the source", MAX_ENTRIES)
        matrix = self.measure.matrix(self.points.rows, self.letters)
        require_finite_rows(self.points.weights, np.isfinite(matrix).any(axis=1))
        return matrix

    @cached_property
    def problem(self) -> Problem:
        """The problem that solves this spec. Each kind's code loads only when it is needed."""
        self.require_whole()
        tol = self.tol * nats_per(self.unit)
        if isinstance(self.source, Source):
            return (self._fixed if self.is_fixed else self._free)(self.source, tol)
        from ratedist.solvers.quadrature.choice import distribution_problem

        assert isinstance(self.measure, Distortion)
        return distribution_problem(
            self.source,
            self.measure,
            letters=self.letters,
            method=self.method,
            tol=tol,
            max_iter=self.max_iter,
            effort=self.effort,
        )

    @cached_property
    def locator(self) -> Problem:
        """The problem for searches over slopes, which are too many solves for a slow method."""
        if self.method == "auto":
            return self.problem
        return replace(self, method="auto", max_iter=None).problem

    def reach(
        self, target: str, value: float, known: Sequence[Code] = (), progress: bool | None = None
    ) -> Code:
        """`locator`'s code for the target ``"D"``, or ``"R"`` in `unit`."""
        known = known if self.locator is self.problem else ()
        if target == "D":
            return at_distortion(self.locator, value, known, progress=progress)
        return at_rate(self.locator, value * nats_per(self.unit), known, progress=progress)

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

    def tilted_information(self, code: Code) -> Floats:
        """j(x) in nats, for each row of the channel."""
        return code.rate + resolved(self.tilts(code))

    def tilts(self, code: Code) -> Floats:
        """j(x) less the rate, as the pairs of `core.tilted`."""
        source, measure = code.nodes or self.source, self.measure
        if not isinstance(source, Source):
            raise ValueError(f"at beta={code.beta:g} this code has no nodes to list values at")

        def distortions(rows: slice) -> Floats:
            if isinstance(measure, np.ndarray):
                return measure[rows]
            return measure.matrix(source.rows[rows], code.atoms)

        parts = map(distortions, blocks(len(source), _BLOCK // len(code.marginal)))
        return tilts(source.weights, parts, code.law, code.beta)

    def dispersion(self, code: Code) -> float:
        """The variance of the tilted information, in nats²."""
        if code.nodes and (exact := self.problem.exact_dispersion(code.beta)) is not None:
            return exact
        return variance(self.tilted_information(code), (code.nodes or self.points).weights)

    @property
    def has_normal_approximation(self) -> bool:
        """Whether a coding theorem gives the rate at a finite block length from the dispersion."""
        return True

    def multipliers(self, code: Code) -> Floats:
        """The Lagrange multiplier of each further limit."""
        return np.empty(0)

    def listed(self, code: Code) -> list[int] | None:
        """The reproduction points that a solution's table lists, if not all."""
        return None

    def parts_of(self, code: Code) -> "list[tuple[ProblemSpec, Code]]":
        """The problems that were solved side by side, each with its code."""
        return []

    def require_whole(self) -> None:
        """Raise a ValueError if this was loaded from a file that lacks the user's own code."""

    def require_plain(self, what: str) -> None:
        """Refuse ``what``, by name, unless the problem `is_plain`."""
        if not self.is_plain:
            name = self.source.name if isinstance(self.source, Composite) else LIMITS
            raise ValueError(f"{what} is not supported with {name}")

    def _fixed(self, source: Source, tol: float) -> Problem:
        """With a named distortion, repeated samples share one row of the matrix."""
        p, matrix, letters = source.weights, self.measure, self.letters
        if isinstance(matrix, Distortion):
            assert letters is not None
            first, index = distinct_rows(source.rows)
            p, rows = np.bincount(index, p).astype(float), source.rows[first]
            is_long_line = rows.shape[1] == 1 and len(rows) > _LONG_LINE and self.method == "auto"
            if isinstance(matrix, Absolute) and is_long_line and np.array_equal(rows, letters):
                from ratedist.solvers.absolute import AbsoluteProblem

                return AbsoluteProblem(letters, p, tol=tol, max_iter=self.max_iter)
            check_size(len(rows), len(letters))
            matrix = matrix.matrix(rows, letters)
            require_finite_rows(source.weights, np.isfinite(matrix.min(axis=1)[index]))
        return FixedProblem(
            p, matrix, letters=letters, method=self.method, tol=tol, max_iter=self.max_iter
        )

    def _free(self, source: Source, tol: float) -> Problem:
        from ratedist.solvers.free.problem import FreeProblem
        from ratedist.solvers.free.reweighted import ReweightedProblem
        from ratedist.solvers.mixture.problem import LimitedProblem

        assert isinstance(self.measure, Divergence)
        steps = self.max_iter if self.method == "auto" else None
        free = FreeProblem(
            source.rows, source.weights, self.measure, tol=tol, max_iter=steps, effort=self.effort
        )
        if self.method != "auto":
            return ReweightedProblem(free, self.method, self.max_iter)
        return free if self.n_atoms is None else LimitedProblem(free, self.n_atoms)


def check_inputs(
    source: object,
    distortion: object,
    *,
    reproduction: ArrayLike | None = None,
    method: str = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    unit: str = "bits",
    n_atoms: int | None = None,
    effort: float = 1.0,
) -> ProblemSpec:
    """Check a source of points or a distribution, its distortion, and the options of `solve`."""
    nats_per(unit)
    as_choice(method, "method", METHODS)
    measure = as_measure(distortion)
    checked = as_source(source, measure)
    if isinstance(measure, np.ndarray) and getattr(checked, "kind", None) == "categories":
        checked = in_matrix_order(checked, distortion)
    source_labels = letter_names(checked)
    if isinstance(measure, np.ndarray):
        require_matrix_order(checked, distortion)
        require_same_order(distortion=columns_of(distortion), reproduction=reproduction)
        letters = column_points(checked, measure, reproduction)
        source_labels = source_labels or names_of(rows_of(distortion))
        reproduction_labels = names_of(columns_of(distortion))
    elif source_labels and reproduction is not None:
        numbers = chosen_letters(source_labels, reproduction)
        letters = alphabet(checked, measure, numbers)
        reproduction_labels = tuple(source_labels[number] for number in numbers)
    else:
        letters = alphabet(checked, measure, reproduction)
        reproduction_labels = source_labels if letters is not None else None
    is_free = letters is None and not isinstance(measure, np.ndarray | Hamming)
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
    return ProblemSpec(
        source=checked,
        measure=measure,
        letters=letters,
        method=method,
        tol=as_number(tol, "tol", positive=True),
        max_iter=max_iter,
        unit=unit,
        n_atoms=n_atoms,
        effort=as_number(effort, "effort"),
        source_labels=source_labels,
        reproduction_labels=reproduction_labels,
    )
