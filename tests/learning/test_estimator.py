"""What all estimators share: their answers depend on the last fit, and on nothing set since."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import ratedist as rd

X = (
    np.random.default_rng(0).poisson([[3, 9, 5], [12, 4, 30]] * 30) * np.arange(1.0, 61)[:, None]
    + 1
)
ESTIMATORS = [
    rd.BregmanKMeans(2),
    rd.BregmanKMeans(2, "itakura-saito"),
    rd.KMeans(2),
    rd.InformationTheoreticClustering(2),
    rd.LindeBuzoGray(2),
    rd.SequentialBottleneck(2),
    rd.SequentialBottleneck(2, prior="counts"),
    rd.BregmanMixture(2, divergence="i-divergence", beta=0.1),
    *(rd.BregmanMixture(2, family) for family in ("poisson", "multinomial", "gamma")),
    *(
        rd.BregmanMixture(2, covariance_type=kind)
        for kind in ("common", "spherical", "diag", "tied", "full")
    ),
]
METHODS = ("predict", "predict_proba", "transform", "score", "score_samples", "bic", "aic")
OTHER_VALUES = {
    "covariance_type": ["common", "spherical", "diag", "tied", "full"],
    "family": [None, "gamma", "poisson"],
    "divergence": ["squared", "kl"],
    "prior": ["uniform", "counts"],
    "unit": ["nats"],
}


def answers(model):
    found = [getattr(model, method)(X) for method in METHODS if hasattr(model, method)]
    if hasattr(model, "sample"):
        found += model.set_params(random_state=0).sample(5)  # the one parameter that it reads
    return found


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_parameters_set_after_the_fit_change_no_answer(estimator):
    model = clone(estimator).fit(X)
    before = answers(model)
    for name, value in estimator.get_params().items():
        for other in [*OTHER_VALUES.get(name, []), 3, "nonsense", value]:
            np.testing.assert_equal(answers(model.set_params(**{name: other})), before)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_fit_that_fails_changes_nothing(estimator):
    model = clone(estimator)
    with pytest.raises(ValueError, match="more than n_samples"):
        model.fit(X[:1, :2])
    with pytest.raises(NotFittedError):
        model.predict(X[:, :2])
    before = answers(model.fit(X))
    with pytest.raises(ValueError, match="more than n_samples"):
        model.fit(X[:1, :2])
    np.testing.assert_equal(answers(model), before)


def test_the_code_of_a_mixture_is_that_of_its_fit():
    model = rd.BregmanMixture(2, covariance_type="tied").fit(X)
    before = rd.mixture_to_code(model, X).objective
    assert rd.mixture_to_code(model.set_params(covariance_type="full"), X).objective == before
