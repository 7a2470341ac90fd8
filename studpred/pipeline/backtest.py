"""Replays a past term: trains on what was known when it began, then scores some of its nights."""

import logging
from collections.abc import Sequence
from datetime import date, timedelta

import pandas as pd

from studpred.errors import StudpredError
from studpred.features.cohort import Cuts
from studpred.features.examples import Examples
from studpred.models import load_family
from studpred.models.family import Family, Model
from studpred.pipeline.examples import list_terms, load_training, match_labels
from studpred.pipeline.gate import develop_model
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

logger = logging.getLogger(__name__)


def backtest(
    warehouse: Database, settings: Settings, name: str, term_code: str, days: Sequence[int]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the keys, `day` and outputs of each prediction, and the labels of those that have one by now."""
    family = load_family(name)
    training, labels, test = prepare_backtest(warehouse, settings, family, term_code, days)
    model = _develop(warehouse, settings, family, training, labels)
    predictions = test.rows[[*family.key, "day"]].join(model.predict(test))
    outcomes = family.load_labels(warehouse, settings, date.max - timedelta(days=1))
    return predictions, match_labels(test.rows, outcomes, family)


def prepare_backtest(
    warehouse: Database, settings: Settings, family: Family, term_code: str, days: Sequence[int]
) -> tuple[Examples, pd.DataFrame, Examples]:
    """The training examples and their labels, and the term's examples."""
    terms = {term.term_code: term for term in warehouse.fetch("models/training:terms")}
    if term_code not in terms:
        raise StudpredError(
            f"There is no term {term_code!r}. The warehouse has: {', '.join(terms) or 'none'}."
        )
    as_of = terms[term_code].start_date - timedelta(days=1)
    nights = read_frame(warehouse, "models/training:backtest_nights", term_code=term_code, days=list(days))
    if missing := sorted(set(days).difference(nights.pop("day"))):
        raise StudpredError(f"No offering of {term_code} has reached day {missing[0]}, or runs that long.")
    last_night = nights["as_of"].max().date()

    training, labels = load_training(warehouse, settings, family, as_of)
    test = family.load(warehouse, settings, Cuts(nights, last_night))
    return training, labels, test


def _develop(
    warehouse: Database, settings: Settings, family: Family, examples: Examples, labels: pd.DataFrame
) -> Model:
    logger.info("Training %s", family.name)
    model, trial = develop_model(family, examples, labels, settings, list_terms(warehouse))
    logger.info("  %s", trial.verdict)
    return model
