"""Bregman k-means++: first centres that are far from one another, and a sample to seek them on.

A coreset is drawn with odds that are half a point's weight and half its share of the distortion
from some rough centres, and is weighted by the inverse. So a small cluster that those centres miss
is drawn all the same (Bachem, Lucic and Krause, 2018).
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ratedist.core.points import WeightedPoints
from ratedist.geometry.remainders import quiet
from ratedist.geometry.separable import Separable
from ratedist.support.arguments import normalised
from ratedist.support.arrays import Floats, Integers, blocks
from ratedist.support.progress import track
from ratedist.support.threads import short_buffers

Costs = Callable[[Integers], Iterable[tuple[slice, Floats]]]

_INWARD = 0.01  # the share of the mean in a seed that would otherwise lie on an edge
_TOGETHER = 2**23  # distortions held at once, for the starts that share a pass over the points
_RUN = 64
_FAR = 1e300


def seed_centres(
    data: WeightedPoints, k: int, rngs: Sequence[np.random.Generator], *, spread: bool = True
) -> Iterator[Floats]:
    """For each stream, ``k`` seeds, or one for each distinct point if there are fewer.

    Each is the best of a few points drawn in proportion to weight × divergence from the seeds so
    far; without ``spread``, it is drawn by weight alone. The draw does not depend on the order of
    the rows, and a weight acts as repeated rows do.
    """
    keys, n_trials = _sort_keys(data), 2 + int(math.log(k))
    order, costs = np.argsort(keys), _costs(data) if spread else None
    together = max(_TOGETHER // (n_trials * max(data.size, data.dimension)), 1)
    for first in range(0, len(rngs), together):
        search = _Search(data, order, keys[order], rngs[first : first + together], n_trials)
        rounds = track(range(k), "seeds")
        chosen = [search.next(costs) for _ in rounds if search.unused[0].any()]
        yield from (_off_the_edge(data, data.rows(rows)) for rows in np.transpose(chosen))


def coreset(weights: Floats, costs: Floats, size: int, order: Integers) -> tuple[Integers, Floats]:
    """At most ``size`` rows, drawn at even steps along ``order``, and their new weights."""
    costs = np.minimum(costs, _FAR)  # a centre on an edge can be infinitely far
    boosts = 1 + costs / max(float(costs @ weights), 1e-300)
    cumulative = (weights * boosts)[order].cumsum()
    places = cumulative.searchsorted((1 - (np.arange(size) + 0.5) / size) * cumulative[-1])
    rows, counts = np.unique(order[places], return_counts=True)
    return rows, normalised(counts / boosts[rows])


def seeding_sample(data: WeightedPoints, k: int) -> WeightedPoints:
    """A coreset of about 100 points for each of ``k`` centres, or ``data`` if that is few enough.

    The rough centres are the mean, and then the seeds of that first sample. The draw does not
    depend on the order of the rows, and a weight acts as repeated rows do.
    """
    size = max(100 * k, 2000)
    if not data.dense or data.size < 4 * size:
        return data
    keys = _sort_keys(data)
    order = np.argsort(keys)
    if np.count_nonzero(np.diff(keys[order])) < 4 * size:
        return data

    def drawn(centres: Floats) -> WeightedPoints:
        costs = np.concatenate([values.min(axis=0) for _, values in data.stream(centres)])
        rows, weights = coreset(data.weights, costs, size, order)
        return WeightedPoints(data.points[rows], weights, data.divergence)

    (rough,) = seed_centres(drawn(data.mean[None]), k, [np.random.default_rng(0)])
    return drawn(rough)


class _Search:
    """Several starts that choose their seeds in step."""

    def __init__(
        self,
        data: WeightedPoints,
        order: Integers,
        keys: Floats,
        rngs: Sequence[np.random.Generator],
        n_trials: int,
    ) -> None:
        self.weights, self.order, self.keys, self.rngs = data.weights, order, keys, rngs
        self.unused = np.tile(data.weights[order], (len(rngs), 1))  # in the order of the keys
        self.nearest = np.full((len(rngs), data.size), _FAR)
        self.trials = np.empty((len(rngs), n_trials, data.size))
        self.greedy = False

    @short_buffers()
    def next(self, costs: Costs | None) -> Integers:
        """One more seed for each start, as a row number."""
        odds, count = self.unused, self.trials.shape[1] if self.greedy else 1
        if self.greedy:
            odds = self.nearest.take(self.order, axis=1, mode="wrap")  # the mode that checks least
            odds *= self.unused
            spent = ~(odds.max(axis=1) > 0)
            odds[spent] = self.unused[spent]
        drawn = _draw(odds, np.array([rng.random(count) for rng in self.rngs]))
        best = self._best(self.order[drawn], costs) if costs else 0
        chosen, self.greedy = drawn[np.arange(len(drawn)), best], costs is not None
        firsts, ends = (self.keys.searchsorted(self.keys[chosen], s) for s in ("left", "right"))
        for unused, first, end in zip(self.unused, firsts, ends, strict=True):
            unused[first:end] = 0
        return np.asarray(self.order[chosen])

    def _best(self, rows: Integers, costs: Costs) -> Integers:
        """Which trial of each start leaves least; a tie is settled by position, not by rounding."""
        trials, left = self.trials[:, : rows.shape[1]], np.zeros(rows.shape)
        for block, values in costs(rows.ravel()):
            kept = trials[..., block]
            np.minimum(values.reshape(kept.shape), self.nearest[:, None, block], out=kept)
            left += kept @ self.weights[block]
        best: Integers = np.argmax(left <= left.min(axis=1, keepdims=True) * (1 + 1e-10), axis=1)
        for start, trial in enumerate(best):
            self.nearest[start] = trials[start, trial]
        return best


def _costs(data: WeightedPoints) -> Costs:
    """What gives the distortions, block by block, from the seeds that some rows would make."""
    if not data.dense and isinstance(data.divergence, Separable):
        blank = _off_the_edge(data, np.zeros((1, data.dimension)))[0]
        to_blank = data.distortions_from(blank)
        # Points far from 0 for their spread would lose their digits.
        if to_blank @ data.scaled_weights < 1e4 * data.information:
            return partial(_sparse_costs, data, data.points.T.tocsr(), blank, to_blank)
    return lambda rows: data.stream(_off_the_edge(data, data.rows(rows)))


@quiet
def _sparse_costs(
    data: WeightedPoints, columns: Any, blank: Floats, to_blank: Floats, rows: Integers
) -> list[tuple[slice, Floats]]:
    """The three-point identity around the seed of an empty row, from which each differs little."""
    slopes, divergence = data.points[rows], data.divergence
    base = blank[slopes.indices]
    seeds = base + (1 - _INWARD * blank.any()) * slopes.data
    slopes.data = divergence.natural(seeds, base)
    terms = divergence.terms(base, seeds) + base * slopes.data
    owners = np.repeat(np.arange(len(rows)), np.diff(slopes.indptr))
    costs = to_blank - _product(slopes, columns)
    costs += np.bincount(owners, terms, len(rows))[:, None]
    if data.scales is not None:
        costs *= data.scales
    return [(slice(None), np.fmax(costs, 0.0, out=costs))]


def _product(few: Any, columns: Any) -> Floats:
    """``few @ columns``. Adding up copies of the columns takes a third of the time of SciPy's."""
    n, width = few.shape[0], columns.shape[1]
    copies = np.append(0, np.diff(columns.indptr)[few.indices].cumsum())[few.indptr]
    found = np.empty((n, width))
    for block in blocks(n, 2**19 // max(np.diff(copies).max(), 1)):
        starts = few.indptr[block.start : block.stop + 1]
        terms = columns[few.indices[starts[0] : starts[-1]]]
        terms.data *= np.repeat(few.data[starts[0] : starts[-1]], np.diff(terms.indptr))
        parts = terms.data, terms.indices, terms.indptr[starts - starts[0]]
        type(terms)(parts, found[block].shape).toarray(out=found[block])
    return found


def _sort_keys(data: WeightedPoints) -> Floats:
    """A number for each point, equal for equal points: its place along a generic direction."""
    span = data.high - data.low
    direction = np.random.default_rng(0).uniform(1, 2, len(span)) / np.where(span > 0, span, np.inf)
    if not data.dense:
        return np.asarray(data.points @ direction)
    # Not BLAS, whose rounding depends on the row's position.
    return np.asarray(np.einsum("ij,j->i", data.points - data.low, direction))


def _draw(odds: Floats, uniforms: Floats) -> Integers:
    """Inverse-transform sampling in each row: first a run, then a place in it, which is quicker."""
    n, rows = odds.shape[1], np.arange(len(odds))[:, None]
    sums = np.add.reduceat(odds, np.arange(0, n, _RUN), axis=1)
    ends = np.hstack([np.zeros(rows.shape), sums]).cumsum(axis=1)
    targets = (1 - uniforms) * ends[:, -1:]
    runs = (ends[:, None, 1:] < targets[..., None]).sum(axis=2)
    places = runs[..., None] * _RUN + np.arange(_RUN)
    within = (odds[rows[..., None], places % n] * (places < n)).cumsum(axis=2)
    rests = np.minimum(targets - ends[rows, runs], within[..., -1])
    return np.asarray(runs * _RUN + (within < rests[..., None]).sum(axis=2))


def _off_the_edge(data: WeightedPoints, points: Floats) -> Floats:
    """A centre with a zero that other points lack would be infinitely far from them."""
    on_edge = ~np.isfinite(data.divergence.natural(points, data.mean)).all(axis=1, keepdims=True)
    return np.where(on_edge, points + _INWARD * (data.mean - points), points)
