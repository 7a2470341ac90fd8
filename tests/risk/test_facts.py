"""What the early warning takes as fact, on classes small enough to check by eye."""

import pytest

from tests.risk.classroom import Classroom, on
from tests.support import insert, query


def test_zero_unmarked_excused_extended_and_missed_are_different(classroom):
    classroom.set_work("Essay", due=10)
    zero, unmarked, excused, extended, missed, *others = classroom.students
    classroom.hand_in("Essay", [zero, unmarked, *others], 10)
    classroom.mark("Essay", [zero], 15, 0)
    classroom.mark("Essay", others, 15, 70)
    classroom.mark("Essay", [excused], 9, status="excused")
    classroom.add("extensions", [{"assessment_id": "Essay", "student_id": extended, "due_date": on(30)}])
    rows = classroom.read(22)
    assert rows.index[rows["missed_count"] > 0].tolist() == [missed]
    assert rows.loc[missed, "missed_days"] == 12
    assert rows["mean_mark"].dropna().to_dict() == {zero: 0} | dict.fromkeys(others, 70)


def test_a_mark_counts_from_the_day_it_was_given(classroom):
    classroom.set_work("Essay", due=10)
    classroom.hand_in("Essay", classroom.students, 10)
    classroom.mark("Essay", classroom.students, 24, 60)
    assert classroom.read(23)["mean_mark"].isna().all()
    assert (classroom.read(24)["mean_mark"] == 60).all()


def test_a_gradebook_that_fell_silent_makes_nobody_overdue(classroom):
    classroom.set_work("Essay", due=10)
    classroom.set_work("Quiz", due=15)
    classroom.hand_in("Essay", classroom.students[:7], 8)
    rows = classroom.read(20)
    assert not (rows[["missed_count", "missed_share"]] > 0).any(axis=None)

    # Another class's record shows that the same source is alive.
    other = Classroom(classroom.warehouse, course="NEW102")
    other.set_work("Report", due=18)
    other.hand_in("Report", other.students, 18)
    assert classroom.read(20)["missed_count"].tolist() == [0] * 7 + [1] * 3


def test_work_due_while_loads_fail_is_not_overdue(classroom, model):
    classroom.set_work("Essay", due=10)
    classroom.hand_in("Essay", classroom.students[:7], 10)
    loads = [{"as_of": on(10), "status": "loaded"}, {"as_of": on(14), "status": "failed"}]
    insert(
        classroom.warehouse, "core.loads", [{"source": "m", "dataset": "submissions"} | row for row in loads]
    )
    report = model.report(classroom.load(14))
    assert not any(report["reasons"])
    assert report["note"].str.contains("The gradebook is 4 days out of date").all()


def test_optional_work_that_few_did_counts_for_little(classroom):
    classroom.set_work("Practice", due=10)
    classroom.hand_in("Practice", classroom.students[:2], 10)
    rows = classroom.read(20)
    assert rows["missed_share"].max() < 0.1 and not (rows["missed_count"] > 0).any()


def test_a_dead_activity_feed_is_not_silence(classroom, model):
    classroom.study(classroom.students[1:], range(21))
    classroom.study(classroom.students[:1], range(11))
    classroom.cover(range(21))
    last, stale = classroom.read(20), classroom.read(26)
    assert last["days_silent"].tolist() == stale["days_silent"].tolist() == [10] + [0] * 9
    assert last["month_events"].equals(stale["month_events"])
    assert model.report(classroom.load(26))["note"].str.contains("6 days out of date").all()

    assert classroom.read(40)["month_events"].isna().all()
    report = model.report(classroom.load(40))
    assert not any(report["reasons"]) and report["note"].str.contains("without online activity").all()


def test_days_when_the_whole_class_was_away_are_not_silence(classroom):
    classroom.study(classroom.students, range(21))
    classroom.cover(range(31))
    assert (classroom.read(30)["days_silent"] == 0).all()


def test_a_withdrawal_is_unknown_before_its_date(classroom):
    before = classroom.read(29)
    for student, day in (("s0", 30), ("s1", 31)):
        query(
            classroom.warehouse,
            "UPDATE core.enrolments SET withdrawn_date = %s WHERE student_id = %s",
            on(day),
            student,
        )
    assert classroom.read(29).equals(before)
    after = classroom.read(30)
    assert "s0" not in after.index and (after["class_withdrawals"] == 1).all()


@pytest.mark.parametrize(("day", "failures"), [(19, {}), (29, {"s1": 1}), (30, {"s0": 1, "s1": 1})])
def test_an_overlapping_terms_results_count_only_once_known(classroom, day, failures):
    earlier = Classroom(classroom.warehouse, size=3, course="OLD100", term="2029B", start=-80)
    outcomes = {"s0": "failed", "s1": "withdrawn", "s2": "withdrawn"}
    earlier.add(
        "results", [{"student_id": s, "outcome": o, "known_from": on(30)} for s, o in outcomes.items()]
    )
    for student, left in (("s1", -20), ("s2", -75)):  # the second only changed course, before the census
        query(
            classroom.warehouse,
            "UPDATE core.enrolments SET withdrawn_date = %s WHERE (course_code, student_id) = ('OLD100', %s)",
            on(left),
            student,
        )
    rows = classroom.read(day)
    assert rows.loc[rows["earlier_failures"] > 0, "earlier_failures"].to_dict() == failures
    assert rows.index[rows["courses_left"] > 0].tolist() == (["s1"] if day == 19 else [])


@pytest.mark.parametrize("marked", [5, 6])
def test_a_reason_quotes_the_class_only_if_five_others_are_behind_the_figure(classroom, model, marked):
    classroom.set_work("Essay", due=10)
    classroom.hand_in("Essay", classroom.students, 10)
    classroom.mark("Essay", classroom.students[:1], 12, 10)
    classroom.mark("Essay", classroom.students[1:marked], 12, 70)
    (reason,) = model.report(classroom.load(20))["reasons"].iloc[0]
    assert reason == "Scored 10% in Essay" + "; the class averaged 60%" * (marked == 6)
