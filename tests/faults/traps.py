"""Ways to catch a step in the middle of a write, and to watch what readers see meanwhile."""

import threading
import time
from contextlib import contextmanager, suppress

import psycopg2

from studpred.errors import StudpredError
from studpred.warehouse.database import Database
from tests.support import query


@contextmanager
def trap_writes(url, table, action):
    """Runs `action` inside PostgreSQL after each insert into the table."""
    with Database(url) as warehouse:
        query(
            warehouse,
            f"""CREATE FUNCTION core.trap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NULL; END $$;
            CREATE TRIGGER trap AFTER INSERT ON {table} EXECUTE FUNCTION core.trap()""",
        )
    yield
    with Database(url) as warehouse:
        query(warehouse, "DROP FUNCTION core.trap CASCADE")


@contextmanager
def pause_step(night, step, url, table):
    """Yields the step's process, held just after it has written to the table and before it commits."""
    with trap_writes(url, table, "PERFORM pg_advisory_xact_lock_shared(1)"):
        with Database(url) as gate:
            query(gate, "SELECT pg_advisory_lock(1)")
            process = night.start(step, url)
            while not query(
                gate, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
            ):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.1)
            yield process
        process.wait()


@contextmanager
def poll_as_reader(url):
    """Fails if the list is ever empty, or holds two nights at once."""
    seen, is_over = set(), threading.Event()

    def poll():
        while not is_over.wait(0.02):
            with suppress(StudpredError, psycopg2.OperationalError), Database(url) as reader:
                while not is_over.wait(0.02):
                    seen.update(
                        query(
                            reader,
                            """SELECT count(DISTINCT as_of) AS nights, count(DISTINCT part) AS parts FROM (
                                SELECT 1 AS part, as_of FROM reporting.course_risk
                                UNION SELECT 2, as_of FROM reporting.student_watchlist
                                UNION SELECT 3, as_of FROM reporting.grade_forecast
                            ) AS shown""",
                        )
                    )

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
    assert seen == {(1, 3)}
