"""A term of risks, selective contact and results, with a known effect of being contacted.

Each student's trouble drifts from week to week, and the risk is their true chance of failing if nobody helps. Advisers
differ in zeal, prefer higher risks and work to a capacity, so those contacted are far from typical. Students in
trouble withdraw early, before anyone calls. Whole courses turn out harder or easier than the risk knew.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

WEEKS = 10
FIRST_NIGHT = pd.Timestamp("2025-01-12")
LAST_DAY = pd.Timestamp("2025-04-30")
DRIFT, COURSE_LUCK, OWN_LUCK = 0.25, 0.2, 0.6


def simulate_term(seed, effect, student_count=1500):
    """Returns each student's nights, and the contacts, as `compare_contacted` takes them."""
    random = np.random.default_rng(seed)
    trouble = random.normal(-0.6, 0.8, student_count) + random.normal(
        0, DRIFT, (WEEKS, student_count)
    ).cumsum(0)
    unknown = np.sqrt(DRIFT**2 * np.arange(WEEKS)[::-1] + COURSE_LUCK**2 + OWN_LUCK**2)
    risks = ndtr(trouble / unknown[:, None])
    luck = random.normal(0, COURSE_LUCK, 30)[random.integers(30, size=student_count)]
    would_fail = trouble[-1] + luck + random.normal(0, OWN_LUCK, student_count) > 0

    advisers = np.arange(student_count) // 100
    zeal = random.uniform(0, random.uniform(0.15, 0.6), advisers.max() + 1)[advisers]
    contact_week, last_week = np.full(student_count, -1), np.full(student_count, WEEKS)
    has_passed = ~would_fail
    for week, risk in enumerate(risks):
        is_open = (contact_week < 0) & (last_week == WEEKS) & (risk >= 0.25)
        place = pd.Series(np.where(is_open, risk, -1)).groupby(advisers).rank(ascending=False).to_numpy()
        is_chosen = is_open & (place <= 15) & (random.random(student_count) < zeal * (0.3 + risk))
        contact_week[is_chosen] = week
        # Help turns enough failures into passes to raise each contacted student's chance by `effect`.
        has_passed |= is_chosen & (random.random(student_count) < effect / risk)
        is_leaving = (last_week == WEEKS) & (risk > 0.97) & ~has_passed & (random.random(student_count) < 0.5)
        last_week[is_leaving] = week

    nights = FIRST_NIGHT + pd.to_timedelta(7 * np.arange(WEEKS + 1), "D")
    last_dates = np.where(
        last_week < WEEKS, nights[last_week] + pd.Timedelta(days=5), LAST_DAY.to_datetime64()
    )
    weeks, students = np.nonzero(np.arange(WEEKS)[:, None] <= last_week)
    enrolments = pd.DataFrame(
        {
            "student_id": students.astype(str),
            "as_of": nights[weeks],
            "risk": risks[weeks, students],
            "has_passed": has_passed[students].astype(float),
            "last_date": last_dates[students],
        }
    )
    (contacted,) = np.nonzero(contact_week >= 0)
    contacts = pd.DataFrame({"night": nights[contact_week[contacted]]}, index=contacted.astype(str))
    return enrolments, contacts.assign(
        first_date=contacts["night"] + pd.Timedelta(days=2), contact_kind="any"
    )
