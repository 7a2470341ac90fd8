"""Matches a gradebook's columns to the assessments that are held, also where one has been renamed."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import pandas as pd

from studpred.sources.files.gradebook_formats import Assessment
from studpred.sources.files.grid import simplify
from studpred.sources.files.options import HeldAssessment
from studpred.sources.files.sheet import Sheet


def match_titles(given: list[Assessment], held: Sequence[HeldAssessment], *, has_own_ids: bool) -> None:
    """An id that was made from a title outlives it, so a title that is held now comes first."""
    for by_id, by_title in ((True, not has_own_ids), (False, True), (True, False)):
        for new in (new for new in given if not new.held):
            matches = [
                old
                for old in held
                if (not by_id or old.assessment_id == new.assessment_id)
                and (not by_title or simplify(old.title) == simplify(new.title))
                and all(other.held is not old for other in given)
            ]
            if len(matches) == 1:
                new.held = matches[0]


def match_renamed(
    sheet: Sheet, given: list[Assessment], held: Sequence[HeldAssessment], ids: pd.Series
) -> None:
    """Two clues that a new column is an assessment which the file no longer has settle it. One raises a question."""
    gone = [old for old in held if old.is_from_gradebook and all(new.held is not old for new in given)]
    # Where each piece of work has a file of its own, a column's place says nothing.
    is_whole = any(new.held for new in given)
    named = set(map(simplify, sheet.options.assessment))
    pairs = [
        (_count_clues(new, old, ids) + (is_whole and old.position == position), new, old)
        for position, new in enumerate(given, 1)
        if not new.held and named.isdisjoint(map(simplify, (new.title, sheet.headings[new.column])))
        for old in gone
    ]
    for clues, new, old in sorted(pairs, key=lambda pair: -pair[0]):
        if clues < 1 or new.held or old not in gone:
            continue
        new.held = old
        gone.remove(old)
        heading = sheet.headings[new.column]
        if clues > 1:
            sheet.reading.notes.append(f"{new.title} was called {old.title} before")
        else:
            sheet.reading.require(
                f"Is {heading!r} the assessment that is held as {old.title!r}? "
                f'Give --assessment "{old.title}={heading}" if so, or else --assessment "{heading}".'
            )


def _count_clues(new: Assessment, old: HeldAssessment, ids: pd.Series) -> int:
    both = pd.DataFrame({"new": new.marks["score"], "old": ids.map(old.scores).astype(float)}).dropna()
    is_same = (both["new"] - both["old"]).abs() < 0.01
    clues = 0
    if is_same.mean() >= 0.8:
        clues += 2 if both["new"].nunique() > 2 else 1
    elif is_same.mean() < 0.5:
        clues -= 2
    titles = sorted((simplify(new.title), simplify(old.title)), key=len)
    numbers = [re.findall(r"\d+", title) for title in titles]
    # Quiz 2 is like Quiz 1 only in its spelling.
    if all(numbers) and numbers[0] != numbers[1]:
        return clues - 1
    is_alike = titles[0] in titles[1] or SequenceMatcher(None, titles[0], titles[1]).ratio() >= 0.8
    return clues + is_alike - (new.max_score not in (None, old.max_score))
