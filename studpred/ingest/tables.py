"""The warehouse's tables as its catalogue has them, so that one added later cannot be forgotten."""

from collections.abc import Iterable
from dataclasses import dataclass

from psycopg2 import sql

from studpred.warehouse.database import Database


@dataclass(frozen=True)
class Table:
    schema: str
    name: str
    columns: list[str]
    unique_keys: list[list[str]]  # the primary key first

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)

    @property
    def is_versioned(self) -> bool:
        return "known_from" in self.columns

    @staticmethod
    def list_columns(names: Iterable[str], alias: str = "") -> sql.Composed:
        return sql.SQL(", ").join(
            sql.Identifier(alias, name) if alias else sql.Identifier(name) for name in names
        )


def list_tables(warehouse: Database, *columns: str) -> list[Table]:
    """Those that have all of `columns`. Quarantine comes first."""
    tables = (Table(*row) for row in warehouse.fetch("ingest/tables"))
    return [table for table in tables if set(columns) <= set(table.columns)]
