"""Lengths along a cloud on a line, measured in widths of the kernel exp(−βd)."""

import numpy as np

from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Floats


def gap_lengths(cloud: Cloud, line: Floats) -> Floats:
    """The distances between sorted points, in kernel widths at β = 1."""
    left, right = line[:-1, None], line[1:, None]
    between = cloud.divergence.between
    lengths: Floats = np.sqrt(np.minimum(between(left, right), between(right, left))) * 2**0.5
    return lengths


def line_grid(cloud: Cloud, beta: float, density: float) -> Floats:
    """``density`` points to each kernel width, wherever there are data."""
    line = np.sort(cloud.points[:, 0])
    steepness = beta * (1.0 if cloud.scales is None else float(np.quantile(cloud.scales, 0.9)))
    # Where points lie far apart, c peaks near them; wide gaps need no fine grid.
    steps = np.minimum(np.sqrt(steepness) * gap_lengths(cloud, line), 4.0)
    length = np.concatenate([[0.0], np.cumsum(steps)])
    grid = np.interp(np.linspace(0, length[-1], int(density * (length[-1] + 2)) + 1), length, line)
    return np.unique(np.concatenate([grid, line[1:][steps > 3], line[:-1][steps > 3]]))
