"""Commands that write reports and exports."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from studpred.cli.common import AsOf, console, open_session, print_table, provide_warehouse_url
from studpred.errors import StudpredError
from studpred.reporting.tables import Scope
from studpred.settings import load_settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

app = typer.Typer()
SHEET_SUFFIXES = (".csv", ".xlsx")

Staff = Annotated[
    str | None,
    typer.Option("--staff", "--adviser", metavar="ID", help="Only what this member of staff looks after."),
]
Programme = Annotated[str | None, typer.Option(metavar="NAME", help="Only this programme's students.")]


@app.command()
def report(
    output: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "studpred-report.html"
    ),
    staff: Staff = None,
    programme: Programme = None,
) -> None:
    """Write the watchlist and its context as one HTML file."""
    from studpred.reporting.report import write_report

    if output.suffix.lower() in SHEET_SUFFIXES:
        raise StudpredError(
            f"The report is a web page, so end its name in .html. For {output}, use `studpred export`."
        )
    settings = load_settings()
    with open_for_reading() as warehouse:
        write_report(warehouse, settings, output, Scope(staff, programme))
    console.print(f"Wrote {output.absolute()}")


@app.command()
def export(
    table: Annotated[
        str, typer.Argument(help="A reporting table, such as course_risk.")
    ] = "student_watchlist",
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv or .xlsx file.", show_default="TABLE.xlsx")
    ] = None,
    staff: Staff = None,
    programme: Programme = None,
) -> None:
    """Write a reporting table as CSV or Excel."""
    from studpred.reporting.export import export_table

    table = table.removeprefix("reporting.")
    path = output or Path(f"{table}.xlsx")
    if path.suffix.lower() not in SHEET_SUFFIXES:
        raise StudpredError(f"Cannot tell the format of {path}. End its name in .csv or .xlsx.")
    # Advisers write their contacts into an exported watchlist, so a default name must not replace one.
    if output is None and path.exists():
        raise StudpredError(
            f"{path} already exists. Name the file with --output, which replaces one that has no contacts in it."
        )
    with open_for_reading() as warehouse:
        row_count = export_table(warehouse, table, path, Scope(staff, programme))
    console.print(f"Wrote {row_count:,} rows to {path.absolute()}")


@app.command()
def deliver(as_of: AsOf = None) -> None:
    """Give each member of staff this week's list, unless they have had it. Airflow does this by itself."""
    from studpred.pipeline import delivery

    with open_session() as (warehouse, settings):
        console.print(delivery.deliver(warehouse, settings, settings.resolve_as_of(as_of)))


@app.command()
def outreach(as_of: AsOf = None) -> None:
    """Work out whether contacting students helped, into reporting.outreach_effect. Airflow does this weekly."""
    from studpred.pipeline.outreach import measure_outreach

    with open_session() as (warehouse, settings):
        console.print(measure_outreach(warehouse, settings, settings.resolve_as_of(as_of)))
        terms = warehouse.fetch("reporting/outreach:summary")
    if terms:
        print_table(
            "Flagged students, and contact with them",
            ("Term", "Flagged", "Tried", "Reached", "Finding"),
            (
                (term.term_code, term.flagged_count, term.tried_count, term.reached_count, term.finding)
                for term in terms
            ),
        )
    for caveat in {term.caveat for term in terms if term.caveat}:
        console.print(caveat)


@contextmanager
def open_for_reading() -> Iterator[Database]:
    """Staff may use their own login, which can neither build the schema nor check its version."""
    with provide_warehouse_url() as url, Database(url) as database:
        if database.fetch_value("reporting/tables:is_reader"):
            yield database
        else:
            with open_warehouse(url) as warehouse:
                yield warehouse
