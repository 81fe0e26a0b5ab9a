"""Labels from one matrix product, against the divergence taken pair by pair."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ratedist as rd
from ratedist.core.extent import bounding_box
from ratedist.solvers.hard import nearest


def hard_table(seed, scale, shift):
    """Points with zeros, some at a centre and some all but tied between two."""
    rng = np.random.default_rng(seed)
    centres, points = rng.gamma(2, size=(6, 5)), rng.gamma(2, size=(300, 5))
    points[rng.random(points.shape) < 0.3] = 0
    points[:6], points[[60, -1]] = centres, 0
    points[6:60] = centres[:2].mean(axis=0) + 1e-7 * rng.normal(size=(54, 5))
    return scale * (points + shift), scale * (centres + shift)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["squared", "i-divergence"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e4)])
@pytest.mark.parametrize("copies", [1, 120])  # many points are first scored in single precision
def test_rounding_changes_no_label(form, name, scale, shift, copies):
    divergence, (points, centres) = rd.divergence(name), hard_table(0, scale, shift)
    points = np.tile(points, (copies, 1))
    expected = divergence(points, centres[:, None])
    labels = nearest.Centres(centres, divergence, centres.mean(axis=0)).nearest(form(points))
    assert_array_equal(labels, expected.argmin(axis=0))
    both = nearest.Centres(np.array([centres, centres[::-1]]), divergence, centres.mean(axis=0))
    assert_array_equal(both.nearest(form(points)), [labels, 5 - labels])


@pytest.mark.parametrize("name", ["squared", "i-divergence"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e4)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_distortions_keep_their_digits_at_a_centre_and_far_from_zero(name, scale, shift, form):
    divergence, (points, centres) = rd.divergence(name), hard_table(1, scale, shift)
    expected = divergence(points, centres[:, None])
    for least, wanted in (False, expected), (True, expected.min(axis=0, keepdims=True)):
        found = nearest.distortions_to(centres, form(points), divergence, least=least)
        assert_allclose(found, wanted, rtol=1e-10, atol=0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_box_counts_zeros_only_where_there_are_some(form):
    points = np.random.default_rng(0).poisson([0, 0.1, 30, 30], (999, 4)) * [1.0, 1, 1, -1]
    assert_array_equal(bounding_box(form(points)), [points.min(axis=0), points.max(axis=0)])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_tie_goes_to_the_first_centre(form):
    points = np.random.default_rng(0).poisson(1.5, (999, 3))
    exact = ((points[:, None] - points[:9]) ** 2).sum(axis=2)  # in whole numbers
    centres = nearest.Centres(points[:9] * 1.0, rd.divergence("squared"), points.mean(axis=0))
    assert_array_equal(centres.nearest(form(points * 1.0)), exact.argmin(axis=1))
