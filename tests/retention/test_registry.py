"""The registry's questions on the simulated campus, through the commands."""

import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from studpred.models.retention import FAMILY
from studpred.pipeline.examples import load_training
from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.support import publish_with_a_queue, query, run_night


def run(*arguments, **environment):
    ended = run_command(*arguments, **environment)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def read(warehouse, statement, *parameters):
    return pd.DataFrame(query(warehouse, statement, *parameters))


def test_every_current_student_has_a_risk_with_a_card_behind_it(trained_warehouse):
    students = read(trained_warehouse, "SELECT * FROM reporting.retention_risk")
    studying = read(trained_warehouse, "SELECT student_id FROM reporting.course_risk")
    assert set(studying["student_id"]) < set(students["student_id"])
    assert students["risk"].between(0, 1, inclusive="neither").all()
    assert not query(
        trained_warehouse,
        "SELECT FROM reporting.retention_risk JOIN core.students USING (student_id) WHERE left_date <= as_of",
    )
    risks = students.groupby("status")["risk"].mean()
    assert risks["studying"] < 0.15 and risks["not enrolled"] > 0.5
    reasons = students["reasons"].dropna()
    assert reasons.str.contains("Has not enrolled for any term after").any()
    assert not reasons.str.contains("fees|nan", case=False).any()
    (version,) = query(trained_warehouse, "SELECT card_html FROM model.versions WHERE family = 'retention'")
    assert "Fairness" in version.card_html


def test_this_term_s_courses_and_signals_move_the_risk_and_give_true_reasons(
    campus, campus_settings, campus_warehouse
):
    model = FAMILY.model.fit(
        *load_training(campus_warehouse, campus_settings, FAMILY, campus.as_of), campus_settings
    )
    tonight = FAMILY.load(
        campus_warehouse,
        campus_settings,
        FAMILY.choose_scoring(campus_warehouse, campus_settings, campus.as_of),
    )
    rows, contributions = tonight.rows, model.explain(tonight.rows)
    for topic, change in (("unseen", {"unseen_days": 0}), ("missed", {"missed_lead": 0})):
        is_read = rows["unseen_days"].notna()
        fall = model.compute_log_odds(rows[is_read]) - model.compute_log_odds(rows[is_read].assign(**change))
        assert fall == pytest.approx(contributions.loc[is_read, topic].to_numpy(), abs=1e-4)
        assert fall.max() > 0.1
    reasons = model.report(tonight).explode("reasons").dropna(subset="reasons")
    of_courses = reasons.join(reasons["reasons"].str.extract(r"^(?P<course_code>BIO\d+):")).dropna(
        subset="course_code"
    )
    enrolled = {
        tuple(row) for row in query(campus_warehouse, "SELECT student_id, course_code FROM core.enrolments")
    }
    assert (
        len(of_courses)
        and set(zip(of_courses["student_id"], of_courses["course_code"], strict=True)) <= enrolled
    )


def test_in_june_the_overview_keeps_those_between_terms_and_those_facing_resits(
    trained_warehouse, own_campus, campus_settings
):
    june = date(2025, 6, 20)
    own_campus.advance_to(june)
    run("ingest", "--as-of", june, STUDPRED_DATABASE_URL=trained_warehouse.url)
    run_night(trained_warehouse, campus_settings, june)
    overview = read(trained_warehouse, "SELECT * FROM reporting.student_overview").set_index("student_id")
    own_campus.advance_to(date(2025, 8, 1))
    with Database(own_campus.urls["records"]) as records:
        resitters = read(records, "SELECT student_id FROM result WHERE term = '2025SPR' AND sitting = 2")[
            "student_id"
        ]
        graduates = read(records, "SELECT student_id FROM student WHERE left_on <= %s", june)["student_id"]
    assert len(resitters) > 10 and (overview.loc[resitters, "resit_count"] > 0).all()
    assert {"facing resits", "between terms"} <= set(overview["status"])
    assert not overview.index.isin(graduates).any()
    assert overview["retention_risk"].notna().all()
    assert read(trained_warehouse, "SELECT DISTINCT as_of FROM reporting.retention_risk")[
        "as_of"
    ].tolist() == [june]

    # The night of 19 March was in week 8, which is not one of the set weeks.
    spring = read(trained_warehouse, "SELECT * FROM reporting.past_outcomes WHERE term_code = '2025SPR'")
    assert len(spring) > 100 and not spring["is_replayed"].any() and spring["has_left"].isna().all()


def test_one_command_replays_the_terms_before_go_live(trained_warehouse, campus, campus_settings, tmp_path):
    assert "with replayed risks" in run("replay", "--term", "2024SPR", "--as-of", campus.as_of)
    statement = (
        "SELECT * FROM reporting.past_outcomes WHERE term_code = '2024SPR' ORDER BY course_code, student_id"
    )
    replayed = read(trained_warehouse, statement)
    assert replayed["is_replayed"].all() and replayed["year_of_study"].notna().all()
    assert 0 < replayed["has_left"].mean() < 0.2 and replayed["is_passed_at_resit"].any()

    run("backtest", "--term", "2024SPR", "--days", "41", "--output", tmp_path / "risks.csv")
    both = pd.read_csv(tmp_path / "risks.csv", dtype={"student_id": str}).merge(replayed)
    assert len(both) > 100 and both["risk_week_6"].to_numpy() == pytest.approx(both["risk"], abs=1e-5)

    query(trained_warehouse, "UPDATE reporting.past_outcomes SET as_of = as_of - 7")
    run("score", "--as-of", campus.as_of)
    pd.testing.assert_frame_equal(read(trained_warehouse, statement), replayed)
    assert "finished terms" in run_command("replay", "--term", "2025SPR", "--as-of", campus.as_of).stderr

    publish_with_a_queue(trained_warehouse, campus_settings, campus.as_of)
    guide = (
        (Path(__file__).parents[2] / "docs" / "registry.md")
        .read_text("utf-8")
        .partition("## Retention questions")[2]
    )
    questions = re.findall(r"```sql\n(.*?)```", guide, flags=re.DOTALL)
    answers = [query(trained_warehouse, question) for question in questions]
    assert len(answers) >= 5 and sum(map(bool, answers)) >= len(answers) - 1


def test_with_trees_a_contribution_is_still_the_fall_in_log_odds(
    campus, campus_settings, campus_warehouse, monkeypatch
):
    monkeypatch.setattr("studpred.models.retention.model.TREE_LEAVERS", 10)
    examples, labels = load_training(campus_warehouse, campus_settings, FAMILY, campus.as_of)
    model = FAMILY.model.fit(examples, labels, campus_settings)
    rows = examples.rows[examples.rows["is_still_studying"] == 0]
    usual = rows.assign(is_registered=0.0, is_overdue=0.0, passed_by_share=0.0)
    fall = model.compute_log_odds(rows) - model.compute_log_odds(usual)
    assert model.meta["tree_say"] > 0 and fall.max() > 1
    assert model.explain(rows)["registration"].to_numpy() == pytest.approx(fall, abs=1e-4)
