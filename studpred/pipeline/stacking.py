"""Gives the early warning the other families' outputs, as the columns `<family>_<signal>`."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import OFFERING_KEY, Cuts
from studpred.features.examples import Examples
from studpred.models.family import Family, Model
from studpred.pipeline.examples import load_training
from studpred.settings import Settings
from studpred.warehouse.database import Database

# Each costs one more fit of every feeding family.
TERMS_WITH_SIGNALS = 3


def predict_signals(
    warehouse: Database, settings: Settings, family: Family, model: Model, rows: pd.DataFrame, as_of: date
) -> pd.DataFrame:
    """The model's signals on the nights that `rows` were cut at, with the family's key and `as_of`."""
    nights = rows[[*OFFERING_KEY, "as_of"]].drop_duplicates()
    examples = family.load(warehouse, settings, Cuts(nights, as_of))
    return examples.rows[[*family.key, "as_of"]].join(model.predict(examples)[list(family.signals)])


def attach_signals(examples: Examples, family: Family, signals: pd.DataFrame) -> Examples:
    key = [*family.key, "as_of"]
    columns = signals.set_index(key)[list(family.signals)].astype(float).add_prefix(f"{family.name}_")
    return replace(examples, rows=examples.rows.join(columns, on=key))


def list_signal_terms(warehouse: Database, examples: Examples) -> dict[str, list[str]]:
    """The latest training terms that can have signals, each with the terms that had ended before it began."""
    present = set(examples.rows["term_code"].unique())
    terms = [term for term in warehouse.fetch("models/training:terms") if term.term_code in present]
    earlier = {
        term.term_code: [other.term_code for other in terms if other.end_date < term.start_date]
        for term in terms[-TERMS_WITH_SIGNALS:]
    }
    return {term_code: codes for term_code, codes in earlier.items() if codes}


def attach_unseen_signals(
    warehouse: Database,
    settings: Settings,
    examples: Examples,
    family: Family,
    method: type[Model],
    as_of: date,
) -> Examples:
    """Signals for training rows, each term's from a fit on the terms that had ended before it began.

    So no signal has seen its own row's outcome, nor any outcome of the term that the gate holds out, and
    each is as good as it will be in service.
    """
    pieces = []
    with suppress(NotEnoughData):
        history, labels = load_training(warehouse, settings, family, as_of)
        for term_code, earlier in list_signal_terms(warehouse, examples).items():
            known = labels[history.rows["term_code"].isin(earlier)]
            if not known.empty:
                with suppress(NotEnoughData):
                    model = method.fit(history.select(known.index), known, settings)
                    rows = examples.rows[examples.rows["term_code"] == term_code]
                    pieces.append(predict_signals(warehouse, settings, family, model, rows, as_of))
    return attach_signals(examples, family, pd.concat(pieces)) if pieces else examples
