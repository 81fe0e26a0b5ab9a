"""The one problem, min over q of F(q) = −Σ p log Σ q exp(−βd), as the layers above see it.

A subclass joins a solver to a certificate: its solver proposes a `Law`, and `certify` turns that
into a `Code`. Targets, straight segments and the choice of slopes are written against this alone.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from ratedist.certificate.code import Code
from ratedist.core.evaluation import Law
from ratedist.support.arrays import Floats


class Problem(ABC):
    """A source with its distortion, ready to be solved at any slope."""

    tol: float  # nats
    least_distortion: float  # D_min
    typical_beta: float  # a slope well between the two ends of the curve
    run_length = 10  # neighbouring slopes that one worker solves in turn
    stacks = False  # whether `sweep` is much cheaper than as many calls of `solve`

    @property
    def is_provable(self) -> bool:
        """Whether a gap within ``tol`` can be expected."""
        return True

    @abstractmethod
    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        """Minimise F at a slope in [0, ∞]; 0 and ∞ give the exact ends of the curve.

        ``start`` is a code for a nearby slope. ``prove=False`` lets a search over slopes skip a
        costly proof: the gap is then still true, but may be loose or infinite.
        """

    @abstractmethod
    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        """What this very law achieves at ``beta``, and its gap, from the `certificate` package."""

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        """The law (1 − share)·first + share·second, for use at ``beta``; here, on one alphabet."""
        return Law((1 - share) * first.marginal + share * second.marginal, first.atoms)

    @abstractmethod
    def channel(self, code: Code) -> Floats:
        """The code's channel, with a row for each source point as it was given."""

    def check_slope(self, beta: float) -> None:  # noqa: B027 (most problems take any slope)
        """Raise the `SizeLimitError` that `solve` would, if this slope is plainly past a limit."""

    def check_rate(self, rate: float) -> None:  # noqa: B027
        """Likewise for a rate in nats, before any search for it."""

    def exact_dispersion(self, beta: float) -> float | None:
        """The variance of the tilted information, where a formula gives it."""
        return None

    def start_between(self, beta: float, low: Code, high: Code) -> Code:
        """The better start for a slope between those of two codes; by default the nearer."""
        return high if high.beta < math.inf and beta / high.beta >= low.beta / beta else low

    def at_distortions(self, distortions: Sequence[float]) -> Iterator[Code]:
        """The code at each falling D inside the curve; none if that takes a search over slopes."""
        return iter(())

    def sweep(self, betas: Sequence[float]) -> Iterator[Code]:
        """Solve at each of the increasing ``betas``, sharing work between neighbours."""
        code = None
        for beta in betas:
            code = self.solve(beta, code)
            yield code
