import numpy as np
import pytest

import ratedist as rd

SOURCE = rd.Source([0, 1, 10], weights=[1, 1, 2])


def test_each_quantiser_is_a_point():
    found = [rd.quantise(SOURCE, "squared", k) for k in (2, 3)]
    ax = rd.plot.quantisers(found)
    rd.plot.quantisers(found[1], ax=ax, fixed_rate=True)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.125, 1], [0, 1.5]])
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0, np.log2(3)]])


def test_units_cannot_be_mixed():
    with pytest.raises(ValueError, match="same unit"):
        rd.plot.quantisers([rd.quantise(SOURCE, "squared", 2, unit=u) for u in ("bits", "nats")])
