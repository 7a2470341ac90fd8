"""What the benchmarks share. Run each from the checkout's top folder, as `python -m benchmarks.NAME`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from studpred.local.postgres import EmbeddedPostgres
from studpred.threads import use_one_thread
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

use_one_thread()  # as the commands do


@contextmanager
def open_scratch_server() -> Iterator[EmbeddedPostgres]:
    """A throw-away server, so that a benchmark's data never meets the user's own. Its parent folder goes too."""
    with tempfile.TemporaryDirectory(prefix="studpred-benchmark-") as folder:
        Path(folder).chmod(0o711)  # under root, PostgreSQL runs as another account
        with EmbeddedPostgres(Path(folder) / "postgres").running() as server:
            yield server
            server.stop("immediate")


@contextmanager
def open_scratch_warehouse() -> Iterator[Database]:
    with open_scratch_server() as server, open_warehouse(server.create_database("benchmark")) as warehouse:
        yield warehouse


def time_call[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    """Seconds of processor time, which other programs disturb less than they do the clock."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def print_markdown(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    """A named index becomes the first columns."""
    table = table.reset_index(drop=not any(table.index.names))
    print(f"\n{title}\n")
    for row in (table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)):
        cells = (
            "" if pd.isna(cell) else f"{cell:.{digits}f}" if isinstance(cell, float) else cell for cell in row
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
