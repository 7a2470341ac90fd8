"""The interface that the pipeline sees of every model family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from studpred.features.cohort import ENROLMENT_KEY, Cuts, choose_past_nights, choose_running, load_outcomes
from studpred.features.examples import Examples
from studpred.settings import Settings
from studpred.warehouse.database import Database


@dataclass
class Model(ABC):
    """A fitted model is these two fields and nothing else, so it is stored without pickle."""

    arrays: dict[str, np.ndarray]  # numeric
    meta: dict[str, Any]  # JSON

    method: ClassVar[str]  # a few words for readers, shown beside each prediction

    @classmethod
    @abstractmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        """`labels` has the index of `examples.rows`. The same data and seed give the same model.

        Raises `NotEnoughData` with a plain reason. A model that finds no use for what it adds to its baseline
        returns the baseline.
        """

    @abstractmethod
    def predict(self, examples: Examples) -> pd.DataFrame:
        """The family's outputs, with the index of `examples.rows`."""

    def report(self, examples: Examples) -> pd.DataFrame:
        """What is stored for publishing: enrolment keys and outputs, with any explanation in words."""
        return examples.rows.filter(ENROLMENT_KEY).join(self.predict(examples))

    def forget(self, student_id: str) -> bool:
        """Drops whatever the model holds on one student. Returns whether there was anything."""
        return False


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    model: type[Model]
    # A simple method with the same outputs. It serves whenever the model cannot beat it.
    baseline: type[Model]
    # A failed load of any of these holds the family back.
    datasets: tuple[str, ...]
    # Training, backtests and scoring all read through this. Raises `NotEnoughData` when a source is absent.
    load: Callable[[Database, Settings, Cuts], Examples]
    # What was known on a date of how things turned out, one row for each value of `key`.
    load_labels: Callable[[Database, Settings, date], pd.DataFrame] = load_outcomes
    key: tuple[str, ...] = tuple(ENROLMENT_KEY)
    choose_training: Callable[[Database, Settings, date], Cuts] = choose_past_nights
    choose_scoring: Callable[[Database, Settings, date], Cuts] = choose_running
    # Both take predictions and labels. The gate compares each row's loss; people read the measures.
    loss_name: str
    compute_losses: Callable[[pd.DataFrame, pd.DataFrame], pd.Series]
    measure: Callable[[pd.DataFrame, pd.DataFrame], dict[str, float]]
    # For its card: what its risk is a risk of, and each row's `risk` beside `is_at_risk`, if not under those names.
    risk_event: str = "failed or withdrew"
    pair_risks: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame] | None = None
    # A shipped model, which serves until there is enough history to fit one.
    starter: Callable[[Settings], Model] | None = None
    # Takes the held-out rows, the serving side's predictions and the labels. Its figures are kept with the version.
    describe_errors: Callable[[pd.DataFrame, pd.DataFrame, pd.DataFrame], dict[str, Any]] | None = None
    # Numeric columns of `rows` that the drift check watches, with their plain names. Without any, there is no check.
    watched: Mapping[str, str] = field(default_factory=dict)
