"""Finds the reporting tables, and the part of each that concerns one member of staff or programme.

Nothing here reads outside the `reporting` schema, so it all works with a reader's own login.
"""

from dataclasses import asdict, dataclass
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.warehouse.database import Database
from studpred.warehouse.rules import SCOPE, write_row_rule


@dataclass(frozen=True)
class Scope:
    """The students of one member of staff, of one programme, or of both. The default is everyone."""

    adviser: str | None = None  # any staff id
    programme: str | None = None

    @property
    def is_limited(self) -> bool:
        return self.adviser is not None or self.programme is not None


EVERYONE = Scope()


def list_columns(warehouse: Database) -> dict[str, list[str]]:
    """The names of each reporting table's columns."""
    return dict(warehouse.fetch("reporting/tables:columns"))


def read_watchlist(warehouse: Database, limit: int) -> list[Any]:
    """The most urgent rows of `reporting.student_watchlist`."""
    return warehouse.fetch("reporting/tables:top_of_watchlist", limit=limit)


def select_rows(warehouse: Database, scope: Scope) -> dict[str, sql.SQL]:
    """A SELECT for each table, of what a login for the scope would read.

    Call it in the transaction that runs them. Until that ends, or the next call, every query's ranks and class
    figures are the scope's too.
    """
    warehouse.execute("reporting/tables:set_scope", **asdict(scope))
    if scope.is_limited and not warehouse.fetch_value("reporting/tables:is_anyone_in_scope"):
        wanted = " and ".join(
            f"{name} {value!r}" for name, value in asdict(scope).items() if value is not None
        )
        raise StudpredError(
            f"No current student has {wanted}. "
            "Give a staff_id, or an adviser_id or programme from reporting.student_overview."
        )
    selects = {}
    for table, names in list_columns(warehouse).items():
        rule = write_row_rule(warehouse, table, names, SCOPE) if scope.is_limited else None
        parts = {"table": sql.Identifier("reporting", table), "rule": rule or sql.SQL("true")}
        selects[table] = sql.SQL(warehouse.render("reporting/tables:rows", **parts))
    return selects


def find_staff_name(warehouse: Database) -> str | None:
    """Of the member of staff whom `select_rows` was last given in this transaction."""
    return warehouse.fetch_value("reporting/tables:staff_name")
