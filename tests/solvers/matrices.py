"""Random fixed-alphabet problems, and answers to them that owe nothing to the package."""

import mpmath
import numpy as np
from scipy.special import logsumexp


def random_problem(seed, largest=100, extreme=False):
    """A pmf, a matrix and a slope, with ties, twin columns, forbidden pairs and tiny weights."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(2, largest + 1, 2)
    gaps = rng.normal(size=(n, 1)) - rng.normal(size=m)
    sparse = np.where(rng.random((n, m)) < 0.4, np.inf, rng.random((n, m)))
    sparse[np.arange(n), rng.integers(m, size=n)] = rng.random(n)
    ties = rng.integers(-2, 3, (n, m)).astype(float)
    d = [rng.random((n, m)), ties, gaps**2, abs(gaps), 1 - np.eye(n), sparse][seed % 6]
    if rng.random() < 0.3:
        d = np.hstack([d, d[:, :1]])
    p = rng.dirichlet(np.full(n, rng.choice([0.1, 1, 10])))
    if rng.random() < 0.3:
        p *= 10.0 ** -(rng.random(n) * rng.choice([20, 280]) * (rng.random(n) < 0.5))
    p += 1e-300
    return p / p.sum(), d, 10 ** (rng.uniform(-12, 12) if extreme else rng.uniform(-1, 3))


def recomputed_gap(p, d, beta, q):
    """log max c, in the log domain."""
    logits = -beta * (d - d.min(axis=1, keepdims=True))
    with np.errstate(divide="ignore"):
        log_z = logsumexp(logits + np.log(q), axis=1)
    return logsumexp(logits + (np.log(p) - log_z)[:, None], axis=0).max()


def exact_objective(p, d, beta, q):
    """F(q) at the working precision of mpmath."""
    z = _kernel(d, beta) * mpmath.matrix(list(q)) / mpmath.fsum(q)
    return -mpmath.fsum(w * mpmath.log(value) for w, value in zip(p, z, strict=True))


def exact_solution(p, d, beta):
    """The least F and its distortion, by a logarithmic barrier that falls to 1e-36."""
    kernel, (n, m) = _kernel(d - d.min(axis=1, keepdims=True), beta), d.shape
    q = mpmath.ones(m, 1) / m
    for power in range(0, 37, 2):
        barrier = mpmath.mpf(10) ** -power
        for _ in range(100):
            z = kernel * q
            u = mpmath.matrix([(p[i] + barrier) / z[i] for i in range(n)])
            descent = kernel.T * u + q.apply(lambda x, barrier=barrier: barrier / x - 1)
            hessian = kernel.T * mpmath.diag([u[i] / z[i] for i in range(n)]) * kernel
            step = mpmath.lu_solve(hessian + mpmath.diag([barrier / x**2 for x in q]), descent)
            q += step / max(1, *(-step[j] / q[j] / 0.9 for j in range(m)))
            if (step.T * descent)[0] < barrier / 100:
                break
    z = kernel * q
    pairs = zip(*np.nonzero(np.isfinite(d)), strict=True)
    distortion = mpmath.fsum(
        p[i] * kernel[i, j] * q[j] / z[i] * d[i, j] for i, j in map(_ints, pairs)
    )
    return exact_objective(p, d, beta, q), distortion


def _ints(pair):
    return int(pair[0]), int(pair[1])


def _kernel(d, beta):
    return mpmath.matrix(d.tolist()).apply(lambda x: mpmath.exp(-beta * x))
