"""Column generation: descend, add the peaks of c above 1 as atoms, and repeat.

A law is optimal if and only if c ≤ 1 everywhere. The search first aims at the optimal alphabet
itself, whatever the tolerance, and follows every peak that shows above rounding. The alphabet is
exact if Newton's method converges, no peak is left, and the Hessian of F is positive definite by
a margin that rounding cannot explain.

Where c is flat to within rounding, many alphabets are equally good in double precision. The search
then settles for a stand-in: it damps the steps until the atoms stop drifting, and follows only the
peaks that put the tolerance out of reach. With too many unknowns for Newton's method, it descends
by EM instead, and by Newton's method in some of the atoms if there are nearly as many as points.
"""

from typing import NamedTuple

import numpy as np

from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.fixed.weights import optimal_weights
from ratedist.solvers.free.fit import COARSE, FINE, KEPT_ENTRIES, Fit
from ratedist.solvers.free.newton import Descent, Expansion, Options, descend, suits_newton
from ratedist.solvers.free.peaks import Peaks, find_peaks, with_peaks
from ratedist.solvers.free.quasi_newton import accelerated_em
from ratedist.solvers.free.starts import by_rank
from ratedist.support.progress import track

_MARGIN = 300  # the least eigenvalue of an isolated optimum's Hessian, over the noise of c
_ROUND = 24  # steps between two looks for peaks
_PATIENCE = 160  # steps in search of the exact alphabet
_MOST_FLAT = 12  # atoms at which c is still flat after one round, past which the search gives up
_STALLS = 8  # rounds without a gain
_SOME = 300  # atoms that take Newton's steps, where there are too many for all to


class Found(NamedTuple):
    """Where a search stands."""

    fit: Fit
    n_steps: int = 0
    is_done: bool = False
    is_exact: bool = False


def search(fit: Fit, tol: float, max_steps: int, *, is_near: bool, exact: bool = True) -> Found:
    """The best law that column generation reaches from ``fit``, which may be ``is_near`` to it."""
    found = Found(fit)
    if not suits_newton(fit):
        found = _by_em(found, tol, max_steps, exact)
    if exact and not found.is_done:
        found = _exact(found, tol, min(max_steps, found.n_steps + _PATIENCE), is_near)
    if not found.is_done and suits_newton(found.fit):
        found = _stand_in(found, tol, max_steps, is_near)
    if found.is_done:
        return found
    found = _by_em(found, tol, max_steps, exact)
    # EM may have left few enough atoms for Newton's method to show that they are exact.
    last = _exact(found, tol, min(max_steps, found.n_steps + _ROUND), True) if exact else found
    return last if last.is_exact else found


def _exact(start: Found, tol: float, max_steps: int, is_near: bool) -> Found:
    fit, n_steps, noise = start.fit, start.n_steps, start.fit.noise
    radius, damping = (FINE, 1e-6) if is_near else (COARSE, 1e-4)
    before, is_bold = fit, True
    for turn in track(range(max_steps), "atom search", total=0):
        if n_steps >= max_steps or not suits_newton(fit):
            break
        steps, residual = min(_ROUND, max_steps - n_steps), max(min(tol / 100, 1e-9), noise)
        descent = descend(fit, Options(steps, residual, radius, damping, may_rise=is_bold))
        fit, n_steps, converged = descent.fit, n_steps + descent.n_steps, descent.converged
        axes = descent.expansion.axes
        stiffness = axes[0][:, 0]
        n_flat = np.count_nonzero(np.abs(stiffness) < _MARGIN * noise)
        if not converged and n_flat > (2 if turn else _MOST_FLAT):
            break
        peaks = find_peaks(fit, axes, blur=0.0 if converged else 0.05)
        height = peaks.heights.max(initial=0)
        # Peaks that were added to no effect are errors of rounding, unless a bold step undid them.
        is_back = turn > 0 and _is_same(before, fit)
        if converged and (height == 0 or (is_back and (height < 1e-9 or not is_bold))):
            is_stiff = stiffness.min() > 10 * noise
            is_exact = bool(peaks.are_low and is_stiff and _is_isolated(descent))
            return Found(fit, n_steps, is_exact or max(fit.residual, height) < tol / 2, is_exact)
        before, peaks = fit, peaks.above(0.0)
        is_ripple = fit.data.dimension == 1 and len(peaks.heights) > 3 and height < 1e-7
        is_respaced = is_ripple and converged and not turn % 2
        fit = _with_one_more(fit, peaks) if is_respaced else with_peaks(fit, peaks, stiffness)
        radius, is_bold = FINE if converged else COARSE, is_bold and turn < 4 and not is_back
        damping = 1e-4 if height > 0 else min(descent.damping, 1e-4)
    return Found(fit, n_steps)


def _is_isolated(descent: Descent) -> bool:
    """Whether the Hessian is positive definite by more than its error.

    Beside a curved valley of optima, such as a ring of atoms that can turn, the gradient alone
    gives the Hessian a small eigenvalue along the valley.
    """

    def holds(at: Expansion) -> bool:
        bend = 10 * at.fit.residual if at.fit.data.dimension > 1 else 0.0
        return at.exceeds(_MARGIN * at.fit.noise + bend)

    is_last = descent.expansion.fit is descent.fit
    return holds(descent.expansion) or (not is_last and holds(Expansion(descent.fit)))


def _with_one_more(fit: Fit, peaks: Peaks) -> Fit:
    """Where c is nearly flat on a line, one missing atom leaves low peaks between many others."""
    first, last = fit.atoms[:, 0].searchsorted([peaks.places.min(), peaks.places.max()])
    run = slice(max(first - 1, 0), last + 1)
    new = by_rank(Law(fit.marginal[run], fit.atoms[run]), len(fit.atoms[run]) + 1)
    marginal = np.concatenate([fit.marginal[: run.start], new.marginal, fit.marginal[run.stop :]])
    atoms = np.concatenate([fit.atoms[: run.start], new.atoms, fit.atoms[run.stop :]])
    return Fit(fit.data, fit.beta, Law(marginal, atoms))


def _is_same(first: Fit, second: Fit) -> bool:
    return len(first.atoms) == len(second.atoms) and bool(
        abs(first.log_z - second.log_z).max() < 1e-9
    )


def _stand_in(start: Found, tol: float, max_steps: int, is_near: bool) -> Found:
    fit, n_steps = start.fit, start.n_steps
    best, least, stalls = fit, np.inf, 0
    while n_steps < max_steps and stalls < _STALLS:
        if not suits_newton(fit):
            return Found(fit, n_steps)
        # Modes that are softer than the tolerance are left as they are.
        damping, is_near = 1e-7 if is_near else 1e-4, False
        drift = Options(16, 1e-3, COARSE, damping, 0.1, tol / 30, may_rise=stalls < 4)
        settle = Options(6, tol / 5, FINE, 0.0, size=1.0, least_damping=100 * tol, may_rise=False)
        expansion = None
        for options in (drift, settle):
            steps = min(options.steps, max_steps - n_steps)
            descent = descend(fit, options._replace(steps=steps), expansion)
            fit, expansion, n_steps = descent.fit, descent.expansion, n_steps + descent.n_steps
            if fit.residual < tol / 5:
                break
        fit = Fit(fit.data, fit.beta, fit.law)  # with its true c
        peaks = find_peaks(fit, descent.expansion.axes, level=tol / 4)
        height = max(peaks.heights.max(initial=0), np.log(fit.c.max()))
        has_fallen = fit.objective < best.objective - tol
        stalls = 0 if has_fallen or height < 0.7 * least else stalls + 1
        if has_fallen or height < least:
            best, least = fit, height
        if height <= 0.6 * tol:
            break
        fit = with_peaks(fit, peaks.above(max(tol / 2, 2 * fit.residual)))
    return Found(best, n_steps, is_done=True)


def _by_em(start: Found, tol: float, max_steps: int, exact: bool) -> Found:
    """Short runs while high peaks are left, and then long ones.

    It ends when c is within ``tol`` of 1 at the atoms or, unless ``exact``, when F has settled. At
    the start of a search it ends early if the atoms become few enough for Newton's method.
    """
    fit, n_steps, runs = start.fit, start.n_steps, 0
    is_rough, radius = fit.residual > 0.03, COARSE
    for _ in track(range(max_steps - n_steps), "atom search", total=0):
        before, runs, n_steps = fit.objective, runs + 1, n_steps + 1
        is_sparse = exact and fit.data.dimension <= 4 and fit.data.size < 4 * len(fit.atoms)
        if is_sparse and not is_rough:
            fit = _newton_on_some(fit)
        fit = run_of_em(fit, *((6, 0.05) if is_rough else (4 if is_sparse else 16, radius)))
        if suits_newton(fit) and not start.n_steps:
            return Found(fit, n_steps)
        is_stalled = before - fit.objective < (fit.noise if exact else tol / 2)
        is_settled = fit.residual <= tol / 10 or (is_stalled and (runs > 20 or not exact))
        if not (is_settled or runs % (2 if is_rough else 3) == 0):
            continue
        axes = Expansion(fit, coupled=False).axes if is_sparse else None
        peaks = find_peaks(fit, axes, level=tol / 4).above(tol / 2)
        if is_settled and not len(peaks.heights):
            break
        fit = with_peaks(fit, peaks, None if axes is None else axes[0][:, 0])
        is_rough = is_rough and peaks.heights.max(initial=0) > 0.03
        radius = FINE if is_sparse and is_settled else radius
        if runs > 200:
            break
    return Found(fit, n_steps, is_done=True)


def _newton_on_some(fit: Fit) -> Fit:
    """Newton's steps for the least settled atoms, on their posterior share of each point.

    This is a step of EM in which they are one component, so F falls. Where most points have an
    atom of their own, the few atoms that make EM crawl are all among them.
    """
    data, beta = fit.data, fit.beta
    unrest = (fit.c - 1) ** 2 + np.square(fit.frame.way_to(fit.centroids)).sum(axis=1)
    some, shares = unrest >= np.sort(unrest)[-_SOME:][0], np.zeros(data.size)
    for near, block, posterior, _ in fit.blocks:
        shares[block] = some[near] @ posterior
    used, weights = shares > 1e-14, data.weights * shares
    scales, mass = None if data.scales is None else data.scales[used], weights[used].sum()
    part = WeightedPoints(data.points[used], weights[used] / mass, data.divergence, scales)
    start = Fit(part, beta, Law(fit.marginal[some] / fit.marginal[some].sum(), fit.atoms[some]))
    found = descend(start, Options(8, 1e-10, FINE, 1e-6, may_rise=False)).fit
    marginal = np.append(fit.output[~some], mass * found.marginal)
    law = Law(marginal / marginal.sum(), np.vstack([fit.atoms[~some], found.atoms]))
    trial = Fit(data, beta, law.sorted())
    return trial if trial.objective <= fit.objective + fit.noise else fit


def run_of_em(fit: Fit, steps: int, radius: float) -> Fit:
    """The best weights, at which EM is slow, and then some accelerated steps of EM."""
    data, marginal = fit.data, fit.marginal
    if data.dimension > 4 and data.size * len(marginal) <= KEPT_ENTRIES:
        kernel = np.concatenate([posterior.T for _, _, posterior, _ in fit.blocks]) / marginal
        kernel /= kernel.max(axis=1, keepdims=True)
        marginal = optimal_weights(kernel, data.weights, 1e-10, None, marginal)[0]
    else:  # EM shrinks a needless atom without end
        marginal = np.where((fit.c < 1) & (marginal < 1e-3 * data.weights.min()), 0.0, marginal)
    used = marginal > 0
    fit = Fit(data, fit.beta, Law(marginal[used] / marginal.sum(), fit.atoms[used]))
    return accelerated_em(fit, steps).after_em(radius)
