import joblib
import pytest

from lib import consumers
from tests import notebook_code


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_log_of_nine_consumers_has_no_average_steps_and_still_ends_in_findings():
    events = consumers.simulate_shop(9, days=500)
    with joblib.parallel_config(backend="sequential"):
        run = notebook_code.run("07", figures=True, events=events, n_splits=1, n_seeds=1)
    assert run.drawn.empty
    assert "No action has the ten consumers" in run.said
    assert "logistic regression" in run.said and "average step is highest" not in run.said
