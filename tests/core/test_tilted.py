import math

import numpy as np
import pytest
from scipy import special, stats

import ratedist as rd

J = np.array([[0.25, 0.05], [0.1, 0.2], [0.05, 0.35]])


def surprisal_variance(p):
    return p * (1 - p) * math.log2((1 - p) / p) ** 2


def test_a_bernoulli_source():
    code = rd.solve([0.6, 0.4], "hamming", D=0.11)
    expected = -np.log2([0.6, 0.4]) - stats.entropy([0.11, 0.89], base=2)
    assert code.tilted_information == pytest.approx(expected, abs=1e-8)
    assert code.dispersion == pytest.approx(surprisal_variance(0.4), abs=1e-8)  # 0.0821235
    margin = stats.norm.isf(0.01) * math.sqrt(surprisal_variance(0.4) / 1000)
    assert code.rate_at_blocklength(1000, 0.01) == pytest.approx(code.rate + margin)


@pytest.mark.parametrize(("beta", "expected"), [(0, 0), (math.inf, surprisal_variance(0.4))])
def test_the_ends_of_a_curve(beta, expected):
    assert rd.solve([0.6, 0.4, 0], "hamming", beta=beta).dispersion == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "distortion", "expected"),
    [
        (stats.norm(3, 2), "squared", 0.5),
        (stats.gamma(3), "itakura-saito", 9 * special.polygamma(1, 3) - 3),
        (stats.multivariate_normal(cov=np.diag([4, 1, 0.05])), "squared", 1 + 0.5**2 / 2),
        (rd.Independent([stats.norm(), stats.norm(0, 3)]), "squared", 1.0),
    ],
)
def test_distributions(source, distortion, expected):
    code = rd.solve(source, distortion, beta=5, unit="nats")
    assert code.dispersion == pytest.approx(expected, abs=1e-5)


def test_absolute_error_is_integrated_on_bins_which_give_four_digits():
    code = rd.solve(stats.laplace(), "absolute", beta=2, unit="nats")
    assert code.dispersion == pytest.approx(1, abs=1e-4)  # the variance of −log density


def test_unequal_least_distortions_make_the_dispersion_infinite_at_that_end():
    assert (
        rd.solve(rd.SideInformation(J), [[0, 3], [2, 1], [4, 2]], beta=math.inf).dispersion
        == math.inf
    )


def test_a_noisy_fair_bit_owes_its_dispersion_to_the_noise():
    code = rd.solve(rd.Noisy([[9, 1], [1, 9]]), "hamming", D=0.2, unit="nats")
    assert code.dispersion == pytest.approx((math.log(7) / 0.8) ** 2 * 0.1 * 0.9)


def test_side_information_at_both_ends():
    code = rd.solve(rd.SideInformation([[3, 1], [1, 3]]), "hamming", D=0.1)
    assert code.dispersion == pytest.approx(surprisal_variance(0.25))


@pytest.mark.parametrize(
    "make",
    [
        lambda table: (table.sum(1), {}),
        lambda table: (table.sum(1), {"constraints": [("squared", 0.25)]}),
        lambda table: (rd.SideInformation(table, "decoder"), {}),
    ],
)
def test_tilted_information_is_the_derivative_of_the_rate(make):
    def solved(step):
        source, options = make(J * (1 + step * np.array([[1 / 0.3], [0], [-1 / 0.4]])))
        return rd.solve(source, "hamming", D=0.2, **options)

    j = solved(0).tilted_information
    assert J.sum(1) @ j == pytest.approx(solved(0).rate)
    assert j[0] - j[2] == pytest.approx((solved(1e-4).rate - solved(-1e-4).rate) / 2e-4, abs=1e-4)


def test_the_approximation_is_refused_where_it_does_not_apply():
    with pytest.raises(ValueError, match="Markov"):
        rd.solve(rd.Markov([[0.9, 0.1], [0.2, 0.8]], 2), "hamming", D=0.1).rate_at_blocklength(
            9, 0.1
        )
    with pytest.raises(ValueError, match="excess"):
        rd.solve([1, 1], "hamming", D=0.1).rate_at_blocklength(100, 1)


@pytest.mark.parametrize(
    ("source", "signs"),
    [
        (rd.SideInformation([[3, 1], [1, 3], [2, 2]]), [[-1, -1], [1, 1], [0, 0]]),
        (rd.Independent([[1, 1, 1]] * 2), [-1, 0, -1, 0, 1, 1, -1, 1, 0]),
    ],
)
def test_infinite_terms_of_the_parts_cancel_as_the_least_distortions_do(source, signs):
    """Each letter has its own reproduction, at a cost of 0.1, 0.3 or their mean."""
    d = np.where(np.eye(3), [0.1, 0.3, 0.2], 1)
    found, signs = rd.solve(source, d, beta=math.inf).tilted_information, np.array(signs)
    assert (found[signs != 0] == signs[signs != 0] * math.inf).all()
    lossless = math.log2(3) * (2 if isinstance(source, rd.Independent) else 1)
    np.testing.assert_allclose(found[signs == 0], lossless)
