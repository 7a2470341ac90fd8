"""Records the contacts in a sheet, as the warehouse's owner or with a reader's own login."""

import logging
from collections import defaultdict
from pathlib import Path

import pandas as pd
from psycopg2.errors import CheckViolation, InsufficientPrivilege

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files.contacts import name_rows, read_contacts
from studpred.sources.files.options import Options, count_of
from studpred.warehouse.database import Database, describe_error

NOT_THEIRS = "Your login looks after no student with that id. Check that it has kept its leading zeros."
logger = logging.getLogger(__name__)


def import_contacts(warehouse: Database, settings: Settings, path: Path, options: Options) -> str:
    """All or nothing. Returns a closing line for the user."""
    if options.id_system:
        raise StudpredError(
            "A file of contacts must hold the student ids themselves, so it takes no --id-system."
        )
    reading = read_contacts(path, options, settings)
    for note in reading.notes:
        logger.info("%s", note)
    reading.refuse_if_open()
    return f"Recorded {count_of(_record(warehouse, reading.frames['contacts']), 'new or changed contact')}."


def _record(warehouse: Database, contacts: pd.DataFrame) -> int:
    with warehouse.transaction():
        warehouse.execute("reporting/contacts:take_turn")
        added = _add_new(warehouse, contacts)
        return len(added) + _record_each(warehouse, contacts.drop(index=added))


def _add_new(warehouse: Database, contacts: pd.DataFrame) -> list[int]:
    """Most rows can go in at once. Returns their numbers, or none if the database refuses any."""
    rows = contacts.assign(number=contacts.index).to_json(orient="records", date_format="iso")
    try:
        return [number for (number,) in warehouse.fetch("reporting/contacts:add_new", rows=rows)]
    except CheckViolation, InsufficientPrivilege:
        warehouse.execute("reporting/contacts:undo")
        return []


def _record_each(warehouse: Database, contacts: pd.DataFrame) -> int:
    """Row by row, so that the database's own rules and row security can say which rows they refuse."""
    recorded_count = 0
    refused: dict[str, list[int]] = defaultdict(list)
    taken: dict[str, list[int]] = defaultdict(list)
    # A row with no note fits any stored contact of its day, so the others choose first.
    contacts = contacts.sort_values("contact_note", key=pd.Series.isna, kind="stable")
    cells = contacts.astype(object).where(contacts.notna(), None)
    for number, contact in zip(cells.index, cells.to_dict("records"), strict=True):
        try:
            (stored,) = warehouse.fetch(
                "reporting/contacts:record",
                student_id=contact["student_id"],
                taken=taken[contact["student_id"]],
                date=contact["contact_date"].date(),
                kind=contact["contact_kind"],
                note=contact["contact_note"] or "",
                follow_up_date=contact["follow_up_date"] and contact["follow_up_date"].date(),
            )
        except (CheckViolation, InsufficientPrivilege) as error:
            warehouse.execute("reporting/contacts:undo")
            cause = describe_error(error) if isinstance(error, CheckViolation) else NOT_THEIRS
            refused[cause].append(number)
        else:
            warehouse.execute("reporting/contacts:keep")
            taken[contact["student_id"]].append(stored.contact_id)
            recorded_count += stored.is_written
    if refused:
        causes = (f"{name_rows(sorted(numbers))}: {cause}" for cause, numbers in refused.items())
        raise StudpredError(f"No contacts were recorded. {' '.join(causes)}")
    return recorded_count
