import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ratedist as rd
from experiments.interval_coverage import CASES, trial
from ratedist.certificate.measurements import _bounds, certify_measurements
from ratedist.core.evaluation import Law
from ratedist.core.measurements import Measurements
from tests.learning.test_mixture import DAYS, NOTICES


def test_the_death_notices_want_an_atom_at_zero():
    law = rd.npmle(rd.Source(NOTICES[:, 0], DAYS), "poisson")
    assert law.log_likelihood == pytest.approx(-1989.927105, abs=1e-6)
    assert (law.status, len(law.atoms)) == ("optimal", 3)
    assert law.gap <= 1e-6
    assert_allclose([law.atoms[0], law.weights[0]], [0, 0.0067], atol=1e-4)


def test_published_data_sets(data):
    saxony, galaxies, tacks, norberg = (
        pd.read_csv(data / f"{name}.csv") for name in ("saxony", "galaxies", "tacks", "norberg")
    )
    laws = {
        -12490.769788: rd.npmle(rd.Source(saxony.boys, saxony["count"]), rd.Binomial(12)),
        -199.342362: rd.npmle(galaxies.velocity / 1000, rd.Gaussian(1)),
        -640.275681: rd.npmle(tacks.up, "binomial", trials=tacks.trials),
        -140.290960: rd.npmle(norberg.deaths, "poisson", exposure=norberg.exposure / 344),
    }
    assert_allclose([law.log_likelihood for law in laws.values()], list(laws), rtol=0, atol=1e-6)
    assert [len(law.atoms) for law in laws.values()] == [4, 6, 3, 5]
    assert max(law.gap for law in laws.values()) <= 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "option", "law"),
    [
        ("poisson", "exposure", lambda mean, known: stats.poisson(mean * known)),
        ("binomial", "trials", lambda mean, known: stats.binom(known, mean)),
        ("gaussian", "variance", lambda mean, known: stats.norm(mean, (known / 400) ** 0.5)),
    ],
)
def test_the_gap_is_lindsays_bound_on_a_fine_grid(family, option, law, seed):
    rng = np.random.default_rng(seed)
    known = rng.integers(option == "variance", 20, 80)  # some have no trials or exposure
    x = law(rng.beta(0.5, 0.8, 80), known).rvs(random_state=rng)
    fit = rd.npmle(x, family, **{option: known / 400 if option == "variance" else known})

    def likelihoods(means):
        laws = law(means, known[:, None])
        return (laws.pdf if family == "gaussian" else laws.pmf)(x[:, None])

    joint = fit.weights * likelihoods(fit.atoms)
    marginal = joint.sum(axis=1)
    grid = np.linspace(*{"poisson": (0, 3), "binomial": (0, 1), "gaussian": (-1, 2)}[family], 3001)
    gradient = (likelihoods(grid) / marginal[:, None]).mean(axis=0)
    assert 80 * np.log(gradient.max()) <= fit.gap + 1e-11 <= 1e-6
    assert fit.log_likelihood == pytest.approx(np.log(marginal).sum(), rel=1e-11)
    assert_allclose(fit.posterior_means, joint @ fit.atoms / marginal, atol=1e-10)


def test_it_is_the_solution_at_the_familys_slope():
    source = rd.Source(np.random.default_rng(0).gamma(2, size=60))
    law = rd.npmle(source, rd.Gamma(6))
    solution = rd.solve(source, "itakura-saito", beta=6, tol=1e-9)
    assert_allclose(law.atoms, solution.reproduction, rtol=1e-4)


def test_one_value_needs_one_atom():
    law = rd.npmle([0, 0, 0], "poisson")
    assert (law.atoms.tolist(), law.log_likelihood, law.status) == ([0], 0, "optimal")


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gaussian", {}, r"Gaussian\(variance\)"),
        (rd.Gaussian(1), {"variance": 2}, "twice"),
        ("gaussian", {"variance": [1, -1, 1]}, r"variance\[1\] is -1"),
        ("poisson", {"trials": 5}, "takes exposure="),
        ("poisson", {"exposure": [1, 2]}, "3 observations"),
        ("poisson", {"exposure": [1, 0, 1]}, r"exposure\[1\] is 0"),
        ("binomial", {"trials": [3, 3, 3]}, "more successes"),
    ],
)
def test_bad_input_is_named(family, options, message):
    with pytest.raises(ValueError, match=message):
        rd.npmle([0, 2, 5], family, **options)


def test_exact_observations_are_their_own_means():
    law = rd.npmle([1, 2, 3, 4], "gaussian", variance=[0, 0, 1, 1])

    def loss(v):  # atoms at 1, 2 and one more
        q, atoms = special.softmax([0, *v[:2]]), [1, 2, v[2]]
        return -np.log([*q[:2], *stats.norm.pdf([[3], [4]], atoms) @ q]).sum()

    assert law.log_likelihood == pytest.approx(-optimize.minimize(loss, [0, 0, 3]).fun, abs=1e-6)
    assert_allclose(law.posterior_means, [1, 2, 2.75, 3.37], atol=5e-3)
    assert law.status == "optimal"
    assert_allclose(np.array(law.interval(0.9))[:, :2], [[1, 2], [1, 2]])
    assert law.predict(2.5, variance=0) == 2.5


@pytest.mark.parametrize("first", [0, 1])
def test_an_infinite_variance_says_nothing(first):
    x, variance = [0, 1, 5, 6, 99], [first, 1, 2, 1, np.inf]
    law, rest = (rd.npmle(x[:n], "gaussian", variance=variance[:n]) for n in (5, 4))
    assert law.log_likelihood == pytest.approx(rest.log_likelihood, abs=1e-6)
    assert law.posterior_means[-1] == pytest.approx(law.weights @ law.atoms)
    assert np.isfinite(law.interval(0.9)).all()


def test_an_infinite_variance_says_nothing_to_a_mixture_either():
    fit = rd.BregmanMixture(1).fit([[1], [3], [99]], variance=[1, 1, np.inf])
    assert fit.log_likelihood_ == pytest.approx(2 * stats.norm.logpdf(1))
    assert np.isfinite(fit.sample(5)[0]).all()


def test_two_rows_exact_in_different_cells_share_an_atom():
    law = rd.npmle([[0, 0.2], [0.3, 0]], "gaussian", variance=[[0, 1], [1, 0]])
    assert (law.atoms.tolist(), law.status) == ([[0, 0]], "optimal")
    assert law.log_likelihood == pytest.approx(stats.norm.logpdf([0.2, 0.3]).sum())


def noisy_rows(n, d, seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(n, d, d)) / 2
    return rng.normal(0, 2, (n, d)), roots @ roots.mT + 0.2 * np.eye(d)


def densities(x, covariances, places):
    pairs = zip(x, covariances, strict=True)
    return np.array([stats.multivariate_normal(*pair).pdf(places) for pair in pairs])


@pytest.mark.parametrize(("d", "is_diagonal"), [(2, True), (2, False), (3, False)])
def test_covariances_of_their_own_against_scipy(d, is_diagonal):
    x, covariances = noisy_rows(30, d, d)
    covariances = covariances * np.eye(d) if is_diagonal else covariances
    variance = np.diagonal(covariances, 0, 1, 2) if is_diagonal else covariances
    law = rd.npmle(x, "gaussian", variance=variance)
    joint = densities(x, covariances, law.atoms) * law.weights
    z = joint.sum(axis=1)
    assert law.status == "optimal"
    assert law.log_likelihood == pytest.approx(np.log(z).sum())
    assert_allclose(law.posterior_means, joint @ law.atoms / z[:, None], atol=1e-9)
    places = np.random.default_rng(0).normal(0, 3, (20_000, d))
    assert (1 / z @ densities(x, covariances, places)).max() <= len(x) + 1e-6


def test_a_shared_covariance_is_a_change_of_coordinates():
    x, (covariance, *_) = noisy_rows(40, 2, 0)
    root = np.linalg.cholesky(covariance)
    white = rd.npmle(x @ np.linalg.inv(root).T, rd.Gaussian(1))
    expected = white.log_likelihood - len(x) * np.log(np.linalg.det(root))
    law = rd.npmle(x, "gaussian", variance=covariance)
    assert law.log_likelihood == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("seed", range(6))
def test_the_gap_of_a_spoilt_law_bounds_c_everywhere(seed):
    x, covariances = noisy_rows(12, 2, seed)
    law, rng = rd.npmle(x, "gaussian", variance=covariances), np.random.default_rng(seed)
    atoms = law.atoms + rng.normal(0, 10.0 ** -(seed % 3), law.atoms.shape)
    z = densities(x, covariances, atoms) @ law.weights

    def log_c(y):
        return np.log(np.mean(densities(x, covariances, y) / z))

    highest = max(-optimize.minimize(lambda y: -log_c(y), start).fun for start in law.atoms)
    data = Measurements(x, np.full(12, 1 / 12), covariances)
    for effort in (1e-5, 1):
        code = certify_measurements(data, Law(law.weights, atoms), 1e-9, effort).code
        assert code.gap >= min(highest, code.objective) > 0  # F ≥ 0 is a bound too
    assert code.gap < 2 * highest


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_bound_on_a_box_holds_throughout_it(d):
    x, covariances = noisy_rows(6, d, d)
    data, rng = Measurements(x, np.full(6, 1 / 6), covariances), np.random.default_rng(d)
    for size in (0.01, 0.1, 0.3, 1, 3):
        centres, half = rng.normal(x, 1), size * rng.uniform(0.3, 1, d)
        places = centres + half * np.clip(rng.normal(size=(300, 1, d)), -1, 1)
        c = np.exp(-data.log_base) @ densities(x, covariances, places).reshape(6, -1)
        highest = c.reshape(300, 6).max(axis=0)
        assert (_bounds(data, np.zeros(6), centres, half)[1] >= highest * (1 - 1e-12)).all()


def test_a_peak_outside_the_box_of_the_points_is_found():
    covariances = np.array([[[1, 0.99], [0.99, 1]], [[1, -0.99], [-0.99, 1]]])
    law = rd.npmle([[-0.5, 0], [0.5, 0]], "gaussian", variance=covariances)
    assert_allclose(law.atoms, [[0, 0.495]], atol=1e-6)
    data = Measurements(law.source.rows, law.source.weights, covariances)
    apart = certify_measurements(data, Law(law.source.weights, law.source.rows), 1e-9, 1).code
    assert apart.gap >= apart.objective - law.code.objective > 0.1


@pytest.mark.parametrize("variance", [1, noisy_rows(20, 2, 0)[1]])
def test_a_proof_can_be_left_for_later(variance):
    law = rd.npmle(noisy_rows(20, 2, 0)[0], "gaussian", variance=variance, effort=0)
    assert (law.status, law.prove().status) == ("local", "optimal")


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[0, 0.1], [0.1, 1]]])
def test_a_bad_covariance_is_named(matrix):
    with pytest.raises(ValueError, match="matrix of row 1"):
        rd.npmle([[0, 0], [1, 1]], "gaussian", variance=[np.eye(2), matrix])


def test_predict_is_bayes_rule():
    law = rd.npmle([0, 1, 2, 9, 12, 30], "poisson", exposure=[1, 2, 1, 2, 2, 3])
    joint = stats.poisson.pmf([[3], [8]], np.outer([1, 4], law.atoms)) * law.weights
    assert_allclose(law.predict([3, 8], exposure=[1, 4]), joint @ law.atoms / joint.sum(axis=1))
    with pytest.raises(ValueError, match="fitted with exposure="):
        law.predict([3, 8])


def test_labels_in_another_order_are_refused():
    x = pd.DataFrame({"a": [0.0, 1, 5], "b": [1.0, 0, 7]}, index=list("uvw"))
    variance = x + 1
    law = rd.npmle(x, "gaussian", variance=variance)
    for call in (
        lambda: rd.npmle(rd.Source(x), "gaussian", variance=variance[::-1]),
        lambda: rd.npmle(x, "gaussian", variance=variance[["b", "a"]]),
        lambda: law.predict(x[["b", "a"]], variance=1),
        lambda: law.predict(x, variance=variance.a[::-1]),
    ):
        with pytest.raises(ValueError, match="different orders"):
            call()


@pytest.mark.parametrize(
    ("family", "known"),
    [("binomial", {"trials": [9, 9, 20]}), ("gaussian", {"variance": [0, 1, np.inf]})],
)
def test_a_saved_law_works_as_before(tmp_path, family, known):
    law = rd.npmle([0, 8, 5], family, **known)
    law.save(tmp_path / "law.rd")
    loaded = rd.load(tmp_path / "law.rd")
    assert loaded.to_dict() == law.to_dict()
    assert list(loaded.to_frame()) == ["atom", "weight"]
    assert_allclose(loaded.predict([0, 8, 5], **known), law.posterior_means)


@pytest.mark.parametrize("case", [case for case in CASES if "wide" not in case])
def test_intervals_cover_and_are_shorter_than_without_a_prior(case):
    covered, length = np.mean([trial(case, 400, seed) for seed in (100, 101, 102)], axis=0)
    assert covered >= 0.86
    assert length < 0.9


@pytest.mark.parametrize(
    "family", ["exponential", "geometric", rd.NegativeBinomial(3), rd.InverseGaussian(20)]
)
def test_intervals_cover_in_the_other_families(family):
    means = np.random.default_rng(0).lognormal(1, 0.6, 800)
    low, high = rd.npmle(rd.family(family).sample(means)[0], family).interval(0.9)
    assert np.mean((low <= means) & (means <= high)) >= 0.86


@pytest.mark.parametrize("precise", [[1e-4], [1e-2] * 5])
def test_a_few_precise_observations_do_not_shorten_the_others_intervals(precise):
    errors = np.r_[precise, np.ones(300)]
    x = np.concatenate(
        [
            stats.norm.ppf((np.arange(n) + 0.5) / n) * s
            for n, s in [(len(precise), 1), (300, 2**0.5)]
        ]
    )
    low, high = rd.npmle(x, "gaussian", variance=errors**2).interval(0.9)
    # Under the true prior N(0, 1), each posterior has the variance 1/2.
    assert np.median(high - low) > 0.95 * np.ptp(stats.norm(0, 0.5**0.5).interval(0.9))


def test_intervals_cover_each_share_of_a_multinomial():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2, 3, 4], 300)
    low, high = rd.npmle(rng.multinomial(20, shares), "multinomial", effort=0).interval(0.9)
    assert np.mean((low <= shares) & (shares <= high)) >= 0.86


def test_the_warning_points_at_the_callers_line():
    x = np.random.default_rng(0).normal(size=80)
    with pytest.warns(rd.ConvergenceWarning, match="out of iterations") as caught:
        rd.npmle(x, rd.Gaussian(0.01), max_iter=1)
    assert caught[0].filename == __file__


def test_means_too_far_apart_to_share_a_prior_get_the_classical_intervals():
    x = 100.0 * np.arange(300)
    low, high = rd.npmle(x, rd.Gaussian(4)).interval(0.9)
    assert_allclose([low, high], stats.norm(x, 2).interval(0.9))


def test_one_variance_for_all_serves_for_new_observations_too():
    law = rd.npmle([-50, 50], "gaussian", variance=100)
    assert_allclose(law.predict([0, 1]), 50 * np.tanh([0, 0.5]), atol=1e-6)
    assert_allclose(law.posterior, np.eye(2), atol=1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e6)])
def test_intervals_follow_a_change_of_units(scale, shift):
    rng = np.random.default_rng(0)
    x, v, counts = rng.normal(0, 2, 80), rng.uniform(0.3, 2, 80), rng.geometric(0.3, 80) - 1
    plain = np.array(rd.npmle(x, "gaussian", variance=v).interval())
    moved = np.array(rd.npmle(x * scale + shift, "gaussian", variance=v * scale**2).interval())
    assert_allclose((moved - shift) / scale, plain, atol=1e-4)
    rates = [rd.npmle(counts, "poisson", exposure=v * unit).interval() for unit in (1, scale)]
    assert_allclose(np.multiply(rates[1], scale), rates[0], atol=1e-4)


def test_too_many_atoms_are_refused_with_advice_for_a_mixture():
    with pytest.raises(ValueError, match="fixed number of components"):
        rd.npmle(np.arange(20_000) * 10.0, "gaussian", variance=1)


@pytest.mark.parametrize(("n", "variance"), [(1000, [1, 1]), (700, [1, 2])])
def test_precise_measurements_with_too_many_atoms_for_one_newton_step(n, variance):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 2)) * 60
    law = rd.npmle(x, "gaussian", variance=variance, max_iter=30)
    assert law.status == "optimal"

    def densities(means):
        return stats.norm.pdf(x[:, None], means, np.sqrt(variance)).prod(axis=-1)

    mixed = densities(law.atoms) @ law.weights
    assert_allclose(np.log(mixed).sum(), law.log_likelihood, rtol=1e-12)
    nearby = law.atoms + rng.normal(0, 0.05, law.atoms.shape)
    assert (densities(nearby) / mixed[:, None]).mean(axis=0).max() < 1 + 1e-8


def test_value_counts_are_not_taken_for_observations():
    x = pd.Series(np.random.default_rng(0).poisson(3, 200), name="count")
    for tally in (x.rename("n").value_counts(), x.rename("n").value_counts().sort_index()):
        with pytest.raises(ValueError, match="observations or their value_counts"):
            rd.npmle(tally, "poisson")
        weighted = rd.npmle(rd.Source(tally.index, weights=tally), "poisson")
        assert weighted.log_likelihood == pytest.approx(rd.npmle(x, "poisson").log_likelihood)
