"""A file with a row for each row of a dataset, under that dataset's column names."""

import re
from itertools import chain
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS, EVENT_COUNT
from studpred.ingest.description import EVENT_ID, Column, Kind
from studpred.settings import Settings
from studpred.sources.files import attendance, moodle_log
from studpred.sources.files.columns import (
    describe_frame,
    find_columns,
    list_headings,
    question_near_misses,
    read_column,
    read_columns,
)
from studpred.sources.files.dates import spell_clock
from studpred.sources.files.grid import simplify
from studpred.sources.files.marks import read_marks, refuse_unknown_marks
from studpred.sources.files.options import EmptyFile, Held, Options, Reading
from studpred.sources.files.sheet import Sheet, simplify_cells

CLOCK_HEADING = r"(entry|swipe|event|access)?(time|hour)(ofday|in)?|(uhr)?zeit|hora|heure|ora|tijd"
FLAGS = {**dict.fromkeys(["yes", "y", "true", "x", "✓"], "1"), **dict.fromkeys(["no", "n", "false"], "0")}


def read_dataset(name: str, path: Path, options: Options, settings: Settings, held: Held) -> Reading:
    dataset = DATASETS[name]
    columns = list(dataset.input_columns)
    if dataset.kind is Kind.EVENTS:
        columns = [
            *(column for column in columns if column is not EVENT_ID),
            Column(EVENT_ID.name),
            EVENT_COUNT,
        ]
    headings = list_headings(name, columns)
    known = chain(moodle_log.HEADINGS if name == "activity" else (), *headings.values())
    sheet = Sheet(path, known, options, settings.campus.time_zone)
    if sheet.rows.empty:
        raise EmptyFile(f"{path.name} has no rows below its header.")
    if name == "activity" and (log_columns := moodle_log.find_columns(sheet)):
        frames, used = moodle_log.read_log(sheet, log_columns, held), set(log_columns.values())
        sheet.form += ", a Moodle log"
    else:
        if name == "attendance" and attendance.is_moodle_register(sheet):
            headings = dict.fromkeys(headings, ()) | {"student_id": attendance.MOODLE_ID_HEADINGS}
        frame, used = _read_rows(sheet, name, columns, find_columns(sheet, headings), settings, held)
        frames = {name: frame}
    unused = set(sheet.headings) - used
    question_near_misses(
        sheet, unused, [column.name for column in columns if column.name not in frames[name]]
    )
    sheet.reading.frames = {name: frame.reset_index(drop=True) for name, frame in frames.items()}
    sheet.reading.notes[:0] = [
        f"{path.name}: {name}, {sheet.form}",
        *describe_frame(frames[name]),
        *sheet.list_unused(unused, f"Not columns of {name}"),
    ]
    return sheet.reading


def _read_rows(
    sheet: Sheet, name: str, columns: list[Column], positions: dict[str, int], settings: Settings, held: Held
) -> tuple[pd.DataFrame, set[int]]:
    """The rows, and the file's columns that went into them. A wide file has a column for each date or signal."""
    if "student_id" in positions and (name == "students" or len(sheet.headings) > 1):
        _drop_remarks(sheet, positions["student_id"])
    spare = [column for column in sheet.headings if column not in positions.values()]
    used = set(positions.values())
    special: pd.DataFrame | None = None
    if name == "attendance" and "session_date" not in positions:
        special = attendance.read_register(sheet, spare, held)
    elif name == "attendance" and "status" in positions:
        special = attendance.read_statuses(sheet, [positions["status"]])
    elif name == "signals":
        special = _read_signals(sheet, positions, spare, settings)
    elif name == "marks" and "score" in positions:
        special = _read_scores(sheet, positions)
    elif "occurred_at" in positions:
        used |= _join_clock(sheet, positions["occurred_at"], spare)

    ready = [] if special is None else list(special.columns)
    columns = [column for column in columns if column.name not in ready]
    frame = read_columns(sheet, columns, positions)
    if "student_id" in frame:
        frame["student_id"] = sheet.restore_zeros(frame["student_id"], held)
    if special is not None:
        used |= set(special.pop("column"))
        frame = frame.join(special, how="inner")
    return (_split_duties(frame) if name == "staff" else frame), used


def _drop_remarks(sheet: Sheet, id_column: int) -> None:
    """Words alone on a row. One word may be a login, unless it ends a table whose other rows are filled in."""
    is_alone = (sheet.rows != "").sum(axis=1) == 1
    if is_alone.any():
        is_last = (is_alone.sum() == 1) & (sheet.rows.index == sheet.rows.index[-1])
        is_remark = (
            is_alone & sheet.find_odd_ids(id_column) & (sheet.rows[id_column].str.contains(" ") | is_last)
        )
        sheet.drop(is_remark, "a remark")


def _join_clock(sheet: Sheet, day_column: int, spare: list[int]) -> set[int]:
    """Adds a time that has a column of its own to its date. Gives that column."""
    days = sheet.rows[day_column]
    # A workbook's dates may come with a midnight of their own.
    if days.str.contains(r"[1-9]0?:|:0?[1-9]").any():
        return set()
    clocks = [
        column for column in spare if re.fullmatch(CLOCK_HEADING, simplify(sheet.headings[column]))
    ] or [column for column in spare if sheet.rows[column].head(100).str.match(r"\d\d?:\d\d").mean() > 0.5]
    if len(clocks) > 1:
        names = " or ".join(repr(sheet.headings[column]) for column in clocks)
        sheet.reading.require(f"Is the time in {names}? Leave out the other with --ignore.")
    for column in clocks[:1]:
        cells = sheet.rows[column]
        times = cells.map({text: spell_clock(text) for text in cells.unique()}).astype("str")
        if (is_wrong := times.isna() & (cells != "")).any():
            sheet.refuse(cells, is_wrong, "is not a time. Write it as HH:MM, or --ignore the column.")
        days = days.str.replace(r"[ T]0?0:00(:00)?$", "", regex=True)
        sheet.rows[day_column] = days.mask(days != "", (days + " " + times.fillna("")).str.strip())
    return set(clocks)


def _read_scores(sheet: Sheet, positions: dict[str, int]) -> pd.DataFrame:
    """A score may be a word such as EX, which then gives the status."""
    cells = sheet.rows[positions["score"]]
    marks = read_marks(sheet, cells)
    refuse_unknown_marks(sheet, cells, marks)
    if "status" in positions:
        status = next(column for column in DATASETS["marks"].values if column.name == "status")
        marks["status"] = read_column(sheet, status, positions["status"]).fillna(marks["status"])
    return marks.assign(column=cells.name)


def _read_signals(
    sheet: Sheet, positions: dict[str, int], spare: list[int], settings: Settings
) -> pd.DataFrame:
    """A row for each signal, where a missing value column means flags; or a column for each that is set up."""
    names = {simplify(name): name for name in settings.signals}

    def read_values(column: int) -> pd.Series:
        cells = sheet.rows[column]
        flags = cells.str.lower().map(FLAGS).astype("str")
        # Among flags, an empty cell says no. Otherwise an earlier yes would stand for ever.
        is_flag = flags.notna().any() and (flags.notna() | (cells == "")).all()
        return sheet.read_numbers(flags.fillna("0" if is_flag else cells).rename(column))

    wide = {column: name for column in spare if (name := names.get(simplify(sheet.headings[column])))}
    if wide and "value" not in positions:
        parts = [
            pd.DataFrame({"name": wide[column], "value": read_values(column), "column": column})
            for column in wide
        ]
        signals = pd.concat(parts).dropna()
    elif "name" in positions:
        cells = sheet.rows[positions["name"]]
        set_up = simplify_cells(cells).map(names).astype("str")
        signals = pd.DataFrame({"name": set_up.fillna(cells.where(cells != "")), "column": cells.name})
        if "value" in positions:
            signals["value"] = read_values(positions["value"])
        # A bare Name may be the student's own, and another column of numbers may be the value.
        elif set_up.notna().any() and not any(
            sheet.try_numbers(sheet.rows[other]).count() for other in spare
        ):
            signals["value"] = 1.0
    else:
        raise StudpredError(
            f"{sheet.name} has no column name, and none headed as a [signals.NAME] section of studpred.toml."
        )
    if "valid_from" not in positions:
        signals["valid_from"] = pd.Timestamp(sheet.options.as_of)
        if not sheet.options.as_of:
            sheet.reading.require(
                "There is no column valid_from. Add it, or give the list's date with --as-of."
            )
    return signals


def _split_duties(staff: pd.DataFrame) -> pd.DataFrame:
    """One cell may list several students or courses. A term means something only beside a course."""
    for name in staff.columns.intersection(["student_id", "course_code"]):
        staff = staff.assign(**{name: staff[name].str.split(r"\s*[;,\n]\s*", regex=True)}).explode(name)
        staff = staff[staff[name] != ""].astype({name: "str"}).reset_index(drop=True)
    if "term_code" in staff:
        has_other_duty = staff.filter(["student_id", "programme"]).notna().any(axis=1)
        has_course = staff.filter(["course_code"]).notna().any(axis=1)
        staff["term_code"] = staff["term_code"].mask(has_other_duty & ~has_course)
    return staff
