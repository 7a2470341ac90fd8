"""Moves frames in and out of PostgreSQL by COPY."""

import io
from typing import Any

import pandas as pd
import pyarrow as pa
from psycopg2 import sql
from pyarrow import csv

from studpred.warehouse.database import Database

# By PostgreSQL type id; the rest is text. Guessing types instead would turn student 007 into 7.
ARROW_TYPES = {
    16: pa.bool_(),
    20: pa.int64(),
    21: pa.int32(),
    23: pa.int32(),
    700: pa.float32(),
    701: pa.float64(),
    1082: pa.timestamp("s"),
    1114: pa.timestamp("us"),
    1184: pa.timestamp("us", "UTC"),
    1700: pa.float64(),
}
ROWS_PER_WRITE = 500_000


def read_frame(database: Database, query: str, /, **parameters: Any) -> pd.DataFrame:
    """The result of one named SELECT. Dates become `datetime64[s]`, and integers with NULLs become floats."""
    select = sql.SQL(database.render(query, **parameters).strip().removesuffix(";"))
    buffer = io.BytesIO()
    with database.connection.cursor() as cursor:
        cursor.execute(database.render("warehouse/copy:describe", query=select))
        types = {
            column.name: ARROW_TYPES.get(column.type_code, pa.string()) for column in cursor.description or ()
        }
        cursor.copy_expert(database.render("warehouse/copy:out", query=select), buffer)
    table = csv.read_csv(
        pa.py_buffer(buffer.getbuffer()),
        parse_options=csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        convert_options=csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
    return table.to_pandas()


def write_frame(database: Database, table: str, frame: pd.DataFrame) -> None:
    """Appends to `schema.table`, matching columns by name. NaN and NaT become NULL."""
    statement = database.render(
        "warehouse/copy:in",
        table=sql.Identifier(*table.split(".")),
        columns=sql.SQL(", ").join(map(sql.Identifier, frame.columns)),
    )
    with database.transaction(), database.connection.cursor() as cursor:
        for start in range(0, len(frame), ROWS_PER_WRITE):
            rows = pa.Table.from_pandas(frame.iloc[start : start + ROWS_PER_WRITE], preserve_index=False)
            buffer = io.BytesIO()
            csv.write_csv(rows, buffer, csv.WriteOptions(include_header=False))
            buffer.seek(0)
            cursor.copy_expert(statement, buffer, size=1 << 20)
