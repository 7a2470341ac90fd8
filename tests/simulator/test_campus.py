"""The simulated campus is repeatable, and has the awkward things that it promises."""

from datetime import date, timedelta

import pytest

from studpred.errors import StudpredError
from studpred.local.campus import simulate
from studpred.local.campus.calendar import list_terms
from studpred.warehouse.database import Database
from tests.support import query

LAST_DAY = date(2025, 6, 30)


def read_sources(campus):
    """A digest of each table. Rows that a database numbers itself are compared without their ids."""
    digests = {}
    for source, url in campus.urls.items():
        with Database(url) as database:
            for (table,) in query(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
                statement = (
                    f"SELECT count(*), sum(hashtextextended((to_jsonb(t) - 'id')::text, 0)) FROM {table} AS t"
                )
                digests[source, table] = query(database, statement)
    return digests


def count(campus, source, rows):
    with Database(campus.urls[source]) as database:
        return query(database, f"SELECT count(*) FROM ({rows}) AS found")[0].count


def test_a_seed_gives_one_campus_however_its_days_are_played(create_database, tmp_path):
    def build(name, seed, as_of):
        return simulate(
            lambda _: create_database(), tmp_path / name, students=30, seed=seed, terms=1, as_of=as_of
        )

    replayed = build("replayed", 1, date(2025, 2, 1))
    for day in (date(2025, 2, 2), date(2025, 3, 20), LAST_DAY):
        replayed.advance_to(day)
    whole = read_sources(build("whole", 1, LAST_DAY))
    assert read_sources(replayed) == whole
    log = ("moodle", "mdl_logstore_standard_log")
    assert read_sources(build("other", 2, LAST_DAY))[log] != whole[log]
    with pytest.raises(StudpredError, match="cannot go back"):
        replayed.advance_to(date(2025, 3, 1))


def test_a_database_in_use_is_never_written_to(campus, tmp_path):
    with pytest.raises(StudpredError, match="not empty"):
        simulate(campus.urls.get, tmp_path, students=30, terms=1)


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        pytest.param("records", "SELECT FROM registration WHERE attempt > 1", id="retakes"),
        pytest.param("records", "SELECT FROM registration WHERE withdrawn_on IS NOT NULL", id="withdrawals"),
        pytest.param(
            "records",
            "SELECT FROM course_run GROUP BY course HAVING min(term) = '2025SPR'",
            id="a new course",
        ),
        pytest.param(
            "records",
            "SELECT student_id FROM registration EXCEPT SELECT student_id FROM student",
            id="mistyped ids",
        ),
        pytest.param("records", "SELECT FROM result WHERE sitting = 2 AND grade = 'D'", id="passed resits"),
        pytest.param("records", "SELECT FROM result WHERE sitting = 2 AND grade = 'F'", id="failed resits"),
        pytest.param("records", "SELECT FROM student WHERE left_reason = 'graduated'", id="graduates"),
        pytest.param(
            "records", "SELECT FROM student WHERE left_reason = 'withdrew'", id="leavers who say so"
        ),
        pytest.param(
            "records",
            "SELECT FROM student JOIN student_term USING (student_id) WHERE left_on IS NULL "
            "GROUP BY student_id HAVING bool_and(term <> '2025SPR')",
            id="leavers who do not",
        ),
        pytest.param("records", "SELECT FROM student WHERE left_reason = 'leave'", id="leave"),
        pytest.param(
            "records",
            "SELECT FROM result JOIN student USING (student_id) WHERE grade = 'L' AND left_on IS NULL",
            id="returns from leave",
        ),
        pytest.param(
            "records",
            "SELECT course FROM course_run EXCEPT SELECT course FROM register_mark",
            id="no register",
        ),
        pytest.param(
            "records",
            "SELECT FROM register_mark WHERE term = '2024AUT' GROUP BY course HAVING count(DISTINCT held_on) < 12",
            id="untaken registers",
        ),
        pytest.param(
            "records",
            "SELECT FROM register_mark WHERE code = 'E' AND entered_on > held_on + 5",
            id="late notes",
        ),
        pytest.param("cards", "SELECT FROM card GROUP BY holder HAVING count(*) > 1", id="replaced cards"),
        pytest.param("cards", "SELECT card_number FROM swipe EXCEPT SELECT number FROM card", id="visitors"),
        pytest.param("survey", "SELECT FROM answer WHERE value > 7", id="ratings out of range"),
        pytest.param("moodle", "SELECT FROM mdl_grade_grades_history WHERE action = 3", id="deleted grades"),
        pytest.param(
            "moodle", "SELECT FROM mdl_logstore_standard_log WHERE realuserid IS NOT NULL", id="log in as"
        ),
        pytest.param(
            "moodle",
            "SELECT FROM (SELECT timecreated < lag(timecreated) OVER (ORDER BY id) AS is_late "
            "FROM mdl_logstore_standard_log) AS event WHERE is_late",
            id="events out of order",
        ),
    ],
)
def test_the_campus_has(campus, source, rows):
    assert count(campus, source, rows) > 0


def test_registers_signals_and_staff_reach_the_warehouse(campus, campus_warehouse):
    for dataset, table in (
        ("attendance", "register_mark"),
        ("signals", "student_flag"),
        ("staff", "staff_duty"),
    ):
        loaded = query(campus_warehouse, f"SELECT count(*) FROM core.{dataset}")[0].count
        assert loaded == count(campus, "records", f"SELECT FROM {table}") > 0


def test_any_date_can_be_made_the_middle_of_the_last_term():
    for days in range(400):
        day = date(2027, 1, 1) + timedelta(days=days)
        *_, before, last = list_terms(3, day)
        assert (day - last.start_date).days // 7 == 7
        assert last.start_date.weekday() == 0
        assert before.end_date + timedelta(days=40) < last.start_date


def test_a_moved_calendar_is_played_up_to_its_date(create_database, tmp_path):
    day = date(2026, 11, 30)
    moved = simulate(lambda _: create_database(), tmp_path, students=30, terms=2, mid_term=day)
    assert moved.as_of == day
    assert count(moved, "records", f"SELECT FROM term WHERE '{day}' BETWEEN starts_on AND ends_on") == 1
    assert count(moved, "cards", f"SELECT FROM swipe WHERE swiped_at::date = '{day}'") > 0


def test_about_half_commute_and_never_enter_a_dormitory(campus):
    swipers = "SELECT DISTINCT holder FROM swipe JOIN card ON number = card_number"
    assert (
        0.3
        < count(campus, "cards", f"{swipers} WHERE gate_id IN (3, 4)") / count(campus, "cards", swipers)
        < 0.7
    )


def test_a_holiday_is_quiet(campus, campus_settings):
    holiday = campus_settings.campus.holidays[0].start_date
    week = f"SELECT FROM mdl_logstore_standard_log WHERE to_timestamp(timecreated)::date - date '{holiday}' BETWEEN "
    assert 0 < count(campus, "moodle", week + "0 AND 6") < count(campus, "moodle", week + "-7 AND -1") / 2


def test_the_sources_hold_nothing_from_after_their_date(campus):
    after = f"> date '{campus.as_of}'"
    assert not count(
        campus,
        "moodle",
        f"SELECT FROM mdl_logstore_standard_log WHERE to_timestamp(timecreated)::date {after}",
    )
    assert not count(
        campus, "moodle", f"SELECT FROM mdl_grade_grades WHERE to_timestamp(timemodified)::date {after}"
    )
    assert not count(campus, "records", f"SELECT FROM result WHERE published_on {after}")
    assert not count(campus, "records", f"SELECT FROM registration WHERE withdrawn_on {after}")
