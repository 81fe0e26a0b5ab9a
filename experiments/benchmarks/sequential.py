"""A start of SequentialBottleneck against one of the C++ package sib."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

import ratedist as rd
from experiments.benchmarks.harness import Row, best_of

# documents, words, topics, clusters, words in a document, and the share common to all topics
CORPORA = ((5_000, 2_000, 20, 20, 100, 0.6), (8_000, 5_000, 40, 12, 60, 0.4))
SEEDS = range(5)


def relevance(counts: Any, labels: np.ndarray) -> float:
    """I(T;Y) in bits, with every document weighted equally."""
    n = len(labels)
    members = sparse.csr_array((1 / n / np.ravel(counts.sum(axis=1)), (labels, np.arange(n))))
    joint = (members @ counts).toarray()
    return float(rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum() / np.log(2))


def one_start(variant: int) -> Iterator[Row]:
    """Both with their default stopping rules; time and relevance are means over five seeds."""
    from sib import SIB

    n, d, n_topics, k, length, common = CORPORA[variant]
    rng = np.random.default_rng(variant)
    topics = rng.dirichlet(np.full(d, 0.1), n_topics)
    topics = (1 - common) * topics + common * topics.mean(axis=0)
    counts = sparse.csr_matrix(
        rng.multinomial(length, topics[rng.integers(n_topics, size=n)]) * 1.0
    )
    rd.SequentialBottleneck(k, n_init=1).fit(counts)  # loads the compiled loop

    def measured(kind: Any) -> tuple[float, float]:
        models = [kind(k, n_init=1, n_jobs=1, random_state=seed) for seed in SEEDS]
        seconds, _ = best_of(lambda: [model.fit(counts) for model in models], repeats=3)
        return seconds / len(models), float(np.mean([relevance(counts, m.labels_) for m in models]))

    (our_time, ours), (peer_time, theirs) = measured(rd.SequentialBottleneck), measured(SIB)
    yield Row(
        f"sequential bottleneck, {n:,} × {d:,} counts, k = {k}",
        "sib",
        our_time,
        peer_time,
        2,
        f"I(T;Y) {ours:.4f} bit; peer {theirs:.4f}",
        ours >= theirs,
    )


WORKLOADS = [one_start]
