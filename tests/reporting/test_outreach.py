"""The effect of contacting students: its interval over many simulated campuses, and its table."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from studpred.evaluation.outreach import compare_contacted
from tests.reporting.outreach_campus import simulate_term
from tests.reporting.scores import NIGHT, TERM, enrol, on_day, publish_risks
from tests.support import insert, query

RESULTS_DAY = date(2025, 5, 20)


def estimate_many(effect, student_count, campus_count):
    terms = (simulate_term(seed, effect, student_count) for seed in range(campus_count))
    found = (compare_contacted(nights[nights["risk"] >= 0.25], contacts)["any"] for nights, contacts in terms)
    return np.array([comparison.effect for comparison in found if comparison.effect]).T


@pytest.mark.parametrize("effect", [0, 0.1])
@pytest.mark.parametrize(
    ("student_count", "campus_count"),
    [(800, 200), *(pytest.param(size, 1000, marks=pytest.mark.slow) for size in (400, 1500))],
)
def test_the_interval_covers_a_planted_effect_nine_times_in_ten(effect, student_count, campus_count):
    estimates, lows, highs = estimate_many(effect, student_count, campus_count)
    assert len(estimates) > 0.95 * campus_count
    assert np.mean((lows <= effect) & (effect <= highs)) >= 0.9
    assert estimates.mean() == pytest.approx(effect, abs=0.015)
    # An interval could cover everything by being wide.
    assert np.mean(highs - lows) / 2 < 2.2 * estimates.std()


def read_effects(warehouse):
    return {row.contact_kind: row for row in query(warehouse, "SELECT * FROM reporting.outreach_effect")}


def give_results(warehouse, has_passed):
    rows = {"student_id": has_passed.index, "outcome": np.where(has_passed, "passed", "failed")}
    known = {"term_code": TERM, "course_code": "MATH", "attempt": 1, "known_from": RESULTS_DAY}
    insert(warehouse, "core.results", pd.DataFrame(rows).assign(**known))


def test_the_command_finds_help_where_the_contacted_did_worse_than_the_rest(
    warehouse, run_studpred, tmp_path
):
    nights, contacts = simulate_term(1, effect=0.2)
    students = nights.groupby("student_id").last()
    enrol(warehouse, dict.fromkeys(students.index, "ann"))
    for student, left in students.loc[
        students["last_date"] < students["last_date"].max(), "last_date"
    ].items():
        query(
            warehouse, "UPDATE core.enrolments SET withdrawn_date = %s WHERE student_id = %s", left, student
        )
    for night, rows in nights.groupby("as_of"):
        publish_risks(
            warehouse, night.date(), dict(zip(rows["student_id"], rows["risk"], strict=True)), band_margin=0
        )
    kinds = ["referred"] * 3 + ["met"] * 20 + ["tried"] * 100 + ["reached"] * (len(contacts) - 123)
    sheet = contacts.assign(contact_date=contacts["first_date"], contact_kind=kinds)
    sheet.to_csv(tmp_path / "contacts.csv", index_label="student_id")
    assert run_studpred("import", "contacts", "contacts.csv").returncode == 0

    assert "Too early to tell" in run_studpred("outreach", "--as-of", "2025-04-01").stdout
    give_results(warehouse, students["has_passed"])
    assert "They did better" in run_studpred("outreach", "--as-of", RESULTS_DAY).stdout
    run_studpred("outreach", "--as-of", "2025-04-01")
    effects, flags = read_effects(warehouse), nights[nights["risk"] >= 0.25]
    everyone, passes = effects["any"], students["has_passed"]
    assert everyone.flagged_count == flags["student_id"].nunique()
    assert (everyone.tried_count, everyone.reached_count) == (len(contacts), len(contacts) - 100)
    assert everyone.passed_count == passes[contacts.index].sum()
    assert passes[contacts.index].mean() < passes[flags["student_id"].unique()].mean()
    assert everyone.effect_low < 0.2 < everyone.effect_high and "no randomised trial" in everyone.caveat
    assert everyone.effect == pytest.approx(compare_contacted(flags, contacts)["any"].effect[0])

    run_studpred("report")
    assert everyone.finding in (tmp_path / "studpred-report.html").read_text()

    assert effects["reached"].effect and "Rely on the row" in effects["reached"].caveat
    assert effects["met"].effect is None and "Too little data" in effects["met"].finding
    # Otherwise the three referred students' results would be the total less the other kinds.
    assert (effects["referred"].tried_count, effects["met"].tried_count) == (None, 20)
    assert effects["referred"].passed_count is effects["met"].passed_count is None


def test_it_says_when_there_is_nothing_to_compare(warehouse, run_studpred):
    assert "No recent term" in run_studpred("outreach").stdout
    risks = {f"s{number}": 0.6 for number in range(80)}
    enrol(warehouse, dict.fromkeys(risks, "ann"))
    publish_risks(warehouse, NIGHT, risks)
    give_results(warehouse, pd.Series([True, False] * 40, list(risks)))
    assert "No contact with a flagged student" in run_studpred("outreach").stdout
    insert(
        warehouse,
        "reporting.contacts",
        [{"student_id": student, "contact_date": on_day(1)} for student in risks],
    )
    assert "Too little data" in run_studpred("outreach").stdout
    assert read_effects(warehouse)["any"].passed_count == 40
