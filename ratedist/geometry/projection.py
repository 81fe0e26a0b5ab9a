"""The point z of a convex set with the least d(z, y), by Bregman's cyclic method.

The answer has ∇φ(z) = ∇φ(y) − rowsᵀ·λ, with one multiplier for each constraint. Projecting onto
one constraint adjusts its multiplier alone, which for a half-space may fall back as far as zero.
Each cycle ends with Newton steps on all the active ones, since cycling alone crawls when two
constraints are nearly parallel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ratedist.geometry.numerical import line_search
from ratedist.geometry.remainders import quiet
from ratedist.geometry.sets import Affine, Box, ConvexSet, HalfSpace, Polyhedron
from ratedist.support.arrays import Floats

if TYPE_CHECKING:
    from ratedist.geometry.divergence import Divergence

MAX_CYCLES = 500
_NEWTON_STEPS = 5


def project(divergence: Divergence, points: Floats, sets: Sequence[ConvexSet]) -> Floats:
    """Project each of the (n, d) ``points`` onto the intersection of ``sets`` and the domain."""
    d = points.shape[1]
    region = Box().polyhedron(d)
    for convex in sets:
        if not isinstance(convex, ConvexSet):
            raise TypeError(
                f"project onto an Affine, HalfSpace, Box or Simplex, not {convex!r:.60}"
            )
        region &= convex.polyhedron(d)
    columns = _by_column(divergence, d)
    if columns is None:
        region = _bounds_as_rows(region)
    region &= Box(*divergence.domain.bounds(d)).polyhedron(d)
    for group in divergence.domain.simplices(d):
        region &= Affine(np.isin(np.arange(d), group), 1).polyhedron(d)
    if (region.low > region.high).any():
        raise ValueError(f"the sets have no point in common within the domain of {divergence.name}")
    return np.array([_Dual(divergence, columns, _balanced(region), y).solve() for y in points])


def _by_column(divergence: Divergence, d: int) -> dict[Divergence, list[int]] | None:
    """The divergence as a sum over columns, each of which can be clipped to its bounds alone."""
    groups: dict[Divergence, list[int]] = defaultdict(list)
    for j in range(d):
        part = divergence.coordinate(j)
        if part is None:
            return None
        groups[part].append(j)
    return groups


def _bounds_as_rows(region: Polyhedron) -> Polyhedron:
    d = len(region.low)
    rows, limits = np.vstack([-np.eye(d), np.eye(d)]), np.concatenate([-region.low, region.high])
    sides = HalfSpace(rows[limits < np.inf], limits[limits < np.inf]).polyhedron(d)
    return sides & region._replace(low=sides.low, high=sides.high)


def _balanced(region: Polyhedron) -> Polyhedron:
    """The same region with the largest entry of each row near 1, so that its scale is no matter."""
    scales = np.ldexp(1.0, -np.frexp(np.abs(region.rows).max(axis=1))[1])
    return region._replace(rows=region.rows * scales[:, None], limits=region.limits * scales)


class _Dual:
    """The multipliers of one projection, and the point that they give."""

    def __init__(
        self,
        divergence: Divergence,
        columns: dict[Divergence, list[int]] | None,
        region: Polyhedron,
        y: Floats,
    ) -> None:
        self.divergence, self.columns, self.region = divergence, columns, region
        self.multipliers = np.zeros(len(region.rows))
        self.theta = self._apply(lambda part, v: part.gradient(v), y)
        self.slopes = np.array([[-np.inf], [np.inf]])  # the range of θ that keeps z in its bounds
        if columns is not None:
            ends = np.array([region.low, region.high])
            at_ends = self._apply(lambda part, v: part.gradient(v), ends)
            self.slopes = np.where(np.isinf(ends), ends, at_ends)
        self.z = np.clip(y, region.low, region.high)
        self.y = y
        # An error counts against the size of its row's terms. These may all tend to 0, so there is
        # a floor: a share of y in the constrained columns, or of the limits if y is far out.
        reach = np.abs(y[region.rows.any(axis=0)]).max(initial=0)
        self.floor = 1e-3 * min(reach, np.abs(region.limits).max(initial=0) or np.inf)

    @quiet
    def solve(self) -> Floats:
        worst = np.inf
        for _ in range(MAX_CYCLES):
            before, errors = self.z, self._errors()
            if worst / 2 <= errors.max(initial=0) < 1e-10:  # only rounding is left
                break
            worst = errors.max(initial=0)
            for row in np.flatnonzero(errors > 1e-14):
                self._ascend(np.where(np.arange(len(errors)) == row, 1.0, 0.0))
            spare = _NEWTON_STEPS  # a step that lets a constraint go is not counted
            while spare:
                spare -= not self._ascend(self._newton_direction())
            if (before == self.z).all() or not np.isfinite(self.z).all():
                break
        reachable = np.isfinite(self.divergence.between(self.z, self.y))
        if not (reachable and (self._errors() < 1e-9).all()):
            raise ValueError(
                f"the sets have no point in common within the domain of {self.divergence.name} "
                f"at a finite divergence from y = {self.y}: check that they meet, and that "
                "neither y nor the whole of their intersection lies on the domain's edge"
            )
        return self.z

    def _apply(self, method: Callable[[Divergence, Floats], Floats], values: Floats) -> Floats:
        """A map of points to points, column by column where the divergence is a sum over them."""
        if self.columns is None:
            return method(self.divergence, values)
        joined = np.empty(values.shape)
        for part, at in self.columns.items():
            joined[..., at] = method(part, values[..., at])
        return joined

    def _point(self, theta: Floats) -> Floats:
        z = self._apply(lambda part, v: part.mean_of(v), np.clip(theta, *self.slopes))
        z = np.where(theta <= self.slopes[0], self.region.low, z)
        return np.where(theta >= self.slopes[1], self.region.high, z)

    def _excess(self, z: Floats) -> Floats:
        return self.region.rows @ z - self.region.limits

    def _errors(self) -> Floats:
        """How far each constraint is from optimality, relative to the size of its terms."""
        excess = self._excess(self.z)
        tight = self.region.equal | (self.multipliers > 0)
        terms = np.abs(self.z) + self.floor
        size = np.abs(self.region.rows) @ terms + np.abs(self.region.limits) + 1e-300
        return np.asarray(np.where(tight, np.abs(excess), excess) / size)

    def _dual_hessian(self, rows: Floats) -> Floats:
        """rows·Hessian⁻¹·rowsᵀ: the curvature of the dual in these rows' multipliers."""
        if self.columns is None:
            hessian = self.divergence.curvature(self.z[None], np.eye(len(self.z)))[0]
            return rows @ np.linalg.pinv(np.nan_to_num(hessian), hermitian=True) @ rows.T
        bends = np.empty_like(self.z)
        for part, at in self.columns.items():
            bends[at] = part.curvature(self.z[at, None], np.ones((1, 1))).ravel()
        free = (self.z > self.region.low) & (self.z < self.region.high) & (bends > 0)
        return (rows * np.where(free, 1 / bends, 0)) @ rows.T

    def _newton_direction(self) -> Floats:
        active = self.region.equal | (self.multipliers > 0)
        hessian = self._dual_hessian(self.region.rows[active])
        diagonal = np.diag(hessian)
        hessian = hessian + np.diag(np.where(diagonal > 0, 1e-13 * diagonal, 1))
        direction = np.zeros(len(active))
        direction[active] = np.linalg.solve(hessian, self._excess(self.z)[active])
        return np.where((self._errors()[active] > 1e-14).any(), direction, 0)

    def _ascend(self, direction: Floats) -> bool:
        """Move the multipliers to the best place on a line; say if one of them fell to zero."""
        rise = direction @ self._excess(self.z)
        if not abs(rise) > 0:
            return False
        direction = direction * np.sign(rise)
        shift = direction @ self.region.rows
        room = np.where((direction < 0) & ~self.region.equal, self.multipliers / -direction, np.inf)
        step = line_search(
            lambda t: float(direction @ self._excess(self._point(self.theta - t * shift))),
            guess=abs(rise) / self._dual_hessian(shift[None])[0, 0],
            limit=room.min(),
        )
        self.multipliers = np.where(room <= step, 0, self.multipliers + step * direction)
        self.theta = self.theta - step * shift
        self.z = self._point(self.theta)
        return bool(step == room.min())
