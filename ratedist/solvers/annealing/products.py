"""The two matrix products of a bottleneck's step, exact or in single precision."""

from functools import cached_property

import numpy as np

from ratedist.support.arrays import Floats

_FLOOR = 1e-18  # the product of two such numbers is still normal in single precision


class Products:
    """Products with p(y|x) transposed, and with p(x, y)."""

    def __init__(self, columns: Floats, joint: Floats) -> None:
        self.columns, self.joint = columns, joint

    @cached_property
    def single(self) -> "Products":
        """The same in single precision."""
        matrices = (self.columns, self.joint)
        return Products(*(np.where(m > _FLOOR, m, 0).astype(np.float32) for m in matrices))

    def logits(self, scores: Floats) -> Floats:
        """Each row of ``scores`` averaged under each p(y|x)."""
        return _times(scores, self.columns)

    def pooled(self, posterior: Floats) -> Floats:
        """p(t, y)."""
        return _times(posterior, self.joint)

    def roots(self, posterior: Floats) -> Floats:
        """The square root of p(t, y)."""
        return np.sqrt(self.pooled(posterior))


class QuickProducts:
    """The same at twice the speed, for one descent.

    Only the change in the scores since an exact product is rounded, and that shrinks as the
    descent converges. The rounding of the centroids enters F to second order.
    """

    def __init__(self, exact: Products) -> None:
        self.exact, self.calls = exact, 0
        self.base_scores: Floats = np.empty(0)
        self.base_logits: Floats = np.empty(0)

    def logits(self, scores: Floats) -> Floats:
        """Each row of ``scores`` averaged under each p(y|x); exact at calls 1, 2, 4, …"""
        self.calls += 1
        if self.calls.bit_count() == 1 or scores.shape != self.base_scores.shape:
            self.base_scores, self.base_logits = scores, self.exact.logits(scores)
            return self.base_logits.copy()
        change = (scores - self.base_scores).astype(np.float32)
        return self.base_logits + self.exact.single.logits(change)

    def roots(self, posterior: Floats) -> Floats:
        """The square root of p(t, y)."""
        single = np.maximum(posterior, _FLOOR, dtype=np.float32)
        return self.exact.single.roots(single).astype(np.float64)


def _times(stack: Floats, matrix: Floats) -> Floats:
    """``stack @ matrix`` as one product, which NumPy would do slice by slice."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)
