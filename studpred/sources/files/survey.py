"""A survey export, with a row for each response, as answers to the instrument in the settings."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.settings.survey import Survey
from studpred.sources.files.grid import simplify
from studpred.sources.files.ids import restore_zeros
from studpred.sources.files.options import Held, Options, Reading, count_of
from studpred.sources.files.sheet import MISSING, STUDENT_HEADINGS, Sheet
from studpred.sources.files.survey_formats import (
    LIMESURVEY,
    NOT_REAL_STATUS,
    QUALTRICS,
    SURVEY_FORMATS,
    SurveyFormat,
)

# Qualtrics writes -99 for a question that was seen and passed over.
UNANSWERED = [*MISSING, "-99", "-99.0"]
# Such as "5 - Agree", "(5) Agree", "Agree (5)" or LimeSurvey's "Agree [A5]".
NUMBERED_LABEL = (
    r"[(\[]?(-?\d\d?) ?[-–=:.()\]]? ?([^\W\d].*)|([^\W\d]\D*?) ?[-–=:(\[] ?(?:(-?\d\d?)|[A-Z]+\d+)[)\]]?"
)
TIMESTAMP = r".*\d[-/.年 ]\D{0,20}\d.*\D\d\d?[:.]\d\d.*"
ASKS_FOR_ID = r"(?i)\bstudent (id|number|no)\b|matri(kel|culation)"
SCALE_WORDS = "agree|satisf|likely|never|always|often|poor|excellent|not at all"


def read_survey(path: Path, options: Options, settings: Settings, held: Held) -> Reading:
    survey = settings.survey
    known = [heading for form in SURVEY_FORMATS for heading in _list_headings(form)]
    sheet = Sheet(
        path, [*known, *survey.item_codes, *survey.questions.values()], options, settings.campus.time_zone
    )
    if _is_translated_limesurvey(sheet):
        sheet.translate(["Response ID", "Date submitted", "Last page", "Start language"])
    form = next(form for form in SURVEY_FORMATS if not form.markers or sheet.find(*form.markers) is not None)
    questions, zone = _take_qualtrics_rows(sheet) if form is QUALTRICS else ({}, None)
    columns = _find_columns(sheet, form, questions)
    reserved = set(map(simplify, _list_headings(form)))
    others = [
        column
        for column, text in sheet.headings.items()
        if simplify(text) not in reserved and column not in columns.values()
    ]
    items = _match_items(sheet, others, questions, survey, {**held.wordings, **survey.questions})
    unmatched = [
        column for column in others if column not in items.values() and _is_rating(sheet, column, survey)
    ]
    if not items and not unmatched:
        raise StudpredError(f"{path.name} has no column of ratings. Give each survey item a column.")

    answered = sheet.rows[[*items.values()] or unmatched]
    blanks = [text for text in UNANSWERED if text not in survey.labels]
    sheet.drop(answered.apply(lambda cells: cells.str.lower().isin(blanks)).all(axis=1), "no answers")
    if sheet.rows.empty:
        raise StudpredError(f"{path.name} has no responses.")
    responses = _read_responses(sheet, columns, zone)
    responses["student_id"] = restore_zeros(responses["student_id"], held, sheet.reading)
    ratings = pd.DataFrame(
        {code: _read_ratings(sheet, column, survey) for code, column in items.items()}, sheet.rows.index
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


def _list_headings(form: SurveyFormat) -> list[str]:
    return [
        *form.markers,
        *form.date_headings,
        *form.response_headings,
        *form.student_headings,
        *form.other_headings,
    ]


def _is_translated_limesurvey(sheet: Sheet) -> bool:
    """In any language it begins with a number, a time, a page and a language's code."""
    patterns = (r"\d+", f"({TIMESTAMP})?", r"-?\d*", r"[a-z]{2}(-\w+)*")
    return (
        sheet.rows.shape[1] > 4
        and sheet.find(*LIMESURVEY.markers, *STUDENT_HEADINGS) not in range(4)
        and all(sheet.rows[column].str.fullmatch(pattern).all() for column, pattern in enumerate(patterns))
    )


def _find_columns(sheet: Sheet, form: SurveyFormat, questions: Mapping[int, str]) -> dict[str, int | None]:
    headings = {
        "response_id": form.response_headings,
        "student_id": form.student_headings,
        "submitted_date": form.date_headings,
        "term_code": ("term code", "term"),
        "course_code": ("course code", "course"),
    }
    sheet.check_column_names(headings)
    columns = {name: sheet.choose(name, *texts) for name, texts in headings.items()}
    if columns["student_id"] is None or (sheet.rows[columns["student_id"]] == "").all():
        for column, heading in sheet.headings.items():
            # A rating of the student ID card has few different answers, and short ones or words.
            is_id = sheet.rows[column].str.fullmatch(r"\S*\d\S+|\S+\d").mean() > 0.5
            if re.search(ASKS_FOR_ID, questions.get(column, heading)) and is_id:
                columns["student_id"] = column
    if (column := columns["submitted_date"]) is None:
        columns["submitted_date"] = _find_timestamps(sheet)
    elif form is LIMESURVEY:
        sheet.drop(sheet.rows[column] == "", "never submitted")
        # It writes this for every response where the survey keeps no dates.
        if sheet.rows[column].str.contains("1980").all():
            columns["submitted_date"] = None
    return columns


def _find_timestamps(sheet: Sheet) -> int | None:
    """Under a heading in any language. Where a start comes before it, the end of the response is next."""
    timed = [column for column in sheet.headings if sheet.rows[column].str.fullmatch(TIMESTAMP).mean() > 0.5]
    return next((column for column in timed if column + 1 not in timed), None)


def _take_qualtrics_rows(sheet: Sheet) -> tuple[dict[int, str], ZoneInfo | None]:
    """Takes away the further header rows and the test responses. Gives each column's question, and the zone."""
    questions, zone = {}, None
    date_column = sheet.find(*QUALTRICS.date_headings, *QUALTRICS.response_headings)
    for number, cells in sheet.rows.head(2).iterrows():
        if cells.str.contains('"ImportId"', case=False).any():
            with suppress(ZoneInfoNotFoundError, ValueError):
                zone = ZoneInfo(*re.findall(r'"timeZone": ?"([^"]+)"', cells.str.cat())[:1] or [""])
        elif date_column is not None and re.fullmatch(r"\D{2,}", cells[date_column].replace("R_", "0")):
            questions = {column: " ".join(text.split()) for column, text in cells.items()}
        else:
            continue
        sheet.rows = sheet.rows.drop(number)
    for status in {sheet.find("Status", "V7"), sheet.find("DistributionChannel")} - {None}:
        sheet.drop(sheet.rows[status].str.fullmatch(NOT_REAL_STATUS, case=False), "a preview, a test or spam")
    return questions, zone


def _match_items(
    sheet: Sheet, columns: list[int], questions: dict[int, str], survey: Survey, wordings: Mapping[str, str]
) -> dict[str, int]:
    """An item is known by its wording where there is one, since a name such as Q5_1 only gives a place."""
    spellings = {
        column: _list_spellings(questions.get(column) or sheet.headings[column]) for column in columns
    }
    # LimeSurvey heads a grid's item as `G1[code]`.
    codes = {
        column: [
            *map(simplify, (sheet.headings[column], *re.findall(r"^\w+\[(\w+)\]$", sheet.headings[column])))
        ]
        for column in columns
    }
    items: dict[str, int] = {}
    for code in survey.item_codes:
        named = [column for column in columns if simplify(code) in codes[column]]
        found = []
        if code in wordings:
            whole = _list_spellings(wordings[code])[0]
            found = [column for column in columns if whole in spellings[column]]
            if not found and named and questions.get(named[0]):
                raise StudpredError(
                    f"{sheet.name}: column {code!r} now asks {questions[named[0]]!r}, but that item is "
                    f"{wordings[code]!r}. If only the wording changed, give the new one under [survey.questions]."
                )
        # Two questions may share their wording, and then only their names tell them apart.
        found = [column for column in found if column in named] or found or named
        if len(found) > 1 or (found and found[0] in items.values()):
            raise StudpredError(
                f"{sheet.name}: the item {code!r} has no column to itself, since a heading or question repeats. "
                "Give its full wording under [survey.questions], or rename the other column."
            )
        if found:
            items[code] = found[0]
    return items


def _list_spellings(question: str) -> list[str]:
    """The whole question, then the statement alone of `Stem [Statement]`, `Stem - Statement` or `(code) Statement`."""
    question = re.sub(r"^\d+[.)] ", "", question).replace("–", "-").replace("—", "-")
    return [
        simplify(text)
        for text in (
            question,
            *re.findall(r"\[(.+)\]$", question),
            *re.findall(r"^(?:\(\S+\)|\S+\.) (.+)", question),
            *re.findall(r"\[([^[]+)\]$", question),
            question.partition(" - ")[2],
            question.rpartition(" - ")[2],
        )
        if text
    ]


def _is_rating(sheet: Sheet, column: int, survey: Survey) -> bool:
    """Only for telling the user what a file offers: a few small whole numbers, or the words of a scale."""
    if re.search(r"_(DO|TEXT)(_|$)", sheet.headings[column]):
        return False
    cells = pd.Series(sheet.rows[column].str.lower().unique())[lambda cells: ~cells.isin(UNANSWERED)]
    is_number = cells.str.fullmatch(r"(\d|1[01])([.,]0+)?") | cells.str.fullmatch(NUMBERED_LABEL)
    has_words = (
        cells.str.contains(SCALE_WORDS).any()
        or cells.map(simplify).isin([*map(simplify, survey.labels)]).any()
    )
    return 0 < len(cells) <= 12 and (is_number.all() or (has_words and cells.str.len().max() <= 40))


def _read_ratings(sheet: Sheet, column: int, survey: Survey) -> pd.Series:
    cells = sheet.rows[column]
    labels: dict[str, float] = dict.fromkeys(map(_spell_label, [*UNANSWERED, *survey.unanswered_labels]), 0)
    labels |= {_spell_label(label): rating for label, rating in survey.labels.items()}
    parts = cells.str.extract(f"^(?:{NUMBERED_LABEL})$")
    codes = sheet.try_numbers(parts[0].fillna(parts[3]).fillna(cells).rename(column))
    labelled = _look_up(cells, labels).fillna(_look_up(parts[1].fillna(parts[2]).fillna(cells), labels))
    # A label says what was meant. Once it contradicts its code, no code in the column can be trusted.
    if (labelled.isna() & codes.notna()).any():
        is_disputed = (labelled > 0) & codes.notna() & (labelled != codes)
        sheet.question(
            cells,
            is_disputed,
            "has a code and a label that disagree, and other answers have only a code. "
            "Give the rating of every answer under [survey.labels].",
        )
    ratings = labelled.fillna(codes).mask(labelled == 0)
    is_outside = ratings.notna() & ~ratings.isin(range(1, survey.levels + 1))
    sheet.question(
        cells,
        labelled.isna() & codes.isna(),
        "is not a known label. Give the rating that each label stands for under [survey.labels] in studpred.toml.",
    )
    sheet.question(
        cells,
        is_outside,
        f"is not a rating from 1 to {survey.levels}. Correct it or survey.levels, or export the answers as labels.",
    )
    return ratings.mask(is_outside)


def _spell_label(text: str) -> str:
    """Unlike in a heading, signs count: -1 is not 1, and + is not ++."""
    if re.fullmatch(r"[-+−]?\d+([.,]\d+)?", text):
        return str(float(text.replace(",", ".").replace("−", "-")))
    return simplify(text) or text


def _look_up(cells: pd.Series, labels: Mapping[str, float]) -> pd.Series:
    return cells.map({text: labels.get(_spell_label(text)) for text in cells.unique()}).astype(float)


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
