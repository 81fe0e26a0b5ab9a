"""Figures of the bottleneck: the information plane, an encoder, and clusters on the simplex."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ratedist.bottlenecks.baseline import ShuffleBaseline
from ratedist.bottlenecks.curve import BottleneckCurve
from ratedist.bottlenecks.solution import BottleneckSolution
from ratedist.plot.names import atoms_name
from ratedist.plot.scene import Grid
from ratedist.plot.solutions import draw_grid
from ratedist.plot.style import (
    COLOURS,
    GUIDE,
    SHADE,
    axes,
    labelled,
    legend,
    mark_unproven,
    next_line,
    plain,
    require,
)
from ratedist.support.arrays import Floats
from ratedist.support.units import nats_per

_MAX_LABELS = 30
_MAX_NAMED_ROWS = 12
_NAME_SIZE = (0.5, 0.12)  # the room that a row's name takes, in units of the polygon's radius
_MAX_LINKS = 5_000
_FAINT = 0.02  # a row is not linked to a cluster that it goes to less often than this


def information_plane(
    curve: BottleneckCurve,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    bounds: bool = True,
    transitions: bool | None = None,
    baseline: ShuffleBaseline | None = None,
) -> Axes:
    """Draw relevance against complexity. Points whose status is not ``"optimal"`` are marked.

    Parameters
    ----------
    curve : BottleneckCurve
    ax : Axes, optional
    label : str, optional
    bounds : bool
        Show I(T;Y) ≤ min(I(X;T), I(X;Y)) and I(X;T) ≤ H(X).
    transitions : bool, optional
        Mark the critical slopes. By default, where the curve has at most 12 clusters.
    baseline : ShuffleBaseline, optional
        Show the mean and the range of the shuffles.

    Examples
    --------
    >>> import ratedist as rd
    >>> ax = rd.plot.information_plane(rd.bottleneck_curve([[9, 1], [2, 8]], n_points=8))
    """
    require(curve, "curve", BottleneckCurve)
    ax = labelled(ax, f"complexity $I(X;T)$ ({curve.unit})", f"relevance $I(T;Y)$ ({curve.unit})")
    order = np.argsort(curve.complexities)
    complexities, relevances = curve.complexities[order], curve.relevances[order]
    style = next_line(ax)
    if curve.spec.alpha < 1:  # the encoder jumps: nothing between the points was found
        style |= {"marker": "o", "markersize": 4, "drawstyle": "steps-post"}
    ax.plot(complexities, relevances, label=label or "frontier", **style)
    mark_unproven(ax, complexities, relevances, curve.statuses[order])
    if transitions is None:
        transitions = curve.spec.alpha == 1 and max(point.n_clusters for point in curve) <= 12
    if transitions and len(curve.transitions):
        _mark_transitions(ax, curve, style["color"])
    if baseline is not None:
        require(baseline, "baseline", ShuffleBaseline)
        _draw_baseline(ax, baseline, nats_per(baseline.unit) / nats_per(curve.unit))
    if bounds:
        top, right = np.array([curve.table.information, curve.table.entropy]) / nats_per(curve.unit)
        outline = ([0, top, right, right], [0, top, top, 0])
        ax.plot(*outline, ":", color=GUIDE, linewidth=1.2, label="bounds")
    ax.set_xlim(left=0, auto=True)
    ax.set_ylim(bottom=0, auto=True)
    legend(ax, loc="best", bbox_to_anchor=(0, 0, 0.95, 0.95))  # inside the bounds
    return ax


def encoder(solution: BottleneckSolution, *, ax: Axes | None = None) -> Axes:
    """Draw p(t|x) as a heat map, with a row for each x and a column for each cluster.

    Examples
    --------
    >>> import ratedist as rd
    >>> ax = rd.plot.encoder(rd.bottleneck([[9, 1], [7, 3], [2, 8]], beta=8))
    """
    require(solution, "solution", BottleneckSolution)
    rows, clusters = solution.table.row_labels, range(solution.n_clusters)
    grid = Grid(solution.encoder, list(map(str, rows)), list(map(str, clusters)))
    ax = labelled(ax, atoms_name(solution, "cluster") + " $t$", "$x$")
    ax.set_title(rf"$\beta$ = {solution.beta:.4g}", fontsize="medium")
    return draw_grid(ax, grid, r"$p(t \mid x)$")


def simplex(solution: BottleneckSolution, *, ax: Axes | None = None) -> Axes:
    """Draw the rows p(y|x) and the clusters p(y|t), each linked as strongly as p(t|x).

    Each value of Y is a corner of a regular polygon. With more than three, the picture is a
    projection, in which different distributions can coincide.

    Examples
    --------
    >>> import ratedist as rd
    >>> ax = rd.plot.simplex(rd.bottleneck([[8, 1, 1], [6, 3, 1], [1, 2, 7]], beta=8))
    """
    require(solution, "solution", BottleneckSolution)
    ax, table = axes(ax), solution.table
    names = list(compress(table.column_labels, table.used_columns))
    angles = 2 * np.pi * np.arange(len(names)) / len(names) + (np.pi / 2 if len(names) > 2 else 0)
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    ax.fill(*corners.T, facecolor="none", edgecolor=GUIDE)
    if len(names) <= _MAX_LABELS:
        for name, (x, y) in zip(names, 1.05 * corners, strict=True):
            side = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
            ax.text(x, y, plain(name), ha=side, va="bottom" if y > 0 else "top")
    rows, clusters = table.rows @ corners, solution.decoder[:, table.used_columns] @ corners
    shares = solution.encoder[table.used_rows]
    xs, ts = np.nonzero(shares > _FAINT)
    if len(xs) <= _MAX_LINKS:
        links = list(np.stack([rows[xs], clusters[ts]], axis=1))
        ax.add_collection(LineCollection(links, colors=GUIDE, linewidths=1.5 * shares[xs, ts]))
    sizes = 6 + 30 * table.weights / table.weights.max()
    ax.scatter(
        rows[:, 0], rows[:, 1], s=sizes, color=COLOURS[0], zorder=3, label=r"rows $p(y \mid x)$"
    )
    if len(rows) <= _MAX_NAMED_ROWS and table.row_labels != tuple(range(table.shape[0])):
        _name_rows(ax, rows, list(compress(table.row_labels, table.used_rows)))
    ring = {"facecolors": "none", "edgecolors": COLOURS[1], "linewidths": 1.3, "zorder": 4}
    label = atoms_name(solution, "clusters") + r" $p(y \mid t)$"
    ax.scatter(clusters[:, 0], clusters[:, 1], s=60, marker="D", label=label, **ring)  # type: ignore[arg-type]
    ax.set(aspect="equal", xlim=(-1.4, 1.4), ylim=(min(corners[:, 1]) - 0.45, 1.2))
    ax.set_title(rf"$\beta$ = {solution.beta:.4g}", fontsize="medium")
    ax.set_axis_off()
    tight: dict[str, Any] = {"ncols": 2, "columnspacing": 0.5, "handletextpad": 0.2}
    legend(ax, loc="upper center", bbox_to_anchor=(0.5, 0.08), **tight)
    return ax


def _name_rows(ax: Axes, places: Floats, names: Sequence[Hashable]) -> None:
    """Each name goes to the right of its row, or else to the left, or nowhere if both are taken."""
    taken = np.empty((0, 2))
    for place, name in zip(places, names, strict=True):
        for side, align in (1, "left"), (-1, "right"):
            centre = place + np.array([side * _NAME_SIZE[0] / 2, 0])
            if not (np.abs(taken - centre) < _NAME_SIZE).all(axis=1).any():
                x, y = place
                ax.text(x + 0.11 * side, y, plain(name), ha=align, va="center", fontsize="small")
                taken = np.vstack([taken, centre])
                break


def _mark_transitions(ax: Axes, curve: BottleneckCurve, colour: str) -> None:
    """Each critical slope is drawn where the curve has that slope."""
    order = np.lexsort((curve.complexities, curve.betas))
    betas = curve.betas[order]
    spec = curve.spec
    starts = [curve.codes[order[max(i - 1, 0)]] for i in np.searchsorted(betas, curve.transitions)]
    codes = [
        spec.finish(spec.problem.solve(beta, start if start.beta else None, prove=False))
        for beta, start in zip(curve.transitions, starts, strict=True)
    ]
    marks = BottleneckCurve(spec, tuple(codes))
    style = {"color": colour, "markerfacecolor": "white", "clip_on": False, "zorder": 3}
    ax.plot(marks.complexities, marks.relevances, "o", label="transitions", **style)  # type: ignore[arg-type]


def _draw_baseline(ax: Axes, baseline: ShuffleBaseline, scale: float) -> None:
    order = np.argsort(baseline.complexities)
    x, shuffled = scale * baseline.complexities[order], scale * baseline.shuffled[:, order]
    ax.fill_between(x, shuffled.min(axis=0), shuffled.max(axis=0), color=SHADE)
    ax.plot(x, shuffled.mean(axis=0), "--", color=GUIDE, label="shuffled: mean and range")
