import math

import numpy as np
import pytest
from scipy import integrate, optimize, special

import ratedist as rd
from ratedist import closed_forms


def test_textbook_values():
    assert closed_forms.bernoulli([0, 0.5, 2]) == pytest.approx([1, 0, 0])
    assert closed_forms.bernoulli(0.11) == pytest.approx(0.500084, abs=1e-6)
    assert closed_forms.gaussian([0, 1, 4, 9], 4) == pytest.approx([math.inf, 1, 0, 0])
    assert closed_forms.laplace(0.5, 2) == pytest.approx(2)
    assert closed_forms.inverse_gaussian(1 / 16, 4) == pytest.approx(1)
    levels = closed_forms.reverse_waterfilling([0.75, 1.25, 5.25, np.inf], [4, 0, 1, 0.25])
    assert levels == pytest.approx([3, 2, 0, 0])


@pytest.mark.parametrize("pmf", [[10, 5, 3, 2], [1, 1, 1, 0], [1]])
def test_erokhins_curve_is_the_solvers(pmf):
    D = [0, 0.05, 0.35, 0.45, 0.7]
    solved = [rd.solve(pmf, "hamming", D=value).rate for value in D]
    assert closed_forms.hamming(D, pmf) == pytest.approx(solved, abs=1e-8)


@pytest.mark.parametrize(("shape", "beta"), [(0.01, 0.02), (0.5, 3), (3, 2e4), (2e4, 5e4)])
def test_gamma_by_its_slope(shape, beta):
    def height(t):
        return t * special.digamma(t) - t - special.gammaln(t)

    rate = closed_forms.gamma(math.log(beta) - special.digamma(beta), shape, unit="nats")
    assert rate == pytest.approx(height(beta) - height(shape), abs=1e-8)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="cannot be negative"):
        closed_forms.gaussian(-1)
    with pytest.raises(ValueError, match="probability"):
        closed_forms.bernoulli(0.1, 1.5)


@pytest.mark.parametrize("rho", [0.9, 0.9999])
def test_a_gauss_markov_process(rho):
    def spectrum(w):
        return (1 - rho**2) / ((1 - rho) ** 2 + 4 * rho * np.sin(w / 2) ** 2)

    small = (1 - rho) / 2  # below the least of the spectrum, where the rate has a formula
    expected = math.log2((1 - rho**2) / small) / 2
    assert closed_forms.gaussian_process(small, spectrum) == pytest.approx(expected, abs=1e-7)
    edge = optimize.brentq(lambda w: spectrum(w) - 0.3, 0, math.pi)
    D = (0.3 * edge + integrate.quad(spectrum, edge, math.pi)[0]) / math.pi
    R = integrate.quad(lambda w: math.log2(spectrum(w) / 0.3) / 2, 0, edge)[0] / math.pi
    assert closed_forms.gaussian_process(D, spectrum) == pytest.approx(R, abs=1e-7)


def test_a_band_limited_process_and_a_tabulated_spectrum():
    rates = closed_forms.gaussian_process([0.25 / math.pi, 9], lambda w: 1.0 if w < 1 else 0.0)
    assert rates == pytest.approx([1 / math.pi, 0], abs=1e-9)
    assert closed_forms.gaussian_process(0.25, [4, 1]) == pytest.approx(1.5)
    with pytest.raises(ValueError, match="negative"):
        closed_forms.gaussian_process(0.1, np.cos)


def test_the_computed_eigenvalues_of_a_singular_covariance():
    assert closed_forms.reverse_waterfilling(0.75, [-5e-16, 0, 3]) == pytest.approx(1)
    with pytest.raises(ValueError, match="negative"):
        closed_forms.reverse_waterfilling(0.75, [-1e-3, 3])
