"""Deletes what is past its retention period."""

from datetime import date

from studpred.settings import Settings
from studpred.warehouse.database import Database


def apply_retention(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Returns what was deleted, in a line."""
    periods = {
        "events": settings.retention.event_terms,
        "quarantine": settings.retention.quarantine_terms,
        "predictions": settings.retention.prediction_terms,
    }
    deleted = []
    with warehouse.lock("retention"):
        for kind, term_count in periods.items():
            first_date = warehouse.fetch_value(
                "privacy/retention:first_kept_date", as_of=as_of, term_count=term_count
            )
            if first_date and (
                rows := warehouse.fetch_value(f"privacy/retention:{kind}", first_date=first_date)
            ):
                deleted.append(f"{rows:,} rows of {kind} from before {first_date}")
    return f"Deleted {', and '.join(deleted)}." if deleted else "Nothing is past its retention period."
