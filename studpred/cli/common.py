"""What commands share: the warehouse, the settings, dates and the terminal."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from studpred.local.postgres import EmbeddedPostgres, find_home
from studpred.pipeline.tasks import choose_patience
from studpred.settings import Settings, load_settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

WAREHOUSE_DATABASE = "studpred"
# Names and messages are text, never markup.
console = Console(
    markup=False, highlight=False, emoji=False, soft_wrap=True, width=None if sys.stdout.isatty() else 160
)


def parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None


AsOf = Annotated[
    date | None,
    typer.Option(
        parser=parse_date,
        metavar="DATE",
        help="Use what was known by the end of this campus day.",
        show_default="yesterday",
    ),
]


def find_embedded_server() -> EmbeddedPostgres:
    return EmbeddedPostgres(find_home() / "postgres")


@contextmanager
def provide_warehouse_url() -> Iterator[str]:
    """The user's own warehouse, or else the embedded one, which runs for the length of the block."""
    if url := os.environ.get("STUDPRED_DATABASE_URL"):
        yield url
    else:
        with find_embedded_server().running() as server:
            yield server.create_database(WAREHOUSE_DATABASE)


@contextmanager
def open_session() -> Iterator[tuple[Database, Settings]]:
    settings = load_settings()
    with provide_warehouse_url() as url, open_warehouse(url) as warehouse:
        warehouse.limit_waits(choose_patience(settings))
        yield warehouse, settings


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:  # NaN is the one value that differs from itself
        table.add_row(
            *(
                ""
                if cell is None or cell != cell
                else f"{cell:.3f}"
                if isinstance(cell, float)
                else str(cell)
                for cell in row
            )
        )
    console.print(table, soft_wrap=False)
