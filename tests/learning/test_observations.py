import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ratedist.geometry.counts import Binomial, Geometric, Multinomial, Poisson
from ratedist.learning import observations


@pytest.mark.parametrize("family", [Poisson(), Geometric(), Binomial(7), Multinomial()], ids=repr)
def test_sparse_counts_are_read_as_dense_ones_are(family, monkeypatch):
    monkeypatch.setattr(observations, "_BLOCK", 64)
    counts = np.random.default_rng(0).poisson(0.3, (50, 12)) * 1.0
    counts[3] = 0
    dense, stored = (observations.observe(family, X) for X in (counts, sparse.csr_array(counts)))
    filled = counts.any(axis=1)
    assert_allclose(stored.log_base, dense.log_base, atol=1e-13)
    assert_allclose(stored.points.toarray()[filled], dense.points[filled])


def test_a_bad_sparse_count_is_named_by_its_own_column():
    counts = sparse.csr_array(([1.0, 0.5], ([0, 7], [2, 9])), (10, 12))
    with pytest.raises(ValueError, match=r"X\[7\]\[9\] is 0.5"):
        observations.observe(Poisson(), counts)
