"""The Open University Learning Analytics Dataset, in its published layout, as input datasets.

Kuzilek, Hlosta and Zdrahal (2017), Scientific Data 4:170171. Its dates count days from an offering's start.
"""

import re
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files.options import Options, Reading, count_of
from studpred.sources.files.sheet import Sheet

START_MONTHS = {"B": 2, "J": 10}
# The data says when work was handed in, but not when a tutor marked it.
MARKING_DAYS = 14
OUTCOMES = {"Distinction": "passed", "Pass": "passed", "Fail": "failed", "Withdrawn": "withdrawn"}

TEXT, WHOLE, NUMBER = "text", "whole number", "number"
OFFERING_KEY = ["term_code", "course_code"]
ENROLMENT_KEY = [*OFFERING_KEY, "student_id"]
OUR_NAMES = {
    "code_presentation": "term_code",
    "code_module": "course_code",
    "id_student": "student_id",
    "id_assessment": "assessment_id",
    "id_site": "activity_id",
    "assessment_type": "category",
    "highest_education": "prior_education",
    "studied_credits": "term_credits",
    "num_of_prev_attempts": "previous_attempts",
    "imd_band": "deprivation_band",
    "final_result": "grade",
    "sum_click": "event_count",
}
OFFERING = {"code_presentation": TEXT, "code_module": TEXT}
LAYOUT = {
    "courses": {**OFFERING, "module_presentation_length": WHOLE},
    "assessments": {
        **OFFERING,
        "id_assessment": TEXT,
        "assessment_type": TEXT,
        "date": WHOLE,
        "weight": NUMBER,
    },
    "vle": {**OFFERING, "id_site": TEXT, "activity_type": TEXT},
    "studentInfo": {
        **OFFERING,
        **dict.fromkeys(["id_student", "highest_education", "final_result"], TEXT),
        **dict.fromkeys(["gender", "region", "imd_band", "age_band", "disability"], TEXT),
        "num_of_prev_attempts": WHOLE,
        "studied_credits": NUMBER,
    },
    "studentRegistration": {
        **OFFERING,
        "id_student": TEXT,
        "date_registration": WHOLE,
        "date_unregistration": WHOLE,
    },
    "studentAssessment": {
        "id_assessment": TEXT,
        "id_student": TEXT,
        "date_submitted": WHOLE,
        "is_banked": WHOLE,
        "score": NUMBER,
    },
    "studentVle": {**OFFERING, "id_student": TEXT, "id_site": TEXT, "date": WHOLE, "sum_click": WHOLE},
}


def read_oulad(folder: Path, options: Options, settings: Settings) -> Reading:
    paths = {name: _find_file(folder, name) for name in LAYOUT}
    reading = Reading()
    files = {name: _read_file(path, LAYOUT[name], options, settings, reading) for name, path in paths.items()}
    offerings = files["courses"].assign(start_date=lambda rows: _find_starts(rows))
    offerings["end_date"] = _find_dates(offerings, "module_presentation_length")
    offerings = offerings[[*OFFERING_KEY, "start_date", "end_date"]]
    terms = offerings.groupby("term_code", as_index=False).agg({"start_date": "min", "end_date": "max"})
    clicks = files["studentVle"]
    activities = files["vle"].replace({"activity_type": {"homepage": "course"}})
    frames = {
        "terms": terms,
        "offerings": offerings,
        **_build_student_records(files["studentInfo"], files["studentRegistration"], offerings),
        **_build_gradebook(files["assessments"], files["studentAssessment"]),
        "activities": activities,
        "activity": clicks.assign(occurred_at=_find_dates(clicks, "date")).drop(columns="date"),
    }
    counts = (
        count_of(len(frames[f"{noun}s"]), noun)
        for noun in ("student", "offering", "enrolment", "assessment", "mark")
    )
    reading.frames = frames
    reading.notes[:0] = [
        f"{folder}: OULAD, terms {', '.join(terms['term_code'])}",
        ", ".join(counts),
        f"{count_of(len(clicks), 'row')} of activity",
    ]
    return reading


def _build_student_records(
    people: pd.DataFrame, registrations: pd.DataFrame, offerings: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    people = people.assign(grade=people["grade"].str.title())
    rows = people.merge(registrations, how="outer", indicator=True).merge(offerings, how="left")
    if unpaired := (rows["_merge"] != "both").sum():
        # Without its registration, an enrolment would lose its withdrawal.
        raise StudpredError(
            f"studentInfo and studentRegistration disagree: only one of them has {count_of(unpaired, 'enrolment')}. "
            "Use the files of one download."
        )
    rows = rows.sort_values("start_date", kind="stable").assign(
        enrolled_date=lambda rows: _find_dates(rows, "date_registration"),
        withdrawn_date=lambda rows: _find_dates(rows, "date_unregistration"),
        outcome=lambda rows: rows["grade"].map(OUTCOMES),
        known_date=lambda rows: rows["end_date"],
    )
    students = rows.drop_duplicates("student_id", keep="last")
    profile_key = ["term_code", "student_id"]
    return {
        "students": students[["student_id"]],
        "demographics": students[
            ["student_id", "gender", "age_band", "disability", "region", "deprivation_band"]
        ],
        "profiles": rows.drop_duplicates(profile_key)[[*profile_key, "prior_education", "term_credits"]],
        "enrolments": rows[[*ENROLMENT_KEY, "enrolled_date", "withdrawn_date", "previous_attempts"]],
        "results": rows[[*ENROLMENT_KEY, "outcome", "grade", "known_date"]],
    }


def _build_gradebook(assessments: pd.DataFrame, work: pd.DataFrame) -> dict[str, pd.DataFrame]:
    assessments = assessments.sort_values(["date", "assessment_id"])
    number = assessments.groupby([*OFFERING_KEY, "category"]).cumcount() + 1
    assessments = assessments.assign(
        title=assessments["category"] + " " + number.astype(str),
        due_date=_find_dates(assessments, "date"),
        position=assessments.groupby(OFFERING_KEY).cumcount() + 1,
    ).drop(columns="date")

    work = work.merge(assessments[[*OFFERING_KEY, "assessment_id", "category"]], how="left")
    is_known_at_once = (work["category"] == "CMA") | (work["is_banked"] == 1)
    work["date_marked"] = work["date_submitted"] + MARKING_DAYS * ~is_known_at_once
    submitted = _find_dates(work, "date_submitted")
    keys = work[[*ENROLMENT_KEY, "assessment_id"]]
    return {
        "assessments": assessments,
        "submissions": keys.assign(submitted_date=submitted, known_date=submitted),
        "marks": keys.assign(score=work["score"], known_date=_find_dates(work, "date_marked")),
    }


def _find_starts(rows: pd.DataFrame) -> pd.Series:
    """The first day of each row's presentation, or NaT for a code that is not a year and B or J."""
    positions, codes = pd.factorize(rows["term_code"], use_na_sentinel=False)
    matches = (re.fullmatch(r"(\d{4})([BJ])", str(code)) for code in codes)
    starts = [match and f"{match[1]}-{START_MONTHS[match[2]]:02}-01" for match in matches]
    return pd.Series(pd.to_datetime(starts).as_unit("s").take(positions), index=rows.index)


def _find_dates(rows: pd.DataFrame, day_column: str) -> pd.Series:
    return _find_starts(rows) + pd.to_timedelta(rows[day_column], unit="D").dt.as_unit("s")


def _find_file(folder: Path, name: str) -> Path:
    for path in (folder / f"{name}.csv", folder / f"{name}.csv.gz"):
        if path.is_file():
            return path
    raise StudpredError(
        f"There is no {name}.csv in {folder}. Give the folder that holds OULAD's seven files."
    )


def _read_file(
    path: Path, types: dict[str, str], options: Options, settings: Settings, reading: Reading
) -> pd.DataFrame:
    sheet = Sheet(path, types, options, settings.campus.time_zone)
    frame = pd.DataFrame(index=sheet.rows.index)
    for name, kind in types.items():
        if (column := sheet.find(name)) is None:
            raise StudpredError(f"{path} has no column {name}, which OULAD's published layout has.")
        if kind == TEXT:
            values = sheet.read_ids(column).mask(lambda texts: texts == "?")
        else:
            values = sheet.read_numbers(sheet.rows[column], is_whole=kind == WHOLE)
        frame[OUR_NAMES.get(name, name)] = values
    if frame.empty:
        raise StudpredError(f"{path} has no rows below its header.")
    reading.notes += [f"{path.name}: {note}" for note in sheet.reading.notes]
    reading.needs += [f"{path.name}: {need}" for need in sheet.reading.needs]
    return frame.reset_index(drop=True)
