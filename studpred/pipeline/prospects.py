"""Publishes what the course risks add up to. It runs inside `publish`, once `course_risk` is filled.

The totals are worked out here, and not when a family scores, so that they agree with the published risks even
on a night when one family is held back.
"""

from datetime import date
from typing import Any

import pandas as pd

from studpred.models import EARLY_WARNING, dependence, prospects
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame, write_frame

DECIMALS = 6


def publish_totals(warehouse: Database, settings: Settings, as_of: date, runs: dict[str, Any]) -> None:
    """On a night with a list: progression, resit places, and the term outlook's share of them."""
    courses, correlations = _read_courses(warehouse, settings, as_of), _read_correlations(warehouse, runs)
    _write_progression(warehouse, settings, as_of, courses, correlations["student"])

    warehouse.execute("publish/prospects:clear_resit_places")
    if courses["risk"].isna().all():
        return
    resit_places = prospects.count_resits(courses, correlations)
    write_frame(warehouse, "publishing.resit_places", resit_places.round(DECIMALS))

    outlook = read_frame(warehouse, "publish/prospects:outlook")
    if not outlook.empty:
        aligned = prospects.align_outlook(outlook, courses, settings.probation, correlations["student"])
        warehouse.execute("publish/prospects:open_outlook")
        write_frame(warehouse, "pg_temp.aligned", aligned.round(DECIMALS))
        warehouse.execute("publish/prospects:align_outlook")


def publish_progression(warehouse: Database, settings: Settings, as_of: date, runs: dict[str, Any]) -> None:
    """On any other night, as results come in. A past date never replaces newer figures."""
    if warehouse.fetch_value("publish/prospects:is_overtaken", as_of=as_of):
        return
    courses, correlations = _read_courses(warehouse, settings, as_of), _read_correlations(warehouse, runs)
    _write_progression(warehouse, settings, as_of, courses, correlations["student"])


def _read_courses(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    courses = read_frame(
        warehouse,
        "publish/prospects:courses",
        as_of=as_of,
        first_month=settings.progression.first_month,
        pass_mark=settings.grading.pass_mark,
    )
    return prospects.assign_chances(courses)


def _read_correlations(warehouse: Database, runs: dict[str, Any]) -> dict[str, float]:
    """Those that the serving early warning measured when it was tested, or else the usual ones."""
    run = runs.get(EARLY_WARNING)
    measured = run and warehouse.fetch_value("publish/prospects:correlations", version_id=run.version_id)
    return dependence.USUAL | (measured or {})


def _write_progression(
    warehouse: Database, settings: Settings, as_of: date, courses: pd.DataFrame, correlation: float
) -> None:
    warehouse.execute("publish/prospects:clear_progression")
    if not courses["is_current"].any():
        return
    credits = prospects.project_credits(courses, settings.progression, correlation).round(DECIMALS)
    people = read_frame(
        warehouse,
        "publish/prospects:people",
        as_of=as_of,
        term_codes=credits["term_code"].tolist(),
        student_ids=credits["student_id"].tolist(),
    )
    write_frame(warehouse, "reporting.progression", credits.merge(people).assign(as_of=as_of))
