"""What the term outlook reads from a warehouse small enough to work out by hand."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from studpred.features import dapamt as features
from studpred.features.cohort import choose_running
from studpred.features.streams import Streams
from tests.support import insert, query

AUTUMN, SPRING = date(2023, 9, 1), date(2024, 2, 1)
TERM_DAYS = 100
NIGHT = SPRING + timedelta(13)  # two weeks are known


@pytest.fixture
def college(warehouse):
    """Ann lives in and Ben commutes. Both took c1 and c2 in the autumn, and take them again in the spring."""
    terms = pd.DataFrame({"term_code": ["autumn", "spring"], "start_date": [AUTUMN, SPRING]})
    terms["end_date"] = terms["start_date"] + timedelta(TERM_DAYS - 1)
    offerings = terms.merge(pd.DataFrame({"course_code": ["c1", "c2"], "credits": 3}), how="cross")
    insert(warehouse, "core.terms", terms)
    insert(warehouse, "core.offerings", offerings)
    students = pd.DataFrame({"student_id": ["ann", "ben"]})
    insert(warehouse, "core.enrolments", offerings[["term_code", "course_code"]].merge(students, how="cross"))
    results = [("ann", "c1", 80, "passed"), ("ann", "c2", 50, "failed")]
    results += [("ben", "c1", 70, "passed"), ("ben", "c2", 90, "passed")]
    frame = pd.DataFrame(results, columns=["student_id", "course_code", "score", "outcome"])
    insert(warehouse, "core.results", frame.assign(term_code="autumn", known_from=date(2024, 1, 10)))
    days = pd.DataFrame({"covered_date": pd.date_range(AUTUMN, SPRING + timedelta(TERM_DAYS)).date})
    insert(
        warehouse, "core.coverage", days.merge(pd.DataFrame({"dataset": ["swipes", "loans"]}), how="cross")
    )
    for day in range(14):
        swipe(warehouse, "ann", "library", day, 9)
        swipe(warehouse, "ann", "dormitory", day, 19)
    return warehouse


def swipe(warehouse, student, place, day, hour):
    row = {"student_id": student, "place": place, "event_date": SPRING + timedelta(day), "event_hour": hour}
    insert(warehouse, "core.hourly_swipes", [row | {"event_count": 1}])


def borrow(warehouse, when, count):
    insert(warehouse, "core.daily_loans", [{"student_id": "ann", "event_date": when, "event_count": count}])


def load(warehouse, settings, night=NIGHT):
    return features.load_examples(warehouse, settings, choose_running(warehouse, settings, night))


def read_labels(warehouse, settings, as_of=NIGHT):
    return features.load_labels(warehouse, settings, as_of).set_index("student_id")


def test_the_papers_student_averages_65_and_fails_one_course(college, settings):
    ann = read_labels(college, settings).loc["ann"]
    assert (ann["average"], ann["failed_courses"], ann["is_on_probation"]) == (65, 1, 0)


def test_the_average_is_weighted_by_credits(college, settings):
    query(college, "UPDATE core.offerings SET credits = 6 WHERE course_code = 'c2'")
    assert read_labels(college, settings).loc["ann", "average"] == 60


@pytest.mark.parametrize("rule", [{"average_below": 66}, {"failed_courses": 1}])
def test_either_cause_sets_probation_off(college, settings, rule):
    strict = settings.model_copy(update={"probation": settings.probation.model_copy(update=rule)})
    assert read_labels(college, strict)["is_on_probation"].to_dict() == {"ann": 1, "ben": 0}


def test_an_average_waits_for_every_course(college, settings):
    query(
        college,
        "UPDATE core.results SET known_from = '2024-03-01' WHERE student_id = 'ann' AND course_code = 'c2'",
    )
    assert read_labels(college, settings).loc["ann", ["average", "failed_courses"]].isna().all()
    assert read_labels(college, settings, date(2024, 3, 1)).loc["ann", "average"] == 65


def test_loans_are_unknown_for_a_term_that_the_library_does_not_cover(college, settings):
    borrow(college, AUTUMN, 4)
    assert read_labels(college, settings)["loans"].to_dict() == {"ann": 4, "ben": 0}
    query(college, "DELETE FROM core.coverage WHERE covered_date BETWEEN '2023-10-01' AND '2023-10-31'")
    assert read_labels(college, settings)["loans"].isna().all()


def test_a_day_holds_library_entries_by_hour_and_only_the_last_return_home(college, settings):
    for place, hour in [("library", 6), ("library", 7), ("library", 9), ("library", 22), ("dormitory", 23)]:
        swipe(college, "ann", place, 13, hour)
    counts, known = Streams(load(college, settings)).cut_days(np.array([0, 1]), 63)
    assert counts[0, -1, :16].tolist() == [1, 0, 2, *[0] * 12, 1]
    assert counts[0, -1, 16:22].tolist() == [0, 0, 0, 0, 0, 1]
    assert counts[0, -2, 16:22].tolist() == [0, 1, 0, 0, 0, 0]
    assert known["library"].sum(axis=1).tolist() == [14, 14]
    assert known["dormitory"].sum(axis=1).tolist() == [14, 0]


def test_a_commuter_is_not_someone_who_never_comes_home(college, settings):
    ben = load(college, settings).rows.iloc[1]
    assert ben["library_weekly"] == 0
    assert np.isnan(ben["dormitory_weekly"])


def test_an_outage_does_not_lower_a_rate(college, settings):
    query(college, "DELETE FROM core.coverage WHERE covered_date >= '2024-02-05'")
    query(college, "DELETE FROM core.hourly_swipes WHERE event_date >= '2024-02-05'")
    assert load(college, settings).rows["library_weekly"].tolist() == [7, 0]
    assert load(college, settings, SPRING + timedelta(60)).rows["library_recent_weekly"].isna().all()


def test_course_statistics_and_history_come_from_the_finished_term(college, settings):
    examples = load(college, settings)
    ann = examples.rows.iloc[0]
    assert (ann["course_min"], ann["course_mean"], ann["course_failure_rate"]) == (60, 72.5, 0.25)
    assert examples.details["history"]["average"].tolist() == [65, 80]


def test_what_arrives_after_the_night_changes_nothing(college, settings):
    before = load(college, settings)
    swipe(college, "ben", "dormitory", 14, 20)
    swipe(college, "ann", "library", 14, 9)
    borrow(college, NIGHT + timedelta(1), 3)
    query(college, "UPDATE core.results SET known_until = '2024-02-15'")
    query(
        college,
        """INSERT INTO core.results (term_code, course_code, student_id, outcome, score, known_from)
        SELECT term_code, course_code, student_id, 'failed', 1, '2024-02-15' FROM core.enrolments""",
    )
    after = load(college, settings)
    pd.testing.assert_frame_equal(after.rows, before.rows)
    for name, frame in before.details.items():
        pd.testing.assert_frame_equal(after.details[name], frame)
