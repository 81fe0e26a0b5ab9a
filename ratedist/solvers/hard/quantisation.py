"""Hard quantisers that minimise distortion + price·entropy, for points and for densities.

Such a quantiser meets two conditions: each level is the best centre of its cell, and each point
goes to the cell of least d(x, level) − price·log(mass). Meeting them in turn is
entropy-constrained vector quantisation (doi:10.1109/29.17498), and at price 0 Lloyd's iteration.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, solve_banded

from ratedist.core.points import WeightedPoints
from ratedist.geometry import registry
from ratedist.geometry.distortion import Absolute
from ratedist.solvers.hard.cells import Cells, Frame
from ratedist.solvers.hard.intervals import (
    BINS,
    MAX_INTERVALS,
    Measure,
    best_intervals,
    boundaries,
    pooled,
    resolution,
)
from ratedist.solvers.hard.lloyd import descend, lloyd, new_cells
from ratedist.solvers.hard.medians import MedianStep, density_medians, labelled_nodes, run_medians
from ratedist.solvers.seeding import seed_centres
from ratedist.sources.panels import Panels
from ratedist.support.arguments import limit_size
from ratedist.support.arrays import Floats, Integers
from ratedist.support.progress import track

_STARTS = 10
_MAX_STEPS = 5000
_MAX_NEWTON_STEPS = 200
_PATIENCE = 6
_ROUNDING = 1e-13  # of an objective


class Codebook(NamedTuple):
    """Levels, each the best centre of its cell, with the cells' probabilities."""

    levels: Floats  # (k, d)
    masses: Floats
    distortion: float
    n_iter: int
    converged: bool

    @property
    def entropy(self) -> float:
        return abs(float(self.masses @ np.log(self.masses)))

    def objective(self, price: float) -> float:
        return self.distortion + price * self.entropy


def quantise_points(
    points: Floats, weights: Floats, measure: Measure, k: int, price: float = 0.0
) -> Codebook:
    """At most ``k`` levels for points whose weights sum to 1: the best of the starts tried."""
    points, weights = points[weights > 0], weights[weights > 0]
    if points.shape[1] == 1 and k <= MAX_INTERVALS:
        x, index = np.unique(points[:, 0], return_inverse=True)
        return _on_the_line(x, np.bincount(index, weights).astype(float), measure, k, price)
    if points.shape[1] == 1:
        advice = f"ask for at most {MAX_INTERVALS:,} levels, or use fewer samples"
        limit_size((len(points), k), "the table of samples and levels", advice, 2**30)
    is_absolute = isinstance(measure, Absolute)
    geometry = registry.divergence("squared") if isinstance(measure, Absolute) else measure
    frame = Frame(WeightedPoints(points, weights, geometry))
    step = MedianStep(points, weights) if is_absolute else _MeanStep(frame)
    rng, books = np.random.default_rng(0), []
    for attempt in track(range(_STARTS), "starts"):
        # Where entropy has a price, fewer levels may do better, and a level dies only slowly.
        size = math.ceil(k ** (1 - attempt / _STARTS)) if price else k
        # Seeds that are spread by squared error seek outliers, for which a median cares little.
        (levels,) = seed_centres(frame.data, size, [rng], spread=not (is_absolute and attempt % 2))
        masses: Floats = np.ones(len(levels))
        if not is_absolute:
            levels, _, masses, *_ = descend(frame, levels[None], max_iter=300, tol=1e-5)[0]
        books.append(_settled(step, levels, masses, price))
    if price:
        books.append(_settled(step, frame.data.mean[None], np.ones(1), price))
    return min(books, key=lambda book: book.objective(price))


def _on_the_line(x: Floats, weights: Floats, measure: Measure, k: int, price: float) -> Codebook:
    """The best cut of the distinct rising points ``x``, or of bins of them, and then settled."""
    labels = best_intervals(measure, x, weights, k, price)
    masses, levels = _centres(measure, x, weights, labels)
    if isinstance(measure, Absolute):
        return _settled(MedianStep(x[:, None], weights), levels[:, None], masses, price)
    frame, levels = Frame(WeightedPoints(x[:, None], weights, measure)), levels[:, None]
    if price == 0:  # Lloyd's repair of empty cells makes up the number
        start = levels[np.arange(min(k, len(x))) % len(levels)]
        levels, _, masses, *_ = lloyd(frame, start[None], max_iter=_MAX_STEPS, tol=0.0)[0]
    return _settled(_MeanStep(frame), levels, masses, price)


def _centres(
    measure: Measure, x: Floats, weights: Floats, labels: Integers
) -> tuple[Floats, Floats]:
    """The mass and the best centre of each run of equal labels."""
    masses, means = pooled(x, weights, labels)
    if isinstance(measure, Absolute):
        return masses, run_medians(x, weights, np.flatnonzero(np.diff(labels, prepend=-1)))
    return masses, means


class _MeanStep:
    """Lloyd's step under a Bregman divergence, with the methods of `MedianStep`."""

    def __init__(self, frame: Frame) -> None:
        self._cells = Cells(frame, 0)

    def __call__(self, levels: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        if len(levels) != self._cells.k:
            self._cells = new_cells(self._cells.frame, len(levels))
        self._cells.assign(self._cells.frame.interior.clip(levels), penalties)
        return self._cells.means(levels), self._cells.masses.copy()

    def distortion(self, levels: Floats) -> float:
        # A level that rounded onto an edge still serves the very light points beside it.
        cells = self._cells
        exact, beside = map(cells.distortions, (levels, cells.frame.interior.clip(levels)))
        return float(cells.data.weights @ np.where(np.isinf(exact), beside, exact))


def _settled(
    step: _MeanStep | MedianStep, levels: Floats, masses: Floats, price: float
) -> Codebook:
    """Repeat the step until nothing moves, dropping each level whose cell empties."""
    n_iter, moved = 0, True
    while moved and n_iter < _MAX_STEPS:
        before = levels[masses > 0], masses[masses > 0]
        levels, masses = step(before[0], -price * np.log(before[1] / masses.sum()))
        moved = not (np.array_equal(levels, before[0]) and np.array_equal(masses, before[1]))
        n_iter += 1
    order = np.lexsort(levels.T[::-1])
    order = order[masses[order] > 0]
    shares = masses[order] / masses.sum()
    return Codebook(levels[order], shares, step.distortion(levels), n_iter, not moved)


def quantise_density(panels: Panels, measure: Measure, k: int, price: float) -> Codebook:
    """Solve Lloyd and Max's conditions by Newton's method, from the best cut of a fine grid."""
    density, n_iter, objectives = _Density(panels, measure, price), 0, [math.inf] * _PATIENCE
    edges = density.start(k)
    while n_iter < _MAX_NEWTON_STEPS and len(edges):
        n_iter += 1
        book, moved = density.step(edges)
        if len(moved) < len(edges):
            edges = moved
            continue
        widths = np.diff(book.levels[:, 0])
        objectives.append(book.objective(price))
        # An entropy-coded lattice can slide along the line at next to no cost.
        flat = objectives[-1] > objectives[-1 - _PATIENCE] * (1 - 1e-9)
        if flat or (np.abs(moved - edges) <= 1e-12 * widths).all():
            break
        edges = density.improved(edges, moved, widths, objectives[-1])
    return density.snapped(edges)._replace(n_iter=n_iter, converged=n_iter < _MAX_NEWTON_STEPS)


class _Density:
    """Lloyd's step on the boundaries between cells, with every cell integrated exactly."""

    def __init__(self, panels: Panels, measure: Measure, price: float) -> None:
        self.panels, self.measure, self.price = panels, measure, price

    def start(self, k: int) -> Floats:
        x, weights, _ = self.panels.points()
        grid = np.linspace(0, 1, max(BINS, 4 * k))[1:-1]
        cuts = np.interp(grid, resolution(self.measure, x, weights), x)
        x, weights, _ = self.panels.cut_at(cuts).points()
        labels = best_intervals(self.measure, x, weights, k, self.price)
        last = np.flatnonzero(np.diff(labels))
        edges: Floats = (x[last] + x[last + 1]) / 2
        return edges

    def step(self, edges: Floats) -> tuple[Codebook, Floats]:
        """The codebook of these cells, and the boundaries that it asks for in turn."""
        panels = self.panels.cut_at(edges)
        x, weights, labels = labelled_nodes(panels, edges)
        masses, levels = _centres(self.measure, x, weights, labels)
        if isinstance(self.measure, Absolute):
            levels = density_medians(panels, edges, levels)
            x, weights, labels = labelled_nodes(panels.cut_at(levels), edges)  # at the kinks
        distortion = float(weights @ self.measure.between(x[:, None], levels[labels, None]))
        book = Codebook(levels[:, None], masses / masses.sum(), distortion, 0, True)
        moved = boundaries(self.measure, levels, -self.price * np.log(masses))
        return book, np.maximum.accumulate(moved)

    def snapped(self, edges: Floats) -> Codebook:
        """The codebook, with boundaries moved onto nearby panel edges if that fits them better.

        A boundary at a cusp, such as Laplace's, is a double root, which Newton's method only nears.
        """
        book, moved = self.step(edges)
        if not 0 < len(edges) == len(moved):
            return book
        nearest = self.panels.left[np.abs(self.panels.left - edges[:, None]).argmin(axis=1)]
        is_near = np.abs(nearest - edges) < 1e-3 * np.diff(book.levels[:, 0])
        other, asked = self.step(trial := np.where(is_near, nearest, edges))
        is_better = (
            len(asked) == len(edges) and np.abs(asked - trial).max() < np.abs(moved - edges).max()
        )
        return other if is_better else book

    def improved(self, edges: Floats, moved: Floats, widths: Floats, objective: float) -> Floats:
        """Newton's step to a fixed point, damped until it descends; failing that, Lloyd's step."""
        # Each boundary depends on three, so three differences give the whole Jacobian.
        index, bands = np.arange(len(edges)), np.zeros((3, len(edges)))
        sizes = np.sqrt(widths) * np.sqrt(np.maximum(1e-10 * widths, np.spacing(np.abs(edges))))
        for phase in range(3):
            nudges = sizes * (index % 3 == phase)
            changed = self.step(edges + nudges)[1]
            if len(changed) < len(edges):
                return moved
            change, columns = np.pad(changed - moved, 1), index[phase::3]
            bands[:, columns] = -change[columns + np.arange(3)[:, None]] / nudges[columns]
        for damping in (0.0, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1):
            try:
                system = bands + np.array([[0], [1 + damping], [0]])
                trial: Floats = edges + solve_banded((1, 1), system, moved - edges)
            except LinAlgError:
                continue
            valid = np.isfinite(trial).all() and (np.diff(trial) > 0).all()
            if valid and self.step(trial)[0].objective(self.price) <= objective * (1 + _ROUNDING):
                return trial
        return moved
