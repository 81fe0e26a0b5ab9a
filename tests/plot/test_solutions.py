import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ratedist as rd


def test_mixture_is_the_familys_density():
    solution = rd.solve(rd.Source([1, 1.2, 6, 7]), "itakura-saito", beta=5)
    x, height = solution.plot().lines[0].get_data()
    spacing = 1  # the median; it turns a density into the stems' probabilities
    expected = stats.gamma(5, scale=solution.reproduction / 5).pdf(x[:, None]) @ solution.marginal
    np.testing.assert_allclose(height[x > 0], spacing * expected[x > 0], rtol=1e-9)
    assert np.isnan(height[x <= 0]).all()


@pytest.mark.parametrize("outlier", [0, 1e9])
def test_histogram_is_a_density(outlier):
    samples = np.r_[np.random.default_rng(0).normal(size=500), outlier]
    x, y = rd.solve(rd.Source(samples), "squared", beta=0).plot().patches[0].get_xy().T
    assert np.trapezoid(y, x) == pytest.approx(1)


def test_atoms_in_the_plane_keep_the_column_names():
    frame = pd.DataFrame({"cost in $ or $": [0, 0, 10, 10], "size": [0, 1, 0, 1]})
    ax = rd.solve(rd.Source(frame), "squared", beta=1).plot()
    atoms = sorted(ax.collections[-1].get_offsets().tolist())
    np.testing.assert_allclose(atoms, [[0, 0.5], [10, 0.5]], atol=1e-8)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"cost in \$ or \$", "size")


def test_bounds_close_on_the_optimum():
    solution = rd.solve([1, 3], "hamming", beta=2, method="blahut-arimoto", unit="nats")
    upper, lower = (line.get_ydata() for line in rd.plot.convergence(solution).lines)
    optimum = stats.entropy([1, 3]) - np.log1p(np.exp(-2))
    assert lower.max() - 1e-12 <= optimum <= upper.min() + 1e-12
    gaps = rd.plot.convergence(solution, gap=True).lines[0].get_ydata()
    assert gaps[-1] <= 1e-9 < gaps[0]


def test_convergence_says_which_method_keeps_a_history():
    with pytest.raises(ValueError, match="method='blahut-arimoto'"):
        rd.plot.convergence(rd.solve([1, 3], "hamming", beta=2))


@pytest.mark.parametrize(
    ("law", "label"), [(stats.norm(), "stand-in atoms"), (stats.uniform(0, 3), "atoms")]
)
def test_a_continuum_is_not_shown_as_a_finite_alphabet(law, label):
    assert label in rd.solve(law, "squared", beta=2).plot().get_legend_handles_labels()[1]
