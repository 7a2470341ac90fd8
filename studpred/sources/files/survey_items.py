"""Which columns of a survey are the instrument's items, and what ratings their cells give."""

import re
from collections.abc import Mapping

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings.survey import Survey
from studpred.sources.files.grid import simplify
from studpred.sources.files.sheet import MISSING, Sheet

# Qualtrics writes -99 for a question that was seen and passed over.
UNANSWERED = [*MISSING, "-99", "-99.0"]
# Such as "5 - Agree", "(5) Agree", "Agree (5)" or LimeSurvey's "Agree [A5]".
NUMBERED_LABEL = (
    r"[(\[]?(-?\d\d?) ?[-–=:.()\]]? ?([^\W\d].*)|([^\W\d]\D*?) ?[-–=:(\[] ?(?:(-?\d\d?)|[A-Z]+\d+)[)\]]?"
)
SCALE_WORDS = "agree|satisf|likely|never|always|often|poor|excellent|not at all"


def match_items(
    sheet: Sheet, columns: list[int], questions: dict[int, str], survey: Survey, wordings: Mapping[str, str]
) -> dict[str, int]:
    """An item is known by its wording where there is one, since a name such as Q5_1 only gives a place."""
    spellings = {
        column: _list_spellings(questions.get(column) or sheet.headings[column]) for column in columns
    }
    # LimeSurvey heads a grid's item as `G1[code]`.
    codes = {column: re.sub(r"^\w+\[(\w+)\]$", r"\1", sheet.headings[column]) for column in columns}
    items: dict[str, int] = {}
    for code in survey.item_codes:
        named = [
            column
            for column in columns
            if simplify(code) in map(simplify, (codes[column], sheet.headings[column]))
        ]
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


def is_rating(sheet: Sheet, column: int, survey: Survey) -> bool:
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


def read_ratings(sheet: Sheet, column: int, survey: Survey) -> pd.Series:
    cells = sheet.rows[column].drop_duplicates()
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
    return sheet.rows[column].map(ratings.mask(is_outside).set_axis(cells))


def _spell_label(text: str) -> str:
    """Unlike in a heading, signs count: -1 is not 1, and + is not ++."""
    if re.fullmatch(r"[-+−]?\d+([.,]\d+)?", text):
        return str(float(text.replace(",", ".").replace("−", "-")))
    return simplify(text) or text


def _look_up(cells: pd.Series, labels: Mapping[str, float]) -> pd.Series:
    return cells.map({text: labels.get(_spell_label(text)) for text in cells.unique()}).astype(float)
