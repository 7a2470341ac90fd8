"""Which offering a Moodle course is taken to be."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from studpred.settings.moodle import Moodle
from studpred.sources.moodle.names import Course, drop_term
from studpred.sources.moodle.runs import Offering, Planner, Term

AUTUMN = Term("2024-01", date(2024, 9, 2), date(2024, 12, 13))
SPRING = Term("2025S", date(2025, 1, 27), date(2025, 5, 9))
OFFERINGS = [
    Offering(term.term_code, code, *term[1:], is_recorded=True)
    for term in (AUTUMN, SPRING)
    for code in ("BIO101", "BIO 101 L", "BIO10")
]


def make_course(name, start=AUTUMN.start_date, course_id=2):
    return Course(
        course_id, name, "", name, start, start and start + timedelta(days=100), None, has_students=True
    )


def plan_alone(courses, held=(), today=date(2025, 1, 1)):
    return Planner(Moodle(), [], [], [], list(held), has_records=False, today=today).plan(courses).runs


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *((f"STAT101{term}", "STAT101") for term in ("", "-2025A", " 2025/26", "_2025-2026", " (Fall 2025)")),
        *(
            (f"STAT101{term}", "STAT101")
            for term in ("-FA25", " 25/26", "-202510", " 2025 Sem 1", " WS 25/26")
        ),
        ("2025-STAT101", "STAT101"),
        ("MATH2025-2025A", "MATH2025"),
        *((name, name) for name in ("HIST 1914", "MATH2025", "CS 25", "2025")),
    ],
)
def test_a_course_code_is_the_short_name_without_its_term(name, code):
    assert drop_term(name, 2025) == code


@pytest.mark.parametrize(
    ("name", "start", "pattern", "expected"),
    [
        ("bio-101", date(2024, 8, 20), None, [("2024-01", "BIO101")]),
        ("BIO101_2025S", AUTUMN.start_date, None, [("2025S", "BIO101")]),  # its name outweighs its dates
        ("BIO101-L 2024/01", None, None, [("2024-01", "BIO 101 L")]),
        ("BIO1011", AUTUMN.start_date, None, []),
        ("BIO101", date(2022, 9, 1), None, []),
        ("2025Sbio101x", None, r"(?P<term>\d+S)(?P<course>\w+)x", [("2025S", "BIO101")]),
    ],
)
def test_a_course_is_matched_to_student_records_by_its_name(name, start, pattern, expected):
    planner = Planner(
        Moodle(course_pattern=pattern),
        [AUTUMN, SPRING],
        OFFERINGS,
        [],
        [],
        has_records=True,
        today=date(2025, 1, 1),
    )
    plan = planner.plan([make_course(name, start)])
    assert [run.offering for run in plan.runs] == expected
    assert bool(plan.set_aside) == (not expected)


def test_a_pattern_must_say_where_the_course_code_is():
    with pytest.raises(ValidationError, match="needs a group"):
        Moodle(course_pattern=r"\w+")


def test_courses_that_start_together_share_a_term_across_the_end_of_a_month():
    starts = {"A 2024": date(2024, 8, 28), "A 2024B": date(2024, 9, 9), "A 2025": date(2025, 1, 27)}
    runs = plan_alone(
        [make_course(name, start, number) for number, (name, start) in enumerate(starts.items())]
    )
    assert [run.offering for run in runs] == [("2024-08", "A"), ("2024-08", "A 2024B"), ("2025-01", "A")]


def test_a_course_postponed_before_it_began_leaves_no_run_behind():
    course = make_course("A", date(2025, 2, 3))
    postponed = make_course("A", date(2025, 9, 1))
    assert [run.offering for run in plan_alone([postponed], plan_alone([course]))] == [("2025-09", "A")]


@given(st.lists(st.integers(-40, 300), max_size=8))
def test_however_a_course_is_redated_its_runs_never_share_a_day_and_replanning_changes_nothing(moves):
    course = make_course("A")
    runs = plan_alone([course])
    today = course.start_date
    for move in moves:
        today = max(today, course.start_date + timedelta(days=1))
        shift = timedelta(days=move)
        course = replace(course, start_date=course.start_date + shift, end_date=course.end_date + shift)
        runs = plan_alone([course], runs, today)
        assert len({run.offering for run in runs}) == len(runs)
        assert all(earlier.until_date < later.from_date for earlier, later in pairwise(runs))
        assert any(run.start_date == course.start_date for run in runs)
        assert plan_alone([course], runs, today) == runs
