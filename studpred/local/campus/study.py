"""What really happens in a term: who takes what, hands in what, withdraws and passes.

The four source systems each record their own part of it. Times here are days from the term's start, and NaN
means never. A frame's `student`, `offering`, `enrolment` or `assessment` is a row number in that frame.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.local.campus import careers
from studpred.local.campus.calendar import TERM_DAYS, Term
from studpred.local.campus.people import YEARS_OF_STUDY, list_offerings

PASS_MARK = 50
ASSESSMENTS = pd.DataFrame(
    [
        ("quiz", "Quiz 1", "Checkpoint A", 18, 0.10, 20),
        ("assign", "Essay 1", "Short Paper", 32, 0.15, 100),
        ("quiz", "Quiz 2", "Checkpoint B", 49, 0.10, 20),
        ("assign", "Essay 2", "Final Essay", 81, 0.15, 50),
        ("exam", "Exam", "Written Examination", 97, 0.50, 100),
    ],
    columns=["kind", "name", "new_name", "due_day", "weight", "max_score"],
)
SLUMP = 1.2  # the drive, in standard deviations, that illness or money trouble takes away


@dataclass(frozen=True)
class Study:
    term: Term
    students: pd.DataFrame  # those who start the term
    offerings: pd.DataFrame
    enrolments: pd.DataFrame
    assessments: pd.DataFrame
    work: pd.DataFrame  # one row for each enrolment and assessment


def simulate_terms(
    random: np.random.Generator,
    office: np.random.Generator,
    everybody: pd.DataFrame,
    courses: pd.DataFrame,
    terms: list[Term],
) -> Iterator[Study]:
    owed = pd.DataFrame({"number": [0], "course_code": "", "previous_attempts": 0}).iloc[:0]
    for term_number, term in enumerate(terms):
        students = careers.draw_interruptions(office, _start_term(random, everybody, term, term_number))
        offerings = list_offerings(courses, term, term == terms[-1])
        offerings["results_day"] = TERM_DAYS + random.integers(16, 31, len(offerings)) + 0.6
        enrolments = _enrol(random, students, offerings, owed)
        assessments = _set_assessments(offerings, term.academic_year == terms[-1].academic_year)
        work = _do_work(random, enrolments, assessments)
        enrolments = _examine(office, enrolments, work)
        students = careers.end_term(office, students, enrolments, term)
        everybody = careers.carry_forward(office, everybody, students, term_number)

        # Those on leave take the whole term again when they come back.
        is_owed = ~enrolments["is_passed"] & ~enrolments["is_swap"] & ~enrolments["is_on_leave"]
        retakes = enrolments[is_owed & (random.random(len(enrolments)) < 0.8)][owed.columns]
        owed = pd.concat(
            [
                owed[~owed["course_code"].isin(offerings["course_code"])],
                retakes.assign(previous_attempts=retakes["previous_attempts"] + 1),
            ]
        )
        yield Study(term, students, offerings, enrolments, assessments, work)


def find_daily_drive(people: pd.DataFrame) -> np.ndarray:
    """(students or enrolments, days). Minus infinity for those who have stopped coming."""
    days = np.arange(TERM_DAYS)
    drive = people[["drive"]].to_numpy() - SLUMP * (days >= people[["slump_day"]].to_numpy())
    return np.where(days + 1 > people[["gone_day"]].to_numpy(), -np.inf, drive)


def _start_term(
    random: np.random.Generator, everybody: pd.DataFrame, term: Term, term_number: int
) -> pd.DataFrame:
    students = everybody.assign(year_of_study=term.academic_year - everybody["entry_year"] + 1)
    is_studying = students["year_of_study"].between(1, YEARS_OF_STUDY) & (
        students["next_term"] <= term_number
    )
    students = students[is_studying].reset_index(drop=True)
    count = len(students)
    drive = 0.65 * students["diligence"] + random.normal(0, 0.45, count)
    leaves = random.random(count) < expit(-4.5 - 0.5 * drive)
    return students.assign(
        is_new=~students["has_started"],
        is_back=students["has_started"] & (students["next_term"] == term_number),  # from leave
        drive=drive,
        slump_day=np.where(random.random(count) < 0.15, random.integers(10, 95, count), np.nan),
        leave_day=np.where(leaves, random.integers(20, 90, count) + 0.5, np.nan),
    )


def _examine(random: np.random.Generator, enrolments: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
    """Most who fail sit again, for a mark that is capped at the pass mark."""
    counted = work["weight"].where(~work["is_excused"], 0)
    earned = (work["percent"].fillna(0) * counted).groupby(work["enrolment"]).sum()
    score = (earned / counted.groupby(work["enrolment"]).sum()).round(1).where(enrolments["stop_day"].isna())
    count = len(enrolments)
    resits = (score < PASS_MARK) & enrolments["gone_day"].isna() & (random.random(count) < 0.75)
    resit_score = random.normal(57 + 9 * enrolments["skill"], 11).clip(0, PASS_MARK).round()
    return enrolments.assign(
        score=score,
        resit_score=np.where(resits, resit_score, np.nan),
        is_failed=score < PASS_MARK,
        is_passed=(score >= PASS_MARK) | (resits & (resit_score >= PASS_MARK)),
        is_on_leave=(enrolments["left_reason"] == "leave")
        & (enrolments["stop_day"] == enrolments["leave_day"]),
    )


def _enrol(
    random: np.random.Generator, students: pd.DataFrame, offerings: pd.DataFrame, owed: pd.DataFrame
) -> pd.DataFrame:
    seats = offerings.drop(columns="number").reset_index(names="offering")
    people = students.reset_index(names="student")
    planned = people.merge(seats, on=["programme", "year_of_study"])
    is_taken = planned["taste"].between(planned["taste_from"], planned["taste_to"], inclusive="left")
    is_put_off = planned["is_part_time"] & (random.random(len(planned)) < 0.4)
    retaken = people.merge(owed).merge(seats.drop(columns=["programme", "year_of_study"]))
    enrolments = pd.concat([retaken, planned[is_taken & ~is_put_off].assign(previous_attempts=0)])
    enrolments = enrolments.drop_duplicates(["offering", "student"])
    enrolments = enrolments.sort_values(["offering", "student"], ignore_index=True)

    count = len(enrolments)
    drive = enrolments["drive"] + random.normal(0, 0.45, count)
    skill = (
        0.6 * enrolments["ability"] + 0.3 * drive - enrolments["difficulty"] + random.normal(0, 0.35, count)
    )
    slump_day = enrolments["slump_day"]
    withdraws = random.random(count) < expit(-3.4 - 0.4 * drive - 0.3 * skill + 1.2 * slump_day.notna())
    withdrawal_day = (slump_day + random.integers(7, 30, count)).fillna(
        pd.Series(random.integers(16, 90, count))
    )
    is_swap = random.random(count) < 0.015  # a change of mind in the first days
    withdraws &= (withdrawal_day < 92) & ~(enrolments["gone_day"] < withdrawal_day)
    stop_day = np.fmin(withdrawal_day.where(withdraws) + 0.5, enrolments["leave_day"])
    is_late = ~is_swap & (random.random(count) < 0.03)
    return enrolments.assign(
        drive=drive,
        skill=skill,
        is_swap=is_swap,
        start_day=np.where(is_late, random.integers(0, 10, count), random.integers(-6, 0, count)) + 0.4,
        stop_day=np.where(is_swap, random.integers(1, 10, count) + 0.5, stop_day),
    )


def _set_assessments(offerings: pd.DataFrame, is_last_year: bool) -> pd.DataFrame:
    shape = offerings[["deadline_shift", "renames_work", "results_day"]].reset_index(names="offering")
    assessments = shape.merge(ASSESSMENTS.reset_index(names="position"), how="cross")
    return assessments.assign(
        name=assessments["new_name"].where(assessments["renames_work"] & is_last_year, assessments["name"]),
        due_day=assessments["due_day"] + assessments["deadline_shift"] + 17 / 24,
    )


def _do_work(
    random: np.random.Generator, enrolments: pd.DataFrame, assessments: pd.DataFrame
) -> pd.DataFrame:
    traits = ["offering", "drive", "skill", "slump_day", "stop_day", "gone_day", "has_disability"]
    work = (
        enrolments[traits].reset_index(names="enrolment").merge(assessments.reset_index(names="assessment"))
    )
    count = len(work)
    is_essay, is_exam = work["kind"] == "assign", work["kind"] == "exam"
    has_slumped = work["slump_day"] < work["due_day"]
    drive = work["drive"] - SLUMP * has_slumped
    last_day = np.fmin(work["stop_day"], work["gone_day"])
    is_there = ~(last_day < work["due_day"] + 1)
    is_extended = is_there & is_essay & (random.random(count) < np.where(work["has_disability"], 0.2, 0.03))
    is_excused = is_there & ~is_exam & (random.random(count) < 0.01)
    own_due_day = work["due_day"] + 7 * is_extended
    lateness = np.where(
        is_essay, random.normal(-1.3 - 0.5 * drive, 1.3), -random.uniform(0, 3, count) * ~is_exam
    )
    submit_day = (own_due_day + lateness).where(
        is_there & ~is_excused & (random.random(count) < expit(3.3 + 0.6 * drive + 1.2 * is_exam))
    )
    submit_day = submit_day.mask(last_day < submit_day)
    marking_days = random.integers(9, 16, len(assessments))[work["assessment"]]
    mark_day = np.select(
        [is_essay, is_exam],
        [np.fmax(work["due_day"] + marking_days, submit_day + 2), work["results_day"] - 2],
        submit_day,
    )
    percent = random.normal(np.where(is_exam, 63, 70) + 9 * work["skill"] - 5 * has_slumped, 13 + 2 * is_exam)
    return work.assign(
        is_extended=is_extended,
        is_excused=is_excused,
        own_due_day=own_due_day,
        submit_day=submit_day,
        mark_day=np.where(submit_day.notna(), mark_day, np.nan),
        percent=np.where(submit_day.notna(), percent.clip(0, 100).round(), np.nan),
    )
