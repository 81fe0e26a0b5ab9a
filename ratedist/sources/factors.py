"""A multivariate normal as independent coordinates, each with a divergence of its own."""

from typing import NamedTuple

import numpy as np

from ratedist.geometry.distortion import Distortion
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.quadratic import Squared
from ratedist.sources.distribution import MultivariateNormal, normal
from ratedist.sources.line import Line
from ratedist.support.arrays import Floats


class Factors(NamedTuple):
    """The source is ``origin`` + Σ Xⱼ·``axes[j]``, and its distortion is the sum of the lines'."""

    lines: list[Line]
    origin: Floats
    axes: Floats


def factors_of(source: MultivariateNormal, measure: Distortion) -> Factors:
    """Raise a ValueError unless the coordinates can be made independent."""
    d, variances = source.dimension, np.diag(source.covariance)
    if isinstance(measure, Divergence):
        measure.check(source.mean, "the mean of source")
        form = measure.quadratic_form(d)
        if form is not None:
            return _principal_axes(source, form)
        parts = [part for j in range(d) if (part := measure.coordinate(j)) is not None]
        if len(parts) == np.count_nonzero(source.covariance) == np.count_nonzero(variances) == d:
            laws = map(normal, source.mean, variances)
            return Factors(list(map(Line, laws, parts)), np.zeros(d), np.eye(d))
    raise ValueError(
        f"a multivariate normal is integrated under a quadratic distortion, or under a sum of "
        f"Bregman divergences if its covariance is diagonal; for {measure.name!r} pass "
        "rd.Source(distribution.rvs(n))"
    )


def _principal_axes(source: MultivariateNormal, form: Floats) -> Factors:
    root = np.linalg.cholesky(form)
    variances, vectors = np.linalg.eigh(root.T @ source.covariance @ root)
    if not variances[-1] > 0:
        raise ValueError("source has zero covariance: pass rd.Source([mean]) for a single point")
    kept = slice(len(variances) - source.law.cov_object.rank, None)
    variances = np.maximum(variances[kept], 1e-17 * variances[-1])
    rounded = [float(f"{variance:.13g}") for variance in variances]
    lines = {variance: Line(normal(0.0, variance), Squared()) for variance in rounded}
    axes = np.linalg.solve(root.T, vectors[:, kept]).T
    return Factors([lines[variance] for variance in rounded], source.mean, axes)
