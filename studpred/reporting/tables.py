"""Finds the reporting tables, and the part of each that concerns one adviser or programme.

Nothing here reads outside the `reporting` schema, so it all works with a reader's own login.
"""

from dataclasses import asdict, dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.warehouse.database import Database


@dataclass(frozen=True)
class Scope:
    """The current students of one adviser, of one programme, or of both. The default is everyone."""

    adviser: str | None = None
    programme: str | None = None

    @property
    def is_limited(self) -> bool:
        return self.adviser is not None or self.programme is not None


EVERYONE = Scope()


def read_columns(warehouse: Database) -> dict[str, list[Any]]:
    """Each reporting table's columns, with their `name`, `type`, `meaning` and `table_meaning`."""
    columns = warehouse.fetch("reporting/tables:columns")
    return {table: list(group) for table, group in groupby(columns, attrgetter("table_name"))}


def read_watchlist(warehouse: Database, limit: int) -> list[Any]:
    """The most urgent rows of `reporting.student_watchlist`."""
    return warehouse.fetch("reporting/tables:top_of_watchlist", limit=limit)


def select_rows(warehouse: Database, scope: Scope) -> dict[str, sql.SQL]:
    """A SELECT for each table: of the scope's students, else of their courses, else of everything."""
    students = sql.SQL(warehouse.render("reporting/tables:chosen_students", **asdict(scope)))
    if scope.is_limited and not warehouse.fetch_value("reporting/tables:has_students", students=students):
        wanted = " and ".join(
            f"{name} {value!r}" for name, value in asdict(scope).items() if value is not None
        )
        raise StudpredError(
            f"No current student has {wanted}. Give an adviser_id or programme from reporting.student_overview."
        )
    return {
        table: sql.SQL(
            warehouse.render(
                f"reporting/tables:{_choose_rows(table, columns) if scope.is_limited else 'all_rows'}",
                table=sql.Identifier("reporting", table),
                students=students,
            )
        )
        for table, columns in read_columns(warehouse).items()
    }


def _choose_rows(table: str, columns: list[Any]) -> str:
    names = {column.name for column in columns}
    if table == "course_summary":
        return "classes"
    if "student_id" in names:
        return "rows_by_student"
    return "rows_by_course" if "course_code" in names else "all_rows"
