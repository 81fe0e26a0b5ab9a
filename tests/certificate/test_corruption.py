"""No solver is trusted: each is made to hand over a wrong answer, and the gap must stay true.

Every true optimum here comes from a closed form, from cvxpy, or from a plain grid. All is in nats.
"""

import math
import pkgutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import entr, rel_entr

import ratedist as rd
from ratedist.core.evaluation import Law
from ratedist.solvers.free.fit import Fit
from tests.coding import textbook

pytestmark = pytest.mark.filterwarnings("ignore::ratedist.ConvergenceWarning")

PMF, HAMMING = np.array([0.5, 0.3, 0.2]), 1 - np.eye(3)
POINTS = np.array([-1.3, -1.0, -0.2, 0.9, 1.4])


def skewed(weights):
    """Other probabilities on the same letters."""
    wrong = weights * np.geomspace(1, 9, weights.shape[-1])
    return wrong / wrong.sum(axis=-1, keepdims=True)


def inflated(weights):
    """Weights that sum to 2. Taken at their word, they would put F below its minimum."""
    return 2 * skewed(weights)


def one_lost(weights):
    """The heaviest letter is all but dropped."""
    wrong = np.where(weights == weights.max(axis=-1, keepdims=True), 1e-3 * weights, weights)
    return skewed(wrong)


class Corrupter:
    """Spoils what named solvers return, and counts how often it has."""

    def __init__(self, monkeypatch, spoil):
        self.monkeypatch, self.spoil, self.count = monkeypatch, spoil, 0

    def __call__(self, name, change):
        solver = pkgutil.resolve_name(f"ratedist.{name}")

        def corrupted(*args, **options):
            self.count += 1
            return change(solver(*args, **options))

        self.monkeypatch.setattr(f"ratedist.{name}", corrupted)

    def first(self, found):
        """For a solver that returns the weights, and then an account of its work."""
        return self.spoil(found[0]), *found[1:]

    def fixed_alphabet(self):
        self("solvers.fixed.problem.optimal_weights", self.first)
        self("solvers.fixed.problem.blahut_arimoto", self.first)

    def free_points(self):
        def change(found):
            fit, marginal = found.fit, self.spoil(found.fit.marginal)
            return found._replace(fit=Fit(fit.data, fit.beta, Law(marginal, fit.atoms)))

        self("solvers.free.problem.search", change)
        self.monkeypatch.setattr("ratedist.solvers.free.problem._PROOFS", 2)  # for speed

    def absolute_error(self):
        self("solvers.absolute.laplace_weights", self.first)


@pytest.fixture(params=[skewed, inflated, one_lost])
def corrupt(request, monkeypatch):
    corrupter = Corrupter(monkeypatch, request.param)
    yield corrupter
    assert corrupter.count, "the call never reached the corrupted solver"


def assert_honest(result, optimum, accuracy=1e-6):
    """The optimum lies between the two bounds, and nothing is called optimal."""
    assert result.status != "optimal"
    assert result.objective - result.gap <= optimum + accuracy
    assert result.objective >= optimum - accuracy or result.gap == math.inf


def squared(x, y):
    return np.subtract.outer(x, y) ** 2


@cache
def optimum_of_pmf():
    return textbook.limited(PMF, HAMMING, beta=2.0)


@cache
def optimum_of_points():
    """On a grid of spacing 0.01, which costs at most β·0.005²."""
    return textbook.limited(np.full(5, 0.2), squared(POINTS, np.linspace(-1.5, 1.5, 301)), beta=2.0)


@cache
def optimum_of_uniform(n_letters):
    nodes, weights = np.polynomial.legendre.leggauss(12)
    return textbook.limited(weights / 2, squared(nodes, np.linspace(-1, 1, n_letters)), beta=4.0)


@pytest.mark.parametrize("method", ["auto", "blahut-arimoto", "convex"])
def test_fixed_alphabet(corrupt, method):
    corrupt.fixed_alphabet()
    assert_honest(rd.solve(PMF, "hamming", beta=2, method=method, unit="nats"), optimum_of_pmf())


def test_a_negative_weight_is_not_believed(monkeypatch):
    """With it, c is 1 at every letter, and F is below its minimum."""
    kernel = np.exp(-HAMMING)
    weights = np.linalg.solve(kernel, PMF * kernel.sum(axis=1))
    assert weights.min() < 0
    monkeypatch.setattr("ratedist.solvers.fixed.problem.optimal_weights", lambda *_: (weights, 1))
    found = rd.solve(PMF, "hamming", beta=1, unit="nats")
    assert_honest(found, textbook.limited(PMF, HAMMING, beta=1.0))


@pytest.mark.parametrize("method", ["auto", "blahut-arimoto"])
def test_capacity(corrupt, monkeypatch, method):
    """The solvers hand each step's law straight to the certificate, so it is spoilt on the way."""
    certify = pkgutil.resolve_name("ratedist.certificate.capacity.certify_capacity")

    def corrupted(channel, law, price):
        corrupt.count += 1
        return certify(channel, corrupt.spoil(law), price)

    monkeypatch.setattr("ratedist.solvers.fixed.capacity.certify_capacity", corrupted)
    found = rd.capacity([[0.9, 0.1], [0.1, 0.9]], method=method, max_iter=20, unit="nats")
    assert found.status != "optimal"
    assert found.capacity <= math.log(2) - entr([0.1, 0.9]).sum() <= found.capacity + found.gap


def test_free_points(corrupt):
    corrupt.free_points()
    found = rd.solve(rd.Source(POINTS), "squared", beta=2, unit="nats")
    assert_honest(found, optimum_of_points(), 1e-4)


def test_k_atoms(corrupt):
    def change(fits):
        return [fit._replace(marginal=corrupt.spoil(fit.marginal)) for fit in fits]

    corrupt("solvers.mixture.problem.descend", change)
    found = rd.solve(rd.Source(POINTS), "squared", beta=2, n_atoms=2, unit="nats")
    assert_honest(found, optimum_of_points(), 1e-4)


def test_annealed_bottleneck(corrupt):
    """Y's six values are a coin's two and some noise, so a grid on a line gives the optimum."""

    def change(candidates):
        for each in candidates:
            masses = each.law.marginal
            yield each._replace(roots=each.roots * np.sqrt(corrupt.spoil(masses) / masses)[:, None])

    corrupt("solvers.annealing.search.Annealer.anneal", lambda found: list(change(found)))
    corrupt.free_points()
    heads, grid = np.array([0.05, 0.1, 0.3, 0.6, 0.85, 0.9]), np.linspace(0.02, 0.98, 241)
    rows, atoms = (np.column_stack([p, 1 - p]) for p in (heads, grid))
    least = textbook.limited(np.full(6, 1 / 6), rel_entr(rows[:, None], atoms).sum(2), beta=5.0)
    information = rel_entr(rows, rows.mean(axis=0)).sum() / 6
    found = rd.bottleneck(np.kron(rows, [0.2, 0.3, 0.5]), beta=5, unit="nats")
    assert_honest(found, least - 5 * information, 2e-4)


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_generalised_bottleneck(corrupt, alpha):
    def change(found):
        return found._replace(law=Law(corrupt.spoil(found.law.marginal), found.law.atoms))

    corrupt("bottlenecks.generalised.GeneralisedProblem._merged", change)
    joint, shares = np.array([[0.45, 0.05], [0.05, 0.45]]), np.linspace(0, 1, 401) ** 3
    a, b = np.meshgrid(shares, shares)
    encoders = np.array([[a, 1 - a], [1 - b, b]])
    h_t = entr(encoders.mean(axis=0)).sum(axis=0)
    h_t_given_x = entr(encoders).sum(axis=(0, 1)) / 2
    relevance = h_t + math.log(2) - entr(np.tensordot(joint, encoders, (0, 0))).sum(axis=(0, 1))
    least = (h_t - alpha * h_t_given_x - 3 * relevance).min()
    assert_honest(rd.bottleneck(joint, beta=3, alpha=alpha, unit="nats"), least, 1e-4)


def test_a_density_with_free_points(corrupt):
    corrupt.free_points()
    found = rd.solve(stats.uniform(-1, 2), "squared", beta=4, unit="nats")
    assert_honest(found, optimum_of_uniform(101), 5e-4)


def test_a_density_on_a_fixed_alphabet(corrupt):
    corrupt.fixed_alphabet()
    letters = np.linspace(-1, 1, 5)
    found = rd.solve(stats.uniform(-1, 2), "squared", beta=4, reproduction=letters, unit="nats")
    assert_honest(found, optimum_of_uniform(5), 1e-5)


def test_a_normal_density(corrupt, monkeypatch):
    problem = pkgutil.resolve_name("ratedist.solvers.quadrature.normal.NormalProblem")
    code = problem._code

    def corrupted(self, variances, beta):
        corrupt.count += 1
        return code(self, corrupt.spoil(variances), beta)

    monkeypatch.setattr(problem, "_code", corrupted)
    found = rd.solve(stats.multivariate_normal([0, 0], [2, 1]), "squared", beta=2, unit="nats")
    assert_honest(found, 1 + (math.log(8) + math.log(4)) / 2)


def test_a_density_with_a_known_mixing_law(corrupt):
    def change(law):
        return Law(corrupt.spoil(law.marginal), 1.2 * law.atoms)

    corrupt("solvers.quadrature.tight.TightQuadrature._mixing_law", change)
    corrupt.free_points()
    D = np.linspace(0.05, 0.2, 2001)
    least = (rd.closed_forms.gamma(D, 2, unit="nats") + 4 * D).min()
    assert_honest(rd.solve(stats.gamma(2), "itakura-saito", beta=4, tol=1e-4, unit="nats"), least)


def test_a_density_under_absolute_error(corrupt):
    corrupt.absolute_error()
    found = rd.solve(stats.laplace(), "absolute", beta=2, tol=3e-2, unit="nats")
    assert_honest(found, 1 + math.log(2), 1e-3)


def test_many_points_under_absolute_error(corrupt):
    """The points are so far apart that each is its own atom, and F is their entropy."""
    corrupt.absolute_error()
    found = rd.solve(rd.Source(np.arange(600.0)), "absolute", beta=30, unit="nats")
    assert_honest(found, math.log(600))


def test_a_discrete_law_under_hamming_distortion(corrupt):
    corrupt("solvers.quadrature.hamming.water_filling", corrupt.spoil)
    coins = stats.binom(2, 0.4)
    least = textbook.limited(coins.pmf(range(3)), HAMMING, beta=2.0)
    assert_honest(rd.solve(coins, "hamming", beta=2, unit="nats"), least)


def test_independent_parts(corrupt):
    corrupt.fixed_alphabet()
    found = rd.solve(rd.Independent([PMF, PMF]), "hamming", beta=2, unit="nats")
    assert_honest(found, 2 * optimum_of_pmf())


@pytest.mark.parametrize("kind", ["Wyner–Ziv", "constraints", "perception"])
def test_channel_program(corrupt, monkeypatch, kind):
    minimise = pkgutil.resolve_name("ratedist.solvers.channel.interior.minimise")

    def corrupted(*args, **options):
        found = minimise(*args, **options)
        if options.get("rate_weight") == 0:  # this only asks whether the limits can be met
            return found
        corrupt.count += 1
        return [(replace(law, rows=corrupt.spoil(law.rows)), n) for law, n in found]

    monkeypatch.setattr("ratedist.solvers.channel.problem.minimise", corrupted)
    if kind == "Wyner–Ziv":
        table = np.array([[0.375, 0.125], [0.125, 0.375]])
        source, limits = rd.SideInformation(table, at="decoder"), {}
        least = textbook.wyner_ziv(table, 1 - np.eye(2), beta=3.0)
    else:
        limit = [(squared(range(3), range(3)), 0.15)] if kind == "constraints" else ("tv", 0.01)
        source, limits = PMF, {kind: limit}
        least = textbook.limited(PMF, HAMMING, beta=3.0, **limits)
    assert_honest(rd.solve(source, "hamming", beta=3, unit="nats", **limits), least)
