"""Commands for the warehouse itself."""

import typer

from studpred.cli.common import WAREHOUSE_DATABASE, console, find_embedded_server, provide_warehouse_url
from studpred.errors import StudpredError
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
