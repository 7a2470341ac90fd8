"""Replays past terms: trains on what was known when each began, then scores some of its nights."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from studpred.errors import NotEnoughData, StudpredError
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


@dataclass(frozen=True)
class Backtest:
    """The frames share one index. `labels` has only the rows whose outcome is known by now."""

    family: Family
    rows: pd.DataFrame  # the family's key, `as_of` and `day`
    predictions: pd.DataFrame  # of the method that would have served
    baseline: pd.DataFrame  # of the simple baseline, for the terms in which it could be fitted
    labels: pd.DataFrame
    methods: dict[str, str]  # what would have served, by term


def backtest(
    warehouse: Database, settings: Settings, name: str, term_codes: Sequence[str], days: Sequence[int]
) -> Backtest:
    family = load_family(name)
    if "student_id" not in family.key:
        raise StudpredError(
            f"{name} predicts nothing about a student on a night. Try `studpred experiment {name}`."
        )
    # Every term is checked before the first is trained.
    nights = {term_code: choose_nights(warehouse, family, term_code, days) for term_code in term_codes}
    rows, predictions, baselines, methods = [], [], [], {}
    for term_code, (training_date, cuts) in nights.items():
        logger.info("Training %s on what was known when %s began", name, term_code)
        model, baseline = _develop(warehouse, settings, family, training_date)
        test = load_test(warehouse, settings, family, cuts)
        rows.append(test.rows[[*family.key, "as_of", "day"]])
        predictions.append(model.predict(test))
        baselines.append(baseline.predict(test) if baseline else pd.DataFrame(index=test.rows.index))
        methods[term_code] = model.method
    tested, served, simple = (
        pd.concat(frames, ignore_index=True) for frames in (rows, predictions, baselines)
    )
    outcomes = family.load_labels(warehouse, settings, settings.campus.find_yesterday() + timedelta(days=1))
    return Backtest(
        family, tested, served, simple.dropna(how="all"), match_labels(tested, outcomes, family), methods
    )


def choose_nights(
    warehouse: Database, family: Family, term_code: str, days: Sequence[int]
) -> tuple[date, Cuts]:
    """The eve of the term, and those days of each of its offerings or, for a family with no courses, of the term."""
    terms = {term.term_code: term for term in warehouse.fetch("models/training:terms")}
    if term_code not in terms:
        raise StudpredError(
            f"There is no term {term_code!r}. The warehouse has: {', '.join(terms) or 'none'}."
        )
    query = "backtest_nights" if "course_code" in family.key else "backtest_term_nights"
    nights = read_frame(warehouse, f"models/training:{query}", term_code=term_code, days=list(days))
    if missing := sorted(set(days).difference(nights.pop("day"))):
        raise StudpredError(f"No offering of {term_code} has reached day {missing[0]}, or runs that long.")
    return terms[term_code].start_date - timedelta(days=1), Cuts(nights, nights["as_of"].max().date())


def load_test(warehouse: Database, settings: Settings, family: Family, cuts: Cuts) -> Examples:
    with warehouse.transaction(is_snapshot=True):
        return family.load(warehouse, settings, cuts)


def _develop(
    warehouse: Database, settings: Settings, family: Family, as_of: date
) -> tuple[Model, Model | None]:
    """What would serve, and the baseline."""
    try:
        examples, labels = load_training(warehouse, settings, family, as_of)
        model, trial = develop_model(family, examples, labels, settings, list_terms(warehouse))
    except NotEnoughData as shortage:
        if not family.starter:
            raise
        logger.info("  The starter model serves, because %s.", shortage)
        return family.starter(settings), None
    logger.info("  %s", trial.verdict)
    with suppress(NotEnoughData):
        return model, model if type(model) is family.baseline else family.baseline.fit(
            examples, labels, settings
        )
    return model, None
