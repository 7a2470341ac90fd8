"""Compares the warehouse with the whole of each source, and takes in what the nightly shortcuts missed."""

from datetime import date

from studpred.pipeline.ingest import ingest, list_sources
from studpred.settings import Settings
from studpred.warehouse.database import Database


def reconcile(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Snapshots are compared row by row, and events by each day's count."""
    if not any(list_sources(settings)):
        return "There is no source to reconcile."
    return "\n".join(ingest(warehouse, settings, as_of, is_thorough=True))
