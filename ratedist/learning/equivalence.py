"""A mixture is a code, and a code is a mixture: mean log-likelihood = E log b − (R + βD)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ratedist.coding.solution import Solution
from ratedist.coding.spec import check_inputs
from ratedist.core.evaluation import Law
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.family import Family
from ratedist.geometry.quadratic import Mahalanobis
from ratedist.geometry.tilted import Tilted
from ratedist.learning.mixture import BregmanMixture
from ratedist.learning.npmle import MixingLaw
from ratedist.learning.observations import posteriors
from ratedist.sources.points import Source
from ratedist.support.arguments import refuse
from ratedist.support.arrays import Floats
from ratedist.support.labels import columns_of, require_same_order


def components(mixture: BregmanMixture | MixingLaw) -> tuple[Family, Floats, Floats]:
    """The family, the weights and the (k, d) means of either kind of fitted mixture."""
    if isinstance(mixture, BregmanMixture):
        check_is_fitted(mixture)
        family = mixture.family_
        if mixture.covariance_type_ == "tied":
            precision = np.linalg.inv(mixture.covariances_)
            family = Tilted(Mahalanobis((precision + precision.T) / 2), 0.5)
        return family, mixture.weights_, mixture.means_
    if not isinstance(mixture, MixingLaw):
        raise TypeError(
            f"mixture must be a BregmanMixture or the result of npmle, not {type(mixture).__name__}"
        )
    law: MixingLaw = mixture
    return law.family, law.weights, law.code.atoms


def has_own_slopes(mixture: BregmanMixture | MixingLaw) -> bool:
    """Whether the fit was given an exposure, trials or a variance for each observation."""
    return (mixture.known if isinstance(mixture, MixingLaw) else mixture.known_) is not None


def as_data(data: Any, mixture: BregmanMixture | MixingLaw) -> Source:
    """Observations with the mixture's columns, given as a Source or as a table."""
    d = components(mixture)[2].shape[1]
    source = data if isinstance(data, Source) else Source(data)
    if source.dimension != d:
        raise ValueError(f"data has {source.dimension} columns, but the mixture's means have {d}")
    is_law = isinstance(mixture, MixingLaw)
    fitted = columns_of(mixture.source) if is_law else getattr(mixture, "_columns", None)
    require_same_order(fit=fitted, data=columns_of(data))
    return source


def mixture_to_code(
    mixture: BregmanMixture | MixingLaw, data: Source | ArrayLike, *, unit: str = "bits"
) -> Solution:
    """The lossy code that a fitted mixture makes of ``data``.

    Its reproduction points are the means, and its channel is the posterior. Its gap, times the
    number of observations, bounds what more components could add to the log-likelihood. A fit
    with a tied covariance Σ is a code under ``Mahalanobis(inv(Σ))`` at β = 1/2.

    Examples
    --------
    >>> counts = [[0], [1], [2], [19], [20], [21]]
    >>> round(mixture_to_code(BregmanMixture(2, "poisson").fit(counts), counts).rate, 3)
    1.0
    """
    family, weights, means = components(mixture)
    source = as_data(data, mixture)
    if isinstance(mixture, BregmanMixture) and mixture.covariance_type_ not in ("common", "tied"):
        raise ValueError(
            f"with covariance_type={mixture.covariance_type_!r} each component has its own "
            "divergence, so there is no code: fit 'tied' or 'common'"
        )
    if has_own_slopes(mixture):
        raise ValueError(
            f"with {family.known}= each observation has its own slope, so there is no single code; "
            "give one value for all to the family instead, as in rd.Gaussian(2) or rd.Binomial(12)"
        )
    seen = family.observe(source.rows, "data")
    beta = seen.beta
    if seen.scales is not None:
        reason = "a code has one slope, so every row must have the same positive total"
        differs = (seen.scales != seen.scales[0]) | (seen.scales == 0)
        refuse(differs, seen.scales, "the total of data", reason)
        beta *= float(seen.scales[0])
    logs = posteriors(lambda _, logs: logs, seen, family.divergence, weights, means)
    impossible = np.isneginf(logs) & (source.weights > 0)
    refuse(impossible, logs, "the log-likelihood of data", "no component can give this row")
    points = Source(seen.points.reshape(source.points.shape), source.weights, names=source.names)
    spec = check_inputs(points, family.divergence, unit=unit)
    return Solution(spec, spec.problem.certify(Law(weights, means), beta))


def code_to_mixture(solution: Solution) -> BregmanMixture:
    """The fitted mixture whose means and weights are a solution's reproduction law.

    Its family is the one that goes with the solution's divergence at the solution's slope.

    Examples
    --------
    >>> import ratedist as rd
    >>> code_to_mixture(rd.solve(rd.Source([0, 10]), "squared", beta=1)).predict([[9]]).tolist()
    [1]
    """
    if not isinstance(solution, Solution):
        raise TypeError(f"solution must be a Solution, not {type(solution).__name__}")
    divergence, code = solution.measure, solution.code
    if not isinstance(divergence, Divergence):
        raise ValueError("only a solution under a Bregman divergence is a mixture")
    solution.spec.require_plain("code_to_mixture")
    if not 0 < code.beta < math.inf:
        raise ValueError(
            f"at beta = {code.beta:g} the components have no density: use 0 < beta < inf"
        )
    mixture = BregmanMixture.from_code(code, divergence)
    if code.atoms.shape[1] > 1:
        mixture._columns = columns_of(solution.source)
    return mixture
