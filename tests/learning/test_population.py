"""Limits from samples hold the population's own curve, which is known in closed form."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.integrate import quad

import ratedist as rd
from ratedist.core.pointwise import NormalMixture, costs_of


def normal_objective(variances, beta):
    """Reverse water-filling at the level 1/2β, in nats."""
    errors = np.minimum(variances, 0.5 / beta)
    return np.sum(np.log(variances / errors) / 2 + beta * errors)


def normal_rows(n, d, seed=0):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(d, d)) / d**0.5
    return 3 + rng.normal(size=(n, d)) @ root, np.linalg.eigvalsh(root.T @ root)


def assert_holds(curve, truth):
    assert (curve.lower <= truth).all()
    assert (truth <= curve.upper).all()
    assert (
        np.abs(curve.objectives - truth) <= 3 * curve.objective_errors + 0.01 * np.abs(truth)
    ).all()


@pytest.mark.parametrize(("n", "d"), [(3000, 1), (4000, 16)])
def test_a_normal_vector(n, d):
    rows, variances = normal_rows(n, d)
    betas = np.array([4, 0.2, 1]) / variances.mean()
    curve = rd.estimate_curve(rows, "squared", betas=betas, confidence=0.999, unit="nats")
    assert curve.betas.tolist() == betas.tolist()
    assert_holds(curve, [normal_objective(variances, beta) for beta in betas])


def test_in_two_dimensions_the_limits_are_close():
    rows, variances = normal_rows(20_000, 2, seed=1)
    curve = rd.estimate_curve(rows, "squared", betas=[1.5], unit="nats")
    assert_holds(curve, normal_objective(variances, 1.5))
    assert curve.upper - curve.lower < 0.1


@pytest.mark.parametrize("law", [stats.expon(), stats.bernoulli(0.1)])
def test_the_upper_limit_holds_for_few_skewed_samples(law):
    beta = 0.02  # so gentle that one atom is as good as any law, and the least R + βD is β·variance
    draws = law.rvs((60, 40), random_state=0)
    upper = [rd.estimate_curve(x, "squared", betas=[beta], unit="nats").upper for x in draws]
    assert np.mean(np.array(upper) >= beta * law.var()) >= 0.9


def test_mahalanobis_is_squared_error_on_other_axes():
    rows = np.random.default_rng(2).normal(size=(3000, 2)) * [100, 0.01]
    curve = rd.estimate_curve(rows, rd.Mahalanobis(np.diag([1e-4, 4e4])), betas=[1], unit="nats")
    assert_holds(curve, normal_objective(np.array([1.0, 4.0]), 1))


def test_a_gamma_under_itakura_saito_and_its_rate_at_a_distortion():
    rows = np.random.default_rng(0).gamma(3, size=8000)
    curve, D = rd.estimate_curve(rows, "itakura-saito"), np.array([0.01, 0.05, 0.12, 1.0])
    (low, high), truth = curve.rate_bounds(D), rd.closed_forms.gamma(D, shape=3)
    assert (low <= truth).all()
    assert (truth <= high).all()
    assert (high - low < 0.3).all()
    assert curve.rate_bounds(0.0)[1] == np.inf


def test_a_count_that_the_training_rows_lack_has_a_finite_cost():
    rng = np.random.default_rng(0)
    rows, test = (rng.poisson([3, 1, rare], (400, 3)) for rare in (0, 0.05))
    assert np.isfinite(rd.estimate_curve(rows, "i-divergence", betas=[0, 1], test=test).upper).all()


def test_given_test_rows_expose_what_grouped_rows_would_hide():
    rng = np.random.default_rng(0)
    copies, test = np.repeat(rng.normal(size=(60, 3)), 20, axis=0), rng.normal(size=(500, 3))
    curve = rd.estimate_curve(copies, "squared", betas=[50], test=test, unit="nats")
    assert curve.n_test == 500
    assert curve.lower <= normal_objective(np.ones(3), 50) <= curve.upper
    assert curve.objectives < normal_objective(np.ones(3), 50) + 1


def test_the_costs_of_a_normal_mixture_are_its_integrals():
    beta, x, parts = 2.0, 0.7, [(0.3, -1.0, 0.4), (0.7, 2.0, 1.5)]
    weights, means, variances = np.transpose(parts)
    law = NormalMixture(weights, means[:, None], np.ones((2, 1, 1)), variances[:, None] + 0.25)

    def moment(power):
        density = lambda y: weights @ stats.norm.pdf(y, means, variances**0.5)  # noqa: E731
        return quad(lambda y: density(y) * (x - y) ** power * np.exp(-beta * (x - y) ** 2), -9, 9)[
            0
        ]

    costs = costs_of(law, beta, rd.divergence("squared"), np.array([[x]]))
    assert costs.objectives(beta) == pytest.approx(-np.log(moment(0)))
    assert costs.distortions == pytest.approx(moment(2) / moment(0))


def test_many_rows_are_not_copied():
    rows = np.random.default_rng(0).normal(size=(1_000_000, 12)).astype(np.float32)
    tracemalloc.start()
    rd.estimate_curve(rows, "squared", betas=[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes


def test_the_physics_data(data):
    rows = np.load(data / "physics.npy")
    betas = [1000, 30_000]
    curve = rd.estimate_curve(rows[:-2000], "squared", betas=betas, test=rows[-2000:], unit="nats")
    assert (curve.objectives <= [7.0, 18.3]).all()


def test_a_result_is_saved_and_says_what_it_is_of(tmp_path):
    curve = rd.estimate_curve(np.arange(100.0), "squared", betas=[0, 0.01])
    curve.save(tmp_path / "band.rd")
    again = rd.load(tmp_path / "band.rd")
    assert again.to_dict() == curve.to_dict()
    assert "population behind 100 samples" in repr(again)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": np.arange(20.0)}, "at least 40 rows"),
        ({"samples": rd.Source(np.arange(50), np.arange(50))}, "np.repeat"),
        ({"samples": np.r_[np.ones((20_000, 2)), [[np.nan, 0]]]}, r"samples\[16384:\]\[3616, 0\]"),
        ({"test": np.ones((20, 3))}, "test has 3 columns"),
        ({"test": np.arange(40).reshape(20, 2)}, "also in samples"),
        ({"confidence": 95}, "such as 0.95"),
        ({"betas": [np.inf]}, "finite slopes"),
        ({"distortion": "hamming"}, "not a Bregman divergence"),
        ({"test": pd.DataFrame(np.ones((20, 2)), columns=["b", "a"])}, "different orders"),
    ],
)
def test_bad_input_is_named(options, message):
    samples = pd.DataFrame(np.arange(100.0).reshape(50, 2), columns=["a", "b"])
    with pytest.raises(ValueError, match=message):
        rd.estimate_curve(**{"samples": samples, "distortion": "squared"} | options)


def test_a_code_on_new_samples_is_a_plain_mean():
    rng = np.random.default_rng(0)
    code, new = rd.solve(rd.Source(rng.normal(size=30)), "squared", beta=2), rng.normal(size=200)
    d = (new[:, None] - code.reproduction) ** 2
    channel = special.softmax(np.log(code.marginal) - 2 * d, axis=1)
    rates = special.rel_entr(channel, code.marginal).sum(axis=1) / np.log(2)
    distortions, found = (channel * d).sum(axis=1), code.evaluate(new)
    assert (found.rate, found.rate_error) == pytest.approx((rates.mean(), stats.sem(rates)))
    assert found.distortion == pytest.approx(distortions.mean())
    assert found.objective_error == pytest.approx(stats.sem(rates + 2 * distortions / np.log(2)))


@pytest.mark.parametrize(
    ("source", "distortion", "samples"),
    [
        ({"a": 3, "b": 1}, "hamming", list("abaa")),
        ({"a": 3, "b": 1}, [[0, np.inf, 0.4], [1, 0, 0.4]], list("abaa")),
        ([3, 1], 1 - np.eye(2), [0, 1, 0, 0]),
        (pd.Series([3, 1], index=[1, 2]), "hamming", rd.Source([2, 1], [1, 3])),
        (rd.Source([0, 4], [3, 1]), "absolute", [0, 0, 4, 0]),
        (rd.Source([0, 4], [3, 1]), "i-divergence", [0, 0, 4, 0]),
    ],
)
@pytest.mark.parametrize("beta", [0, 2, np.inf])
def test_a_code_on_its_own_source_achieves_what_it_reports(source, distortion, samples, beta):
    code = rd.solve(source, distortion, beta=beta)
    found = code.evaluate(samples)
    assert (found.rate, found.distortion) == pytest.approx((code.rate, code.distortion), abs=1e-7)


def test_the_upper_limit_passes_below_a_code_that_mixing_two_others_beats():
    band = rd.estimate_curve(np.arange(50.0), "squared", betas=[1, 2, 3])
    exact = {"rate_errors": np.zeros(3), "distortion_errors": np.zeros(3)}
    band = replace(band, distortions=np.array([3.0, 2, 1]), rates=np.array([0, 1.9, 2]), **exact)
    assert band.rate_bounds([0.5, 2, 4])[1] == pytest.approx([np.inf, 1, 0])


@pytest.mark.parametrize("distortion", ["i-divergence", "squared"])
@pytest.mark.parametrize("columns", [1, 2])
def test_the_upper_limit_for_counts_ends_at_their_entropy(distortion, columns):
    counts = np.random.default_rng(1).poisson(2, (4000, columns))
    band = rd.estimate_curve(counts, distortion, betas=[1e3, 1e5], unit="nats", confidence=0.999)
    excess = band.upper - columns * stats.poisson(2).entropy()
    assert ((excess > 0) & (excess < 0.25)).all()
