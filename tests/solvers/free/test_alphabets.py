"""An alphabet is called exact only where it is the optimal one, however it was reached."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import ratedist as rd


@pytest.mark.parametrize(
    ("law", "name", "exact_to"),
    [
        (stats.uniform(), "squared", 4.001),
        (stats.triang(0.5), "squared", 3),
        (stats.beta(2, 5), "logistic", 2),
    ],
)
def test_exact_counts_grow_along_a_curve_and_are_those_of_solve(law, name, exact_to):
    curve = rd.curve(law, name, n_points=9, max_rate=min(exact_to + 0.6, 4))
    assert all(s.alphabet == "exact" for s in curve if s.rate < exact_to)
    exact = [s for s in curve if s.alphabet == "exact" and s.beta > 0]
    counts = [len(s.marginal) for s in exact]
    assert counts == sorted(counts)
    for tol, point in zip([1e-2, 1e-10, 1e-4], exact[::-1], strict=False):
        alone = rd.solve(law, name, beta=point.beta, tol=tol)
        assert alone.alphabet == "exact"
        assert alone.reproduction == pytest.approx(point.reproduction, abs=1e-5)


@pytest.mark.parametrize(("beta", "count"), [(2.5, 10), (3, 11)])
def test_a_truncated_normal_has_its_few_atoms(beta, count):
    solution = rd.solve(stats.truncnorm(-4, 4), "squared", beta=beta)
    assert (len(solution.marginal), solution.alphabet) == (count, "exact")
    # On an independent rule, c touches 1 at the atoms and dips clearly between them.
    x, p = np.polynomial.legendre.leggauss(200)
    x, atoms = 4 * x[:, None], solution.reproduction
    p = p * stats.norm.pdf(x[:, 0])
    log_w = np.log(p / p.sum()) - logsumexp(-beta * (x - atoms) ** 2, axis=1, b=solution.marginal)

    def log_c(y):
        return logsumexp(log_w[:, None] - beta * (x - y) ** 2, axis=0)

    assert log_c(np.append(atoms, np.linspace(-4, 4, 2000))).max() < 1e-9
    assert log_c((atoms[1:] + atoms[:-1]) / 2).max() < -1e-8


def test_where_c_is_flat_the_alphabet_is_a_proven_stand_in():
    solution = rd.solve(stats.uniform(), "squared", beta=10_000)
    assert (solution.status, solution.alphabet) == ("optimal", "stand-in")


def test_an_optimum_that_is_not_unique_is_a_stand_in():
    # The best law for a circle is a smaller circle, and its atoms may be turned freely.
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    circle = rd.Source(np.column_stack([np.cos(angles), np.sin(angles)]))
    solution = rd.solve(circle, "half-squared", beta=5)
    assert (solution.status, solution.alphabet) == ("optimal", "stand-in")
    assert np.linalg.norm(solution.reproduction, axis=1) == pytest.approx(0.876823, abs=1e-3)


@pytest.mark.parametrize(("n", "beta"), [(20, 1.1), (30, 1.1), (30, 1.3), (60, 1.1), (60, 1.3)])
def test_an_exact_alphabet_has_the_symmetry_of_its_source(n, beta):
    # Z is unique, so turning the optimal atoms by one step of the polygon gives optimal atoms.
    angles = 2 * np.pi * np.arange(n) / n
    found = rd.solve(
        rd.Source(np.column_stack([np.cos(angles), np.sin(angles)])), "squared", beta=beta
    )
    assert found.alphabet == "stand-in" or len(found.marginal) % n == 0
