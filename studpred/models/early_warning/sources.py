"""Which sources a class has on a night. There is a regression for each combination, so none is imputed."""

from itertools import product

import pandas as pd

from studpred.models.early_warning.reasons import count

# The inputs, by the start of their names, that each source provides.
SOURCE_INPUTS = {
    "activity": ("activity/", "elsewhere/activity"),
    "work": ("missed/", "lateness/", "elsewhere/missed"),
    "marks": ("marks/", "elsewhere/marks"),
}
SOURCE_WORDS = {"activity": "online activity", "work": "work handed in", "marks": "marks"}
LEAST_CLASS = 5
# Richest first. Marked work counts as handed in, so there are no marks without work.
COMBINATIONS = [
    [*gradebook, *online]
    for gradebook, online in product([["work", "marks"], ["work"], []], [["activity"], []])
]


def find_sources(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each row's class has each source."""
    has_work = rows["work_behind"].notna()
    return pd.DataFrame(
        {"activity": rows["events"].notna(), "work": has_work, "marks": has_work & rows["has_marks"]}
    )


def list_inputs(names: list[str], sources: list[str]) -> list[str]:
    absent = tuple(
        start for source in SOURCE_INPUTS if source not in sources for start in SOURCE_INPUTS[source]
    )
    return [name for name in names if not name.startswith(absent)]


def write_notes(rows: pd.DataFrame, used: pd.DataFrame) -> pd.Series:
    """What each score had to do without, or None. `used` is like `find_sources`, for the regression chosen."""
    present = find_sources(rows)
    facts = pd.concat(
        [
            present,
            (present & ~used).add_prefix("unlearned_"),
            rows[["activity_lag_days", "gradebook_lag_days"]],
            (rows.groupby("class_id")["day"].transform("size") < LEAST_CLASS).rename("is_tiny"),
        ],
        axis="columns",
    ).fillna(0)
    kinds = facts.groupby(list(facts), sort=False).ngroup()
    notes = {kinds[index]: write_note(fact) for index, fact in facts.drop_duplicates().iterrows()}
    return kinds.map(notes)


def write_note(fact: pd.Series) -> str | None:
    sentences = []
    if not fact["activity"]:
        sentences.append("Scored without online activity: none is known for this class lately.")
    elif fact["activity_lag_days"]:
        sentences.append(f"Online activity is {count(fact['activity_lag_days'], 'day')} out of date.")
    if not fact["work"]:
        sentences.append("Scored without coursework: none is recorded for this class yet.")
    elif not fact["marks"]:
        sentences.append("Scored without marks: few or none are recorded for this class yet.")
    if fact["gradebook_lag_days"]:
        sentences.append(f"The gradebook is {count(fact['gradebook_lag_days'], 'day')} out of date.")
    if fact["is_tiny"]:
        sentences.append("The class is too small for a student's standing in it to say much.")
    if unlearned := [words for source, words in SOURCE_WORDS.items() if fact[f"unlearned_{source}"]]:
        sentences.append(
            f"Scored without {' or '.join(unlearned)}: earlier terms hold too little to learn from."
        )
    return " ".join(sentences) or None
