"""Shortcuts for setting up and inspecting a database in tests."""

import pandas as pd
from psycopg2.extras import NamedTupleCursor

from studpred.warehouse.frames import write_frame


def query(database, statement, *parameters):
    """Runs any SQL, and returns its rows if it has some."""
    with database.connection.cursor(cursor_factory=NamedTupleCursor) as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


def insert(database, table, rows):
    """Appends a list of dicts, or a frame."""
    write_frame(database, table, pd.DataFrame(rows))
