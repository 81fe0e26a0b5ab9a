"""Compiled loops that find nearest centres from affine scores, and skip points that cannot move.

Up to a term free of j, d(x, centre j) is the score offsets[j] − ⟨z, slopes[j]⟩, where z is x
shifted and scaled. Each point carries its ``radius`` ‖z‖ and its ``lead``: a lower bound on how
far every other score lies above that of its own centre.
"""

import numpy as np
from numba import njit

from ratedist.support.arrays import Floats, Integers

_BATCH = 128  # points scored by one matrix product
_SINGLE = float(np.finfo(np.float32).eps)
_DOUBLE = float(np.finfo(np.float64).eps)
_TINY = 1e-30  # covers what single precision loses to underflow

# Sums may be reordered, which the error bounds allow for. NaN and infinity keep their meaning.
_compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")


@_compiled  # type: ignore[untyped-decorator]
def expire(
    labels: Integers, leads: Floats, radii: Floats, drifts: Floats, turns: Floats, rows: Integers
) -> int:
    """Take the scores' latest change off each lead; list in ``rows`` the points left with none."""
    count = 0
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        lead = leads[i] - drifts[label] - radii[i] * turns[label]
        leads[i] = lead
        rows[count] = i
        count += not lead > 0
    return count


@_compiled  # type: ignore[untyped-decorator]
def screen(
    points: Floats,
    rows: Integers,
    frame: Floats,
    slopes: Floats,
    table: Floats,
    labels: Integers,
    leads: Floats,
    radii: Floats,
) -> None:
    """Label ``rows`` in single precision. A lead that is not positive leaves the label in doubt.

    ``frame`` holds the shift and the scale; ``table`` the offsets and the norms of the slopes.
    """
    k, d = slopes.shape
    error = np.float32((d + 8) * _SINGLE)
    batch = np.zeros((_BATCH, d), np.float32)
    scores = np.empty((k, _BATCH), np.float32)
    radius = np.zeros(_BATCH, np.float32)
    least = np.empty(_BATCH, np.float32)
    second = np.empty(_BATCH, np.float32)
    best = np.empty(_BATCH, np.int32)
    for start in range(0, len(rows), _BATCH):
        size = min(_BATCH, len(rows) - start)
        for b in range(size):
            i = np.uint64(rows[start + b])
            square = np.float32(_TINY)
            for c in range(d):
                z = np.float32((points[i, c] - frame[0, c]) * frame[1, c])
                batch[b, c] = z
                square += z * z
            radius[b] = np.sqrt(square)
        np.dot(slopes, batch.T, scores)
        for b in range(_BATCH):
            least[b], second[b], best[b] = np.inf, np.inf, 0
        for j in range(k):
            offset, spread = table[0, j] - error * abs(table[0, j]), error * table[1, j]
            for b in range(_BATCH):
                lowest = offset - scores[j, b] - spread * radius[b]
                old, runner_up = least[b], second[b]
                loser = old if lowest < old else lowest
                second[b] = loser if loser < runner_up else runner_up
                least[b] = lowest if lowest < old else old
                best[b] = np.int32(j) if lowest < old else best[b]
        for b in range(size):
            i, j = np.uint64(rows[start + b]), np.uint32(best[b])
            doubt = 2 * error * (abs(table[0, j]) + table[1, j] * radius[b]) + _TINY
            labels[i], radii[i] = best[b], radius[b] * (1 + error)
            leads[i] = second[b] - least[b] - doubt if radius[b] < 1 / _TINY else 0.0


@_compiled  # type: ignore[untyped-decorator]
def settle(
    points: Floats,
    rows: Integers,
    frame: Floats,
    slopes: Floats,
    table: Floats,
    labels: Integers,
    leads: Floats,
) -> int:
    """Redo the doubtful ``rows`` in double precision; move those still in doubt to the front."""
    k, d = slopes.shape
    error = (d + 8) * 4 * _DOUBLE
    z = np.empty(d)
    count = 0
    for i in rows:
        if leads[i] > 0:
            continue
        for c in range(d):
            z[c] = (points[i, c] - frame[0, c]) * frame[1, c]
        least, second, highest = np.inf, np.inf, np.inf
        for j in range(k):
            score, size = table[0, j], abs(table[0, j])
            for c in range(d):
                score -= z[c] * slopes[j, c]
                size += abs(z[c] * slopes[j, c])
            lowest = score - error * size
            if lowest < least:
                least, second, highest, labels[i] = lowest, least, score + error * size, j
            elif not lowest >= second:
                second = lowest
        leads[i] = second - highest
        if not leads[i] > 0:
            rows[count] = i
            count += 1
    return count


@_compiled  # type: ignore[untyped-decorator]
def transfer(
    points: Floats,
    weights: Floats,
    origin: Floats,
    labels: Integers,
    counted: Integers,
    changes: Floats,
) -> None:
    """Add to ``changes`` the sums and (last) masses that bring ``counted`` up to ``labels``."""
    d = points.shape[1]
    for i in range(len(labels)):
        new, old = labels[i], counted[i]
        if new == old:
            continue
        counted[i], weight = new, weights[i]
        for c in range(d):
            changes[new, c] += weight * (points[i, c] - origin[c])
        changes[new, d] += weight
        if old >= 0:
            for c in range(d):
                changes[old, c] -= weight * (points[i, c] - origin[c])
            changes[old, d] -= weight
