"""The covariance types of `Gaussians`: each one's features, and its moments from their sums.

With independent columns the log-density is linear in 1, x and the squares x². With a matrix it is
linear in 1, x and the products xₐ·x_b, or else is −½·|W(x − μ)|² for a root W of the precision.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ratedist.core.assignment import quiet_log
from ratedist.solvers.mixture.gaussians import Components, Frame, Gaussians
from ratedist.support.arrays import Booleans, Floats, Integers

COVARIANCE_TYPES = ("common", "spherical", "diag", "tied", "full")
MATRIX_TYPES = ("tied", "full")

_FAR = 1e6  # squared widths from the origin, up to which the features leave ten digits


def gaussians(
    points: Floats, weights: Floats, covariance_type: str, *, floor: float | None = None
) -> Gaussians:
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


def _class_of(covariance_type: str) -> type[Gaussians]:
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

    def _components(self, atoms: Floats) -> Components:
        means = self._means(atoms)
        precisions = np.ones(means.shape) / np.maximum(self._scatters(atoms), self.frame.floor)
        far = np.vecdot(means * means, precisions) > _FAR
        return Components(means, precisions, np.log(precisions / self._areas) / 2, far)

    def _log_determinants(self, scatters: Floats) -> Floats:
        return np.asarray(self.dimension * quiet_log(np.abs(scatters)).mean(axis=1))

    def _scatter_of(self, offsets: Floats) -> Floats:
        return np.asarray(np.square(offsets).reshape(len(offsets), len(self._identity), -1).mean(2))

    @cached_property
    def _areas(self) -> Floats:
        return 2 * math.pi * self.frame.units**2

    def _features(self, block: slice, width: int, origin: Floats | None = None) -> Floats:
        if origin is None and self._present is None and self._squares == 1:
            return self._table[:, block]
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

    def _coefficients(self, components: Components) -> Floats:
        means, precisions, log_peaks, _ = components
        constants = log_peaks - precisions * means * means / 2
        terms = [precisions * means, -precisions[:, : self._squares] / 2]
        if self._present is None:
            return np.hstack([constants.sum(axis=1, keepdims=True), *terms])
        return np.hstack([np.zeros((len(means), 1)), *terms, constants])

    def _own_log_density(self, block: slice, components: Components, j: int) -> Floats:
        squares = np.square(self._x[:, block] - components.means[j, :, None])
        cells = components.log_peaks[j, :, None] - components.precisions[j, :, None] / 2 * squares
        return np.asarray(cells.sum(0, where=self._present is None or self._present[:, block]))

    def _own_sums(self, block: slice, components: Components, j: int, weights: Floats) -> Floats:
        return self._features(block, 0, components.means[j]) @ weights

    def _moments(self, sums: Floats, own: Floats, far: Integers) -> tuple[Floats, ...]:
        d, width = self.dimension, len(self._identity)
        if len(far):
            sums[far] = own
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

    def collapsed(self, atoms: Floats) -> Booleans:
        """A matrix has also collapsed if rounding hides its narrowest direction."""
        matrices = self._scatters(atoms).reshape(-1, self.dimension, self.dimension)
        matrices = matrices + self.frame.floor * np.eye(self.dimension)
        sizes = np.sqrt(np.abs(matrices.diagonal(0, 1, 2)))
        least = np.linalg.eigvalsh(matrices / sizes[:, None] / sizes[..., None])[:, 0]
        return super().collapsed(atoms) | (least < 1e-12).reshape(atoms.shape[:-1])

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

    def _log_determinants(self, scatters: Floats) -> Floats:
        matrices = scatters.reshape(-1, self.dimension, self.dimension)
        return np.asarray(np.linalg.slogdet(matrices)[1])

    def _scatter_of(self, offsets: Floats) -> Floats:
        return (offsets[:, :, None] * offsets[:, None]).reshape(len(offsets), -1)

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

    def _components(self, atoms: Floats) -> Components:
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
                return Components(means, single, log_peaks, far)
        return Components(means, roots, log_peaks, far)

    def _features(self, block: slice, width: int) -> Floats:
        linear, d = self._stored[:, block], self.dimension
        if width == d + 1:
            return linear
        features, row = np.empty((width, linear.shape[1])), d + 1
        features[:row], x = linear, features[1:row]
        for a in range(d):
            np.multiply(x[a], x[a:], out=features[row : (row := row + d - a)])
        return features

    def _coefficients(self, components: Components) -> Floats:
        means, roots, log_peaks, far = components
        whitened = np.einsum("kab,kb->ka", roots, means)
        slopes = np.einsum("ka,kab->kb", whitened, roots)
        terms = [log_peaks - np.vecdot(whitened, whitened) / 2, slopes]
        if not self.shared and not far.all():
            a, b = self._pairs
            terms.append((roots.mT @ roots)[:, a, b] * np.where(a == b, -0.5, -1.0))
        return np.column_stack(terms)

    def _shared_terms(self, components: Components, k: int, block: slice | None) -> Any:
        if not self.shared:
            return 0.0
        roots = components.precisions[::k] * ~components.far[::k, None, None]
        if block is None:
            return -np.sum(roots @ self._second_moment * roots, axis=(1, 2)) / 2
        return -np.square(roots @ self._x[:, block]).sum(axis=1, keepdims=True) / 2

    def _own_log_density(self, block: slice, components: Components, j: int) -> Floats:
        root = components.precisions[j]
        affine = np.column_stack([-root @ components.means[j], root]).astype(root.dtype)
        whitened = affine @ self._linear(root)[:, block]
        return np.asarray(components.log_peaks[j] - np.einsum("ji,ji->i", whitened, whitened) / 2)

    def _own_sums(self, block: slice, components: Components, j: int, weights: Floats) -> Floats:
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
