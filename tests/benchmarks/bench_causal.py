"""Notebooks 11 and 13 beside EconML. As a script, it measures how often their claims hold."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from designs_causal import (
    RESPONSES,
    SHAPES,
    SHOP_COVARIATES,
    campaign,
    confounded,
    equal_effects,
    notebook_13,
)
from harness import Race, command_seconds, notebook_seconds, outside, timed

from lib import causal

FULL_SIZE = bool(os.environ.get("FULL_SIZE"))
COST, MARGIN = 1, 25


def workloads():
    yield from _forests(["shop", *RESPONSES] if FULL_SIZE else ["shop", "smooth", "corner"])
    if path := outside("hillstrom/emails.csv"):
        yield from _whole_runs(path)


def timings():
    for n in (100_000, 1_000_000):
        data, adjust, _ = confounded("skew", n, 3, seed=0)
        yield (
            f"Causal estimates, {n:,} rows",
            timed(partial(causal.estimate, data, "a", "y", adjust))[0],
        )
    for n in (64_000, 640_000):
        yield (
            f"Notebook 13 without figures, {n:,} customers",
            timed(partial(notebook_13, n_customers=n))[0],
        )


def _forests(designs, n=20_000):
    """Both sides learn a policy from one campaign, and it is priced on fresh customers' truth."""
    from baseline_causal import forest

    seconds, shares = [], {}
    for design in designs:
        data, covariates, _ = campaign(design, n, seed=7)
        fresh, _, effect = campaign(design, n, seed=8)
        known, unseen = (pd.get_dummies(d[covariates], dtype=float) for d in (data, fresh))

        def ours(data=data, covariates=covariates, fresh=fresh):
            # The list is made below, so that it is targeted even where that shows no clear gain.
            money = {"cost": COST, "margin": MARGIN}
            run = notebook_13(data=data, covariates=covariates, customers=fresh[:1], **money)
            inputs = fresh[covariates].astype(run.trial.features.dtypes)
            inputs["predicted_outcome_"] = run.buyers.predict(inputs)
            return run.uplift["coupon"].predict(inputs)

        def theirs(tuned, data=data, known=known, unseen=unseen):
            return forest(known, data["group"] == "coupon", data["ordered"], tuned).effect(unseen)

        runs = {"ours": ours, "tuned": partial(theirs, True)}
        runs |= {"default": partial(theirs, False)} if FULL_SIZE or design == "shop" else {}
        results = {name: timed(run) for name, run in runs.items()}
        gain = MARGIN * effect - COST
        seconds.append({name: took for name, (took, _) in results.items()})
        shares[design] = {
            name: gain[MARGIN * predicted > COST].sum() / gain.clip(0).sum()
            for name, (_, predicted) in results.items()
        }
    quality = pd.DataFrame(shares).T
    print(f"Share of the best policy's gain:\n{quality.round(2)}", file=sys.stderr)
    for rival, name in (("default", "as it comes"), ("tuned", "tuned, with our first stage")):
        assert (quality["ours"] - quality[rival]).mean() > -0.01, quality
        took = pd.DataFrame(seconds)[["ours", rival]].dropna().mean()
        yield Race(f"Uplift policy, {n:,} customers", f"EconML causal forest, {name}", *took, 10)


def _whole_runs(path):
    from baseline_causal import COST, COVARIATES, MARGIN

    script = [sys.executable, Path(__file__).with_name("baseline_causal.py")]
    question = {"data": path, "treatment": "segment", "outcome": "visit", "repeats": 1}
    covariates = ", ".join(COVARIATES)
    with tempfile.TemporaryDirectory() as name:
        out, graph = Path(name), f"{covariates} -> segment, visit; segment -> visit"
        ours = notebook_seconds("11", out, graph=graph, **question)
        theirs = command_seconds([*script, "effects", path, out], repeats=1)
        found = pd.read_csv(out / "11_causal_effects/estimates.csv").query(
            "method == 'doubly_robust'"
        )
        assert np.allclose(
            found["effect"], pd.read_csv(out / "estimates.csv")["effect"], atol=0.003
        )
        yield Race(
            "`choicelab run 11` on Hillstrom", "EconML script, doubly robust", ours, theirs, 1
        )

        ours = notebook_seconds(
            "13", out, covariates=covariates, cost=COST, margin=MARGIN, **question
        )
        theirs = command_seconds([*script, "uplift", path, out], repeats=1)
        chosen = pd.read_csv(out / "13_campaign_uplift/policies.csv").query("recommended")
        assert chosen["high"].item() > pd.read_csv(out / "policies.csv")["mean"].iloc[-1]
        yield Race(
            "`choicelab run 13` on Hillstrom", "EconML script, tuned forests", ours, theirs, 1
        )


def coverage(n, width, repeats):
    """Whether each interval holds the truth. Outcome, category and effect take turns."""
    for number, shape in enumerate(SHAPES):
        for i in range(repeats):
            turn = i + number
            kind = {
                "binary": turn % 2 == 0,
                "category": turn % 3 == 0,
                "effect": 0.5 * (turn % 5 == 0),
            }
            data, adjust, truth = confounded(shape, n, width, [n, width, number, i], **kind)
            for models, learner in (("learnt", None), ("textbook", "textbook")):
                found = causal.estimate(data, "a", "y", adjust, learner=learner).estimates
                holds = (found["low"] <= truth) & (truth <= found["high"])
                yield pd.DataFrame({"method": found["method"], "holds": holds}).assign(
                    shape=shape, rows=n, covariates=width, models=models
                )


def report_coverage():
    sizes = [(2000, 3, 15), (2000, 30, 15), (20_000, 10, 4), (100_000, 5, 1)]
    runs = pd.concat(run for size in sizes for run in coverage(*size))
    robust = runs.query("method == 'doubly_robust'")
    print(robust.groupby(["shape", "models"])["holds"].agg(["sum", "size"]).unstack())
    usual = runs.query("method != 'crude'")
    by_size = usual.groupby(["rows", "covariates", "models", "method"])["holds"]
    print(by_size.agg(["sum", "size"]).unstack().to_string())


def report_claims():
    for effect, repeats in ((0.0, 20), (COST / MARGIN, 80), (0.08, 20)):
        shops = (equal_effects(4000, seed, effect) for seed in range(repeats))
        runs = (
            notebook_13(data=s, covariates=SHOP_COVARIATES, cost=COST, margin=MARGIN) for s in shops
        )
        claims = np.sum(
            [(run.targeting_pays, run.effects["differs"].any()) for run in runs], axis=0
        )
        print(
            f"Effect {effect} for all, {repeats} runs: {claims} claim targeting, a differing group"
        )
    for seed in range(10):
        run = notebook_13(seed=seed)
        gain = MARGIN * run.truth["effect"] - COST
        share = gain[run.send["level"] == "coupon"].sum() / gain.clip(0).sum()
        print(f"Default shop, seed {seed}: {share:.1%} of the best policy's gain")


if __name__ == "__main__":
    {"coverage": report_coverage, "claims": report_claims}[sys.argv[1]]()
