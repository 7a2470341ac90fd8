"""Times the `cream` paper's protocol beside a literal PyTorch transcription, on generated ratings.

    python -m benchmarks.speed_cream

The protocol is 400 networks: 8 combinations of modules, 5 outcomes and 10 folds. Both forms use one thread,
production's batch size and the same epochs, each followed by validation. Where only some of a combination's
50 networks are timed, the time is scaled up to all of them.
"""

from functools import partial

import numpy as np
import pandas as pd
import torch

from benchmarks.support import print_markdown, time_call
from studpred.evaluation.experiments.cream import COMBINATIONS, FOLD_COUNT, list_members, name_modules
from studpred.models.cream import training
from studpred.models.cream.network import Cream
from tests.networks.literal_cream import LiteralCream

ITEMS, LEVELS, OUTCOMES = 18, 7, 5
# Responses, epochs, and how many of each combination's networks are timed in the literal and the fast form.
SIZES = ((11_000, 2, 5, 50), (110_000, 1, 1, 10))


def train_literal(cream: Cream, ratings: np.ndarray, members: list[training.Member], epochs: int) -> None:
    inputs = torch.tensor(ratings, dtype=torch.long)
    for member in members:
        network = LiteralCream(cream, cream.draw_weights(1, torch.Generator())[0])
        optimiser = torch.optim.Adam(network.parameters(), training.Schedule().learning_rate)
        target, rows = torch.tensor(member.target, dtype=torch.float32), torch.tensor(member.training_rows)
        for _ in range(epochs):
            network.train()
            for batch in rows[torch.randperm(len(rows))].split(training.BATCH_SIZE):
                optimiser.zero_grad()
                (network(inputs[batch]) - target[batch]).square().mean().sqrt().backward()
                optimiser.step()
            with torch.no_grad():
                for batch in torch.tensor(member.validation_rows).split(512):
                    (network.eval()(inputs[batch]) - target[batch]).square().sum()


def time_protocol(responses: int, epochs: int, literal_count: int, fast_count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    ratings = random.integers(1, LEVELS + 1, (responses, ITEMS)).astype(float)
    targets = ratings @ random.dirichlet(np.ones(ITEMS), OUTCOMES).T + random.normal(
        0, 0.5, (responses, OUTCOMES)
    )
    members = list_members(targets, np.arange(responses) % FOLD_COUNT)
    schedule, seconds = training.Schedule(max_epochs=epochs), {}
    for modules in COMBINATIONS:
        cream = Cream(ITEMS, LEVELS, *modules)
        literal, _ = time_call(partial(train_literal, cream, ratings, members[:literal_count], epochs))
        fast, _ = time_call(partial(training.train, cream, ratings, members[:fast_count], schedule, 0))
        seconds[name_modules(modules)] = np.array([literal / literal_count, fast / fast_count]) * len(members)
    table = pd.DataFrame(seconds, ["Literal PyTorch, s", "studpred, s"]).T.rename_axis("Modules")
    table.loc["The whole protocol"] = table.sum()
    return table.assign(Ratio=table.iloc[:, 0] / table.iloc[:, 1])


def main() -> None:
    time_protocol(200, 1, 1, 1)  # first calls load code, which is no part of training
    for responses, epochs, literal_count, fast_count in SIZES:
        print_markdown(
            f"`cream`, {responses:,} responses, {epochs} epoch(s), batches of {training.BATCH_SIZE}. Timed on "
            f"{literal_count} (literal) and {fast_count} (studpred) of each combination's 50 networks",
            time_protocol(responses, epochs, literal_count, fast_count),
            digits=1,
        )


if __name__ == "__main__":
    main()
