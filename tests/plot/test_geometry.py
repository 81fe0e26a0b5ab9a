import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.testing import assert_allclose

import ratedist as rd


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_tangents_gap_is_the_divergence(ax):
    foot, top = rd.plot.tangent("itakura-saito", 3, 1, ax=ax).lines[2].get_ydata()
    assert_allclose([top, top - foot], [-np.log(3), 2 - np.log(3)])


@pytest.mark.parametrize("name", ["squared", "itakura-saito", "exponential"])
def test_a_ball_is_a_level_set(ax, name):
    boundary = rd.plot.balls(name, [1, 2], 0.2, ax=ax).lines[0].get_xydata()
    assert_allclose(rd.divergence(name)(boundary, [1, 2]), 0.2, rtol=1e-9)


def test_each_cell_holds_the_points_nearest_to_its_centre(ax):
    centres, points = np.split(np.random.default_rng(0).gamma(2, size=(205, 2)), [5])
    nearest = rd.divergence("itakura-saito").pairwise(points, centres).argmin(axis=1)
    cells = rd.plot.voronoi("itakura-saito", centres, points, ax=ax).patches
    assert len(cells) == 5
    for cell in (Path(patch.get_xy()) for patch in cells):
        (owner,) = np.flatnonzero(cell.contains_points(centres))
        assert (cell.contains_points(points) == (nearest == owner)).all()


def test_cells_tile_the_simplex(ax):
    cells = rd.plot.voronoi("kl", np.random.default_rng(0).dirichlet([1, 1, 1], 4), ax=ax).patches
    areas = [abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 for x, y in (c.get_xy().T for c in cells)]
    assert sum(areas[1:]) == pytest.approx(3**0.5 / 4)


def test_points_that_cannot_be_drawn_are_refused(ax):
    with pytest.raises(ValueError, match="needs 2"):
        rd.plot.balls("squared", [1, 2, 3], 1, ax=ax)
