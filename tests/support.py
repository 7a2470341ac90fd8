"""Shortcuts for setting up and inspecting a database in tests."""

from datetime import timedelta

import pandas as pd
from psycopg2.extras import NamedTupleCursor

from studpred.models import FAMILY_TITLES
from studpred.warehouse.frames import write_frame


def query(database, statement, *parameters):
    """Runs any SQL, and returns its rows if it has some."""
    with database.connection.cursor(cursor_factory=NamedTupleCursor) as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None


def insert(database, table, rows):
    """Appends a list of dicts, or a frame."""
    write_frame(database, table, pd.DataFrame(rows))


def publish_with_a_queue(warehouse, settings, as_of):
    """On a campus this small nobody has gone already, so one student's traces are removed."""
    from studpred.pipeline.publish import publish

    student = "SELECT min(student_id) FROM reporting.course_risk"
    for table in ("daily_activity", "hourly_swipes", "daily_loans", "attendance", "submissions", "marks"):
        where = "event_date > %s" if table.startswith(("daily", "hourly")) else "known_from > %s"
        query(
            warehouse,
            f"DELETE FROM core.{table} WHERE student_id = ({student}) AND {where}",
            as_of - timedelta(45),
        )
    publish(warehouse, settings, as_of)


def run_night(warehouse, settings, as_of):
    """Scores every family and publishes."""
    from studpred.pipeline.publish import publish
    from studpred.pipeline.score import score_family

    return [score_family(warehouse, settings, name, as_of) for name in FAMILY_TITLES] + [
        publish(warehouse, settings, as_of)
    ]


PREDICTION_TABLES = (
    "course_risk",
    "student_watchlist",
    "grade_forecast",
    "term_outlook",
    "learning_outcomes",
    "risk_history",
)


def read_rows(warehouse, table):
    """In a form that can be compared. Version numbers are left out, since a failed training uses one up."""
    statement = f"SELECT (to_jsonb(t) - 'model_version' - 'transfer_model_version')::text FROM {table} AS t"
    return sorted(row[0] for row in query(warehouse, statement))


def read_predictions(warehouse):
    return {table: read_rows(warehouse, f"reporting.{table}") for table in PREDICTION_TABLES}
