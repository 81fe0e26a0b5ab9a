"""Blahut–Arimoto sweeps with momentum: the quickest way to a rough answer."""

import numpy as np

from ratedist.solvers.fixed.kernels import Kernel
from ratedist.support.arrays import Floats, Integers

_MOMENTUM, _RELAXATION = 0.92, 1.8
_LEAST_WEIGHT = 1e-30


def sweep_weights(
    kernel: Kernel, p: Floats, q: Floats, goal: float, steps: int
) -> tuple[Floats, Integers]:
    """Iterate each slope's row of ``q`` until its gap is within ``goal``; also count the steps."""
    found, n_iter = q.copy(), np.zeros(len(q), int)
    live, going, velocity = np.arange(len(q)), np.ones(len(q), bool), np.zeros_like(q)
    for _ in range(steps):
        log_c = np.log(kernel.pull(p / kernel.mix(q)) + 1e-100)
        going &= log_c.max(axis=1) > goal
        if not going.any():
            break
        downhill = np.einsum("ij,ij,ij->i", q, log_c, velocity) > 0  # else momentum is dropped
        velocity = (_MOMENTUM * downhill[:, None] * velocity + _RELAXATION * log_c).clip(-2, 2)
        q = np.maximum(q * np.exp(velocity), _LEAST_WEIGHT)
        q /= q.sum(axis=1, keepdims=True)
        found[live[going]] = q[going]
        n_iter[live] += going
        if 2 * going.sum() <= len(going):  # copying the stack pays only now and then
            kernel = kernel.take(going)
            live, q, velocity, going = live[going], q[going], velocity[going], going[going]
    return found, n_iter
