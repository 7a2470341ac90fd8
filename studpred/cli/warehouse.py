"""Commands for the warehouse itself, and for publishing what it has scored."""

from typing import Annotated

import typer

from studpred.cli.common import (
    WAREHOUSE_DATABASE,
    AsOf,
    console,
    find_embedded_server,
    open_session,
    provide_warehouse_url,
)
from studpred.errors import StudpredError
from studpred.pipeline.list_check import find_held_night
from studpred.warehouse import migrations
from studpred.warehouse.database import Database

app = typer.Typer()
embedded = typer.Typer(no_args_is_help=True)
app.add_typer(embedded, name="db", help="The embedded warehouse, for psql and BI tools.")


@app.command()
def migrate() -> None:
    """Build the warehouse, or upgrade it to this version."""
    with provide_warehouse_url() as url, Database(url) as warehouse:
        applied = migrations.migrate(warehouse)
    console.print(f"Applied {', '.join(applied)}." if applied else "The warehouse is up to date.")


@app.command()
def publish(
    as_of: AsOf = None,
    accept: Annotated[bool, typer.Option("--accept", help="Publish the list that was held back.")] = False,
) -> None:
    """Publish the newest stored scores, without scoring again."""
    from studpred.pipeline import publish as step

    with open_session() as (warehouse, settings):
        night = find_held_night(warehouse) if accept else settings.resolve_as_of(as_of)
        if as_of and as_of != night:
            raise StudpredError(f"The list that is held back is for {night}, not {as_of}.")
        console.print(step.publish(warehouse, settings, night, is_accepted=accept))


@embedded.command()
def start() -> None:
    """Start it, keep it running, and print its URL."""
    with find_embedded_server().running() as server:
        with migrations.open_warehouse(server.create_database(WAREHOUSE_DATABASE)) as warehouse:
            console.print(warehouse.url)
        server.hold()


@embedded.command()
def stop() -> None:
    """Stop it, as soon as no command is using it."""
    server = find_embedded_server()
    server.hold(False)
    if server.is_running:
        with server.running():
            pass
    console.print("It will stop when the running commands end." if server.is_running else "Stopped.")


@embedded.command()
def url() -> None:
    """Print its URL, password included."""
    server = find_embedded_server()
    if not server.is_running:
        raise StudpredError("The embedded warehouse is not running. Run `studpred db start` first.")
    console.print(server.build_url(WAREHOUSE_DATABASE))
