"""Figures for the causal study."""

from lib.causal.plots.effects import (
    attribution_and_effect,
    balance,
    estimates,
    overlap,
    sensitivity,
    surrogate_bias,
)
from lib.causal.plots.graphs import graphs, question
from lib.causal.plots.uplift import group_effects, kinds_contacted, policies, qini
