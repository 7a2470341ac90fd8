"""When a course has really ended."""

from datetime import date, timedelta

from tests.moodle.site import find_time

CLASS = range(11, 17)
DEFAULT_END = "2025-09-02"


def teach(site, course, first, last):
    """The class comes once a week."""
    day = date.fromisoformat(first)
    while day <= date.fromisoformat(last):
        for user in CLASS:
            site.log(course, user, str(day))
        day += timedelta(days=7)


def test_a_course_with_the_default_end_is_named_and_ends_when_its_class_falls_quiet(site, run_studpred):
    course = site.add_course("BIO101", end=DEFAULT_END, students=CLASS)
    site.add_module(course, "assign", "Essay", due="2024-11-29")
    teach(site, course, "2024-09-05", "2024-12-12")
    for user in CLASS:
        site.grade(course, user, "2024-12-16", 10 * (user - 10))
    assert "(BIO101) have Moodle's default end date" in run_studpred("check", "--as-of", "2024-12-20").stdout
    assert "(BIO101) have Moodle's default end date" in site.ingest("2024-12-20")
    assert site.read("offerings", "end_date") == [DEFAULT_END]

    site.log(course, 11, "2025-02-01")  # one looks back
    for day in ("2025-02-10", "2025-02-11"):
        site.ingest(day)
        assert site.read("offerings", "end_date") == site.read("terms", "end_date") == ["2024-12-12"]
        assert site.read("results", "outcome") == [*4 * ["failed"], *2 * ["passed"]]

    teach(site, course, "2025-02-13", "2025-02-20")  # it was only a long break
    site.ingest("2025-02-21")
    assert (site.read("offerings", "end_date"), site.read("results", "outcome")) == ([DEFAULT_END], [])


def test_a_course_with_the_default_end_takes_its_terms_unless_work_is_due_later(site):
    site.add_course("DATED", students=[11])
    site.add_course("DEFAULT", end=DEFAULT_END, students=[11])
    moved = site.add_course("START SET", end="2025-08-01", students=[11])
    site.change("course", moved, timecreated=find_time("2024-07-31"))
    site.add_module(
        site.add_course("THESIS", end=DEFAULT_END, students=[11]), "assign", "Thesis", due="2025-08-15"
    )
    site.add_course("YEAR", end="2025-09-01T23:59", students=[11])
    assert "(DEFAULT, START SET, THESIS) have Moodle's default end date" in site.ingest("2024-10-01")
    assert site.read("offerings", "course_code, end_date") == [
        "DATED 2024-12-13", "DEFAULT 2024-12-13", "START SET 2024-12-13", "THESIS 2025-09-02", "YEAR 2025-09-01",
    ]  # fmt: skip


def test_a_class_that_leaves_together_has_ended(site):
    expired, cleared, dwindled = (
        site.add_course(name, students=CLASS) for name in ("EXPIRED", "CLEARED", "DWINDLED")
    )
    site.run(
        "UPDATE mdl_user_enrolments SET timeend = %s WHERE enrolid = %s", find_time("2024-12-12"), expired
    )
    site.suspend(expired, 11, "2024-12-10")
    for user in CLASS:
        site.grade(expired, user, "2024-12-09", 89)
        site.unenrol(cleared, user, f"2024-11-{user}" if user > 12 else "2024-11-13")
    for user in (11, 12, 13):
        site.suspend(dwindled, user, "2024-12-12")
    assert "(2024-09 CLEARED) have ended early" in site.ingest("2025-03-01")
    for day in ("2025-03-02", "2025-12-01"):
        site.ingest(day)
        assert site.read("offerings", "course_code, end_date") == [
            "CLEARED 2024-11-13", "DWINDLED 2024-12-13", "EXPIRED 2024-12-12",
        ]  # fmt: skip
        assert site.read("enrolments", "course_code, student_id", "withdrawn_date IS NOT NULL") == [
            "DWINDLED S11", "DWINDLED S12", "DWINDLED S13", "EXPIRED S11",
        ]  # fmt: skip
        assert site.read("results", "student_id, outcome") == [f"S{user} passed" for user in range(12, 17)]
