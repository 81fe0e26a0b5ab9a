import threading

import joblib
import pytest

from ratedist.support.parallel import parallel_map


@pytest.mark.parametrize(("n_jobs", "is_here"), [(None, False), (1, True), (2, False)])
def test_work_follows_joblibs_configuration_and_keeps_its_order(n_jobs, is_here):
    with joblib.parallel_config(backend="threading", n_jobs=2):
        results = parallel_map(lambda x: (x, threading.get_ident()), range(9), n_jobs)
    assert [x for x, _ in results] == list(range(9))
    assert all((thread == threading.get_ident()) == is_here for _, thread in results)


def test_n_jobs_must_be_whole():
    with pytest.raises(TypeError, match="n_jobs"):
        parallel_map(abs, [1], 1.5)
