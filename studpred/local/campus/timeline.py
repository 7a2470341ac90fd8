"""Every change that the source databases will see, kept in files and played into them up to a date.

The whole history is simulated at once, so the sources hold the same rows on a date however they got there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from psycopg2 import sql
from pyarrow import parquet

from studpred.warehouse.database import Database
from studpred.warehouse.frames import write_frame

ROWS_IN_MEMORY = 300_000
Change = Literal["insert", "update", "delete"]


@dataclass(frozen=True)
class Part:
    path: Path
    rows_by_day: dict[int, int]


class Timeline:
    """One source's changes. A row that changes has an `id`; a table may number the others as they arrive."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._parts: defaultdict[str, list[Part]] = defaultdict(list)
        self._last_ids: Counter[str] = Counter()

    def take_ids(self, table: str, count: int) -> np.ndarray:
        """From 101 up, which leaves room for the rows that a new system starts with."""
        self._last_ids[table] += count
        return np.arange(self._last_ids[table] - count, self._last_ids[table]) + 101

    def add(self, table: str, at: ArrayLike, /, **columns: object) -> pd.DataFrame:
        """Inserts rows, numbered unless an `id` is given, and returns them for `record` to change later."""
        rows = pd.DataFrame({name: getattr(values, "values", values) for name, values in columns.items()})
        if "id" not in rows:
            rows["id"] = self.take_ids(table, len(rows))
        self.record(table, at, rows)
        return rows

    def record(self, table: str, at: ArrayLike, rows: pd.DataFrame, change: Change = "insert") -> None:
        """`at` is one time or a time for each row. An update gives the whole row."""
        if rows.empty:
            return
        times = np.broadcast_to(np.asarray(at, dtype="datetime64[s]"), len(rows))
        days = times.astype("datetime64[D]").astype(int)
        rows = rows.assign(_time=times, _day=days, _change=change).sort_values("_time", kind="stable")
        path = self.folder / f"{table}-{len(self._parts[table])}.parquet"
        parquet.write_table(pa.Table.from_pandas(rows, preserve_index=False), path, row_group_size=20_000)
        self._parts[table].append(Part(path, pd.Series(days).value_counts().to_dict()))

    def play(self, source: Database, after: np.datetime64, until: np.datetime64) -> None:
        """Applies the changes of the days later than `after`, up to the end of `until`."""
        with source.transaction():
            for table, parts in self._parts.items():
                for changes in _read_in_order(parts, after.astype(int), until.astype(int)):
                    if (
                        outdated := changes.loc[changes["_change"] != "insert"]
                        .get("id", pd.Series())
                        .tolist()
                    ):
                        source.execute("campus/timeline:delete", table=sql.Identifier(table), ids=outdated)
                        changes = changes.drop_duplicates("id", keep="last")
                    rows = changes[changes["_change"] != "delete"]
                    write_frame(source, table, rows.drop(columns=["_time", "_day", "_change"]))


def _read_in_order(parts: list[Part], after: int, until: int) -> Iterator[pd.DataFrame]:
    """A few days at a time, so that memory is bounded and a log's ids rise with time."""
    rows_by_day: Counter[int] = Counter()
    for part in parts:
        rows_by_day.update({day: rows for day, rows in part.rows_by_day.items() if after < day <= until})
    days = np.array(sorted(rows_by_day), dtype=int)
    batches = np.cumsum([rows_by_day[day] for day in days]) // ROWS_IN_MEMORY
    last_days = days[np.diff(batches, append=-1) != 0]
    for previous, last in pairwise([after, *last_days]):
        tables = [
            parquet.read_table(part.path, filters=[("_day", ">", previous), ("_day", "<=", last)])
            for part in parts
            if any(previous < day <= last for day in part.rows_by_day)
        ]
        yield pa.concat_tables(tables, promote_options="permissive").sort_by("_time").to_pandas()
