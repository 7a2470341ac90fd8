"""The retention model, and the simple baseline that it must beat.

    record   = (1 − w) · regression(records) + w · trees(records)       w grows with the number of past leavers
    log-odds = record + regression(this term's courses)

Records go back many years and the rest seldom does, so the second part is learned apart, from the nights that have it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.errors import NotEnoughData
from studpred.features.examples import Examples
from studpred.models.early_warning.inputs import build_inputs, find_prior
from studpred.models.early_warning.reasons import publish_reasons
from studpred.models.early_warning.topic import Prior, Topic
from studpred.models.family import Model
from studpred.models.logistic import fit_logistic
from studpred.models.retention import courses
from studpred.models.retention.examples import STUDENT_KEY
from studpred.models.retention.topics import list_topics, list_tree_facts
from studpred.models.trees import apply_trees, explain_trees, fit_trees
from studpred.settings import Settings

# Of those who left, and of those who stayed.
FEWEST_STUDENTS = 10
# The trees have half the say with this many past leavers, and are not grown for much fewer.
HALF_SAY_LEAVERS, TREE_LEAVERS = 300, 100
LEVEL_PRIOR, NIGHT_PRIOR = Prior(10), Prior(0.2)
# Nobody is certain to stay or to leave, and no list should round to 0% or 100%.
DOUBT = 0.005
FINALIST = "Not scored: in the final year, and the records name no graduates. Give students a left_reason."
NO_GRADUATES = "The records name no graduates, so finishing a degree may count as not coming back."


@dataclass
class Retention(Model):
    method: ClassVar[str] = "results, load and registration, and this term's courses"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        rows, has_left = examples.rows, labels["is_at_risk"].reindex(examples.rows.index).to_numpy()
        model = cls({}, {"tree_say": 0.0})
        share, leaver_count = weigh_rows(rows, has_left)
        model.fit_part("record", rows, has_left, share, list_topics(rows))
        if leaver_count >= TREE_LEAVERS:
            model.fit_trees(rows, has_left, leaver_count, settings.training.seed)
        model.fit_courses(rows, has_left, share)
        return model

    def fit_courses(
        self, rows: pd.DataFrame, has_left: np.ndarray, share: float, names: list[str] | None = None
    ) -> None:
        is_read = rows["unseen_days"].notna().to_numpy()
        offset = self.compute_log_odds(rows[is_read])
        self.fit_part("courses", rows[is_read], has_left[is_read], share, courses.TOPICS, offset, names)

    def fit_part(
        self,
        part: str,
        rows: pd.DataFrame,
        has_left: np.ndarray,
        share: float,
        topics: Sequence[Topic],
        offset: np.ndarray | None = None,
        names: list[str] | None = None,
    ) -> None:
        """A logistic regression, which adds to `offset` if there is one. With no rows, it is its prior."""
        inputs = build_inputs(rows, topics, names)
        level = build_level(rows)
        priors = [find_prior(name, topics) for name in inputs]
        priors += [LEVEL_PRIOR if offset is None else NIGHT_PRIOR] + [NIGHT_PRIOR] * (level.shape[1] - 1)
        variances, means = np.array(priors).T
        design, shares = np.column_stack([inputs, level]), np.full(len(rows), share)
        weights = fit_logistic(design, has_left, shares, means, variances, 0 if offset is None else offset)
        self.meta[part] = list(inputs)
        self.arrays[part], self.arrays[f"{part}_level"] = np.split(weights, [len(inputs.columns)])

    def fit_trees(self, rows: pd.DataFrame, has_left: np.ndarray, leaver_count: int, seed: int) -> None:
        self.meta["tree_facts"] = list_tree_facts(rows)
        self.meta["tree_say"] = leaver_count / (leaver_count + HALF_SAY_LEAVERS)
        facts = self.read_tree_facts(rows)
        trees = fit_trees(
            facts,
            has_left,
            None,
            seed,
            depth=5 if leaver_count >= 1000 else 3,
            rounds=int(np.clip(leaver_count / 5, 60, 400)),
            learning_rate=0.05,
            min_samples_leaf=60,
            l2_regularization=20,
            max_features=0.3,
        )
        self.arrays |= {f"trees.{name}": array for name, array in trees.items()}
        self.arrays["usual_facts"] = pd.DataFrame(facts).median().to_numpy()

    def read_tree_facts(self, rows: pd.DataFrame) -> np.ndarray:
        facts = rows.reindex(columns=list(self.meta["tree_facts"]))
        # A signal that is not set is 0.
        return facts.fillna(dict.fromkeys(facts.filter(like="/"), 0)).to_numpy("float32")

    @property
    def trees(self) -> dict[str, np.ndarray]:
        return {name.removeprefix("trees."): array for name, array in self.arrays.items() if "trees." in name}

    def weigh_inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What each input of the regressions adds to the log-odds."""
        record = build_inputs(rows, list_topics(rows), self.meta["record"])
        parts = [record * self.arrays["record"] * (1 - self.meta["tree_say"])]
        if "courses" in self.meta:
            parts.append(build_inputs(rows, courses.TOPICS, self.meta["courses"]) * self.arrays["courses"])
        return pd.concat(parts, axis="columns")

    def compute_log_odds(self, rows: pd.DataFrame) -> np.ndarray:
        level, say = build_level(rows), self.meta["tree_say"]
        log_odds = (
            self.weigh_inputs(rows).to_numpy().sum(axis=1) + (1 - say) * level @ self.arrays["record_level"]
        )
        if say:
            log_odds += say * apply_trees(self.trees, self.read_tree_facts(rows))
        if "courses" in self.meta:
            log_odds += rows["unseen_days"].notna().to_numpy() * (level @ self.arrays["courses_level"])
        return log_odds

    def explain(self, rows: pd.DataFrame) -> pd.DataFrame:
        """How far the log-odds would fall if a topic's facts were a usual student's."""
        contributions = courses.sum_by_topic(self.weigh_inputs(rows))
        if not self.meta["tree_say"]:
            return contributions
        facts, topics = self.read_tree_facts(rows), pd.Series(self.meta["tree_facts"].values())
        groups = topics.groupby(topics).indices
        groups.pop("")
        usual = np.where(np.isnan(facts), np.nan, self.arrays["usual_facts"])
        falls = pd.DataFrame(
            explain_trees(self.trees, facts, usual, list(groups.values())), rows.index, list(groups)
        )
        return contributions.add(self.meta["tree_say"] * falls, fill_value=0)

    def predict(self, examples: Examples) -> pd.DataFrame:
        rows = examples.rows
        risk = pd.Series(DOUBT + (1 - 2 * DOUBT) * expit(self.compute_log_odds(rows)), rows.index)
        return pd.DataFrame({"risk": risk.mask(rows["may_finish_unseen"]), "is_overdue": rows["is_overdue"]})

    def report(self, examples: Examples) -> pd.DataFrame:
        rows, is_unscored = examples.rows, examples.rows["may_finish_unseen"]
        contributions = self.explain(rows).mask(is_unscored, 0, axis="index")
        reasons = publish_reasons(rows, contributions, [*list_topics(rows), *courses.TOPICS])
        note = pd.Series(NO_GRADUATES, rows.index).mask(rows["has_graduates"]).mask(is_unscored, FINALIST)
        return super().report(examples).assign(reasons=reasons["own_reasons"], note=note)


@dataclass
class SimpleRetention(Retention):
    """What a registry would look at first."""

    method: ClassVar[str] = "baseline: the share of courses passed, and enrolling again"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        rows, has_left = examples.rows, labels["is_at_risk"].reindex(examples.rows.index).to_numpy()
        names = [
            "results/unpassed",
            "results/all_unpassed",
            "record/unpassed",
            "record/unpassed_before_results",
        ]
        names += ["registration/is_registered", "registration/passed_by", "registration/is_overdue"]
        model = cls({}, {"tree_say": 0.0})
        share, _ = weigh_rows(rows, has_left)
        model.fit_part("record", rows, has_left, share, list_topics(rows), names=names)
        # Without this, it could give a low risk to a student who is in the queue of those gone already.
        model.fit_courses(rows, has_left, share, names=["unseen/days"])
        return model


def weigh_rows(rows: pd.DataFrame, has_left: np.ndarray) -> tuple[float, int]:
    """The share of an outcome that each row is, since a student is seen on several nights; and how many left."""
    students = rows[STUDENT_KEY].assign(has_left=has_left).drop_duplicates()
    leaver_count = int(students["has_left"].sum())
    if min(leaver_count, len(students) - leaver_count) < FEWEST_STUDENTS:
        raise NotEnoughData(
            f"not enough history: it takes {FEWEST_STUDENTS} students who came back and {FEWEST_STUDENTS} who did not"
        )
    return len(students) / len(rows), leaver_count


def build_level(rows: pd.DataFrame) -> np.ndarray:
    """What the level of risk depends on: those who leave early in a term are gone from its later nights."""
    progress = (rows["day"] / rows["length_days"].clip(lower=1)).clip(0, 1)
    return np.column_stack([np.ones(len(rows)), progress - 0.5, rows["decided_share"].fillna(0)])
