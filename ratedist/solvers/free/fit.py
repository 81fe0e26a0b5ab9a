"""A reproduction law at one slope, with all that the solver knows of the data.

The solver reads the data in two ways. A `Fit` holds the posterior of the atoms given each point,
and its sums. A `Frame` holds the derivatives of the kernel K = exp(−βd) at some places y: the
metric β·s·∇²φ(y), whose unit is the kernel width, and each point's score ∇ log K in that unit.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ratedist.certificate import rounding
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.geometry.separable import Separable
from ratedist.solvers.free.merging import merged
from ratedist.support.arrays import Floats

COARSE, FINE = 2e-3, 1e-7  # βd within which atoms merge; a wrong merge shows as a peak
KEPT_ENTRIES = 2e7  # of a posterior that is held whole; a larger one is computed at each use


Axes = tuple[Floats, Floats]


def principal(matrices: Floats) -> Axes:
    """The rising eigenvalues and the eigenvectors of symmetric matrices in kernel widths.

    Entries that only rounding could give count as 0, since LAPACK may fail on them.
    """
    sizes = np.abs(matrices)
    matrices = np.where((sizes > 1e-30) & (sizes < 1e12), matrices, 0.0)
    if matrices.shape[1] == 1:
        return matrices[:, 0], np.ones(matrices.shape)
    return np.linalg.eigh(matrices)


class Fit:
    """A law, its posterior, and the EM step from it. The atoms are in order and have weight.

    ``forecast`` is the log Z that the last Newton step aimed at. Where it came nearly true it
    gives the `dual` weights, which are nearer to the optimum's p/Z than this law's own are.
    """

    def __init__(
        self, data: WeightedPoints, beta: float, law: Law, forecast: Floats | None = None
    ) -> None:
        self.data, self.beta, self.law = data, beta, law
        self.marginal, self.atoms = law.marginal, law.atoms
        self.log_z, sums = np.empty(data.size), np.zeros((len(law.atoms), data.dimension + 2))
        blocks = data.active_posteriors(beta, law.marginal, law.atoms)
        self._kept = list(blocks) if data.size * len(law.atoms) <= KEPT_ENTRIES else []
        for near, block, posterior, log_z in self._kept or blocks:
            self.log_z[block] = log_z
            sums[near] += posterior @ data.summands[block]
        self.objective = -float(data.weights @ self.log_z)
        self.output, self.centroids = data.means(sums, law.atoms)
        self.c = self.output / law.marginal  # at the atoms
        self.scales = np.maximum(sums[:, -2], 1e-300) / np.maximum(self.output, 1e-300)
        miss = self.log_z - (self.log_z if forecast is None else forecast)
        self.miss = np.where(np.abs(miss) < 0.2, miss, 0.0)
        self.dual = data.log_weights - self.log_z + self.miss  # the log of each point's weight in c

    @property
    def blocks(self) -> Iterable[tuple[slice, slice, Floats, Floats]]:
        """Runs of atoms and blocks of points, with their posterior and log Z."""
        return self._kept or self.data.active_posteriors(self.beta, self.marginal, self.atoms)

    @cached_property
    def noise(self) -> float:
        """About how far rounding moves log c."""
        data, beta = self.data, self.beta
        if data.is_short_line:
            return 2e-15 + data.divergence.rounding(data.points, beta * data.largest_scale)
        # Atoms near an edge can be much further from the data's mean than any point is.
        reach = beta * data.largest_scale * data.divergence.between(data.mean, self.atoms)
        return rounding.of_kernel(data, beta) + rounding.ULPS * min(reach.max(), 2e4)

    @cached_property
    def frame(self) -> "Frame":
        """The derivatives of the kernel at the atoms."""
        return Frame(self.data, self.beta, self.atoms, self.scales)

    @cached_property
    def residual(self) -> float:
        """How far the law is from c = 1 and ∇c = 0 at its atoms."""
        centroids = _unless_rounding(self.centroids, self.atoms)
        between = self.data.divergence.between(centroids, self.atoms)
        shift = (2 * self.beta * max(float((self.scales * between).max()), 0.0)) ** 0.5
        return max(float(np.abs(self.c - 1).max()), shift)

    def from_atoms(self, places: Floats) -> Floats:
        """The divergence of each atom from the ``places``, with a row for each place."""
        if self.data.dimension == 1:
            return self.data.divergence.matrix(self.atoms, places).T
        return self._as_points.distortions(places, self.beta * self.data.largest_scale)

    @cached_property
    def _as_points(self) -> WeightedPoints:
        return WeightedPoints.uniform(self.atoms, self.data.divergence)

    def moved_to(
        self, marginal: Floats, atoms: Floats, radius: float, forecast: Floats | None = None
    ) -> "Fit":
        """The fit of new weights and places for these atoms, merging those within βd = radius."""
        close = radius / (self.beta * self.scales)
        law = merged(self.data.divergence, Law(marginal, atoms), close)
        fit = Fit(self.data, self.beta, law, forecast)
        if fit.objective < np.inf:
            return fit
        # An atom that rounded onto the domain's edge has lost its light points.
        return Fit(self.data, self.beta, Law(law.marginal, np.clip(law.atoms, *self.data.inside)))

    def after_em(self, radius: float) -> "Fit":
        """The fit after one step of EM."""
        return self.moved_to(self.output, _unless_rounding(self.centroids, self.atoms), radius)


def _unless_rounding(targets: Floats, places: Floats) -> Floats:
    """The mean of one point can round off it, which a steep enough kernel would feel."""
    return np.where(np.abs(targets - places) <= 1e-15 * np.abs(places), places, targets)


class Frame:
    """Coordinates around each place, in kernel widths. No move is normal to the domain's edge.

    ``scales`` is the mean scale of the points that are felt at each place.
    """

    def __init__(self, data: WeightedPoints, beta: float, places: Floats, scales: Floats) -> None:
        self.data, self.places, self.scales = data, places, scales
        divergence, d = data.divergence, data.dimension
        hessians = self._factor = self._inverse = None
        if isinstance(divergence, Separable):
            bends = divergence.bend(places + 0.0)
        else:
            hessians = divergence.curvature(places, np.eye(d))
            bends = np.einsum("kii->ki", hessians)
        inside = bends < 1e280 / max(beta * data.largest_scale, 1.0)
        lengths = np.sqrt(np.where(inside, np.maximum(bends, 1e-300), 1.0))
        self._roots = inside * lengths * np.sqrt(beta * scales)[:, None]
        self._widths = inside / (self._roots + ~inside)
        if hessians is not None and d > 1:  # factor what is left: a matrix of correlations
            shared = inside[:, :, None] & inside[:, None, :] & ~np.eye(d, dtype=bool)
            correlations = np.where(shared, hessians, 0.0) / lengths[:, None] / lengths[:, :, None]
            values, vectors = principal(correlations + np.eye(d))
            roots = np.sqrt(np.maximum(values, 1e-13))[:, None]
            self._factor, self._inverse = vectors * roots, vectors / roots

    def whitened(self, offsets: Floats) -> Floats:
        """Some vectors for each place, (k, m, d), in kernel widths."""
        offsets = offsets * self._roots[:, None]
        return np.asarray(offsets if self._factor is None else offsets @ self._factor)

    def way_to(self, targets: Floats) -> Floats:
        """From each place to its target, in kernel widths."""
        offsets = _unless_rounding(targets, self.places) - self.places
        return self.whitened(offsets[:, None])[:, 0]

    def scores(self, near: slice, block: slice) -> Floats:
        """The scores of a block of points at some of the places: (places, d, points)."""
        points = np.ascontiguousarray(self.data.points[block].T)
        scores: Floats = points - self.places[near, :, None]
        scores *= (self._roots[near] / self.scales[near, None])[:, :, None]
        if self.data.scales is not None:
            scores *= self.data.scales[block]
        return scores if self._factor is None else self._factor[near].swapaxes(1, 2) @ scores

    def moved(self, moves: Floats, centroids: Floats) -> Floats:
        """The places after these moves, kept off the sides of the data's box.

        A place may come as close to a side as its centroid does. Otherwise it keeps a share of
        its distance, since no later step could bring it back from the domain's edge.
        """
        if self._inverse is not None:
            moves = np.einsum("kab,kb->ka", self._inverse, moves)
        share = np.minimum(np.abs(moves), 0.02)
        low, high = (end + share * (self.places - end) for end in (self.data.low, self.data.high))
        places = np.maximum(self.places + moves * self._widths, np.minimum(low, centroids))
        return np.asarray(np.minimum(places, np.maximum(high, centroids)))
