import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ratedist as rd
from ratedist.bottlenecks.table import as_table
from tests.bottlenecks.tables import CAITHNESS, information


@pytest.mark.parametrize(
    "form", [np.array, np.float32, sparse.coo_array, sparse.csr_matrix, pd.DataFrame, list]
)
def test_every_form_gives_the_same_table(form):
    table = rd.JointTable(form(CAITHNESS))
    assert table.probabilities == pytest.approx(CAITHNESS / 5387)
    assert table.information == pytest.approx(information(CAITHNESS))
    assert table.total == 5387


def test_labels_of_a_frame_are_kept():
    table = rd.JointTable(pd.DataFrame(np.eye(2), index=["a", "b"], columns=["u", "v"]))
    assert (table.row_labels, table.column_labels) == (("a", "b"), ("u", "v"))


def test_samples_are_counted_by_category():
    table = as_table(None, (["b", "a", "b", "b"], np.array([7, 7, 2, 7])))
    assert (table.row_labels, table.column_labels) == (("a", "b"), (2, 7))
    assert (table.probabilities * table.total).tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("joint", "samples", "message"),
    [
        ([[1, -1]], None, r"joint\[0, 1\] is -1"),
        ([[1, np.nan]], None, r"joint\[0, 1\] is NaN"),
        ([[0, 0]], None, "all zero"),
        ([1, 2], None, "samples="),
        (sparse.eye_array(10**5), None, "limit"),
        (None, None, "exactly one"),
        (None, ([1, 2], [1]), "paired"),
        (None, ([], []), "non-empty"),
        (None, ([1, 2], ["a", None]), r"y\[1\] is missing"),
        (None, (np.arange(10**4), np.arange(10**4)), "bin continuous"),
    ],
)
def test_bad_input(joint, samples, message):
    with pytest.raises(ValueError, match=message):
        as_table(joint, samples)
