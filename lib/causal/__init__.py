"""Would changing an action change the outcome? Graphs, adjustment and effect estimates."""

from lib.causal.answers import Answer
from lib.causal.discrete import adjusted_difference, chance, joint, sample
from lib.causal.estimators import Effects, estimate
from lib.causal.graph_text import parse_graph
from lib.causal.graphs import adjustment_set, cut, open_path
from lib.causal.question import answer
