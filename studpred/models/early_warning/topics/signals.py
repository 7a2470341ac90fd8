"""The institution's own dated facts. Each is a topic of its own, so that one never speaks for another."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

import pandas as pd

from studpred.features.standing import compute_standing
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Topic, Wording

PREFIX = "signal:"


def load(classes: Classes) -> pd.DataFrame:
    """For each signal in the settings: `signal:NAME/value`, `/standing`, `/has_ended` and `/wording`."""
    if not classes.settings.signals:
        return pd.DataFrame()
    found = classes.read("topics/students:signals", names=list(classes.settings.signals))
    students = classes.term_students
    everyone = pd.MultiIndex.from_frame(students[["student_id", "as_of"]])
    facts: dict[str, pd.Series] = {}
    for name, signal in classes.settings.signals.items():
        own = found[found["name"] == name]
        newest = own[~own["has_ended"]].groupby(["student_id", "as_of"])["value"].last()
        value = newest.reindex(everyone).set_axis(students.index)
        had_one = everyone.isin(pd.MultiIndex.from_frame(own.loc[own["value"] != 0, ["student_id", "as_of"]]))
        # A flag and an amount are read alike: as a standing among the term's students, with the usual one at 0.
        standing = compute_standing(value.fillna(0), students["night_id"])
        is_set = value.fillna(0) != 0
        topic = PREFIX + quote(name, safe="")
        facts |= {
            f"{topic}/value": value,
            f"{topic}/standing": standing - standing.groupby(students["night_id"]).transform("median"),
            f"{topic}/has_ended": (had_one & ~is_set).astype(float),
            f"{topic}/wording": write_wordings(value[is_set], signal.wording).reindex(students.index),
        }
    return classes.spread(students.assign(**facts))


def write_wordings(values: pd.Series, wording: str | None) -> pd.Series:
    texts = (
        {value: wording.replace("{value}", f"{value:,.10g}") for value in values.unique()} if wording else {}
    )
    return values.map(texts).astype("str")


def split(rows: pd.DataFrame) -> Iterator[Topic]:
    for column in rows:
        if column.startswith(PREFIX) and column.endswith("/value"):
            yield describe_signal(column.removesuffix("/value"))


def describe_signal(name: str) -> Topic:
    def build_inputs(rows: pd.DataFrame) -> Inputs:
        return {"standing": rows[f"{name}/standing"] / 2, "has_ended": rows[f"{name}/has_ended"]}

    def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
        yield rows[f"{name}/wording"].notna(), rows[f"{name}/wording"]

    return replace(TOPIC, name=name, build_inputs=build_inputs, wordings=list_wordings, split=None)


TOPIC = Topic(name="signals", load=load, build_inputs=lambda _: {}, prior={"": Prior(0.4)}, split=split)
