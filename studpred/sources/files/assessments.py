"""Which columns of a gradebook are assessments. A column counts on evidence, and in doubt the user is asked."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files import totals
from studpred.sources.files.attendance import HEADING_DATE
from studpred.sources.files.gradebook_formats import Assessment, GradebookFormat
from studpred.sources.files.grid import simplify
from studpred.sources.files.marks import read_assessment_marks, refuse_unknown_marks
from studpred.sources.files.matching import match_renamed, match_titles
from studpred.sources.files.options import Held, HeldAssessment
from studpred.sources.files.sheet import Sheet
from studpred.sources.files.vocabulary import ABOUT_WORK, LONE_MARK, MAXIMUM, PERSONAL, WORK, list_words

LARGEST_MARK = 10_000  # above it are times, dates and phone numbers


def read_assessments(
    sheet: Sheet,
    form: GradebookFormat,
    columns: list[int],
    facts: dict[str, pd.DataFrame],
    ids: pd.Series,
    held: Held,
    settings: Settings,
) -> list[Assessment]:
    headings = sheet.headings | sheet.ignored
    candidates = form.list_assessments(sheet, {column: headings[column] for column in columns})
    given_maximums = _take_users_word(sheet, candidates)
    _number_twins(candidates)
    match_titles(candidates, held.assessments, has_own_ids=form.has_own_ids)
    for candidate in [candidate for candidate in candidates if candidate.column in sheet.ignored]:
        candidates.remove(candidate)
        if candidate.held and candidate.held.is_from_gradebook and not _is_of_others(candidate.held, ids):
            sheet.reading.superseded.append(candidate.held.assessment_id)
            sheet.reading.notes.append(f"Removing {candidate.title}, which an earlier snapshot brought")

    for candidate in candidates:
        for fact in ("max_score", "weight"):
            for stated in sheet.try_numbers(facts[fact][candidate.column]).dropna():
                setattr(candidate, fact, stated)
        candidate.is_listed |= (facts["due_date"][candidate.column] != "").any()
    marked = [candidate for candidate in candidates if _holds_marks(sheet, candidate, settings)]
    marked = _take_maximum_columns(marked)
    kept = _drop_computed(sheet, _drop_named_totals(sheet, marked))
    if not form.has_own_ids:
        left = [old for old in held.assessments if old.assessment_id not in sheet.reading.superseded]
        match_titles(kept, left, has_own_ids=False)  # a lone mark has only now been given its title
        match_renamed(sheet, kept, left, ids)
    _question_unknown(sheet, kept)

    taken = {old.assessment_id for old in held.assessments}
    for assessment in kept:
        while not assessment.held and assessment.assessment_id in taken:
            assessment.assessment_id += "+"
        assessment.assessment_id = (assessment.held or assessment).assessment_id
        assessment.max_score = given_maximums.get(assessment) or assessment.max_score
        _settle_maximum(sheet, assessment, ids)
        refuse_unknown_marks(sheet, sheet.rows[assessment.column], assessment.marks)
        sheet.question_fractions(
            assessment.marks["score"].rename(assessment.column), assessment.max_score or 0
        )
    return kept


def _settle_maximum(sheet: Sheet, assessment: Assessment, ids: pd.Series) -> None:
    """A bare --out-of is for what is new, or corrects what this very file was given before."""
    old, default = assessment.held, sheet.options.out_of.get("")
    if old and not (default and old.is_from_this_file):
        default = old.max_score
    assessment.max_score = assessment.max_score or default
    if old and assessment.max_score != old.max_score and _is_of_others(old, ids):
        heading = sheet.headings[assessment.column]
        sheet.reading.require(
            f"Other students' marks for {old.title} are out of {old.max_score:g}, not {assessment.max_score:g}. "
            f'Give this section\'s work a title of its own, as in --assessment "{old.title} B={heading}".'
        )


def _is_of_others(old: HeldAssessment, ids: pd.Series) -> bool:
    """Whether all its marks are of another section, which this file does not speak for."""
    return bool(old.scores) and not ids.isin(old.scores.keys()).any()


def _take_users_word(sheet: Sheet, candidates: list[Assessment]) -> dict[Assessment, float]:
    """Applies --assessment, and gives the maximums that --out-of names."""

    def find(name: str) -> list[Assessment]:
        by_heading = [
            one for one in candidates if simplify(sheet.headings.get(one.column, "")) == simplify(name)
        ]
        return by_heading or [one for one in candidates if simplify(one.title) == simplify(name)]

    for heading, title in sheet.options.assessment.items():
        if not find(heading):
            candidates.append(
                Assessment(simplify(heading), heading, sheet.find_named(heading, "--assessment"))
            )
        for candidate in find(heading):
            candidate.is_named = True
            if title:
                candidate.title, candidate.assessment_id = title, simplify(title)
    maximums = {}
    for title, points in sheet.options.out_of.items():
        if title and not find(title):
            raise StudpredError(f"{sheet.name} has no assessment called {title!r}, which --out-of names.")
        for candidate in find(title) if title else ():
            candidate.is_named = True
            maximums[candidate] = points
    return maximums


def _number_twins(candidates: list[Assessment]) -> None:
    """Two activities may have one name. The same work as a percentage is no second activity."""
    seen: Counter[str] = Counter()
    in_points = {one.assessment_id for one in candidates if one.max_score not in (None, 100)}
    for candidate in candidates:
        if candidate.max_score == 100 and candidate.assessment_id in in_points and not candidate.is_listed:
            candidate.is_total, candidate.title = True, f"{candidate.title} %"
            candidate.assessment_id += "%"
            continue
        seen[candidate.assessment_id] += 1
        if (number := seen[candidate.assessment_id]) > 1:
            candidate.assessment_id += f"-{number}"
            candidate.title += f" (no. {number})"


def _holds_marks(sheet: Sheet, assessment: Assessment, settings: Settings) -> bool:
    """Reads them too."""
    cells = sheet.rows[assessment.column]
    is_expected = assessment.is_named or bool(assessment.held)
    if not (is_expected or assessment.is_stated) and PERSONAL.fullmatch(list_words(assessment.title)):
        return False
    is_expected |= assessment.max_score is not None
    assessment.marks = marks = read_assessment_marks(sheet, assessment, settings.grading)
    words, numbers = marks["status"].isna().sum(), marks["score"].count()
    if assessment.is_named:
        return True
    # Canvas gives no points for a survey or a practice quiz.
    if assessment.max_score == 0 or marks["score"].median() > max(LARGEST_MARK, assessment.max_score or 0):
        return False
    if not numbers:
        # A spreadsheet's error or a mistyped mark is to be refused, where the words of a scale are passed over.
        if is_expected and cells[marks["status"].isna()].str.contains(r"^#|^-?inf|\d").any():
            return not assessment.is_total
        is_awaited = assessment.is_listed or bool(WORK.search(list_words(assessment.title)))
        return not words and (is_expected or (is_awaited and (cells != "").any()))
    return is_expected or numbers >= words


def _take_maximum_columns(marked: list[Assessment]) -> list[Assessment]:
    """A column that has one number throughout, under a heading such as Maximum, belongs to the one before it."""
    kept: list[Assessment] = []
    for candidate in marked:
        scores = candidate.marks["score"]
        is_free = not (candidate.is_stated or candidate.is_named or candidate.held)
        if not (is_free and scores.nunique() == 1 and MAXIMUM.search(list_words(candidate.title))):
            kept.append(candidate)
        elif kept and kept[-1].column == candidate.column - 1:
            kept[-1].max_score = kept[-1].max_score or scores.max()
    return kept


def _drop_named_totals(sheet: Sheet, marked: list[Assessment]) -> list[Assessment]:
    """`Mark` beside assessments is their total. Alone, it is the work that the file is named after."""
    kept = [one for one in marked if not one.is_total or one.is_named]
    lone = next((one for one in marked if LONE_MARK.fullmatch(list_words(one.title))), None)
    work = _find_work(kept)
    rivals = [one for one in kept if one is not lone and (one.is_stated or one in work or one.held)]
    if lone and not rivals:
        if not lone.held:
            lone.title = Path(sheet.name.removesuffix(".gz")).stem
            lone.assessment_id = simplify(lone.title)
        lone.is_listed, lone.is_total = True, False
        return [one for one in marked if one in kept or one is lone]
    _ask(sheet, [one for one in marked if one not in kept and one.held], "are held, but look like totals")
    return kept


def _drop_computed(sheet: Sheet, marked: list[Assessment]) -> list[Assessment]:
    scores = pd.DataFrame({one.column: one.marks["score"] for one in marked})
    maximums = pd.Series({one.column: one.max_score for one in marked}, dtype=float)
    suspects = [one for one in marked if not (one.is_named or one.is_activity)]
    work = _find_work(marked)
    bits = totals.rate_columns(scores, maximums, {one.column: 0 if one in work else 3 for one in suspects})
    computed = [one for one in suspects if bits.get(one.column, 0) >= totals.SURE_BITS]
    kept = [one for one in marked if one not in computed]

    def is_doubtful(one: Assessment) -> bool:
        if one in computed:
            # Group work may give two pieces the same marks, and a total may stand before the work that it sums.
            is_copy = any(scores[one.column].equals(scores[other.column]) for other in kept)
            is_after_unknown = marked[0] in kept and marked[0] in suspects and marked[0] not in work
            return bool(one.held) or (one in work and (is_copy or is_after_unknown))
        if one.held:
            return False
        if bits.get(one.column, 0) >= totals.DOUBTFUL_BITS:
            return True
        # Its parts would be the work before it, nearest first; or all the work, if it leads a lecturer's sheet.
        parts = [other.column for other in reversed(kept) if other.column < one.column]
        if not parts and not one.is_listed:
            parts = [other.column for other in work if other is not one]
        return one.weight is None and totals.may_be_total(
            scores[one.column], scores[parts], maximums, is_work=one in work
        )

    doubtful = [one for one in suspects if is_doubtful(one)]
    _ask(sheet, doubtful, "may be computed from other columns")
    return [one for one in marked if one in kept or one in doubtful]


def _find_work(candidates: list[Assessment]) -> list[Assessment]:
    """Those whose title names a piece of work, or is one of a numbered series such as Week 1, Week 2."""
    titles = [list_words(one.title) for one in candidates]
    stems = [re.sub(r"\d+", "0", title) for title in titles]
    work = []
    for one, title, stem in zip(candidates, titles, stems, strict=True):
        is_series = "0" in stem and stems.count(stem) > 1 and not HEADING_DATE.search(one.title)
        # In any language, "Essay handed in" beside "Essay" says something about it.
        additions = [title.removeprefix(other) for other in titles if title.startswith(f"{other} ")]
        is_about = ABOUT_WORK.search(title) or any(
            not re.search(rf"\d|{WORK.pattern}", more) for more in additions
        )
        if (is_series or WORK.search(title)) and not is_about:
            work.append(one)
    return work


def _question_unknown(sheet: Sheet, kept: list[Assessment]) -> None:
    work, unknown = _find_work(kept), []
    for one in kept:
        # A percentage may as well be of attendance.
        is_share = (
            one.max_score == 100
            and not (one.is_listed or one.weight)
            and ABOUT_WORK.search(list_words(one.title))
        )
        if not (one.is_named or one.held or one in work or (one.is_stated and not is_share)):
            unknown.append(one)
    _ask(sheet, unknown, "hold numbers, but nothing shows that they are marks")


def _ask(sheet: Sheet, candidates: list[Assessment], doubt: str) -> None:
    if headings := [sheet.headings[candidate.column] for candidate in candidates]:
        sheet.reading.require(
            f"These columns {doubt}: {'; '.join(headings)}. "
            f'For each, give --assessment "{headings[0]}" to keep it, or --ignore "{headings[0]}".'
        )
