"""The information bottleneck and its relatives."""

import numpy as np
from scipy import sparse
from scipy.special import softmax, xlogy

import ratedist as rd
from tests.audit.oracle import NATS, at_most, close, entropy, mutual_information, quiet


def table(draw, rows=6, columns=3):
    n = draw.count(1, rows)
    joint = draw.weights(n)[:, None] * draw.stochastic(n, draw.count(1, columns))
    if draw.rng.random() < 0.2:
        counts = np.ceil(joint * 30)
        return draw.stored(counts), counts / counts.sum()
    return draw.stored(joint), joint


def plane(joint, encoder):
    """I(X;T) and I(T;Y)."""
    complexity = mutual_information(joint.sum(axis=1)[:, None] * encoder)
    return np.array([complexity, mutual_information(encoder.T @ joint)])


@quiet
def best_rival(joint, beta, rng):
    """The least objective that the classic iteration reaches from a few starts."""
    joint = joint[joint.any(axis=1)]
    n, p = len(joint), joint.sum(axis=1)
    rows = (joint / p[:, None])[:, None]
    encoders = np.concatenate(
        [[np.eye(n), np.full((n, n), 1 / n)], rng.dirichlet(np.full(n, 0.3), (4, n))]
    )
    for _ in range(25):
        sums = encoders.transpose(0, 2, 1) @ joint + 1e-305
        masses = sums.sum(axis=2, keepdims=True)
        fits = xlogy(rows, (sums / masses)[:, None]).sum(axis=3)
        encoders = softmax(np.log(masses).transpose(0, 2, 1) + beta * fits, axis=2)
    return min(plane(joint, encoder) @ [1, -beta] for encoder in encoders)


def check_encoder(found, joint, rng, alpha=1):
    nats, beta, encoder = NATS[found.unit], found.beta, found.encoder
    close(encoder.sum(axis=1), 1, "the sum of a row of the encoder")
    close(found.decoder.sum(axis=1), 1, "the sum of a row of the decoder")
    complexity, relevance = plane(joint, encoder)
    close(
        [found.complexity, found.relevance], np.array([complexity, relevance]) / nats, "the point"
    )
    assert found.gap >= 0, f"the gap is {found.gap}"
    assert found.status != "optimal" or found.gap <= 1e-6, "optimal with a wide gap"
    if beta < np.inf:
        spent = alpha * complexity + (1 - alpha) * entropy(joint.sum(axis=1) @ encoder)
        slack = 1e-9 + 1e-14 * beta
        close(found.objective * nats, spent - beta * relevance, "the objective", within=slack)
        if alpha == 1:
            floor = (found.objective - found.gap) * nats
            at_most(floor, best_rival(joint, beta, rng), "the proven floor against a rival", slack)
    return found.status


def bottleneck(draw):
    given, joint = table(draw, draw.pick(4, 8, 8, 30), draw.pick(2, 3, 3, 3, 4, 8))
    found = rd.bottleneck(given, beta=draw.slope(0.3), unit=draw.unit())
    return check_encoder(found, joint, draw.rng)


def target(draw):
    (given, joint), share = table(draw), draw.share()
    if draw.rng.random() < 0.5:
        relevance = share * max(mutual_information(joint) - 1e-14, 0)
        found = rd.bottleneck(given, relevance=relevance, unit="nats")
        at_most(relevance, found.relevance, "the target against the relevance", 1e-7)
    else:
        complexity = share * abs(entropy(joint.sum(axis=1)))
        found = rd.bottleneck(given, complexity=complexity, unit="nats")
        at_most(found.complexity, complexity, "the complexity against the target", 1e-7)
    return check_encoder(found, joint, draw.rng)


def restricted(draw):
    (given, joint), alpha, k = table(draw), draw.pick(0, 0.5, 1), draw.pick(1, 2, 3, None)
    found = rd.bottleneck(given, beta=draw.slope(0.3), alpha=alpha, n_clusters=k)
    assert found.n_clusters <= (k or len(joint)), "too many clusters"
    return check_encoder(found, joint, draw.rng, alpha)


def curve(draw):
    """The curve, with an encoder judged against it and its shuffled baseline."""
    given, joint = table(draw, 4)
    found = rd.bottleneck_curve(given, n_points=4, unit="nats")
    statuses = {check_encoder(point, joint, draw.rng) for point in found}
    at_most(-np.diff(found.relevances), 0, "a step in relevance", 1e-7)
    encoder = draw.stochastic(len(joint), 2)
    judged = rd.judge_encoder(found, encoder)
    close([judged.complexity, judged.relevance], plane(joint, encoder), "the judged point")
    at_most(0, judged.efficiency_loss, "0 against the efficiency loss", 2e-6)
    assert not np.isnan(judged.gnid), "gNID is NaN"
    if given.min() >= 1 and draw.rng.random() < 0.3:
        chance = rd.shuffle_baseline(found, 1)
        at_most(chance.relevances, chance.complexities, "relevance against complexity", 1e-6)
    return "optimal" if statuses == {"optimal"} else "local"


def partition(draw):
    n, k = draw.count(3, 12 if draw.rng.random() < 0.95 else 500), draw.count(1, 3)
    joint = draw.weights(n)[:, None] * draw.stochastic(n, draw.count(2, 8))
    given = draw.pick(draw.stored(joint), sparse.csr_array(joint))
    if draw.rng.random() < 0.5:
        model = rd.SequentialBottleneck(k, prior="counts", n_init=1, unit="nats").fit(given)
        relevance = model.relevance_
    else:
        model = rd.AgglomerativeBottleneck(k, unit="nats").fit(given)
        relevance = mutual_information(joint) - model.linkage_[n - k - 1, 2] * (n > k)
    close(relevance, plane(joint, np.eye(k)[model.labels_])[1], "the relevance")


def gaussian(draw):
    """The point of T = AX + noise, from determinants."""
    a, b, beta = draw.count(1, 3), draw.count(1, 3), draw.slope(0.3)
    root = draw.rng.normal(size=(a + b, a + b + 2))
    if draw.extreme("scale", 0.2):
        root *= draw.decades(-6, 6, (a + b, 1))
    cov = root @ root.T
    x, y, xy = cov[:a, :a], cov[a:, a:], cov[:a, a:]
    found = rd.gaussian_bottleneck(x, y, xy, beta, unit="nats")
    signal, basis = np.reshape(found.projection, (-1, a)) @ root[:a], np.linalg.qr(root[a:].T)[0]
    whole, left = (
        np.log1p(np.linalg.svd(part, compute_uv=False) ** 2).sum() / 2
        for part in (signal, signal - signal @ basis @ basis.T)
    )
    close([found.complexity, found.relevance], [whole, whole - left], "the point", within=1e-7)
