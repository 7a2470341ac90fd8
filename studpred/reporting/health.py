"""The system's health, with no student's data: for `studpred status`, the Airflow page and alerts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from studpred.models import EARLY_WARNING, FAMILY_TITLES
from studpred.pipeline.journal import WHOLE_RUN
from studpred.reporting.health_nights import (
    FAULTS,
    NIGHT_COUNT,
    RecentNights,
    build_history,
    describe_last_run,
)
from studpred.reporting.health_sources import SourceHealth, read_sources
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.waits import advise_on_holder, describe_holder

RERUN = "trigger studpred_nightly, or run `studpred ingest` and `studpred score`"


@dataclass(frozen=True)
class Health:
    last_run: str
    list_date: date | None
    problems: list[str]  # one for each cause, with what to do
    waits: list[str]  # steps that are waiting for a lock at this moment
    sources: Sequence[SourceHealth]
    models: Sequence[Any]
    drift: Sequence[Any]
    history: RecentNights

    @property
    def alarms(self) -> list[str]:
        return [*self.waits, *self.problems]

    @property
    def list_remark(self) -> str:
        return f"The published list is for {self.list_date}." if self.list_date else "No list is published."

    @property
    def drift_remark(self) -> str | None:
        """No alarm: an exam week that has moved is enough to cause it."""
        if drifting := [row.quantity for row in self.drift if row.is_drifting]:
            return (
                f"Unlike the same point of an earlier term, on {self.drift[0].as_of}: {', '.join(drifting)}."
            )
        return None


def read_health(warehouse: Database, settings: Settings) -> Health:
    waits = [
        f"{holder.waiter} is waiting for a lock held by {describe_holder(holder)}. {advise_on_holder(holder)}"
        for holder in warehouse.fetch("warehouse/waits:holders", pid=None)
        # Steps take turns for an instant all the time.
        if not holder.is_step or holder.waited_seconds >= 0.5
    ]
    due_date = find_due_date(settings)
    with warehouse.transaction(is_snapshot=True):
        sources = read_sources(warehouse, settings, due_date)
        steps = warehouse.fetch("reporting/health:steps", night_count=NIGHT_COUNT)
        rows = warehouse.fetch("reporting/health:rows_by_night", night_count=NIGHT_COUNT)
        models = warehouse.fetch(
            "reporting/health:models", families=list(FAMILY_TITLES), titles=list(FAMILY_TITLES.values())
        )
        (risks,) = [model for model in models if model.family == EARLY_WARNING]
        faults = _list_faults(steps, sources, models)
        if not settings.delivery.is_on:
            faults = [fault for fault in faults if fault.step != "deliver"]
        problems = [
            *_explain_sources(sources, faults, risks.published_date),
            *_explain_steps(faults, sources),
            *_explain_models(models),
        ]
        # Risks that a failure has kept back are that failure's doing, and need no banner of their own.
        is_explained = any(fault.step == "publish" or fault.subject == EARLY_WARNING for fault in faults)
        missed = 0 if is_explained else _count_missed_nights(warehouse, risks, due_date)
        problems += _explain_missed_nights(sources, risks, missed, settings)
        return Health(
            last_run=describe_last_run(steps, due_date, settings.campus.time_zone),
            list_date=warehouse.fetch_value("reporting/publish:newest_list"),
            problems=problems or _explain_last_run(steps) or _explain_no_risks(warehouse, risks, steps),
            waits=waits,
            sources=sources,
            models=models,
            drift=warehouse.fetch("reporting/health:drift"),
            history=build_history(steps, rows, due_date),
        )


def list_problems(warehouse: Database, settings: Settings) -> list[str]:
    return read_health(warehouse, settings).problems


def find_due_date(settings: Settings) -> date:
    """The newest night that should have been published by now, given one task's time to run."""
    operations, at = settings.operations, settings.operations.nightly_time
    delay = timedelta(hours=at.hour, minutes=at.minute + operations.task_timeout_minutes)
    return settings.campus.find_yesterday(datetime.now(settings.campus.time_zone) - delay)


def _list_faults(steps: list[Any], sources: Sequence[SourceHealth], models: list[Any]) -> list[Any]:
    """Steps that did not succeed, on their newest night or in the last run, and that nothing else accounts for."""
    told_elsewhere = {("load", source.name) for source in sources if source.failure}
    told_elsewhere |= {("train", model.family) for model in models if model.has_failed}
    last_load_date = max((step.as_of for step in steps if step.step == "load"), default=None)
    faults = []
    for step in steps:
        # A source that has been removed from the settings is never tried again.
        is_current = step.as_of == last_load_date if step.step == "load" else step.is_newest
        is_own = step.step != WHOLE_RUN and (step.step, step.subject) not in told_elsewhere
        if step.status in FAULTS and is_own and (is_current or step.as_of == steps[-1].as_of):
            faults.append(step)
    return faults


def _is_held_by_source(fault: Any) -> bool:
    return (fault.step, fault.status) == ("score", "held_back")


def _explain_sources(
    sources: Sequence[SourceHealth], faults: list[Any], risks_date: date | None
) -> Iterator[str]:
    if not sources:
        yield "Nothing has been loaded. Start with `studpred init` or `studpred import`."
    held = [FAMILY_TITLES.get(fault.subject, fault.subject) for fault in faults if _is_held_by_source(fault)]
    for source in sources:
        if source.failure:
            sentences = [f"For {source.as_of}, the source {source.failure}"]
            if risks_date and risks_date >= source.as_of and risks_date > (source.last_good_date or date.min):
                sentences.append(
                    f"The risks of {risks_date} went without its new {', '.join(source.datasets)}."
                )
            if held:
                sentences.append(
                    f"These keep their last predictions meanwhile: {', '.join(dict.fromkeys(held))}."
                )
                held = []
            yield " ".join(sentences)


def _explain_steps(faults: list[Any], sources: Sequence[SourceHealth]) -> Iterator[str]:
    """Steps that failed for the same reason share a sentence."""
    has_failed_source = any(source.failure for source in sources)
    by_cause = defaultdict(list)
    for fault in faults:
        if not _is_held_by_source(fault):
            cause = fault.message or f"It was killed. To mend that, {RERUN}."
        elif not has_failed_source:
            cause = "An earlier failure held it back. Run `studpred score`, or trigger studpred_nightly."
        else:
            continue
        by_cause[fault.as_of, cause].append(f"{fault.step} {fault.subject}".strip())
    for (as_of, cause), names in by_cause.items():
        yield f"The step{'s' * (len(names) > 1)} {', '.join(names)} did not succeed for {as_of}. {cause}"


def _explain_models(models: list[Any]) -> Iterator[str]:
    for model in models:
        if model.is_damaged:
            yield f"The serving version of {model.family} is damaged. Run `studpred train --family {model.family}`."
        if model.has_failed:
            yield (
                f"The last training of {model.family} failed: {model.attempt_reason.rstrip('.')}. "
                "Mend the cause, then trigger studpred_term_end."
            )


def _count_missed_nights(warehouse: Database, risks: Any, due_date: date) -> int:
    if not risks.version_id:
        return 0
    first = risks.published_date + timedelta(days=1) if risks.published_date else risks.as_of
    return _count_teaching_nights(warehouse, first, due_date)


def _count_teaching_nights(warehouse: Database, first: date, last: date) -> int:
    return warehouse.fetch_value("reporting/health:count_teaching_nights", first=first, last=last)


def _explain_missed_nights(
    sources: Sequence[SourceHealth], risks: Any, missed: int, settings: Settings
) -> list[str]:
    sentences = []
    if missed >= settings.operations.stale_after_days:
        age = f"are from {risks.published_date}" if risks.published_date else "have never been published"
        sentences.append(f"The risks {age}: {missed:,} night{'s' * (missed > 1)} behind.")
    stale = defaultdict(list)
    for source in sources:
        if source.state == "stale":
            stale[source.last_good_date].append(source.name)
    for last_date, names in stale.items():
        subject = f"The sources {', '.join(names)} were" if len(names) > 1 else f"The source {names[0]} was"
        sentences.append(f"{subject} last loaded for {last_date}.")
    return [f"{' '.join(sentences)} Check that the schedule is on, then {RERUN}."] if sentences else []


def _explain_last_run(steps: list[Any]) -> list[str]:
    """Only a DAG's last task knows of a task that never reached the warehouse."""
    if steps and steps[-1].step == WHOLE_RUN and steps[-1].status in FAULTS:
        return [f"The last run of {steps[-1].subject} failed. {steps[-1].message or 'It was killed.'}"]
    return []


def _explain_no_risks(warehouse: Database, risks: Any, steps: list[Any]) -> list[str]:
    """Nothing has failed, but a new warehouse is not well until readers have risks, or nobody is there to score."""
    if risks.published_date:
        return []
    if not risks.version_id:
        cause = risks.attempt_reason or "There is no early-warning model yet."
        return [f"No risks have been published. {cause} Run `studpred train`, then `studpred score`."]
    last_night = max((step.as_of for step in steps if step.step == "publish"), default=None)
    if last_night and not _count_teaching_nights(warehouse, last_night, last_night):
        return []
    return ["No risks have been published. Run `studpred score`, or trigger studpred_nightly."]
