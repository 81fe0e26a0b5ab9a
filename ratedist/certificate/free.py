"""The certificate with free reproduction points: min F ≥ F(q) − log sup c, over all points y.

The inequality is that of a finite alphabet, with every point of the domain as a letter. These
bounds on the supremum are tried in turn, and a code's ``certificate`` names the least:

- "Hölder" and "nearest point", the formulas of `separation`, which hold in any dimension;
- "Chebyshev interpolant", from `interpolation`, for squared error on a line or a plane;
- "arithmetic mean", from `nearly_flat`, for KL at slopes just above 1;
- "supremum of c", the general branch and bound of `boxes`.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ratedist.certificate import rounding
from ratedist.certificate.boxes import Suprema, Tilted, centred, cover
from ratedist.certificate.branching import (
    Bisection,
    Goal,
    Newton,
    can_pair,
    choose_charts,
    is_tilted,
    is_too_wide,
)
from ratedist.certificate.charts import Barycentric, Chart, principal_axes
from ratedist.certificate.code import Code, first_code
from ratedist.certificate.interpolation import by_interpolation
from ratedist.certificate.nearly_flat import by_arithmetic_mean, is_nearly_flat
from ratedist.certificate.separation import by_hoelder, by_nearest_point, has_form
from ratedist.core.condensing import Condenser
from ratedist.core.evaluation import Law, evaluate
from ratedist.core.points import WeightedPoints
from ratedist.geometry.quadratic import Squared
from ratedist.geometry.remainders import quiet
from ratedist.support.arrays import Floats


class Proof(NamedTuple):
    """A code with its gap, and the peaks of c that the proof met: places for missing atoms."""

    code: Code
    peaks: Floats  # (k, d), highest first
    heights: Floats  # log c at each
    spent: float = 0.0  # the part of ``effort`` that was used


def certify_free(
    data: WeightedPoints,
    laws: Sequence[Law],
    betas: Sequence[float],
    tol: float,
    *,
    effort: float = 1.0,
    stop_at_peak: bool = False,
    to_beat: Sequence[float] | None = None,
) -> list[Proof]:
    """Evaluate each law at its positive finite slope, and try to prove a gap within ``tol``.

    ``effort`` scales the work allowed for each law; 0 allows no search. With ``stop_at_peak`` a
    proof ends, with a loose gap, as soon as it meets a peak that puts ``tol`` out of reach.
    ``to_beat`` holds gaps known otherwise: a search that will not do better ends early.
    """
    evaluations = [evaluate(data, law, beta) for law, beta in zip(laws, betas, strict=True)]
    codes = [first_code(data, evaluation) for evaluation in evaluations]
    if not (effort > 0 and codes):
        return [Proof(code, code.atoms[:0], np.empty(0)) for code in codes]
    slopes = np.array(betas, dtype=float)
    # The weights in c(y) = Σᵢ wᵢ·exp(−β·d(xᵢ, y)) are wᵢ = pᵢ/Zᵢ.
    log_w = np.log(data.weights) - np.maximum([e.log_z for e in evaluations], -1e300)
    gaps = np.fmin([code.gap for code in codes], math.inf if to_beat is None else to_beat)
    goal = Goal(
        0.8 * tol, slack=0.1 * tol, rough=0.05, hopeless=0.8 * tol if stop_at_peak else math.inf
    )
    found = log_suprema(data, slopes, log_w, goal, effort, gaps)
    proofs = []
    for j, code in enumerate(codes):
        gap = max(found.bounds[j], 0.0) + rounding.of_kernel(data, code.beta)
        met = [j] if found.heights[j] > -math.inf else []
        spent = effort * float(found.spent[j])
        proofs.append(
            Proof(code.with_gap(gap, found.names[j]), found.peaks[met], found.heights[met], spent)
        )
    return proofs


@quiet
def can_search(data: WeightedPoints, effort: float = 1.0) -> bool:
    """Whether the points spread in few enough dimensions for a search of this effort to pay."""
    return not is_too_wide(data, effort) and bool(choose_charts(_rotated(data, 0.0)[0], effort))


@quiet
def log_suprema(
    data: WeightedPoints,
    betas: Floats,
    log_weights: Floats,
    goal: Goal,
    effort: float,
    to_beat: Floats | float = math.inf,
) -> Suprema:
    """Bound log sup c for each of the ``betas`` (B,) with its row of ``log_weights`` (B, n).

    These are the log wᵢ of c, and not the points' probabilities. If the effort does not
    suffice, a bound is looser than the goal, but still true.
    """
    zeros, ceilings = np.zeros(len(betas)), by_hoelder(data, betas, log_weights)
    known = Suprema(
        betas,
        log_weights,
        to_beat=zeros + to_beat,
        bounds=ceilings,
        heights=zeros - np.inf,
        peaks=np.zeros((len(betas), data.dimension)),
        spent=zeros,
        names=np.full(len(betas), "Hölder", object),
    )
    if can_pair(data, effort * len(betas)):
        bounds = by_nearest_point(data, betas, log_weights, np.fmin(ceilings, to_beat))
        known = known.lowered(bounds, "nearest point")
    if is_too_wide(data, effort):
        return known
    if (condenser := Condenser(data)).applies:
        return Suprema.joined(_condensed(condenser, row, goal, effort) for row in known.rows())
    rotated, back = _rotated(data, float(betas.max()))
    if back is None:
        return _searched(data, known, goal, effort)
    found = _searched(rotated, known._replace(peaks=known.peaks @ back.T), goal, effort)
    return found._replace(
        bounds=found.bounds + [rounding.of_rotation(data, beta) for beta in betas],
        peaks=np.clip(data.mean + found.peaks @ back, data.low, data.high),
    )


def _condensed(condenser: Condenser, row: Suprema, goal: Goal, effort: float) -> Suprema:
    """Search on a few nodes of a long line, whose c is no lower than that of the points."""
    nodes, on_nodes = condenser.for_proof(row.betas[0], row.log_weights[0])
    found = _searched(nodes, row._replace(log_weights=on_nodes[None]), goal, effort)
    error = 0.0 if nodes is condenser.data else rounding.of_condensing(nodes, row.betas[0])
    return row.lowered(found.bounds + error, found.names[0]).with_peaks_of(found)


def _searched(data: WeightedPoints, known: Suprema, goal: Goal, effort: float) -> Suprema:
    """Improve on what is ``known``: by interpolation if it applies, then by covering the hull."""
    if data.dimension <= 2:
        known = Suprema.joined(_interpolated(data, row, goal) for row in known.rows())
        if (known.bounds <= goal.enough(known.heights)).all():
            return known
    betas, log_weights = known.betas, known.log_weights
    for chart in choose_charts(data, effort):
        if not isinstance(chart, Barycentric) and (flat := is_nearly_flat(data, betas)).any():
            measure = partial(by_arithmetic_mean, data, betas, log_weights)
            guide = Bisection(chart, known, goal, effort)
            bounds = cover(
                chart, np.empty(0), np.where(flat, known.bounds, -np.inf), measure, guide
            )
            known = known.lowered(np.where(flat, bounds, np.inf), "arithmetic mean")
            known = known.with_peaks_of(guide.found)
        if is_tilted(chart):
            known = Suprema.joined(_tilted(chart, row, goal, effort) for row in known.rows())
        else:
            measure = partial(centred, chart, betas, log_weights)
            guide = Bisection(chart, known, goal, effort)
            bounds = cover(chart, np.empty(0), known.bounds, measure, guide)
            known = known.lowered(bounds, "supremum of c").with_peaks_of(guide.found)
    return known


def _tilted(chart: Chart, row: Suprema, goal: Goal, effort: float) -> Suprema:
    """Cover the hull with boxes that each have a multiplier."""
    if row.bounds[0] <= goal.enough(row.heights)[0]:
        return row
    measure = Tilted(chart.data, row.betas[0], row.log_weights[0])
    guide = Newton(chart, row, goal, effort, measure)
    bounds = cover(chart, guide.first_multiplier, np.full(1, np.inf), measure, guide)
    return row.lowered(bounds, "supremum of c").with_peaks_of(guide.found)


def _interpolated(data: WeightedPoints, row: Suprema, goal: Goal) -> Suprema:
    found = by_interpolation(data, row.betas[0], row.log_weights[0], goal.slack * 0.9)
    if found is None:
        return row
    bounds, heights, peaks = (np.array([part]) for part in found)
    return row.lowered(bounds, "Chebyshev interpolant")._replace(heights=heights, peaks=peaks)


def _rotated(data: WeightedPoints, beta: float) -> tuple[WeightedPoints, Floats | None]:
    """The points on their principal axes and the map back, where the divergence allows that."""
    is_few = isinstance(data.divergence, Squared) and data.dense and data.size <= 100
    fits = data.dimension > 1 and (is_few or has_form(data))
    return principal_axes(data) if fits and rounding.may_rotate(data, beta) else (data, None)
