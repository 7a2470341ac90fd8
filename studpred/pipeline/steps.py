"""The steps that the DAGs run. Each imports its work when called, so that parsing a DAG loads no pandas."""

from datetime import date

from studpred.settings import Settings
from studpred.warehouse.database import Database


def load(warehouse: Database, settings: Settings, source: str, as_of: date) -> str:
    from studpred.pipeline.ingest import ingest_source

    return ingest_source(warehouse, settings, source, as_of)


def train(warehouse: Database, settings: Settings, family: str, as_of: date) -> str:
    from studpred.pipeline.train import train_family

    return train_family(warehouse, settings, family, as_of)


def score(warehouse: Database, settings: Settings, family: str, as_of: date) -> str:
    from studpred.pipeline.score import score_family

    return score_family(warehouse, settings, family, as_of)


def publish(warehouse: Database, settings: Settings, as_of: date) -> str:
    from studpred.pipeline.publish import publish

    return publish(warehouse, settings, as_of)


def deliver(warehouse: Database, settings: Settings, as_of: date) -> str:
    from studpred.pipeline.delivery import deliver_on_schedule

    return deliver_on_schedule(warehouse, settings, as_of)


def grade(warehouse: Database, settings: Settings, as_of: date) -> str:
    from studpred.pipeline.performance import grade_published

    return grade_published(warehouse, settings, as_of)


def measure_outreach(warehouse: Database, settings: Settings, as_of: date) -> str:
    from studpred.pipeline.outreach import measure_outreach

    return measure_outreach(warehouse, settings, as_of)


def reconcile(warehouse: Database, settings: Settings, as_of: date) -> str:
    from studpred.pipeline.reconcile import reconcile

    return reconcile(warehouse, settings, as_of)


def apply_retention(warehouse: Database, settings: Settings, as_of: date) -> str:
    from studpred.pipeline.retention import apply_retention

    return apply_retention(warehouse, settings, as_of)
