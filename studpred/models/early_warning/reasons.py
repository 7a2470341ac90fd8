"""Puts into words the topics that raise a student's risk most.

A topic is a reason only if the model says that it raises this student's risk and there is a known fact to show.
"""

from collections.abc import Callable, Iterable
from inspect import signature

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Reason, Topic

REASON_LIMIT = 3
# In log-odds: about two points of risk for a student at 30%.
LEAST_CONTRIBUTION = 0.1


def write_reasons(
    rows: pd.DataFrame, contributions: pd.DataFrame, topics: Iterable[Topic]
) -> list[list[Reason]]:
    """For each row, strongest first. `contributions` has a column for each topic, in log-odds."""
    wordings = {topic.name: list(topic.wordings(rows)) for topic in topics if topic.name in contributions}
    wordings = {name: options for name, options in wordings.items() if options}
    if not wordings:
        return [[] for _ in range(len(rows))]
    choices = np.column_stack(
        [
            np.select([is_true for is_true, _ in options], range(len(options)), -1)
            for options in wordings.values()
        ]
    )
    strengths = np.where(choices >= 0, contributions[list(wordings)], 0)
    places = np.argsort(np.argsort(-strengths, axis=1, kind="stable"), axis=1)
    is_given = (places < REASON_LIMIT) & (strengths >= LEAST_CONTRIBUTION)

    table = np.full((len(rows), REASON_LIMIT), None)
    for column, options in enumerate(wordings.values()):
        for choice, (_, write) in enumerate(options):
            positions = np.flatnonzero(is_given[:, column] & (choices[:, column] == choice))
            reasons = _write_each(write, rows, positions)
            for position, place, reason in zip(positions, places[positions, column], reasons, strict=True):
                table[position, place] = reason
    return [[reason for reason in reasons if reason] for reasons in table.tolist()]


def _write_each(
    write: pd.Series | Callable[..., Reason], rows: pd.DataFrame, positions: np.ndarray
) -> list[Reason]:
    if isinstance(write, pd.Series):
        return [Reason(text) for text in write.iloc[positions]]
    facts = [rows[name].iloc[positions].tolist() for name in signature(write).parameters]
    return list(map(write, *facts, strict=True)) if facts else [write()] * len(positions)


def publish_reasons(rows: pd.DataFrame, contributions: pd.DataFrame, topics: Iterable[Topic]) -> pd.DataFrame:
    """`reasons` are whole sentences, and `own_reasons` the same without any figure for the class."""
    reasons = write_reasons(rows, contributions, topics)
    texts = {
        "reasons": [[str(reason) for reason in own] for own in reasons],
        "own_reasons": [[reason.own_text for reason in own] for own in reasons],
    }
    return pd.DataFrame(texts, rows.index)
