"""Holds back a source whose account of the past no longer agrees with the one that it gave before."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from psycopg2 import sql

from studpred.ingest.load import Load
from studpred.ingest.merge import EVERYTHING
from studpred.ingest.staging import Stage, join_sql
from studpred.quality.loads import Share, is_too_many
from studpred.warehouse.planner import avoid_loops

# Without any one of these, nobody is on the list.
ROLL_DATASETS = ("terms", "offerings", "students", "enrolments")
PERIODS = {
    "running": ", counting the running terms",
    "latest": ", counting the latest finished terms",
    None: "",
}
FATES = {"gone": "have gone from the source", "changed": "contradict what the source gave before"}
DOUBT = "It may be half refreshed, or be another database: see to that, and run the load again."
# The newest days that hold this many events are enough to tell one database from another.
EVENTS_COMPARED = 1000


def judge_snapshot(
    stage: Stage, given: Collection[str], scope: sql.Composable, removable: sql.Composable
) -> None:
    """Call it before merging. `scope` is the held rows that were read again, and `removable` those that may go."""
    parameters = _describe(stage, given)
    is_emptied = not stage.result.rows_read and stage.dataset.name in ROLL_DATASETS
    tolerated = 0 if is_emptied else stage.load.settings.quality.tolerated_rows
    with avoid_loops(stage.load.warehouse):
        rows = stage.fetch("ingest/agreement:differences", scope=scope, removable=removable, **parameters)
        differing = {fate: Counter[str]() for fate in FATES}
        for row in rows:
            differing[row.fate][row.period] = max(row.row_count, 0)
        if all(counts.total() <= tolerated for counts in differing.values()):
            return

        def find_doubt(among: sql.Composable) -> str | None:
            sizes = Counter(dict(stage.fetch("ingest/agreement:sizes", among=among, **parameters)))
            return _find_doubt(stage, differing, sizes, tolerated)

        # What is a small share of the rows that were read again is a smaller one of all, which are slow to count.
        doubt = find_doubt(scope)
        if doubt and not stage.result.is_sample:
            doubt = find_doubt(EVERYTHING)
    if doubt:
        stage.load.hold_back(doubt)


def _find_doubt(
    stage: Stage, differing: dict[str, Counter[str]], sizes: Counter[str], tolerated: int
) -> str | None:
    quality = stage.load.settings.quality
    for fate, most in (("gone", quality.max_removed_share), ("changed", quality.max_changed_share)):
        for period, wording in PERIODS.items():
            count, total = (
                counts[period] if period else counts.total() for counts in (differing[fate], sizes)
            )
            if count > tolerated and is_too_many(f"rows {fate}", Share(count, total), most):
                # For a term's coursework, the total is not of rows alone.
                counted = f"{count:,}" if period and _is_coursework(stage) else f"{count:,} of {total:,}"
                return f"{counted} rows of {stage.dataset.name} {FATES[fate]}{wording}. {DOUBT}"
    return None


def _is_coursework(stage: Stage) -> bool:
    """Early in a term these have so few rows that one lecturer's tidying would be a large share of them."""
    return stage.dataset.name in ("results", "extensions", "submissions", "marks", "attendance")


def _describe(stage: Stage, given: Collection[str]) -> dict[str, Any]:
    dataset = stage.dataset
    settled = [column.name for column in dataset.values if column.is_settled]
    # In another time zone, dates are bound to differ.
    compared = [] if stage.load.is_zone_changed else [name for name in settled if name in given]
    keys = [column.name for column in dataset.key]
    subject = "term" if "term_code" in keys and dataset.name != "staff" else "student"
    if subject == "student" and not dataset.has("student_id"):
        subject = "term"
    return {
        "periods": stage.render("ingest/agreement:periods"),
        "period": stage.render(f"ingest/agreement:period_of_{subject}"),
        "is_counted": sql.SQL("{} AND {}").format(
            stage.parameters["is_open"], sql.SQL(dataset.is_substantial)
        ),
        "agrees": join_sql(
            [f"(held.{name} IS NULL OR held.{name} = checked.{name})" for name in compared] or ["true"],
            " AND ",
        ),
        # Where nothing is ever settled, as in who advises whom, rows may give way to others wholesale.
        "is_net": not settled,
        "is_coursework": _is_coursework(stage) and not stage.result.is_sample,
    }


def judge_events(stage: Stage, first_date: date, last_date: date) -> bool:
    """Whether tonight's overlap has other events in place of ours. That passes only in an accepted load.

    A restored backup lacks some of ours, and a late upload adds to them. Only another database does both.
    """
    days, held = [], 0
    for day, count in reversed(
        stage.fetch("ingest/events:totals", first_date=first_date, last_date=last_date)
    ):
        if held < EVENTS_COMPARED:
            days.append(day)
            held += count
    replaced = stage.fetch_value("ingest/agreement:count_replaced", days=days) if days else 0
    quality, name = stage.load.settings.quality, stage.dataset.name
    share = Share(replaced, held)
    if replaced <= quality.tolerated_rows or not is_too_many(
        "events replaced", share, quality.max_changed_share
    ):
        return False
    stage.load.hold_back(
        f"In place of {replaced:,} of the {held:,} events of {name} that it gave from {min(days)} to {max(days)}, "
        "the source now has others. It is not the database that was loaded before: check its address."
    )
    return True


@contextmanager
def judging_roll(load: Load, datasets: Collection[str]) -> Iterator[None]:
    """The list must not lose many of its enrolments in the block, whichever dataset they go with."""

    def count(offerings: Collection[tuple[str, str]]) -> dict[tuple[str, str], int]:
        rows = load.warehouse.fetch(
            "ingest/agreement:roll",
            as_of=load.as_of,
            terms=[term for term, _ in offerings],
            courses=[course for _, course in offerings],
        )
        return {(row.term_code, row.course_code): row.size for row in rows}

    before = count(()) if set(datasets) & set(ROLL_DATASETS) else {}
    yield
    # A sample of the enrolments cannot follow a renamed course.
    if not before or any(result.is_sample and result.dataset == "enrolments" for result in load.results):
        return
    # An offering whose end has moved to before tonight has lost nobody.
    after, quality = count(before), load.settings.quality
    total = sum(before.values())
    lost = total - sum(after.values())
    if lost > quality.tolerated_rows and is_too_many(
        "enrolments lost", Share(lost, total), quality.unenrolled_share
    ):
        load.hold_back(
            f"{lost:,} of {total:,} enrolments in running courses have gone from the source, or have lost their "
            f"student, offering or term. {DOUBT}"
        )
