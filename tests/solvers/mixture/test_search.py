import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import ratedist as rd
from ratedist.core.points import WeightedPoints
from ratedist.solvers.mixture.covariances import gaussians
from ratedist.solvers.mixture.em import Fit, descend
from ratedist.solvers.mixture.model import Bregman
from ratedist.solvers.mixture.search import fit_mixture
from tests.learning.test_mixture import DAYS, NOTICES


def restarted(joint, beta, k, rng):
    """The least I(X;T) − β·I(T;Y) of 100 runs of the textbook iteration."""
    p = joint.sum(axis=1)
    rows, encoders = joint / p[:, None], rng.dirichlet(np.ones(k), (100, len(p)))
    for _ in range(60):
        q = p @ encoders + 1e-300
        decoders = encoders.mT @ joint / q[..., None] + 1e-300
        logits = np.log(q)[:, None] + beta * rows @ np.log(decoders / joint.sum(axis=0)).mT
        encoders = special.softmax(logits, axis=2)
    return -(special.logsumexp(logits, axis=2) @ p).max()


def test_restarts_seldom_beat_a_bottleneck_of_few_clusters():
    beaten = 0
    for seed in range(20):
        rng, k = np.random.default_rng(seed), 3 + seed % 3
        joint = rng.dirichlet(np.ones(400)).reshape(20, 20)
        found = rd.bottleneck(joint, beta=20, n_clusters=k, unit="nats").objective
        beaten += restarted(joint, 20, k, rng) < found - 1e-6
    assert beaten <= 1


def test_leaps_beat_plain_em_and_starts_do_not_disturb_one_another():
    data = WeightedPoints(NOTICES * 1.0, DAYS / DAYS.sum(), rd.divergence("i-divergence"))
    model, marginal, atoms = Bregman(data, 1.0), np.full(2, 0.5), np.array([[1.0], [4.0]])
    starts = [Fit(marginal, atoms, []), Fit(marginal, 2 * atoms, [])]
    fits = descend(model, starts, 1e-12, 300)
    for _ in range(300):
        plain, marginal, atoms, _ = data.em_step(1.0, marginal, atoms)
    for fit in fits:
        assert fit.converged
        assert fit.objectives[-1] < plain - 1e-8
        assert np.diff(fit.objectives).max() < 1e-15
        assert_allclose(fit.atoms[:, 0], [1.2561, 2.6634], atol=1e-4)  # Hasselblad's


@pytest.mark.parametrize("d", [3, 40])
def test_a_floor_on_the_eigenvalues_is_reverse_water_filling(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, d)) @ rng.normal(size=(d, d))
    spectrum = np.linalg.eigvalsh(np.cov(X.T, bias=True))
    floor = spectrum.mean()
    model = gaussians(X, np.full(300, 1 / 300), "full", floor=floor)
    one = fit_mixture(model, 1, tol=1e-10, max_steps=50)
    raised = np.maximum(spectrum, floor)
    assert_allclose(np.linalg.eigvalsh(model.covariances(one.atoms)[0]), raised)
    assert one.objectives[-1] == pytest.approx(
        np.sum(np.log(2 * np.pi * raised) + spectrum / raised) / 2
    )
    assert not model.collapsed(one.atoms).any()
    two = fit_mixture(model, 2, tol=1e-4, max_steps=50, n_starts=0, starts=[one[:2]])
    assert two.objectives[-1] < one.objectives[-1] + 1e-3
    assert np.linalg.eigvalsh(model.covariances(two.atoms)).min() > floor * (1 - 1e-12)


def test_regrouping_frees_an_atom_that_em_cannot():
    x = np.random.default_rng(0).normal([0, 10, 20], 1, (40, 3))
    model = Bregman(WeightedPoints.uniform(x.reshape(-1, 1), rd.divergence("half-squared")), 1.0)
    stuck = np.full(3, 1 / 3), np.array([[-0.5], [0.5], [15.0]])
    assert descend(model, [Fit(*stuck, [])], 1e-9, 200)[0].atoms[2] == pytest.approx(15, abs=0.5)
    fit = fit_mixture(model, 3, tol=1e-9, max_steps=200, n_starts=0, starts=[stuck])
    assert_allclose(np.sort(fit.atoms[:, 0]), x.mean(axis=0))
