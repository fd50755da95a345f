"""Figures for the causal study."""

from lib.causal.plots.effects import balance, estimates, overlap, sensitivity
from lib.causal.plots.graphs import graphs, question
from lib.causal.plots.lessons import attribution_and_effect, kinds_contacted, surrogate_bias
from lib.causal.plots.uplift import group_effects, policies, qini
