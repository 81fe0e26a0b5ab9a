"""The certificate of a channel program: a convex function lies above its tangent plane.

For any multipliers λ ≥ 0 and any potential f, the Lagrangian

    L(P) = I(X;T|Y) + βD − λ·slack(P) + f·(the source's column sums − the coupling's)

is convex, and is at most R + βD wherever P keeps to the limits. Its tangent plane at the proposed P
is least where each row puts all its mass on its least gradient. So

    min (R + βD) ≥ L(P) − Σₓₜ P(x,t)·(∇L(x,t) − minₜ ∇L(x,t)).

The proposed P bounds the minimum from above if it keeps to the limits itself. No channel of floats
meets a limit such as "the same law" exactly, so each may be passed by `TOLERANCE`.
"""

import math
from collections.abc import Sequence

import numpy as np

from ratedist.certificate import rounding
from ratedist.certificate.code import Code
from ratedist.core.program import ChannelLaw, ChannelProgram
from ratedist.support.arrays import Booleans, Floats

TOLERANCE = 1e-11  # relative for a linear limit; in nats for KL; in probability for column sums


def certify_channels(
    program: ChannelProgram, laws: Sequence[ChannelLaw], betas: Sequence[float], least: float
) -> list[Code]:
    """The code of each channel at its slope. ``least`` is a proven bound on D under the limits."""
    points, joints, densities = program.evaluate(laws, betas)
    # At β = ∞, any slope s gives R(D_min) ≥ R(D) ≥ min (R + sD) − sD.
    slopes = np.where(np.isinf(betas), [law.slope for law in laws], betas)
    gaps = _gaps(program, laws, joints, slopes, densities).tolist()
    codes, end = [], least + distortion_tolerance(program, least)
    for point, gap, is_kept in zip(points, gaps, keeps_limits(program, joints), strict=True):
        slope = point.beta if point.beta < math.inf else 0.0
        if is_kept and (point.beta < math.inf or point.distortion <= end):
            weakest = rounding.excess(point.objective, slope * program.least_distortion)
            code = Code.at(point, weakest, "non-negative rate")
            codes.append(code.with_gap(gap, "tangent plane"))
        else:
            codes.append(Code.at(point, math.inf, "none"))
    return codes


@np.errstate(divide="ignore", invalid="ignore")
def keeps_limits(program: ChannelProgram, joint: Floats) -> Booleans:
    """Whether P is a law that avoids the forbidden pairs and meets every limit."""
    excesses = np.concatenate([-program.slack(joint)[0], np.abs(program.signs @ joint)], axis=-1)
    is_law = np.where(program.allowed, joint >= 0, joint == 0).all(axis=(-2, -1))
    return np.asarray(is_law & (program.rooms >= 0).all() & (excesses.max(axis=-1) <= TOLERANCE))


def distortion_tolerance(program: ChannelProgram, D: float) -> float:
    """The distance within which two values near ``D`` count as one."""
    return TOLERANCE * (program.scale + max(abs(program.least_distortion), abs(D)))


def least_distortion(program: ChannelProgram, law: ChannelLaw) -> float:
    """A lower bound on D under the limits: the same inequality, without the rate."""
    joint = program.joint(law.rows)
    (gap,) = _gaps(program, [law], joint[None], np.array([law.slope]), 0.0)
    excess = float(program.mean_excess(joint) - gap / law.slope)
    return program.least_distortion + max(excess, 0)


def drop_to_corner(joint: Floats, gradient: Floats, allowed: Booleans) -> Floats:
    """How far the tangent plane falls from P to its least point."""
    least = np.where(allowed, gradient, np.inf).min(axis=-1, keepdims=True)
    return np.asarray((joint * (gradient - least)).sum(axis=(-2, -1)))


@np.errstate(divide="ignore", invalid="ignore")
def _gaps(
    program: ChannelProgram,
    laws: Sequence[ChannelLaw],
    joints: Floats,
    slopes: Floats,
    densities: Floats | float,
) -> Floats:
    """For each law, R + slope·D less the bound on its minimum; ``densities`` of 0 leave R out."""
    prices = np.array([law.multipliers for law in laws])
    potentials = np.array([law.potential for law in laws])
    is_steep = np.isinf(slopes)[:, None, None]  # an infinite slope forbids any excess
    allowed = program.allowed & ~(is_steep & (program.excess > 0))
    slack, tangents = program.slack(joints)
    gradients = (
        densities
        + np.where(is_steep, 0.0, slopes[:, None, None]) * program.excess
        + np.einsum("bk,bkxt->bxt", prices, tangents)
        + program.signs[:, None] * potentials[:, None]
    )
    penalties = np.abs(prices * slack).sum(axis=1)
    penalties += np.abs(np.vecdot(potentials, program.signs @ joints))
    # I has no tangent plane on the boundary.
    is_inside = ((joints > 0) == allowed).all(axis=(1, 2))
    is_sound = is_inside & (prices >= 0).all(axis=1) & (slopes >= 0)
    return np.where(is_sound, drop_to_corner(joints, gradients, allowed) + penalties, np.inf)
