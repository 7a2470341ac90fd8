"""Commands that back the warehouse up and restore it."""

from pathlib import Path
from typing import Annotated

import typer

from studpred.cli.common import console, provide_warehouse_url
from studpred.local import backup as dumps
from studpred.warehouse.database import Database

app = typer.Typer()


@app.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Dump the whole warehouse to a file that only you can read."""
    with provide_warehouse_url() as url, Database(url) as warehouse:
        dumps.back_up(warehouse, file)
    console.print(f"Wrote {file}. It holds students' data, so guard it as you do the warehouse.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Restore a dump into an empty database."""
    with provide_warehouse_url() as url, Database(url) as warehouse:
        dumps.restore(warehouse, file)
    console.print("Restored. Repeat any erasure or opt-out made since the dump, then run a night.")
