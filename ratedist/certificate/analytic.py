"""Bounds on min F that follow from a formula or from another code, with no search."""

import numpy as np

from ratedist.certificate.code import Code
from ratedist.certificate.rounding import excess
from ratedist.core.evaluation import Law
from ratedist.core.formulas import lossless


def lossless_code(source: Law) -> Code:
    """The code at β = ∞ of distinct points, where d(x, y) = 0 only if x = y.

    Zero distortion forces X̂ = X, so the source's own law is the only code, and its rate is H(X).
    """
    return Code.at(lossless(source), 0.0, "lossless", alphabet="exact")


def bounded_by(code: Code, other: Code) -> Code:
    """``code`` under the lower bound that ``other`` has proven for the same problem and slope."""
    is_same = np.array_equal(code.atoms, other.atoms) and np.allclose(
        code.marginal, other.marginal, rtol=1e-14, atol=0
    )
    is_equal = is_same and code.objective == other.objective
    gap = other.gap + (0.0 if is_equal else excess(code.objective, other.objective))
    return code.with_gap(gap, other.certificate if is_same else "another code")
