"""Tables with known answers, and the bottleneck's quantities written out from their definitions."""

import numpy as np
from scipy.special import entr, rel_entr, softmax

SYMMETRIC = np.array([[0.45, 0.05], [0.05, 0.45]])
ERASURE = np.array([[0.45, 0, 0.15], [0, 0.3, 0.1]])
DETERMINISTIC = np.array([[0.3, 0, 0], [0.2, 0, 0], [0, 0.2, 0], [0, 0.1, 0], [0, 0, 0.2]])
# Eye colour by hair colour in Caithness (Fisher, 1940).
CAITHNESS = np.array(
    [
        [326, 38, 241, 110, 3],
        [688, 116, 584, 188, 4],
        [343, 84, 909, 412, 26],
        [98, 48, 403, 681, 85],
    ]
)


def random_table(n_x, n_y, seed, concentration=1.0):
    joint = np.random.default_rng(seed).gamma(concentration, size=(n_x, n_y))
    return joint / joint.sum()


def information(joint):
    joint = joint / joint.sum()
    return rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()


def plane(joint, encoder):
    """I(X;T) and I(T;Y) in nats."""
    return information(joint.sum(axis=1)[:, None] * encoder), information(encoder.T @ joint)


def objective(joint, encoder, beta, alpha=1):
    """H(T) − α·H(T|X) − β·I(T;Y) in nats."""
    p = joint.sum(axis=1) / joint.sum()
    noise = p @ entr(encoder).sum(axis=1)
    return entr(p @ encoder).sum() - alpha * noise - beta * plane(joint, encoder)[1]


def best_of_restarts(joint, beta, *, restarts, steps=300, n_clusters=None, alpha=1):
    """The least objective that the plain iteration reaches from random encoders."""
    p = joint.sum(axis=1)
    rows = joint / p[:, None]
    shape = (restarts, len(p))
    encoders = np.random.default_rng(0).dirichlet(np.full(n_clusters or len(p), 0.5), shape)
    for _ in range(steps):
        pooled = encoders.swapaxes(1, 2) @ joint + 1e-100
        q = pooled.sum(axis=2)
        scores = np.log(q)[:, None] + beta * rows @ np.log(pooled / q[..., None]).swapaxes(1, 2)
        encoders = softmax(scores / max(alpha, 1e-9), axis=2).round(100)
    return min(objective(joint, encoder, beta, alpha) for encoder in encoders)


def partitions(n):
    """Every partition of n rows, as labels."""
    if n == 1:
        return [[0]]
    return [[*labels, last] for labels in partitions(n - 1) for last in range(max(labels) + 2)]
