"""An exported list, after staff have written in whom they contacted."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from studpred.contact_kinds import CONTACT_KINDS
from studpred.ingest.datasets import STUDENT
from studpred.ingest.description import Column
from studpred.settings import Settings
from studpred.sources.files.columns import describe_frame, find_columns, list_headings, read_columns
from studpred.sources.files.options import Options, Reading, count_of
from studpred.sources.files.sheet import Sheet

DETAILS = (
    Column("contact_note"),
    Column("contact_kind", allowed=CONTACT_KINDS),
    Column("follow_up_date", "date"),
)
COLUMNS = (STUDENT, Column("contact_date", "date", is_required=True), *DETAILS)
ROWS_NAMED = 20


def read_contacts(path: Path, options: Options, settings: Settings) -> Reading:
    """The frame of contacts keeps the sheet's row numbers as its index."""
    headings = list_headings("contacts", COLUMNS)
    sheet = Sheet(path, chain(*headings.values()), options, settings.campus.time_zone)
    positions = find_columns(sheet, headings)
    rows = read_columns(sheet, COLUMNS, positions).reindex(columns=[column.name for column in COLUMNS])
    is_dated = rows["contact_date"].notna()
    problems = {
        f"a {column.name} but no contact_date. Add the date.": rows[column.name].notna() & ~is_dated
        for column in DETAILS
    } | {
        "no student_id.": rows["student_id"].isna() & is_dated,
        f"a contact_kind that is not one of {', '.join(CONTACT_KINDS)}.": rows["contact_kind"].notna()
        & ~rows["contact_kind"].isin(CONTACT_KINDS),
    }
    for problem, is_wrong in problems.items():
        if is_wrong.any():
            verb = "has" if is_wrong.sum() == 1 else "have"
            sheet.reading.require(f"{name_rows(rows.index[is_wrong])} {verb} {problem}")
    sheet.reading.frames["contacts"] = rows[is_dated]
    sheet.reading.notes[:0] = [
        f"{path.name}: contacts, {sheet.form}",
        *describe_frame(rows.loc[is_dated, [name for name in rows if name in positions]]),
        f"{count_of((~is_dated).sum(), 'row')} with no contact_date",
    ]
    return sheet.reading


def name_rows(numbers: Iterable[int]) -> str:
    names = list(map(str, numbers))
    rest = f" and {len(names) - ROWS_NAMED:,} more" if len(names) > ROWS_NAMED else ""
    return f"Row{'s' * (len(names) > 1)} {', '.join(names[:ROWS_NAMED])}{rest}"
