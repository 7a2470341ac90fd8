"""The state of each source, from the record of its loads."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from studpred.settings import Settings
from studpred.sources.connections import list_sources
from studpred.warehouse.database import Database

FAILED_STATES = {"held_back": "held back", "failed": "failed", "killed": "failed"}


@dataclass(frozen=True)
class SourceHealth:
    name: str
    state: str  # fresh, loading, imported, stale, held back or failed
    as_of: date  # of its newest load
    last_good_date: date | None
    failure: str | None  # begins with the source's name
    datasets: list[str]
    rows_read: int
    quarantine: list[Any]  # a `dataset`, a `reason` and a `row_count` each

    @property
    def is_sound(self) -> bool:
        return not self.failure and self.state != "stale"

    @property
    def rows_in_quarantine(self) -> int:
        return sum(rows.row_count for rows in self.quarantine)

    @property
    def quarantine_reasons(self) -> list[str]:
        return [f"{rows.dataset}: {rows.reason} ({rows.row_count:,})" for rows in self.quarantine]


def read_sources(warehouse: Database, settings: Settings, due_date: date) -> list[SourceHealth]:
    records, activity = list_sources(settings)
    quarantine = warehouse.fetch("reporting/health:quarantine")
    return [
        SourceHealth(
            name=load.source,
            state=_judge(load, due_date, settings),
            as_of=load.as_of,
            last_good_date=load.last_good_date,
            failure=_explain(load),
            datasets=load.datasets,
            rows_read=load.rows_read,
            quarantine=[rows for rows in quarantine if rows.source == load.source],
        )
        for load in warehouse.fetch("reporting/health:sources", configured=[*records, *activity])
    ]


def _explain(load: Any) -> str | None:
    if load.is_import or load.status not in FAILED_STATES:
        return None
    cause = load.message or "The load was killed. Run `studpred ingest`, or trigger studpred_nightly."
    return cause if cause.startswith(f"{load.source} ") else f"{load.source} did not load. {cause}"


def _judge(load: Any, due_date: date, settings: Settings) -> str:
    if load.is_import:
        return "imported"
    if load.status in FAILED_STATES:
        return FAILED_STATES[load.status]
    if load.status == "running":
        return "loading"
    is_stale = (due_date - (load.last_good_date or load.as_of)).days >= settings.operations.stale_after_days
    return "stale" if is_stale else "fresh"
