"""The report for registry staff and advisers: one HTML file that needs no server and no network."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from studpred.reporting.files import replace_file
from studpred.reporting.tables import EVERYONE, Scope, select_rows
from studpred.settings import Settings
from studpred.warehouse.database import Database

TEMPLATES = Path(__file__).with_name("templates")
# Enough to show a trend. Every night would make a large campus's file several times bigger.
CHART_NIGHTS = 14
FAMILY_TITLES = {
    "early_warning": "Course risk",
    "fig": "Grade forecast",
    "dapamt": "Term outlook",
    "transfer": "Activity network",
    "cream": "Survey outcomes",
}


@dataclass(frozen=True)
class SourceState:
    name: str
    summary: str
    details: list[str]
    is_sound: bool


def write_report(
    warehouse: Database,
    settings: Settings,
    path: Path,
    scope: Scope = EVERYONE,
    *,
    is_simulated: bool = False,
) -> None:
    """Only flagged students are written into the file, and only those within `scope`."""
    with warehouse.transaction(is_snapshot=True):
        tables = select_rows(warehouse, scope)

        def fetch(part: str, **parameters: Any) -> list[Any]:
            return warehouse.fetch(f"reporting/report:{part}", **tables, **parameters)

        nights = [night.as_of for night in fetch("nights", night_count=CHART_NIGHTS)]
        lists = {
            name: fetch(name, nights=nights) for name in ("students", "enrolments", "courses", "outcomes")
        }
        facts = {name: fetch(name) for name in ("prediction_dates", "performance", "backtests")}
        (totals,), (imports,), sources = fetch("totals"), fetch("imports"), fetch("sources")

    # A simulated campus lives in its own time.
    yesterday = totals.as_of if is_simulated and totals.as_of else settings.campus.find_yesterday()
    states = [_judge_source(source, yesterday, settings) for source in sources]
    if imports.file_count:
        latest = f"Latest on {_format_date(imports.latest.astimezone(settings.campus.time_zone))}"
        details = [latest, *_describe_rejects(imports.rows_rejected)]
        states.append(SourceState("Files", f"{imports.file_count:,} imported", details, True))
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    page = (
        _create_environment()
        .get_template("report.html")
        .render(
            **facts,
            settings=settings,
            scope=scope,
            is_simulated=is_simulated,
            written_at=datetime.now(settings.campus.time_zone),
            checked_on=yesterday + timedelta(days=1),
            totals=totals,
            sources=states,
            warnings=_list_warnings(totals.as_of, facts["prediction_dates"], states, yesterday, settings),
            has_outcomes=bool(lists["outcomes"]),
            family_titles=FAMILY_TITLES,
            data={
                **{name: _pack(rows) for name, rows in lists.items()},
                "as_of": totals.as_of and _format_date(totals.as_of),
                "nights": nights,
                "high_risk": settings.watchlist.high_risk,
                "levels": settings.survey.levels,
            },
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    with replace_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _judge_source(source: Any, yesterday: date, settings: Settings) -> SourceState:
    last_good = source.last_good_date
    details = [f"Data to {_format_date(last_good)}" if last_good else "Never loaded"]
    details += _describe_rejects(source.rows_rejected)
    if source.failed_datasets:
        summary, is_sound = "Did not load", False
        details.append(f"Affects {', '.join(source.failed_datasets).replace('_', ' ')}")
    elif source.is_unfinished:
        summary, is_sound = "Load not finished", False
    elif _is_stale(last_good, yesterday, settings):
        summary, is_sound = "Out of date", False
    else:
        summary, is_sound = "Up to date", True
    return SourceState(source.source, summary, details, is_sound)


def _describe_rejects(count: int) -> list[str]:
    return [f"{count:,} {'row' if count == 1 else 'rows'} set aside"] if count else []


def _list_warnings(
    as_of: date | None,
    predictions: list[Any],
    sources: list[SourceState],
    yesterday: date,
    settings: Settings,
) -> list[str]:
    if as_of is None:
        return ["No list of students has been published yet."]
    warnings = []
    if _is_stale(as_of, yesterday, settings):
        warnings.append(f"This list is from {_format_date(as_of)}. Nothing since then is in it.")
    newest = max((prediction.as_of for prediction in predictions), default=as_of)
    warnings += [
        f"{prediction.name} could not be updated, and are from {_format_date(prediction.as_of)}."
        for prediction in predictions
        if prediction.as_of < newest
    ]
    if unsound := [source.name for source in sources if not source.is_sound]:
        warnings.append(f"The latest data from {' and '.join(unsound)} is missing.")
    return warnings


def _is_stale(day: date, yesterday: date, settings: Settings) -> bool:
    return (yesterday - day).days >= settings.operations.stale_after_days


def _pack(rows: list[Any]) -> dict[str, Any]:
    """Column names are written once, not in every row."""
    return {"names": rows[0]._fields if rows else (), "rows": rows}


def _format_date(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _create_environment() -> Environment:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"default": str, "separators": (",", ":")}
    environment.filters |= {
        "day": _format_date,
        "thousands": "{:,}".format,
        "figure": lambda value: "–" if value is None else f"{value:.3f}",
    }
    return environment
