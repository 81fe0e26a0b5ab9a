"""Heavy tails, coded in closed form.

Far out, a heavy tail is nearly flat across the kernel. There it is a mixture of kernels, so the
optimal Z is p/f, with f the kernel's normaliser, and a point costs log f − log p. Coding such a
tail atom by atom would take thousands of atoms. Instead the density is faded out, slowly enough
to remain a mixture of kernels, and what was taken away is paid for by that formula.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, xlogy

from ratedist.geometry.remainders import quiet
from ratedist.sources.line import Line
from ratedist.sources.panels import Panels
from ratedist.support.arrays import Floats

_MAX_MASS = 1e-3
_FADE = 2.0  # the fade's standard deviation, in kernel widths
_REACH = 6.0  # and how many of those it takes to either side
_HEAVY = 4.0  # a tail is heavy if it reaches this many times as far as the rest


@dataclass(frozen=True)
class Tail:
    """Where the density fades out. ``scale`` is negative for a lower tail."""

    centre: float
    scale: float
    error: float  # an estimate of how far the formula is from the truth, in nats

    def depth(self, x: Floats) -> Floats:
        """−1 where the fade begins and 1 where it ends."""
        return (x - self.centre) / (_REACH * self.scale)

    def share(self, x: Floats) -> Floats:
        """The part of the density that the tail takes."""
        depth = self.depth(x)
        return np.where(np.abs(depth) < 1, ndtr(_REACH * depth), depth > 0)


def heavy_tails(line: Line, beta: float, budget: float, dust: float) -> list[Tail]:
    """The tails worth coding apart, given the error allowed and the mass that may be ignored."""
    x, weights, densities = line.panels.points()
    middle = int(np.searchsorted(np.cumsum(weights), 0.5))
    sides = (slice(middle, None, -1), slice(middle, None))
    found = (_tail(line, x[s], weights[s], densities[s], beta, budget, dust) for s in sides)
    return [tail for tail in found if tail is not None]


@quiet
def _tail(
    line: Line,
    x: Floats,
    weights: Floats,
    densities: Floats,
    beta: float,
    budget: float,
    dust: float,
) -> Tail | None:
    """Look along nodes that run outward from the median."""
    steps = line.distance(x[:-1], x[1:], beta)
    places = np.append(0.0, np.cumsum(steps))
    widths = line.kernel_width(x, beta)
    # The formula fails where the density changes within a kernel width, or the width itself does.
    heights = densities * (np.maximum(widths, 1) if line.panels.lattice else widths)
    changes = np.abs(np.diff(np.log(heights)))
    steepness = np.fmax(heights[1:], heights[:-1]) * changes * np.fmin(changes / steps, 1) ** 3
    skew = weights[1:] * np.fmin((np.diff(widths) / np.diff(x)) ** 2, 4)
    errors = _beyond(np.append(steepness + skew, heights[-1]) / 4)
    masses = _beyond(weights)
    allowed = np.flatnonzero((errors <= budget) & (masses <= _MAX_MASS))
    if not len(allowed):
        return None
    centre = places[allowed[0]] + _REACH * _FADE
    if places[masses > dust][-1] < _HEAVY * (centre + _REACH * _FADE):
        return None
    inner, middle, outer = np.interp(centre + _FADE * np.array([-1, 0, 1]), places, x)
    return Tail(middle, (outer - inner) / 2, errors[allowed[0]])


def _beyond(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]


def core_share(tails: Sequence[Tail], x: Floats) -> Floats:
    """The part of the density that no tail takes."""
    return 1 - sum((tail.share(x) for tail in tails), np.zeros_like(x))


def tail_costs(
    line: Line, panels: Panels, tails: Sequence[Tail], beta: float
) -> tuple[float, float]:
    """What the tails add to F and to D, beside a core whose weights are not renormalised."""
    x, weights, densities = panels.points()
    kept = core_share(tails, x)
    x, weights, densities, kept = (values[kept < 1] for values in (x, weights, densities, kept))
    log_sizes, energies = line.kernel_size(x, beta)
    costs = xlogy(kept, kept) - (1 - kept) * (log_sizes + np.log(densities))
    return float(weights @ costs), float((weights * (1 - kept)) @ energies / beta)
