"""A survey export, with a row for each response, as answers to the instrument in the settings."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files.grid import simplify
from studpred.sources.files.options import Held, Options, Reading, count_of
from studpred.sources.files.sheet import Sheet
from studpred.sources.files.survey_formats import (
    LIMESURVEY,
    QUALTRICS,
    SURVEY_FORMATS,
    TIMESTAMP,
    SurveyFormat,
    recognise,
    take_qualtrics_rows,
)
from studpred.sources.files.survey_items import UNANSWERED, is_rating, match_items, read_ratings

ASKS_FOR_ID = r"(?i)\bstudent (id|number|no)\b|matri(kel|culation)"


def read_survey(path: Path, options: Options, settings: Settings, held: Held) -> Reading:
    survey = settings.survey
    known = [heading for form in SURVEY_FORMATS for heading in form.headings]
    sheet = Sheet(
        path, [*known, *survey.item_codes, *survey.questions.values()], options, settings.campus.time_zone
    )
    form = recognise(sheet)
    questions, zone = take_qualtrics_rows(sheet) if form is QUALTRICS else ({}, None)
    columns = _find_columns(sheet, form, questions)
    reserved = set(map(simplify, form.headings))
    others = [
        column
        for column, text in sheet.headings.items()
        if simplify(text) not in reserved and column not in columns.values()
    ]
    items = match_items(sheet, others, questions, survey, {**held.wordings, **survey.questions})
    unmatched = [
        column for column in others if column not in items.values() and is_rating(sheet, column, survey)
    ]
    if not items and not unmatched:
        raise StudpredError(f"{path.name} has no column of ratings. Give each survey item a column.")

    answered = sheet.rows[[*items.values()] or unmatched]
    blanks = [text for text in UNANSWERED if text not in survey.labels]
    sheet.drop(answered.apply(lambda cells: cells.str.lower().isin(blanks)).all(axis=1), "no answers")
    if sheet.rows.empty:
        raise StudpredError(f"{path.name} has no responses.")
    responses = _read_responses(sheet, columns, zone)
    responses["student_id"] = sheet.restore_zeros(responses["student_id"], held)
    ratings = pd.DataFrame(
        {code: read_ratings(sheet, column, survey) for code, column in items.items()}, sheet.rows.index
    )
    if columns["submitted_date"] is None:
        _keep_first_dates(responses, ratings, form, held)
    responses["response_id"] = _make_response_ids(responses, ratings, form)
    responses = _keep_latest(sheet, responses)
    responses["submitted_date"] = responses["submitted_date"].dt.normalize()
    ratings = ratings.loc[responses.index]
    answers = ratings.melt(var_name="item_code", value_name="rating", ignore_index=False).dropna()
    sheet.reading.frames["survey_answers"] = responses.join(
        answers.astype({"item_code": "str", "rating": int}), how="inner"
    ).reset_index(drop=True)
    sheet.reading.wordings = {
        code: questions[column] for code, column in items.items() if questions.get(column)
    }

    names = {column: f"{sheet.headings[column]} {questions.get(column, '')}".strip() for column in others}
    sheet.reading.notes[:0] = [
        f"{path.name}: {form.name}, {sheet.form}",
        *_describe(responses, ratings, {code: names[column] for code, column in items.items()}),
        *(f"  Not in the instrument, and so not imported: {names[column]}" for column in unmatched),
    ]
    if not items:
        sheet.reading.require(
            "No column is an item of the survey instrument. In studpred.toml, list the items under [survey], "
            "and give the wording of each under [survey.questions] unless its code is the heading."
        )
    elif absent := [code for code in survey.item_codes if code not in items]:
        sheet.reading.notes.append(f"Items of the instrument that the file lacks: {', '.join(absent)}")
    return sheet.reading


def _describe(responses: pd.DataFrame, ratings: pd.DataFrame, names: Mapping[str, str]) -> Iterator[str]:
    students, dates = responses["student_id"], responses["submitted_date"].dropna()
    yield (
        f"{count_of(len(responses), 'response')}: {count_of(students.nunique(), 'student')} by id, "
        f"{students.isna().sum():,} anonymous"
    )
    if len(dates):
        yield f"Answered from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"
    yield f"{count_of(len(names), 'item')} of the instrument:"
    for code, name in names.items():
        origin = "" if simplify(name) == simplify(code) else f", from {name!r}"
        yield f"  {code}: {ratings[code].count():,} answers, mean {ratings[code].mean():.2f}{origin}"


def _find_columns(sheet: Sheet, form: SurveyFormat, questions: Mapping[int, str]) -> dict[str, int | None]:
    headings = {
        "response_id": form.response_headings,
        "student_id": form.student_headings,
        "submitted_date": form.date_headings,
        "term_code": ("term code", "term"),
        "course_code": ("course code", "course"),
    }
    columns = sheet.choose_all(headings)
    if columns["student_id"] is None or (sheet.rows[columns["student_id"]] == "").all():
        for column, heading in sheet.headings.items():
            # A rating of the student ID card is one digit, or words.
            is_asked = re.search(ASKS_FOR_ID, questions.get(column, heading))
            if is_asked and sheet.rows[column].str.fullmatch(r"\S*\d\S+|\S+\d").mean() > 0.5:
                columns["student_id"] = column
    if (date_column := columns["submitted_date"]) is None:
        columns["submitted_date"] = _find_timestamps(sheet)
    elif form is LIMESURVEY:
        sheet.drop(sheet.rows[date_column] == "", "never submitted")
        # It writes this for every response where the survey keeps no dates.
        if sheet.rows[date_column].str.contains("1980").all():
            columns["submitted_date"] = None
    return columns


def _find_timestamps(sheet: Sheet) -> int | None:
    """Under a heading in any language. Where a start comes before it, the end of the response is next."""
    timed = [column for column in sheet.headings if sheet.rows[column].str.fullmatch(TIMESTAMP).mean() > 0.5]
    return next((column for column in timed if column + 1 not in timed), None)


def _read_responses(sheet: Sheet, columns: Mapping[str, int | None], zone: ZoneInfo | None) -> pd.DataFrame:
    responses = pd.DataFrame(index=sheet.rows.index)
    for name in ("response_id", "student_id", "term_code", "course_code"):
        if (column := columns[name]) is not None:
            responses[name] = sheet.read_ids(column)
        else:
            responses[name] = pd.Series(sheet.options.offering.get(name), responses.index, "str")
    responses["student_id"] = responses["student_id"].mask(lambda ids: ids.str.lower() == "anonymous")

    times = pd.Series(pd.NaT, responses.index, "datetime64[s]")
    if (column := columns["submitted_date"]) is not None:
        times = sheet.read_times(sheet.rows[column], zone)
    if sheet.options.as_of:
        times = times.fillna(pd.Timestamp(sheet.options.as_of))
    elif times.isna().any():
        sheet.reading.require(
            "Some responses have no date. Give the day the survey closed with --as-of YYYY-MM-DD."
        )
    return responses.assign(submitted_date=times)


def _make_response_ids(responses: pd.DataFrame, ratings: pd.DataFrame, form: SurveyFormat) -> pd.Series:
    """The same in every export of a response, and different between forms, which all count from 1."""
    if form is QUALTRICS and responses["response_id"].notna().all():
        return responses["response_id"]
    # A spreadsheet drops the seconds when it saves the file again.
    facts = responses.assign(submitted_date=responses["submitted_date"].dt.floor("min"))
    is_anonymous = responses["student_id"].isna()
    facts = facts.astype("str").fillna("")
    answers = ratings.fillna(0).to_numpy("uint8") * is_anonymous.to_numpy()[:, None]
    keys = facts.iloc[:, 0].str.cat(facts.iloc[:, 1:], sep="\x1f") + [row.tobytes().hex() for row in answers]
    keys += "\x1f" + keys.groupby(keys).cumcount().astype("str")
    return keys.map(lambda key: hashlib.sha256(key.encode()).hexdigest()[:24])


def _keep_first_dates(responses: pd.DataFrame, ratings: pd.DataFrame, form: SurveyFormat, held: Held) -> None:
    """An undated export that repeats an earlier one must not count those responses again under a new --as-of."""
    new = responses
    for day, held_ids in sorted(held.responses):
        ids = _make_response_ids(new.assign(submitted_date=pd.Timestamp(day)), ratings.loc[new.index], form)
        if (is_repeat := ids.isin(held_ids)).sum() >= 0.9 * len(held_ids):
            responses.loc[new.index[is_repeat], "submitted_date"] = pd.Timestamp(day)
            new = new[~is_repeat]
        if new.empty:
            break


def _keep_latest(sheet: Sheet, responses: pd.DataFrame) -> pd.DataFrame:
    """One response for each student and offering, or for each student and day where no term is known."""
    ordered = responses.sort_values("submitted_date", kind="stable")
    occasion = ordered["term_code"].fillna(ordered["submitted_date"].dt.strftime("%F"))
    is_repeat = ordered[["student_id", "course_code"]].assign(occasion=occasion).duplicated(keep="last")
    is_repeat = (is_repeat & ordered["student_id"].notna()) | ordered["response_id"].duplicated(keep="last")
    sheet.drop(is_repeat.sort_index(), "the same person answered again later")
    kept = responses.loc[sheet.rows.index]
    sheet.reading.superseded = sorted(set(responses["response_id"]).difference(kept["response_id"]))
    return kept
