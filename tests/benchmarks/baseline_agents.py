"""Sugarscape as a Mesa 3 user would write it, and scikit-learn's MLP on every row."""

import mesa
import numpy as np
import pandas as pd
from mesa.discrete_space import CellAgent, OrthogonalVonNeumannGrid
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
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
        action = self.decide(sugar + crowd)
        staying = sugar[0] / (1 + model.competition * (crowd[0] - 1))
        self.gathered = staying
        if action:
            self.gathered = sugar[action] / (1 + model.competition * crowd[action])
            self.cell = options[action]
        if model.policy is None:
            result = 1 + (self.gathered > staying) - (self.gathered < staying)
            model.experience.append((*sugar, *crowd, action, result))

    def decide(self, senses):
        policy = self.model.policy
        if policy is None:
            return self.random.randrange(5)
        rows = np.hstack([np.tile(np.clip(senses, *policy.limits), (5, 1)), ACTIONS])
        chances = policy.classifier.predict_proba(rows)
        ratings = chances[:, 2] - chances[:, 0]
        best = np.flatnonzero(ratings >= ratings.max() - self.model.tie_margin)
        return self.random.choice(best.tolist())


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
        self.experience, self.scores = [], []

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


def features(experience, senses):
    return np.hstack(
        [experience[list(senses)], ACTIONS[experience["action"].cat.codes]], dtype="f4"
    )


def train(experience, senses):
    model = make_pipeline(StandardScaler(), MLPClassifier((32, 32), random_state=0))
    model.fit(features(experience, senses), experience["result"].cat.codes)
    return lambda table: model.predict(features(table, senses))


def train_by_epoch(experience, senses):
    """Yield a predictor after each pass over all rows, so the caller can stop at good enough."""
    scaler, network = StandardScaler(), MLPClassifier((32, 32), random_state=0)
    rows = scaler.fit_transform(features(experience, senses))
    results = experience["result"].cat.codes.to_numpy()
    while True:
        network.partial_fit(rows, results, classes=[0, 1, 2])
        yield lambda table: network.predict(scaler.transform(features(table, senses)))
