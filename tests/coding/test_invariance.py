"""Changes to a problem that must leave its curve alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratedist as rd
from tests.coding.known import achieved, certificate

seeds = st.integers(0, 2**32)
few = settings(max_examples=10)


def random_problem(rng):
    """Small whole distortions have ties, and so straight segments."""
    n, m = rng.integers(2, 7, size=2)
    matrix = rng.integers(0, 4, (n, m)) if rng.random() < 0.5 else rng.exponential(size=(n, m))
    return rng.dirichlet(np.ones(n)), matrix.astype(float)


def relabelled(p, d, rng):
    rows = rng.permutation(len(p))
    return p[rows], rng.permutation(d[rows], axis=1)


def with_a_split_letter(p, d, rng):
    share = rng.random() * p[0]
    return np.r_[p[0] - share, p[1:], share], np.vstack([d, d[0]])


def with_an_empty_letter(p, d, rng):
    return np.r_[p, 0], np.vstack([d, rng.random(d.shape[1])])


def with_a_repeated_column(p, d, rng):
    return p, np.c_[d, d[:, rng.integers(d.shape[1])]]


@pytest.mark.parametrize(
    "change", [relabelled, with_a_split_letter, with_an_empty_letter, with_a_repeated_column]
)
@few
@given(seeds)
def test_letters_can_be_rearranged(change, seed):
    rng = np.random.default_rng(seed)
    problem, betas = random_problem(rng), rng.exponential(3, size=3)
    before, after = (rd.curve(*case, betas=betas) for case in (problem, change(*problem, rng)))
    assert after.objectives == pytest.approx(before.objectives, abs=2e-9)
    assert after.distortions == pytest.approx(before.distortions, abs=1e-7)


@few
@given(seeds, st.sampled_from([1e-12, 1e-3, 1e9]))
def test_scaling_the_distortion_scales_the_curve(seed, scale):
    p, d = random_problem(np.random.default_rng(seed))
    plain, scaled = (rd.curve(p, matrix, n_points=6) for matrix in (d, scale * d))
    assert scaled.rates == pytest.approx(plain.rate_at(scaled.distortions / scale), abs=1e-7)
    slope = rd.solve(p, scale * d, beta=2.1 / scale)
    assert slope.objective == pytest.approx(rd.solve(p, d, beta=2.1).objective, abs=2e-9)


@few
@given(seeds)
def test_independent_sources_add(seed):
    rng = np.random.default_rng(seed)
    (p, d), (r, e), beta = random_problem(rng), random_problem(rng), rng.exponential(3)
    pair = np.kron(d, np.ones_like(e)) + np.kron(np.ones_like(d), e)
    both = rd.solve(np.kron(p, r), pair, beta=beta)
    parts = rd.solve(p, d, beta=beta), rd.solve(r, e, beta=beta)
    assert both.objective == pytest.approx(sum(part.objective for part in parts), abs=3e-9)
    assert both.rate == pytest.approx(sum(part.rate for part in parts), abs=1e-6)


@settings(max_examples=4)
@given(seeds)
def test_an_affine_term_in_the_generator_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    source, (a, b) = rd.Source(rng.normal(size=6), rng.random(6)), rng.normal(size=2)
    tilted = rd.Bregman(lambda x: x**2 + a * x + b, lambda x: 2 * x + a)
    plain, other = (rd.curve(source, d, betas=[0.3, 2, 9]) for d in ("squared", tilted))
    assert other.objectives == pytest.approx(plain.objectives, abs=2e-6)


def assert_convex_and_falling(curve):
    """Every point lies on or above the tangent at every other."""
    assert (np.diff(curve.distortions) < 0).all()
    assert (np.diff(curve.rates) > 0).all()
    finite = np.isfinite(curve.betas)
    lines = curve.rates + np.outer(curve.betas[finite], curve.distortions)
    assert (lines.min(axis=1) >= (curve.objectives - curve.gaps)[finite] - 1e-12).all()
    assert set(curve.statuses) == {"optimal"}


@given(seeds)
def test_curves_are_convex_and_targets_agree(seed):
    rng = np.random.default_rng(seed)
    p, d = random_problem(rng)
    curve = rd.curve(p, d, n_points=8, unit="nats")
    assert_convex_and_falling(curve)
    D = rng.uniform(curve.distortions[-1], curve.distortions[0])
    found = rd.solve(p, d, D=D, unit="nats")
    assert achieved(found, d) == pytest.approx((D, found.rate), abs=1e-11)
    assert certificate(p, d, found.beta, found.marginal) <= 1e-9
    assert curve.rate_at(D) == pytest.approx(found.rate, abs=2e-9)
    assert rd.solve(p, d, R=found.rate, unit="nats").distortion == pytest.approx(D, abs=1e-7)


@settings(max_examples=5)
@given(seeds, st.sampled_from(["squared", "i-divergence", "itakura-saito"]))
def test_free_curves_are_convex_and_targets_agree(seed, name):
    source = rd.Source(np.random.default_rng(seed).gamma(2, size=7))
    curve = rd.curve(source, name, n_points=8, unit="nats")
    assert_convex_and_falling(curve)
    found = rd.solve(source, name, R=0.7, unit="nats")
    assert curve.distortion_at(0.7) == pytest.approx(found.distortion, rel=1e-6)
    assert curve.rate_at(found.distortion) == pytest.approx(0.7, abs=1e-6)


@given(seeds)
def test_a_segment_between_different_alphabets_is_certified_throughout(seed):
    """With a letter that serves all at a flat cost, the curve has a long straight segment."""
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 8)
    p, d = rng.dirichlet(np.full(n, 50)), np.c_[1 - np.eye(n), np.full(n, rng.uniform(0.1, 0.4))]
    for point in list(rd.curve(p, d, n_points=8))[1:-1]:
        assert certificate(p, d, point.beta, point.marginal) <= 1e-9


def test_a_huge_constant_in_the_distortion_hides_no_gap():
    p, d = np.array([0.5, 0.375, 0.125]), 1 - np.eye(3)
    with pytest.warns(rd.ConvergenceWarning):
        found = rd.solve(p, d + 2.0**52, beta=4, method="blahut-arimoto", max_iter=1, unit="nats")
    kernel = np.exp(-4 * d)
    assert found.gap >= np.log((p / (kernel @ found.marginal) @ kernel).max()) - 1e-12 > 0.1
