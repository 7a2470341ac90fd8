"""Who looks after whom, as the records system holds it: advisers, programme directors and lecturers."""

import pandas as pd
from numpy.typing import ArrayLike

from studpred.local.campus.calendar import FOUNDED
from studpred.local.campus.people import MAIL_DOMAIN
from studpred.local.campus.records import OPENING_DAY
from studpred.local.campus.study import Study
from studpred.local.campus.timeline import Timeline

LECTURERS_PER_PROGRAMME = 7


def record_posts(timeline: Timeline, everybody: pd.DataFrame) -> None:
    """A student's own row names their first adviser, so an adviser's post names nobody."""
    _record(timeline, FOUNDED, "adviser", everybody["adviser"].drop_duplicates())
    programmes = everybody.drop_duplicates("programme")
    _record(
        timeline, FOUNDED, "director", programmes["programme"] + 1, programme=programmes["programme_name"]
    )


def record_study(timeline: Timeline, study: Study) -> None:
    students, offerings, opening = study.students, study.offerings, study.term.find_times(OPENING_DAY)
    advised = students[students["is_new"] & students["has_second_adviser"]]
    _record(timeline, opening, "tutor", advised["programme"] + 1, student_id=advised["student_id"])
    turn = (offerings["number"] + 3 * offerings["year_of_study"]) % LECTURERS_PER_PROGRAMME
    lecturer = offerings["programme"] * LECTURERS_PER_PROGRAMME + turn + 1
    _record(timeline, opening, "lecturer", lecturer, term=study.term.code, course=offerings["course_code"])


def _record(timeline: Timeline, at: ArrayLike, post: str, numbers: pd.Series, **duty: object) -> None:
    login = post + numbers.astype(str)
    name = f"{post.title()} Sim-" + numbers.astype(str)
    timeline.add("staff_duty", at, login=login, full_name=name, email=login + f"@{MAIL_DOMAIN}", **duty)
