"""A quick slice of the audit, and tests of its oracle."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest

import ratedist as rd
from tests.audit import coding
from tests.audit.oracle import Measure
from tests.audit.trial import CHECKS, trial


@pytest.mark.parametrize("name", CHECKS)
def test_random_problems_have_no_fault(name):
    outcomes = [trial(name, seed) for seed in range(1, 2 + CHECKS[name][1] // 6)]
    assert "right" in outcomes or "local" in outcomes


@pytest.mark.parametrize("step", [1e-15, 1e-9, 1e-5, 1e-4, 1e-3, 1])
@pytest.mark.parametrize("y", [1e-9, 0.3, 1e9])
def test_the_oracle_keeps_its_digits(y, step):
    x = y * (1 + step)
    with mpmath.workdps(60):
        exact = float(x * mpmath.log(mpmath.mpf(x) / y) - x + y)
    assert Measure("i-divergence")([x], [y])[0, 0] == pytest.approx(exact, rel=1e-9, abs=0)


@pytest.mark.parametrize("is_free", [False, True])
def test_the_oracle_catches_a_false_certificate(is_free):
    x, p, squared = np.array([[0.0], [1], [3]]), np.array([0.5, 0.3, 0.2]), Measure("squared")
    if is_free:
        case = coding.Case(
            (rd.Source(x, p), "squared"), {}, p, free=(squared, x, np.random.default_rng(0))
        )
        poor = case.solve(beta=2, n_atoms=1)
    else:
        case = coding.Case((p, squared(x, x)), {}, p, squared(x, x))
        poor = case.solve(beta=2, method="blahut-arimoto", tol=0.1)
    case.check(poor, tol=0.1)
    with pytest.raises(AssertionError, match="against the gap"):
        case.check(replace(poor, code=replace(poor.code, gap=poor.code.gap / 2)), tol=0.1)


def test_tight_clusters_under_absolute_error_are_solved():
    assert trial("solve-absolute", 7001699) == "right"
