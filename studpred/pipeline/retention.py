"""Deletes what is past its retention period."""

from collections import Counter
from datetime import date

from psycopg2 import sql

from studpred.ingest.datasets import DATASETS
from studpred.pipeline.journal import recorded
from studpred.settings import Settings
from studpred.warehouse.database import Database


@recorded("purge")
def apply_retention(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Returns what was deleted, in a line."""
    deleted: Counter[str] = Counter()
    with warehouse.lock("retention"):
        for kind, term_count in settings.retention.list_periods().items():
            first_date = warehouse.fetch_value(
                "privacy/retention:first_kept_date", as_of=as_of, term_count=term_count
            )
            if first_date:
                deleted[f"{kind} from before {first_date}"] = _delete(warehouse, kind, first_date)
    parts = [f"{rows:,} rows of {what}" for what, rows in (+deleted).items()]
    return f"Deleted {', and '.join(parts)}." if parts else "Nothing is past its retention period."


def _delete(warehouse: Database, kind: str, first_date: date) -> int:
    expiring = [(dataset, dataset.expiry) for dataset in DATASETS.values()]
    counts = [
        warehouse.execute(
            "privacy/retention:dataset",
            dataset=dataset.name,
            core=dataset.core_table,
            is_past=sql.SQL(expiry.is_past),
            first_date=first_date,
        )
        for dataset, expiry in expiring
        if expiry and expiry.period == kind
    ]
    # The other kinds are the warehouse's own records, and each has a query.
    return sum(counts or [warehouse.fetch_value(f"privacy/retention:{kind}", first_date=first_date)])
