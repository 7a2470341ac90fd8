"""The grade forecast, the term outlook, progression and resit places all follow from the course risks."""

import re
from datetime import date, timedelta

import pandas as pd
import pytest

from studpred.pipeline.publish import publish
from studpred.pipeline.score import score_family
from studpred.settings import Settings
from studpred.settings.campus import Grading
from studpred.settings.progression import Progression
from tests.reporting.scores import NIGHT, TERM, enrol, on_day, store_other_families, store_risks, store_scores
from tests.support import insert, query

COURSES = ("MATH", "ART", "LAW")


def read(warehouse, table):
    return pd.DataFrame(query(warehouse, f"SELECT * FROM reporting.{table}"))


def check_story(warehouse, settings):
    key = ["student_id", "term_code", "course_code"]
    risks = read(warehouse, "course_risk").set_index(key)["risk"].dropna()
    forecast = read(warehouse, "grade_forecast").set_index(key).loc[risks.index]
    assert (forecast["risk"] == risks).all() and (risks >= 0.5).any()
    passes = [grade.code for grade in settings.grading.grades if grade.outcome == "passed"]
    shares = pd.DataFrame(forecast["distribution"].tolist(), forecast.index)
    assert shares.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    assert shares.filter(passes).sum(axis=1).to_numpy() == pytest.approx(1 - risks.to_numpy(), abs=1e-4)
    assert (forecast["grade"].isin(passes) == (risks < 0.5)).all()
    assert forecast["explanation"].notna().mean() > 0.3
    for row in forecast.dropna(subset="explanation").itertuples():
        assert row.probability == row.distribution[row.grade]
        if counts := re.search(r"Of (\d+) .*, (\d+) failed", row.explanation):
            assert row.risk >= 0.5 and int(counts[2]) / int(counts[1]) == pytest.approx(row.risk, abs=0.15)

    totals = risks.groupby("student_id").sum()
    outlook = read(warehouse, "term_outlook").set_index("student_id").loc[totals.index]
    assert (outlook["failed_courses"] + outlook["withdrawn_courses"] - totals).abs().max() < 1e-5
    assert (
        outlook["failed_courses"].between(outlook["failed_courses_low"], outlook["failed_courses_high"]).all()
    )
    assert outlook["average"].between(outlook["average_low"], outlook["average_high"]).all()
    assert (outlook.loc[outlook["average"] < settings.probation.average_below, "probation_risk"] >= 0.5).all()
    summary = read(warehouse, "course_summary").dropna(subset="student_count")
    counted = summary["expected_failures"] + summary["expected_withdrawals"]
    assert (counted - summary["average_risk"] * summary["student_count"]).abs().max() < 1e-3


@pytest.mark.parametrize("scored", [("early_warning",), ("fig", "dapamt")], ids=["families", "the warning"])
def test_the_story_holds_when_some_are_held_back(campus, campus_settings, trained_warehouse, scored):
    check_story(trained_warehouse, campus_settings)
    before = read(trained_warehouse, "course_risk").set_index(["student_id", "course_code"])["risk"]
    query(trained_warehouse, "UPDATE core.marks SET score = score / 3 WHERE student_id LIKE '%1'")
    night = campus.as_of + timedelta(1)
    for name in scored:
        score_family(trained_warehouse, campus_settings, name, night)
    assert "keeps its predictions" in publish(trained_warehouse, campus_settings, night)
    check_story(trained_warehouse, campus_settings)
    after = read(trained_warehouse, "course_risk").set_index(["student_id", "course_code"])["risk"]
    assert ((after - before).abs().max() > 0.1) == ("early_warning" in scored)


@pytest.fixture
def college(warehouse):
    """Three students take three courses of 20 credits. The other families expect a C and an average of 55."""
    students = ["safe", "mixed", "sinking"]
    enrol(warehouse, dict.fromkeys(students, "ann"), COURSES)
    query(warehouse, "UPDATE core.offerings SET credits = 20")
    store_other_families(warehouse, NIGHT, students)
    return warehouse


def publish_night(warehouse, night=NIGHT, **progression):
    settings = Settings(grading=Grading(pass_mark=50), progression=Progression(**progression))
    publish(warehouse, settings, night)
    return read(warehouse, "progression").set_index("student_id")


def store_college_risks(warehouse, night=NIGHT):
    by_student = {"safe": (0.02, 0.02, 0.02), "mixed": (0.45, 0.1, 0.1), "sinking": (0.9, 0.9, 0.9)}
    risks = {
        (student, course): risk
        for student, own in by_student.items()
        for course, risk in zip(COURSES, own, strict=True)
    }
    store_risks(warehouse, night, risks)


def add_result(warehouse, student, course, outcome, term=TERM, known=NIGHT, attempt=1):
    result = {"term_code": term, "course_code": course, "student_id": student, "outcome": outcome}
    insert(warehouse, "core.results", [result | {"attempt": attempt, "known_from": known}])


def test_a_high_risk_overrules_a_hopeful_forecast_and_its_sentence(college):
    store_college_risks(college)
    publish_night(college)
    forecast = read(college, "grade_forecast").set_index("student_id")
    assert forecast["grade"].to_dict() == {"safe": "C", "mixed": "C", "sinking": "F"}
    assert forecast["explanation"].dropna().to_dict() == {
        "mixed": "Of 20 similar past students, 12 got C or better."
    }
    outlook = read(college, "term_outlook").set_index("student_id")
    assert (
        outlook.loc["sinking", "average"]
        < 50
        < outlook.loc["mixed", "average"]
        < outlook.loc["safe", "average"]
    )
    assert outlook.loc["safe", "probation_risk"] < 0.05 and outlook.loc["sinking", "probation_risk"] > 0.75


def test_without_an_early_warning_each_family_speaks_for_itself(college):
    progression = publish_night(college)
    (forecast, *_), (outlook, *_) = (
        read(college, name).itertuples() for name in ("grade_forecast", "term_outlook")
    )
    assert (forecast.grade, forecast.risk, forecast.distribution) == ("C", None, {"C": 0.6, "F": 0.4, "W": 0})
    assert (outlook.average, outlook.probation_risk) == (55, 0.3)
    assert (progression["term_credits"] == 60).all() and progression["expected_credits"].isna().all()


def test_the_year_counts_resits_retakes_and_leave_rightly(college):
    autumn = {"term": "2024-09", "start": "2024-09-02", "end": "2024-12-13"}
    enrol(college, {"safe": "ann"}, ("PASSED", "RESAT", "FAILED", "LEFT", "LAW"), **autumn)
    enrol(college, {"safe": "ann"}, ("LAST YEAR",), "2024-01", "2024-01-08", "2024-04-30")
    query(college, "UPDATE core.offerings SET credits = 20")
    outcomes = {"PASSED": "passed", "RESAT": "failed", "FAILED": "failed", "LEFT": "leave", "LAW": "failed"}
    for course, outcome in outcomes.items():
        add_result(college, "safe", course, outcome, "2024-09")
    add_result(college, "safe", "RESAT", "passed", "2024-09", attempt=2)
    add_result(college, "safe", "LAST YEAR", "passed", "2024-01")
    store_college_risks(college)

    safe = publish_night(college).loc["safe"]
    assert (safe["term_code"], safe["term_credits"], safe["year_credits"]) == (TERM, 60, 120)
    assert (safe["expected_credits"], safe["expected_year_credits"]) == pytest.approx((58.8, 98.8))
    assert safe["progression_risk"] < 0.01  # it takes two more courses
    assert 0.04 < publish_night(college, most_credits_lost=20).loc["safe", "progression_risk"] < 0.06
    assert publish_night(college, credit_share=1).loc["safe", "progression_risk"] == 1
    assert publish_night(college, first_month=1).loc["safe", "year_credits"] == 60


def test_between_terms_results_replace_the_last_risks(college):
    store_college_risks(college)
    publish_night(college)
    june = date(2025, 6, 1)
    add_result(college, "sinking", "MATH", "passed", known=june)
    for course in COURSES:
        add_result(college, "mixed", course, "failed" if course != "ART" else "passed", known=june)
    progression = publish_night(college, june)
    assert progression["expected_credits"].to_dict() == pytest.approx(
        {"safe": 58.8, "mixed": 20, "sinking": 24}
    )
    assert progression.loc["mixed", ["credits_range_chance", "progression_risk"]].tolist() == [1, 1]
    assert set(progression["as_of"]) == {june} and set(progression["adviser_id"]) == {"ann"}
    assert publish_night(college, june - timedelta(1)).equals(progression)


@pytest.mark.parametrize("is_scored", [False, True], ids=["no risk yet", "risks for others only"])
def test_a_new_term_is_published_while_the_last_awaits_its_results(college, is_scored):
    store_college_risks(college)
    publish_night(college)
    june, summer = date(2025, 6, 2), "2025-05"
    enrol(college, {"safe": "ann", "new": "ann"}, ["SUMMER"], summer, "2025-05-19", "2025-07-18")
    (outlook,) = query(college, "SELECT outputs FROM model.scores WHERE outputs ? 'average' LIMIT 1")[0]
    store_scores(college, "dapamt", june, {("safe", None): outlook}, summer)
    if is_scored:
        store_risks(college, june, {("new", "SUMMER"): 0.5}, summer)
    progression = publish_night(college, june)
    assert progression["term_code"].to_dict() == {
        "safe": summer,
        "new": summer,
        "mixed": TERM,
        "sinking": TERM,
    }
    assert progression.loc["safe", "expected_year_credits"] == pytest.approx(0.98 * 80)
    assert progression["expected_credits"].notna()["new"] == is_scored
    assert read(college, "term_outlook")["probation_risk"].tolist() == [0.3]


def test_resit_places_tell_failing_from_withdrawing_in_classes_of_five_or_more(warehouse, settings):
    students = [f"s{number}" for number in range(40)]
    enrol(warehouse, dict.fromkeys(students, "ann"))
    enrol(warehouse, dict.fromkeys(["a", "b", "c", "d"], "ann"), ["ART"])
    store_risks(warehouse, on_day(0), dict.fromkeys([*students, *((name, "ART") for name in "abcd")], 0.4))
    query(warehouse, """UPDATE model.scores SET outputs = outputs || '{"withdrawal_risk": 0.1}'""")
    publish(warehouse, settings, on_day(0))
    summary = read(warehouse, "course_summary").set_index("course_code").filter(regex="failures|withdrawals")
    math = summary.loc["MATH"]
    assert (math["expected_failures"], math["expected_withdrawals"]) == (12, 4)
    assert 6 <= math["expected_failures_low"] <= 8 and 15 <= math["expected_failures_high"] <= 18
    assert math["failures_range_chance"] == pytest.approx(0.8, abs=0.04)
    assert summary.loc["ART"].isna().all()
