"""Students, courses and terms whose names change, and those that only seem to."""

import pytest

from tests.ingest.college import day
from tests.support import read_rows

TABLES = ("core.students", "core.enrolments", "core.identities", "core.hourly_swipes", "reporting.contacts")
RENUMBER = "".join(
    f"UPDATE {table} SET student_id = 'new' WHERE student_id = 's1';" for table in ("students", "enrolments")
)


@pytest.fixture
def college(college, tmp_path, monkeypatch):
    """With a second source for cards. s1 has a card, a swipe and a contact, and has opted out."""
    cards = tmp_path / "cards"
    cards.mkdir()
    for name in ("identities", "swipes"):
        (cards / f"{name}.sql").write_text(f"SELECT * FROM {name}")
    college.options["sources"]["cards"] = {"queries": cards}
    monkeypatch.setenv("STUDPRED_CARDS_URL", college.source.url)
    college.enrol_class()
    college.run("INSERT INTO identities VALUES ('cards', 'c1', 's1')")
    college.swipe(day(0), student="c1")
    college.succeed("ingest", night=0)
    college.read(
        "INSERT INTO reporting.contacts (student_id, contact_date) VALUES ('s1', %s) RETURNING 1", day(0)
    )
    college.read("INSERT INTO core.opt_outs VALUES ('s1') RETURNING 1")
    return college


def read_as_s1(college):
    rows = [row for table in (*TABLES, "core.opt_outs") for row in read_rows(college.warehouse, table)]
    return sorted(row.replace('"new"', '"s1"') for row in rows if "full_name" not in row)


def test_a_card_shows_a_new_id(college):
    before = read_as_s1(college)
    college.run(
        RENUMBER
        + "UPDATE identities SET student_id = 'new'; UPDATE students SET full_name = NULL WHERE student_id = 'new'"
    )
    assert "1 student(s) have a new id" in college.succeed("ingest", night=1)
    assert read_as_s1(college) == before
    assert college.read(
        "SELECT student_id FROM core.opt_outs UNION SELECT student_id FROM reporting.contacts"
    ) == ["new"]


def test_an_erased_student_does_not_come_back_under_a_new_id_but_a_namesake_is_let_in(college):
    college.succeed("student", "erase", "s1")
    college.run(RENUMBER + "UPDATE identities SET student_id = 'new'")
    college.run(
        """INSERT INTO students VALUES ('namesake', 'Student 1');
        INSERT INTO enrolments VALUES ('2025-01', 'ART', 'namesake', '2025-03-04')"""
    )
    assert "1 erased student(s) came back" in college.succeed("ingest", night=1)
    assert college.read("SELECT student_id FROM core.students WHERE full_name = 'Student 1'") == ["namesake"]


def test_a_card_passed_on_to_a_newcomer_merges_nobody(college):
    college.run(
        """DELETE FROM students WHERE student_id = 's1'; DELETE FROM enrolments WHERE student_id = 's1';
        INSERT INTO students VALUES ('new', 'Someone Else'); UPDATE identities SET student_id = 'new';
        INSERT INTO enrolments SELECT term_code, course_code, 'new', '2025-03-04' FROM offerings"""
    )
    college.succeed("ingest", night=1)
    assert college.read("SELECT student_id FROM core.opt_outs") == ["s1"]


def test_a_merge_may_come_before_the_sources_change_and_erasure_covers_both_ids(college):
    before = read_as_s1(college)
    assert "Nothing is held on s01" in college.fail("student", "merge", "s01", "new")
    college.succeed("student", "merge", "s1", "new")
    college.load(1)
    college.run(RENUMBER + "INSERT INTO students VALUES ('s1', 'Left behind')")
    college.succeed("ingest", night=2)
    assert read_as_s1(college) == before
    assert college.read("SELECT full_name FROM core.students WHERE student_id IN ('s1', 'new')") == [
        "Student 1"
    ]

    college.succeed("student", "erase", "s1")
    college.load(3, is_thorough=True)
    assert not [
        row
        for table in (*TABLES, "core.journal")
        for row in read_rows(college.warehouse, table)
        if '"new"' in row or '"s1"' in row
    ]


def test_renamed_terms_and_courses_keep_their_history_even_when_two_share_a_class(college):
    college.offer(offerings="SELECT *, lower(left(course_code, 3)) AS title FROM offerings")
    college.load(0)
    for table in ("terms", "offerings", "enrolments"):
        college.run(f"UPDATE {table} SET term_code = 'spring'")
    college.run(
        "UPDATE offerings SET course_code = course_code || '1'; UPDATE enrolments SET course_code = course_code || '1'"
    )
    output = college.succeed("ingest", night=1)
    assert "2025-01 is now spring" in output and "ART is now ART1" in output and "BIO is now BIO1" in output
    assert college.read(
        "SELECT DISTINCT term_code, known_from::text, known_until::text FROM core.enrolments"
    ) == [("spring", "-infinity", "infinity")]


@pytest.mark.parametrize(("column", "old"), [("term_code", "2025-01"), ("course_code", "ART")])
def test_a_name_that_changes_back_is_followed_though_nothing_else_has_changed(college, column, old):
    tables = ("terms", "offerings", "enrolments")[column == "course_code" :]
    college.run("INSERT INTO terms VALUES ('2025-09', '2025-09-01', '2025-12-19')")
    college.load(0)
    before = [read_rows(college.warehouse, f"core.{table}") for table in tables]
    for night, (former, new) in enumerate([(old, "other"), ("other", old)], start=1):
        college.run(
            "".join(f"UPDATE {name} SET {column} = '{new}' WHERE {column} = '{former}';" for name in tables)
        )
        assert f"{former} is now {new}" in college.succeed("ingest", night=night)
    college.load(3)
    assert [read_rows(college.warehouse, f"core.{table}") for table in tables] == before


def test_a_stated_merge_of_courses_or_terms_holds_while_the_source_keeps_the_old_codes(college):
    assert "no course CHE" in college.fail("course", "merge", "CHE", "ART")
    college.succeed("course", "merge", "BIO", "ART")
    college.succeed("term", "merge", "2025-01", "spring")
    college.load(1)
    college.run("DELETE FROM enrolments WHERE student_id = 's2'")
    college.load(2)
    assert college.read(
        "SELECT term_code, course_code, known_until::text, count(*) FROM core.enrolments GROUP BY 1, 2, 3 ORDER BY 4"
    ) == [("spring", "ART", str(day(2)), 1), ("spring", "ART", "infinity", 39)]
    assert college.read("SELECT term_code, course_code FROM core.offerings") == [("spring", "ART")]
