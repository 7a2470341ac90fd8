"""Lets existing database logins read this warehouse's reporting tables, and no other's.

A grant is a row in the warehouse and the right to open its `reporting` schema. It uses no role, since roles belong
to the whole server. Members of `studpred_registry` see every student, unless a grant or a revoke says otherwise.
"""

from collections.abc import Sequence
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.warehouse.database import Database


def grant_registry(warehouse: Database, login: str) -> None:
    _set_access(warehouse, login, is_registry=True)


def grant_staff(warehouse: Database, login: str, staff_ids: Sequence[str]) -> None:
    """From now on the login sees what these members of staff look after, and nothing else."""
    unknown = warehouse.fetch_value("reporting/access:unknown_staff", staff_ids=list(staff_ids))
    if unknown is not None:
        raise StudpredError(
            f"No student has the adviser {unknown!r}, and nobody in the staff dataset has that id. "
            "Give an adviser_id from the student records, or a staff_id."
        )
    _set_access(warehouse, login, staff_ids=staff_ids)


def revoke_access(warehouse: Database, login: str) -> None:
    has_been_dropped = not warehouse.fetch("reporting/access:find_login", login=login)
    if not (has_been_dropped and warehouse.execute("reporting/access:forget", login=login)):
        _set_access(warehouse, login)


def list_readers(warehouse: Database) -> list[Any]:
    """Each `login`, with `is_registry`, its `staff_ids`, and `is_by_role` when only a server role lets it in."""
    return warehouse.fetch("reporting/access:list")


def do_lecturers_see_names(warehouse: Database) -> bool:
    return warehouse.fetch_value("reporting/access:do_lecturers_see_names")


def choose_for_lecturers(warehouse: Database, *, see_names: bool) -> None:
    warehouse.execute("reporting/access:choose_for_lecturers", see_names=see_names)


def _set_access(
    warehouse: Database, login: str, *, is_registry: bool = False, staff_ids: Sequence[str] = ()
) -> None:
    with warehouse.lock("access"), warehouse.transaction():
        is_unrestricted = warehouse.fetch_value("reporting/access:find_login", login=login)
        if is_unrestricted is None:
            raise StudpredError(
                f"There is no database login called {login!r}. Create it first, with `createuser --pwprompt`."
            )
        if is_unrestricted:
            raise StudpredError(
                f"{login} owns the warehouse, bypasses row security or may read all data. Use an ordinary login."
            )
        warehouse.execute(
            "reporting/access:record", login=login, is_registry=is_registry, staff_ids=sorted(set(staff_ids))
        )
        warehouse.execute("reporting/access:shut_out", login=sql.Identifier(login))
        if is_registry or staff_ids:
            warehouse.execute("warehouse/rules:admit", login=sql.Identifier(login))
