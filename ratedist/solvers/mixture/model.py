"""What the fitter needs to know of a mixture: its log-density, and its step of EM.

For points xᵢ with weights pᵢ, the fitter minimises F = −Σᵢ pᵢ log Σⱼ qⱼ·f(xᵢ | atomⱼ). An atom is a
row of numbers: a component's mean, and then whatever else the model fits, such as a covariance.
A number that all components share is repeated in every row.

With f = exp(−β·d) for a Bregman divergence d, the M-step moves each atom to its centroid, and EM is
Blahut–Arimoto with free reproduction points (Banerjee, Merugu, Dhillon and Ghosh, 2005).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ratedist.core.assignment import quiet_log, soft_assign
from ratedist.core.points import WeightedPoints
from ratedist.support.arrays import Booleans, Floats, Integers


class Model(ABC):
    """Weighted points, with the kind of component to be fitted to them.

    Marginals have shape (starts, k) and atoms (starts, k, p), so that many starts run at once.
    """

    weights: Floats  # summing to 1
    dimension: int

    @property
    @abstractmethod
    def data(self) -> WeightedPoints:
        """The points, under the divergence in which means are seeded, merged and split."""

    @property
    @abstractmethod
    def limits(self) -> tuple[Floats, Floats, Floats]:
        """For each number of an atom: its least value, its greatest, and its typical spread."""

    @abstractmethod
    def log_densities(self, atoms: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of points, each with log f of shape (starts, k, points).

        A term that depends on the point alone may be left out.
        """

    @abstractmethod
    def step(self, marginal: Floats, atoms: Floats) -> tuple[Floats, Floats, Floats]:
        """F for each start, and the marginal and the atoms after one step of EM."""

    @abstractmethod
    def subset(self, rows: Integers, weights: Floats) -> "Model":
        """The same model of some of the points, under new weights."""

    def rough(self) -> "Model":
        """The same model with a quicker step, if there is one, whose F is good to about 1e-8."""
        return self

    def atoms_at(self, means: Floats) -> Floats:
        """Atoms from which to start, with these means."""
        return means

    def carried(self, atoms: Floats, sizes: Floats) -> Floats:
        """Atoms from which to start, given some that were fitted to only ``sizes`` points each."""
        return atoms

    def collapsed(self, atoms: Floats) -> Booleans:
        """Which components have shrunk to where the likelihood has no maximum."""
        return np.zeros(atoms.shape[:-1], dtype=bool)

    def collapse_gain(self, marginal: Floats, atoms: Floats) -> float:
        """How much of one mixture's log-likelihood is owed to a collapse."""
        return 0.0

    def merge_losses(self, marginal: Floats, atoms: Floats, i: Integers, j: Integers) -> Floats:
        """What is lost by joining each atom i with its j: by default, the means' information."""
        means = atoms[:, : self.dimension]
        return information(self.data, marginal[i], means[i], marginal[j], means[j])

    def split_gains(
        self, atoms: Floats, masses: Floats, means: Floats, posterior: Floats, log_z: Floats
    ) -> Floats:
        """What is gained by cutting each atom into two halves with these masses and means."""
        return information(self.data, masses[0], means[0], masses[1], means[1])

    def remoteness(self) -> Floats:
        """How far each point lies from the middle of the data."""
        return self.data.distortions_from(self.data.mean)

    def posteriors(self, marginal: Floats, atoms: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of points, each with the posterior and the mixture's log-density."""
        log_marginal = quiet_log(marginal)[..., None]
        for block, logits in self.log_densities(atoms):
            logits += log_marginal
            yield block, *soft_assign(logits)


class Bregman(Model):
    """f(x | y) = exp(−β·d(x, y)), at a given slope."""

    def __init__(self, data: WeightedPoints, beta: float) -> None:
        self._data, self.beta = data, beta
        self.weights, self.dimension = data.weights, data.dimension

    @property
    def data(self) -> WeightedPoints:
        return self._data

    @cached_property
    def limits(self) -> tuple[Floats, Floats, Floats]:
        low, high = self.data.inside
        return low, high, np.where(high > low, high - low, 1.0)

    def log_densities(self, atoms: Floats) -> Iterator[tuple[slice, Floats]]:
        return self.data.stream(atoms, self.beta, -self.beta)

    def step(self, marginal: Floats, atoms: Floats) -> tuple[Floats, Floats, Floats]:
        step = self.data.em_step(self.beta, marginal, atoms)
        return step.objective, step.marginal, np.clip(step.atoms, *self.data.inside)

    def carried(self, atoms: Floats, sizes: Floats) -> Floats:
        """A sample may lack something, such as a word, that no atom must rule out."""
        moved = atoms.copy()
        moved[:, : self.dimension] += 1e-4 * (self.data.mean - atoms[:, : self.dimension])
        return moved

    def subset(self, rows: Integers, weights: Floats) -> "Bregman":
        data = self.data
        scales = None if data.scales is None else data.scales[rows]
        return Bregman(
            WeightedPoints(data.points[rows], weights, data.divergence, scales), self.beta
        )


def information(data: WeightedPoints, p: Floats, x: Floats, q: Floats, y: Floats) -> Floats:
    """The Bregman information of masses p at x and q at y."""
    mean = np.clip(x + (q / (p + q))[:, None] * (y - x), *data.inside)
    return p * data.divergence.between(x, mean) + q * data.divergence.between(y, mean)


def least_distortion(data: WeightedPoints, means: Floats) -> Floats:
    """For each start, the mean distortion from a point to the nearest of its means."""
    blocks = data.stream(means)
    return np.asarray(sum(values.min(axis=-2) @ data.weights[block] for block, values in blocks))
