"""Gaussian components whose covariances are fitted, with a floor on their eigenvalues.

An atom is a mean followed by its covariance: one variance, a variance for each column, or a matrix
row by row. The log-density is linear in the features (1, x, xxᵀ), whose posterior sums are also
all that the M-step needs, so a step is two matrix products. A component that is far from the
origin for its width would lose digits that way, and is handled about its own mean.

An atom holds the scatter S of its points. The likeliest covariance with no eigenvalue below the
floor is S with its small eigenvalues raised to the floor, which is done wherever an atom is used.
"""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ratedist.core.assignment import quiet_log, soft_assign
from ratedist.core.points import WeightedPoints, row_blocks
from ratedist.geometry.quadratic import HalfSquared
from ratedist.solvers.mixture.model import Model, least_distortion
from ratedist.support.arrays import Booleans, Floats, Integers

_NEAR = 300.0  # the sum of a component's coefficients, up to which single precision will do
_KEPT = 2**24  # features that a rough model may keep


class Frame(NamedTuple):
    """The coordinates (x − centre)/units in which a model works, and its floor in them."""

    centre: Floats
    units: Floats
    floor: float
    floor_is_given: bool = False  # part of the problem, so that to meet it is no collapse


class Components(NamedTuple):
    """The atoms of all starts, one after another, in the frame."""

    means: Floats  # (K, d)
    precisions: Floats  # (K, d), or for matrices a W with WᵀW the precision, of shape (K, d, d)
    log_peaks: Floats  # (K,) or by column (K, d): the log-density at the mean
    far: Booleans  # (K,)


class Gaussians(Model):
    """What all covariance types share. `covariances.gaussians` builds one."""

    _identity: Floats  # the identity matrix, as an atom would hold it
    _squared_units: Floats  # of those entries
    _width: int  # the number of features
    _is_rough = False

    def __init__(self, points: Floats, weights: Floats, covariance_type: str, frame: Frame) -> None:
        self.points, self.weights, self.frame = points, weights, frame
        self.covariance_type, self.dimension = covariance_type, points.shape[1]
        self.shared = covariance_type in ("common", "tied")
        self._table = table = np.empty((self.dimension + 2, len(points)))  # 1, x and |x|²
        table[0], self._stored, self._x, self._norms = 1.0, table[:-1], table[1:-1], table[-1]
        for start in range(0, len(points), 1024):  # a transpose is fastest in pieces
            piece = self._x[:, start : start + 1024]
            np.subtract(points[start : start + 1024].T, frame.centre[:, None], out=piece)
            piece /= frame.units[:, None]
            self._norms[start : start + 1024] = np.einsum("ji,ji->i", piece, piece)
        self._present = ~np.isnan(self._x) if np.isnan(self._norms).any() else None
        if self._present is not None:
            self._x[~self._present] = 0.0

    @cached_property
    def data(self) -> WeightedPoints:
        points = np.where(np.isnan(self.points), self.frame.centre, self.points)
        return WeightedPoints(points, self.weights, _Standardised(self.frame.units))

    @cached_property
    def limits(self) -> tuple[Floats, Floats, Floats]:
        low = np.append(np.full(self.dimension, -np.inf), np.where(self._identity, 0, -np.inf))
        return low, np.full(len(low), np.inf), np.append(self.frame.units, self._squared_units)

    def subset(self, rows: Integers, weights: Floats) -> Model:
        return type(self)(self.points[rows], weights, self.covariance_type, self.frame)

    def rough(self) -> Model:
        """Features that are kept, in single precision, make a step two or three times as fast."""
        if not self._norms.max() < 1e6:
            return self
        rough = copy.copy(self)
        rough._is_rough = True
        return rough

    @cached_property
    def _single(self) -> Floats:
        features = np.empty((self._width, len(self.weights)), np.float32)
        for block in row_blocks(self.points, self._width):
            features[:, block] = self._features(block, self._width)
        return features

    def remoteness(self) -> Floats:
        return np.asarray(np.nan_to_num(self._norms))

    def atoms_at(self, means: Floats) -> Floats:
        variances = 2 * least_distortion(self.data, means) / self.dimension
        spreads = variances[:, None, None] * self._identity * self._squared_units
        return np.concatenate([means, np.repeat(spreads, means.shape[1], axis=1)], axis=-1)

    def log_densities(self, atoms: Floats) -> Iterator[tuple[slice, Floats]]:
        components = self._components(atoms)
        for block, logits, _ in self._blocks(components, self._coefficients(components)):
            logits = logits.reshape(*atoms.shape[:-1], -1)
            logits += self._shared_terms(components, atoms.shape[1], block)
            yield block, logits

    def step(self, marginal: Floats, atoms: Floats) -> tuple[Floats, Floats, Floats]:
        components = self._components(atoms)
        far = components.far.nonzero()[0]
        objective, sums, own = self._expectations(marginal, components, far)
        objective -= self._shared_terms(components, atoms.shape[1], None)
        masses, shifts, scatters, counts = self._moments(sums, own, far)
        means = np.where(components.far[:, None], components.means, 0.0) + shifts
        scatters, counts = (part.reshape(*marginal.shape, -1) for part in (scatters, counts))
        if self.shared:
            scatters, counts = (part.sum(axis=1, keepdims=True) for part in (scatters, counts))
        moved, d, filled = atoms.copy(), self.dimension, masses.reshape(marginal.shape) > 0
        means = self.frame.centre + self.frame.units * means.reshape(*marginal.shape, d)
        np.copyto(moved[..., :d], means, where=filled[..., None])  # an empty atom stays
        np.divide(scatters * self._squared_units, counts, out=moved[..., d:], where=counts > 0)
        masses = masses.reshape(marginal.shape)
        return objective, masses / masses.sum(axis=1, keepdims=True), moved

    def collapsed(self, atoms: Floats) -> Booleans:
        low = self._eigenvalues(self._scatters(atoms)).min(axis=-1) <= self.frame.floor
        return np.asarray(low.reshape(atoms.shape[:-1]) & (not self.frame.floor_is_given))

    def collapse_gain(self, marginal: Floats, atoms: Floats) -> float:
        """The gain over a unit variance, in a component's collapsed directions and one more."""
        if self.frame.floor_is_given or self.covariance_type == "common":
            return 0.0
        low = self._eigenvalues(self._scatters(atoms)) <= self.frame.floor
        directions = np.minimum(self.dimension * low.mean(axis=1) + low.any(axis=1), self.dimension)
        return -math.log(self.frame.floor) / 2 * float(marginal @ directions)

    def merge_losses(self, marginal: Floats, atoms: Floats, i: Integers, j: Integers) -> Floats:
        """The rise in the components' mean entropy."""
        if self.shared:
            return super().merge_losses(marginal, atoms, i, j)
        p, q, scatters = marginal[i], marginal[j], self._scatters(atoms)
        pooled = scatters[i] + (q / (p + q))[:, None] * (scatters[j] - scatters[i])
        pooled += self._between(p, atoms[i], q, atoms[j])
        own = marginal * self._entropies(scatters)
        return np.asarray((p + q) * self._entropies(pooled) - own[i] - own[j])

    def split_gains(
        self, atoms: Floats, masses: Floats, means: Floats, posterior: Floats, log_z: Floats
    ) -> Floats:
        """The fall in entropy, and what halves of different shapes may gain besides.

        A Gaussian's own log-density has the variance d/2, and that gain is about half of any
        excess. An excess that most components share is the data's own, and no split removes it.
        """
        if self.shared:
            return super().split_gains(atoms, masses, means, posterior, log_z)
        scatters, mass = self._scatters(atoms), masses.sum(axis=0)
        within = scatters - self._between(masses[0], means[0], masses[1], means[1])
        shares, logs = posterior * self.weights, np.log(posterior + 1e-300) + log_z
        logs[shares == 0] = 0.0
        logs -= (np.vecdot(shares, logs) / mass)[:, None]
        variances = np.vecdot(shares, logs * logs) / mass
        usual = max(float(np.median(variances)), self.dimension / 2)
        excess = mass * np.maximum(variances - usual, 0.0)
        fall = mass * (self._entropies(scatters) - self._entropies(within))
        # A cut through one Gaussian lowers its entropy too, but by less than the label costs.
        beyond_label = np.maximum(fall + (masses * np.log(masses / mass)).sum(axis=0), 0.0)
        return np.asarray(
            0.4 * fall + beyond_label + (excess / 2 if self._present is None else 0.0)
        )

    def _between(self, p: Floats, first: Floats, q: Floats, second: Floats) -> Floats:
        """The scatter of the masses p and q at two atoms' means."""
        x, share = self._means(second) - self._means(first), (q / (p + q))[:, None]
        return np.asarray(share * (1 - share) * self._scatter_of(x))

    def _entropies(self, scatters: Floats) -> Floats:
        """Half the log-determinant, which the floor keeps finite."""
        logs = self._log_determinants(scatters + self.frame.floor * self._identity)
        return np.asarray(np.maximum(logs, self.dimension * math.log(self.frame.floor)) / 2)

    def _expectations(
        self, marginal: Floats, components: Components, far: Integers
    ) -> tuple[Floats, Floats, Any]:
        """The E-step: F, the features' posterior sums, and `_own_sums` for the ``far``."""
        exact, log_marginal = self._coefficients(components), quiet_log(marginal).reshape(-1, 1)
        exact[:, :1] += np.maximum(log_marginal, -1e300)
        used = exact
        if self._is_rough and len(self.weights) * self._width <= _KEPT and not len(far):
            level = exact.copy()
            level[:, 0] -= exact[:, 0].max()  # which takes out the units of the data
            used = level.astype(np.float32) if np.abs(level).sum(axis=1).max() < _NEAR else exact
        objective, sums = np.zeros(len(marginal)), np.zeros(exact.shape)
        own: Any = 0.0
        for block, logits, features in self._blocks(components, used):
            weights, by_start = self.weights[block], logits.reshape(*marginal.shape, -1)
            if len(far):
                logits[far] += log_marginal[far]
            if used is not exact:  # subnormal numbers are slow
                np.maximum(by_start, by_start.max(axis=1, keepdims=True) - 40, out=by_start)
            objective -= soft_assign(by_start)[1] @ weights
            logits *= weights.astype(used.dtype, copy=False)
            sums += (features @ logits.T).T
            if len(far):
                own += np.array([self._own_sums(block, components, j, logits[j]) for j in far])
        if used is not exact:  # the sums are the gradient of −F, so they undo the rounding
            rounded = np.vecdot(level - used, sums).reshape(marginal.shape).sum(axis=1)
            objective -= exact[:, 0].max() + rounded
        return objective, sums, own

    def _blocks(
        self, components: Components, coefficients: Floats
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of points, each with its logits, of shape (K, points), and with its features."""
        far, width = components.far.nonzero()[0], coefficients.shape[1]
        kept = None if coefficients.dtype == np.float64 else self._single
        for block in row_blocks(self.points, max(len(coefficients), width * (kept is None))):
            features = self._features(block, width) if kept is None else kept[:, block]
            logits = coefficients @ features
            for j in far.tolist():
                logits[j] = self._own_log_density(block, components, j)
            yield block, logits, features

    def _means(self, atoms: Floats) -> Floats:
        means = atoms[..., : self.dimension].reshape(-1, self.dimension)
        return (means - self.frame.centre) / self.frame.units

    def _scatters(self, atoms: Floats) -> Floats:
        return (atoms[..., self.dimension :] / self._squared_units).reshape(-1, self._identity.size)

    def _shared_terms(self, components: Components, k: int, block: slice | None) -> Any:
        """What the features leave out of each start's log-densities, or with no block its mean."""
        return 0.0

    @abstractmethod
    def covariances(self, atoms: Floats) -> Floats:
        """Each atom's covariance, with the floor applied: of shape (k, 1), (k, d) or (k, d, d)."""

    @abstractmethod
    def _eigenvalues(self, scatters: Floats) -> Floats: ...

    @abstractmethod
    def _log_determinants(self, scatters: Floats) -> Floats: ...

    @abstractmethod
    def _scatter_of(self, offsets: Floats) -> Floats:
        """Each offset's product with itself, as an atom would hold it."""

    @abstractmethod
    def _components(self, atoms: Floats) -> Components: ...

    @abstractmethod
    def _features(self, block: slice, width: int) -> Floats:
        """``width`` rows: 1, then x, then the rest."""

    @abstractmethod
    def _coefficients(self, components: Components) -> Floats:
        """The log-density in terms of the features."""

    @abstractmethod
    def _own_log_density(self, block: slice, components: Components, j: int) -> Floats:
        """The log-density of one component, from the points' offsets from its mean."""

    @abstractmethod
    def _own_sums(self, block: slice, components: Components, j: int, weights: Floats) -> Floats:
        """The weighted sums of the offsets' features."""

    @abstractmethod
    def _moments(self, sums: Floats, own: Floats, far: Integers) -> tuple[Floats, ...]:
        """Masses, means, summed squares about those means, and the weight of each such sum."""


class _Standardised(HalfSquared):
    """Half the squared error, with a unit for each column."""

    def __init__(self, units: Floats) -> None:
        self.factor = 0.5 / units**2  # type: ignore[assignment]

    def generator(self, x: Floats) -> Floats:
        return np.asarray((x * x) @ self.factor)
