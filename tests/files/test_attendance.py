from datetime import date

import pytest

from studpred.errors import StudpredError
from tests.support import query

MOODLE = """\
Course,Statistics
Group,All participants

Last name,First name,Student ID,ID number,2 Oct 2025 10.00AM All students,Remarks 2 Oct 2025 10.00AM All students,\
16 Oct 2025 10.00AM All students,23 Oct 2025 10.00AM All students,P,L,E,A,Taken sessions,Points,Percentage
Brandt,Zoë,14,007,P (2/2),Self-recorded,L (1/2),?,1,1,0,0,2,3 / 4,75.0
Ito,Max,15,NA,A (0/2),,E (1/2),Enrolment suspended,0,0,1,1,2,1 / 4,25.0
"""
STORED = "SELECT student_id, session_date, status FROM core.attendance ORDER BY 1, 2"


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (MOODLE, {}),
        ("Student ID,Name,2 Oct,Week 3 (Thu 16 Oct),23 Oct,Total\n007,Zoë,P,L,,2\nNA,Max,a,E,,0\n", {}),
        ("SID,02/10/2025,16/10/2025\n007,1,late\nNA,0,Authorised absence\n", {}),
        ("SID,Oct 2,Oct 16\n007,X,L\nNA,,M\n", {"x": "present", "M": "excused", "": "absent"}),
        (
            "SID,Date,Attendance\n007,2025-10-02,P\n007,2025-10-16,L\nNA,2025-10-02,A\nNA,2025-10-16,E\nNA,2025-10-23,\n",
            {},
        ),
    ],
    ids=["Moodle", "no year", "numbers", "own codes", "a row for each mark"],
)
def test_every_register_gives_the_same_rows(load, warehouse, students, offering, text, codes):
    load("attendance", text, **offering, code=codes)
    assert query(warehouse, STORED) == [
        ("007", date(2025, 10, 2), "present"),
        ("007", date(2025, 10, 16), "late"),
        ("NA", date(2025, 10, 2), "absent"),
        ("NA", date(2025, 10, 16), "excused"),
    ]


def test_two_sessions_on_one_day_stay_apart(load, warehouse, students, offering):
    load("attendance", "SID,2025-10-02,2025-10-02,2025-10-02 14:00\n007,P,A,L\n", **offering)
    assert len(query(warehouse, STORED)) == 3


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("attendance", "SID,2 Oct\n1,P\n2,X\n", "Row 3, column '2 Oct': 'X' is not a known code.*--code"),
        ("attendance", "SID,2 Oct\n1,✓\n2,\n", "what an empty cell means"),
        ("attendance", "SID,2 Oct\n1,A\n2,\n", "what an empty cell means"),
        ("attendance", "SID,2 Oct\n1,A (2/2)\n", "not a known code"),
        ("attendance", "SID,02/10/2025\n1,P\n", "--date-order"),
        ("attendance", "SID,2 Oct,Week 2\n1,P,P\n", "Head the column 'Week 2' with its whole date"),
        ("attendance", MOODLE.replace("ID number", "Email"), "no column student_id"),
        ("gradebook", MOODLE, "Import it as attendance"),
        ("gradebook", "SID,2 Oct,9 Oct\n1,1,0\n", "nothing shows that they are marks"),
    ],
)
def test_a_refusal_names_its_cause(read, kind, text, cause):
    with pytest.raises(StudpredError, match=cause):
        read(kind, text, term="T", course="C", as_of=date(2025, 10, 20))
