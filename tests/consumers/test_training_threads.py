from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lib import consumers


def test_networks_trained_on_threads_of_one_process_match_those_trained_alone():
    examples = consumers.visit_examples(consumers.load_log(n_consumers=150))

    def predictions(task):
        return consumers.make_model(*task).fit(examples).predict_proba(examples)

    tasks = [("best_rnn", 0), ("best_rnn", 1), ("session_rnn", 0), ("session_rnn", 1)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(predictions, tasks))
    np.testing.assert_array_equal(together, list(map(predictions, tasks)))
