"""The network as the paper uses it: on its own, with inputs scaled to [0, 1] and targets to [-1, 1]."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from studpred.features.dapamt import TASKS
from studpred.features.examples import Examples
from studpred.models.dapamt import inputs
from studpred.models.dapamt.batches import Batches
from studpred.models.dapamt.network import Batch, Dapamt
from studpred.models.dapamt.training import BATCH_SIZE, Schedule, run, train
from studpred.settings import Settings

MAX_EPOCHS = 100
PATIENCE = 10
VALIDATION_SHARE = 0.1
# Which tasks read each course statistic: v_1 lacks the failure rate, and book loans have no v.
CONTEXT_MASK = np.array([[1] * 7 + [0], [0] * 8, [1] * 8])


class PaperTrial:
    """One split, laid out once for any number of networks. Every scale comes from the training rows."""

    def __init__(self, examples: Examples, targets: pd.DataFrame, settings: Settings) -> None:
        """`targets` has the training rows. The other rows of `examples` are the test."""
        rows = examples.rows
        is_training = rows.index.isin(targets.index)
        self.training_rows, self.test_rows = np.flatnonzero(is_training), np.flatnonzero(~is_training)
        self.test_index, self.tasks = rows.index[~is_training], list(targets)
        targets = targets.reindex(index=rows.index, columns=TASKS)
        self.low, self.high = span = inputs.find_range(targets)
        self.targets = 2 * (targets.to_numpy() - self.low) / (self.high - self.low) - 1

        courses = rows[inputs.COURSE_STATISTICS].astype(float)
        known = courses[is_training]
        courses = (courses.fillna(known.mean()) - known.min()) / (known.max() - known.min())
        context = courses.clip(0, 1).fillna(0).to_numpy()[:, None] * CONTEXT_MASK
        profile = inputs.encode_profile(rows, inputs.list_categories(rows[is_training], settings))
        batches = Batches(examples, inputs.list_streams(rows[is_training]), profile, context, span)
        self.design, whole = batches.describe(), batches.build(np.arange(len(rows)))
        highest = whole.days[self.training_rows.tolist()].amax((0, 1)).clamp(min=1)
        self.whole = whole._replace(days=whole.days / highest)

    def select(self, rows: np.ndarray) -> Batch:
        return Batch(*(part[rows] for part in self.whole))

    def fit(
        self, seed: int, *, is_history_alone: bool = False, **changes: Any
    ) -> tuple[Dapamt, pd.DataFrame]:
        """A network with these changes to its `Layout`, and its test predictions in the tasks' own units."""
        design = replace(self.design, **changes)
        if is_history_alone:
            design = replace(
                design, profile_width=0, context_width=0, streams=(), unit_count=1, has_interaction=False
            )

        def select(rows: np.ndarray) -> Batch:
            batch = self.select(rows)
            return batch._replace(
                profile=batch.profile[:, : design.profile_width],
                context=batch.context[..., : design.context_width],
            )

        shuffled = np.random.default_rng(seed).permutation(self.training_rows)
        validation_rows, rows = np.split(shuffled, [int(len(shuffled) * VALIDATION_SHARE)])
        schedule = Schedule(-(-len(rows) // BATCH_SIZE), MAX_EPOCHS, PATIENCE)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            network = Dapamt(design)
            train(network, select, self.targets, rows, validation_rows, schedule, seed)
        outputs = self.low + (run([network], select, self.test_rows) + 1) / 2 * (self.high - self.low)
        return network, pd.DataFrame(outputs, self.test_index, TASKS)[self.tasks]
