"""The committee's page: lists of the campus's own length, honest intervals, and its own audit groups."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from studpred.evaluation.capacity import draw_lists, measure_catch
from studpred.local.campus import simulate
from tests.commands import run_command
from tests.support import query

OWN_GROUPS = """
[audit.groups]
Commuters = { signal = "miles_from_campus", at_least = 20 }
"Mode of study" = { profile = "study_mode" }
Carers = { signal = "mistyped" }
"""


def test_a_list_is_of_students_and_the_baseline_gets_as_many_places():
    rows = pd.DataFrame(
        [("a", 0.9, 0.1, 0), ("a", 0.8, 0.1, 1), ("b", 0.6, 0.2, 0), ("c", 0.2, 0.9, 1), ("d", 0.1, 0.8, 0)],
        columns=["student_id", "risk", "baseline_risk", "is_at_risk"],
    ).assign(term_code="T", day=13)
    for capacity_share, ours, theirs in ((0.25, "a", "c"), (1, "ab", "cd")):
        students = draw_lists(rows, capacity_share, lowest_risk=0.25).set_index("student_id").sort_index()
        assert list(students.index[students["is_listed"] == 1]) == list(ours)
        assert list(students.index[students["is_listed_by_baseline"] == 1]) == list(theirs)
    assert list(students["is_at_risk"]) == [1, 0, 1, 0]
    assert measure_catch(students.reset_index()).caught is None


def test_more_weeks_of_the_same_students_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    risks = random.random(400)
    week = pd.DataFrame(
        {"risk": risks, "baseline_risk": random.random(400), "is_at_risk": random.random(400) < risks}
    )
    week = week.astype(float).assign(term_code="T", student_id=range(400))
    one, six = (
        measure_catch(draw_lists(pd.concat([week.assign(day=day) for day in range(count)]), 0.2, 0.25))
        for count in (1, 6)
    )
    assert six.caught == pytest.approx(one.caught)
    # The top fifth of evenly spread risks holds 36% of those who fail, and a list drawn by lot 20%.
    assert (
        one.caught[1] < 0.36 < one.caught[2] and one.baseline[1] < 0.2 < one.baseline[2] and one.gain[1] > 0
    )


def test_the_command_writes_one_page_that_names_nobody(campus_warehouse, campus, tmp_path):
    settings_file = tmp_path / "studpred.toml"
    settings_file.write_text(campus.settings_file.read_text().partition("[sources.")[0] + OWN_GROUPS)
    query(
        campus_warehouse,
        "INSERT INTO core.signals (student_id, name, valid_from, value, known_from) "
        "SELECT student_id, 'miles_from_campus', '2000-01-01', row_number() OVER () % 40, '2000-01-01' "
        "FROM core.students",
    )
    terms = [
        term.term_code for term in query(campus_warehouse, "SELECT * FROM core.terms ORDER BY start_date")
    ][1:3]
    arguments = ("backtest", "--term", ",".join(terms), "--report", "page.html", "--output", "rows.csv")
    result = run_command(*arguments, folder=tmp_path, STUDPRED_CONFIG=settings_file)
    assert result.returncode == 0, result.stderr

    page = BeautifulSoup((tmp_path / "page.html").read_text(), "html.parser")
    for section, phrases in {
        "verdict": ("would have held", "A simple method with as many places"),
        "weeks": ("All students", "First-years", "Later years", "Week\xa02", "Week\xa012"),
        "terms": terms,
        "fairness": ("Gender", "Commuters", "Mode of study", "Nobody was found in Carers"),
    }.items():
        assert not [words for words in phrases if words not in page.find(id=section).text], section
    rows = pd.read_csv(tmp_path / "rows.csv", dtype={"student_id": str}).dropna(subset=["risk", "is_at_risk"])
    assert f"{rows['student_id'].nunique()} students" in page.text
    assert not [student for student in set(rows["student_id"]) if student in page.text]


@pytest.mark.slow
def test_the_page_for_retention_speaks_of_leaving(create_database, warehouse, run_studpred, tmp_path):
    # It takes a term that ended 300 days ago to learn from, and another to be graded on.
    campus = simulate(lambda _: create_database(), tmp_path, students=400, seed=7, terms=8)
    assert run_studpred("ingest", "--as-of", campus.as_of, **campus.environment).returncode == 0
    terms = [term.term_code for term in query(warehouse, "SELECT * FROM core.terms ORDER BY start_date")][3:5]
    arguments = (
        "--family",
        "retention",
        "--term",
        ",".join(terms),
        "--report",
        "page.html",
        "--output",
        "rows.csv",
    )
    result = run_studpred("backtest", *arguments)
    assert result.returncode == 0, result.stderr

    page = BeautifulSoup((tmp_path / "page.html").read_text(), "html.parser")
    assert (
        "of those who went on to leave" in page.find(id="verdict").text
        and "withdr" not in page.main.text.partition("The simple method uses")[0]
    )
    assert "Gender" in page.find(id="fairness").text
    rows = pd.read_csv(tmp_path / "rows.csv", dtype={"student_id": str}).dropna(subset=["risk", "is_at_risk"])
    assert "course_code" not in rows and f"{rows['student_id'].nunique()} students" in page.text
    assert not [student for student in set(rows["student_id"]) if student in page.text]
