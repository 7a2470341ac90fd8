"""A file with a row for each row of a dataset, under that dataset's column names."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS, EVENT_COUNT, PERCENTAGE, STUDENT
from studpred.ingest.description import EVENT_ID, Column, Kind
from studpred.settings import Settings
from studpred.sources.files.grid import simplify
from studpred.sources.files.marks import read_marks, refuse_unknown_marks
from studpred.sources.files.options import EmptyFile, Options, Reading, count_of
from studpred.sources.files.sheet import STUDENT_HEADINGS, Sheet, simplify_cells

OTHER_HEADINGS = {
    "student_id": (*STUDENT_HEADINGS, "student"),
    "term_code": ("term",),
    "course_code": ("course",),
    "full_name": ("name", "student name"),
}


def read_dataset(name: str, path: Path, options: Options, settings: Settings) -> Reading:
    dataset = DATASETS[name]
    columns = list(dataset.input_columns)
    if dataset.kind is Kind.EVENTS:
        columns = [
            *(column for column in columns if column is not EVENT_ID),
            Column(EVENT_ID.name),
            EVENT_COUNT,
        ]
    sheet, positions = open_sheet(path, columns, options, settings)
    unused = set(sheet.headings) - set(positions.values())
    _question_near_misses(sheet, unused, [column.name for column in columns if column.name not in positions])
    if sheet.rows.empty:
        raise EmptyFile(f"{path.name} has no rows below its header.")
    frame = read_columns(
        sheet, [column for column in columns if (name, column.name) != ("marks", "score")], positions
    )
    if name == "marks" and "score" in positions:
        frame = _add_marks(sheet, frame, sheet.rows[positions["score"]])
    sheet.reading.frames[name] = frame.reset_index(drop=True)
    sheet.reading.notes[:0] = [
        f"{path.name}: {name}, {sheet.form}",
        *describe_frame(frame),
        *sheet.list_unused(unused, f"Not columns of {name}"),
    ]
    return sheet.reading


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


def open_sheet(
    path: Path, columns: Sequence[Column], options: Options, settings: Settings
) -> tuple[Sheet, dict[str, int]]:
    headings = {column.name: (column.name, *OTHER_HEADINGS.get(column.name, ())) for column in columns}
    sheet = Sheet(
        path, [name for names in headings.values() for name in names], options, settings.campus.time_zone
    )
    sheet.check_column_names(headings)
    found = {name: sheet.choose(name, *names) for name, names in headings.items()}
    positions = {name: position for name, position in found.items() if position is not None}
    given = {*positions, *options.offering}
    missing = [column.name for column in columns if column.is_required and column.name not in given]
    if set(missing) <= {"term_code", "course_code"}:
        for name in missing:
            sheet.reading.require(
                f"There is no column {name}. Add it, or give --{name.removesuffix('_code')}."
            )
    else:
        raise StudpredError(
            f"{path.name} has no column {', '.join(missing)}. Rename a column, or name it with "
            f"--column {missing[0]}=HEADING. The columns are {', '.join(headings)}."
        )
    return sheet, positions


def _question_near_misses(sheet: Sheet, unused: set[int], absent: list[str]) -> None:
    """A mistyped `withdrawn_date` must not quietly leave everyone enrolled."""
    names = {simplify(name): name for name in absent}
    for heading in (sheet.headings[column] for column in sorted(unused)):
        for match in get_close_matches(simplify(heading), names, n=1, cutoff=0.8):
            sheet.reading.require(
                f'Is the column {heading!r} {names[match]}? Give --column "{names[match]}={heading}" if so, '
                f'or else --ignore "{heading}".'
            )


def read_columns(sheet: Sheet, columns: Sequence[Column], positions: dict[str, int]) -> pd.DataFrame:
    frame = pd.DataFrame(index=sheet.rows.index)
    for column in columns:
        if column.name in positions:
            frame[column.name] = _read_column(sheet, column, positions[column.name])
        elif column.name in sheet.options.offering:
            frame[column.name] = sheet.options.offering[column.name]
    return frame


def _read_column(sheet: Sheet, column: Column, position: int) -> pd.Series:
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


def _add_marks(sheet: Sheet, frame: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    """A score may be a word such as EX, which then gives the status."""
    marks = read_marks(sheet, cells)
    refuse_unknown_marks(sheet, cells, marks)
    statuses = frame["status"].fillna(marks["status"]) if "status" in frame else marks["status"]
    return frame.assign(score=marks["score"], status=statuses)
