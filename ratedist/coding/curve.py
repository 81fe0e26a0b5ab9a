"""A whole rate–distortion curve: the call, and its result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ratedist.certificate.code import Code
from ratedist.coding.inputs import distinct_rows
from ratedist.coding.outcome import Outcomes, shared_effort, warn_if_stopped
from ratedist.coding.report import as_json
from ratedist.coding.slopes import sweep, trace
from ratedist.coding.solution import OfSource, Solution
from ratedist.coding.solve import check_problem
from ratedist.coding.spec import ProblemSpec
from ratedist.coding.targets import least_distortion_code
from ratedist.sources.points import Source
from ratedist.support.arguments import as_count, as_floats, as_number, explains_keywords, refuse
from ratedist.support.arrays import Floats
from ratedist.support.parallel import parallel_stream
from ratedist.support.progress import shows_progress, track
from ratedist.support.threads import one_blas_thread
from ratedist.support.units import nats_per

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ratedist.coding.transitions import Transitions

MAX_POINTS = 100_000

_N_POINTS = 50
_MAX_RATE = 4 * math.log(2)
_FEW_POINTS = 200  # coordinates of distinct points, up to which a curve runs to its true end
_ONE_POINT = "use rd.solve(..., D=) or rd.solve(..., R=), or the curve's rate_at and distortion_at"


class Curve(Outcomes[ProblemSpec, Solution], OfSource):
    """Points of a rate–distortion curve; ``curve[i]`` is the `Solution` at each.

    `ratedist.curve` returns one. Its table has a row for each point.
    """

    @property
    def rates(self) -> Floats:
        """The rate at each point, in `unit`."""
        return self._each("rate")

    @property
    def distortions(self) -> Floats:
        """The expected distortion at each point."""
        return self._each("distortion")

    @property
    def multipliers(self) -> Floats:
        """`Solution.multipliers`, with a row for each point."""
        return self._each("multipliers")

    @cached_property
    def regimes(self) -> tuple[str, ...]:
        """`Solution.regime` at each point."""
        return tuple(solution.regime for solution in self)

    @property
    def transitions(self) -> Floats:
        """The slopes at which atoms split or appear, or a fixed alphabet's support changes.

        They are located on first use, within the range of the curve's own slopes.
        """
        return self._transitions.slopes

    @property
    def transitions_complete_to(self) -> float:
        """The slope up to which `transitions` misses nothing.

        It is the curve's greatest slope, unless rounding or the lack of a proof hides some changes.
        """
        return self._transitions.complete_to

    @cached_property
    def _transitions(self) -> Transitions:
        from ratedist.coding.transitions import curve_transitions

        self.spec.require_plain("transitions")
        return curve_transitions(self.spec, self.codes)

    def rate_at(self, D: ArrayLike) -> float | Floats:
        """R(D) for a number or an array, as accurate as `ratedist.solve`: not interpolated."""
        targets = as_floats(D, "D", allow_inf=True)
        return self._at("D", targets, "rate")

    def distortion_at(self, R: ArrayLike) -> float | Floats:
        """D(R) for a number or an array, as accurate as `ratedist.solve`: not interpolated."""
        targets = as_floats(R, "R", allow_inf=True)
        refuse(targets < 0, targets, "R", "a rate cannot be negative")
        return self._at("R", targets, "distortion")

    def columns(self) -> dict[str, Any]:
        """The slope, distortion, rate, objective, gap, status and unit of each point."""
        names = ["beta", "distortion", "rate", "objective", "gap", "status", "unit"]
        if not self.spec.is_fixed:
            names.append("alphabet")
        if any(code.nodes or code.quadrature_error for code in self.codes):
            names.insert(names.index("status"), "quadrature_error")
        prices = {f"multiplier_{i}": column for i, column in enumerate(self.multipliers.T)}
        return {name: self._each(name) for name in names} | prices

    def to_dict(self) -> dict[str, Any]:
        """The arrays and the unit, ready for `json.dumps`."""
        names = ["betas", "distortions", "rates", "objectives", "gaps", "statuses", "unit"]
        names += ["certificates", "alphabets", "description", "multipliers"]
        return {name: as_json(getattr(self, name)) for name in names}

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the curve; see `ratedist.plot.curve`."""
        from ratedist.plot.curves import curve

        return curve(self, ax=ax, **options)

    def _at(self, target: str, targets: Floats, name: str) -> float | Floats:
        values, index = np.unique(targets, return_inverse=True)
        found: list[Code] = []
        for value in track(values.tolist(), "targets"):
            known = (*self.codes, *found[-2:])
            found.append(self.spec.reach(target, value, known, progress=False))
        warn_if_stopped(found, self.spec.tol, self.unit)
        answers = np.array([getattr(self._one(code), name) for code in found])
        return float(answers[0]) if targets.ndim == 0 else answers[index].reshape(targets.shape)

    def _one(self, code: Code) -> Solution:
        return Solution(self.spec, code)

    def __repr__(self) -> str:
        is_sample = getattr(self.source, "kind", None) in ("samples", "categories")
        these = "these " if is_sample else ""
        summary = self._describe(rate=self.unit, distortion="").removesuffix(")")
        return f"{summary}; the curve of {these}{self.description})"


@explains_keywords(D=_ONE_POINT, R=_ONE_POINT, beta="write betas=[...], or use rd.solve")
@shows_progress
@one_blas_thread()  # once for all the slopes: setting the threads costs as much as a small solve
def curve(
    source: object,
    distortion: object,
    *,
    betas: ArrayLike | None = None,
    n_points: int | None = None,
    max_rate: float | None = None,
    reproduction: ArrayLike | None = None,
    constraints: Sequence[tuple[object, float]] | None = None,
    perception: tuple[object, float] | None = None,
    n_atoms: int | None = None,
    method: str = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    effort: float = 1.0,
    unit: str = "bits",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Curve:
    """Trace the rate–distortion curve, with a proof of accuracy at each point.

    Parameters
    ----------
    source, distortion, reproduction, constraints, perception, n_atoms, method, tol, max_iter, unit
        As in `ratedist.solve`.
    betas : array of shape (k,), optional
        The slopes to solve at; the result keeps their order. By default the points are placed
        so that the curve looks smooth, by rising rate, with its ends and any corners.
    n_points : int, default 50
        The number of points, where ``betas`` is not given.
    max_rate : float, optional
        Where to stop, in ``unit``. By default small sources and fixed alphabets run to their
        true end, and large samples and densities to 4 bits. ``inf`` asks for the true end.
    effort : float
        Scales the work of the proofs for free points, which the points of a curve share.
    n_jobs : int, optional
        The number of joblib workers. It does not change the result.
    progress : bool, optional
        By default a long sweep shows a bar on a terminal or in a notebook.

    Returns
    -------
    Curve

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.curve([0.25, 0.75], "hamming").rate_at(0.1), 6)
    0.342283
    """
    spec = check_problem(
        source,
        distortion,
        constraints,
        perception,
        reproduction=reproduction,
        method=method,
        tol=tol,
        max_iter=max_iter,
        unit=unit,
        n_atoms=n_atoms,
        effort=effort,
    )
    if betas is None:
        count, ceiling = as_point_count(n_points), _ceiling(spec, max_rate)
        problem = _sharing_effort(spec, count).locator
        codes = trace(
            problem, count, ceiling, exactly=max_rate is not None, n_jobs=n_jobs, progress=progress
        )
        if spec.locator is not spec.problem:
            reruns = parallel_stream(spec.rerun, codes, n_jobs)
            codes = list(track(reruns, method, len(codes), progress))
    elif n_points is None and max_rate is None:
        slopes = as_slopes(betas)
        problem = _sharing_effort(spec, len(slopes)).problem
        length = None if problem.stacks else problem.run_length
        codes = sweep(problem, slopes, run_length=length, n_jobs=n_jobs, progress=progress)
    else:
        raise ValueError("betas fixes the points of the curve: leave out n_points and max_rate")
    warn_if_stopped(codes, spec.tol, unit)
    return Curve(spec, tuple(codes))


def as_slopes(betas: ArrayLike) -> list[float]:
    """The checked slopes of a sweep."""
    slopes = np.atleast_1d(as_floats(betas, "betas", allow_inf=True))
    if slopes.ndim != 1 or slopes.size == 0:
        raise ValueError(f"betas must be a non-empty list of slopes, not of shape {slopes.shape}")
    refuse(slopes < 0, slopes, "betas", "slopes cannot be negative")
    _limit_points(len(slopes), "betas")
    return [float(beta) for beta in slopes]


def as_point_count(n_points: int | None) -> int:
    """The checked number of points of a curve that chooses its own slopes."""
    count = as_count(_N_POINTS if n_points is None else n_points, "n_points", minimum=2)
    _limit_points(count, "n_points")
    return count


def _limit_points(count: int, name: str) -> None:
    if count > MAX_POINTS:
        raise ValueError(f"{name} asks for {count:,} points: a curve has at most {MAX_POINTS:,}")


def _sharing_effort(spec: ProblemSpec, n_points: int) -> ProblemSpec:
    return spec if spec.is_fixed else replace(spec, effort=shared_effort(spec.effort, n_points))


def _ceiling(spec: ProblemSpec, max_rate: float | None) -> float | None:
    """The rate at which a curve stops, in nats; None for its true end."""
    if max_rate is not None:
        rate = as_number(max_rate, "max_rate", positive=True, finite=False)
        return None if math.isinf(rate) else rate * nats_per(spec.unit)
    source = spec.source
    if spec.is_fixed or spec.n_atoms:
        return None
    if isinstance(source, Source):
        size = len(distinct_rows(source.rows[source.weights > 0])[0]) * source.dimension
        return None if size <= _FEW_POINTS else _MAX_RATE
    end = least_distortion_code(spec.locator)
    return None if end and len(end.marginal) <= _FEW_POINTS else _MAX_RATE
