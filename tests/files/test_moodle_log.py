"""Moodle's own log download gives what the connector would."""

from datetime import date

import pandas as pd
import pytest

from studpred.errors import StudpredError
from tests.support import query

ENGLISH = "Time,User full name,Affected user,Event context,Component,Event name,Description,Origin,IP address"
GERMAN = (
    "Zeit,Name,Betroffene Person,Ereigniskontext,Komponente,Ereignisname,Beschreibung,Herkunft,IP-Adresse"
)
OPENED = "viewed the '{}' activity with course module id '{}'."
EVENTS = [
    ("Zoë Brandt", "Course: Stats", "Course viewed", "viewed the course with id '2'.", "web"),
    ("Zoë Brandt", "Quiz: Drill", "Course module viewed", OPENED.format("quiz", 9), "web"),
    ("Zoë Brandt", "Quiz: Drill", "Quiz attempt started", "has started the attempt for course module id '9'.", "web"),
    ("Zoë Brandt", "Quiz: Drill", "Course module viewed", OPENED.format("quiz", 9), "ws"),
    ("Zoë Brandt", "File: Notes", "Course module viewed", OPENED.format("resource", 4), "cli"),
    ("Max Ito", "Forum: News", "Discussion viewed", "has viewed the discussion in course module id '5'.", "web"),
    ("Max Ito", "Forum: News", "Post created", "has created the post in course module id '5'.", "web"),
    ("Max Ito", "Course: Stats", "User graded", "updated the grade with id '3'.", "web"),
    ("Max Ito", "Assignment: Poster", "The status of the submission has been viewed.",
     "has viewed the submission status page for the assignment with course module id '7'.", "web"),
    ("Ravi Rao as Max Ito", "Quiz: Drill", "Course module viewed", OPENED.format("quiz", 9), "web"),
    *[("Ravi Rao", "Course: Stats", "Course viewed", "viewed the course with id '2'.", "web")] * 30,
]  # fmt: skip
ACCOUNTS = {"Zoë Brandt": 21, "Max Ito": 22, "Ravi Rao as Max Ito": 22, "Ravi Rao": 3}
STORED = """
    SELECT student_id, activity_id, activity_type, title, event_date::text, sum(event_count)
    FROM core.daily_activity JOIN core.activities USING (activity_id) GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2"""


def write_log(header=ENGLISH, day="03/11/25"):
    rows = [
        (f"{day}, 09:{minute:02}", user, "-", context, "", name if header == ENGLISH else "Ereignis",
         f"The user with id '{ACCOUNTS[user]}' {deed}", origin, "192.0.2.1")
        for minute, (user, context, name, deed, origin) in enumerate(EVENTS)
    ]  # fmt: skip
    return pd.DataFrame(rows[::-1], columns=header.split(",")).to_csv(index=False)


@pytest.fixture
def enrol(load, offering):
    def enrol(*names):
        rows = "".join(f's{number},"{name}",5\n' for number, name in enumerate(names, 1))
        load("gradebook", "SID,Name,Quiz /10\n" + rows, **offering, as_of=date(2025, 10, 20))

    return enrol


@pytest.mark.parametrize(
    ("log", "identities"),
    [
        (write_log(), None),
        (write_log(GERMAN, "03.11.25"), None),
        (write_log(day="3 Nov"), None),
        (write_log(), "m,Zoë Brandt,s1\nm,Max Ito,s2"),
        (write_log(), "m,21,s1\nm,22,s2"),
    ],
    ids=["English", "German", "no year", "names in identities", "accounts in identities"],
)
def test_only_the_students_own_visits_count(load, enrol, warehouse, offering, log, identities):
    enrol(*(["A", "B"] if identities else ["Brandt, Zoë", "Max Ito"]))
    if identities:
        load("identities", "id_system,external_id,student_id\n" + identities)
    for _ in range(2):
        load("activity", log, **offering, date_order="dmy", id_system=identities and "m")
    assert query(warehouse, STORED) == [
        ("s1", "0", "course", "Course page", "2025-11-03", 1),
        ("s1", "9", "quiz", "Drill", "2025-11-03", 2),
        ("s2", "5", "forum", "News", "2025-11-03", 1),
    ]
    assert query(warehouse, "SELECT * FROM quarantine.rows") == []


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["Zoë Brandt", "Max Ito", "Max Ito"], "name of several students"),
        (["Bo Li"], "no event of a student"),
    ],
)
def test_names_that_settle_nothing_are_refused(load, enrol, offering, names, cause):
    enrol(*names)
    with pytest.raises(StudpredError, match=cause):
        load("activity", write_log(), **offering, date_order="dmy")
