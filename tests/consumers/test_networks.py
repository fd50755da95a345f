"""The networks' shortcuts against the plain computations they stand for."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

from lib import consumers
from lib.consumers import Log, plots
from lib.consumers._engine.recurrence import Layout, Recurrence
from lib.consumers.training import reproducible, train_network
from tests.notebook_code import definitions


@pytest.fixture(scope="module")
def split():
    log = consumers.load_log(n_consumers=700)
    return consumers.time_splits(consumers.visit_examples(log))[0]


@pytest.fixture(scope="module")
def event_rnn(split):
    return consumers.make_model("event_rnn").fit(split.train)


def test_the_recurrence_and_its_gradient():
    torch.manual_seed(0)
    inputs = np.random.default_rng(0).random((7, 2, 3))
    starts, reads, position = np.array([0, 4, 4, 7]), np.array([0, 3, 4, 6]), [2, 2, 4, 0, 0, 3]
    source, output = np.array([0, 1, 1]), np.array([0, 1, 1])
    layout = Layout(inputs, starts, reads, np.array(position), source, output)
    gates = [torch.rand(n, 3, dtype=torch.double, requires_grad=True) for n in (7, 7, 6)]
    keep, write, query = (gate.detach().numpy()[..., None] for gate in gates)
    expected = np.zeros((6, 2, 3))
    for read, history in enumerate([0, 0, 0, 1, 2, 2]):
        state = np.zeros((3, 3))
        for step in starts[history] + np.arange(position[read]):
            state = keep[step] * state + write[step] * inputs[step, source]
        np.add.at(expected[read], output, query[read] * state)
    np.testing.assert_allclose(Recurrence.apply(*gates, layout).detach(), expected)
    assert torch.autograd.gradcheck(lambda *gates: Recurrence.apply(*gates, layout), gates)


def test_the_event_rnn_is_a_plain_lstm_over_the_last_200_events(event_rnn):
    events = consumers.simulate_shop(5, days=400)
    log, vocabulary, network = (
        Log.from_events(events, "order"),
        event_rnn.vocabulary,
        event_rnn.trained_network(),
    )
    examples = consumers.visit_examples(log)[::9]
    assert (examples.stop - examples.first).max() > 250
    seconds = events.groupby("user")["time"].diff().dt.total_seconds().fillna(30 * 86_400)
    actions = pd.get_dummies(events["action"]).reindex(columns=[*vocabulary.actions, "other"])
    steps = np.column_stack([actions.fillna(0), np.log1p(seconds) / 5]).astype(np.float32)
    context = np.column_stack(
        [vocabulary.context(examples), np.log1p(examples.pause / 1e6) / 5 - 2]
    )
    for i, found in enumerate(event_rnn.predict_proba(examples)):
        history = steps[examples.first[i] : examples.stop[i]][-200:]
        last = network.lstm(torch.tensor(history))[0][-1]
        expected = network.logistic(torch.cat([last, torch.tensor(context[i]).float()])).sigmoid()
        assert found == pytest.approx(expected.item(), abs=1e-5)


@pytest.mark.parametrize("name", ["event_rnn", "session_rnn"])
def test_a_trace_ends_at_the_prediction(name, split):
    model = consumers.make_model(name).fit(split.train.sample(500))
    examples = split.test[np.unique(split.test.user, return_index=True)[1][:30]]
    traces = consumers.follow(model, examples).groupby("example")
    found = traces["probability"].last()
    np.testing.assert_allclose(np.sort(found), np.sort(model.predict_proba(examples)), atol=1e-5)
    np.testing.assert_allclose(
        traces["change"].sum(), found - traces["probability"].first(), atol=1e-5
    )
    assert sorted(traces["events"].sum()) == sorted(examples.stop - examples.first)


def test_average_steps_follow_the_simulated_truth(event_rnn, split):
    traces = consumers.follow(event_rnn, split.test)
    steps = definitions("07").average_steps(traces)
    change = steps["change"]
    assert change["size_guide"] > 0 > change["read_blog"]
    assert abs(change["change_theme"]) < change["size_guide"] / 3
    assert plots.history(traces.query("example == 0").tail(30), "event_rnn", "Steps").png()


def test_training_recovers_a_logistic_model_and_keeps_its_best_epoch(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"NTASKS": "4", "JOB_NAME": "job", "PROCID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    with reproducible(0):
        x = torch.randn(6000, 2)
        y = torch.rand(6000, 1) < torch.sigmoid(x @ torch.tensor([[1.0], [-2.0]]))
        network = torch.nn.Linear(2, 1)
    batches = list(zip(x.split(200), y.split(200), strict=True))
    curve = train_network(network, batches[1:], batches[:1], learning_rate=0.1)
    np.testing.assert_allclose(network.weight.detach(), [[1, -2]], atol=0.3)
    nll = torch.nn.functional.binary_cross_entropy_with_logits(network(x[:200]), y[:200].float())
    assert nll.item() == pytest.approx(min(curve), abs=1e-5)
    assert len(curve) == np.argmin(curve) + 4
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_an_interrupt_stays_an_interrupt():
    def interrupted(network, batch):
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train_network(torch.nn.Linear(1, 1), [(torch.ones(1),)], [], loss=interrupted)
    assert signal.getsignal(signal.SIGINT) is before


def test_networks_trained_on_threads_of_one_process_match_those_trained_alone(split):
    examples = split.train.sample(300)

    def predictions(task):
        return consumers.make_model(*task).fit(examples).predict_proba(examples)

    tasks = [("best_rnn", 0), ("session_rnn", 0), ("session_rnn", 1)]
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(predictions, tasks))
    np.testing.assert_array_equal(together, list(map(predictions, tasks)))
