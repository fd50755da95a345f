import os
import time
import warnings

import numpy as np
import pytest
from distributed import LocalCluster
from sklearn.utils.parallel import Parallel, delayed

from lib import parallel


def draw(seed):
    return np.random.default_rng(seed).random()


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        parallel.use(local.scheduler_address)
        yield local
        parallel.use(None)


def test_results_keep_the_order_of_their_items():
    assert parallel.map(lambda n: time.sleep(n / 100) or n, [5, 0, 3, 1]) == [5, 0, 3, 1]
    assert parallel.map(draw, []) == []


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel.map(lambda n: 1 / n, [1, 0, 2])


def test_a_tasks_own_warning_shows_once_and_emptied_filters_cause_none():
    def fit(number):
        warnings.resetwarnings()  # as another thread's fit does, at the worst moment
        warnings.warn("The fit did not converge.", stacklevel=1)
        return Parallel(1)([delayed(abs)(number)])

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        filters = list(warnings.filters)
        assert parallel.map(fit, [-1, -2, -3]) == [[1], [2], [3]]
        assert warnings.filters == filters
    assert [str(warning.message) for warning in shown] == ["The fit did not converge."]


def test_a_cluster_gives_the_same_results_when_a_worker_is_lost(cluster, tmp_path):
    lost = tmp_path / "lost"

    def total(block):
        if block[0] == 5 and not lost.exists():
            lost.touch()
            os._exit(1)
        return block.sum(), os.getpid()

    blocks = [np.full(50_000, i) for i in range(12)]
    totals, processes = zip(*parallel.map(total, blocks), strict=True)
    assert lost.exists()
    assert list(totals) == [block.sum() for block in blocks]
    assert os.getpid() not in processes
