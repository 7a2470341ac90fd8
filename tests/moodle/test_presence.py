"""Being there: online, and in the attendance plugin's registers."""

import pytest

from studpred.sources.moodle.attendance import Status, read_statuses
from tests.moodle.site import find_time

PLUGIN_TABLES = """
CREATE TABLE mdl_attendance (id bigserial, course bigint, name varchar(255));
CREATE TABLE mdl_attendance_sessions (id bigserial, attendanceid bigint, groupid bigint, sessdate bigint);
CREATE TABLE mdl_attendance_statuses (
    id bigserial, attendanceid bigint, description varchar(30), grade numeric(5, 2), setnumber int DEFAULT 0
);
CREATE TABLE mdl_attendance_log (id bigserial, sessionid bigint, studentid bigint, statusid bigint, timetaken bigint)
"""


def test_whatever_a_student_does_in_a_course_counts_as_being_there(site):
    site.settings["campus"] = {"time_zone": "Europe/London"}
    course = site.add_course("BIO101", students=[11])
    forum = site.add_module(course, "forum", "Questions")
    inside = {"contextlevel": 70, "contextinstanceid": forum}
    for time, columns in (
        ("03T09:00", {"target": "section"}),
        ("03T09:01", {"target": "section"}),
        ("04T09:00", {"target": "discussion", **inside}),
        ("04T09:01", {"target": "post", "action": "created", "crud": "c", **inside}),
        (
            "04T23:30",
            {"target": "post", "action": "created", "crud": "c", **inside},
        ),  # the next day, on campus
        ("06T09:00", {"target": "course_module", **inside}),
        ("06T09:01", {"target": "discussion", **inside}),
        ("07T09:00", {"target": "grade_report"}),
        ("08T09:00", {"target": "discussion", "realuserid": 2, **inside}),
        ("08T09:01", {"target": "user_enrolment", "action": "created", "crud": "c"}),
    ):
        site.log(course, 11, f"2024-09-{time}", **columns)
        if time == "04T09:00":
            site.ingest("2024-09-03")
    site.ingest("2024-09-10")
    assert site.read("daily_activity", "event_date, activity_id, event_count") == [
        "2024-09-03 0 2", f"2024-09-04 {forum} 1", f"2024-09-05 {forum} 1", f"2024-09-06 {forum} 1", "2024-09-07 0 1",
    ]  # fmt: skip


def test_registers_are_read_from_the_attendance_plugin(site):
    course = site.add_course("BIO101", students=range(11, 17))
    site.ingest("2024-09-02")
    site.run(PLUGIN_TABLES)
    register = site.add("attendance", course=course, name="Lectures")
    points = {"Present": 2, "Absent": 0, "Late": 1, "Excused": 1, "Field trip": 0}
    statuses = [
        site.add("attendance_statuses", attendanceid=register, description=name, grade=grade)
        for name, grade in points.items()
    ]

    def take(day, taken, marks):
        session = site.add("attendance_sessions", attendanceid=register, sessdate=find_time(day))
        for user, status in marks:
            site.add(
                "attendance_log",
                sessionid=session,
                studentid=user,
                statusid=status,
                timetaken=find_time(taken),
            )
        return session

    first = take("2024-09-09", "2024-09-11", zip(range(11, 16), statuses, strict=True))
    take("2024-09-09T15", "2024-09-09T15", [(11, statuses[1]), (11, statuses[0]), (99, statuses[0])])
    take("2024-09-30", "2024-09-11", [(11, statuses[3])])
    take("2023-09-11", "2023-09-11", [(11, statuses[1])])  # an earlier class's
    assert "the statuses Field trip are left out" in site.ingest("2024-09-12")
    assert site.read("attendance", "student_id, session_date, status, known_from") == [
        "S11 2024-09-09 present 2024-09-09", "S11 2024-09-09 present 2024-09-11", "S12 2024-09-09 absent 2024-09-11",
        "S13 2024-09-09 late 2024-09-11", "S14 2024-09-09 excused 2024-09-11",
    ]  # fmt: skip

    site.settings["moodle"] = {"attendance_statuses": {"field trip": "present"}}
    site.run(
        "UPDATE mdl_attendance_log SET statusid = %s, timetaken = %s WHERE studentid = 12",
        statuses[3], find_time("2024-09-13"),
    )  # fmt: skip
    site.ingest("2024-09-13")
    changed = f"session_id = '{first}' AND student_id IN ('S12', 'S15')"
    assert site.read("attendance", "student_id, status, known_from", changed) == [
        "S12 excused 2024-09-13", "S15 present 2024-09-11",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ({"Läsnä": 2, "Poissa": 0, "Myöhässä": 1, "Luvalla": 1}, "present absent late excused"),
        ({"Here": 1, "Excused": 0, "Unexcused": 0, "Class cancelled": 0}, "present excused absent None"),
        (
            {"Anwesend": 2, "Entschuldigt": 2, "Unentschuldigt": 0, "Online": 2},
            "present excused absent present",
        ),
        ({"Present": 0, "Absent": 0, "Absent (medical)": 0, "Other": 0}, "present absent excused None"),
        ({"Yes": 3, "Left early": 2, "No": 0}, "present None absent"),
    ],
)
def test_a_status_is_read_by_its_words_and_then_its_points(points, expected):
    statuses = [Status(number, *status) for number, status in enumerate(points.items())]
    meanings = read_statuses(statuses, {})
    assert " ".join(str(meanings.get(status.id)) for status in statuses) == expected
