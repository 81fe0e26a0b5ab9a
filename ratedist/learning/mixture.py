"""Mixtures of one exponential family, as a scikit-learn estimator."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from ratedist.certificate.code import Code
from ratedist.core.assignment import log_sum, quiet_log, soft_assign
from ratedist.geometry import families, registry
from ratedist.geometry.counts import Binomial, Counts
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.families import Gaussian
from ratedist.geometry.family import Family, Observations
from ratedist.geometry.remainders import times
from ratedist.geometry.tilted import Tilted
from ratedist.learning.estimator import (
    all_or_nothing,
    checked_data,
    checked_size,
    checked_weights,
    generator,
    require_finite,
    warn,
)
from ratedist.learning.models import gaussian_rows, has_free_shape, model_of, total_weight
from ratedist.learning.observations import Kept, informative, joined, observe, posteriors
from ratedist.solvers.hard.nearest import Centres
from ratedist.solvers.mixture.covariances import MATRIX_TYPES, log_joint
from ratedist.solvers.mixture.em import Fit, descend
from ratedist.solvers.mixture.gaussians import Gaussians
from ratedist.solvers.mixture.model import Bregman, Model, least_distortion
from ratedist.solvers.mixture.search import fit_mixture
from ratedist.support.arguments import (
    as_choice,
    as_count,
    as_number,
    as_points,
    limit_size,
    normalised,
    require_counts,
)
from ratedist.support.arrays import Floats, Integers
from ratedist.support.labels import columns_of, require_same_order
from ratedist.support.threads import short_buffers

STARTS = ("k-means++", "anneal")


class BregmanMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """Maximise Σᵢ wᵢ·log Σⱼ qⱼ·p(xᵢ | μⱼ), where p(x | μ) = exp(−β·d(x, μ))·b(x).

    Every method that takes ``X`` also takes what is known of each row, as `npmle` does:
    ``exposure=`` with "poisson", ``trials=`` with "binomial" or ``variance=`` with "gaussian".
    Where columns are independent, NaN in ``X`` is a missing cell, and is marginalised.

    Parameters
    ----------
    n_components : int
    family : str or Family, optional
        "gaussian" (the default), "poisson", "bernoulli", "multinomial", "exponential", "geometric"
        or an object such as ``Binomial(12)``. "gamma", "inverse-gaussian" and "negative-binomial"
        fit one shape for all components.
    covariance_type : {"common", "spherical", "diag", "tied", "full"}
        For "gaussian": one variance for all components and columns, or as in scikit-learn.
    smoothing : float
        For a family of counts: a pseudo-count, added to each count of each component.
    divergence : str or Divergence, optional
        In place of a family.
    beta : float, optional
        The slope that goes with ``divergence``; 1 by default.
    init : {"k-means++", "anneal"} or array of shape (n_components, n_features)
        Deterministic annealing and an array of means are run once.
    n_init : int, optional
        The number of random starts, which race. By default 48 on small data, falling to 3.
    max_iter : int
        EM steps, for the start that is kept.
    tol : float, optional
        Stop when the mean log-likelihood keeps rising by less than this. By default 1e-12,
        easing to 1e-7 on large data, and to 1e-5 with large covariance matrices too.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        Processes for the starts, which go in batches of up to 64. The result is the same.

    Attributes
    ----------
    weights_ : array of shape (n_components,)
    means_ : array of shape (n_components, n_features)
        For the binomial and the multinomial, probabilities; with an exposure, rates.
    covariances_ : float or array
        For "gaussian", in scikit-learn's shapes; for "common", the one variance.
    covariance_type_ : str
        As it was in ``fit``.
    variance_ : float
        For a Gaussian family with one variance.
    family_ : Family
        With a fitted shape, or the common variance, filled in.
    known_ : {"exposure", "trials", "variance"} or None
        What the fit was given for each row, and so needs for new rows.
    collapsed_ : array of bool, of shape (n_components,)
        Which components shrank to the floor on their spread.
    log_likelihood_ : float
        In nats, summed over the observations, constants included.
    history_ : array
        The mean log-likelihood along the way, less any penalty for ``smoothing``; it never falls.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> fit = BregmanMixture(2, "poisson").fit([[0], [1], [2], [19], [20], [21]])
    >>> fit.means_.round(3).tolist(), fit.predict([[3], [15]]).tolist()
    ([[1.0], [20.0]], [0, 1])
    """

    family_: Family
    known_: str | None
    _typical_scale = 1.0  # the mean exposure, trials or total, or one over the mean variance
    _back_off = 0.0
    _fitted_shape = False

    def __init__(
        self,
        n_components: int = 1,
        family: str | Family | None = None,
        *,
        covariance_type: str = "common",
        smoothing: float = 0.0,
        divergence: str | Divergence | None = None,
        beta: float | None = None,
        init: str | ArrayLike = "k-means++",
        n_init: int | None = None,
        max_iter: int = 20_000,
        tol: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.covariance_type = covariance_type
        self.smoothing = smoothing
        self.divergence = divergence
        self.beta = beta
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_code(cls, code: Code, divergence: Divergence) -> Self:
        """The fitted mixture whose components are a code's atoms; see `code_to_mixture`."""
        used = code.marginal > 0
        self = cls(int(used.sum()), divergence=divergence, beta=code.beta)
        self.family_ = Tilted(divergence, code.beta)
        self.weights_, self.means_ = code.marginal[used], code.atoms[used]
        self.n_features_in_ = code.atoms.shape[1]
        self.n_iter_, self.converged_ = code.n_iter, code.converged
        self.known_, self.collapsed_ = None, np.zeros(self.n_components, bool)
        self.covariance_type_, self._draws = "common", generator(None)
        return self

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        variance: ArrayLike | None = None,
    ) -> Self:
        """Fit to the rows of ``X``; counts may be sparse. A weight acts as repeated rows do."""
        options: dict[str, Any] = {"exposure": exposure, "trials": trials, "variance": variance}
        X = checked_data(
            self, X, reset=True, allow_nan=True, sample_weight=sample_weight, **options
        )
        weights = checked_weights(sample_weight, X.shape[0])
        family, known = families.with_known(self._family(), X.shape[0], **options)
        k = checked_size(self.n_components, "n_components", X.shape[0])
        model, seen, share = model_of(
            X,
            weights,
            family,
            known,
            k=k,
            covariance_type=self.covariance_type,
            smoothing=self.smoothing,
        )
        best = self._best_fit(model, k)
        self._keep_components(family, model, best)
        self.n_iter_, self.converged_ = best.n_steps, best.converged
        self.known_, self._draws = None if known is None else family.known, generator(None)

        shares, count = normalised(weights), total_weight(weights)
        scale = 1.0 if seen.scales is None else float(shares @ seen.scales)
        self._typical_scale = scale
        if known is not None and variance is not None:
            finite = known < np.inf
            self._typical_scale = 1 / float(np.average(known[finite], weights=shares[finite]))
        self._back_off = 1 / (1 + max(count * scale, float(np.count_nonzero(weights))))
        self.history_ = shares @ seen.log_base - share * np.array(best.objectives)
        mean = self.history_[-1]
        if self.smoothing:
            mean = shares @ self._log_densities(seen)
        self.log_likelihood_ = float(mean) * count
        if trouble := self._trouble():
            warn(trouble)
        return self

    def fit_predict(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None, **known: Any
    ) -> Integers:
        """Fit, and give the likeliest component of each row."""
        return self.fit(X, sample_weight=sample_weight, **known).predict(X, **known)

    def predict(self, X: Any, **known: Any) -> Integers:
        """The likeliest component of each row."""
        seen = self._observed(X, known)
        if hasattr(self, "covariances_"):
            (weights, means), points = self._law(), seen.points
            if self.covariance_type_ == "common" and not np.isnan(np.vdot(points, points)):
                penalties = -self.variance_ * quiet_log(weights)
                centres = Centres(means, Gaussian.divergence, weights @ means, penalties)
                return centres.nearest(points).astype(np.intp)
            return np.concatenate([_likeliest(logits) for logits in self._log_joint(seen)])
        return np.asarray(self._posteriors(seen, lambda shares, _: _likeliest(shares)))

    def predict_proba(self, X: Any, **known: Any) -> Floats:
        """P(component | row), of shape (n_samples, n_components)."""
        seen = self._observed(X, known)
        shape = len(seen.log_base), len(self.weights_)
        limit_size(shape, "the result", "pass X a block of rows at a time")
        return self._posteriors(seen, lambda shares, _: shares).T

    def score_samples(self, X: Any, **known: Any) -> Floats:
        """The log-likelihood of each row, in nats.

        A row that every component rules out, such as one with an unseen word, is scored as if the
        training data had held one more observation, spread evenly. So the score is finite.
        """
        return self._log_densities(self._observed(X, known))

    def score(
        self,
        X: Any,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        variance: ArrayLike | None = None,
    ) -> float:
        """The mean log-likelihood, in nats."""
        known = {"exposure": exposure, "trials": trials, "variance": variance}
        return self._mean_log_density(*self._weighted(X, sample_weight, known))

    def bic(self, X: Any, sample_weight: ArrayLike | None = None, **known: Any) -> float:
        """The Bayesian information criterion, with weights as counts: lower is better."""
        deviance, n = self._deviance("BIC", *self._weighted(X, sample_weight, known))
        return deviance + self._n_parameters() * math.log(n)

    def aic(self, X: Any, sample_weight: ArrayLike | None = None, **known: Any) -> float:
        """Akaike's information criterion, with weights as counts: lower is better."""
        deviance, _ = self._deviance("AIC", *self._weighted(X, sample_weight, known))
        return deviance + 2 * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Random rows, and the component of each. Only a whole ``random_state`` repeats them.

        Rows have the training data's mean total, exposure, trials or variance.
        """
        check_is_fitted(self)
        rng = self._draws if self.random_state is None else generator(self.random_state)
        count, (k, d) = as_count(n_samples, "n_samples"), self.means_.shape
        limit_size((count, d), "the sample", "draw fewer n_samples at a time")
        labels = rng.choice(k, count, p=self.weights_)
        if not hasattr(self, "covariances_"):
            slope = self._typical_scale * (1.0 if self.known_ else self.family_.beta)
            if self.family_.name in ("binomial", "multinomial"):
                slope = max(round(slope), 1)
            return self.family_.draw(self.means_[labels], slope, rng), labels
        noise = rng.standard_normal((count, d))
        for j, spread in enumerate(self._spreads()):
            own = noise[labels == j]
            noise[labels == j] = (
                own @ np.linalg.cholesky(spread).T if spread.ndim == 2 else own * np.sqrt(spread)
            )
        return self.means_[labels] + noise, labels

    @property
    def variance_(self) -> float:
        """The variance of a Gaussian family that has one for all components and columns."""
        if not isinstance(self.family_, Gaussian) or self.family_.variance is None:
            raise AttributeError("only a Gaussian mixture with one common variance has variance_")
        return float(getattr(self, "covariances_", self.family_.variance))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        named = families.FAMILIES.get(self.family) if isinstance(self.family, str) else self.family
        tags.input_tags.sparse = isinstance(named, Counts) or self.family == "binomial"
        joint = self.covariance_type in MATRIX_TYPES or getattr(named, "is_vector", False)
        tags.input_tags.allow_nan = not joint
        return tags

    def _family(self) -> str | Family:
        if self.divergence is None:
            if self.beta is not None:
                raise ValueError("beta goes with divergence=; a family sets its own slope")
            return "gaussian" if self.family is None else self.family
        if self.family is not None:
            raise ValueError("give family or divergence, not both")
        beta = 1.0 if self.beta is None else as_number(self.beta, "beta", positive=True)
        return Tilted(registry.divergence(self.divergence), beta)

    def _best_fit(self, model: Model, k: int) -> Fit:
        spreads = k * (len(model.limits[0]) - model.dimension)  # each costs time, and fits noise
        coarsest = np.clip(5e-10 * spreads, 1e-7, 1e-5)
        tol = float(np.clip(1e-12 * (len(model.weights) * k / 1e4) ** 6, 1e-12, coarsest))
        tol = tol if self.tol is None else as_number(self.tol, "tol")
        n_init = None if self.n_init is None else as_count(self.n_init, "n_init")
        limit_size((n_init or 1,), "the list of starts", "lower n_init", 10**5)
        max_iter = as_count(self.max_iter, "max_iter")
        if not isinstance(self.init, str):
            atoms = model.atoms_at(self._given_means(model, k)[None])[0]
            return descend(model, [Fit(np.full(k, 1 / k), atoms, [])], tol, max_iter)[0]
        anneal = as_choice(self.init, "init", STARTS) == "anneal"
        return fit_mixture(
            model,
            k,
            tol=tol,
            max_steps=max_iter,
            n_starts=0 if anneal else n_init,
            rng=generator(self.random_state),
            anneal=anneal,
            n_jobs=self.n_jobs,
        )

    def _given_means(self, model: Model, k: int) -> Floats:
        require_same_order(X=self._columns, init=columns_of(self.init))
        means, d = as_points(self.init, "init"), model.dimension
        if means.shape != (k, d):
            raise ValueError(
                f"init has shape {means.shape}, but {k} means of {d} columns are needed"
            )
        if isinstance(model, Bregman):
            model.data.divergence.check(means, "init")
            if not np.isfinite(least_distortion(model.data, means)):
                raise ValueError(
                    "some rows of X are impossible under all of init: move it off the edge"
                )
        return means

    def _keep_components(self, family: Family, model: Model, fit: Fit) -> None:
        d, kind = model.dimension, self.covariance_type
        order = np.lexsort(fit.atoms.T[d - 1 :: -1]) if isinstance(self.init, str) else slice(None)
        atoms = fit.atoms[order]
        self.family_, self.weights_, self.means_ = family, fit.marginal[order], atoms[:, :d].copy()
        self.collapsed_ = np.array(model.collapsed(atoms[None])[0])
        self.covariance_type_, self._fitted_shape = kind, has_free_shape(family)
        self.__dict__.pop("covariances_", None)
        if isinstance(model, Gaussians):
            spreads = model.covariances(atoms)
            spreads = spreads[:, 0] if kind in ("common", "spherical") else spreads
            self.covariances_: Any = spreads[0] if model.shared else spreads
            self.family_ = Gaussian(float(spreads[0])) if kind == "common" else family
        elif has_free_shape(family):
            self.family_ = replace(family, shape=math.exp(atoms[0, d]))
        if isinstance(family, Counts) and not self.smoothing:
            # EM nears an edge such as 0 without end, and how near it came should not sway a score.
            for edge in (0.0, 1.0) if isinstance(family, Binomial) else (0.0,):
                self.means_[abs(self.means_ - edge) < 1e-13 * abs(model.data.mean - edge)] = edge
            if family.is_vector:
                self.means_ /= self.means_.sum(axis=1, keepdims=True)

    def _spreads(self) -> Floats:
        """``covariances_`` with an entry for each component: of shape (k, 1), (k, d), (k, d, d)."""
        spreads, kind = np.asarray(self.covariances_, dtype=np.float64), self.covariance_type_
        if kind in ("common", "tied"):
            spreads = np.repeat(spreads[None], len(self.weights_), axis=0)
        return spreads[:, None] if spreads.ndim == 1 else spreads

    def _trouble(self) -> str | None:
        if self.collapsed_.any() and self.covariance_type_ == "common":
            return (
                "the variance fell to zero, as X has no more distinct rows than n_components, or "
                "varies too little for its distance from 0: ask for fewer, or give the family "
                "its variance or shape"
            )
        if self.collapsed_.any():
            return (
                f"components {np.flatnonzero(self.collapsed_).tolist()} collapsed: their rows do "
                "not vary in some direction, so the variance there is a floor and the likelihood "
                "means little. Ask for fewer components or a simpler covariance_type"
            )
        if not self.converged_:
            return (
                f"the likelihood still rose after max_iter={self.max_iter}: raise max_iter or tol"
            )
        return None

    def _observed(self, X: Any, options: dict[str, Any], **per_row: Any) -> Observations:
        for name in options.keys() - {"exposure", "trials", "variance"}:
            raise TypeError(f"unexpected keyword {name}=: it may be exposure, trials or variance")
        X = checked_data(self, X, reset=False, check_values=False, **options, **per_row)
        if hasattr(self, "covariances_"):
            if any(values is not None for values in options.values()):
                raise ValueError("this mixture fitted its own variance, and takes nothing per row")
            return gaussian_rows(X, self.covariance_type_)
        require_finite(X, allow_nan=True)
        known = families.with_known(self.family_, X.shape[0], **options)[1]
        if self.known_ and known is None:
            raise ValueError(f"the mixture was fitted with {self.known_}=, so give that here too")
        return observe(self.family_, X, known)

    @short_buffers()
    def _posteriors(self, seen: Observations, keep: Callable[[Floats, Floats], Kept]) -> Kept:
        if hasattr(self, "covariances_"):
            parts = (keep(*soft_assign(logits)) for logits in self._log_joint(seen))
            return joined(parts, len(seen.log_base))
        return posteriors(keep, seen, self.family_.divergence, *self._law(), self._back_off)

    @short_buffers()
    def _log_densities(self, seen: Observations) -> Floats:
        if hasattr(self, "covariances_"):
            return np.concatenate([log_sum(logits) for logits in self._log_joint(seen)])
        return self._posteriors(seen, lambda _, logs: logs)

    def _log_joint(self, seen: Observations) -> Iterator[Floats]:
        return log_joint(seen.points, self.covariance_type_, *self._law(), self._spreads())

    def _law(self) -> tuple[Floats, Floats]:
        return np.asarray(self.weights_, dtype=float), np.asarray(self.means_, dtype=float)

    def _weighted(
        self, X: Any, sample_weight: ArrayLike | None, known: dict[str, Any]
    ) -> tuple[Observations, Floats]:
        seen = self._observed(X, known, sample_weight=sample_weight)
        return seen, checked_weights(sample_weight, len(seen.log_base))

    def _mean_log_density(self, seen: Observations, weights: Floats) -> float:
        logs = self._log_densities(seen)
        with np.errstate(invalid="ignore"):  # an impossible row may have no weight
            return float(times(normalised(weights), logs).sum())

    def _deviance(self, criterion: str, seen: Observations, weights: Floats) -> tuple[float, float]:
        """−2 × the log-likelihood, and the count of the rows that have any exposure or trials."""
        require_counts(weights, criterion)
        deviance = -2 * total_weight(weights) * self._mean_log_density(seen, weights)
        return deviance, total_weight(weights[informative(seen, weights)])

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        free = d - len(self.family_.divergence.domain.simplices(d))
        spreads = np.size(getattr(self, "covariances_", []))
        if self.covariance_type_ in MATRIX_TYPES:
            spreads = spreads // d * (d + 1) // 2
        return int(k * free + k - 1 + spreads + self._fitted_shape)


def _likeliest(values: Floats) -> Integers:
    """``values.argmax(axis=0)``, which NumPy would find a column at a time."""
    ranks = np.arange(len(values), dtype=np.min_scalar_type(len(values)))[::-1, None]
    first = ((values == values.max(axis=0)) * ranks).max(axis=0)
    return np.asarray(len(values) - 1 - first, dtype=np.intp)
