"""Any sequence of nightly loads, interrupted anywhere, ends in the same state as one full load."""

import itertools
import random
from contextlib import contextmanager, suppress
from datetime import date, timedelta

import psycopg2
import pytest

from studpred.errors import StudpredError
from studpred.ingest import events
from studpred.ingest.datasets import DATASETS
from studpred.pipeline.ingest import ingest, ingest_source
from studpred.warehouse.database import Database
from tests.ingest.college import assert_rows_add_up, day, read_state
from tests.support import query

TABLES = ("students", "identities", "enrolments", "results", "hourly_swipes", "event_totals")
STUDENTS = ("007", "NA", "3", "late1", "late2")
CARDS = ("c1", "c2", "c3", "visitor")


@contextmanager
def die_at(warehouse, statement_number):
    """Ends the warehouse's session before that statement, as the death of either end would."""
    numbers = itertools.count()
    with Database(warehouse.url) as doomed:
        render = doomed.render

        def render_or_die(name, /, **parameters):
            if next(numbers) == statement_number:
                query(warehouse, "SELECT pg_terminate_backend(%s, 5000)", doomed.connection.info.backend_pid)
            return render(name, **parameters)

        doomed.render = render_or_die
        yield doomed


def change_source(college, chance, night, unseen_ids):
    """One day's worth of everything that a source does."""
    for _ in range(chance.randint(2, 12)):
        age = chance.choice([0, 0, 0, -1, 1, 6, 7, 8, 30])
        when = f"{day(night - age)} {chance.choice(['00:00', '12:00', '23:59'])}Z"
        college.swipe(
            when, student=chance.choice(CARDS), place=chance.choice(["library", "Dormitory ", "gym"])
        )
    college.swipe(chance.choice(["2099-01-01", None, day(night)]), student="c1")
    # A transaction that was open during last night's load: its id is lower than those already seen.
    while unseen_ids:
        college.swipe(day(night - chance.choice([1, 20])), student="c2", event_id=unseen_ids.pop())
    if night:
        unseen_ids.append(college.run("SELECT nextval('swipes_event_id_seq')")[0][0])
    college.swipe(day(night), student="c3")

    for _ in range(chance.randint(0, 5)):
        key = chance.choice(["ART", "BIO"]), chance.choice(STUDENTS)
        table = chance.choice(["enrolments", "results"])
        college.run(f"DELETE FROM {table} WHERE (course_code, student_id) = %s", key)
        if chance.random() < 0.75:
            values = {
                "enrolments": (day(-50), chance.choice([None, day(night)])),
                "results": (None, chance.randint(30, 70), chance.choice([None, day(night), day(-9)])),
            }
            college.run(f"INSERT INTO {table} VALUES %s", ("2025-01", *key, *values[table]))
    if chance.random() < 0.3:
        college.run("UPDATE offerings SET pass_mark = %s WHERE course_code = 'ART'", chance.randint(40, 60))
    if chance.random() < 0.4:
        student = chance.choice(STUDENTS[3:])
        college.run(
            "DELETE FROM students WHERE student_id = %s; INSERT INTO students VALUES (%s)", student, student
        )
    if chance.random() < 0.4:  # the card office corrects its records, or passes a card on
        card, since = chance.choice(CARDS[:3]), chance.choice([day(-40), day(-3)])
        college.run("DELETE FROM identities WHERE (external_id, valid_from) = (%s, %s)", card, since)
        college.run(
            "INSERT INTO identities VALUES ('college', %s, %s, %s)", card, chance.choice(STUDENTS[:3]), since
        )


def replay_nights(college, create_database, seed, nights=5):
    """Returns the state after the nights, and the state after one full load."""
    chance, unseen_ids, night = random.Random(seed), [], 0
    college.offer("identities", "enrolments", "results", "swipes")
    college.options["quality"] = {
        "max_bad_share": 1,
        "max_removed_share": 1,
        "max_changed_share": 1,
        "min_volume_share": 0,
    }
    college.run("INSERT INTO identities VALUES ('college', 'c1', '007', %s)", day(-40))
    college.run(
        "INSERT INTO identities SELECT 'college', student_id, student_id FROM unnest(%s) AS student_id",
        [*STUDENTS],
    )
    for number in range(nights):
        night += chance.choice([1, 1, 2, 9]) if number else 0
        change_source(college, chance, night, unseen_ids)
        if chance.random() < 0.5:
            with (
                suppress(StudpredError, psycopg2.OperationalError),
                die_at(college.warehouse, chance.randint(2, 150)) as doomed,
            ):
                ingest_source(doomed, college.settings, "college", day(night))
        college.load(night)
        if chance.random() < 0.3:
            college.load(night - chance.choice([0, 3]))
    with Database(create_database("migrated")) as fresh:
        ingest_source(fresh, college.settings, "college", day(night))
        return read_state(college.warehouse, TABLES), read_state(fresh, TABLES)


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 30))]
)
def test_nightly_loads_equal_one_full_load(college, create_database, seed):
    nightly, full = replay_nights(college, create_database, seed)

    assert nightly == full
    assert_rows_add_up(college.warehouse)
    (waiting,) = college.read(
        "SELECT sum((row_values ->> 'event_count')::int) FROM quarantine.rows WHERE dataset = 'swipes'"
    )
    assert college.count_swipes() + waiting == college.run("SELECT count(*) FROM swipes")[0][0]


def test_the_property_notices_a_broken_watermark(college, create_database, monkeypatch):
    start = events.EventReader.__init__
    monkeypatch.setattr(events.EventReader, "__init__", lambda *arguments: start(*arguments[:-1], None))

    nightly, full = replay_nights(college, create_database, seed=4, nights=2)

    assert nightly["event_totals"] != full["event_totals"]


@pytest.mark.slow
def test_the_simulated_campus_night_by_night(own_campus, campus_warehouse, campus_settings, create_database):
    """The nights hold the clock change, and a week that was missed."""
    assert own_campus.as_of < date(2025, 3, 30)
    for gap in (1, 1, 8, 1, 1, 1):
        own_campus.advance_to(own_campus.as_of + timedelta(days=gap))
        ingest(campus_warehouse, campus_settings, own_campus.as_of)
    tables = [dataset.table or name for name, dataset in DATASETS.items()] + ["coverage"]
    with Database(create_database("migrated")) as fresh:
        ingest(fresh, campus_settings, own_campus.as_of)
        assert read_state(campus_warehouse, tables) == read_state(fresh, tables)
    assert_rows_add_up(campus_warehouse)


def test_a_night_reads_no_old_events(own_campus, campus_warehouse, campus_settings):
    own_campus.advance_to(own_campus.as_of + timedelta(days=1))
    ingest(campus_warehouse, campus_settings, own_campus.as_of)
    for dataset in ("activity", "swipes", "loans"):
        first, night = query(
            campus_warehouse, f"SELECT rows_read FROM core.loads WHERE dataset = '{dataset}' ORDER BY load_id"
        )
        assert 0 < night.rows_read < first.rows_read / 10, dataset
