"""The exported watchlist, after advisers have dated the students whom they reached."""

from pathlib import Path

from studpred.ingest.datasets import STUDENT
from studpred.ingest.description import Column
from studpred.settings import Settings
from studpred.sources.files.datasets import describe_frame, open_sheet, read_columns
from studpred.sources.files.options import Options, Reading, count_of

CONTACT_COLUMNS = (STUDENT, Column("contact_date", "date", is_required=True), Column("contact_note"))


def read_contacts(path: Path, options: Options, settings: Settings) -> Reading:
    sheet, positions = open_sheet(path, CONTACT_COLUMNS, options, settings)
    contacts = read_columns(sheet, CONTACT_COLUMNS, positions)
    is_dated = contacts["contact_date"].notna()
    if "contact_note" in contacts and (is_lost := contacts["contact_note"].notna() & ~is_dated).any():
        sheet.reading.require(f"Row {is_lost.idxmax()} has a contact_note but no contact_date. Add the date.")
    sheet.reading.frames["contacts"] = contacts[is_dated].reset_index(drop=True)
    sheet.reading.notes[:0] = [
        f"{path.name}: contacts, {sheet.form}",
        *describe_frame(contacts[is_dated]),
        f"{count_of((~is_dated).sum(), 'row')} with no contact_date",
    ]
    return sheet.reading
