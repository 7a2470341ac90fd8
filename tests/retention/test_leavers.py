"""Who counts as a leaver, and from when."""

from datetime import date

import pytest

from studpred.errors import NotEnoughData
from studpred.models.retention import FAMILY
from studpred.pipeline.performance import grade_published
from studpred.pipeline.publish import publish
from tests.reporting.scores import store_scores
from tests.support import insert, query

TERMS = {
    "autumn": ("2020-09-01", "2020-12-15"),  # its time for coming back ends on 11 October 2021
    "spring": ("2021-01-20", "2021-05-10"),
    "next autumn": ("2021-09-01", "2021-12-15"),
    "next spring": ("2022-01-20", "2022-05-10"),
}
CLOSING_DAY, LATER = date(2021, 10, 11), date(2022, 6, 1)
STAYERS = [f"stayer {number}" for number in range(5)]


def enrol(warehouse, term, student, **dates):
    query(warehouse, "INSERT INTO core.students (student_id) VALUES (%s) ON CONFLICT DO NOTHING", student)
    insert(
        warehouse, "core.enrolments", [{"term_code": term, "course_code": "C", "student_id": student} | dates]
    )


def leave(warehouse, student, reason, day):
    query(
        warehouse,
        "UPDATE core.students SET left_reason = %s, left_date = %s WHERE student_id = %s",
        reason,
        day,
        student,
    )


@pytest.fixture
def college(warehouse):
    terms = [
        {"term_code": code, "start_date": start, "end_date": end} for code, (start, end) in TERMS.items()
    ]
    insert(warehouse, "core.terms", terms)
    insert(warehouse, "core.offerings", [term | {"course_code": "C"} for term in terms])
    for term in TERMS:
        for student in STAYERS:
            enrol(warehouse, term, student)
    return warehouse


def read_leavers(warehouse, settings, as_of, term="autumn"):
    labels = FAMILY.load_labels(warehouse, settings, as_of).query("term_code == @term")
    return dict(zip(labels["student_id"], labels["is_at_risk"], strict=True))


def test_graduates_and_students_on_leave_are_not_leavers(college, settings):
    expected = {
        "silent": 1, "said so": 1, "back too late": 1, "cancelled": 1,
        "back in time": 0, "graduate": 0, "on leave": 0, "back from leave": 0,
    }  # fmt: skip
    for student in [*expected, "opted out"]:
        enrol(college, "autumn", student)
    leave(college, "said so", "withdrew", "2020-11-01")
    leave(college, "graduate", "graduated", "2021-07-01")
    leave(college, "on leave", "leave", "2021-01-05")
    enrol(college, "next autumn", "back in time")
    enrol(college, "next spring", "back too late")
    enrol(college, "next spring", "back from leave")
    enrol(college, "spring", "cancelled", withdrawn_date="2021-01-10")
    result = {"term_code": "autumn", "course_code": "C", "outcome": "leave", "known_from": "2021-01-05"}
    insert(college, "core.results", [result | {"student_id": "back from leave"}])
    insert(college, "core.opt_outs", [{"student_id": "opted out"}])
    assert read_leavers(college, settings, LATER) == expected | dict.fromkeys(STAYERS, 0)


def test_a_term_has_no_labels_until_its_leavers_can_be_known(college, settings):
    enrol(college, "autumn", "silent")
    assert read_leavers(college, settings, date(2021, 10, 10)) == {}
    with pytest.raises(NotEnoughData, match="300 days"):
        FAMILY.choose_training(college, settings, date(2021, 10, 10))
    assert read_leavers(college, settings, CLOSING_DAY)["silent"] == 1
    # However long ago that was, the records stop before these students could have come back.
    assert read_leavers(college, settings, date(2030, 1, 1), "next autumn") == {}


def test_records_that_hold_few_of_the_later_courses_give_no_labels(college, settings):
    for number in range(20):
        enrol(college, "autumn", f"elsewhere {number}")
    assert read_leavers(college, settings, LATER) == {}


def test_finalists_are_not_taken_for_leavers_where_no_graduate_is_recorded(college, settings):
    for student, year in (("finalist", 3), ("fresher", 1)):
        enrol(college, "autumn", student)
        insert(
            college, "core.profiles", [{"term_code": "autumn", "student_id": student, "year_of_study": year}]
        )
    leavers = read_leavers(college, settings, LATER)
    assert leavers["fresher"] == 1 and "finalist" not in leavers
    leave(college, STAYERS[0], "graduated", "2022-05-20")
    assert read_leavers(college, settings, LATER)["finalist"] == 1


def test_only_a_dated_registration_is_seen_ahead_of_its_term(college, settings):
    for student, dates in (("dated", {"enrolled_date": "2020-11-20"}), ("undated", {})):
        enrol(college, "autumn", student)
        enrol(college, "spring", student, **dates)
    enrol(college, "autumn", "silent")

    def read(as_of):
        return FAMILY.load(college, settings, FAMILY.choose_scoring(college, settings, as_of)).rows.set_index(
            "student_id"
        )

    assert read(date(2020, 11, 19))["is_registered"].sum() == 0
    assert read(date(2020, 12, 20)).query("is_registered == 1").index.tolist() == ["dated"]
    in_spring = read(date(2021, 2, 1))
    assert in_spring.query("is_overdue == 1")["term_code"].to_dict() == {"silent": "autumn"}


def test_published_risks_are_graded_once_the_leavers_are_known(college, settings):
    enrol(college, "autumn", "silent")
    night, risks = date(2020, 11, 1), dict.fromkeys(STAYERS, 0.1) | {"silent": 0.7}
    outputs = {
        (s, None): {"risk": risk, "is_overdue": 0, "reasons": [], "note": None} for s, risk in risks.items()
    }
    store_scores(college, "retention", night, outputs, term="autumn")
    publish(college, settings, night)
    statement = (
        "SELECT value FROM reporting.model_performance WHERE family = 'retention' AND measure = 'Brier score'"
    )
    grade_published(college, settings, date(2021, 10, 10))
    assert query(college, statement) == []
    grade_published(college, settings, CLOSING_DAY)
    assert query(college, statement) == [(pytest.approx((5 * 0.1**2 + 0.3**2) / 6),)]
