"""The one problem, min over q of F(q) = −Σ p log Σ q exp(−βd), and the form of its answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ratedist.sources.points import Source
from ratedist.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Code:
    """A reproduction law at one slope, with what it achieves, in nats.

    ``rate`` and ``distortion`` are those of the channel ∝ marginal·exp(−βd). At β = ∞ the channel
    keeps to each point's nearest atoms, and ``objective`` is the limit of F − β·D_min: a rate.
    """

    beta: float
    marginal: Floats
    atoms: Floats | None  # (m, d); None where the letters are a matrix's columns
    rate: float
    distortion: float
    objective: float  # F(marginal)
    gap: float  # proven: objective − gap ≤ the optimum
    converged: bool  # False if the iteration ran out of steps
    n_iter: int
    history: Floats | None = None  # (n_iter, 2): lower and upper bound on F, step by step
    nodes: Source | None = None  # the quadrature that stood in for a distribution
    quadrature_error: float = 0.0  # an estimate, apart from the gap

    @staticmethod
    def lossless(marginal: Floats, atoms: Floats) -> "Code":
        """The code at β = ∞ in which every point is its own atom."""
        used = marginal[marginal > 0]
        entropy = abs(float(used @ np.log(used)))
        return Code(np.inf, marginal, atoms, entropy, 0.0, entropy, 0.0, True, 0)

    @property
    def law(self) -> tuple[Floats, Floats]:
        """The marginal and its atoms, for a code whose letters are points."""
        assert self.atoms is not None
        return self.marginal, self.atoms

    def status(self, tol: float) -> str:
        """``"optimal"`` only with a certificate; else ``"local"`` or ``"stopped"``."""
        if self.gap <= tol:
            return "optimal"
        return "local" if self.converged else "stopped"


class Problem(ABC):
    """A source with its distortion, ready to be solved at any slope."""

    tol: float  # nats
    least_distortion: float  # D_min
    typical_beta: float  # a slope at which the curve is neither at its top nor far past its foot

    @abstractmethod
    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        """Minimise F at a slope in [0, ∞]; 0 and ∞ give the exact ends of the curve.

        ``start`` is a code for a nearby slope. ``prove=False`` lets a search over slopes skip a
        costly proof: the gap is then still true, but may be loose or infinite.
        """

    def check_slope(self, beta: float) -> None:  # noqa: B027 (most problems take any slope)
        """Raise the ValueError that `solve` would, if this slope is plainly past a size limit."""

    def sweep(self, betas: Sequence[float]) -> Iterator[Code]:
        """Solve at each of the increasing ``betas``, sharing work between neighbours."""
        code = None
        for beta in betas:
            code = self.solve(beta, code)
            yield code

    @abstractmethod
    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        """The code at ``beta`` whose marginal is (1 − share)·first + share·second, unchanged."""

    @abstractmethod
    def channel(self, code: Code) -> Floats:
        """The code's channel, with a row for each source point as it was given."""
