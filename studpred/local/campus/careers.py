"""Who stays: money trouble, leave, leaving with a word or without one, and graduating.

`gone_day` is when a student stops coming. `leave_day` and `left_reason` are what the records are told, if anything.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.local.campus.calendar import TERM_DAYS, Term
from studpred.local.campus.people import YEARS_OF_STUDY

BOARD_DAY = TERM_DAYS + 33.5  # the examination board meets once the last result is out
RESIT_DAYS = 45  # from a result to that of its resit
TERMS_OF_LEAVE = 2


def draw_interruptions(random: np.random.Generator, students: pd.DataFrame) -> pd.DataFrame:
    """What cuts a term short, besides the withdrawals that `leave_day` already holds."""
    count = len(students)
    has_slumped, withdraws = students["slump_day"].notna(), students["leave_day"].notna()
    day = np.where(
        has_slumped, students["slump_day"] + random.integers(7, 25, count), random.integers(16, 85, count)
    )
    may_stop = ~withdraws & (day < 90)
    takes_leave = may_stop & (random.random(count) < np.where(has_slumped, 0.07, 0.008))
    drift = expit(-4.4 - 0.5 * students["drive"] + 0.8 * has_slumped)
    drifts_away = may_stop & ~takes_leave & (random.random(count) < drift)
    leave_day = students["leave_day"].mask(takes_leave, day + 0.5)

    arrears = expit(-3.0 - 0.25 * (students["deprivation_band"] - 3) + 0.6 * has_slumped)
    hold_day = np.where(random.random(count) < arrears, random.integers(14, 70, count) + 0.5, np.nan)
    return students.assign(
        leave_day=leave_day,
        gone_day=leave_day.mask(drifts_away, day + 0.5),
        left_reason=pd.Series("withdrew", students.index).mask(takes_leave, "leave").where(leave_day.notna()),
        hold_day=hold_day,
        paid_day=hold_day + 3 + random.exponential(45, count),
    )


def end_term(
    random: np.random.Generator, students: pd.DataFrame, enrolments: pd.DataFrame, term: Term
) -> pd.DataFrame:
    """Setbacks and debt drive some away. Others move on for reasons that no record holds."""
    count = len(students)

    def count_courses(is_counted: pd.Series) -> np.ndarray:
        return np.bincount(enrolments.loc[is_counted & ~enrolments["is_swap"], "student"], minlength=count)

    unpassed = count_courses(~enrolments["is_passed"])
    is_there = students["gone_day"].isna()
    is_finishing = is_there & term.is_spring & (students["year_of_study"] == YEARS_OF_STUDY)
    is_in_debt = students["paid_day"] > TERM_DAYS
    unrest = -3.9 + 0.8 * unpassed + 0.9 * is_in_debt + 0.6 * (students["year_of_study"] == 1)
    gives_up = is_there & ~is_finishing & (random.random(count) < expit(unrest))
    says_so = gives_up & (random.random(count) < 0.5)

    # One unpassed course is condoned. A finalist with a resit waits for its result.
    reason = students["left_reason"].mask(says_so, "withdrew")
    reason = reason.mask(is_finishing, np.where(unpassed <= 1, "graduated", "other"))
    waits = count_courses(enrolments["resit_score"].notna()) > 0
    return students.assign(
        leave_day=students["leave_day"].mask(
            says_so | is_finishing, BOARD_DAY + RESIT_DAYS * (waits & is_finishing)
        ),
        left_reason=reason,
        has_left=~is_there | is_finishing | gives_up,
        is_warned=(count_courses(enrolments["is_failed"]) >= 2) & reason.isna(),
    )


def carry_forward(
    random: np.random.Generator, everybody: pd.DataFrame, students: pd.DataFrame, term_number: int
) -> pd.DataFrame:
    """Most of those on leave come back a year later, to the year of study that they left."""
    returns = (students["left_reason"] == "leave") & (random.random(len(students)) < 0.75)
    has_left = everybody["number"].isin(students.loc[students["has_left"], "number"])
    is_away = everybody["number"].isin(students.loc[returns, "number"])
    return everybody.assign(
        has_started=everybody["has_started"] | everybody["number"].isin(students["number"]),
        entry_year=everybody["entry_year"] + is_away,
        next_term=everybody["next_term"].mask(has_left, np.inf).mask(is_away, term_number + TERMS_OF_LEAVE),
    )
