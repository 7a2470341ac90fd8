"""The report for registry staff and advisers: one HTML file that needs no server and no network."""

import base64
import hashlib
from dataclasses import dataclass, fields
from datetime import date, datetime
from pathlib import Path
from typing import Any

from psycopg2 import sql

from studpred.models import FAMILY_TITLES
from studpred.reporting.accuracy import sum_up_accuracy
from studpred.reporting.files import replace_file
from studpred.reporting.pages import format_date, templates
from studpred.reporting.tables import EVERYONE, Scope, find_staff_name, select_rows
from studpred.settings import Settings
from studpred.settings.survey import Survey
from studpred.warehouse.database import Database

SCRIPT_FOLDER = Path(__file__).with_name("templates")
# In this order: each uses names from those before it.
SCRIPTS = ("report_parts.js", "report_charts.js", "report_student.js", "report_lists.js", "report.js")
# Enough to show a trend. Every night would make a large campus's file several times bigger.
CHART_NIGHTS = 14
# In a report on more students than this, those at low risk come without their history and reasons.
DETAILED_STUDENTS = 3_000
USUAL_OUTCOMES = {
    "intellectual": "how much they feel they grew in knowledge and problem solving",
    "social": "how much they feel they grew in working with others",
    "civic": "how much they feel they grew in care for the community",
    "personal": "how much better they feel they know themselves",
    "overall": "how much they feel they learned in all",
}


@dataclass(frozen=True)
class SourceState:
    name: str
    summary: str
    details: list[str]
    is_sound: bool


@dataclass(frozen=True)
class Background:
    """What every report of one list shares, whatever its scope. It takes reading the whole campus."""

    performance: list[Any]
    backtests: list[Any]
    outreach: list[Any]
    sources: list[Any]
    imports: list[Any]
    prediction_dates: list[Any]
    flag_outcomes: list[Any]


def read_background(warehouse: Database, settings: Settings) -> Background:
    risk = settings.watchlist.medium_risk
    return Background(
        *(warehouse.fetch(f"reporting/report:{part.name}", medium_risk=risk) for part in fields(Background))
    )


def write_report(
    warehouse: Database,
    settings: Settings,
    path: Path,
    scope: Scope = EVERYONE,
    *,
    is_simulated: bool = False,
    background: Background | None = None,
) -> None:
    """Only the students within `scope` are written into the file."""
    watchlist = settings.watchlist
    with warehouse.transaction(is_snapshot=True):
        tables = select_rows(warehouse, scope)

        def fetch(part: str, **parameters: Any) -> list[Any]:
            return warehouse.fetch(f"reporting/report:{part}", **tables, **parameters)

        (totals,) = fetch("totals")
        staff_name = find_staff_name(warehouse)
        limits = {"is_small": totals.students <= DETAILED_STUDENTS, "medium_risk": watchlist.medium_risk}
        tables["detailed"] = sql.SQL(warehouse.render("reporting/report:detailed", **tables, **limits))
        nights = [night.as_of for night in fetch("nights", night_count=CHART_NIGHTS)]
        lists = {"students": read_students(warehouse, tables)} | {
            name: fetch(name, nights=nights, is_limited=scope.is_limited, **limits)
            for name in ("enrolments", "outlooks", "contacts", "courses", "outcomes")
        }
        background = background or read_background(warehouse, settings)

    sources = _judge_sources(background.sources, background.imports[0], totals.as_of, settings)
    script = "".join((SCRIPT_FOLDER / name).read_text(encoding="utf-8") for name in SCRIPTS)
    written_at = datetime.now(settings.campus.time_zone)
    page = templates.get_template("report.html").render(
        performance=background.performance,
        backtests=background.backtests,
        outreach=background.outreach,
        settings=settings,
        scope=scope,
        staff_name=staff_name,
        is_simulated=is_simulated,
        is_provisional=any(student.is_provisional for student in lists["students"]),
        written_at=written_at,
        totals=totals,
        sources=sources,
        warnings=_list_warnings(totals.as_of, background.prediction_dates, sources),
        accuracy=sum_up_accuracy(background.flag_outcomes, background.backtests),
        survey_terms=sorted({row.term for row in lists["outcomes"] if row.term}),
        outcome_meanings={
            row.outcome: _explain_outcome(row.outcome, settings.survey) for row in lists["outcomes"]
        },
        family_titles=FAMILY_TITLES,
        data={
            **{name: _pack(rows) for name, rows in lists.items()},
            "as_of": totals.as_of,
            # A simulated campus lives in its own time.
            "frozen_at": totals.as_of if is_simulated else None,
            "written_on": written_at.date(),
            "time_zone": settings.campus.time_zone.key,
            "nights": nights,
            "starts": {
                "medium": round(watchlist.medium_risk * 100),
                "high": round(watchlist.high_risk * 100),
            },
            "levels": settings.survey.levels,
        },
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replace_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def read_students(warehouse: Database, tables: dict[str, sql.SQL]) -> list[Any]:
    """Takes what `select_rows` gives. The weekly mail counts these same rows, so that it agrees with the report."""
    return warehouse.fetch("reporting/report:students", **tables)


def _judge_sources(
    sources: list[Any], imports: Any, as_of: date | None, settings: Settings
) -> list[SourceState]:
    states = [_judge_source(source, as_of) for source in sources]
    if imports.file_count:
        latest = f"Latest on {format_date(imports.latest.astimezone(settings.campus.time_zone))}"
        details = [latest, *_describe_rejects(imports.rows_rejected)]
        states.append(SourceState("Files", f"{imports.file_count:,} imported", details, True))
    return states


def _judge_source(source: Any, as_of: date | None) -> SourceState:
    """Against the list's own date. How old the list is, the page works out on the day that it is read."""
    last_good = source.last_good_date
    details = [f"Data to {format_date(last_good)}" if last_good else "Never loaded"]
    details += _describe_rejects(source.rows_rejected)
    if source.failed_datasets:
        summary, is_sound = "Did not load", False
        details.append(f"Affects {', '.join(source.failed_datasets).replace('_', ' ')}")
    elif source.is_unfinished:
        summary, is_sound = "Load not finished", False
    elif as_of and last_good < as_of:
        summary, is_sound = "Behind the list", False
    else:
        summary, is_sound = "Loaded", True
    return SourceState(source.source, summary, details, is_sound)


def _describe_rejects(count: int) -> list[str]:
    return [f"{count:,} {'row' if count == 1 else 'rows'} set aside"] if count else []


def _list_warnings(as_of: date | None, predictions: list[Any], sources: list[SourceState]) -> list[str]:
    if as_of is None:
        return ["No list of students has been published yet."]
    newest = max((prediction.as_of for prediction in predictions), default=as_of)
    warnings = [
        f"{prediction.name} were last updated on {format_date(prediction.as_of)}."
        for prediction in predictions
        if prediction.as_of < newest
    ]
    if unsound := [source.name for source in sources if not source.is_sound]:
        warnings.append(f"The latest data from {' and '.join(unsound)} is missing.")
    return warnings


def _explain_outcome(outcome: str, survey: Survey) -> str:
    items = survey.outcomes.get(outcome, ())
    if items and all(item in survey.questions for item in items):
        return f"their answers to {', '.join(f'“{survey.questions[item]}”' for item in items)}"
    if items and items == Survey().outcomes.get(outcome):
        return USUAL_OUTCOMES[outcome]
    return f"their answers to {', '.join(items) or 'the questions of that name'}"


def _pack(rows: list[Any]) -> dict[str, Any]:
    """By column: its distinct values, and each row's place among them. Most values are repeated thousands of times."""
    columns = {}
    for name in rows[0]._fields if rows else ():
        known: dict[Any, int] = {}
        places = [known.setdefault(getattr(row, name), len(known)) for row in rows]
        columns[name] = {"values": list(known), "places": places}
    return columns
