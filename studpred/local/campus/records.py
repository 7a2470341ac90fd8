"""The student records system: the calendar, people, registrations and results."""

import numpy as np
import pandas as pd

from studpred.local.campus.calendar import TERM_DAYS, Term
from studpred.local.campus.careers import BOARD_DAY, RESIT_DAYS
from studpred.local.campus.study import PASS_MARK, Study
from studpred.local.campus.timeline import Timeline

LOWEST_SCORES = {"F": 0, "D": PASS_MARK, "C": 60, "B": 70, "A": 80}
CREDITS = 15
OPENING_DAY = -10  # when a term's courses and new students appear in the systems
PERSON_COLUMNS = [
    "student_id", "given_name", "family_name", "email", "entry_score", "adviser",
    "gender", "ethnicity", "age_band", "region", "deprivation_band", "has_disability",
]  # fmt: skip


def record_terms(timeline: Timeline, terms: list[Term]) -> None:
    timeline.add(
        "term",
        [term.find_times(-200) for term in terms],
        code=[term.code for term in terms],
        starts_on=[term.start_date for term in terms],
        ends_on=[term.end_date for term in terms],
    )


def record_study(timeline: Timeline, random: np.random.Generator, study: Study) -> None:
    term, offerings = study.term, study.offerings
    timeline.add(
        "course_run",
        term.find_times(OPENING_DAY),
        term=term.code,
        course=offerings["course_code"],
        title=offerings["title"],
        credits=CREDITS,
        pass_mark=PASS_MARK,
    )
    _record_people(timeline, study)
    _record_registrations(timeline, random, study)
    _record_results(timeline, random, study)
    _record_flags(timeline, study)


def _record_people(timeline: Timeline, study: Study) -> None:
    term, students = study.term, study.students
    people = students[[*PERSON_COLUMNS, "left_reason"]].assign(
        id=students["number"], left_on=term.find_times(students["leave_day"])
    )
    staying = people.assign(left_on=term.find_times(np.nan), left_reason=None)
    timeline.record("student", term.find_times(OPENING_DAY), staying[students["is_new"]])
    # Coming back from leave wipes it from the student's row.
    timeline.record("student", term.find_times(OPENING_DAY), staying[students["is_back"]], "update")
    leavers = people[people["left_on"].notna()]
    timeline.record("student", leavers["left_on"], leavers, "update")
    timeline.add(
        "student_term",
        term.find_times(OPENING_DAY),
        term=term.code,
        student_id=students["student_id"],
        programme=students["programme_name"],
        year_of_study=students["year_of_study"],
        is_part_time=students["is_part_time"],
        entry_route=students["prior_education"],
        credits=CREDITS * np.bincount(study.enrolments["student"], minlength=len(students)),
    )


def _record_registrations(timeline: Timeline, random: np.random.Generator, study: Study) -> None:
    term, enrolments = study.term, study.enrolments
    start, stop = term.find_times(enrolments["start_day"]), term.find_times(enrolments["stop_day"])
    rows = timeline.add(
        "registration",
        start,
        term=term.code,
        course=enrolments["course_code"],
        student_id=enrolments["student_id"],
        attempt=enrolments["previous_attempts"] + 1,
        registered_on=start,
        withdrawn_on=np.full_like(stop, "NaT"),
    )
    is_swap = enrolments["is_swap"].to_numpy()
    withdraws = ~np.isnat(stop) & ~is_swap
    timeline.record("registration", stop[is_swap], rows[is_swap], "delete")
    timeline.record("registration", stop[withdraws], rows.assign(withdrawn_on=stop)[withdraws], "update")
    # Dirt: a registration keyed in with a student number that nobody has.
    mistyped = rows.sample(1 + len(rows) // 2000, random_state=random).drop(columns="id")
    mistyped["student_id"] = "X" + mistyped["student_id"].str[:0:-1]
    timeline.add("registration", mistyped["registered_on"], **mistyped)


def _record_results(timeline: Timeline, random: np.random.Generator, study: Study) -> None:
    term, enrolments = study.term, study.enrolments[~study.enrolments["is_swap"]]
    count = len(enrolments)
    score, day = enrolments["score"].to_numpy(), enrolments["results_day"].to_numpy()

    def describe(scores: np.ndarray, days: np.ndarray, sitting: int = 1) -> pd.DataFrame:
        letters = np.array(list(LOWEST_SCORES))[np.digitize(scores, list(LOWEST_SCORES.values())) - 1]
        return (
            enrolments[["course_code", "student_id"]]
            .set_axis(["course", "student_id"], axis=1)
            .assign(
                term=term.code,
                sitting=sitting,
                grade=np.select([enrolments["is_on_leave"], np.isnan(scores)], ["L", "W"], letters),
                mark=scores,
                published_on=term.find_times(days),
            )
        )

    final = describe(score, day).assign(id=timeline.take_ids("result", count))
    # The first entry may be incomplete, or wrong and put right on appeal, or a slip that stays.
    fate = np.where(np.isnan(score), 1, random.random(count))
    is_incomplete, is_appealed, is_slip = (
        fate < 0.01,
        (fate >= 0.01) & (fate < 0.02),
        abs(fate - 0.5) < 0.0005,
    )
    first = describe(np.where(is_appealed, np.fmax(score - 6, 0), score), day).assign(id=final["id"])
    first.loc[is_incomplete, ["grade", "mark"]] = ["I", np.nan]
    first.loc[is_slip, "mark"] = 999
    timeline.record("result", first["published_on"], first)
    amended = final.assign(published_on=term.find_times(day + 21))[is_incomplete | is_appealed]
    timeline.record("result", amended["published_on"], amended, "update")

    resits = describe(enrolments["resit_score"].to_numpy(), day + RESIT_DAYS, sitting=2).dropna(subset="mark")
    timeline.add("result", resits["published_on"], **resits)


def _record_flags(timeline: Timeline, study: Study) -> None:
    """A hold has no end until it is lifted. A warning is given for a set time."""
    term, students = study.term, study.students
    held = students.dropna(subset="hold_day")
    raised, lifted = term.find_times(held["hold_day"]), term.find_times(held["paid_day"])
    holds = timeline.add(
        "student_flag",
        raised,
        student_id=held["student_id"],
        flag="fees_hold",
        raised_on=raised,
        ends_on=np.full_like(lifted, "NaT"),
    )
    is_lifted = ~np.isnat(lifted)
    timeline.record("student_flag", lifted[is_lifted], holds.assign(ends_on=lifted)[is_lifted], "update")
    warned = students[students["is_warned"]]
    given = term.find_times(np.full(len(warned), BOARD_DAY))
    timeline.add(
        "student_flag",
        given,
        student_id=warned["student_id"],
        flag="academic_warning",
        raised_on=given,
        ends_on=term.find_times(np.full(len(warned), BOARD_DAY + 2 * TERM_DAYS)),
    )
