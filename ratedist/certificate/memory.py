"""The certificate for a stationary source that is coded in blocks of n.

Let Rₙ(D) be the blocks' curve per letter, Hₙ their entropy, and H the entropy rate. Cut a long run
into blocks. Its rate is at least the sum of theirs, less the information that they share, so

    Rₙ(D) − (Hₙ/n − H) ≤ R(D) ≤ Rₙ(D).

For a Markov chain Hₙ = H₁ + (n − 1)·H, which makes the width (H₁ − H)/n.
"""

import math
from dataclasses import replace

import numpy as np

from ratedist.certificate.code import Code
from ratedist.certificate.rounding import excess
from ratedist.sources.composite import Markov


def process_code(blocks: Code, chain: Markov, least_distortion: float) -> Code:
    """The blocks' code per letter, with its gap taken down to the process's own optimum."""
    p = chain.x.weights
    before, after = np.nonzero(p[:, None] * chain.table)
    steps = chain.table[before, after]
    shared = max(float(p[before] * steps @ np.log(steps / p[after])), 0.0)  # H₁ − H
    code = replace(blocks, gap=blocks.gap + shared / chain.block, certificate="blocks with memory")
    if math.isinf(code.beta):
        return code
    return code.with_gap(excess(code.objective, code.beta * least_distortion), "non-negative rate")
