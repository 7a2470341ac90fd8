"""The system's health, with no student's data: for `studpred status`, the Airflow page and alerts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

from studpred.models import EARLY_WARNING, MODEL_NAMES
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.waits import advise_on_holder, describe_holder


@dataclass(frozen=True)
class SourceHealth:
    name: str
    state: str  # fresh, loading, imported, stale, held back or failed
    last_good_date: date | None
    problem: str | None
    rows_read: int
    rows_in_quarantine: int
    failed_checks: list[str]


@dataclass(frozen=True)
class Health:
    problems: list[str]  # each says what to do
    list_date: date | None = None
    sources: Sequence[SourceHealth] = ()
    models: Sequence[Any] = ()
    drift: Sequence[Any] = ()


def read_health(warehouse: Database, settings: Settings) -> Health:
    waits = [
        f"{holder.waiter} is waiting for a lock held by {describe_holder(holder)}. {advise_on_holder(holder)}"
        for holder in warehouse.fetch("warehouse/waits:holders", pid=None)
    ]
    with warehouse.transaction(is_snapshot=True):
        feeds = warehouse.fetch("reporting/health:feeds")
        sources = [
            _judge_source(name, list(own), settings) for name, own in groupby(feeds, lambda feed: feed.source)
        ]
        models = warehouse.fetch("reporting/health:models", families=list(MODEL_NAMES))
        problems = [source.problem for source in sources if source.problem]
        if not sources:
            problems.append("Nothing has been loaded. Start with `studpred init` or `studpred import`.")
        return Health(
            problems=[*waits, *problems, *_find_model_problems(warehouse, settings, models)],
            list_date=warehouse.fetch_value("reporting/publish:newest_list"),
            sources=sources,
            models=models,
            drift=warehouse.fetch("reporting/health:drift"),
        )


def list_problems(warehouse: Database, settings: Settings) -> list[str]:
    return read_health(warehouse, settings).problems


def _judge_source(name: str, feeds: list[Any], settings: Settings) -> SourceHealth:
    newest = max(reversed(feeds), key=lambda feed: feed.as_of)  # of one night's loads, the last
    last_good = newest.last_good_date
    problem = None
    if newest.is_import:
        state = "imported"
    elif newest.status in ("held_back", "failed") or newest.is_abandoned:
        state = "held back" if newest.status == "held_back" else "failed"
        cause = newest.message or "The load was killed. Run `studpred ingest`, or trigger studpred_nightly."
        problem = f"The source {name} did not load for {newest.as_of}. {cause}"
    elif newest.status == "running":
        state = "loading"
    elif (settings.campus.find_yesterday() - last_good).days >= settings.operations.stale_after_days:
        state = "stale"
        problem = f"The source {name} was last loaded for {last_good}. Check that studpred_nightly is on and running."
    else:
        state = "fresh"
    return SourceHealth(
        name,
        state,
        last_good,
        problem,
        rows_read=sum(feed.rows_read for feed in feeds),
        rows_in_quarantine=sum(feed.rows_in_quarantine for feed in feeds),
        failed_checks=[
            f"{feed.dataset}: {check['check']} ({check['failed_rows']:,})"
            for feed in feeds
            for check in feed.checks
            if check["failed_rows"]
        ],
    )


def _find_model_problems(warehouse: Database, settings: Settings, models: list[Any]) -> Iterator[str]:
    for model in models:
        if model.is_damaged:
            yield f"The serving version of {model.family} is damaged. Run `studpred train --family {model.family}`."
        if model.has_failed:
            yield (
                f"The last training of {model.family} failed: {model.attempt_reason.rstrip('.')}. "
                "Mend the cause, then trigger studpred_term_end."
            )
        if model.family == EARLY_WARNING and model.version_id:
            missed = warehouse.fetch_value(
                "reporting/health:count_missed_nights",
                after=model.published_date or model.as_of,
                yesterday=settings.campus.find_yesterday(),
            )
            if missed >= settings.operations.stale_after_days:
                age = (
                    f"are from {model.published_date}"
                    if model.published_date
                    else "have never been published"
                )
                yield f"The risks {age}: {missed:,} nights behind. Trigger studpred_nightly, or run `studpred score`."
