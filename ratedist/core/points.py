"""Weighted points prepared so that their distortion to any atoms is one matrix product."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ratedist.core.assignment import quiet_log, soft_assign
from ratedist.core.evaluation import ChannelSums, Law
from ratedist.core.extent import bounding_box
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.remainders import quiet
from ratedist.geometry.separable import Separable
from ratedist.support.arrays import Floats

_BLOCK = 1 << 16  # entries of a block of the kernel: it stays in the processor's cache
_SAFE_SIZE = 2e4  # while β × the terms of the product is below this, βd is good to 1e-11
CANCELLED = 1e-4  # an entry this much smaller than its terms has lost too many digits
_FEW_ATOMS = 24
_SHORT = 2000  # points on a line, up to which the solver's kernel has all its digits
_EXACT_ENTRIES = 1e6  # up to here even a vanishing distortion gets all its digits
_NEGLIGIBLE_LOG = 45.0  # nats below the likeliest atom: far beyond the last digit of Z
_ALL = slice(None)
_HUGE = float(np.finfo(float).max)


class Step(NamedTuple):
    """One step of EM, that is of Blahut–Arimoto with centroid updates."""

    objective: Any  # F before the step: a float, or one for each problem of a batch
    marginal: Floats
    atoms: Floats
    log_z: Floats  # for each point, before the step


def row_blocks(points: Any, width: int, within: slice = _ALL) -> Iterator[slice]:
    """Slices of the points, so that ``width`` numbers for each fit in the cache."""
    first, last, _ = within.indices(points.shape[0])
    # A slice of sparse points is a copy, which is worth avoiding.
    length = max(_BLOCK * (1 if isinstance(points, np.ndarray) else 8) // width, 256)
    return (slice(start, min(start + length, last)) for start in range(first, last, length))


class WeightedPoints:
    """Points (dense or CSR) with weights that sum to 1, under a Bregman divergence.

    ``scales`` multiply each point's distortion: exposures, numbers of trials or precisions.
    Every method accepts leading batch axes: atoms (..., k, d), marginals (..., k), slopes (...).
    """

    def __init__(
        self, points: Any, weights: Floats, divergence: Divergence, scales: Floats | None = None
    ) -> None:
        self.points, self.weights, self.divergence = points, weights, divergence
        self.scales, self.least_distortion = scales, 0.0
        self.size, self.dimension = points.shape
        self.dense = isinstance(points, np.ndarray)
        self.is_short_line = self.dense and self.dimension == 1 and self.size <= _SHORT
        self.low, self.high = bounding_box(points)
        self.scaled_weights = weights if scales is None else weights * scales
        # An atom that rounded onto an edge such as 1 would lose its light points.
        ends = np.array([self.low, self.high])
        on_edge = (ends == np.array(divergence.domain.bounds(self.dimension))) & (ends != 0)
        self.inside = np.where(on_edge, np.nextafter(ends, ends[::-1]), ends)
        self.mean = np.clip(self.scaled_weights @ points / self.scaled_weights.sum(), *self.inside)
        # The product expands d around this anchor, which must not have rounded onto an edge.
        margin = (self.high - self.low) * 1e-9
        self._anchor = np.clip(self.mean, self.low + margin, self.high - margin)
        self.largest_scale = 1.0 if scales is None else float(scales.max())

    @classmethod
    def distinct(
        cls, points: Floats, weights: Floats, divergence: Divergence, scales: Floats | None = None
    ) -> "WeightedPoints":
        """The same source in lexicographic order, with equal points joined and none of weight 0."""
        used = weights > 0
        rows = points[used] if scales is None else np.column_stack([points, scales])[used]
        order = np.argsort(rows[:, 0]) if rows.shape[1] == 1 else np.lexsort(rows.T[::-1])
        rows = rows[order]
        starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
        rows, summed = rows[starts], np.add.reduceat(weights[used][order], starts)
        summed /= summed.sum()
        if scales is None:
            return cls(rows, summed, divergence)
        return cls(np.ascontiguousarray(rows[:, :-1]), summed, divergence, rows[:, -1].copy())

    @cached_property
    def _to_anchor(self) -> Floats:
        return self.distortions_from(self._anchor)

    @cached_property
    def _largest(self) -> float:
        return float(self._to_anchor.max())

    @cached_property
    def _features(self) -> Any:
        """For each point: x − z, 1 and d(x, z), where z is the anchor. Sparse points keep x."""
        extra = np.column_stack([np.ones(self.size), self._to_anchor])
        if self.dense:
            return np.hstack([self.points - self._anchor, extra])
        from scipy import sparse

        return sparse.hstack([self.points, sparse.csr_array(extra)], format="csr")

    @classmethod
    def uniform(cls, points: Any, divergence: Divergence) -> Self:
        """The points, in double precision and with equal weights."""
        n = points.shape[0]
        return cls(points.astype(np.float64, copy=False), np.full(n, 1 / n), divergence)

    @cached_property
    def information(self) -> float:
        """The Bregman information: the mean distortion from the mean."""
        at_anchor = np.array_equal(self.mean, self._anchor)
        distortions = self._to_anchor if at_anchor else self.distortions_from(self.mean)
        return float(self.scaled_weights @ distortions)

    @cached_property
    def log_weights(self) -> Floats:
        """log p."""
        return np.log(self.weights)

    @cached_property
    def root_weights(self) -> Floats:
        """√p."""
        return np.sqrt(self.weights)

    @cached_property
    def summands(self) -> Floats:
        """What each dense point adds to an atom's sums: p·s·x, p·s and p, where s is its scale."""
        scaled = self.scaled_weights
        return np.column_stack([scaled[:, None] * self.points, scaled, self.weights])

    @cached_property
    def first_powers(self) -> Floats:
        """1, s and s·x for each dense point, where s is its scale."""
        scales = np.ones(self.size) if self.scales is None else self.scales
        return np.column_stack([np.ones(self.size), scales, scales[:, None] * self.points])

    @cached_property
    def second_powers(self) -> Floats:
        """`first_powers`, and then s², s·u and u·uᵀ, with u = s·(x − mean)."""
        scales = self.first_powers[:, 1:2]
        u = scales * (self.points - self.mean)
        squares = (u[:, None] * u[:, :, None]).reshape(self.size, -1)
        return np.hstack([self.first_powers, scales**2, scales * u, squares])

    @cached_property
    def gaps(self) -> Floats:
        """The distances between neighbours on a sorted line, in kernel widths at β = 1."""
        left, right, between = self.points[:-1], self.points[1:], self.divergence.between
        gaps: Floats = np.sqrt(2 * np.minimum(between(left, right), between(right, left)))
        return gaps

    def _dense(self, array: Any) -> Floats:
        return array if self.dense else array.toarray()  # type: ignore[no-any-return]

    @quiet
    def distortions_from(self, y: Floats) -> Floats:
        """d(xᵢ, y), in time proportional to the stored entries where the divergence allows."""
        divergence = self.divergence
        if self.dense or not isinstance(divergence, Separable):
            blocks = self.blocks(self.dimension * (1 if self.dense else 8))
            return np.concatenate([divergence.between(self.rows(b), y) for b in blocks])
        # A column without zeros adds nothing here, and 0 may be far from it or outside the domain.
        full = np.bincount(self.points.indices, minlength=self.dimension) == self.size
        at_zero = divergence.terms(np.where(full, y, 0.0), y)
        stored = self.points.copy()
        stored.data = divergence.terms(stored.data, y[stored.indices]) - at_zero[stored.indices]
        return np.asarray(np.maximum(at_zero.sum() + stored @ np.ones(self.dimension), 0.0))

    def rows(self, index: Any) -> Floats:
        """The chosen points, as a dense array."""
        return self._dense(self.points[index])

    def blocks(self, width: int, within: slice = _ALL) -> Iterator[slice]:
        """Slices of the points, so that ``width`` numbers for each fit in the cache."""
        return row_blocks(self.points, width, within)

    def span(self, beta: float) -> float:
        """The largest βd from a point to the middle of the data."""
        return beta * self._largest * self.largest_scale

    def off_edge(self, points: Floats, beta: float) -> Floats:
        """The points, moved off the domain's edge, from which no step could move an atom."""
        on_edge = ~np.isfinite(self.divergence.natural(points, self._anchor))
        if not on_edge.any():
            return points
        share = 0.02 / max(self.span(beta), 1.0)
        steps: Floats = share * on_edge.any(axis=1, keepdims=True) * (self._anchor - points)
        return points + steps

    def distortions(self, atoms: Floats, beta: Any = np.inf) -> Floats:
        """d(xᵢ, yⱼ), shape (..., k, n), exact enough for exp(−βd); by default to 12 digits."""
        return _Scores(self, atoms, float(np.max(beta))).of(_ALL)

    def scores(self, atoms: Floats, beta: Any, factor: Any) -> "_Scores":
        """``factor`` × the distortions, for whichever blocks its ``of`` is then given."""
        return _Scores(self, atoms, float(np.max(beta)), factor)

    def stream(
        self, atoms: Floats, beta: Any = np.inf, factor: Any = 1.0, within: slice = _ALL
    ) -> Iterator[tuple[slice, Floats]]:
        """``factor`` × the distortions, block by block, for any number of points."""
        scores = self.scores(atoms, beta, factor)
        return ((block, scores.of(block)) for block in self.blocks(atoms[..., 0].size, within))

    def active_blocks(
        self, beta: Any, marginal: Floats, atoms: Floats, factor: Any, *, exact: bool = False
    ) -> Iterator[tuple[slice, slice, Floats]]:
        """Like ``stream``, but each block comes with the run of atoms that can matter to it."""
        is_line = self.dimension == 1 and self.dense and self.scales is None and atoms.ndim == 2
        if self.size * marginal.size <= _BLOCK:
            runs: Iterable[tuple[slice, slice]] = [(_ALL, slice(0, self.size))]
        elif is_line and len(atoms) > _FEW_ATOMS:
            runs = self._runs(beta, marginal, atoms)
        else:
            runs = ((_ALL, block) for block in self.blocks(atoms[..., 0].size))
        if self.is_short_line and atoms.ndim == 2:
            return ((near, block, self.exact(atoms[near], factor, block)) for near, block in runs)
        scores = _Scores(self, atoms, np.inf if exact else float(np.max(beta)), factor)
        return ((near, block, scores.of(block, near)) for near, block in runs)

    @quiet
    def exact(self, atoms: Floats, factor: Any, block: slice) -> Floats:
        """``factor`` × the distortions of a block of points on a line, from the differences."""
        values = self.divergence.terms(self.points[block], atoms[:, None])[..., 0]
        values *= factor if self.scales is None else factor * self.scales[block]
        return values

    def _runs(self, beta: float, marginal: Floats, atoms: Floats) -> Iterator[tuple[slice, slice]]:
        """On a line, an atom that is outweighed at a block's nearer end is so all through it."""
        length = int(np.clip(24 * self.size / len(atoms), 128, 2048))
        starts = np.arange(0, self.size, length)
        ends = np.hstack([end.reduceat(self.points, starts) for end in (np.minimum, np.maximum)])
        with np.errstate(over="ignore"):
            kernel = -beta * self.divergence.between(ends[:, :, None, None], atoms)
        best = (kernel + quiet_log(marginal)).max(axis=2, keepdims=True)
        # A light atom matters to itself long before it matters to Z.
        heaviest = np.maximum.reduceat(self.weights, starts)[:, None, None]
        logits = kernel + quiet_log(np.maximum(marginal, heaviest))
        active = (logits >= best - _NEGLIGIBLE_LOG).any(axis=1)
        places = np.where(active, atoms.T, np.nan)
        active = (np.fmin.reduce(places, 1)[:, None] <= atoms.T) & (
            np.fmax.reduce(places, 1)[:, None] >= atoms.T
        )
        firsts, lasts = active.argmax(axis=1), len(atoms) - active[:, ::-1].argmax(axis=1)
        for start, first, last in zip(starts, firsts, lasts, strict=True):
            yield slice(first, last), slice(start, start + length)

    def active_posteriors(
        self, beta: Any, marginal: Floats, atoms: Floats
    ) -> Iterator[tuple[slice, slice, Floats, Floats]]:
        """Each of the ``active_blocks``, with its posterior (..., k, points) and log Z."""
        log_marginal = quiet_log(marginal)
        for near, block, logits in self.active_blocks(beta, marginal, atoms, -np.asarray(beta)):
            logits += log_marginal[..., near, None]
            yield near, block, *soft_assign(logits)

    def channel_sums(self, law: Law, beta: float) -> ChannelSums:
        """One pass over the channel of ``law``, a block of points at a time."""
        least, log_z = np.empty(self.size), np.empty(self.size)
        log_marginal, output = quiet_log(law.marginal)[:, None], np.zeros(len(law.marginal))
        exact, excess = self.size * len(output) < _EXACT_ENTRIES, 0.0
        if 0 < beta < np.inf:
            blocks = self.active_blocks(beta, law.marginal, law.atoms, 1.0, exact=exact)
        else:
            blocks = ((_ALL, block, values) for block, values in self.stream(law.atoms))
        for near, block, distortions in blocks:
            finite = np.minimum(distortions, _HUGE, out=distortions)  # so that 0·∞ = 0
            least[block] = finite.min(axis=0)
            finite -= least[block]
            with np.errstate(over="ignore"):
                logits = finite * -min(beta, _HUGE) + log_marginal[near]
            posterior, log_z[block] = soft_assign(logits)
            output[near] += posterior @ self.weights[block]
            excess += float(np.einsum("ji,ji->i", posterior, finite) @ self.weights[block])
        return ChannelSums(np.where(least < _HUGE, least, np.inf), log_z, excess, output)

    def em_step(self, beta: Any, marginal: Floats, atoms: Floats) -> Step:
        """Assign softly, then move each atom to its centroid. An empty atom stays where it is."""
        log_z = np.empty((*marginal.shape[:-1], self.size))
        sums = np.zeros((*marginal.shape, self.dimension + 2))
        for near, block, posterior, log_z[..., block] in self.active_posteriors(
            beta, marginal, atoms
        ):
            sums[..., near, :] += self._sums(posterior, block)
        marginal, means = self.means(sums, atoms)
        # The mean of one point can round off it, which a steep enough kernel would feel.
        np.copyto(means, atoms, where=np.abs(means - atoms) <= np.spacing(np.abs(atoms)))
        return Step(-(log_z @ self.weights), marginal, means, log_z)

    def centroids(self, posterior: Floats) -> tuple[Floats, Floats]:
        """The marginal and the centroids of an assignment of shape (..., k, n)."""
        return self.means(self._sums(posterior, _ALL), self.mean)

    def _sums(self, posterior: Floats, block: slice) -> Floats:
        """For each atom: the sum of its points, the sum of their scaled weights, and its mass."""
        flat = posterior.reshape(-1, posterior.shape[-1])
        scaled = self.scaled_weights[block]
        sums = np.empty((len(flat), self.dimension + 2))
        if self.dense and self.dimension < len(flat):
            sums[:, :-2] = flat @ (self.points[block] * scaled[:, None])
        else:
            sums[:, :-2] = (flat * scaled) @ self.points[block]
        sums[:, -2] = flat @ scaled
        sums[:, -1] = sums[:, -2] if self.scales is None else flat @ self.weights[block]
        return sums.reshape(*posterior.shape[:-1], -1)

    def means(self, sums: Floats, otherwise: Floats) -> tuple[Floats, Floats]:
        scaled = sums[..., -2:-1]
        if scaled.all():
            means = sums[..., :-2] / scaled
        else:
            is_used = scaled > 0
            means = np.where(is_used, sums[..., :-2] / np.where(is_used, scaled, 1), otherwise)
        np.minimum(np.maximum(means, self.low, out=means), self.high, out=means)
        return sums[..., -1], means


class _Scores:
    """The three-point identity d(x, y) = d(x, z) + d(z, y) − ⟨x − z, ∇φ(y) − ∇φ(z)⟩."""

    def __init__(self, data: WeightedPoints, atoms: Floats, beta: float, factor: Any = 1.0) -> None:
        self.data, self.shape = data, atoms.shape[:-1]
        self.atoms = inside = atoms.reshape(-1, data.dimension)
        divergence, anchor = data.divergence, data._anchor
        slopes = divergence.natural(inside, anchor)
        slopes[:, data.low == data.high] = 0.0  # x − z is 0 there, and z may be on an edge
        self.edges = None
        if not np.isfinite(slopes).all():
            # On an edge the gradient is infinite. Go by the anchor's coordinate: on that face,
            # d(x, y) = d(x, y') − d(y, y'); off it, d is infinite.
            self.edges = np.where(np.isfinite(slopes), 0.0, np.sign(slopes))
            inside = np.where(self.edges, anchor, inside)
            slopes = np.where(self.edges, 0.0, slopes)
        offsets = self.reach = divergence.between(anchor, inside)
        if self.edges is not None:
            offsets = offsets - divergence.between(self.atoms, inside)
        if not data.dense:
            offsets = offsets + slopes @ anchor
            self.reach = self.reach + np.abs(slopes) @ np.abs(anchor)  # these terms cancel too
        self.refine = beta > _SAFE_SIZE / max(
            (data._largest + float(self.reach.max())) * data.largest_scale, 1e-290
        )
        self.rows = np.empty((len(slopes), data.dimension + 2))
        self.rows[:, :-2], self.rows[:, -2], self.rows[:, -1] = -slopes, offsets, 1.0
        self.factor = np.asarray(factor)[..., None, None]
        if not self.refine:
            self.rows.reshape(*self.shape, -1)[...] *= self.factor
        if not data.dense:
            self.rows = np.asfortranarray(self.rows)  # or each sparse product would copy them

    def of(self, block: slice, near: slice = _ALL) -> Floats:
        data = self.data
        with np.errstate(over="ignore", invalid="ignore"):  # refinement mends such entries
            scores: Floats = np.ascontiguousarray(self.rows[near] @ data._features[block].T)
            if self.refine:
                self._recompute_cancelled(scores, block, near)
            shaped = scores.reshape(*self.shape[:-1], -1, scores.shape[1])
            if self.refine:
                shaped *= self.factor
            if data.scales is not None:
                scores *= data.scales[block]
        if self.edges is not None:
            scores[self._off_face(self.edges, block)[near]] = np.copysign(
                np.inf, self.factor.flat[0]
            )
        return shaped

    def _recompute_cancelled(self, scores: Floats, block: slice, near: slice) -> None:
        data = self.data
        reach, to_anchor = CANCELLED * self.reach[near], CANCELLED * data._to_anchor[block]
        suspect = np.flatnonzero(~(scores.min(axis=0) > reach.max() + to_anchor))
        if not len(suspect):
            return
        sound = scores.take(suspect, axis=1) > reach[:, None] + to_anchor[suspect]
        atom, point = np.divmod(np.flatnonzero(~sound), len(suspect))
        point = suspect[point]
        length = max(_BLOCK // data.dimension, 1)
        for start in range(0, len(atom), length):
            j, i = atom[start : start + length], point[start : start + length]
            scores[j, i] = data.divergence.between(
                data.rows(i + (block.start or 0)), self.atoms[near][j]
            )

    def _off_face(self, edges: Floats, block: slice) -> Any:
        """Which points differ from an atom in a coordinate where the atom is on an edge."""
        count: Any = 0.0
        points = self.data.points[block]
        for on_edge in (edges < 0, edges > 0):
            columns = np.flatnonzero(on_edge.any(axis=0))
            edge = self.atoms[on_edge.argmax(axis=0)[columns], columns]
            if self.data.dense or edge.any():
                differs = self.data._dense(points[:, columns]) != edge
            else:
                differs = points[:, columns] != 0
            count = count + on_edge[:, columns].astype(np.float32) @ differs.astype(np.float32).T
        return count > 0
