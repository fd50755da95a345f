"""Sugarscape as a competent Mesa 3 user would write it, with scikit-learn's MLP.

It has our two tricks: each state's best actions are remembered, and repeated rows are merged.
As a script, it runs the three phases on the map in a .npy file.
"""

import sys
from types import SimpleNamespace

import mesa
import numpy as np
import pandas as pd
from mesa.discrete_space import CellAgent, OrthogonalVonNeumannGrid
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

MOVES = [(0, 1), (0, -1), (1, 0), (-1, 0)]
ACTIONS = np.eye(5)


class Forager(CellAgent):
    def __init__(self, model, cell):
        super().__init__(model)
        self.cell = cell
        self.gathered = 0.0

    def step(self):
        model = self.model
        options = model.options[self.cell]
        crowd = [len(cell.agents) for cell in options]
        sugar = model.sugar_around[self.cell]
        action = self.decide((*sugar, *crowd))
        staying = sugar[0] / (1 + model.competition * (crowd[0] - 1))
        self.gathered = staying
        if action:
            self.gathered = sugar[action] / (1 + model.competition * crowd[action])
            self.cell = options[action]
        if model.policy is None:
            result = 1 + (self.gathered > staying) - (self.gathered < staying)
            model.experience.append((*sugar, *crowd, action, result))

    def decide(self, senses):
        model = self.model
        if model.policy is None:
            return self.random.randrange(5)
        if senses not in model.best:
            rows = np.hstack([np.tile(np.clip(senses, *model.policy.limits), (5, 1)), ACTIONS])
            chances = model.policy.classifier.predict_proba(rows)
            ratings = chances[:, 2] - chances[:, 0]
            model.best[senses] = np.flatnonzero(
                ratings >= ratings.max() - model.tie_margin
            ).tolist()
        return self.random.choice(model.best[senses])


class MesaSugarscape(mesa.Model):
    def __init__(self, world, policy=None, seed=0):
        super().__init__(rng=seed)
        self.competition, self.tie_margin, self.policy = world.competition, world.tie_margin, policy
        sugar = world.sugar
        grid = OrthogonalVonNeumannGrid(sugar.shape, torus=True, random=self.random)
        self.options = {c: [c, *(c.connections[move] for move in MOVES)] for c in grid.all_cells}
        self.sugar_around = {
            cell: [float(sugar[option.coordinate]) for option in options]
            for cell, options in self.options.items()
        }
        cells = self.random.choices(grid.all_cells.cells, k=world.n_agents)
        Forager.create_agents(self, world.n_agents, cells)
        self.experience, self.scores, self.best = [], [], {}

    def step(self):
        self.agents.shuffle_do("step")
        if self.policy is not None:
            self.scores.append(self.agents.agg("gathered", np.mean))


def explore(world, steps, seed):
    model = MesaSugarscape(world, seed=seed)
    for _ in range(steps):
        model.step()
    return pd.DataFrame(model.experience, columns=[*world.senses, "action", "result"])


def apply(world, policy, steps, seed):
    model = MesaSugarscape(world, policy, seed)
    for _ in range(steps):
        model.step()
    return np.mean(model.scores[-(steps // 3) :])


def features(table, senses):
    return np.hstack([table[list(senses)], ACTIONS[table["action"]]], dtype="f4")


def merged(experience, senses):
    """Distinct rows, their results, and weights by the square root of their count."""
    distinct = experience.groupby([*senses, "action", "result"], sort=False).size()
    table, weights = distinct.index.to_frame(index=False), np.sqrt(distinct.to_numpy())
    return features(table, senses), table["result"].to_numpy(), weights / weights.mean()


def train_by_epoch(experience, senses):
    """Yield a classifier after each pass, so that the caller can stop at good enough."""
    rows, results, weights = merged(experience, senses)
    scaler = StandardScaler().fit(rows)
    network = MLPClassifier((32, 32), learning_rate_init=0.005, random_state=0)
    scaled = scaler.transform(rows)
    while True:
        network.partial_fit(scaled, results, sample_weight=weights, classes=[0, 1, 2])
        yield lambda inputs: network.predict_proba(scaler.transform(inputs))


def train(experience, senses):
    rows, results, weights = merged(experience, senses)
    scaler = StandardScaler().fit(rows)
    network = MLPClassifier((32, 32), learning_rate_init=0.005, random_state=0)
    network.fit(scaler.transform(rows), results, sample_weight=weights)
    network.coefs_[0] /= scaler.scale_[:, None]  # so that no scaler is called for each new state
    network.intercepts_[0] -= scaler.mean_ @ network.coefs_[0]
    inputs = rows[:, : len(senses)]
    return SimpleNamespace(classifier=network, limits=(inputs.min(axis=0), inputs.max(axis=0)))


if __name__ == "__main__":
    settings = {"n_agents": 200, "competition": 1.0, "tie_margin": 0.1}
    world = SimpleNamespace(sugar=np.load(sys.argv[1]), senses=list("abcdefghij"), **settings)
    assert apply(world, train(explore(world, 5000, 0), world.senses), 200, 0) > 20
