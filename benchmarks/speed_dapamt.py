"""Times the training of `dapamt`'s network beside a literal PyTorch transcription, on generated students.

    python -m benchmarks.speed_dapamt

The network is the paper's, on 63 days of both streams. Both forms use one thread, production's batch size and
the same epochs on nine tenths of the students, each followed by validation on the rest.
"""

import numpy as np
import pandas as pd
import torch

from benchmarks.support import print_markdown, time_call
from studpred.models.dapamt import training
from studpred.models.dapamt.inputs import WINDOW_DAYS
from studpred.models.dapamt.network import Batch, Dapamt, Layout
from tests.networks.literal_dapamt import LiteralDapamt

DESIGN = Layout(profile_width=40, context_width=8, streams=((16, 12), (6, 4)))
SIZES = ((10_000, 3), (100_000, 1))  # students and epochs
EARLIER_TERMS = 6


def time_training(students: int, epochs: int) -> dict[str, float]:
    whole = Batch(
        profile=torch.rand(students, DESIGN.profile_width).lt_(0.1),
        days=torch.rand(students, WINDOW_DAYS, 22).lt_(0.05),
        is_in_term=torch.ones(students, WINDOW_DAYS, dtype=torch.bool),
        history=torch.rand(students, EARLIER_TERMS, 3),
        history_length=torch.randint(EARLIER_TERMS + 1, (students, 1)).expand(-1, 3),
        context=torch.rand(students, 3, DESIGN.context_width),
    )
    targets = whole.history[:, 0] - whole.context[..., 0]
    validation_rows, rows = np.split(np.arange(students), [students // 10])

    def select(chosen: np.ndarray) -> Batch:
        return Batch(*(part[chosen] for part in whole))

    def train_literal() -> None:
        network = LiteralDapamt(DESIGN)
        optimiser = torch.optim.Adam(network.parameters(), training.LEARNING_RATE)
        for _ in range(epochs):
            network.train()
            for batch in torch.tensor(np.random.permutation(rows)).split(training.BATCH_SIZE):
                optimiser.zero_grad()
                (network(select(batch.numpy())) - targets[batch]).square().mean(0).sum().backward()
                optimiser.step()
            with torch.no_grad():
                for batch in torch.tensor(validation_rows).split(training.SCORING_BATCH_SIZE):
                    (network.eval()(select(batch.numpy())) - targets[batch]).square().sum()

    schedule = training.Schedule(-(-len(rows) // training.BATCH_SIZE), epochs, patience=epochs)
    literal, _ = time_call(train_literal)
    fast, _ = time_call(
        lambda: training.train(Dapamt(DESIGN), select, targets.numpy(), rows, validation_rows, schedule, 0)
    )
    return {"Literal PyTorch, s": literal, "studpred, s": fast, "Ratio": literal / fast}


def main() -> None:
    time_training(200, 1)  # first calls load code, which is no part of training
    rows = [
        {"Students": f"{students:,}", "Epochs": epochs} | time_training(students, epochs)
        for students, epochs in SIZES
    ]
    print_markdown(f"`dapamt`, batches of {training.BATCH_SIZE}", pd.DataFrame(rows), digits=1)


if __name__ == "__main__":
    main()
