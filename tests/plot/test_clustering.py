import matplotlib.pyplot as plt
import numpy as np
import pytest

import ratedist as rd

X = np.array([[0.0, 1, 5], [2, 1, 5], [10, 7, 5], [12, 9, 5]])
MEANS = np.array([[1.0, 1, 5], [11, 8, 5]])


@pytest.fixture
def draw():
    def draw(d, *weights, **options):
        model = rd.BregmanKMeans(2, init=MEANS[:, :d]).fit(X[:, :d])
        return rd.plot.clusters(model, X[:, :d], *weights, **options)

    yield draw
    plt.close("all")


def test_one_column_gives_each_clusters_share(draw):
    ax = draw(1, [1, 2, 3, 4], names=["$x$"])
    steps = [patch.get_data() for patch in ax.patches]
    assert [(step.values - step.baseline).sum() for step in steps] == pytest.approx([0.3, 0.7])
    assert ax.get_xlabel() == r"\$x\$"


def test_two_columns_give_the_points_and_centres(draw):
    ax = draw(2)
    assert np.array_equal(ax.collections[1].get_offsets(), X[2:, :2])
    assert ax.lines[0].get_xydata() == pytest.approx(MEANS[:, :2])


def test_more_columns_give_the_centres_profiles(draw):
    assert np.array([line.get_ydata() for line in draw(3).lines]) == pytest.approx(MEANS)
    with pytest.raises(ValueError, match="names has length 1"):
        draw(3, names=["a"])
