"""Commands that say who may read the reporting tables."""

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
    adviser: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="See this adviser's students. May be repeated.")
    ] = None,
    registry: Annotated[bool, typer.Option("--registry", help="See every student.")] = False,
) -> None:
    """Set what a login sees, in place of what it saw before."""
    if registry == bool(adviser):
        raise StudpredError("Give either --adviser ID or --registry.")
    with open_session() as (warehouse, _):
        if adviser:
            access.grant_adviser(warehouse, login, adviser)
        else:
            access.grant_registry(warehouse, login)
    console.print(f"{login} now sees {_describe_access(registry, ', '.join(adviser or ()))}.")


@access_app.command()
def revoke(login: Login) -> None:
    """Take a login's access away."""
    with open_session() as (warehouse, _):
        access.revoke_access(warehouse, login)
    console.print(f"{login} can no longer read the reporting tables.")


@access_app.command("list")
def list_access() -> None:
    """Show who sees which students."""
    with open_session() as (warehouse, _):
        readers = access.list_readers(warehouse)
    rows = [(reader.login, _describe_access(reader.is_registry, reader.advisers)) for reader in readers]
    print_table("Readers", ("Login", "Sees"), rows)


def _describe_access(is_registry: bool, advisers: str | None) -> str:
    return "every student" if is_registry else f"the students of {advisers}" if advisers else "no students"
