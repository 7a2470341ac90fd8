"""A file with a row for each row of a dataset, under that dataset's column names."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS, EVENT_COUNT, PERCENTAGE, STUDENT
from studpred.ingest.description import EVENT_ID, Column, Kind
from studpred.settings import Settings
from studpred.sources.files import attendance, moodle_log
from studpred.sources.files.dates import spell_clock
from studpred.sources.files.grid import simplify
from studpred.sources.files.ids import restore_zeros
from studpred.sources.files.marks import read_marks, refuse_unknown_marks
from studpred.sources.files.options import EmptyFile, Held, Options, Reading, count_of
from studpred.sources.files.sheet import STUDENT_HEADINGS, Sheet, simplify_cells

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
    headings = _list_headings(columns, OWN_HEADINGS.get(name, {}))
    sheet = _load_sheet(path, headings, options, settings, moodle_log.HEADINGS * (name == "activity"))
    if sheet.rows.empty:
        raise EmptyFile(f"{path.name} has no rows below its header.")
    if name == "activity" and (log_columns := moodle_log.find_columns(sheet)):
        frames, used = moodle_log.read_log(sheet, log_columns, held), set(log_columns.values())
        sheet.form += ", a Moodle log"
    else:
        positions = _find_columns(sheet, name, headings)
        frame, used = _read_rows(sheet, name, columns, positions, settings, held)
        frames = {name: frame}
    unused = set(sheet.headings) - used
    _question_near_misses(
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
    _require_columns(sheet, columns, positions)
    frame = read_columns(sheet, columns, positions)
    if "student_id" in frame:
        frame["student_id"] = restore_zeros(frame["student_id"], held, sheet.reading)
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
    headings = _list_headings(columns, {})
    sheet = _load_sheet(path, headings, options, settings)
    positions = _find_columns(sheet, "", headings)
    _require_columns(sheet, columns, positions)
    return sheet, positions


def _list_headings(columns: Sequence[Column], own: Headings) -> Headings:
    """The first that a file has is taken. A dataset's own name comes first, unless it is among the others."""
    others = {column.name: own.get(column.name, OTHER_HEADINGS.get(column.name, ())) for column in columns}
    return {name: texts if name in texts else (name, *texts) for name, texts in others.items()}


def _load_sheet(
    path: Path, headings: Headings, options: Options, settings: Settings, more: Sequence[str] = ()
) -> Sheet:
    known = [*more, *(text for texts in headings.values() for text in texts)]
    return Sheet(path, known, options, settings.campus.time_zone)


def _find_columns(sheet: Sheet, dataset: str, headings: Headings) -> dict[str, int]:
    sheet.check_column_names(headings)
    if dataset == "attendance" and attendance.is_moodle_register(sheet):
        # Its "Student ID" is Moodle's own number for the account.
        headings = {"student_id": ["ID number", *(text for text in STUDENT_HEADINGS if text != "student id")]}
    found = {name: sheet.choose(name, *texts) for name, texts in headings.items()}
    return {name: position for name, position in found.items() if position is not None}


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
        marks["status"] = _read_column(sheet, status, positions["status"]).fillna(marks["status"])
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
