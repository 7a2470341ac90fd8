"""The early warning, and the simple baseline that it must beat."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import ENROLMENT_KEY
from studpred.features.examples import Examples
from studpred.models.early_warning import level
from studpred.models.early_warning.combinations import COMBINATIONS, list_inputs
from studpred.models.early_warning.inputs import build_inputs, find_prior
from studpred.models.early_warning.notes import find_sources, write_notes
from studpred.models.early_warning.reasons import publish_reasons
from studpred.models.early_warning.regression import apply_regression, fit_regression
from studpred.models.early_warning.topics import TOPICS, list_topics
from studpred.models.family import Model
from studpred.settings import Settings

# Fewer past students than this, of either outcome, teach nothing about an input, a source or a course.
MIN_STUDENTS = 10
NOTHING_KNOWN = "Nothing is known about this student yet: no activity, coursework or earlier record."


@dataclass
class EarlyWarning(Model):
    method: ClassVar[str] = "standing in the class, work and record"

    @classmethod
    def choose_inputs(cls, inputs: pd.DataFrame) -> dict[str, float]:
        """Their names, and the prior variance of each one's weight."""
        return {
            name: find_prior(name, TOPICS).variance
            for name in inputs
            if np.count_nonzero(inputs[name]) >= MIN_STUDENTS
        }

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        rows, is_at_risk = examples.rows, labels["is_at_risk"].reindex(examples.rows.index)
        students = rows[ENROLMENT_KEY].assign(is_at_risk=is_at_risk)
        if not has_both_outcomes(students):
            raise NotEnoughData(
                f"not enough history: it takes {MIN_STUDENTS} students who passed and {MIN_STUDENTS} who did not"
            )
        by_course = students.drop_duplicates().groupby("course_code")["is_at_risk"].agg(["size", "nunique"])
        courses = list(by_course.index[(by_course["size"] >= MIN_STUDENTS) & (by_course["nunique"] == 2)])
        inputs, present = build_inputs(rows, TOPICS), find_sources(rows)
        variances = cls.choose_inputs(inputs)
        names = list(variances)
        arrays: dict[str, np.ndarray] = {}
        combinations: list[list[str]] = []
        for sources in COMBINATIONS:
            # Each learns from every row that has its sources, as though the others were absent.
            index = rows.index[present[sources].all(axis="columns")]
            if has_both_outcomes(students.loc[index]):
                used = list_inputs(names, sources)
                fitted = fit_regression(
                    rows[[*ENROLMENT_KEY, *level.COLUMNS]].loc[index],
                    inputs[used].loc[index].to_numpy("float32"),
                    np.array([variances[name] for name in used]),
                    is_at_risk[index].to_numpy(),
                    courses,
                    settings.training.seed,
                )
                arrays |= {f"{len(combinations)}.{name}": array for name, array in fitted.items()}
                combinations.append(sources)
        return cls(arrays, {"inputs": names, "courses": courses, "combinations": combinations})

    def choose_combinations(self, rows: pd.DataFrame) -> np.ndarray:
        """For each row, the richest regression whose sources its class has. The last needs none."""
        present = find_sources(rows)
        fits = [present[sources].all(axis="columns") for sources in self.meta["combinations"]]
        return np.argmax(fits, axis=0)

    def explain(self, rows: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
        """The risk, and what each topic adds to its log-odds."""
        inputs = build_inputs(rows, TOPICS, self.meta["inputs"])
        topics = np.array([topic.name for topic in TOPICS])
        chosen = self.choose_combinations(rows)
        risk, contributions = np.zeros(len(rows)), np.zeros((len(rows), len(topics)))
        for number in np.unique(chosen):
            is_chosen = chosen == number
            names = list_inputs(self.meta["inputs"], self.meta["combinations"][number])
            arrays = {
                key.partition(".")[2]: array
                for key, array in self.arrays.items()
                if key.startswith(f"{number}.")
            }
            membership = np.array([name.partition("/")[0] for name in names], str)[:, None] == topics
            risk[is_chosen], parts = apply_regression(
                arrays,
                rows.filter(["course_code", *level.COLUMNS])[is_chosen],
                inputs.loc[is_chosen, names].to_numpy("float32"),
                self.meta["courses"],
            )
            contributions[is_chosen] = parts @ membership
        return pd.Series(risk, rows.index), pd.DataFrame(contributions, rows.index, topics)

    def predict(self, examples: Examples) -> pd.DataFrame:
        return self.explain(examples.rows)[0].to_frame("risk")

    def report(self, examples: Examples) -> pd.DataFrame:
        rows = examples.rows
        risk, contributions = self.explain(rows)
        sources = pd.DataFrame([dict.fromkeys(names, True) for names in self.meta["combinations"]])
        used = (
            sources.reindex(columns=find_sources(rows).columns).notna().iloc[self.choose_combinations(rows)]
        )
        is_scored = (contributions != 0).any(axis="columns") | used.any(axis="columns").to_numpy()
        is_scored |= rows["earlier_courses"] > 0
        return rows[ENROLMENT_KEY].assign(
            risk=risk.where(is_scored),
            **publish_reasons(rows, contributions, list_topics(rows)),
            basis=self.describe_basis(rows).where(is_scored),
            note=write_notes(rows, used.set_axis(rows.index), ["activity", "work", "marks"]),
            not_scored_reason=is_scored.map({False: NOTHING_KNOWN}),
        )

    def describe_basis(self, rows: pd.DataFrame) -> pd.Series:
        return (
            rows["course_code"]
            .isin(self.meta["courses"])
            .map({True: "This course's history", False: "Related courses: not enough history in this one"})
        )


@dataclass
class SimpleWarning(EarlyWarning):
    """What a tutor would look at first, weighed by the same regression."""

    method: ClassVar[str] = "baseline: missed work, marks, recent activity and record"

    @classmethod
    def choose_inputs(cls, inputs: pd.DataFrame) -> dict[str, float]:
        this_term = ("missed/share", "marks/standing", "activity/month_events_standing")
        return dict.fromkeys((*this_term, "record/attempts", "record/failed_share", "record/score"), 1.0)

    def describe_basis(self, rows: pd.DataFrame) -> pd.Series:
        return pd.Series("A baseline: missed work, marks, recent activity and earlier results", rows.index)


def has_both_outcomes(students: pd.DataFrame) -> bool:
    counts = students.drop_duplicates()["is_at_risk"].value_counts()
    return len(counts) == 2 and counts.min() >= MIN_STUDENTS
