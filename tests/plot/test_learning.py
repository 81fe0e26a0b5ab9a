import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import ratedist as rd
from tests.learning.test_mixture import DAYS, NOTICES, blobs


def test_the_curve_over_the_histogram_is_the_mixtures_law():
    source = rd.Source(NOTICES[:, 0], DAYS)
    law = rd.npmle(source, "poisson")
    ax = rd.plot.mixture(law, source, ax=Figure().add_subplot())
    assert_allclose(ax.lines[-1].get_ydata(), stats.poisson.pmf(NOTICES, law.atoms) @ law.weights)
    assert_allclose([bar.get_height() for bar in ax.patches], DAYS / DAYS.sum())


def test_two_columns_show_the_means():
    fit = rd.BregmanMixture(3, n_init=1).fit(blobs())
    ax = rd.plot.mixture(fit, blobs(), ax=Figure().add_subplot())
    assert_allclose(ax.collections[1].get_offsets(), fit.means_)


def test_the_fit_lies_on_or_above_the_curve():
    X = blobs(60, k=2, d=1)
    figure = rd.plot.equivalence(rd.BregmanMixture(2, n_init=1).fit(X), X)
    plt.close(figure)
    curve, point = figure.axes[1].lines[0].get_xydata(), figure.axes[1].lines[-1].get_xydata()[0]
    curve = curve[curve[:, 0].argsort()]
    assert point[1] == pytest.approx(np.interp(point[0], *curve.T) + 0.05, abs=0.06)
