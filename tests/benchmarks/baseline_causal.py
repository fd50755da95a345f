"""The same analyses in EconML. As a script: `baseline_causal.py effects|uplift FILE OUT_FOLDER`."""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from econml.dml import CausalForestDML
from econml.dr import LinearDRLearner
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold

COVARIATES = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]
LEVELS = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]
COST, MARGIN = 0.1, 2.0
TREES = {"learning_rate": 0.2, "max_iter": 30, "max_depth": 4, "max_bins": 64, "random_state": 0}


def forest(features, treated, y, tuned):
    """A causal forest as it comes, or given our quick first stage and leaves that suit noise."""
    settings = {"model_y": HistGradientBoostingRegressor(**TREES)}
    settings |= {"model_t": DummyClassifier(), "min_samples_leaf": 50}
    model = CausalForestDML(discrete_treatment=True, random_state=0, **(settings if tuned else {}))
    with warnings.catch_warnings(action="ignore"):
        return model.fit(y, treated, X=features)


def read(path):
    data = pd.read_csv(path)
    features = pd.get_dummies(data[COVARIATES], dtype=float).to_numpy()
    return features, data["segment"].map(LEVELS.index).to_numpy(), data["visit"].to_numpy()


def effects(path, out):
    """Notebook 11's estimate, from cross-fitted boosted trees."""
    features, level, y = read(path)
    model = LinearDRLearner(
        model_propensity=HistGradientBoostingClassifier(random_state=0),
        model_regression=HistGradientBoostingRegressor(random_state=0),
        cv=3,
        random_state=0,
    ).fit(y, level, W=features)
    rows = [(model.ate(T1=t), *model.ate_interval(T1=t)) for t in (1, 2)]
    table = pd.DataFrame(np.reshape(rows, (2, 3)), LEVELS[1:], ["effect", "low", "high"])
    table.to_csv(out / "estimates.csv", index_label="level")
    plt.errorbar(table["effect"], table.index, xerr=table["high"] - table["effect"], fmt="o")
    plt.savefig(out / "estimates.png")


def uplift(path, out):
    """Notebook 13's list: forests in three folds, their held-out profit, and a Qini curve."""
    features, level, y = read(path)
    effect = np.zeros((len(y), 2))
    for train, test in KFold(3, shuffle=True, random_state=0).split(y):
        model = forest(features[train], level[train], y[train], tuned=True)
        effect[test] = model.const_marginal_effect(features[test])
    choice = np.column_stack([0 * y, MARGIN * effect - COST]).argmax(axis=1)
    scores = 3 * (level[:, None] == np.arange(3)) * (y - y.mean())[:, None]
    gains = MARGIN * (scores - scores[:, :1]) - COST * np.array([0, 1, 1])
    earned = pd.DataFrame(gains, columns=LEVELS).assign(targeted=gains[np.arange(len(y)), choice])
    earned.agg(["mean", "sem"]).T.to_csv(out / "policies.csv", index_label="policy")
    pd.Series(np.array(LEVELS)[choice], name="level").to_csv(out / "send.csv")
    for t in (1, 2):
        plt.plot(gains[np.argsort(-effect[:, t - 1]), t].cumsum())
    plt.savefig(out / "qini.png")


if __name__ == "__main__":
    {"effects": effects, "uplift": uplift}[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
