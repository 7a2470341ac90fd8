"""A list that jumps is held back until it is mended or accepted. One that follows the calendar goes out."""

from datetime import timedelta

import numpy as np
import pytest

from studpred.errors import HeldBack, StudpredError
from studpred.local.campus import simulate
from studpred.local.campus.calendar import list_terms
from studpred.models import EARLY_WARNING
from studpred.pipeline import list_check
from studpred.pipeline.ingest import ingest
from studpred.pipeline.publish import publish
from studpred.pipeline.score import score_family
from studpred.pipeline.train import train_family
from studpred.settings import load_settings
from tests.reporting.scores import (
    NIGHT,
    TERM,
    add_load,
    add_version,
    enrol,
    on_day,
    publish_risks,
    read_column,
    read_everything,
    store_risks,
)
from tests.support import insert, query

RISKS = {f"s{number:03}": float(risk) for number, risk in enumerate(np.random.default_rng(0).beta(1, 3, 200))}
RAISED = {student: min(risk + 0.15, 1) for student, risk in RISKS.items()}


@pytest.fixture
def listed(warehouse):
    enrol(warehouse, dict.fromkeys(RISKS, "ann"))
    add_load(warehouse, "moodle", NIGHT)
    publish_risks(warehouse, NIGHT, RISKS)
    return warehouse


def keep_enrolments(warehouse, count):
    query(warehouse, "DELETE FROM core.enrolments WHERE student_id >= %s", f"s{count:03}")


@pytest.mark.parametrize(
    ("risks", "cause"),
    [
        (RAISED, "average risk of the .* unflagged enrolments went from"),
        (dict(zip(RISKS, reversed(RISKS.values()), strict=True)), "average risk of the .* flagged"),
        (dict.fromkeys(RISKS), "lost their score"),
    ],
    ids=["raised", "given to the wrong students", "lost"],
)
def test_risks_that_jump_are_held_back_until_they_are_mended(listed, risks, cause):
    before = read_everything(listed)
    with pytest.raises(HeldBack, match=cause):
        publish_risks(listed, on_day(1), risks)
    assert read_everything(listed) == before
    assert publish_risks(listed, on_day(2), RISKS).startswith("Published 200")


@pytest.mark.parametrize("count", [160, 0, 260])
def test_a_size_that_jumps_is_held_back(listed, count):
    enrol(listed, {f"s{number}": "ann" for number in range(200, 260)})
    keep_enrolments(listed, count)
    with pytest.raises(HeldBack, match=f"went from 200 to {count}"):
        publish_risks(listed, on_day(1), RISKS)


def test_an_operator_sees_the_hold_and_accepts_it_with_one_command(listed, run_studpred):
    assert "nothing to accept" in run_studpred("publish", "--accept").stderr
    store_risks(listed, on_day(1), RAISED)
    held = run_studpred("publish", "--as-of", on_day(1))
    assert held.returncode == 1 and "studpred publish --accept" in held.stderr
    assert "studpred publish --accept" in run_studpred("status").stdout
    assert run_studpred("publish", "--accept").returncode == 0
    assert read_column(listed, "course_risk", "risk") == pytest.approx(RAISED)
    assert "studpred publish --accept" not in run_studpred("status").stdout
    assert publish_risks(listed, on_day(2), RAISED).startswith("Published 200")


def test_a_hold_restarts_no_flag(listed):
    since = read_column(listed, "student_overview", "flagged_since")
    with pytest.raises(HeldBack):
        publish_risks(listed, on_day(1), dict.fromkeys(RISKS, 0.01))
    publish_risks(listed, on_day(2), RISKS)
    assert read_column(listed, "student_overview", "flagged_since") == since


def test_a_held_fault_does_not_get_out_by_waiting_or_behind_an_outage(listed):
    with pytest.raises(HeldBack):
        publish_risks(listed, on_day(1), RAISED)
    add_load(listed, "moodle", on_day(60), "failed")
    with pytest.raises(HeldBack):
        publish_risks(listed, on_day(60), RAISED)


def test_an_outage_and_its_end_explain_a_jump(listed):
    for day, status, risks in [(1, "failed", RAISED), (2, "loaded", RISKS)]:
        add_load(listed, "moodle", on_day(day), status)
        assert publish_risks(listed, on_day(day), risks).startswith("Published 200")


def test_a_deadline_explains_a_small_jump(listed):
    risks = {student: risk + 0.08 for student, risk in RISKS.items()}
    with pytest.raises(HeldBack):
        publish_risks(listed, on_day(1), risks)
    essay = {"term_code": TERM, "course_code": "MATH", "assessment_id": "essay", "due_date": NIGHT}
    insert(listed, "core.assessments", [essay | {"known_from": on_day(-30)}])
    assert publish_risks(listed, on_day(1), risks).startswith("Published 200")


def test_a_new_model_explains_a_jump(listed, settings):
    store_risks(listed, on_day(1), RAISED)
    version = add_version(listed, EARLY_WARNING)
    query(listed, "UPDATE model.score_runs SET version_id = %s WHERE as_of = %s", version, on_day(1))
    assert publish(listed, settings, on_day(1)).startswith("Published 200")


def test_courses_that_begin_fill_up_and_end_explain_the_size(listed):
    block = {"courses": ["ART"], "start": str(on_day(1)), "end": str(on_day(3))}
    for day, joining, expected in [(1, list(RISKS)[:20], 220), (2, list(RISKS)[20:], 400)]:
        enrol(listed, dict.fromkeys(joining, "ann"), **block)
        assert publish_risks(listed, on_day(day), RISKS).startswith(f"Published {expected}")
    assert publish_risks(listed, on_day(4), RISKS).startswith("Published 200")


@pytest.mark.slow
def test_a_simulated_year_raises_no_false_alarm(warehouse, create_database, tmp_path, monkeypatch):
    """Every night in term, with a retraining before each term and a week without Moodle. Run with -s for the margin."""
    terms = list_terms(4)[2:]
    campus = simulate(lambda _: create_database(), tmp_path, students=300, seed=5, as_of=terms[0].start_date)
    settings = load_settings(campus.settings_file)
    for name, value in campus.environment.items():
        monkeypatch.setenv(name, value)
    outage = [terms[1].find_date(30 + day) for day in range(7)]
    changes, measure = [], list_check.measure_changes

    def watch(warehouse, as_of, run):
        found = measure(warehouse, as_of, run)
        changes.extend((abs(change.size) / change.limit, as_of, change.description) for change in found)
        return found

    monkeypatch.setattr(list_check, "measure_changes", watch)
    nights = [
        (term, term.start_date + timedelta(days=day))
        for term in terms
        for day in range((term.end_date - term.start_date).days + 2)
    ]
    for term, night in nights:
        campus.advance_to(night)
        if night in outage:
            with monkeypatch.context() as patch, pytest.raises(StudpredError, match="moodle"):
                patch.setenv("STUDPRED_MOODLE_URL", f"{campus.urls['moodle']}_gone")
                ingest(warehouse, settings, night)
        else:
            ingest(warehouse, settings, night)
        if night == term.start_date:
            train_family(warehouse, settings, EARLY_WARNING, night)
        score_family(warehouse, settings, EARLY_WARNING, night)
        publish(warehouse, settings, night)

    print(f"{len(nights)} nights, {len(changes)} comparisons. Nearest to their limits:")
    print(*sorted(changes, reverse=True)[:8], sep="\n")
    assert len({night for _, night, _ in changes}) > 0.9 * len(nights)
