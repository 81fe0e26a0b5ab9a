"""The certificate for independent parts whose distortions add.

If X₁, X₂, … are independent, then I(X; Y) ≥ Σₖ I(Xₖ; Yₖ) for every channel, with equality if each
part is coded by itself. So at one slope min F = Σₖ min Fₖ, and rates, distortions and gaps all add.
The same holds with weights for the conditional rate I(X; Y | S) = Σₛ P(s)·I(X; Y | S = s).
"""

from collections.abc import Sequence
from typing import Any

from ratedist.certificate.code import Code
from ratedist.core.evaluation import Law
from ratedist.core.formulas import weighted_sum


def independent_code(
    parts: Sequence[Code], weights: Sequence[float], law: Law, **notes: Any
) -> Code:
    """The code that uses each of ``parts``, all at one slope. ``law`` is their joint law."""
    used = [(weight, part) for weight, part in zip(weights, parts, strict=True) if weight]
    return Code.at(
        weighted_sum(parts, weights, law),
        sum(weight * part.gap for weight, part in used),
        "independent parts",
        converged=all(part.converged for part in parts),
        n_iter=max(part.n_iter for part in parts),
        quadrature_error=sum(weight * part.quadrature_error for weight, part in used),
        **notes,
    )
