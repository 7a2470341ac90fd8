"""Rows as a model sees them: a matrix of inputs, and which sources each row goes without."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from studpred.features.cohort import ENROLMENT_KEY
from studpred.models.early_warning import level
from studpred.models.early_warning.inputs import build_inputs, compute_progress, find_topic
from studpred.models.early_warning.notes import find_sources
from studpred.models.early_warning.topics import SOURCES, list_topics

SOURCE_NAMES = [source.name for source in SOURCES]


@dataclass(frozen=True)
class Design:
    rows: pd.DataFrame  # the keys, and what the level is worked out from
    names: list[str]
    topics: list[str]
    inputs: np.ndarray  # rows × names
    is_absent: np.ndarray  # rows × SOURCES
    membership: np.ndarray  # names × topics: 1 where the input is that topic's
    needs: np.ndarray  # SOURCES × topics: 1 where the topic needs that source

    @classmethod
    def build(cls, rows: pd.DataFrame, names: list[str]) -> Self:
        topics = list_topics(rows)
        membership = [[find_topic(name) == topic.name for topic in topics] for name in names]
        design = cls(
            rows[[*ENROLMENT_KEY, *level.COLUMNS]],
            names,
            [topic.name for topic in topics],
            build_inputs(rows, topics, names).to_numpy(),
            np.zeros((len(rows), len(SOURCES)), bool),
            np.array(membership, "float32").reshape(len(names), len(topics)),
            np.array([[topic.needs is source for topic in topics] for source in SOURCES], "float32"),
        )
        return design.take_away(~find_sources(rows).to_numpy())

    @property
    def progress(self) -> np.ndarray:
        return compute_progress(self.rows)[:, None]

    def take_away(self, is_absent: np.ndarray) -> Self:
        """The same rows without these sources too, or any that is part of them."""
        is_absent = self.is_absent | is_absent
        for position, source in enumerate(SOURCES):
            if source.part_of:
                is_absent[:, position] |= is_absent[:, SOURCES.index(source.part_of)]
        is_kept = is_absent @ (self.needs @ self.membership.T) == 0
        return replace(self, inputs=self.inputs * is_kept, is_absent=is_absent)

    def select(self, positions: np.ndarray) -> Self:
        return replace(
            self,
            rows=self.rows.iloc[positions],
            inputs=self.inputs[positions],
            is_absent=self.is_absent[positions],
        )
