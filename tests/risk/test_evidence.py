"""Each kind of evidence moves the risk as it should, and is put into words that are true."""

import re

import numpy as np
import pandas as pd
import pytest

from studpred.features import cohort
from studpred.features.cohort import CLASS_KEY, ENROLMENT_KEY, Cuts
from studpred.features.examples import Examples
from studpred.models.early_warning import FAMILY
from studpred.models.early_warning.model import EarlyWarning
from studpred.models.early_warning.reasons import write_reasons
from studpred.models.early_warning.topics import list_topics
from studpred.models.risk import compute_auc, measure_risk
from studpred.pipeline.examples import load_training
from studpred.settings import Settings
from tests.risk.classroom import Classroom, on
from tests.support import insert, query


def say(rows, name):
    """What one topic would say of each row, if it raised every risk."""
    reasons = write_reasons(rows, pd.DataFrame({name: 1.0}, rows.index), list_topics(rows))
    return [str(own[0]) if own else None for own in reasons]


def test_a_campus_whose_marks_run_lower_gets_higher_risks(campus, campus_settings, campus_warehouse, model):
    def score():
        cuts = FAMILY.choose_scoring(campus_warehouse, campus_settings, campus.as_of)
        examples = FAMILY.load(campus_warehouse, campus_settings, cuts)
        return model.predict(examples)["risk"][examples.rows["has_marks"]]

    before = score()
    query(
        campus_warehouse,
        "UPDATE core.marks SET score = 0.7 * score WHERE term_code = %s",
        campus.terms[-1].code,
    )
    after = score()
    assert after.mean() > 1.2 * before.mean() and (after > before).mean() > 0.9


def test_a_whole_class_under_the_pass_mark_is_told_so(classroom, model):
    query(classroom.warehouse, "UPDATE core.offerings SET pass_mark = 70")
    classroom.set_work("Exam", due=30)
    classroom.mark("Exam", classroom.students, 35, 55)
    report = model.report(classroom.load(40))
    assert report["reasons"][0] == ["Scored 55% in Exam, under the pass mark of 70%; the class averages 55%"]
    assert report["own_reasons"][0] == ["Scored 55% in Exam, under the pass mark of 70%"]
    query(classroom.warehouse, "UPDATE core.offerings SET pass_mark = 30")
    assert (model.predict(classroom.load(40))["risk"] < report["risk"] / 2).all()


def test_a_small_class_loses_only_the_class_figure(warehouse):
    classroom = Classroom(warehouse, size=4)
    for number in (1, 2, 3):
        classroom.set_work(f"Quiz; part {number}", due=5 * number)
        classroom.hand_in(f"Quiz; part {number}", classroom.students[number > 1 :], 5 * number)
    assert say(classroom.read(20), "missed")[0] == (
        "Missing 2 of 3 pieces due. Has not handed in Quiz; part 3 (due 5 days ago)"
    )


def test_attendance_counts_only_unexcused_absence_from_sessions_that_were_held(classroom, settings):
    absent, excused, late, *_ = classroom.students
    statuses = {absent: "absent", excused: "excused", late: "late"}
    for day in (1, 3, 5, 7, 9):
        entries = [
            {"student_id": student, "status": "absent" if day == 9 else statuses.get(student, "present")}
            for student in classroom.students
        ]
        classroom.add(
            "attendance", [entry | {"session_date": on(day), "known_from": on(day)} for entry in entries]
        )
    report = FAMILY.starter(settings).report(classroom.load(10))
    assert report["reasons"].tolist() == [
        ["Absent without an excuse from 4 of 4 sessions; the class misses 11%"],
        *[[]] * 9,
    ]
    assert report["risk"][0] > 1.5 * report["risk"][1:].max()


def test_first_years_are_ranked_in_week_one(campus_examples, model):
    examples, labels, _ = campus_examples
    rows = examples.rows
    rows = rows[(rows["day"] < 7) & ~(rows["earlier_courses"] > 0)]
    _, contributions = model.explain(rows)
    assert np.corrcoef(contributions["entry"], rows["entry_standing"].fillna(0))[0, 1] < -0.9
    starter_risks = FAMILY.starter(Settings()).predict(Examples(rows))[
        "risk"
    ]  # it has seen none of these labels
    assert compute_auc(starter_risks.to_numpy(), labels.loc[rows.index, "is_at_risk"].to_numpy()) > 0.55


def test_a_signal_counts_only_with_a_section_and_shows_only_with_a_wording(campus, campus_warehouse):
    query(campus_warehouse, "DELETE FROM core.signals")
    for name, remainder in (("debt", 0), ("warned", 1), ("unlisted", 2)):
        query(
            campus_warehouse,
            """INSERT INTO core.signals (student_id, name, value, valid_from, valid_until, known_from)
            SELECT DISTINCT student_id, %s, 1, start_date, end_date, start_date
            FROM core.outcomes(%s) JOIN core.terms USING (term_code)
            WHERE outcome <> 'passed' AND abs(hashtext(student_id)) %% 3 = %s""",
            name,
            campus.as_of,
            remainder,
        )
    settings = Settings.model_validate(
        {"signals": {"debt": {}, "warned": {"wording": "Has {value} warning"}}}
    )
    examples, labels = load_training(campus_warehouse, settings, FAMILY, campus.as_of)
    model = EarlyWarning.fit(examples, labels, settings)
    rows, (_, contributions), report = examples.rows, model.explain(examples.rows), model.report(examples)
    assert list(contributions.filter(like="signal")) == ["signal:debt", "signal:warned"]
    assert contributions.loc[rows["signal:debt/value"] == 1, "signal:debt"].mean() > 0.3
    is_shown = report["reasons"].map(lambda reasons: "Has 1 warning" in reasons)
    assert is_shown.any() and (rows.loc[is_shown, "signal:warned/value"] == 1).all()
    assert "debt" not in report.drop(columns=ENROLMENT_KEY).to_json()


def test_card_use_is_read_and_its_wording_names_no_place_or_time(campus_examples, model):
    rows = campus_examples[2].rows
    assert (model.explain(rows)[1]["swipes"] != 0).mean() > 0.9
    (sentence,) = set(say(rows, "swipes")) - {None}
    assert not re.search(r"librar|dorm|loan|book|night|late|hour|day|week|\d", sentence)


def test_cards_can_be_kept_out_of_the_risk(campus, campus_warehouse, model):
    settings = Settings.model_validate({"training": {"early_warning_inputs": []}})
    rows = FAMILY.load(
        campus_warehouse, settings, FAMILY.choose_scoring(campus_warehouse, settings, campus.as_of)
    ).rows
    assert (model.explain(rows)[1]["swipes"] == 0).all()


@pytest.mark.parametrize("facts", [["events"], ["work_behind"], ["events", "work_behind", "register_size"]])
def test_the_level_holds_when_sources_drop_out(campus_examples, model, facts):
    rows = campus_examples[0].rows
    whole = model.predict(Examples(rows))["risk"]
    poorer = model.predict(Examples(rows.assign(**dict.fromkeys(facts, np.nan))))["risk"]
    assert poorer.mean() == pytest.approx(whole.mean(), abs=0.025)
    assert 0.4 < np.corrcoef(whole, poorer)[0, 1] < 0.999


def test_a_row_is_the_same_whatever_is_loaded_with_it(
    campus, campus_settings, campus_warehouse, campus_examples
):
    everything = campus_examples[0].rows
    nights = everything[CLASS_KEY].drop_duplicates().sample(3, random_state=0)
    few = FAMILY.load(campus_warehouse, campus_settings, Cuts(nights, campus.as_of)).rows
    key = [*ENROLMENT_KEY, "as_of"]
    few, same = few.merge(everything[key]), few[key].merge(everything)
    assert few["other_month_events_standing"].notna().mean() > 0.9
    pd.testing.assert_frame_equal(few, same[few.columns], check_dtype=False, atol=1e-5)


def test_a_large_campus_is_sampled_by_whole_nights(campus, campus_settings, campus_warehouse, monkeypatch):
    everything = FAMILY.choose_training(campus_warehouse, campus_settings, campus.as_of).nights
    monkeypatch.setattr(cohort, "TRAINING_ROWS", 100)
    few = FAMILY.choose_training(campus_warehouse, campus_settings, campus.as_of).nights
    assert few.groupby("term_code")["as_of"].nunique().tolist() == [2, 2, 2]
    assert len(few) == everything["as_of"].isin(few["as_of"]).sum()


def test_leave_is_no_failure_and_a_resit_is_mentioned(classroom):
    earlier = Classroom(classroom.warehouse, size=4, course="OLD100", term="2029B", start=-150)
    results = [
        ("s0", 1, "leave"),
        ("s1", 1, "failed"),
        ("s1", 2, "passed"),
        ("s2", 1, "failed"),
        ("s3", 1, "passed"),
    ]
    earlier.add(
        "results",
        [{"student_id": s, "attempt": a, "outcome": o, "known_from": on(-30)} for s, a, o in results],
    )
    failed = "Failed or withdrew from their only course in the last two years"
    assert say(classroom.read(5), "record")[:4] == [None, f"{failed}, then passed it at resit", failed, None]


def test_someone_who_left_with_no_result_withdrew_unless_they_graduated_or_are_on_leave(classroom, settings):
    reasons = {"s0": None, "s1": "withdrew", "s2": "graduated", "s3": "leave"}
    leavers = [
        {"student_id": student, "left_date": on(50), "left_reason": why} for student, why in reasons.items()
    ]
    insert(classroom.warehouse, "core.students", leavers)
    passes = [{"student_id": s, "outcome": "passed", "known_from": on(110)} for s in classroom.students[4:]]
    classroom.add("results", passes)
    labels = FAMILY.load_labels(classroom.warehouse, settings, on(120)).set_index("student_id")["is_at_risk"]
    assert labels.to_dict() == {"s0": 1, "s1": 1} | dict.fromkeys(classroom.students[4:], 0)


@pytest.mark.parametrize("change", ["study_mode = 'withdrawn'", "term_credits = 0", "study_mode = NULL"])
def test_a_value_that_only_leavers_have_is_not_learned(campus, campus_settings, campus_warehouse, change):
    column = change.split()[0]
    query(
        campus_warehouse,
        f"""UPDATE core.profiles SET {change} WHERE (student_id, term_code) IN (
            SELECT student_id, term_code FROM core.enrolments WHERE withdrawn_date IS NOT NULL)""",
    )
    rows = load_training(campus_warehouse, campus_settings, FAMILY, campus.as_of)[0].rows
    assert rows[column].isna().all() and rows["prior_education"].notna().any()


def test_honest_profiles_are_learned_from(campus_examples):
    assert campus_examples[0].rows[["study_mode", "term_credits", "year_of_study"]].notna().any().all()


def test_tied_risks_give_one_figure_in_any_order():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"risk": random.choice([0.2, 0.6], 200), "is_at_risk": random.integers(2, size=200)})
    in_order = rows.sort_values("is_at_risk", ignore_index=True)
    assert measure_risk(rows, rows) == pytest.approx(measure_risk(in_order, in_order))
