"""Tsiakmaki et al.'s method as the paper writes it: one network at a time, on padded tables."""

import copy

import numpy as np
import pandas as pd
import torch
from torch import nn

from studpred.models.transfer.paper import Course
from studpred.models.transfer.training import BATCH_SIZE


def build_common_representation(first, second):
    """Lines 12 to 35 of Algorithm 1. Each table's columns are (type, k)."""
    tables, padded = (first, second), ([], [])
    for kind in sorted({kind for table in tables for kind, _ in table.columns}):
        features = [[table[name].to_numpy() for name in table.columns if name[0] == kind] for table in tables]
        for k in range(max(map(len, features))):
            for table, own, columns in zip(tables, features, padded, strict=True):
                columns.append(own[k] if k < len(own) else np.zeros(len(table)))
    return [np.column_stack(columns).astype(np.float32) for columns in padded]


def build_network(input_count):
    """Section 4.3, started as Keras starts it. The sigmoid is in the loss, as it is there."""
    network = nn.Sequential(
        nn.Linear(input_count, 12), nn.ReLU(), nn.Linear(12, 8), nn.ReLU(), nn.Linear(8, 1)
    )
    for layer in network[::2]:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return network


def build_optimiser(network):
    return torch.optim.Adam(network.parameters(), lr=0.001, eps=1e-7)


def compute_loss(network, inputs, targets):
    return nn.functional.binary_cross_entropy_with_logits(network(inputs)[:, 0], targets)


def train(network, optimiser, inputs, targets, batches):
    inputs, targets = torch.tensor(inputs), torch.tensor(targets, dtype=torch.float32)
    for batch in batches:
        optimiser.zero_grad()
        compute_loss(network, inputs[batch], targets[batch]).backward()
        optimiser.step()


def compute_logits(network, inputs):
    with torch.no_grad():
        return network(torch.tensor(inputs))[:, 0].numpy()


class TorchLearner:
    def __init__(self, input_count):
        self.network = build_network(input_count)
        self.optimiser = build_optimiser(self.network)

    def copy_weights(self):
        learner = copy.copy(self)
        learner.network = copy.deepcopy(self.network)
        learner.optimiser = build_optimiser(learner.network)
        return learner

    def fit(self, inputs, targets, epochs):
        batches = (batch for _ in range(epochs) for batch in torch.randperm(len(inputs)).split(BATCH_SIZE))
        train(self.network, self.optimiser, inputs, targets, batches)

    def predict(self, inputs):
        return compute_logits(self.network, inputs) > 0


def train_source(source, target, learner, epochs):
    """Lines 1 to 3. Returns the network and the target's padded inputs."""
    source_inputs, inputs = build_common_representation(source.features, target.features)
    pretrained = learner(inputs.shape[1])
    pretrained.fit(source_inputs, source.targets, epochs)
    return pretrained, inputs


def run_fold(pretrained, inputs, targets, is_held_out, ladder):
    """Lines 4 to 9 for one fold: the accuracy at each rung, and then the baseline's."""
    tuned, scratch, accuracies = pretrained.copy_weights(), type(pretrained)(inputs.shape[1]), []
    for model, epochs in [*((tuned, more) for more in np.diff(ladder, prepend=0)), (scratch, ladder[-1])]:
        model.fit(inputs[~is_held_out], targets[~is_held_out], epochs)
        accuracies.append(np.mean(model.predict(inputs[is_held_out]) == targets[is_held_out]))
    return accuracies


# The paper's Tables 1 and 2.
STUDENTS = (282, 180, 129, 158, 117)
FEATURES = {
    "forum": (1, 1, 1, 1, 1),
    "page": (7, 6, 2, 2, 0),
    "resource": (17, 15, 4, 12, 10),
    "folder": (2, 0, 17, 12, 0),
    "url": (0, 0, 1, 1, 0),
    "assignment": (8, 9, 8, 8, 9),
    "mark": (3, 9, 8, 8, 9),
    **dict.fromkeys(["total views", "total activity", "gender"], (1, 1, 1, 1, 1)),
}


def invent_courses(scale=1):
    """Five courses of the paper's shapes, with `scale` times its students. Those who view more pass more."""
    random, courses = np.random.default_rng(0), []
    for number, students in enumerate(STUDENTS):
        columns = [(kind, k) for kind in sorted(FEATURES) for k in range(FEATURES[kind][number])]
        effort = random.normal(size=(students * scale, 1))
        views = random.poisson(np.exp(0.5 + 0.6 * effort), (len(effort), len(columns))).astype(np.float32)
        is_passed = effort[:, 0] + random.normal(0, 0.7, len(effort)) > 0
        table = pd.DataFrame(views, columns=pd.MultiIndex.from_tuples(columns))
        courses.append(Course(table, is_passed.astype(int)))
    return courses
