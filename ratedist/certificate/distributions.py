"""Codes of distributions, and the Shannon–Bregman bound.

A distribution is coded on quadrature nodes, and that code is evaluated and proven like any other.
The functions here add what the nodes leave out, from `core.formulas`. Those errors are estimated,
not proven, and are kept apart from the gap, as ``quadrature_error``.

The Shannon–Bregman bound needs no nodes. If ∫ f(x)·exp(−β·d(x, y)) dx ≤ 1 at every y, then for any
law q the function f·Z has integral at most 1, so that

    F(q) − h(X) − E log f(X) = E log(p(X)/(f(X)·Z(X))) ≥ 0.

Equality holds where the source is the q-mixture of the densities f·exp(−βd). For a discrete source
the integrals are sums. For squared error this is Shannon's lower bound.
"""

import math
from dataclasses import replace

import numpy as np

from ratedist.certificate.code import Code
from ratedist.core import formulas
from ratedist.core.evaluation import Evaluation, Law, OperatingPoint
from ratedist.geometry.distortion import Distortion
from ratedist.sources.distribution import Univariate
from ratedist.sources.line import Line
from ratedist.sources.panels import Panels
from ratedist.sources.points import Source
from ratedist.sources.tails import Tails
from ratedist.support.arrays import Floats

SHANNON_BREGMAN = "Shannon–Bregman bound"


def with_truncated_mass(code: Code, masses: Floats, spreads: Floats, power: int) -> Code:
    """Add intervals of negligible mass. All of their cost counts as error."""
    rest = formulas.of_intervals(code.law, code.beta, masses, spreads, power)
    return replace(_extended(code, rest), quadrature_error=code.quadrature_error + rest.objective)


def with_tails(code: Code, tails: Tails) -> Code:
    """Add long tails to the code of the core."""
    return _extended(code, formulas.of_tails(code.law, code.beta, tails), 1 - tails.mass)


def with_far_distortion(code: Code, distortion: float) -> Code:
    """On a fixed alphabet, add what lies past the last node. It goes to its nearest letter."""
    return _extended(code, formulas.at_zero_rate(code.law, code.beta, distortion))


def _extended(code: Code, rest: OperatingPoint, share: float = 1.0) -> Code:
    whole = formulas.weighted_sum([code, rest], [share, 1.0], rest.law)
    return code.with_point(whole, share * code.gap)


def annotated(code: Code, law: Law) -> Code:
    """The same code, whose ``law`` now also carries what its problem needs to resume from it."""
    assert law.marginal is code.marginal
    assert law.atoms is code.atoms
    return replace(code, law=law)


def remeasured(code: Code, finer: Evaluation) -> Code:
    """The code with the values that its law has on a finer rule. The gap is still the nodes'."""
    return replace(code.with_point(finer, code.gap), law=code.law)


def zero_rate_code(panels: Panels, measure: Distortion, atom: float) -> Code:
    """One atom at β = 0, where every law has F = 0."""
    law = Law(np.ones(1), np.array([[atom]]))
    distortion = panels.expectation(lambda x: measure.between(x[:, None], law.atoms))
    return Code.at(formulas.at_zero_rate(law, 0.0, distortion), 0.0, "non-negative rate")


def lossless_lattice_code(distribution: Univariate) -> Code:
    """Every point of a discrete law is its own atom, so the rate is the entropy."""
    x, weights, _ = distribution.panels.points()
    nodes = Source(distribution.nearest(x[weights > 1e-16]), weights[weights > 1e-16])
    point = formulas.lossless(Law(nodes.weights, nodes.rows), distribution.entropy())
    is_whole = len(nodes) == len(x) and not distribution.panels.is_divisible.any()
    is_whole &= math.isfinite(sum(distribution.support))
    alphabet = "exact" if is_whole else "stand-in"
    return Code.at(point, 0.0, "lossless", nodes=nodes, alphabet=alphabet)


def under_shannon_bound(code: Code, line: Line) -> Code:
    """The code under the Shannon–Bregman bound, if the divergence has a known f."""
    x, weights, _ = line.panels.points()
    x, weights = x[weights > 1e-16], weights[weights > 1e-16]
    divergence, is_lattice = line.divergence, line.distribution.is_discrete
    normaliser = divergence.log_lattice_normaliser if is_lattice else divergence.log_normaliser
    log_f = normaliser(x[:, None], code.beta)
    if log_f is None:
        return code
    bound = line.distribution.entropy() + float(weights @ log_f)
    # Only the error of integration can put the objective below the bound, so that counts too.
    return code.with_gap(abs(code.objective - bound), SHANNON_BREGMAN)


def normal_code(source: Floats, reproduction: Floats, beta: float, law: Law) -> Code:
    """Squared error between centred normal vectors, given the variances of their coordinates.

    For a variance s the bound is ½(1 + log 2βs). Below β = 1/2s its chord to the origin, βs, holds,
    as F is concave.
    """
    point, ratios = formulas.normal(source, reproduction, beta, law), 2 * beta * source
    bound = float((np.minimum(ratios, 1) + np.log(np.maximum(ratios, 1))).sum() / 2)
    return Code.at(point, abs(point.objective - bound), SHANNON_BREGMAN)
