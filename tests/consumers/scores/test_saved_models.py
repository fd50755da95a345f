"""Models saved by any release must score as they did then. Never regenerate these files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import scores
from lib.consumers.scores.saving import FORMAT_VERSION

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", consumers.MODELS)
def test_a_saved_model_gives_the_scores_it_gave_when_saved(version, name):
    log = consumers.load_log(SAVED / "events.csv", attributes=["member"])
    expected = pd.read_csv(SAVED / f"v{version}" / "scores.csv", index_col="user")[name]
    scored = scores.load(SAVED / f"v{version}" / f"{name}.npz").scorer.score(log).set_index("user")
    np.testing.assert_allclose(scored.loc[expected.index, "probability"], expected, rtol=1e-4)
