"""One face for the several kinds of distribution in ``scipy.stats``."""

import math
import sys
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ratedist.sources.laws import describe_law, parameters_of, rebuild_law
from ratedist.sources.panels import Panels, cover
from ratedist.support.arrays import Floats

_LEVELS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


class Distribution(ABC):
    """A source given by its law. ``law`` is the SciPy object."""

    law: Any
    dimension = 1
    is_discrete = False

    @abstractmethod
    def density(self, x: ArrayLike) -> Floats:
        """The density at ``x``, or the probability if the law is discrete."""

    @abstractmethod
    def quantile(self, u: ArrayLike) -> Floats:
        """The inverse distribution function; of each coordinate, if there are several."""

    @abstractmethod
    def entropy(self) -> float:
        """In nats: differential, or Shannon's if the law is discrete."""

    def describe(self) -> dict[str, Any] | None:
        """Plain data for `rebuild_distribution`, or None if the law is defined by code."""
        return describe_law(self.law)

    def __repr__(self) -> str:
        if not hasattr(self.law, "dist"):
            return " ".join(str(self.law).split())
        name = self.law.dist.name.replace("Distribution", type(self.law.dist).__name__)
        values = ", ".join(f"{key}={value}" for key, value in parameters_of(self.law).items())
        return f"{name}({values})"


class Univariate(Distribution):
    """A law on the line with a density."""

    def __init__(self, law: Any) -> None:
        self.law = law
        ends = np.asarray(law.support(), dtype=float)
        if ends.size != 2:
            raise ValueError(
                f"source has array parameters, so it is {ends.size // 2} distributions: give "
                "each parameter one value"
            )
        if np.isnan(ends).any():
            raise ValueError(f"source {self!r} has invalid parameters: its support is NaN")
        if getattr(getattr(law, "dist", None), "name", None) == "vonmises":
            ends = _one_turn(law)
        self.support = float(ends.flat[0]), float(ends.flat[1])

    def density(self, x: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            values = np.asarray(self.law.pdf(x), dtype=float)
        return np.where(np.isfinite(values), values, 0.0)

    def quantile(self, u: ArrayLike) -> Floats:
        return _quantile(self.law, u)

    def entropy(self) -> float:
        return self.panels.entropy()

    @cached_property
    def panels(self) -> Panels:
        """A quadrature of the whole law, good for any function that is smooth on its panels."""
        panels = self._cover()
        total = panels.weights.sum()
        if not abs(total - 1) < 1e-6:
            raise ValueError(
                f"source {self!r} has total probability {total:.9g} where its density can be "
                "resolved, not 1: check its definition, or pass rd.Source(samples)"
            )
        return panels.scaled(1 / total)

    def _cover(self) -> Panels:
        return cover(self.density, self.support, _landmarks(self.law), lattice=False)


class Discrete(Univariate):
    """A law on the integers, possibly shifted."""

    is_discrete = True

    def __init__(self, law: Any) -> None:
        super().__init__(law)
        # SciPy gives probability 0 wherever x − loc is not exactly whole, so loc is kept apart.
        self.shift, self.unshifted = 0.0, law
        if hasattr(law, "dist"):
            shapes = parameters_of(law)
            self.shift = shapes.pop("loc", 0.0)
            self.unshifted = law.dist(**shapes)

    def density(self, x: ArrayLike) -> Floats:
        k = np.asarray(x) - self.shift
        return np.where(np.abs(k - np.rint(k)) < 1e-9, self._pmf(np.rint(k)), 0.0)

    def _pmf(self, k: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = np.asarray(self.unshifted.pmf(k), dtype=float)
        return np.where(np.isfinite(values), values, 0.0)

    def _interpolated(self, x: Floats) -> Floats:
        """The pmf, continued between the integers by parabolas, for sums over very many."""
        k = np.rint(x - self.shift)
        u, values = x - self.shift - k, self._pmf(k)
        between = np.abs(u) > 1e-6
        if between.any():
            k, u, middle = k[between], u[between], values[between]
            below, above = self._pmf(k - 1), self._pmf(k + 1)
            bent = middle + u * (above - below) / 2 + u * u * (above - 2 * middle + below) / 2
            values[between] = np.maximum(bent, 0.0)
        return values

    def _cover(self) -> Panels:
        middle = self.quantile([0.5])
        if np.isnan(middle).any():  # as SciPy's is for a Poisson law with a mean of 10¹²
            raise ValueError(
                f"SciPy cannot find the median of source {self!r}: pass rd.Source(points, weights)"
            )
        return cover(self._interpolated, self.support, middle, lattice=True)


class Tabulated(Univariate):
    """``rv_discrete(values=...)``: any finite set of points."""

    is_discrete = True

    def density(self, x: ArrayLike) -> Floats:
        points = self._points()
        index = np.minimum(np.searchsorted(points, x), len(points) - 1)
        return np.where(points[index] == x, self.law.dist.pk[index], 0.0)

    def _points(self) -> Floats:
        return np.asarray(self.law.dist.xk + parameters_of(self.law).get("loc", 0), dtype=float)

    def _cover(self) -> Panels:
        points = self._points()
        return Panels.build(self.density, points, np.ones_like(points), lattice=True)


class MultivariateNormal(Distribution):
    """``scipy.stats.multivariate_normal``, in two or more dimensions."""

    def __init__(self, law: Any) -> None:
        self.law = law
        self.mean = np.array(law.mean, dtype=float)
        self.covariance = np.array(law.cov, dtype=float)
        self.dimension = len(self.mean)

    def density(self, x: ArrayLike) -> Floats:
        return np.asarray(self.law.pdf(x))

    def quantile(self, u: ArrayLike) -> Floats:
        standard = normal(0.0, 1.0).quantile(u)[..., None]
        quantiles: Floats = self.mean + standard * np.sqrt(np.diag(self.covariance))
        return quantiles

    def entropy(self) -> float:
        if self.law.cov_object.rank < self.dimension:
            return -math.inf
        return float(self.law.entropy())

    def __repr__(self) -> str:
        return f"multivariate_normal({self.dimension}-D)"


def normal(mean: float, variance: float) -> Univariate:
    """The normal law."""
    from scipy import stats

    return Univariate(stats.norm(mean, math.sqrt(variance)))


def as_distribution(source: Any) -> Distribution | None:
    """Wrap a distribution of ``scipy.stats``; None for anything that is not one."""
    if isinstance(source, Distribution):
        return source
    stats = sys.modules.get("scipy.stats")
    if stats is None:  # then no distribution exists, and loading it would take long
        return None
    if isinstance(source, stats.rv_continuous | stats.rv_discrete):
        if source.numargs:
            raise TypeError(
                f"source is the whole family {source.name}: give its parameters, as in "
                f"scipy.stats.{source.name}({source.shapes})"
            )
        source = source()
    family = getattr(source, "dist", None)
    if isinstance(family, stats.rv_discrete):
        return Tabulated(source) if hasattr(family, "xk") else Discrete(source)
    # SciPy does not export the base classes of its new-style and multivariate distributions.
    kinds = {kind.__name__ for kind in type(source).__mro__}
    if "DiscreteDistribution" in kinds:
        return Discrete(source)
    if isinstance(family, stats.rv_continuous) or kinds & {"ContinuousDistribution", "Mixture"}:
        return Univariate(source)
    if "multivariate_normal_frozen" in kinds:
        several = MultivariateNormal(source)
        return several if source.dim > 1 else normal(several.mean[0], several.covariance[0, 0])
    if kinds & {"multi_rv_frozen", "multi_rv_generic"}:
        raise TypeError(
            f"source is a {type(source).__name__}, but among multivariate distributions only a "
            "frozen multivariate_normal is integrated: pass rd.Source(distribution.rvs(n))"
        )
    return None


def rebuild_distribution(description: dict[str, Any]) -> Distribution:
    """The inverse of `Distribution.describe`."""
    distribution = as_distribution(rebuild_law(description))
    assert distribution is not None
    return distribution


def _quantile(law: Any, u: ArrayLike) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray((law.ppf if hasattr(law, "ppf") else law.icdf)(u), dtype=float)


def _one_turn(law: Any) -> Floats:
    """SciPy repeats von Mises's density along the whole line."""
    values = parameters_of(law)
    turn: Floats = values.get("loc", 0) + values.get("scale", 1) * np.array([-math.pi, math.pi])
    return turn


def _landmarks(law: Any) -> Floats:
    """Points that show where the mass lies, and where the density may jump."""
    if hasattr(law, "components"):
        return np.concatenate([[*_landmarks(part), *part.support()] for part in law.components])
    bins = getattr(getattr(law, "dist", None), "_hbins", None)  # rv_histogram has no public name
    if bins is None:
        return _quantile(law, _LEVELS)
    values = parameters_of(law)
    return np.asarray(values.get("loc", 0) + values.get("scale", 1) * bins, dtype=float)
