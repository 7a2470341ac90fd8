"""Puts into words the topics that raise a student's risk most.

A topic is a reason only if the model says that it raises this student's risk and there is a known fact to
show for it. Every condition below is a comparison, which is false for a missing value.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from studpred.features.early_warning import FEWEST_QUOTED

REASON_LIMIT = 3
# In log-odds: about two points of risk for a student at 30%.
LEAST_CONTRIBUTION = 0.1
SILENT_DAYS = 5
# Percentage points below the class that are worth a mention.
MARK_GAP = 4

# Whom a sentence is true of, and how to write it from a row. A topic's first true one is used.
# Any figure for the class comes after the sentence's last semicolon.
Wording = tuple[pd.Series, Callable[[Any], str]]


def write_reasons(rows: pd.DataFrame, contributions: pd.DataFrame) -> list[list[str]]:
    """For each row, strongest first. `contributions` has a column for each topic, in log-odds."""
    topics = [topic for topic in contributions if topic in TOPICS]
    wordings = [list(TOPICS[topic](rows)) for topic in topics]
    choices = np.column_stack(
        [np.select([is_true for is_true, _ in options], range(len(options)), -1) for options in wordings]
    )
    strengths = np.where(choices >= 0, contributions[topics], 0)
    reasons: list[list[str]] = [[] for _ in range(len(rows))]
    strongest = np.argsort(-strengths, axis=1, kind="stable")[:, :REASON_LIMIT]
    positions, places = np.nonzero(np.take_along_axis(strengths, strongest, axis=1) >= LEAST_CONTRIBUTION)
    chosen = strongest[positions, places]
    facts = (
        rows[QUOTED]
        .assign(class_size=rows.groupby("class_id")["day"].transform("size"))
        .iloc[positions]
        .itertuples(index=False)
    )
    for position, topic, choice, row in zip(
        positions, chosen, choices[positions, chosen], facts, strict=True
    ):
        text = wordings[topic][choice][1](row)
        if (row.fewest_class_marks if topics[topic] == "marks" else row.class_size) <= FEWEST_QUOTED:
            text = text.rpartition("; ")[0] or text
        reasons[position].append(text)
    return reasons


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def describe_part(part: float, whole: float, noun: str) -> str:
    return f"their only {noun}" if whole == 1 else f"{part:.0f} of {count(whole, noun)}"


def describe_missed(row: Any) -> str:
    verb = "Has not handed in" if row.missed_is_handed_in else "Has no mark for"
    due = f" (due {count(row.missed_days, 'day')} ago)" if row.missed_days > 0 else ""
    more = (
        f". Missing {row.missed_count:.0f} of {row.due_count:.0f} pieces due" if row.missed_count > 1 else ""
    )
    # Rounded down, so that it never says 100% of a class in which this student has not.
    return (
        f"{verb} {row.missed_title}{due}; {int(100 * row.missed_class_done + 1e-4)}% of the class has{more}"
    )


def word_missed(rows: pd.DataFrame) -> Iterator[Wording]:
    yield rows["missed_count"] > 0, describe_missed


def word_marks(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        (rows["mark_count"] > 1) & (rows["mean_mark"] < rows["class_mean_mark"] - MARK_GAP),
        lambda row: (
            f"Averages {row.mean_mark:.0f}% over {row.mark_count:.0f} marked pieces; "
            f"the class averages {row.class_mean_mark:.0f}%"
        ),
    )
    yield (
        rows["lowest_mark"] < rows["lowest_class_mark"] - MARK_GAP,
        lambda row: (
            f"Scored {row.lowest_mark:.0f}% in {row.lowest_title}; the class averaged {row.lowest_class_mark:.0f}%"
        ),
    )


def word_lateness(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["late_count"] > 0,
        lambda row: f"Handed in {describe_part(row.late_count, row.handed_count, 'piece')} of work late",
    )


def word_activity(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        (rows["events"] == 0) & (rows["class_events"] >= 1),
        lambda row: (
            f"No online activity recorded in this course; a typical classmate has {count(row.class_events, 'action')}"
        ),
    )
    yield (
        (rows["month_events"] == 0) & (rows["class_month_events"] >= 1),
        lambda row: (
            "No online activity recorded in the last four weeks; "
            f"a typical classmate has {count(row.class_month_events, 'action')}"
        ),
    )
    yield (
        (rows["days_silent"] >= SILENT_DAYS) & (rows["days_silent_standing"] > 0.5),
        lambda row: (
            f"Not online in this course on any of the last {row.days_silent:.0f} days that classmates were"
        ),
    )
    yield (
        rows["month_events"] < 0.8 * rows["class_month_events"] - 1,
        lambda row: (
            f"{count(row.month_events, 'online action')} recorded in the last four weeks; "
            f"a typical classmate has {row.class_month_events:,.0f}"
        ),
    )
    yield (
        rows["month_active_days"] < rows["class_month_active_days"] - 1,
        lambda row: (
            f"Seen online on {count(row.month_active_days, 'day')} in the last four weeks; "
            f"a typical classmate on {row.class_month_active_days:.0f}"
        ),
    )
    yield (
        rows["events"] < 0.8 * rows["class_events"] - 1,
        lambda row: (
            f"{count(row.events, 'online action')} recorded in this course; "
            f"a typical classmate has {row.class_events:,.0f}"
        ),
    )


def word_record(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["earlier_failures"] > 0,
        lambda row: (
            f"Failed or withdrew from {describe_part(row.earlier_failures, row.earlier_courses, 'course')} "
            "in the last two years"
        ),
    )
    yield (
        rows["previous_attempts"] > 0,
        lambda row: f"Is on attempt {row.previous_attempts + 1:.0f} at this course",
    )
    yield (
        rows["carried_count"] > 0,
        lambda row: f"Has {count(row.carried_count, 'piece')} of work dated before the course began",
    )
    yield (
        rows["earlier_score"] < 60,
        lambda row: f"Averaged {row.earlier_score:.0f}% in the courses of the last two years",
    )


def word_elsewhere(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["courses_left"] > 0,
        lambda row: f"Has withdrawn from {count(row.courses_left, 'other course')} now running",
    )
    yield (
        rows["other_missed_count"] > 0,
        lambda row: f"Is missing {count(row.other_missed_count, 'piece')} of work in other courses",
    )
    yield (
        rows["other_mark_gap"] < -MARK_GAP,
        lambda row: f"Marks in other courses are {-row.other_mark_gap:.0f} points below the class averages",
    )
    yield (
        rows["other_month_events_standing"] < -0.7,
        lambda row: "Has been online less than most classmates in other courses in the last four weeks",
    )


def word_credits(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["term_credits"] > rows["class_credits"],
        lambda row: (
            f"Is taking {row.term_credits:g} credits; a typical classmate takes {row.class_credits:g}"
        ),
    )


def word_enrolment(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["enrolled_day"] > 0,
        lambda row: f"Enrolled {count(row.enrolled_day, 'day')} after the course began",
    )


# Background, such as prior education, moves the score but is no reason to give a student.
TOPICS = {
    "missed": word_missed,
    "marks": word_marks,
    "lateness": word_lateness,
    "activity": word_activity,
    "record": word_record,
    "elsewhere": word_elsewhere,
    "credits": word_credits,
    "enrolment": word_enrolment,
}
QUOTED = [
    *("missed_is_handed_in", "missed_title", "missed_days", "missed_class_done", "missed_count", "due_count"),
    *("mean_mark", "mark_count", "class_mean_mark", "lowest_mark", "lowest_title", "lowest_class_mark"),
    *("late_count", "handed_count", "events", "class_events", "month_events", "class_month_events"),
    *("days_silent", "month_active_days", "class_month_active_days", "earlier_failures", "earlier_courses"),
    *("earlier_score", "previous_attempts", "courses_left", "other_missed_count", "other_mark_gap"),
    *("term_credits", "class_credits", "enrolled_day", "carried_count", "fewest_class_marks"),
]
