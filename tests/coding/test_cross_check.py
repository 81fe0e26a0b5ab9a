import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import ratedist as rd
from tests.solvers.matrices import random_problem

SAMPLES = np.random.default_rng(0).gamma(3, size=(30, 2))
TABLE = [[30, 5, 1], [10, 20, 4], [1, 6, 25]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: rd.curve(
            [0.5, 0.5, 0], [[0, math.inf, 1], [math.inf, 0, 1], [1, 1, 1]], n_points=4
        ),
        lambda: rd.solve(*random_problem(2, 40)[:2], beta=5, unit="nats"),
        lambda: rd.curve(rd.Source(SAMPLES[:, 0]), "itakura-saito", betas=[0, 20, math.inf]),
        lambda: rd.solve(rd.Source(SAMPLES), "squared", beta=0.5),
        lambda: rd.solve(stats.uniform(), "squared", beta=30),
        lambda: rd.bottleneck(TABLE, beta=5),
    ],
)
def test_right_answers_are_confirmed(make):
    check = rd.cross_check(make())
    assert check.verdict == "agree"
    assert check.difference < 2e-6


def test_cvxpys_own_values_follow_the_closed_form():
    betas = np.array([2.0, 3.0])
    check = rd.cross_check(rd.curve([0.25, 0.75], "hamming", betas=betas))
    errors = 1 / (1 + np.exp(betas))
    rates = stats.entropy([1, 3], base=2) - stats.entropy([errors, 1 - errors], base=2)
    np.testing.assert_allclose(check.distortions, errors, atol=1e-4)
    np.testing.assert_allclose(check.rates, rates, atol=1e-4)
    np.testing.assert_allclose(check.convex_objectives, rates + betas * errors / math.log(2))
    assert json.loads(json.dumps(check.to_dict()))["verdicts"] == ["agree", "agree"]


def test_an_unconverged_answer_is_never_confirmed_however_close():
    with pytest.warns(rd.ConvergenceWarning):
        stopped = rd.solve([0.3, 0.7], "hamming", beta=1.5, method="blahut-arimoto", max_iter=35)
    check = rd.cross_check(stopped)
    assert check.difference < 1e-6
    assert check.verdict == "inconclusive"


@pytest.mark.parametrize("field", ["rate", "distortion", "objective"])
def test_a_wrong_number_is_caught(field):
    right = rd.solve([0.25, 0.75], "hamming", beta=3)
    wrong = replace(right.code, **{field: getattr(right.code, field) - 1e-4})
    assert rd.cross_check(replace(right, code=wrong)).verdict == "disagree"


def test_a_false_certificate_is_caught_by_points_that_the_code_lacks():
    two_atoms = rd.solve(rd.Source(SAMPLES[:, 0]), "squared", beta=3, n_atoms=2)
    assert rd.cross_check(two_atoms).verdict == "inconclusive"
    forged = replace(two_atoms, code=replace(two_atoms.code, gap=0.0))
    assert rd.cross_check(forged).verdict == "disagree"


def test_a_problem_too_large_for_cvxpy_is_inconclusive():
    check = rd.cross_check(rd.solve(np.ones(1500), "hamming", beta=9))
    assert (check.verdict, check.reasons) == ("inconclusive", ("too large for cvxpy",))


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(TypeError, match="a solution or a curve"):
        rd.cross_check([0.5, 0.5])
    with pytest.raises(ValueError, match="alpha=1"):
        rd.cross_check(rd.bottleneck(TABLE, beta=5, alpha=0.5))


def test_a_light_far_point_does_not_make_a_right_answer_disagree():
    solution = rd.solve(rd.Source([0, 1.5], [1, 1e-300]), "half-squared", beta=1e9)
    assert rd.cross_check(solution).verdict != "disagree"
