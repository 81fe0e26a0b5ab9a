"""Coordinates in which the convex hull of the points is cut into boxes.

A chart gives each point xᵢ coordinates uᵢ, such that a mean of the xᵢ has the same mean of the uᵢ.
All that a proof asks of a chart is `reach`: a centre z for a box, and the most d(y, z) in it.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ratedist.certificate import rounding
from ratedist.core.c_function import grid_columns
from ratedist.core.points import WeightedPoints
from ratedist.geometry.entropies import KullbackLeibler
from ratedist.geometry.quadratic import Squared
from ratedist.support.arrays import Floats


@dataclass(frozen=True)
class Chart:
    """The points' own coordinates. A box is a column of ``low`` and of ``high``."""

    data: WeightedPoints
    coordinates: Floats  # (n, k)

    @cached_property
    def corners(self) -> tuple[Floats, Floats]:
        """The box that holds the whole hull."""
        return self.coordinates.min(axis=0)[:, None], self.coordinates.max(axis=0)[:, None]

    @cached_property
    def dimension(self) -> int:
        """The number of coordinates that vary freely."""
        return int(np.count_nonzero(np.less(*self.corners))) - (self.sums is not None)

    @cached_property
    def sums(self) -> tuple[float, float] | None:
        """The range of the coordinates' sum, if it is nearly constant, as on a simplex."""
        u, (low, high) = self.coordinates, self.corners
        if u.shape[1] == 1 or np.ptp(sums := u.sum(axis=1)) > 1e-7 * (high - low).max():
            return None
        margin = rounding.of_sum(float(np.abs(u).sum(axis=1).max()), 8)
        return sums.min() - margin, sums.max() + margin

    @cached_property
    def columns(self) -> list[WeightedPoints]:
        """What `log_c_on_grid` needs, if the centres of halved boxes lie on a grid."""
        return grid_columns(self.data) if self.sums is None else []

    def enclosure(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The corners of a box in the points' own coordinates that holds this one."""
        return low, high

    def reach(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """Centres z, as rows; a bound on d(y, z) in each box; and each axis's share in it."""
        d, centre = self.data.divergence, low / 2 + high / 2
        # Between neighbouring floats the centre rounds to a corner, which may be on an edge.
        centre = np.where(centre == self.data.high[:, None], low, centre).T
        if d.is_separable:
            shares = np.maximum(*d.terms(np.array([low.T, high.T]), centre)).T
            return centre, shares.sum(axis=0), shares
        # d(·, z) is convex, so it is largest at a vertex.
        vertices = product([False, True], repeat=len(low))
        radius = np.max([d.between(np.where(up, high.T, low.T), centre) for up in vertices], axis=0)
        axes = np.eye(len(low), dtype=bool)[:, None]
        sides = [d.between(np.where(axes, end.T, centre), centre) for end in (low, high)]
        return centre, radius, np.maximum(*sides)


@dataclass(frozen=True)
class Barycentric(Chart):
    """For points in a flat of few dimensions: y = data.low + u·axes, within ``error``."""

    axes: Floats  # (k, d)
    error: Floats  # (d,)

    def enclosure(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        floor, ceiling = self.data.low[:, None], self.data.high[:, None]
        least, most = self.axes.T @ low, self.axes.T @ high  # no axis has a negative entry
        sizes = self.axes.T @ np.maximum(-low, high) + np.abs(floor)
        error = self.error[:, None] + rounding.of_sum(sizes, 2)
        return (
            np.clip(floor + least - error, floor, ceiling),
            np.clip(floor + most + error, floor, ceiling),
        )

    def reach(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        least, most = self.enclosure(low, high)
        centre, radius, shares = super().reach(least, most)
        rates = np.minimum(shares, 1e100) / np.maximum(most - least, 1e-200)
        return centre, radius, (high - low) * (self.axes @ rates)


class Mixtures(Barycentric):
    """For a few probability vectors under KL: u holds the weights of a mixture of them."""

    def reach(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """As d(y, z) ≤ Σⱼ (yⱼ − zⱼ)²/(min(yⱼ, zⱼ) + zⱼ), a quadratic form in u bounds it.

        If z is the mixture whose weights are proportional to the box's middle, then
        y − z = Σₖ (uₖ − middleₖ)·(xₖ − z). The form is convex, so it is largest at a vertex.
        """
        axes, floor, k = self.axes, self.data.low, len(low)
        weights, half = ((low + high) / (low + high).sum(axis=0)).T, (high - low).T / 2
        centre = np.maximum(floor + weights @ axes, 1e-200 * (self.data.high > 0))
        curvatures = 1 / np.maximum(np.minimum(floor + low.T @ axes, centre) + centre, 1e-200)
        gram = np.tensordot(curvatures, axes[:, None] * axes, (1, 2))
        edges = half[:, :, None] * (np.eye(k) - weights[:, None])
        form = edges @ gram @ edges.swapaxes(1, 2)
        signs = np.array(list(product([1.0, -1.0], repeat=k)))[: 2 ** (k - 1)]
        radius = np.tensordot(form, signs[:, None] * signs[..., None], ((1, 2), (1, 2))).max(axis=1)
        sizes = (half + weights * half.sum(axis=1, keepdims=True)) * gram.diagonal(0, 1, 2) ** 0.5
        radius += rounding.of_sum(sizes.sum(axis=1) ** 2, k)
        radius = (np.sqrt(radius) + rounding.of_sum(1.0, k)) ** 2  # the centre is rounded too
        return centre, radius, np.abs(form).sum(axis=2).T


def barycentric(data: WeightedPoints, most: int) -> Barycentric | None:
    """Coordinates on a simplex of some of the points, if ``most`` dimensions hold them all."""
    width = np.where(data.high > data.low, data.high - data.low, 1.0)
    offsets = data.points - data.low
    # Gram–Schmidt, taking the farthest point each time.
    noise = (1e-12 + 32 * rounding.ULPS * np.abs(data.mean) / width).max()
    left, corners = (offsets - offsets[0]) / width, [0]
    while np.abs(left).max() > noise:
        if len(corners) > min(most, data.size - 2):
            break
        corners.append(int(np.argmax((left * left).sum(axis=1))))
        axis = left[corners[-1]] / np.linalg.norm(left[corners[-1]])
        left = left - np.outer(left @ axis, axis)
    else:
        axes = offsets[corners]
        steps = ((offsets - axes[0]) / width) @ np.linalg.pinv((axes[1:] - axes[0]) / width)
        u = np.column_stack([1 - steps.sum(axis=1), steps])
        return Barycentric(data, u, axes, np.abs(offsets - u @ axes).max(axis=0))
    if data.size > most + 1:
        return None
    chart = Mixtures if isinstance(data.divergence, KullbackLeibler) else Barycentric
    return chart(data, np.eye(data.size), offsets, np.zeros(data.dimension))


def principal_axes(data: WeightedPoints) -> tuple[WeightedPoints, Floats]:
    """Under a quadratic form: the same problem under squared error, and the map back.

    Leaving out an axis, along which the points do not spread, can only raise c.
    """
    points, measure, root = data.points - data.mean, data.divergence, None
    if not isinstance(measure, Squared):  # whose matrix, in very many dimensions, would not fit
        root = np.linalg.cholesky(np.asarray(measure.quadratic_form(data.dimension)))
        points, measure = points @ root, Squared()
    _, spreads, axes = np.linalg.svd(points, full_matrices=False)
    axes = axes[: max(np.count_nonzero(spreads > 1e-14 * spreads[0]), 1)]
    rotated = WeightedPoints(points @ axes.T, data.weights, measure, data.scales)
    return rotated, axes if root is None else np.linalg.solve(root.T, axes.T).T
