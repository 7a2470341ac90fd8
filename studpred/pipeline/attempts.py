"""Decides when there is something new to train on, from the results that each attempt saw."""

from datetime import date

from studpred.models import MODEL_NAMES
from studpred.settings import Settings
from studpred.warehouse.database import Database


def list_ready_results(warehouse: Database, settings: Settings, as_of: date) -> list[str]:
    return warehouse.fetch_value(
        "models/training:ready_results",
        as_of=as_of,
        results_share=settings.training.results_share,
        deadline_days=settings.training.results_deadline_days,
    )


def has_unseen_results(warehouse: Database, settings: Settings, as_of: date) -> bool:
    results = list_ready_results(warehouse, settings, as_of)
    families_that_saw = warehouse.fetch_value(
        "models/training:count_families_that_saw", families=list(MODEL_NAMES), results=results, as_of=as_of
    )
    return bool(results) and families_that_saw < len(MODEL_NAMES)
