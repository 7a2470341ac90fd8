"""Commands that say who may read the reporting tables."""

from collections.abc import Sequence
from typing import Annotated

import typer

from studpred.cli.common import console, open_session, print_table
from studpred.errors import StudpredError
from studpred.reporting import access

app = typer.Typer()
access_app = typer.Typer(help="Say who may read the reporting tables.", no_args_is_help=True)
app.add_typer(access_app, name="access")
Login = Annotated[str, typer.Argument(help="An existing PostgreSQL login.")]


@access_app.command()
def grant(
    login: Login,
    staff: Annotated[
        list[str] | None,
        typer.Option(
            "--staff",
            "--adviser",
            metavar="ID",
            help="See what this member of staff looks after. May be repeated.",
        ),
    ] = None,
    registry: Annotated[bool, typer.Option("--registry", help="See every student.")] = False,
) -> None:
    """Set what a login sees in this warehouse, in place of what it saw before."""
    if registry == bool(staff):
        raise StudpredError("Give either --staff ID, --adviser ID or --registry.")
    with open_session() as (warehouse, _):
        if staff:
            access.grant_staff(warehouse, login, staff)
        else:
            access.grant_registry(warehouse, login)
    console.print(f"{login} now sees {_describe_access(registry, staff)}.")


@access_app.command()
def revoke(login: Login) -> None:
    """Take a login's access to this warehouse away."""
    with open_session() as (warehouse, _):
        access.revoke_access(warehouse, login)
    console.print(f"{login} can no longer read the reporting tables.")


@access_app.command("list")
def list_access() -> None:
    """Show who sees which students."""
    with open_session() as (warehouse, _):
        readers = access.list_readers(warehouse)
        see_names = access.do_lecturers_see_names(warehouse)
    rows = [
        (
            reader.login,
            _describe_access(reader.is_registry, reader.staff_ids),
            "a role of the whole server" if reader.is_by_role else "a grant on this warehouse",
        )
        for reader in readers
    ]
    print_table("Readers", ("Login", "Sees", "Through"), rows)
    console.print(_describe_lecturers(see_names))


@access_app.command()
def lecturers(
    names: Annotated[
        bool, typer.Option("--names/--no-names", help="Whether they see each student's risk in their class.")
    ],
) -> None:
    """Say whether people who mark work see named risks. By default they do not."""
    with open_session() as (warehouse, _):
        access.choose_for_lecturers(warehouse, see_names=names)
    console.print(_describe_lecturers(names))


def _describe_access(is_registry: bool, staff_ids: Sequence[str] | None) -> str:
    if is_registry:
        return "every student"
    return f"the students of {', '.join(staff_ids)}" if staff_ids else "no students"


def _describe_lecturers(see_names: bool) -> str:
    return f"Lecturers see {'named risks in their own classes' if see_names else 'their own classes as a whole only'}."
