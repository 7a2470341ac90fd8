"""Turns the topics' facts into one table of inputs, whose columns are named `topic/input`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Prior, Topic

# Of a text input, only the commonest values are learned.
MOST_VALUES = 20


def build_inputs(rows: pd.DataFrame, topics: Iterable[Topic], names: list[str] | None = None) -> pd.DataFrame:
    """With `names`, as a fitted model has them, exactly those columns. What is not known is 0."""
    columns = {}
    for topic in topics:
        for name, values in topic.build_inputs(rows).items():
            if isinstance(values.dtype, pd.CategoricalDtype):
                for value in values.value_counts().index[: None if names else MOST_VALUES]:
                    if not names or f"{topic.name}/{name}={value}" in names:
                        columns[f"{topic.name}/{name}={value}"] = values == value
            else:
                columns[f"{topic.name}/{name}"] = values
    names = names or list(columns)
    matrix = np.zeros((len(rows), len(names)), "float32", order="F")
    for position, name in enumerate(names):
        if name in columns:
            matrix[:, position] = np.nan_to_num(columns[name].to_numpy("float32"))
    return pd.DataFrame(matrix, rows.index, names, copy=False)


def find_topic(name: str) -> str:
    return name.partition("/")[0]


def find_prior(name: str, topics: Iterable[Topic]) -> Prior:
    topic_name, _, own_name = name.partition("/")
    (topic,) = (topic for topic in topics if topic.name == topic_name)
    return next(prior for start, prior in topic.prior.items() if own_name.startswith(start))


def compute_progress(rows: pd.DataFrame) -> np.ndarray:
    """From -1 on an offering's first day to 1 on its last, moving fastest early, when most is being learned."""
    share = (rows["day"] / rows["length_days"].clip(lower=1)).clip(0, 1)
    return 2 * np.sqrt(share.to_numpy("float32")) - 1
