"""A morning readout as an analyst would script it: python baseline_readout.py RESULTS.csv OUT_DIR.

Offers are compared within days by a mixture sequential test. It writes a verdict, each offer's
chance of being best, and a figure.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats


def read_out(days, rng, width=0.1):
    shown = days.pivot(index="day", columns="offer", values="impressions")
    won = days.pivot(index="day", columns="offer", values="clicks")
    n, c, offers = shown.to_numpy(), won.to_numpy(), shown.columns
    expected = (n * (c.sum(axis=1) / n.sum(axis=1))[:, None]).sum(axis=0)
    best = (c.sum(axis=0) / expected).argmax()
    weight, pooled = n * n[:, [best]] / (n + n[:, [best]]), (c + c[:, [best]]) / (n + n[:, [best]])
    level = (weight * pooled).sum(axis=0)
    gap = (weight * ((c / n)[:, [best]] - c / n)).sum(axis=0) / level
    error = np.sqrt((weight * pooled * (1 - pooled)).sum(axis=0)) / level
    evidence = (width / error) ** 2
    margin = error * np.sqrt((1 + 1 / evidence) * np.log((1 + evidence) / 0.05**2))
    drawn = rng.beta(1 + c.sum(axis=0), 1 + (n - c).sum(axis=0), (2000, len(offers)))
    table = {"offer": offers, "lift": -gap, "margin": margin, "leader": offers[best]}
    table["decision"] = "winner" if np.delete(gap > margin, best).all() else "continue"
    table["p_best"] = np.bincount(drawn.argmax(axis=1), minlength=len(offers)) / len(drawn)
    table["split_p"] = stats.chisquare(n.sum(axis=0)).pvalue
    return pd.DataFrame(table)


def read_out_all(path):
    rng = np.random.default_rng(0)
    tests = {name: read_out(days, rng) for name, days in pd.read_csv(path).groupby("test")}
    return pd.concat(tests, names=["test", None]).reset_index("test")


if __name__ == "__main__":
    offers, out = read_out_all(sys.argv[1]), Path(sys.argv[2])
    offers.to_csv(out / "readout.csv", index=False)
    first = offers[:30]
    plt.errorbar(first["lift"], first["offer"], xerr=first["margin"], fmt="o")
    plt.savefig(out / "readout.png")
    (out / "readout.html").write_text(f"<img src='readout.png'>{first.to_html()}")
