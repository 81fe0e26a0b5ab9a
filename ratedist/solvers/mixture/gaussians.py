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

COVARIANCE_TYPES = ("common", "spherical", "diag", "tied", "full")
MATRIX_TYPES = ("tied", "full")

_FAR = 1e6  # squared widths from the origin, up to which the features leave ten digits
_NEAR = 300.0  # the sum of a component's coefficients, up to which single precision will do
_KEPT = 2**24  # features that a rough model may keep


class Frame(NamedTuple):
    """The coordinates (x − centre)/units in which a model works, and its floor in them."""

    centre: Floats
    units: Floats
    floor: float
    floor_is_given: bool = False  # part of the problem, so that to meet it is no collapse


def gaussians(
    points: Floats, weights: Floats, covariance_type: str, *, floor: float | None = None
) -> "Gaussians":
    """The model of ``points``, with a ``covariance_type`` from `COVARIANCE_TYPES`.

    No covariance has an eigenvalue below ``floor``. By default the floor follows the spread of each
    column, and a component that meets it has collapsed. NaN marks a missing cell, for the types
    whose columns are independent.
    """
    frame = _frame(points, covariance_type, floor)
    return _class_of(covariance_type)(points, weights, covariance_type, frame)


def log_joint(
    points: Floats, covariance_type: str, marginal: Floats, means: Floats, covariances: Floats
) -> Iterator[Floats]:
    """log(qⱼ·f(x | j)) of a given mixture, of shape (k, points), for successive blocks of points.

    The covariances have the shape that `Gaussians.covariances` gives.
    """
    variances = covariances if covariances.ndim == 2 else covariances.diagonal(0, 1, 2)
    units = np.sqrt(np.median(variances, axis=0)) + np.zeros(means.shape[1])
    frame = Frame(np.median(means, axis=0), units, 1e-100)
    atoms = np.hstack([means, covariances.reshape(len(means), -1)])
    for part in np.array_split(points, 1 + len(points) // 2**14):
        model = _class_of(covariance_type)(part, np.ones(len(part)), covariance_type, frame)
        for _, logits in model.log_densities(atoms[None]):
            yield np.add(logits[0], quiet_log(marginal)[:, None], out=logits[0])


def _class_of(covariance_type: str) -> type["Gaussians"]:
    return _Correlated if covariance_type in MATRIX_TYPES else _Independent


def _frame(points: Floats, covariance_type: str, floor: float | None) -> Frame:
    """The unit of a column is about its standard deviation within a group.

    It is the median distance between neighbouring ventiles of the distinct values, times 6, which
    neither an outlier nor a wide gap between groups can inflate.
    """
    centre, units = np.zeros(points.shape[1]), np.zeros(points.shape[1])
    for j, column in enumerate(points.T):
        values = np.unique(column[:: 1 + len(column) // 1024])
        if not (values[1:] > values[:-1]).any():
            values = np.unique(column)
        values = values[~np.isnan(values)]
        ventiles = np.interp(np.linspace(0, len(values) - 1, 21), np.arange(len(values)), values)
        centre[j], units[j] = ventiles[10], 6 * np.sort(np.diff(ventiles))[10]
    fallback = np.where(centre != 0, np.abs(centre), 1.0)  # for a constant column
    if floor is None and covariance_type not in ("common", "spherical"):
        return Frame(centre, np.where(units > 0, units, fallback), 1e-8)
    unit = units.max() or fallback[0]
    units[:] = unit
    if floor is not None:
        return Frame(centre, units, floor / unit**2, floor_is_given=True)
    if covariance_type == "common":  # it collapses only onto k distinct points, up to rounding
        return Frame(centre, units, (1e-14 * max(np.abs(centre).max() / unit, 10.0)) ** 2)
    return Frame(centre, units, 1e-8)


class _Components(NamedTuple):
    """The atoms of all starts, one after another, in the frame."""

    means: Floats  # (K, d)
    precisions: Floats  # (K, d), or for matrices a W with WᵀW the precision, of shape (K, d, d)
    log_peaks: Floats  # (K,) or by column (K, d): the log-density at the mean
    far: Booleans  # (K,)


class Gaussians(Model):
    """What all covariance types share. `gaussians` builds one."""

    _identity: Floats  # the identity matrix, as an atom would hold it
    _squared_units: Floats  # of those entries
    _width: int  # the number of features
    _is_rough = False

    def __init__(self, points: Floats, weights: Floats, covariance_type: str, frame: Frame) -> None:
        self.points, self.weights, self.frame = points, weights, frame
        self.covariance_type, self.dimension = covariance_type, points.shape[1]
        self.shared = covariance_type in ("common", "tied")
        self._stored = np.empty((self.dimension + 1, len(points)))  # the features 1 and x
        self._stored[0], self._x, self._norms = 1.0, self._stored[1:], np.empty(len(points))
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
        far = np.flatnonzero(components.far)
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

    def entropies(self, atoms: Floats) -> Floats:
        if self.shared:
            return super().entropies(atoms)
        values = np.maximum(self._eigenvalues(self._scatters(atoms)), self.frame.floor)
        return np.asarray(np.log(values).mean(axis=1) * self.dimension / 2)

    def misfits(self, atoms: Floats, shares: Floats) -> Floats:
        """A Gaussian's own log-density has the variance d/2.

        If its points come from two with other covariances, a split gains about half the excess.
        """
        if self.shared or self._present is not None:
            return super().misfits(atoms, shares)
        logs = np.hstack([logits[0] for _, logits in self.log_densities(atoms[None])])
        logs, masses = np.where(shares > 0, logs, 0.0), shares.sum(axis=1) + 1e-300
        logs -= (np.vecdot(shares, logs) / masses)[:, None]
        excess = np.vecdot(shares, logs * logs) - masses * self.dimension / 2
        return np.asarray(np.maximum(excess, 0.0) / 2)

    def _expectations(
        self, marginal: Floats, components: _Components, far: Integers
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
            own += np.array([self._own_sums(block, components, j, logits[j]) for j in far])
        if used is not exact:  # the sums are the gradient of −F, so they undo the rounding
            rounded = np.vecdot(level - used, sums).reshape(marginal.shape).sum(axis=1)
            objective -= exact[:, 0].max() + rounded
        return objective, sums, own

    def _blocks(
        self, components: _Components, coefficients: Floats
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of points, each with its logits, of shape (K, points), and with its features."""
        far, width = np.flatnonzero(components.far), coefficients.shape[1]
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

    def _shared_terms(self, components: _Components, k: int, block: slice | None) -> Any:
        """What the features leave out of each start's log-densities, or with no block its mean."""
        return 0.0

    @abstractmethod
    def covariances(self, atoms: Floats) -> Floats:
        """Each atom's covariance, with the floor applied: of shape (k, 1), (k, d) or (k, d, d)."""

    @abstractmethod
    def _eigenvalues(self, scatters: Floats) -> Floats: ...

    @abstractmethod
    def _components(self, atoms: Floats) -> _Components: ...

    @abstractmethod
    def _features(self, block: slice, width: int) -> Floats:
        """``width`` rows: 1, then x, then the rest."""

    @abstractmethod
    def _coefficients(self, components: _Components) -> Floats:
        """The log-density in terms of the features."""

    @abstractmethod
    def _own_log_density(self, block: slice, components: _Components, j: int) -> Floats:
        """The log-density of one component, from the points' offsets from its mean."""

    @abstractmethod
    def _own_sums(self, block: slice, components: _Components, j: int, weights: Floats) -> Floats:
        """The weighted sums of the offsets' features."""

    @abstractmethod
    def _moments(self, sums: Floats, own: Floats, far: Integers) -> tuple[Floats, ...]:
        """Masses, means, summed squares about those means, and the weight of each such sum."""


class _Independent(Gaussians):
    """Independent columns. After 1 and x come the squares, and then which cells are present."""

    def __init__(self, points: Floats, weights: Floats, covariance_type: str, frame: Frame) -> None:
        super().__init__(points, weights, covariance_type, frame)
        self._identity = np.ones(self.dimension if covariance_type == "diag" else 1)
        self._squared_units = frame.units[: len(self._identity)] ** 2
        self._squares = len(self._identity) if self._present is None else self.dimension
        self._width = 1 + self._squares + self.dimension * (1 if self._present is None else 2)

    def covariances(self, atoms: Floats) -> Floats:
        return np.maximum(self._scatters(atoms), self.frame.floor) * self._squared_units

    def _eigenvalues(self, scatters: Floats) -> Floats:
        return scatters

    def _components(self, atoms: Floats) -> _Components:
        means = self._means(atoms)
        precisions = np.ones(means.shape) / np.maximum(self._scatters(atoms), self.frame.floor)
        far = np.vecdot(means * means, precisions) > _FAR
        return _Components(means, precisions, np.log(precisions / self._areas) / 2, far)

    @cached_property
    def _areas(self) -> Floats:
        return 2 * math.pi * self.frame.units**2

    def _features(self, block: slice, width: int, origin: Floats | None = None) -> Floats:
        linear, d = self._stored[:, block], self.dimension
        features = np.empty((self._width, linear.shape[1]))
        features[: d + 1], x, squares = linear, features[1 : d + 1], features[d + 1 :]
        if origin is not None:
            x -= origin[:, None]
        if self._present is not None:
            squares[d:] = self._present[:, block]
            x *= squares[d:]
        if self._squares == d:
            np.square(x, out=squares[:d])
        else:
            squares[0] = np.einsum("ji,ji->i", x, x)
        return features

    def _coefficients(self, components: _Components) -> Floats:
        means, precisions, log_peaks, _ = components
        constants = log_peaks - precisions * means * means / 2
        terms = [precisions * means, -precisions[:, : self._squares] / 2]
        if self._present is None:
            return np.hstack([constants.sum(axis=1, keepdims=True), *terms])
        return np.hstack([np.zeros((len(means), 1)), *terms, constants])

    def _own_log_density(self, block: slice, components: _Components, j: int) -> Floats:
        squares = np.square(self._x[:, block] - components.means[j, :, None])
        cells = components.log_peaks[j, :, None] - components.precisions[j, :, None] / 2 * squares
        return np.asarray(cells.sum(0, where=self._present is None or self._present[:, block]))

    def _own_sums(self, block: slice, components: _Components, j: int, weights: Floats) -> Floats:
        return self._features(block, 0, components.means[j]) @ weights

    def _moments(self, sums: Floats, own: Floats, far: Integers) -> tuple[Floats, ...]:
        d, width = self.dimension, len(self._identity)
        sums[far] = own.reshape(-1, sums.shape[1])
        first, second = sums[:, 1 : d + 1], sums[:, d + 1 : d + 1 + self._squares]
        counts = sums[:, :1] + 0 * first if self._present is None else sums[:, -d:]
        means = first / np.maximum(counts, 1e-300)

        def pooled(values: Floats) -> Floats:
            return values if width > 1 else values.sum(axis=1, keepdims=True)

        scatters = np.maximum(pooled(second) - pooled(first * means), 0.0)
        return sums[:, 0], means, scatters, pooled(counts)


class _Correlated(Gaussians):
    """Covariance matrices. After 1 and x come the products xₐ·x_b, for a ≤ b.

    A tied matrix needs no products, which are the same for every component. Where columns far
    outnumber components the products cost more than they save, and each is handled on its own.
    """

    def __init__(self, points: Floats, weights: Floats, covariance_type: str, frame: Frame) -> None:
        super().__init__(points, weights, covariance_type, frame)
        self._identity = np.eye(self.dimension).ravel()
        self._squared_units = np.outer(frame.units, frame.units).ravel()
        self._pairs = np.triu_indices(self.dimension)
        self._width = 1 + self.dimension + (0 if self.shared else len(self._pairs[0]))

    def carried(self, atoms: Floats, sizes: Floats) -> Floats:
        """Correlations that few points have set are mostly noise, and are shrunk."""
        d, shrunk = self.dimension, atoms.copy()
        if not self.shared:
            shrunk[:, d:] *= np.where(self._identity, 1.0, (sizes / (sizes + 2 * d))[:, None])
        return shrunk

    def covariances(self, atoms: Floats) -> Floats:
        values, axes = self._spectra(self._scatters(atoms))
        matrices = (axes * values[:, None]) @ axes.mT
        return (matrices + matrices.mT) / 2 * self._squared_units.reshape(axes.shape[1:])

    def _eigenvalues(self, scatters: Floats) -> Floats:
        return np.linalg.eigvalsh(scatters.reshape(-1, self.dimension, self.dimension))

    def _spectra(self, scatters: Floats) -> tuple[Floats, Floats]:
        values, axes = np.linalg.eigh(scatters.reshape(-1, self.dimension, self.dimension))
        return np.maximum(values, self.frame.floor), axes

    def _whitening(self, scatters: Floats) -> tuple[Floats, Floats]:
        """W and the log-determinant of each covariance; by Cholesky, unless the floor is met."""
        try:
            np.linalg.cholesky(scatters - self.frame.floor * np.eye(self.dimension))
            factors = np.linalg.cholesky(scatters)
        except np.linalg.LinAlgError:
            values, axes = self._spectra(scatters)
            return axes.mT / np.sqrt(values)[..., None], np.log(values).sum(axis=1)
        return np.linalg.inv(factors), 2 * np.log(factors.diagonal(0, 1, 2)).sum(axis=1)

    def _components(self, atoms: Floats) -> _Components:
        means, k = self._means(atoms), atoms.shape[-2]
        scatters = self._scatters(atoms[..., :1, :] if self.shared else atoms)
        roots, log_dets = self._whitening(scatters.reshape(-1, self.dimension, self.dimension))
        log_peaks = -(log_dets + np.log(2 * math.pi * self.frame.units**2).sum()) / 2
        if self.shared:
            roots, log_peaks = np.repeat(roots, k, axis=0), np.repeat(log_peaks, k)
        far = (np.vecdot(means, means) + 1) * np.einsum("kab,kab->k", roots, roots) > _FAR
        if self.shared:
            far = np.repeat(far.reshape(-1, k).any(axis=1), k)
        elif self.dimension > 2 * len(means) + 8:
            far[:] = True
            if self._is_rough and np.vecdot(np.square(roots).sum(axis=1), means**2 + 1).max() < 1e4:
                # Single precision will do. The peaks must be those of the rounded matrices.
                inverses, single = scatters.reshape(roots.shape) @ roots.mT, roots.astype("f4")
                log_peaks += np.einsum("kab,kba->k", single - roots, inverses)
                return _Components(means, single, log_peaks, far)
        return _Components(means, roots, log_peaks, far)

    def _features(self, block: slice, width: int) -> Floats:
        linear, d = self._stored[:, block], self.dimension
        if width == d + 1:
            return linear
        features, row = np.empty((width, linear.shape[1])), d + 1
        features[:row], x = linear, features[1:row]
        for a in range(d):
            np.multiply(x[a], x[a:], out=features[row : (row := row + d - a)])
        return features

    def _coefficients(self, components: _Components) -> Floats:
        means, roots, log_peaks, far = components
        whitened = np.einsum("kab,kb->ka", roots, means)
        slopes = np.einsum("ka,kab->kb", whitened, roots)
        terms = [log_peaks - np.vecdot(whitened, whitened) / 2, slopes]
        if not self.shared and not far.all():
            a, b = self._pairs
            terms.append((roots.mT @ roots)[:, a, b] * np.where(a == b, -0.5, -1.0))
        return np.column_stack(terms)

    def _shared_terms(self, components: _Components, k: int, block: slice | None) -> Any:
        if not self.shared:
            return 0.0
        roots = components.precisions[::k] * ~components.far[::k, None, None]
        if block is None:
            return -np.sum(roots @ self._second_moment * roots, axis=(1, 2)) / 2
        return -np.square(roots @ self._x[:, block]).sum(axis=1, keepdims=True) / 2

    def _own_log_density(self, block: slice, components: _Components, j: int) -> Floats:
        root = components.precisions[j]
        affine = np.column_stack([-root @ components.means[j], root]).astype(root.dtype)
        whitened = affine @ self._linear(root)[:, block]
        return np.asarray(components.log_peaks[j] - np.einsum("ji,ji->i", whitened, whitened) / 2)

    def _own_sums(self, block: slice, components: _Components, j: int, weights: Floats) -> Floats:
        """In many dimensions most points have no weight in a given component, and are skipped."""
        linear = self._linear(components.precisions)
        used = np.flatnonzero(weights > np.finfo(linear.dtype).eps / 100 * weights.max())
        offsets = linear[:, block].take(used, axis=1)
        offsets[1:] -= components.means[j, :, None].astype(linear.dtype)
        offsets *= np.sqrt(weights[used]).astype(linear.dtype)
        return np.asarray(offsets @ offsets.T, float)

    def _linear(self, like: Floats) -> Floats:
        return self._stored if like.dtype == np.float64 else self._single_linear

    @cached_property
    def _single_linear(self) -> Floats:
        return self._stored.astype(np.float32)

    def _moments(self, sums: Floats, own: Floats, far: Integers) -> tuple[Floats, ...]:
        d, (a, b) = self.dimension, self._pairs
        masses, first, second = sums[:, 0], sums[:, 1 : d + 1], np.zeros((len(sums), d, d))
        if self.shared:  # only the sum over the components matters
            second += masses[:, None, None] * self._second_moment
        elif sums.shape[1] > d + 1:
            second[:, a, b] = second[:, b, a] = sums[:, d + 1 :]
        if len(far):
            first[far], second[far] = own[:, 0, 1:], own[:, 1:, 1:]
        means = first / np.maximum(masses, 1e-300)[:, None]
        return masses, means, second - first[:, :, None] * means[:, None], masses

    @cached_property
    def _second_moment(self) -> Floats:
        return (self._x * self.weights) @ self._x.T


class _Standardised(HalfSquared):
    """Half the squared error, with a unit for each column."""

    def __init__(self, units: Floats) -> None:
        self.factor = 0.5 / units**2  # type: ignore[assignment]

    def generator(self, x: Floats) -> Floats:
        return np.asarray((x * x) @ self.factor)
