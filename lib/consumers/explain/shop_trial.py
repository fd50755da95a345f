"""One visit to the simulated shop as a study, to set attributions beside true effects."""

import numpy as np
import pandas as pd

from lib.consumers.data.examples import Examples, examples_at
from lib.consumers.data.log import Log
from lib.consumers.data.shop import ENTRY, ORDER, simulate_shop
from lib.tables.times import DAY

VISIT, DAYS, HORIZON_DAYS = 3, 49, 7


def shop_trial(
    n_consumers: int, seed: int = 0, *, force: str | None = None, forbid: str | None = None
) -> tuple[pd.DataFrame, Examples]:
    """One row per consumer about their fourth visit, and the examples that open their fifth.

    Args:
        n_consumers: The size of the simulated shop.
        seed: Of the simulation.
        force: An action that everyone takes in the fourth visit. The consumers stay the same.
        forbid: An action that nobody takes in it.

    Returns:
        A table and the examples. The columns say which actions the fourth visit held, count the
        `earlier` ones, and give its hidden `intent`. `orders_next` is the example's label: an order
        within a week of the fifth visit's start.
    """
    events = simulate_shop(
        n_consumers, DAYS, seed, force=force, forbid=forbid, visit=VISIT, truth=True
    )
    log, visit = Log.from_events(events, ORDER), events["visit"].to_numpy()
    user, opens = events["user"].cat.codes.to_numpy(np.int64), log.is_one_of(ENTRY)
    fifth = opens & (visit == VISIT + 1)
    examples = examples_at(log, user[fifth], log.time[fifth], HORIZON_DAYS)
    # A visit's last event can shift the log's end, so the cut-off is a fixed day.
    examples = examples[examples.until <= log.time.min() // DAY * DAY + (DAYS - 1) * DAY]

    def count(rows: np.ndarray) -> pd.DataFrame:
        counts = np.zeros((n_consumers, len(log.actions)), int)
        np.add.at(counts, (user[rows], log.action[rows]), 1)
        return pd.DataFrame(counts[examples.user], columns=log.actions).drop(columns=ENTRY)

    intent = events["intent"].to_numpy()[examples.stop - 1]
    table = (count(visit == VISIT) > 0).join(count(visit < VISIT).add_prefix("earlier "))
    return table.assign(intent=intent, orders_next=examples.label), examples
