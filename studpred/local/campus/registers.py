"""Attendance, which the records system holds for the courses that take a register."""

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.local.campus.study import Study, find_daily_drive
from studpred.local.campus.timeline import Timeline

TEACHING_WEEKS = 13


def plan_sessions(random: np.random.Generator, courses: pd.DataFrame) -> pd.DataFrame:
    """Most courses take no register. A few take two on the same day."""
    count = len(courses)
    return courses.assign(
        registers_a_week=random.choice(3, count, p=[0.6, 0.34, 0.06]),
        class_weekday=random.integers(0, 5, count),
        class_appeal=random.normal(0, 0.4, count),
    )


def record_study(timeline: Timeline, random: np.random.Generator, study: Study) -> None:
    term, enrolments = study.term, study.enrolments
    traits = [
        "offering",
        "student_id",
        "start_day",
        "stop_day",
        "gone_day",
        "attendance_habit",
        "is_commuter",
    ]
    rows = enrolments[traits].reset_index(names="enrolment").merge(_draw_sessions(random, study))
    rows = rows[(rows["start_day"] < rows["day"]) & ~(rows["stop_day"] < rows["day"] + 1)]
    count = len(rows)
    drive = find_daily_drive(enrolments)[rows["enrolment"], rows["day"]]
    habit = rows["attendance_habit"] + rows["class_appeal"] - 0.3 * rows["is_commuter"]
    comes = random.random(count) < expit(2.0 + 0.6 * drive + habit - 0.008 * rows["day"])
    fate = random.random(count)
    has_note = ~comes & (fate < 0.16) & np.isfinite(drive)
    entered = term.find_times(rows["entry_day"])
    marks = timeline.add(
        "register_mark",
        entered,
        term=term.code,
        course=rows["course_code"],
        student_id=rows["student_id"],
        held_on=term.find_times(rows["day"]),
        slot=rows["slot"],
        code=np.select([comes & (fate < 0.07), comes, has_note & (fate < 0.1)], ["L", "P", "E"], "A"),
        entered_on=entered,
    )
    # The other notes come after the register, and change it.
    is_amended = (has_note & (fate >= 0.1)).to_numpy()
    amended = marks.assign(code="E", entered_on=term.find_times(rows["entry_day"] + 6))[is_amended]
    timeline.record("register_mark", amended["entered_on"], amended, "update")


def _draw_sessions(random: np.random.Generator, study: Study) -> pd.DataFrame:
    """Those whose register was taken. Some are typed in days later."""
    plan = study.offerings[["course_code", "registers_a_week", "class_weekday", "class_appeal"]]
    slots = pd.MultiIndex.from_product([range(TEACHING_WEEKS), (1, 2)], names=["week", "slot"])
    sessions = plan.reset_index(names="offering").merge(slots.to_frame(index=False), how="cross")
    day = 7 * sessions["week"] + sessions["class_weekday"]
    count = len(sessions)
    is_held = (sessions["slot"] <= sessions["registers_a_week"]) & ~day.isin(study.term.holiday)
    delay = np.where(random.random(count) < 0.1, random.integers(1, 6, count), 0)
    return sessions.assign(day=day, entry_day=day + delay + 0.75)[is_held & (random.random(count) < 0.92)]
