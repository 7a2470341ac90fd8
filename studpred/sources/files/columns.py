"""Finds a dataset's columns in a sheet, and reads each as its type."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import pandas as pd

from studpred.errors import StudpredError
from studpred.ingest.datasets import PERCENTAGE, STUDENT
from studpred.ingest.description import Column
from studpred.sources.files.grid import simplify
from studpred.sources.files.options import count_of
from studpred.sources.files.sheet import Sheet, simplify_cells
from studpred.sources.files.vocabulary import STUDENT_HEADINGS

Headings = Mapping[str, Sequence[str]]
OTHER_HEADINGS: Headings = {
    "student_id": (*STUDENT_HEADINGS, "student"),
    "term_code": ("term",),
    "course_code": ("course", "module code"),
    "full_name": ("name", "student name"),
    "email": ("email address",),
    "programme": ("program",),
    "occurred_at": ("timestamp", "date and time", "datetime", "date", "day", "time"),
}
ROLES = ("staff", "adviser", "advisor", "tutor", "lecturer")
OWN_HEADINGS: Mapping[str, Headings] = {
    "attendance": {
        "session_date": ("date",),
        "session_id": ("session", "time", "start time"),
        "status": ("attendance", "attended", "present", "mark", "code"),
    },
    # Passed over, a hand-made column headed "Kind" would turn every voicemail into a conversation.
    "contacts": {"contact_kind": ("kind",), "follow_up_date": ("follow up",)},
    "signals": {
        "name": ("signal", "signal name", "flag", "type", "name"),
        "valid_from": ("from", "start date", "start", "date"),
        "valid_until": ("until", "to", "valid to", "end date", "end"),
    },
    "staff": {
        "staff_id": tuple(f"{role} {word}" for role in ROLES for word in ("id", "number", "no")),
        "full_name": (*(f"{role} name" for role in ROLES), "name"),
        "email": (*(f"{role} email" for role in ROLES), "email", "email address"),
    },
}


def list_headings(dataset: str, columns: Sequence[Column]) -> Headings:
    """The first that a file has is taken. A column's own name comes first, unless it is among the others."""
    known = {**OTHER_HEADINGS, **OWN_HEADINGS.get(dataset, {})}
    others = {column.name: known.get(column.name, ()) for column in columns}
    return {name: texts if name in texts else (name, *texts) for name, texts in others.items()}


def find_columns(sheet: Sheet, headings: Headings) -> dict[str, int]:
    return {name: column for name, column in sheet.choose_all(headings).items() if column is not None}


def _require_columns(sheet: Sheet, columns: Sequence[Column], positions: dict[str, int]) -> None:
    given = {*positions, *sheet.options.offering}
    missing = [column.name for column in columns if column.is_required and column.name not in given]
    if not set(missing) <= {"term_code", "course_code"}:
        raise StudpredError(
            f"{sheet.name} has no column {', '.join(missing)}. Rename a column, or name it with "
            f"--column {missing[-1]}=HEADING. The columns are {', '.join(column.name for column in columns)}."
        )
    for name in missing:
        sheet.reading.require(f"There is no column {name}. Add it, or give --{name.removesuffix('_code')}.")


def read_columns(sheet: Sheet, columns: Sequence[Column], positions: dict[str, int]) -> pd.DataFrame:
    _require_columns(sheet, columns, positions)
    frame = pd.DataFrame(index=sheet.rows.index)
    for column in columns:
        if column.name in positions:
            frame[column.name] = read_column(sheet, column, positions[column.name])
        elif column.name in sheet.options.offering:
            frame[column.name] = sheet.options.offering[column.name]
    return frame


def read_column(sheet: Sheet, column: Column, position: int) -> pd.Series:
    cells = sheet.rows[position]
    if column.type in ("date", "timestamptz"):
        times = sheet.read_times(cells)
        return times.dt.normalize() if column.type == "date" else times
    if column.allowed:
        words = simplify_cells(cells).map({simplify(word): word for word in column.allowed})
        return words.astype("str").fillna(cells).where(cells != "")
    if column.type == "text":
        texts = (
            sheet.read_ids(position) if column.name.endswith(("_id", "_code")) else cells.where(cells != "")
        )
        # NA is somebody's id, but NULL in an optional column is how a database tool writes nothing.
        return texts if column.is_required else texts.mask(texts.isin(["NULL", "\\N"]))
    numbers = sheet.read_numbers(cells, is_whole=column.type == "integer")
    if column.bounds == PERCENTAGE:
        sheet.question_fractions(numbers)
    return numbers


def question_near_misses(sheet: Sheet, unused: set[int], absent: list[str]) -> None:
    """A mistyped `withdrawn_date` must not quietly leave everyone enrolled."""
    names = {simplify(name): name for name in absent}
    for heading in (sheet.headings[column] for column in sorted(unused)):
        for match in get_close_matches(simplify(heading), names, n=1, cutoff=0.8):
            sheet.reading.require(
                f'Is the column {heading!r} {names[match]}? Give --column "{names[match]}={heading}" if so, '
                f'or else --ignore "{heading}".'
            )


def describe_frame(frame: pd.DataFrame) -> list[str]:
    """Counts and ranges, never a student's row."""
    students = f", {count_of(frame[STUDENT.name].nunique(), 'student')}" if STUDENT.name in frame else ""
    lines = [count_of(len(frame), "row") + students]
    for name, values in frame.items():
        if pd.api.types.is_string_dtype(values) or values.isna().all():
            contents = f"{values.nunique():,} different"
        else:
            form = "%Y-%m-%d" if pd.api.types.is_datetime64_dtype(values) else "g"
            contents = f"from {values.min():{form}} to {values.max():{form}}"
        lines.append(f"  {name}: {contents}" + f", {values.isna().sum():,} empty" * values.hasnans)
    return lines
