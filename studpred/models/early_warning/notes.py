"""Says what each score had to do without."""

from collections.abc import Collection

import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.models.early_warning.topic import count
from studpred.models.early_warning.topics import SOURCES


def find_sources(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each row's class has each source."""
    return pd.DataFrame({source.name: source.is_present(rows) for source in SOURCES})


def write_notes(rows: pd.DataFrame, used: pd.DataFrame, expected: Collection[str]) -> pd.Series:
    """`used` is like `find_sources`, for what the model made use of. Only an `expected` source is missed."""
    present = find_sources(rows)
    facts = pd.concat(
        [
            present,
            (present & ~used).add_prefix("unlearned_"),
            rows[[source.lag[0] for source in SOURCES if source.lag]].fillna(0),
            (rows["class_size"] < FEWEST_PEOPLE).rename("is_tiny"),
        ],
        axis="columns",
    )
    kinds = facts.groupby(list(facts), sort=False).ngroup()
    return kinds.map(
        {kinds[index]: write_note(fact, expected) for index, fact in facts.drop_duplicates().iterrows()}
    )


def write_note(fact: pd.Series, expected: Collection[str]) -> str | None:
    sentences = []
    for source in SOURCES:
        is_explained = source.part_of and not fact[source.part_of.name]
        if not fact[source.name] and source.name in expected and not is_explained:
            sentences.append(f"Scored without {source.words}: {source.absence}.")
        if source.lag and fact[source.lag[0]]:
            sentences.append(f"{source.lag[1]} is {count(fact[source.lag[0]], 'day')} out of date.")
    if fact["is_tiny"]:
        sentences.append("The class is too small for a student's standing in it to say much.")
    if unlearned := [source.words for source in SOURCES if fact[f"unlearned_{source.name}"]]:
        sentences.append(f"Scored without {' or '.join(unlearned)}, which the model in use does not read.")
    return " ".join(sentences) or None
