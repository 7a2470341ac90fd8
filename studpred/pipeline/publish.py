"""Turns stored scores into the reporting tables.

Each table is filled by `sql/publish/<table>.sql`, which may use:

- `cohort`, tonight's enrolments, and `studying`, the name, programme and adviser of each student who may be published;
- `model.output(outputs, 'name')`, which reads a stored score and fails when it has no such output;
- the parameters `as_of`, `fewest_people`, `holidays` and every `[watchlist]` setting;
- its family's `run_id`, `run_date`, `version_id`, `is_baseline` and `is_carried_over`, and any family's with that
  family's name in front, as in `transfer_run_id`.

A function that stands in for such a file is called with the warehouse, the settings, the date and each family's run.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pkgutil import resolve_name
from typing import Any

from studpred.anonymity import FEWEST_PEOPLE
from studpred.errors import HeldBack
from studpred.features.cohort import choose_running, open_cohort
from studpred.features.holidays import list_holiday_dates
from studpred.models import EARLY_WARNING, LISTINGS, RETENTION, Listing
from studpred.pipeline.journal import recorded
from studpred.pipeline.list_check import hold_if_jumped, record_list
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import record_titles
from studpred.warehouse.planner import avoid_loops, avoid_merge_joins

# Whoever else changes the reporting tables, as erasure does, holds this lock too.
PUBLISH_LOCK = "publish"
# These draw on the families' tables, so they are filled last, on each night that has a list.
DERIVED_TABLES = ("course_summary", "student_overview", "places")


@recorded("publish")
def publish(warehouse: Database, settings: Settings, as_of: date, *, is_accepted: bool = False) -> str:
    """Publishes each family's newest scores up to `as_of`, and returns a sentence on what was done.

    It is all DELETE and INSERT in one transaction, so readers see the old tables or the new, and never wait.
    Raises `HeldBack` if the list has jumped, unless an operator has accepted that.
    """
    with warehouse.lock(PUBLISH_LOCK), warehouse.transaction():
        newest = warehouse.fetch_value("reporting/publish:newest_list")
        if newest and as_of < newest:
            return f"Published nothing for {as_of}: the list for {newest} is newer, and stays."
        runs = {run.family: run for run in warehouse.fetch("reporting/publish:choose_runs", as_of=as_of)}
        if not runs:
            return f"Published nothing for {as_of}: no model has scored anyone yet."
        record_titles(warehouse)
        with _open_students(warehouse, settings, as_of, runs) as enrolment_count:
            refusal = None if is_accepted else hold_if_jumped(warehouse, as_of, runs.get(EARLY_WARNING))
            if not refusal:
                return _publish_tables(warehouse, settings, as_of, runs, enrolment_count)
    # Outside the transaction, which has recorded the hold.
    raise HeldBack(refusal)


@contextmanager
def _open_students(
    warehouse: Database, settings: Settings, as_of: date, runs: dict[str, Any]
) -> Iterator[int]:
    """`cohort` and `studying` exist within the block. Gives the number of enrolments."""
    between_terms = [listing for listing in LISTINGS if listing.between_terms]
    # Tonight's rows are in no statistics yet, so the planner expects a row or two.
    with open_cohort(warehouse, choose_running(warehouse, settings, as_of)) as cohort, avoid_loops(warehouse):
        avoid_merge_joins(warehouse)
        warehouse.execute(
            "reporting/publish:open_students",
            as_of=as_of,
            between_terms_run_ids=_list_run_ids(between_terms, runs),
        )
        yield len(cohort)
        # After an error, the rollback drops it.
        warehouse.execute("reporting/publish:close_students")


def _publish_tables(
    warehouse: Database, settings: Settings, as_of: date, runs: dict[str, Any], enrolment_count: int
) -> str:
    has_list = enrolment_count > 0 and any(
        listing.name in runs and not listing.is_apart_from_list for listing in LISTINGS
    )
    overtaken = {row.family for row in warehouse.fetch("reporting/publish:overtaken_families", as_of=as_of)}
    due = [
        listing
        for listing in LISTINGS
        if listing.name not in overtaken and (has_list or listing.between_terms)
    ]

    if not has_list:
        resolve_name("studpred.pipeline.prospects:publish_progression")(warehouse, settings, as_of, runs)
    parameters = _gather_parameters(settings, as_of, runs)
    remarks = _copy_contacts(warehouse, as_of)
    # A family that has never scored still fills its tables: course_risk then says why nobody has a risk.
    for listing in due:
        for table in listing.tables if has_list else listing.between_terms:
            if ":" in table:
                resolve_name(f"studpred.pipeline.{table}")(warehouse, settings, as_of, runs)
            else:
                warehouse.execute(
                    f"publish/{table}", **parameters, **_describe_run(runs.get(listing.name), as_of)
                )
    if has_list:
        record_list(warehouse, as_of)
        for table in DERIVED_TABLES:
            warehouse.execute(f"publish/{table}", **parameters)
    if RETENTION not in overtaken:
        warehouse.execute("publish/overview_between_terms", **parameters)
    warehouse.execute("reporting/publish:mark_published", run_ids=_list_run_ids(due, runs))

    if has_list:
        sentences = [f"Published {enrolment_count:,} enrolments for {as_of}."]
    elif enrolment_count:
        sentences = [f"Published no list for {as_of}: no model has scored an enrolment yet."]
    else:
        sentences = [
            f"Published no list for {as_of}: nobody is enrolled in a running course. Any earlier list stays."
        ]
    for listing in due:
        if (run := runs.get(listing.name)) and run.as_of < as_of:
            sentences.append(f"{listing.name} keeps its predictions of {run.as_of}.")
        elif run and not has_list:
            sentences.append(f"Published {listing.title.lower()} of {as_of}.")
    return " ".join(sentences + remarks)


def _copy_contacts(warehouse: Database, as_of: date) -> list[str]:
    """Readers may write to the contacts, and so may lock them. The list goes out all the same, with a remark."""
    if warehouse.fetch_value("reporting/publish:try_reading_contacts"):
        warehouse.execute("publish/last_contacts", as_of=as_of)
        return []
    holder = warehouse.fetch_value("reporting/publish:contacts_holder") or "a reader"
    return [f"Contacts since the last list were not counted, because {holder} has locked reporting.contacts."]


def _list_run_ids(listings: Sequence[Listing], runs: dict[str, Any]) -> list[int]:
    return [runs[listing.name].run_id for listing in listings if listing.name in runs]


def _gather_parameters(settings: Settings, as_of: date, runs: dict[str, Any]) -> dict[str, Any]:
    of_runs = {
        f"{listing.name}_{name}": value
        for listing in LISTINGS
        for name, value in _describe_run(runs.get(listing.name), as_of).items()
    }
    return {
        "as_of": as_of,
        "fewest_people": FEWEST_PEOPLE,
        "holidays": list_holiday_dates(settings),
        **settings.watchlist.model_dump(),
        **of_runs,
    }


def _describe_run(run: Any, as_of: date) -> dict[str, Any]:
    """Query parameters. They are NULL for a family that has never scored, and so match no scores."""
    return {
        "run_id": run and run.run_id,
        "run_date": run and run.as_of,
        "version_id": run and run.version_id,
        "is_baseline": run and run.is_baseline,
        "is_carried_over": run and run.is_published and run.as_of < as_of,
    }
