"""Turns stored scores into the reporting tables, and takes advisers' contacts back in."""

import logging
from datetime import date
from typing import Any

import pandas as pd

from studpred.errors import StudpredError
from studpred.features.cohort import choose_running, load_cohort
from studpred.models import EARLY_WARNING
from studpred.settings import Settings
from studpred.warehouse.database import Database

logger = logging.getLogger(__name__)

# Whoever else changes the reporting tables, as erasure does, holds this lock too.
PUBLISH_LOCK = "publish"
STUDENT_FAMILIES = (EARLY_WARNING, "transfer", "fig", "dapamt")
SURVEY_FAMILY = "cream"


def publish(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Publishes each family's newest scores up to `as_of`, and returns a sentence on what was done.

    It is all DELETE and INSERT in one transaction, so readers see the old tables or the new, and never wait.
    """
    with warehouse.lock(PUBLISH_LOCK), warehouse.transaction():
        newest = warehouse.fetch_value("reporting/publish:newest_list")
        if newest and as_of < newest:
            return f"Published nothing for {as_of}: the list for {newest} is newer, and stays."
        runs = {run.family: run for run in warehouse.fetch("reporting/publish:choose_runs", as_of=as_of)}
        if not runs:
            return f"Published nothing for {as_of}: no model has scored anyone yet."
        survey_message = _publish_survey(warehouse, runs.get(SURVEY_FAMILY))
        return _publish_students(warehouse, settings, as_of, runs) + survey_message


def record_contacts(warehouse: Database, frame: pd.DataFrame) -> int:
    """Takes `student_id`, `contact_date` and an optional `contact_note`, all or nothing.

    Rows with no date are the students not yet contacted. Returns how many contacts were new or changed.
    """
    contacts = frame.reindex(columns=["student_id", "contact_date", "contact_note"]).dropna(
        subset="contact_date"
    )
    contacts = contacts.astype(object).where(contacts.notna(), None)
    with warehouse.lock(PUBLISH_LOCK), warehouse.transaction():
        (staged,) = warehouse.fetch(
            "reporting/contacts:stage",
            student_ids=contacts["student_id"].tolist(),
            dates=contacts["contact_date"].tolist(),
            notes=contacts["contact_note"].tolist(),
        )
        if staged.unknown_count:
            raise StudpredError(
                f"No contacts were recorded: {staged.unknown_count} of them name no known student. "
                "Check that the ids have kept their leading zeros."
            )
        if staged.future_count:
            raise StudpredError(
                f"No contacts were recorded: {staged.future_count} of them are dated in the future. "
                "Give the day on which each contact was made."
            )
        return warehouse.execute("reporting/contacts:merge")


def _publish_students(warehouse: Database, settings: Settings, as_of: date, runs: dict[str, Any]) -> str:
    used = [runs[family] for family in STUDENT_FAMILIES if family in runs]
    if not used:
        return f"Published no list for {as_of}: no model has scored a student yet."
    enrolment_count = len(load_cohort(warehouse, choose_running(warehouse, settings, as_of)))
    if not enrolment_count:
        return (
            f"Published no list for {as_of}: nobody is enrolled in a running course. Any earlier list stays."
        )

    logger.info("Publishing %s enrolments", f"{enrolment_count:,}")
    rules = {"as_of": as_of, **settings.watchlist.model_dump()}
    warehouse.execute("reporting/publish:prepare", as_of=as_of)
    _publish_risks(warehouse, rules, runs.get(EARLY_WARNING), runs.get("transfer"))
    warehouse.execute("reporting/publish:course_summary", as_of=as_of)
    warehouse.execute("reporting/publish:grade_forecast", **_describe_run(runs.get("fig")))
    warehouse.execute("reporting/publish:term_outlook", **_describe_run(runs.get("dapamt")))
    warehouse.execute("reporting/watchlist", **rules)
    warehouse.execute("reporting/publish:mark_published", run_ids=[run.run_id for run in used])
    return f"Published {enrolment_count:,} enrolments for {as_of}." + "".join(
        f" {run.family} keeps its predictions of {run.as_of}." for run in used if run.as_of < as_of
    )


def _publish_risks(warehouse: Database, rules: dict[str, Any], warning: Any, transfer: Any) -> None:
    run = _describe_run(warning)
    (earlier,) = warehouse.fetch("reporting/publish:earlier_nights", **run)
    warehouse.execute(
        "reporting/publish:course_risk",
        **rules,
        **run,
        **earlier._asdict(),
        **{f"transfer_{name}": value for name, value in _describe_run(transfer).items()},
        missing_reason=f"This enrolment was not among those scored on {warning.as_of}."
        if warning
        else "There is no early-warning model yet.",
    )
    # A held-back night leaves the history as it was published, with those who have left since.
    if warning and (warning.as_of == rules["as_of"] or not warning.is_published):
        warehouse.execute("reporting/publish:history", **run)


def _publish_survey(warehouse: Database, run: Any) -> str:
    """Survey outcomes need no current enrolments: answers often arrive after teaching has ended."""
    newest = warehouse.fetch_value("reporting/publish:newest_outcomes")
    if not run or (newest and run.as_of < newest):
        return ""
    outcome_count = warehouse.execute("reporting/publish:learning_outcomes", **_describe_run(run))
    warehouse.execute("reporting/publish:mark_published", run_ids=[run.run_id])
    return f" Published {outcome_count:,} survey outcomes of {run.as_of}."


def _describe_run(run: Any) -> dict[str, Any]:
    """Query parameters. They are NULL for a family that has never scored, and so match no scores."""
    values = (run.run_id, run.as_of, run.version_id, run.is_baseline) if run else (None,) * 4
    return dict(zip(("run_id", "run_date", "version_id", "is_baseline"), values, strict=True))
