"""Writes tables as CSV or Excel, so that ids stay as they are and no text becomes a formula."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xlsxwriter
from psycopg2 import sql

from studpred.contact_kinds import CONTACT_KINDS
from studpred.errors import StudpredError
from studpred.reporting.files import replace_file
from studpred.reporting.sheets import CONTACT_COLUMNS, refuse_if_filled_in
from studpred.reporting.tables import EVERYONE, Scope, list_columns, select_rows
from studpred.warehouse.database import Database

if TYPE_CHECKING:
    import pandas as pd

EXCEL_ROWS = 1_048_575  # below the header
# Text that already starts with apostrophes gets one more, so that taking one away always restores it.
FORMULA_START = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
# The lists that staff work through. Beside each name they get room for a contact, and at the end the earlier ones.
CONTACT_SHEETS = ("student_watchlist", "student_overview")
EARLIER_COLUMNS = ["follow_up_due", "earlier_contacts"]
SORT_COLUMNS = (
    *("source", "dataset", "family", "term_code", "course_code", "student_id", "outcome", "as_of"),
    *("contact_date", "contact_id", "contact_kind"),
)
EXCEL_WIDTHS = {
    "reasons": 70,
    "drivers": 70,
    "explanation": 70,
    "contact_note": 40,
    "earlier_contacts": 60,
    "finding": 70,
    "caveat": 70,
    "note": 30,
    "message": 50,
}
KIND_CHOICES = {
    "validate": "list",
    "source": list(CONTACT_KINDS),
    "input_message": "Choose tried if there was no answer. Left empty, it means reached.",
}


def export_table(warehouse: Database, table: str, path: Path, scope: Scope = EVERYONE) -> int:
    """Streams one reporting table, so a year of history needs no more memory than a night. Returns its rows."""
    tables = list_columns(warehouse)
    if table not in tables:
        raise StudpredError(f"There is no reporting table called {table!r}. Choose from {', '.join(tables)}.")
    names = tables[table]
    if table in CONTACT_SHEETS:
        names += EARLIER_COLUMNS
    columns: list[sql.Composable] = [sql.Identifier(name) for name in names]
    order = [name for name in SORT_COLUMNS if name in names] or names
    if table in CONTACT_SHEETS:
        order = ["rank", "student_id"]
        beside_name = names.index("full_name") + 1
        names[beside_name:beside_name] = CONTACT_COLUMNS
        columns[beside_name:beside_name] = [sql.NULL] * len(CONTACT_COLUMNS)

    with warehouse.transaction(is_snapshot=True):
        selects = select_rows(warehouse, scope)
        rows = selects[table]
        if table in CONTACT_SHEETS:
            rows = sql.SQL(warehouse.render("reporting/contacts:add_to_students", students=rows, **selects))
        if _is_excel(path):
            _require_room(warehouse.fetch_value("reporting/tables:count", rows=rows, limit=EXCEL_ROWS + 1))
        statement = warehouse.render(
            "reporting/tables:export",
            columns=sql.SQL(", ").join(columns),
            rows=rows,
            order=sql.SQL(", ").join(map(sql.Identifier, order)),
        )
        # psycopg2 allows a server-side cursor on an autocommit connection only WITH HOLD.
        with warehouse.connection.cursor("export", withhold=True) as cursor:
            cursor.execute(statement)
            return _write_rows(names, cursor, path)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Excel if the name ends in .xlsx, or else CSV. The index is left out."""
    if _is_excel(path):
        _require_room(len(frame))
    cells = frame.astype(object).where(frame.notna(), None)
    for name, times in frame.select_dtypes("datetime").items():
        if (times.dropna() == times.dropna().dt.normalize()).all():
            cells[name] = times.dt.date.where(times.notna(), None)
    _write_rows([str(name) for name in frame.columns], cells.itertuples(index=False, name=None), path)


def _is_excel(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _require_room(row_count: int) -> None:
    if row_count > EXCEL_ROWS:
        raise StudpredError(
            f"This table has more than the {EXCEL_ROWS:,} rows that Excel holds. Write a .csv file."
        )


def _write_rows(names: list[str], rows: Iterable[Sequence[Any]], path: Path) -> int:
    with replace_file(path) as draft:
        row_count = (_write_excel if _is_excel(path) else _write_csv)(names, rows, draft)
        # Last of all, since someone may have saved the old file while the new one was being written.
        refuse_if_filled_in(path)
    return row_count


def _write_csv(names: list[str], rows: Iterable[Sequence[Any]], path: Path) -> int:
    row_count = 0
    # Without the byte-order mark, Excel misreads accented names.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_defuse, names))
        for row in rows:
            writer.writerow(map(_defuse, row))
            row_count += 1
    return row_count


def _defuse(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if FORMULA_START.match(value) else value
    return json.dumps(value) if isinstance(value, dict | list) else value


def _write_excel(names: list[str], rows: Iterable[Sequence[Any]], path: Path) -> int:
    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "remove_timezone": True,
        "nan_inf_to_errors": True,
    }
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        text, number, day, moment = (
            book.add_format({"num_format": pattern})
            for pattern in ("@", "0.000", "yyyy-mm-dd", "yyyy-mm-dd hh:mm")
        )
        heading = book.add_format({"bold": True, "bg_color": "#E8EDF4", "bottom": 1})
        # So that an id typed into a new row keeps its zeros, and a note is never taken for a formula.
        typed_formats = {"student_id": text, "contact_note": text, "contact_date": day, "follow_up_date": day}
        for column, name in enumerate(names):
            width = EXCEL_WIDTHS.get(
                name, 26 if name.endswith(("_name", "_title")) else max(len(name) + 4, 12)
            )
            sheet.set_column(column, column, width, typed_formats.get(name))
            sheet.write_string(0, column, name, heading)
            if name == "contact_kind" and "contact_note" in names:
                sheet.data_validation(1, column, EXCEL_ROWS, column, KIND_CHOICES)
        row_count = 0
        for row_count, row in enumerate(rows, start=1):
            for column, value in enumerate(row):
                # Strings never go through `write`, which makes formulas and links of some.
                if isinstance(value, str | dict | list):
                    sheet.write_string(
                        row_count, column, value if isinstance(value, str) else json.dumps(value), text
                    )
                elif isinstance(value, date):
                    sheet.write_datetime(
                        row_count, column, value, moment if isinstance(value, datetime) else day
                    )
                elif value is not None:
                    sheet.write(row_count, column, value, number if isinstance(value, float) else None)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row_count, len(names) - 1)
    return row_count
