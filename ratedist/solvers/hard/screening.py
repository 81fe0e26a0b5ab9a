"""Compiled loops that find nearest centres from affine scores, and skip points that cannot move.

Up to a term free of j, d(x, centre j) is the score offsets[j] − ⟨z, slopes[j]⟩, where z is x
shifted and scaled. Each point carries its radius ‖z‖ and its lead: a lower bound on how far every
other score lies above that of its own centre.

Unsigned indices spare the loops a test for negative ones, which would stop their vectorisation.
"""

from typing import NamedTuple

import numpy as np

from ratedist.support.arrays import Floats, Integers
from ratedist.support.compiling import compiled, inner

TILE = 4  # centres, and columns, that are held in registers together

_BATCH = 128  # points scored together
_PITCH = _BATCH + 16  # not a power of two, so that a batch's columns do not share cache lines
_SINGLE = float(np.finfo(np.float32).eps)
_DOUBLE = float(np.finfo(np.float64).eps)
_TINY = 1e-30  # covers what single precision loses to underflow
_HUGE = 1e18  # products of two smaller numbers cannot overflow in single precision

Four = tuple[float, float, float, float]


class Points(NamedTuple):
    """What is known about each point."""

    points: Floats
    weights: Floats
    single: Floats  # z, in single precision
    radii: Floats
    leads: Floats
    labels: Integers
    counted: Integers  # the labels that the cells' sums reflect; −1 for none


class Scores(NamedTuple):
    """The centres' affine scores, and how they changed since the leads were last updated."""

    slopes: Floats
    offsets: Floats
    norms: Floats
    tiled: Floats  # the slopes in single precision, padded with zeros to whole tiles
    drifts: Floats  # no lead in cell j has fallen by over drifts[j] + turns[j]·radius
    turns: Floats


@compiled
def standardise(state: Points, axes: Floats) -> None:
    """Fill in z and its norm. ``axes`` holds the shift and the scale."""
    points, single = state.points, state.single
    for i in range(len(points)):
        square = _TINY
        for c in range(points.shape[1]):
            z = (points[i, c] - axes[0, c]) * axes[1, c]
            single[i, c] = z
            square += z * z
        state.radii[i] = np.sqrt(square) * (1 + _SINGLE)


@compiled
def update(
    state: Points, scores: Scores, axes: Floats, origin: Floats, changes: Floats
) -> Integers:
    """Relabel the points whose lead is spent, as `transfer` records; return those left in doubt."""
    rows = np.empty(len(state.labels), np.uint32)
    rows = rows[
        : _expire(state.labels, state.leads, state.radii, scores.drifts, scores.turns, rows)
    ]
    _screen(state.single, rows, state.radii, scores, state.labels, state.leads)
    doubtful = np.empty(len(rows), np.uint32)
    count = 0
    for i in rows:
        if not state.leads[i] > 0:
            state.labels[i], state.leads[i] = _rescore(state.points[i], axes, scores)
            if not state.leads[i] > 0:
                state.labels[i], doubtful[count] = state.counted[i], i
                count += 1
    transfer(state, rows, origin, changes)
    return doubtful[:count]


@compiled
def transfer(state: Points, rows: Integers, origin: Floats, changes: Floats) -> None:
    """Add to ``changes`` the sums and (last) masses of those ``rows`` whose label has changed."""
    points, labels, counted, d = state.points, state.labels, state.counted, len(origin)
    for i in rows:
        if labels[i] != counted[i]:
            for cell, weight in ((labels[i], state.weights[i]), (counted[i], -state.weights[i])):
                if cell >= 0:
                    for c in range(d):
                        changes[np.uint32(cell), c] += weight * (points[i, c] - origin[c])
                    changes[cell, d] += weight
            counted[i] = labels[i]


@inner
def _expire(
    labels: Integers, leads: Floats, radii: Floats, drifts: Floats, turns: Floats, rows: Integers
) -> int:
    count = 0
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        lead = leads[i] - drifts[label] - radii[i] * turns[label]
        leads[i], rows[np.uint64(count)] = lead, i
        count += not lead > 0
    return count


@inner
def _screen(
    single: Floats, rows: Integers, radii: Floats, scores: Scores, labels: Integers, leads: Floats
) -> None:
    """Label ``rows`` in single precision, with leads that allow for its worst rounding."""
    offsets, norms, d = scores.offsets, scores.norms, single.shape[1]
    error, representable = (d + 8) * _SINGLE, True
    limits = np.zeros((2, len(scores.tiled)), np.float32)  # least offsets; errors per radius
    for j in range(len(scores.tiled)):
        limits[0, j] = np.inf  # so that the padding never wins
    for j in range(len(offsets)):
        representable &= abs(offsets[j]) + norms[j] < _HUGE
        limits[0, j], limits[1, j] = offsets[j] - error * abs(offsets[j]), error * norms[j]
    batch = np.zeros(scores.tiled.shape[1] * _PITCH, np.float32)
    ranks = np.zeros(4 * _BATCH, np.float32)
    tile = np.zeros(TILE * _BATCH, np.float32)
    for start in range(0, len(rows), _BATCH):
        chosen = rows[start : start + _BATCH]
        _gather(single, chosen, batch)
        for b in range(len(chosen)):
            ranks[b], ranks[b + _BATCH], ranks[b + 3 * _BATCH] = np.inf, np.inf, radii[chosen[b]]
            ranks[b + 2 * _BATCH] = 0
        for first in range(0, len(offsets), TILE):
            _multiply(scores.tiled, first, batch, tile)
            _rank(tile, first, _four(limits, 0, first), _four(limits, 1, first), ranks)
        for b in range(len(chosen)):
            i, best = chosen[b], np.uint32(ranks[b + 2 * _BATCH])
            doubt = 2 * error * (abs(offsets[best]) + norms[best] * radii[i]) + _TINY
            sound = representable and radii[i] < _HUGE
            labels[i], leads[i] = best, ranks[b + _BATCH] - ranks[b] - doubt if sound else 0.0


@inner
def _gather(single: Floats, rows: Integers, batch: Floats) -> None:
    """Copy rows into columns. Going down the columns lets many rows load at once."""
    for c in range(single.shape[1]):
        column = batch[c * _PITCH :]
        for b in range(len(rows)):
            column[b] = single[rows[b], c]


@inner
def _multiply(slopes: Floats, j: int, batch: Floats, tile: Floats) -> None:
    """Four centres' slopes times a batch. With BLAS, a fit takes up to twice as long."""
    for b in range(TILE * _BATCH):
        tile[b] = 0
    for c in range(0, slopes.shape[1], TILE):
        p, q = _four(slopes, j, c), _four(slopes, j + 1, c)
        r, s = _four(slopes, j + 2, c), _four(slopes, j + 3, c)
        z = batch[c * _PITCH :]
        for b in range(_BATCH):
            four = z[b], z[b + _PITCH], z[b + 2 * _PITCH], z[b + 3 * _PITCH]
            tile[b] = _add_products(tile[b], p, four)
            tile[b + _BATCH] = _add_products(tile[b + _BATCH], q, four)
            tile[b + 2 * _BATCH] = _add_products(tile[b + 2 * _BATCH], r, four)
            tile[b + 3 * _BATCH] = _add_products(tile[b + 3 * _BATCH], s, four)


@inner
def _add_products(total: float, a: Four, b: Four) -> float:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inner
def _four(table: Floats, row: int, column: int) -> Four:
    entries = table[np.uint64(row), np.uint64(column) :]
    return entries[0], entries[1], entries[2], entries[3]


@inner
def _rank(tile: Floats, j: int, offsets: Four, spreads: Four, ranks: Floats) -> None:
    """Enter four centres in ``ranks``: a batch's least scores, second least, labels and radii."""
    for b in range(_BATCH):
        least, second, label = ranks[b], ranks[b + _BATCH], ranks[b + 2 * _BATCH]
        for t in range(TILE):
            lowest = offsets[t] - tile[b + t * _BATCH] - spreads[t] * ranks[b + 3 * _BATCH]
            loser = least if lowest < least else lowest
            label = np.float32(j + t) if lowest < least else label
            least = lowest if lowest < least else least
            second = loser if loser < second else second
        ranks[b], ranks[b + _BATCH], ranks[b + 2 * _BATCH] = least, second, label


@inner
def _rescore(point: Floats, axes: Floats, scores: Scores) -> tuple[int, float]:
    """One point's label and lead in double precision."""
    slopes, offsets = scores.slopes, scores.offsets
    error = (len(point) + 8) * 4 * _DOUBLE
    label, least, second, highest = 0, np.inf, np.inf, np.inf
    for j in range(len(offsets)):
        score, size = offsets[j], abs(offsets[j])
        for c in range(len(point)):
            term = (point[c] - axes[0, c]) * axes[1, c] * slopes[j, c]
            score -= term
            size += abs(term)
        if not size < np.inf:
            return 0, 0.0
        lowest = score - error * size
        if lowest < least:
            label, least, second, highest = j, lowest, least, score + error * size
        elif lowest < second:
            second = lowest
    return label, second - highest
