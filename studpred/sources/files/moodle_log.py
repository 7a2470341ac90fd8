"""The log that a Moodle course's Reports page downloads, counted as the Moodle connector counts it."""

import re

import pandas as pd

from studpred.errors import StudpredError
from studpred.sources.files.grid import simplify
from studpred.sources.files.options import Held, count_of
from studpred.sources.files.sheet import Sheet, simplify_cells

HEADINGS = ("Time", "User full name", "Event context", "Event name", "Description", "Origin")
# Where they stand among the download's nine columns, in any language.
PLACES = (0, 1, 3, 5, 6, 7)
OWN_ORIGINS, OTHER_ORIGINS = ["web", "ws"], ["cli", "restore"]
# Descriptions are never translated.
OPENING = (
    r"(?i)^(course|course module|section) viewed\n"
    r"|viewed the ('\w+' activity with|course with id|section (number|with id))"
)
NEVER_COUNTED = r"(?i)status of the submission has been viewed|viewed the submission status page"
MODULE_ID = r"module (?:id )?'?(\d+)"
COURSE_PAGE = "0"
# Moodle's own names for the kinds of activity, where they differ from those shown.
KINDS = {"file": "resource", "assignment": "assign", "externaltool": "lti", "database": "data"}
KINDS |= {"scormpackage": "scorm", "h5p": "h5pactivity", "textandmediaarea": "label"}


def find_columns(sheet: Sheet) -> dict[str, int] | None:
    """By English heading. None if the file is no such log, or the user says which column is the activity."""
    if "activity_id" in sheet.options.column:
        return None
    columns = {heading: column for heading in HEADINGS if (column := sheet.find(heading)) is not None}
    if not columns.keys() >= set(HEADINGS[:4]):
        if sheet.rows.shape[1] != 9 or not sheet.rows[7].isin(OWN_ORIGINS + OTHER_ORIGINS).mean() > 0.5:
            return None
        columns = dict(zip(HEADINGS, PLACES, strict=True))
    if (chosen := sheet.choose_all({"student_id": ()})["student_id"]) is not None:
        columns["User full name"] = chosen
    return columns


def read_log(sheet: Sheet, columns: dict[str, int], held: Held) -> dict[str, pd.DataFrame]:
    def read(heading: str) -> pd.Series:
        return sheet.rows[columns[heading]] if heading in columns else pd.Series("", sheet.rows.index, "str")

    if len(sheet.options.offering) < 2:
        sheet.reading.require("Give the log's offering with --term and --course.")
    sheet.drop(read("Origin").isin(OTHER_ORIGINS), "not done on the web or in the app")
    students = _find_students(sheet, read("User full name"), read("Description"), held)
    sheet.drop(students.isna(), "by staff, or by someone else who is not a student of this offering")
    if sheet.rows.empty:
        raise StudpredError(
            f"{sheet.name} has no event of a student of this offering. Import the roster first, with names as "
            "Moodle shows them, or give --id-system for names that are in identities."
        )
    times = sheet.read_times(read("Time"), near=held.midterm)
    if not read("Time").str.contains(r"\d{4}|\d[-/.]\d").any() and not (
        times.is_monotonic_increasing or times.is_monotonic_decreasing
    ):
        sheet.reading.require(
            "These dates have no year, and seem to span several. Keep this term's rows only."
        )

    contexts, texts = read("Event context"), read("Event name") + "\n" + read("Description")
    kinds, titles = (
        contexts.str.extract(r"^(?:([^:]+?) ?: )?(.*)", flags=re.DOTALL)[part] for part in (0, 1)
    )
    is_opening = texts.str.replace(OPENING, "\0", regex=True).str.contains("\0")
    modules = read("Description").str.extract(MODULE_ID)[0]
    course_pages = contexts[
        is_opening & modules.isna() & (read("Description").str.contains("course with id"))
    ]
    is_course = contexts.isin(course_pages) | (kinds.str.lower() == "course")
    modules = modules.fillna(modules.groupby(contexts).transform("first")).fillna(contexts)
    events = pd.DataFrame(
        {
            "student_id": students[sheet.rows.index],
            "activity_id": modules.mask(is_course, COURSE_PAGE),
            "occurred_at": times,
        }
    )

    # Each opening counts. Anything else shows only that the student was there, so it counts if it came first.
    is_view = texts.str.contains("viewed", case=False)
    seen = events[(is_view | ~is_course) & ~texts.str.contains(NEVER_COUNTED, case=False)]
    # The download lists the newest first, also within one minute.
    seen = seen if times.is_monotonic_increasing and times.nunique() > 1 else seen[::-1]
    seen = seen.sort_values("occurred_at", kind="stable")
    is_first = ~seen.assign(occurred_at=seen["occurred_at"].dt.normalize()).duplicated()
    sheet.drop(
        ~is_opening & ~is_first.reindex(events.index, fill_value=False), "not the opening of an activity"
    )

    kinds = simplify_cells(kinds.fillna("other")).replace(KINDS).mask(is_course, "course")
    activities = events[["activity_id"]].assign(
        activity_type=kinds, title=titles.mask(is_course, "Course page")
    )
    activities = activities.loc[sheet.rows.index].drop_duplicates("activity_id")
    return {
        "activities": activities[~activities["activity_id"].isin(held.activity_ids)].assign(
            **sheet.options.offering
        ),
        "activity": events.loc[sheet.rows.index].assign(**sheet.options.offering),
    }


def _find_students(sheet: Sheet, names: pd.Series, descriptions: pd.Series, held: Held) -> pd.Series:
    """Null for staff, and for staff logged in as a student, which the log shows as "A as B"."""
    if held.people is None:
        return names
    people: dict[str, set[str]] = {}
    for name, ids in held.people.items():
        people.setdefault(_spell_name(name), set()).update(ids)
    matches = {name: people.get(_spell_name(name), set()) for name in names.unique()}
    students = names.map({name: min(ids) for name, ids in matches.items() if len(ids) == 1}).astype("str")
    if sheet.options.id_system:
        accounts = descriptions.str.extract(r"^The user with (?:the )?id '(\d+)'")[0]
        students = students.fillna(
            accounts.where(accounts.isin(held.people.keys()) & ~names.str.contains(" as "))
        )
    sheet.question(
        names,
        students.isna() & names.isin([name for name, ids in matches.items() if len(ids) > 1]),
        "is the name of several students. Give --id-system for identities that hold Moodle's user ids.",
    )
    if absent := len(set().union(*held.people.values()) - set(students)):
        sheet.reading.notes.append(f"Not in this log, or not under that name: {count_of(absent, 'student')}")
    return students


def _spell_name(name: str) -> str:
    """Records may have "Okafor, Ada" for Moodle's "Ada Okafor"."""
    return " ".join(sorted(map(simplify, name.replace(",", " ").split())))
