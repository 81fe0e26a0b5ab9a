"""The certificate: for any q, the optimum of F is at least F(q) − log max c.

Here c(y) = Σᵢ pᵢ exp(−β d(xᵢ, y)) / Zᵢ. On a finite alphabet the maximum is taken directly;
over free reproduction points, ``supremum`` bounds it.
"""

import numpy as np

from ratedist.support.arrays import Floats


def gradient(kernel: Floats, p: Floats, q: Floats) -> Floats:
    """c at every letter, for a kernel of shape (..., n, m) and a marginal of shape (..., m)."""
    partition = (kernel @ q[..., None])[..., 0]
    return ((p / partition)[..., None, :] @ kernel)[..., 0, :]


def gap_from(c: Floats) -> Floats:
    """The proven distance from F(q) to the optimum, given c along the last axis."""
    gap: Floats = np.log(np.maximum(c.max(axis=-1), 1.0))
    return gap
