import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ratedist as rd
from tests.coding.known import FIXED, FREE, INF, KNOWN, LOG2, achieved, certificate, h

METHODS = ["auto", "blahut-arimoto", "convex"]
HAMMING = 1 - np.eye(2)


def bernoulli(p, beta):
    """(D, R in nats) under Hamming distortion."""
    D = min(p, 1 / (1 + math.exp(beta)))
    return D, h(p) - h(D)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", KNOWN)
def test_every_method_meets_the_closed_forms(name, method):
    known = KNOWN[name]
    for D in known.targets:
        found = rd.solve(known.source, known.distortion, D=D, method=method, unit="nats")
        assert found.status == "optimal"
        assert found.distortion == pytest.approx(D, rel=1e-12 if method == "auto" else 1e-7)
        assert found.rate == pytest.approx(known.rate(D), abs=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("p", "matrix", "beta", "distortion", "rate"),
    [
        ([1, 3], HAMMING, 3, *bernoulli(0.25, 3)),
        ([1, 3], HAMMING, 1e-6, 0.25, 0),
        ([1, 3], HAMMING + 400, 3, 400 + bernoulli(0.25, 3)[0], bernoulli(0.25, 3)[1]),
        ([1, 3], HAMMING * 1e-9, 3e9, 1e-9 * bernoulli(0.25, 3)[0], bernoulli(0.25, 3)[1]),
        ([1, 0, 3], "hamming", 3, *bernoulli(0.25, 3)),
        ([1, 3, 0], [[0, 1], [1, 0], [INF, INF]], 3, *bernoulli(0.25, 3)),
        ([1, 3], HAMMING, 0, 0.25, 0),
        ([1, 3], HAMMING, INF, 0, h(0.25)),
    ],
)
def test_awkward_small_inputs(p, matrix, beta, distortion, rate, method):
    found = rd.solve(p, matrix, beta=beta, method=method, unit="nats")
    assert found.status == "optimal"
    assert found.distortion == pytest.approx(distortion, rel=1e-7, abs=0)
    assert found.rate == pytest.approx(rate, abs=1e-7)
    assert np.isfinite(found.channel).all()


def test_the_closed_forms_match_the_independent_values(reference):
    entries = {
        "bernoulli": reference["bernoulli_hamming"],
        "erokhin": reference["erokhin"],
        "erasure": reference["erasure"],
        "fair erasure": reference["erasure"]["uniform"],
        "berger": reference["berger"],
        "half-squared": reference["bernoulli_half_sq_free"],
        "logistic": reference["bernoulli_logistic_free"],
    }
    for name, entry in entries.items():
        known = KNOWN[name]
        for point in entry["points"]:
            assert known.rate(point["D"]) == pytest.approx(point["R"], abs=1e-10)
            found = rd.solve(known.source, known.distortion, beta=point["beta"], unit="nats")
            assert found.objective == pytest.approx(point["F"], abs=1e-7)


def test_the_unit_applies_to_information_alone():
    bits = rd.solve([1, 3], "hamming", beta=3, method="blahut-arimoto")
    D, R = bernoulli(0.25, 3)
    assert (bits.unit, bits.beta) == ("bits", 3)
    assert (bits.distortion, bits.rate) == pytest.approx((D, R / LOG2))
    assert bits.objective == pytest.approx((R + 3 * D) / LOG2)
    assert bits.history[-1] == pytest.approx(bits.objective)
    assert rd.solve([1, 3], "hamming", R=R / LOG2).distortion == pytest.approx(D)


def test_running_out_of_iterations_is_said_and_the_gap_stays_true():
    known = FIXED["erokhin"]
    with pytest.warns(rd.ConvergenceWarning, match="max_iter") as caught:
        found = rd.solve(known.source, "hamming", beta=2, method="blahut-arimoto", max_iter=3)
    assert caught[0].filename == __file__
    assert found.status == "stopped"
    gap = certificate(np.array(known.source), 1 - np.eye(4), 2, found.marginal)
    assert found.gap == pytest.approx(gap / LOG2)


def test_blahut_arimoto_on_free_points_has_true_bounds():
    source = FREE["half-squared"].source
    found = rd.solve(source, "half-squared", D=0.01, method="blahut-arimoto", unit="nats")
    best = FREE["half-squared"].rate(0.01) + found.beta * 0.01
    assert len(found.history) > 3
    assert (found.history[:, 0] <= best + 1e-12).all()
    assert (found.history[:, 1] >= best - 1e-9).all()


def test_shapes_follow_the_input():
    samples = np.array([3.0, 1, 3, 3, 7])
    found = rd.solve(rd.Source(samples), "hamming", beta=INF)
    assert found.reproduction.tolist() == [3, 1, 7]
    assert found.channel @ found.reproduction == pytest.approx(samples)
    assert rd.solve(rd.Source(samples), "squared", beta=0).reproduction.shape == (1,)
    assert rd.solve(rd.Source(samples[:, None]), "squared", beta=0).reproduction.shape == (1, 1)
    grid = rd.solve(rd.Source(samples), "squared", beta=0, reproduction=[0, 3, 9])
    assert grid.marginal.tolist() == [0, 1, 0]
    table = pd.DataFrame({"a": samples, "b": -samples})
    assert rd.solve(table, "squared", beta=0).reproduction == pytest.approx(np.array([[3.4, -3.4]]))


def test_a_callable_is_its_matrix():
    found = rd.solve(
        rd.Source([0, 1], [1, 3]), lambda x, y: abs(x - y), reproduction=[0, 1], beta=3
    )
    assert found.distortion == pytest.approx(bernoulli(0.25, 3)[0])


def test_absolute_error_on_many_samples_equals_its_matrix():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=520), rng.integers(0, 4, 520)
    matrix = abs(points[:, None] - points)
    line = rd.curve(rd.Source(points, weights), "absolute", betas=[0, 3, INF], unit="nats")
    assert line.distortions[[0, 2]] == pytest.approx([(line.source.weights @ matrix).min(), 0])
    assert line.rates[[0, 2]] == pytest.approx([0, stats.entropy(weights)])
    assert certificate(line.source.weights, matrix, 3, line[1].marginal) <= 1e-9
    assert achieved(line[1], matrix) == pytest.approx((line[1].distortion, line[1].rate))


def test_a_limit_on_atoms_is_kept():
    source = rd.Source([0, 1, 10, 11])
    found = rd.solve(source, "squared", beta=50, n_atoms=2)
    assert sorted(found.reproduction) == pytest.approx([0.5, 10.5])
    assert found.status == "local"
    with pytest.raises(ValueError, match=r"least reachable distortion, 0\.25"):
        rd.solve(source, "squared", D=0.1, n_atoms=2)


SAMPLES = rd.Source([1.0, 2.0, -3.0])


@pytest.mark.parametrize(
    ("source", "distortion", "options", "message"),
    [
        ([0.5, -0.5], "hamming", {}, r"source.*\[1\] is -0.5.*negative"),
        ([0.5, math.nan], "hamming", {}, r"source\[1\] is NaN"),
        ([0, 0], "hamming", {}, "all zero"),
        ([[0.5, 0.5]], "hamming", {}, "one-dimensional"),
        ([1, 2], "squared", {}, r"rd.Source\(samples\).*weights=pmf"),
        ([1, 2], "haming", {}, "did you mean 'hamming'"),
        ([1, 2, 3], HAMMING, {}, r"shape \(2, 2\), but source has 3"),
        ([1, 2], [0, 1], {}, "must be a matrix"),
        ([1, 2], [[0, 1], [INF, INF]], {}, "row 1"),
        ([1, 2], [[0, -INF], [1, 0]], {}, r"distortion\[0, 1\]"),
        ([1, 2], HAMMING, {"reproduction": [1, 2, 3]}, "2 columns"),
        (SAMPLES, "itakura-saito", {}, r"source.*-3"),
        (SAMPLES, "squared", {"reproduction": [[1, 2]]}, r"shape \(m, 1\)"),
        (SAMPLES, lambda x, y: 0, {}, "needs reproduction="),
        (rd.Source(np.eye(2)), "absolute", {}, "needs reproduction="),
        (rd.Source(np.arange(20_000)), "hamming", {}, "fewer letters"),
        (stats.norm(), HAMMING, {}, "not a distribution"),
        ("data.csv", "squared", {}, "source must be"),
        ([1, 2], "hamming", {"D": 0.1}, "got beta and D"),
        ([1, 2], "hamming", {"beta": None}, "got none"),
        ([1, 2], "hamming", {"beta": -1}, "beta must be a non-negative"),
        ([1, 2], "hamming", {"beta": [1, 2]}, "single number"),
        ([1, 2], "hamming", {"beta": None, "R": -1}, "R must be a non-negative"),
        ([1, 2], "hamming", {"beta": None, "D": math.nan}, "D must be"),
        ([1, 2], HAMMING + 2, {"beta": None, "D": 1.5}, r"D=1.5 is below .* 2"),
        ([1, 2], "hamming", {"unit": "bit"}, "did you mean 'bits'"),
        ([1, 2], "hamming", {"method": "blahut"}, "blahut-arimoto"),
        ([1, 2], "hamming", {"tol": 0}, "tol must be a positive"),
        ([1, 2], "hamming", {"max_iter": 0}, "max_iter must be at least 1"),
        ([1, 2], "hamming", {"n_atoms": 1}, "n_atoms needs"),
    ],
)
def test_bad_input_is_named(source, distortion, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rd.solve(source, distortion, **{"beta": 1} | options)


@pytest.mark.parametrize(("beta", "tol"), [(0, None), (1e-20, None), (1e-9, None), (1e-7, 1e-3)])
def test_the_zero_rate_end_is_at_the_median_for_every_size(beta, tol):
    for n in range(2, 160):
        found = rd.solve(rd.Source(np.arange(n)), "absolute", beta=beta, tol=tol)
        assert found.distortion == pytest.approx(n**2 // 4 / n, rel=1e-6)
