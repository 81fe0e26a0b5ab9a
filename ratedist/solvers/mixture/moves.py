"""The moves that EM cannot make: merging two atoms, splitting one, and transferring a point.

The Bregman information of a law q is Σⱼ qⱼ·d(yⱼ, mean). A merge is ranked by how much of it is lost
and a split by how much is gained. A model whose components have shapes of their own
measures both in its own way.
"""

import numpy as np

from ratedist.solvers.mixture.em import Fit
from ratedist.solvers.mixture.model import Bregman, Model, information
from ratedist.support.arrays import blocks


def merges(model: Model, fit: Fit, count: int) -> list[tuple[float, Fit]]:
    """The ``count`` cheapest ways to put two atoms at their centroid, each with its loss."""
    marginal = np.maximum(fit.marginal, 1e-300)
    first, second = np.triu_indices(len(marginal), 1)
    parts = blocks(len(first), max(2**16 // fit.atoms.shape[1], len(marginal)))
    losses = np.concatenate(
        [model.merge_losses(marginal, fit.atoms, first[part], second[part]) for part in parts]
    )
    found = []
    for pair in np.argsort(losses, kind="stable")[:count]:
        i, j, masses, atoms = first[pair], second[pair], marginal.copy(), fit.atoms.copy()
        masses[i] += masses[j]
        atoms[i] += masses[j] / masses[i] * (atoms[j] - atoms[i])
        found.append((losses[pair], Fit(np.delete(masses, j), np.delete(atoms, j, axis=0), [])))
    return found


def without_twins(model: Model, fit: Fit, radius: float) -> Fit:
    """Merge atoms for as long as a merge loses less than ``radius``."""
    while len(fit.atoms) > 1 and (cheapest := merges(model, fit, 1)[0])[0] < radius:
        fit = cheapest[1]
    return fit


class Splits:
    """The ways to add atoms to a fit.

    A component is cut across the line from its mean to its costliest point, and a few steps of
    2-means then turn the cut.
    """

    def __init__(self, model: Model, fit: Fit) -> None:
        self.model, self.fit, data = model, fit, model.data
        _, *parts = zip(*model.posteriors(fit.marginal[None], fit.atoms[None]), strict=True)
        posterior, self._log_z = (np.concatenate(part, -1)[0] for part in parts)
        means = data.centroids(posterior)[1]
        distortions = data.distortions(means, 1 / (data.information or 1.0))
        self._costs = posterior * np.minimum(distortions, 1e300)
        halves = np.array([data.rows(self._costs.argmax(axis=1)), means])
        for _ in range(3):
            # The mean's share keeps both halves off the edge, where the gradient is infinite.
            normals = data.divergence.natural(*(halves + 0.1 * (data.mean - halves)))
            beyond = np.vecdot(normals, means)[:, None] < (data.points @ normals.T).T
            masses, halves = data.centroids(posterior * np.array([beyond, ~beyond]))
        masses = np.maximum(masses, 1e-300)
        gains = model.split_gains(fit.atoms, masses, halves, posterior, self._log_z)
        self.best_gain = float(gains.max())
        self._ranking = np.argsort(-gains, kind="stable")
        self._masses = fit.marginal * masses / masses.sum(axis=0)
        self._halves = np.clip(halves + 0.02 * (means - halves), *data.inside)

    def cut(self, ranks: slice) -> Fit:
        """The fit with these components cut in two, where rank 0 gains most."""
        chosen, (marginal, atoms, *_) = self._ranking[ranks], self.fit
        marginal, atoms = np.append(marginal, marginal[chosen]), np.vstack([atoms, atoms[chosen]])
        pairs = np.array([chosen, np.arange(-len(chosen), 0)])
        marginal[pairs] = self._masses[:, chosen]
        atoms[pairs, : self.model.dimension] = self._halves[:, chosen]
        return Fit(marginal, atoms, [])

    def with_points(self, count: int) -> Fit:
        """The fit with light atoms at the best of a few points, most of them costly.

        As the weight of an atom y leaves 0, F falls at the rate c(y) − 1, where
        c(y) = Σᵢ pᵢ·f(xᵢ | y)/Zᵢ. One step of Newton's method sets the weight.
        """
        model, fit, data, costs = self.model, self.fit, self.model.data, self._costs
        spread = np.geomspace(1, data.size, 12).astype(int) - 1
        ranks = np.append(np.arange(8 + 4 * count), spread[spread >= 8 + 4 * count]) % data.size
        rows = np.argsort(-costs.sum(axis=0))[ranks]
        atoms = fit.atoms[costs[:, rows].argmax(axis=0)]
        atoms[:, : model.dimension] = 0.99 * data.rows(rows) + 0.01 * data.mean
        logs = np.hstack([logits[0] for _, logits in model.log_densities(atoms[None])])
        excess = np.exp(np.clip(logs - np.maximum(self._log_z, -1e300), -50, 200)) - 1
        slopes, curvatures = excess @ data.weights, np.maximum(excess**2 @ data.weights, 1e-300)
        best = np.argsort(-slopes, kind="stable")[:count]
        shares = np.clip(slopes / curvatures, np.minimum(data.weights[rows], 1e-3), 0.5 / count)[
            best
        ]
        marginal = np.append((1 - shares.sum()) * fit.marginal, shares)
        return Fit(marginal, np.vstack([fit.atoms, atoms[best]]), [])


def transfers(model: Bregman, fit: Fit, count: int) -> list[Fit]:
    """The ``count`` cheapest ways to hand one point to another atom, as in Hartigan's k-means.

    Where an atom has few points, each draws it so near that EM never lets the point go.
    """
    data = model.data
    posterior = np.hstack([block[1] for block in model.posteriors(fit.marginal, fit.atoms)])
    atom, point = np.nonzero(posterior <= 0.5)
    masses, rows = np.maximum(fit.marginal, 1e-300), data.rows(point)
    joining = information(data, masses[atom], fit.atoms[atom], data.weights[point], rows)
    own = np.minimum(data.distortions(fit.atoms).min(axis=0) * data.weights, 1e300)
    chosen = np.argsort(joining / (joining + own[point] + 1e-300), kind="stable")[:count]
    posteriors, trial = np.repeat(posterior[None], len(chosen), axis=0), np.arange(len(chosen))
    posteriors[trial, :, point[chosen]] = np.eye(len(masses))[atom[chosen]]
    marginals, means = data.centroids(posteriors)
    return [Fit(*law, []) for law in zip(marginals, np.clip(means, *data.inside), strict=True)]
