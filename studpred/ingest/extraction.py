"""Runs a feed's SELECT in its source, and streams the rows into the warehouse."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import FILTER, Column
from studpred.ingest.feed import Feed
from studpred.ingest.source import SourceDatabase
from studpred.ingest.staging import Stage, join_sql, require_columns
from studpred.warehouse.database import Database

# PostgreSQL's type ids.
INTEGERS, FRACTIONS, TIMES = {20, 21, 23}, {700, 701, 1700}, {1082, 1114, 1184}
FITTING = {
    "date": (TIMES, "a date or timestamp", "to_date({}, 'YYYY-MM-DD')"),
    "timestamptz": (TIMES | INTEGERS, "a timestamp or Unix seconds", "{}::timestamptz"),
    "integer": (INTEGERS, "a whole number", "{}::integer"),
    "float8": (INTEGERS | FRACTIONS, "a number", "{}::numeric"),
}
BUFFER_BYTES = 1 << 16


def enclose(select: str) -> sql.SQL:
    """As a subquery, it must end in neither a semicolon nor a comment, which would swallow the bracket."""
    return sql.SQL(re.sub(r";(\s|--.*+)*+\Z", "", select) + "\n")


class Extraction:
    """Building one checks the SELECT's columns and their types."""

    def __init__(self, source: SourceDatabase, warehouse: Database, feed: Feed) -> None:
        self.database = warehouse if feed.is_local else source
        self.source, self.feed, self.dataset = source, feed, DATASETS[feed.dataset]
        self.select = enclose(feed.select)
        with source.watch(), self.database.connection.cursor() as cursor:
            cursor.execute(source.render("warehouse/copy:describe", query=self.select))
            described = list(cursor.description or ())
        expected = [
            replace(column, is_required=False) if feed.placement and column.name == "term_code" else column
            for column in self.dataset.input_columns
        ]
        require_columns(
            self.dataset, expected, [column.name for column in described if column.name != FILTER.name]
        )
        self.types = {column.name: column.type_code for column in described}
        self.columns = [column for column in (*expected, FILTER) if column.name in self.types]
        for column in self.columns:
            self._require_type(column)
        self.names = [column.name for column in self.columns]
        self.rows = self.render(
            "rows", columns=join_sql(f"{column.name}::{column.type}" for column in self.columns)
        )

    def _require_type(self, column: Column) -> None:
        """Text is not guessed at: 03/04/2025 is two different days."""
        name, type_code = column.name, self.types[column.name]
        if column.type == "text" or type_code in FITTING[column.type][0]:
            return
        is_misfit = (
            f"{name} <> round({name})" if type_code in FRACTIONS and column.type == "integer" else None
        )
        # A bare NULL has the type text.
        if (column.is_required and not is_misfit) or self.fetch(
            "has_misfit", is_misfit=sql.SQL(is_misfit or f"{name} IS NOT NULL")
        )[0].exists:
            _, wanted, cast = FITTING[column.type]
            found = self.source.fetch_value("ingest/source:name_type", type_code=type_code)
            raise StudpredError(
                f"{name} of {self.dataset.name} is {found}, but must be {wanted}. "
                f"Convert it in the query, as with {cast.format('...')}."
            )
        if not is_misfit:
            self.columns = [other for other in self.columns if other is not column]

    def render(self, query: str, /, **parameters: Any) -> sql.SQL:
        return sql.SQL(self.source.render(f"ingest/source:{query}", select=self.select, **parameters))

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        return self.database.fetch(f"ingest/source:{query}", select=self.select, **parameters)

    def copy(self, stage: Stage, rows: sql.SQL, names: list[str]) -> int:
        """Both databases work at once, joined by a pipe, so no size of dataset takes more memory."""
        stage.tidy_columns = {
            column.name
            for column in self.dataset.columns
            if column.name not in self.types or self.types[column.name] in INTEGERS
        }
        if self.feed.is_local:
            return stage.execute(
                "ingest/source:insert", table=stage.parameters["raw"], columns=join_sql(names), rows=rows
            )
        warehouse = stage.load.warehouse
        copy_out = self.render("copy_out", rows=rows).string
        copy_in = warehouse.render(
            "ingest/source:copy_in", table=stage.parameters["raw"], columns=join_sql(names)
        )
        read_end, write_end = os.pipe()

        def send() -> None:
            with os.fdopen(write_end, "wb", BUFFER_BYTES) as pipe, self.source.watch():
                self.source.connection.cursor().copy_expert(copy_out, pipe)

        def receive() -> int:
            with os.fdopen(read_end, "rb", 0) as pipe, warehouse.connection.cursor() as cursor:
                cursor.copy_expert(copy_in, pipe, BUFFER_BYTES)
                return cursor.rowcount

        # This thread only waits, so that Ctrl-C and Airflow's timeout can reach it.
        with ThreadPoolExecutor(2) as threads:
            sending, receiving = threads.submit(send), threads.submit(receive)
            try:
                error = sending.exception()
            except BaseException:
                self.source.sever()
                raise
            # A broken pipe only means that the warehouse failed first.
            if error and not isinstance(error, BrokenPipeError):
                raise error
            return receiving.result()
