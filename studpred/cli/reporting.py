"""Commands that write reports and exports."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from studpred.cli.common import console, provide_warehouse_url
from studpred.errors import StudpredError
from studpred.reporting.tables import Scope
from studpred.settings import load_settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

app = typer.Typer()

Adviser = Annotated[str | None, typer.Option(metavar="ID", help="Only this adviser's students.")]
Programme = Annotated[str | None, typer.Option(metavar="NAME", help="Only this programme's students.")]


@app.command()
def report(
    output: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "studpred-report.html"
    ),
    adviser: Adviser = None,
    programme: Programme = None,
) -> None:
    """Write the watchlist and its context as one HTML file."""
    from studpred.reporting.report import write_report

    settings = load_settings()
    with _open_for_reading() as warehouse:
        write_report(warehouse, settings, output, Scope(adviser, programme))
    console.print(f"Wrote {output.absolute()}")


@app.command()
def export(
    table: Annotated[
        str, typer.Argument(help="A reporting table, such as course_risk.")
    ] = "student_watchlist",
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv or .xlsx file.", show_default="TABLE.xlsx")
    ] = None,
    adviser: Adviser = None,
    programme: Programme = None,
) -> None:
    """Write a reporting table as CSV or Excel."""
    from studpred.reporting.export import export_table

    table = table.removeprefix("reporting.")
    path = output or Path(f"{table}.xlsx")
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise StudpredError(f"Cannot tell the format of {path}. End its name in .csv or .xlsx.")
    # Advisers write their contacts into an exported watchlist, so a default name must not replace one.
    if output is None and path.exists():
        raise StudpredError(f"{path} already exists. Name the file with --output, which also replaces one.")
    with _open_for_reading() as warehouse:
        row_count = export_table(warehouse, table, path, Scope(adviser, programme))
    console.print(f"Wrote {row_count:,} rows to {path.absolute()}")


@contextmanager
def _open_for_reading() -> Iterator[Database]:
    """Staff may use their own login, which can neither build the schema nor check its version."""
    with provide_warehouse_url() as url, Database(url) as database:
        if database.fetch_value("reporting/tables:is_reader"):
            yield database
        else:
            with open_warehouse(url) as warehouse:
                yield warehouse
