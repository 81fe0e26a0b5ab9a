"""The slopes at which the optimal alphabet gains an atom, by continuation in β.

The best law with today's atoms can be followed smoothly past such a slope. There one of two smooth
quantities crosses zero: the curvature of c at an atom that splits, or log c at a peak where an atom
is born. So the slope is a root, found by secant steps, and does not depend on any tolerance. The
strides in β are short enough for one such event each, and are shortened where they meet more.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ratedist.certificate.free import can_search, certify_free
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.free.coordinates import Coordinates
from ratedist.solvers.free.fit import FINE, Fit
from ratedist.solvers.free.newton import Expansion, Options, descend, suits_newton
from ratedist.solvers.free.peaks import Peaks, ascend, find_peaks, tilt, with_peaks
from ratedist.solvers.free.problem import FreeProblem
from ratedist.solvers.free.search import Found, run_of_em, search
from ratedist.solvers.free.starts import first_fit
from ratedist.support.arrays import Floats

_CLOSEST = 1e-6  # events closer than this count as one
_LONGEST = 0.2  # stride, as a share of β
_NEAR = 3e-3  # share of β within which the peaks of c are followed without a new scan
_STEPS = 2000


class Stride(NamedTuple):
    """One step along the curve."""

    slope: float | None  # of the event that it met
    n_atoms: int  # after it
    complete_to: float  # no event was missed up to this slope


class _State(NamedTuple):
    """The best law with given atoms at one slope, and where it falls short of the optimum."""

    fit: Fit
    stiffness: Floats  # the least of each atom
    peaks: Peaks

    def n_missing(self, level: float = 0.0) -> int:
        """About how many atoms would lower c from above ``level``. A split shows as two peaks."""
        level = max(level, 10 * self.fit.noise)
        splits = np.count_nonzero(self.stiffness < -level)
        return int(max(splits, np.count_nonzero(self.peaks.heights > level) - splits))


def follow(problem: FreeProblem, least: float, most: float) -> Iterator[Stride]:
    """Follow the optimum between two slopes, or until double precision stops determining it.

    In more than one dimension no event is missed for as long as a proof confirms each stride.
    """
    view = problem.coordinates(most)
    fit = first_fit(view.condenser.for_search(least), least, None)
    found = search(fit, problem.tol, _STEPS, is_near=False)
    is_line = fit.data.dimension == 1
    reached, is_sure = least, is_line or can_search(problem.data, problem.effort)
    stride = min(1.2 / len(found.fit.atoms), _LONGEST)
    while (fit := found.fit).beta < most and (found.is_exact or not suits_newton(fit)):
        beta = min(fit.beta * (1 + stride), most)
        far = _continued(view.condenser.for_search(beta), fit, beta)
        if is_sure and not is_line and not far.n_missing():
            far, is_sure = _confirmed(problem, view, far)
        slope, found = _stride(problem, fit, far)
        # On a line the count of atoms grows like √β, so an event comes about every 2/k.
        stride = min(2 * stride if slope is None else 1.2 / len(fit.atoms), _LONGEST)
        if is_sure:
            reached = found.fit.beta if found.is_exact else slope or reached
        yield Stride(slope, len(found.fit.atoms), reached)


def _settled(
    data: WeightedPoints, beta: float, law: Law, seeds: Floats | None = None, *, scan: bool = True
) -> _State:
    """The law's own atoms at this slope, with the peaks above the ``seeds`` and of a ``scan``."""
    fit, expansion = Fit(data, beta, law), None
    if suits_newton(fit):
        fit, expansion, *_ = descend(fit, Options(60, 1e-9, FINE, damping=0.0))
    else:
        for _ in range(100):
            if (fit := run_of_em(fit, 16, FINE)).residual < 1e-11:
                break
    axes = (expansion if expansion and expansion.fit is fit else Expansion(fit, coupled=False)).axes
    if scan or seeds is None or len(fit.atoms) < len(law.atoms):
        return _State(fit, axes[0][:, 0], find_peaks(fit, axes, seeds=seeds))
    return _State(fit, axes[0][:, 0], ascend(fit, seeds, axes))


def _continued(
    data: WeightedPoints,
    start: Fit,
    beta: float,
    seeds: Floats | None = None,
    guess: Law | None = None,
    scan: bool = True,
) -> _State:
    """The state at ``beta``, or nearer to ``start`` if so long a step loses a needed atom."""
    state = _settled(data, beta, guess or start.law, seeds, scan=scan)
    while len(state.fit.atoms) < len(start.atoms) and state.n_missing():
        if abs(beta / start.beta - 1) < _CLOSEST:
            break
        state = _settled(data, beta := start.beta + (beta - start.beta) / 3, start.law, seeds)
    return state


def _confirmed(problem: FreeProblem, view: Coordinates, state: _State) -> tuple[_State, bool]:
    """The state with any peak that a proof meets, and whether the proof did its work."""
    fit = state.fit
    law = Law(fit.marginal, view.outward(fit.atoms))
    proof = certify_free(
        problem.data, [law], [fit.beta], problem.tol, effort=problem.effort, stop_at_peak=True
    )[0]
    if proof.heights.max(initial=0) > 10 * fit.noise:
        state = _settled(fit.data, fit.beta, fit.law, view.inward(proof.peaks))
    return state, proof.code.gap <= problem.tol or state.n_missing() > 0


def _stride(
    problem: FreeProblem, start: Fit, far: _State, is_scanned: bool = False
) -> tuple[float | None, Found]:
    """The first event after ``start`` if ``far`` lies beyond one, and an optimum soon after it."""
    if not far.n_missing():
        return None, Found(far.fit, is_exact=far.peaks.are_low)
    data = far.fit.data
    fit = start if start.data is data else Fit(data, start.beta, start.law)
    low = _State(fit, Expansion(fit, coupled=False).axes[0][:, 0], far.peaks.above(np.inf))
    before, slope, count, passed = _first_event(low, far)
    if slope is None:
        return None, Found(before.fit, is_exact=before.peaks.are_low)
    n_singular = 0
    while True:
        ratio = far.fit.beta / slope
        is_last = ratio < 1 + _CLOSEST or n_singular > 2
        # Where c is nearly flat, one missing atom leaves low peaks between many others.
        if far.n_missing(1e-7) <= count or is_last or n_singular:
            fit = with_peaks(far.fit, far.peaks.above(0.0), far.stiffness)
            found = search(fit, problem.tol, _STEPS, is_near=True)
            if not found.is_exact and suits_newton(found.fit) and not is_last:
                # Just after a split the Hessian is nearly singular, so look further on.
                n_singular += 1
                further = min(ratio**4, ratio * (1 + 1 / len(fit.atoms)))
                far = _settled(data, slope * further, far.fit.law)
                continue
            if len(found.fit.atoms) <= len(before.fit.atoms) + count:
                return slope, found
            if not is_scanned:  # a peak that was not followed may have come first
                soon, is_scanned = _settled(data, slope * (1 + _CLOSEST), before.fit.law), True
                if soon.n_missing() > count:
                    return _stride(problem, start, soon, is_scanned)
            if is_last:  # the events cannot be told apart
                return slope, found._replace(is_exact=found.is_exact and not n_singular)
        beta = slope * ratio**0.4
        known = [state for state in passed if slope * ratio**0.1 < state.fit.beta < far.fit.beta]
        far = (
            known[0]
            if known
            else _continued(data, before.fit, beta, guess=_between(before, far, beta))
        )


def _first_event(low: _State, high: _State) -> tuple[_State, float | None, int, list[_State]]:
    """A state near the first slope at which ``low`` falls short, that slope, and its events.

    There is no such slope if only the length of the stride made ``high`` fall short. Last come the
    states beyond it that were met on the way, by falling slope.
    """
    older, newer, data = low, high, high.fit.data
    passed: list[_State] = []
    for _ in range(60):
        least, most, beta = low.fit.beta, high.fit.beta, newer.fit.beta
        roots, blurs = _roots(older, newer)
        is_inside = (least * (1 - blurs) <= roots) & (roots <= most * (1 + blurs))
        births = roots[: len(newer.peaks.heights)]
        roots, blurs = roots[is_inside], blurs[is_inside]
        slope = float(roots.min()) if len(roots) else (least + most) / 2
        # The error of a secant step is about the product of its distances from the two states.
        error = abs(slope / beta - 1) * min(10 * abs(slope / older.fit.beta - 1) + 1e-4, 1)
        if len(roots) and error < blurs[roots.argmin()] / 2:
            count = int(np.count_nonzero(roots < slope * (1 + _CLOSEST + blurs)))
            return newer, slope, count, passed
        if most < least * (1 + 1e-9):
            break
        guess = _between(older, newer, slope)
        # Once one peak is closing in on 1, it is enough to follow the peaks that are known.
        scan = not (slope in births and abs(slope / beta - 1) < _NEAR)
        seeds = (high if scan else newer).peaks.places
        older, newer = newer, _continued(data, low.fit, slope, seeds, guess, scan)
        if scan and newer.n_missing():
            passed.append(newer)
        low, high = (low, newer) if newer.n_missing() else (newer, high)
    beyond = _settled(data, low.fit.beta * (1 + 1e-4), low.fit.law)
    return (low, low.fit.beta, 1, []) if beyond.n_missing() else (beyond, None, 0, [])


def _roots(older: _State, newer: _State) -> tuple[Floats, Floats]:
    """The slopes at which each peak's height and each atom's curvature rise to 0, by a secant.

    With each comes the share of itself by which rounding may have moved it.
    """
    fit, now, beta = older.fit, newer.peaks.heights, newer.fit.beta
    then = tilt(fit.data, fit.beta, fit.dual, newer.peaks.places).heights
    if len(older.stiffness) == len(newer.stiffness):
        now, then = np.append(now, -newer.stiffness), np.append(then, -older.stiffness)
    rises = (now - then) / (beta - fit.beta)
    rises[rises <= 0] = np.nan
    return beta - now / rises, np.clip(20 * fit.noise / (rises * beta), 2e-9, 1e-3)


def _between(older: _State, newer: _State, beta: float) -> Law | None:
    """The predictor: the law at this slope, if the two states lie on one smooth branch."""
    first, second = older.fit, newer.fit
    if len(first.atoms) != len(second.atoms):
        return None
    if not first.beta * first.data.divergence.between(first.atoms, second.atoms).max() < 0.2:
        return None
    share = float(np.clip((beta - first.beta) / (second.beta - first.beta), -0.5, 1.5))
    marginal = first.marginal * (second.marginal / first.marginal) ** share
    atoms = first.atoms + share * (second.atoms - first.atoms)
    is_inside = (first.data.low < atoms) & (atoms < first.data.high)
    return Law(marginal / marginal.sum(), np.where(is_inside, atoms, second.atoms))
