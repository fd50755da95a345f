"""Figures for the causal study."""

from lib.causal.plots.effects import (
    balance,
    estimates,
    overlap,
    sensitivity,
)
from lib.causal.plots.graphs import graphs, question
from lib.causal.plots.uplift import group_effects, per_offer
