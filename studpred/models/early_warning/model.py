"""The early warning, and the simple baseline that it is measured against."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from studpred.errors import NotEnoughData
from studpred.features.cohort import ENROLMENT_KEY, OFFERING_KEY
from studpred.features.examples import Examples
from studpred.models.early_warning import first_release
from studpred.models.early_warning.blend import blend_in, fit_blend
from studpred.models.early_warning.courses import apply_courses, fit_courses
from studpred.models.early_warning.design import SOURCE_NAMES, Design
from studpred.models.early_warning.inputs import build_inputs, find_prior, find_topic
from studpred.models.early_warning.notes import find_sources, write_notes
from studpred.models.early_warning.reasons import publish_reasons
from studpred.models.early_warning.regression import Regression, fit_regression
from studpred.models.early_warning.starter import read_starter
from studpred.models.early_warning.topics import TOPICS, classmates, list_topics
from studpred.models.early_warning.withdrawals import find_withdrawal_share, fit_withdrawals
from studpred.models.family import Model
from studpred.models.trees import Arrays
from studpred.settings import Settings

# Fewer past students than this, of either outcome, teach nothing about an input, a source or a course.
MIN_STUDENTS = 10
# The shared weights are fitted on a sample of this size. More rows cost time and memory, and add nothing.
MAX_ROWS = 100_000
# A course changes, so a run of it counts half as much as one that began this much later.
HALF_LIFE_DAYS = 270
# No student is certain to pass or to fail, and no list should round to 0% or 100%.
DOUBT = 0.006
NOTHING_KNOWN = "Nothing is known about this student yet: no activity, coursework or earlier record."
PROVISIONAL = "Provisional: learned at other institutions, until a model is trained on this one's results"


@dataclass
class EarlyWarning(Model):
    @property
    def method(self) -> str:  # type: ignore[override]
        if self.is_provisional:
            return "provisional starter model, learned at other institutions"
        return "marks, work, activity, attendance and record"

    @property
    def is_provisional(self) -> bool:
        return self.meta.get("is_provisional", False)

    @classmethod
    def start(cls, settings: Settings) -> Self:
        """The starter model, at the level that the settings give."""
        arrays, meta = read_starter()
        effects = {
            "own_weights": np.zeros((1, len(meta["inputs"])), "float32"),
            "month_effects": np.zeros(12),
            "course_effects": np.array([logit(settings.training.usual_failure_share)]),
        }
        return cls(arrays | effects, meta | {"courses": [], "is_provisional": True})

    @classmethod
    def choose_inputs(cls, rows: pd.DataFrame) -> list[str]:
        """Those that enough students have, and those of the starter, which then serve a source that comes later."""
        inputs = build_inputs(rows, list_topics(rows))
        holders = (inputs != 0).groupby(rows["student_id"]).any().sum()
        return list(dict.fromkeys([*read_starter()[1]["inputs"], *holders.index[holders >= MIN_STUDENTS]]))

    @classmethod
    def find_priors(cls, design: Design, rows: pd.DataFrame) -> tuple[Regression, np.ndarray]:
        """Where each weight starts from, and its variance."""
        topics = list_topics(rows)
        variances, means = np.array([find_prior(name, topics) for name in design.names]).T
        start = Regression.restore(*read_starter(), design)
        is_shipped = np.isin(design.names, read_starter()[1]["inputs"])
        weights = np.where(is_shipped, start.weights, means)
        return replace(start, weights=weights), variances

    @classmethod
    def fit_trees(
        cls, design: Design, is_at_risk: np.ndarray, shares: np.ndarray, seed: int
    ) -> tuple[Arrays, list]:
        return fit_blend(design, is_at_risk, shares, seed)

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        rows, labels = examples.rows, labels.loc[examples.rows.index]
        students = rows[ENROLMENT_KEY].assign(is_at_risk=labels["is_at_risk"]).drop_duplicates()
        if min((students["is_at_risk"] == outcome).sum() for outcome in (0, 1)) < MIN_STUDENTS:
            raise NotEnoughData(
                f"not enough history: it takes {MIN_STUDENTS} students who passed and {MIN_STUDENTS} who did not"
            )
        by_course = students.groupby("course_code")["is_at_risk"].agg(["size", "nunique"])
        courses = list(by_course.index[(by_course["size"] >= MIN_STUDENTS) & (by_course["nunique"] == 2)])
        is_at_risk, shares = labels["is_at_risk"].to_numpy(), share_out_students(rows) * favour_recent(rows)
        seed = settings.training.seed
        random = np.random.default_rng(seed)
        sample = np.sort(random.permutation(len(rows))[:MAX_ROWS])

        design = Design.build(rows, cls.choose_inputs(rows.iloc[sample]))
        # A sampled row stands for those that were left out.
        sample_shares = shares[sample] * len(rows) / len(sample)
        regression = fit_regression(
            design.select(sample), is_at_risk[sample], sample_shares, *cls.find_priors(design, rows), random
        )
        trees, mixes = cls.fit_trees(design, is_at_risk, shares, seed)
        log_odds, parts = regression.apply(design)
        blend_in(trees, mixes, design, log_odds)
        arrays = asdict(regression) | trees | fit_courses(design, log_odds, is_at_risk, shares, courses)
        at_risk = np.flatnonzero(is_at_risk)
        has_withdrawn = (labels["outcome"] == "withdrawn").to_numpy(int)[at_risk]
        arrays |= fit_withdrawals(
            design.select(at_risk), parts[at_risk], has_withdrawn, shares[at_risk], courses
        )
        names = {"inputs": design.names, "topics": design.topics, "sources": SOURCE_NAMES, "courses": courses}
        usual_sources = np.compress((~design.is_absent).any(axis=0), SOURCE_NAMES).tolist()
        return cls(arrays, names | {"mixes": mixes, "usual_sources": usual_sources})

    def explain(self, rows: pd.DataFrame, *, by_topic: bool = True) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The outputs, and by how much the log-odds would fall if each topic had nothing to remark on."""
        if "combinations" in self.meta:
            regressions = first_release.split_model(self.arrays, self.meta, find_sources(rows))
            pieces = [
                replace(self, arrays=arrays, meta=meta).explain(rows[own])
                for own, arrays, meta in regressions
            ]
            outputs, contributions = (
                pd.concat(frames).loc[rows.index] for frames in zip(*pieces, strict=True)
            )
            return outputs, contributions
        design, courses = Design.build(rows, self.meta["inputs"]), self.meta["courses"]
        log_odds, parts = Regression.restore(self.arrays, self.meta, design).apply(design)
        withdrawal_share = find_withdrawal_share(self.arrays, design, parts, courses)
        blend_in(self.arrays, self.meta.get("mixes", []), design, log_odds, parts if by_topic else None)
        effects, own_parts = apply_courses(self.arrays, design, courses)
        log_odds = first_release.apply_signals(self.arrays, self.meta, rows, log_odds + effects)
        risk = DOUBT + (1 - 2 * DOUBT) * expit(log_odds)
        outputs = pd.DataFrame(
            {"risk": risk, "withdrawal_risk": risk * withdrawal_share}, rows.index, dtype=float
        )
        return outputs, pd.DataFrame(parts + own_parts, rows.index, design.topics)

    def predict(self, examples: Examples) -> pd.DataFrame:
        return self.explain(examples.rows, by_topic=False)[0]

    def report(self, examples: Examples) -> pd.DataFrame:
        rows = examples.rows
        outputs, contributions = self.explain(rows)
        read_topics = {find_topic(name) for name in self.meta["inputs"]}
        readable = {topic.needs.name for topic in TOPICS if topic.needs and topic.name in read_topics}
        used = find_sources(rows) & np.isin(SOURCE_NAMES, list(readable))
        is_scored = (contributions.drop(columns=classmates.TOPIC.name) != 0).any(axis="columns")
        is_scored |= used.any(axis="columns") | (rows["earlier_courses"] > 0)
        # Every campus is told when it goes without these. The rest are missed only where they are usual.
        expected = {"activity", "work", "marks", *readable.intersection(self.meta.get("usual_sources", []))}
        return rows[ENROLMENT_KEY].assign(
            **outputs.where(is_scored),
            **publish_reasons(rows, contributions, list_topics(rows)),
            basis=self.describe_basis(rows).where(is_scored),
            note=write_notes(rows, used, expected),
            not_scored_reason=is_scored.map({False: NOTHING_KNOWN}),
            is_provisional=self.is_provisional,
        )

    def describe_basis(self, rows: pd.DataFrame) -> pd.Series:
        new_course = PROVISIONAL if self.is_provisional else "Related courses: not enough history in this one"
        return (
            rows["course_code"]
            .isin(self.meta["courses"])
            .map({True: "This course's history", False: new_course})
        )


@dataclass
class SimpleWarning(EarlyWarning):
    """What a tutor would look at first, weighed by the same regression, from this campus's history alone."""

    method = "baseline: missed work, marks, recent activity and record"

    @classmethod
    def choose_inputs(cls, rows: pd.DataFrame) -> list[str]:
        this_term = ["missed/share", "marks/standing", "activity/month_events_standing"]
        return [*this_term, "record/attempts", "record/failed_share", "record/score"]

    @classmethod
    def find_priors(cls, design: Design, rows: pd.DataFrame) -> tuple[Regression, np.ndarray]:
        return Regression.from_weights(np.zeros(len(design.names)), design), np.ones(len(design.names))

    @classmethod
    def fit_trees(cls, *_: Any) -> tuple[Arrays, list]:
        return {}, []

    def describe_basis(self, rows: pd.DataFrame) -> pd.Series:
        return pd.Series("A baseline: missed work, marks, recent activity and earlier results", rows.index)


def favour_recent(rows: pd.DataFrame) -> np.ndarray:
    """Weights whose mean is 1."""
    starts = rows["as_of"] - pd.to_timedelta(rows["day"], "D")
    age_days = (starts.groupby(rows["course_code"]).transform("max") - starts).dt.days.to_numpy("float32")
    weights = 0.5 ** (age_days / HALF_LIFE_DAYS)
    return weights / weights.mean()


def share_out_students(rows: pd.DataFrame) -> np.ndarray:
    """A student seen on ten nights is still one outcome.

    The nights are the class's: counting a student's own would give more weight to those who went on to withdraw,
    and so overstate every risk.
    """
    return 1 / rows.groupby(OFFERING_KEY)["day"].transform("nunique").to_numpy("float32")
