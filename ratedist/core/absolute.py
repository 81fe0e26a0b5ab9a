"""Points on a line under absolute error, in time linear in their number.

Since exp(−β·|x − y|) is a product over the gaps between x and y, the sum over all atoms on one side
of a point follows from that of its neighbour, by a recurrence.
"""

import numpy as np
from scipy.linalg import lapack

from ratedist.core.assignment import soft_assign
from ratedist.core.evaluation import ChannelSums, Evaluation, Law
from ratedist.support.arrays import Floats


def decayed_sums(values: Floats, decays: Floats) -> tuple[Floats, Floats]:
    """At each point, the sum over it and those before it, and over it and those after it.

    Passing from one point to the next multiplies a sum by that gap's entry of ``decays``.
    """
    band = np.array([np.ones(len(values)), np.append(-decays, 0.0)])
    return tuple(lapack.dtbtrs(band, values, uplo="L", trans=t, diag="U")[0] for t in "NT")


def laplace_product(values: Floats, decays: Floats) -> Floats:
    """The product of the kernel between sorted points with a vector of ``values``."""
    before, after = decayed_sums(values, decays)
    return before + after - values


class AbsoluteError:
    """Weighted ``points`` of shape (n,), in any order, at finite slopes.

    A law may have its atoms anywhere. The letters of `c` are the points themselves, which is no
    loss: c is convex between neighbouring points, so it is largest at one of them.
    """

    least_distortion = 0.0

    def __init__(self, points: Floats, weights: Floats) -> None:
        self.points, self.weights = points, weights

    def channel_sums(self, law: Law, beta: float) -> ChannelSums:
        used = np.flatnonzero(law.marginal)
        used = used[np.argsort(law.atoms[used, 0], kind="stable")]
        atoms, q = law.atoms[used, 0], law.marginal[used]
        gaps = np.diff(atoms)
        decays = np.exp(-beta * gaps)
        below, above = decayed_sums(q, decays)
        # The mean distance from each atom to the atoms behind it, in each direction.
        lag = decayed_sums(np.append(0, below[:-1] * decays * gaps), decays)[0] / below
        lead = decayed_sums(np.append(above[1:] * decays * gaps, 0), decays)[1] / above
        # A point chooses between two groups: all the atoms on its left, and all on its right.
        after = np.searchsorted(atoms, self.points, side="right")
        left, right = np.maximum(after - 1, 0), np.minimum(after, len(atoms) - 1)
        distances = np.abs(self.points - atoms[[left, right]])
        least = distances.min(axis=0)
        distances -= least
        logits = np.log([below[left], above[right]]) - beta * distances
        logits[np.array([after == 0, after == len(atoms)])] = -np.inf
        posterior, log_z = soft_assign(logits)
        flows = posterior * self.weights
        excess = float((flows * (distances + np.array([lag[left], lead[right]]))).sum())
        output = np.zeros(len(law.marginal))
        output[used] = q * (
            decayed_sums(np.bincount(left, flows[0], len(q)) / below, decays)[1]
            + decayed_sums(np.bincount(right, flows[1], len(q)) / above, decays)[0]
        )
        return ChannelSums(least, log_z, excess, output)

    def c(self, evaluation: Evaluation) -> Floats:
        """c at each of the points, taken in rising order."""
        order = np.argsort(self.points, kind="stable")
        ratios = (self.weights * np.exp(np.minimum(-evaluation.log_z, 700)))[order]
        return laplace_product(ratios, np.exp(-evaluation.beta * np.diff(self.points[order])))
