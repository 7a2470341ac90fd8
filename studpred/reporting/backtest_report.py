"""One page for the committee that decides on going live. It holds figures for groups, and names no student."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from studpred.errors import StudpredError
from studpred.evaluation.audit_groups import load_audit_groups
from studpred.evaluation.capacity import FEWEST_FAILING, Catch, draw_lists, measure_catch
from studpred.evaluation.fairness import GroupAudit, audit_fairness
from studpred.reporting.files import replace_file
from studpred.reporting.pages import templates
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame
from studpred.warehouse.planner import join_whole_tables

if TYPE_CHECKING:
    from studpred.pipeline.backtest import Backtest


def write_backtest_report(warehouse: Database, settings: Settings, backtest: Backtest, path: Path) -> None:
    rows = backtest.rows.assign(
        risk=backtest.predictions["risk"],
        baseline_risk=backtest.baseline.reindex(columns=["risk"])["risk"],
        is_at_risk=backtest.labels["is_at_risk"].astype(float),
    ).dropna(subset=["risk", "is_at_risk"])
    if rows.empty:
        raise StudpredError(
            "No outcome of these terms is known yet, so there is no report. Name finished terms."
        )
    term_codes, is_of_courses = list(backtest.methods), "course_code" in rows
    with join_whole_tables(warehouse):
        first_years = read_frame(warehouse, "reporting/audit:first_years", term_codes=term_codes)
    caseloads = warehouse.fetch("reporting/audit:caseloads", term_codes=term_codes)
    groups = load_audit_groups(warehouse, settings, term_codes)

    capacity_share = _find_capacity_share(caseloads, settings)
    students = draw_lists(rows, capacity_share, settings.watchlist.medium_risk if is_of_courses else 0)
    students = students.merge(first_years, how="left", on=["term_code", "student_id"])
    # Both sides are measured on the same students, so a term with no baseline stays out of the comparison.
    has_baseline = students["is_listed_by_baseline"].notna()
    compared = students[has_baseline] if has_baseline.any() else students
    cohorts = {
        "All students": compared,
        "First-years": compared[compared["is_first_year"] == 1],
        "Later years": compared[compared["is_first_year"] == 0],
    }
    page = templates.get_template("backtest.html").render(
        settings=settings,
        is_of_courses=is_of_courses,
        written_at=datetime.now(settings.campus.time_zone),
        methods=backtest.methods,
        baseline_method=backtest.family.baseline.method.removeprefix("baseline: "),
        capacity_share=capacity_share,
        adviser_count=sum(caseload.adviser_id is not None for caseload in caseloads),
        left_out=[code for code in term_codes if code not in set(compared["term_code"])],
        overall=measure_catch(compared),
        cohorts={
            name: (measure_catch(members), _measure_days(members))
            for name, members in cohorts.items()
            if len(members)
        },
        terms={code: measure_catch(members) for code, members in students.groupby("term_code")},
        audits=_audit(rows, students, groups),
        empty_groups=[title for title in settings.audit.groups if groups[title].isna().all()],
        fewest_failing=FEWEST_FAILING,
    )
    with replace_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _find_capacity_share(caseloads: list[Any], settings: Settings) -> float:
    """The places on all the advisers' lists, as a share of the students."""
    capacity, unassigned_share = settings.watchlist.adviser_capacity, settings.watchlist.unassigned_share
    places = sum(
        min(count, capacity if adviser else max(capacity, unassigned_share * count))
        for adviser, count in caseloads
    )
    return places / sum(count for _, count in caseloads)


def _measure_days(students: pd.DataFrame) -> dict[int, Catch]:
    return {day: measure_catch(students[students["day"] == day]) for day in sorted(set(students["day"]))}


def _audit(rows: pd.DataFrame, students: pd.DataFrame, groups: pd.DataFrame) -> list[GroupAudit]:
    """Misses and false alarms are of students. A risk is of one course, so it is checked against that course."""
    by_student = audit_fairness(students.assign(is_flagged=students["is_listed"]), groups)
    by_course = audit_fairness(rows.assign(is_flagged=False), groups)
    return [
        replace(audit, findings=(*audit.findings[:2], of_courses.findings[2]))
        for audit, of_courses in zip(by_student, by_course, strict=True)
    ]
