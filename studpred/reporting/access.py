"""Lets existing database logins read the reporting tables, as registry staff or as advisers."""

from collections.abc import Sequence
from typing import Any

from psycopg2 import sql
from psycopg2.errors import InsufficientPrivilege

from studpred.errors import StudpredError
from studpred.warehouse.database import Database

REGISTRY = "studpred_registry"
ADVISER = "studpred_adviser"


def grant_registry(warehouse: Database, login: str) -> None:
    _set_access(warehouse, login, REGISTRY, ())


def grant_adviser(warehouse: Database, login: str, advisers: Sequence[str]) -> None:
    """From now on the login sees these advisers' students, and no others."""
    if unknown := warehouse.fetch_value("reporting/access:unknown_advisers", advisers=list(advisers)):
        raise StudpredError(
            f"No student has the adviser {unknown!r}. Give an adviser_id from the student records."
        )
    _set_access(warehouse, login, ADVISER, advisers)


def revoke_access(warehouse: Database, login: str) -> None:
    _set_access(warehouse, login, None, ())


def list_readers(warehouse: Database) -> list[Any]:
    """Each `login`, with `is_registry` and its `advisers`."""
    return warehouse.fetch("reporting/access:list")


def _set_access(warehouse: Database, login: str, role: str | None, advisers: Sequence[str]) -> None:
    with warehouse.lock("access"), warehouse.transaction():
        if not warehouse.fetch_value("reporting/access:admit_readers"):
            raise StudpredError(
                "The warehouse's owner may not create roles. Ask the database administrator to run "
                f"`CREATE ROLE {REGISTRY}; CREATE ROLE {ADVISER};`, then try again."
            )
        for name, is_member in _read_memberships(warehouse, login).items():
            if is_member != (name == role):
                _change_membership(warehouse, "revoke" if is_member else "grant", name, login)
        if any(is_member and name != role for name, is_member in _read_memberships(warehouse, login).items()):
            raise StudpredError(
                f"{login} has access through another role, so nothing was changed. "
                "Ask the database administrator to take it out of that role."
            )
        warehouse.execute("reporting/access:map_advisers", login=login, advisers=list(advisers))


def _read_memberships(warehouse: Database, login: str) -> dict[str, bool]:
    found = warehouse.fetch("reporting/access:find_login", login=login)
    if not found:
        raise StudpredError(
            f"There is no database login called {login!r}. Create it first, with `createuser --pwprompt`."
        )
    if found[0].is_unrestricted:
        raise StudpredError(f"{login} owns the warehouse or bypasses row security. Use an ordinary login.")
    return {REGISTRY: found[0].is_registry, ADVISER: found[0].is_adviser}


def _change_membership(warehouse: Database, action: str, role: str, login: str) -> None:
    names = {"role": sql.Identifier(role), "member": sql.Identifier(login)}
    try:
        warehouse.execute(f"reporting/access:{action}", **names)
    except InsufficientPrivilege:
        statement = warehouse.render(f"reporting/access:{action}", **names).strip()
        raise StudpredError(
            f"The warehouse's owner may not {action} {role}. "
            f"Ask the database administrator to run `{statement}`, then try again."
        ) from None
