"""EM, accelerated by the limited-memory BFGS method, for atoms too many for Newton's method.

The unknowns are the atoms and the roots of their weights, in which F + Σq has no constraint. The EM
step is the gradient times a matrix that is close to the inverse Hessian in all but a few directions
(Jamshidian and Jennrich, 1997). BFGS starts from that matrix and learns those directions. The
matrix is never formed: it takes each change of the gradient to the change of the EM step.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from ratedist.core.evaluation import Law
from ratedist.solvers.free.fit import Fit
from ratedist.support.arrays import Floats

_MEMORY = 8  # steps


class _Point(NamedTuple):
    """The unknowns, with a row for each atom, the gradient there, and the EM step from there."""

    unknowns: Floats
    gradient: Floats
    step: Floats


def accelerated_em(fit: Fit, steps: int) -> Fit:
    """The fit after so many passes over the points. F does not rise."""
    data, here, length = fit.data, _point(fit), 1.0
    changes: deque[tuple[_Point, float]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        unknowns = here.unknowns + length * _direction(here, changes)
        low, high = (end + 0.1 * (fit.atoms - end) for end in (data.low, data.high))
        atoms = np.clip(
            unknowns[:, 1:], np.minimum(low, fit.centroids), np.maximum(high, fit.centroids)
        )
        weights = np.maximum(unknowns[:, 0], 0.1 * (here.unknowns + here.step)[:, 0]) ** 2 + 1e-300
        trial = Fit(data, fit.beta, Law(weights / weights.sum(), atoms))
        if not trial.objective <= fit.objective + fit.noise:
            if not changes:
                break
            length /= 3
            if length < 0.1:
                changes.clear()
                length = 1.0
            continue
        there = _point(trial)
        change = _Point(*map(np.subtract, there, here))
        bend = float(np.vdot(change.unknowns, change.gradient))
        if bend > 0:
            changes.append((change, bend))
        fit, here, length = trial, there, 1.0 if bend > 0 else 2 * length
    return fit


def _point(fit: Fit) -> _Point:
    roots = np.sqrt(fit.marginal)
    pulls = fit.data.divergence.natural(fit.centroids, fit.atoms)
    pulls *= (-fit.beta * fit.scales * fit.output)[:, None]
    gradient = np.column_stack([2 * roots * (1 - fit.c), np.where(np.isfinite(pulls), pulls, 0.0)])
    step = np.column_stack([np.sqrt(fit.output) - roots, fit.centroids - fit.atoms])
    return _Point(np.column_stack([roots, fit.atoms]), gradient, step)


def _direction(here: _Point, changes: deque[tuple[_Point, float]]) -> Floats:
    """The two-loop recursion."""
    gradient, step, shares = here.gradient.copy(), here.step.copy(), []
    for change, bend in reversed(changes):
        shares.append(share := np.vdot(change.unknowns, gradient) / bend)
        gradient -= share * change.gradient
        step -= share * change.step
    for (change, bend), share in zip(changes, reversed(shares), strict=True):
        step -= (share + np.vdot(change.gradient, step) / bend) * change.unknowns
    return step
