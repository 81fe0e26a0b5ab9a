"""The continuous exponential families, and every family by name."""

from dataclasses import dataclass

import numpy as np

from ratedist.geometry import generators
from ratedist.geometry.counts import Binomial, Geometric, Multinomial, Poisson
from ratedist.geometry.family import Family, Observations
from ratedist.geometry.quadratic import HalfSquared
from ratedist.support.arguments import as_choice, as_number, refuse
from ratedist.support.arrays import Floats


@dataclass(frozen=True)
class Gaussian(Family):
    """The normal laws of one variance, in every coordinate.

    Parameters
    ----------
    variance : float, optional
        If left out, ``BregmanMixture`` fits it, and ``npmle`` needs one for each observation.
    """

    variance: float | None = None
    name = "gaussian"
    divergence = HalfSquared()
    known = "variance"

    def __post_init__(self) -> None:
        if self.variance is not None:
            as_number(self.variance, "variance", positive=True)

    @property
    def beta(self) -> float:
        if self.variance is None:
            raise ValueError(
                "this needs the Gaussian's variance: use Gaussian(variance). It can be fitted "
                "only with a fixed number of components, by BregmanMixture"
            )
        return 1 / self.variance

    def observe(self, X: Floats, name: str, known: Floats | None = None) -> Observations:
        if known is None:
            return super().observe(X, name)
        refuse(known <= 0, known, "variance", "a variance must be positive")
        log_base = Gaussian(1.0).observe(X, name).log_base - X.shape[-1] / 2 * np.log(known)
        return Observations(X, 1.0, 1 / known, log_base)

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return rng.normal(means, gamma**-0.5)


@dataclass(frozen=True)
class Gamma(Family):
    """The gamma laws of one ``shape``, by their mean. Shape 1 is the exponential law."""

    shape: float
    name = "gamma"
    divergence = generators.ItakuraSaito()

    def __post_init__(self) -> None:
        as_number(self.shape, "shape", positive=True)

    @property
    def beta(self) -> float:
        return float(self.shape)

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return rng.gamma(gamma, means / gamma)


@dataclass(frozen=True)
class InverseGaussian(Family):
    """The inverse Gaussian laws of one ``shape`` λ, by their mean μ; the variance is μ³/λ."""

    shape: float
    name = "inverse-gaussian"
    divergence = generators.Inverse()

    def __post_init__(self) -> None:
        as_number(self.shape, "shape", positive=True)

    @property
    def beta(self) -> float:
        return self.shape / 2

    def draw(self, means: Floats, gamma: float, rng: np.random.Generator) -> Floats:
        return rng.wald(means, 2 * gamma)


FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "poisson": Poisson(),
    "bernoulli": Binomial(1),
    "multinomial": Multinomial(),
    "exponential": Gamma(1.0),
    "geometric": Geometric(),
}
_NEED_A_NUMBER = {
    "binomial": "Binomial(n)",
    "gamma": "Gamma(shape)",
    "inverse-gaussian": "InverseGaussian(shape)",
}


def family(name_or_object: object) -> Family:
    """The exponential family with this name; a family object is returned as it is.

    Parameters
    ----------
    name_or_object : str or Family
        "gaussian", "poisson", "bernoulli", "multinomial", "exponential" or "geometric".
    """
    if isinstance(name_or_object, Family):
        return name_or_object
    if not isinstance(name_or_object, str):
        raise TypeError(
            f"family must be a name such as 'poisson' or an object such as Binomial(12), "
            f"not {name_or_object!r:.60}"
        )
    if name_or_object in _NEED_A_NUMBER:
        need = _NEED_A_NUMBER[name_or_object]
        raise ValueError(f"the {name_or_object} family needs a number: use {need}")
    return FAMILIES[as_choice(name_or_object, "family", FAMILIES)]
