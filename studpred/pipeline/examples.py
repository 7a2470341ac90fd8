"""Pairs a family's examples with how they turned out."""

from datetime import date

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.examples import Examples
from studpred.features.hindsight import drop_hindsight
from studpred.models.family import Family
from studpred.settings import Settings
from studpred.warehouse.database import Database


def match_labels(rows: pd.DataFrame, labels: pd.DataFrame, family: Family) -> pd.DataFrame:
    """The labels of those rows that have one, with the rows' index."""
    key = list(family.key)
    return rows[key].join(labels.set_index(key), on=key, how="inner").sort_index()


def load_training(
    warehouse: Database, settings: Settings, family: Family, as_of: date
) -> tuple[Examples, pd.DataFrame]:
    """Examples whose outcome was known by `as_of`, and those outcomes."""
    with warehouse.transaction(is_snapshot=True):
        examples = family.load(warehouse, settings, family.choose_training(warehouse, settings, as_of))
        labels = match_labels(examples.rows, family.load_labels(warehouse, settings, as_of), family)
    if labels.empty:
        raise NotEnoughData(f"nothing had finished, with its results known, by {as_of}")
    return drop_hindsight(warehouse, examples.select(labels.index)), labels


def list_terms(warehouse: Database) -> list[str]:
    """In the order that they end."""
    return [term.term_code for term in warehouse.fetch("models/training:terms")]
