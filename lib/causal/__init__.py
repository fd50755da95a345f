"""Would changing an action change the outcome, and for whom? Graphs, effects and campaigns."""

from lib.causal._engine.graph_text import parse_graph
from lib.causal._engine.randomness import require_alike
from lib.causal._engine.wording import METHODS, number_format
from lib.causal.campaign_wording import (
    decision_in_words,
    effects_in_words,
    policy_name,
    rule_in_words,
)
from lib.causal.crossfit import CrossFit, cross_fit, deal_folds
from lib.causal.discrete import chance, joint, sample
from lib.causal.estimators import Effects, estimate, mean_outcomes
from lib.causal.graphs import adjustment_set, cut, open_path
from lib.causal.question import Answer, answer
from lib.causal.trial import Trial, read_trial
from lib.causal.uplift import compare_policies, group_effects
