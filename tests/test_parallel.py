import os
import time

import numpy as np
import pytest
from distributed import LocalCluster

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
