"""The production transfer network, and the simple rule that it must beat."""

from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from studpred.errors import NotEnoughData
from studpred.features.coursework import SUMMARY
from studpred.features.examples import Examples
from studpred.features.transfer import ACTIVITY, MIX, STANDING
from studpred.models.family import Model
from studpred.models.transfer.network import Weights, append_ones, compute_logits, take
from studpred.settings import Settings

# Fewer students than this, or fewer of either outcome, are too few to learn from.
MIN_STUDENTS, MIN_OF_EACH_OUTCOME = 30, 3
# The most used activity types get an input each. All types count towards the totals.
MAX_TYPES = 16
BASELINE_INPUTS = ["views_standing", "recent_views_standing", "mark_lead", "missed_share"]
ALL_COURSES, SIMILAR_COURSES = (
    "Learned from all finished courses",
    "Learned from courses with similar activity",
)
TUNED, THIN, NEW = (
    ", then tuned on this course's earlier offerings",
    "; not enough history to tune on this course",
    "; this course has no history",
)
LEVELLED = ", so it is averaged with a simple rule, which also sets the class's level"
LEVELLING_STEPS = 6


def has_enough(students: np.ndarray, targets: np.ndarray) -> bool:
    outcomes = (len(np.unique(students[targets == outcome])) for outcome in (0, 1))
    return len(np.unique(students)) >= MIN_STUDENTS and min(outcomes) >= MIN_OF_EACH_OUTCOME


def read_targets(rows: pd.DataFrame, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row's student, and whether they failed or withdrew."""
    students, targets = pd.factorize(rows["student_id"])[0], labels["is_at_risk"].to_numpy(np.float32)
    if not has_enough(students, targets):
        raise NotEnoughData(
            f"not enough history: it takes {MIN_STUDENTS} past students, of whom {MIN_OF_EACH_OUTCOME} passed "
            f"and {MIN_OF_EACH_OUTCOME} did not"
        )
    return students, targets


class TransferModel(Model):
    method = "transfer network"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        from studpred.models.transfer import routes  # it loads torch, which scoring can do without

        rows, random = examples.rows, np.random.default_rng(settings.training.seed)
        students, targets = read_targets(rows, labels)
        students = random.permutation(students.max() + 1)[students]
        mixes = rows.loc[:, rows.columns.str.startswith(MIX)].groupby(rows["course_code"]).mean()
        usage = mixes.mean().nlargest(MAX_TYPES)
        types = sorted(name.removeprefix(MIX) for name in usage.index[usage > 0])
        model = cls({}, {"inputs": ["progress", *SUMMARY, *ACTIVITY, *(STANDING + name for name in types)]})
        values = rows[model.meta["inputs"]].to_numpy(np.float32)
        # An input that never varied keeps its random starting weights, so it must stay at zero when scoring too.
        spread = np.where(np.ptp(values, axis=0) > 0, values.std(0).clip(min=0.1), np.inf)
        model.arrays |= {"centre": values.mean(0), "spread": spread}
        model.arrays |= TransferBaseline.fit(examples, labels, settings).arrays
        inputs = model.scale(rows)

        by_course = rows.groupby("course_code").indices
        courses = [by_course[code] for code in mixes.index]
        # Source 0 is the whole campus. The rest are groups of courses that use the same kinds of activity.
        groups = routes.group_courses(np.sqrt(mixes.reindex(columns=usage.index).to_numpy(float)), random)
        row_groups = groups[mixes.index.get_indexer(rows["course_code"])]
        sources = [np.arange(len(rows))]
        if groups.any():
            sources += [np.flatnonzero(row_groups == group) for group in range(groups.max() + 1)]
        pretrained = routes.pretrain(inputs, targets, students, sources, random)

        weights = take(pretrained, np.s_[:1])
        model.meta["courses"] = {code: [0, ALL_COURSES + THIN] for code in mixes.index}
        tunable = [number for number, own in enumerate(courses) if has_enough(students[own], targets[own])]
        if tunable:
            candidates = np.array([[0, groups[number] + 1][: len(sources)] for number in tunable])
            own_rows = [courses[number] for number in tunable]
            tuned, picks = routes.tune(pretrained, inputs, targets, students, own_rows, candidates, random)
            weights = [np.concatenate(layers) for layers in zip(weights, tuned, strict=True)]
            for network, (code, pick) in enumerate(zip(mixes.index[tunable], picks, strict=True), start=1):
                model.meta["courses"][code] = [network, (SIMILAR_COURSES if pick else ALL_COURSES) + TUNED]
        model.arrays |= {f"layer_{number}": layer for number, layer in enumerate(weights)}
        return model

    @property
    def weights(self) -> Weights:
        """Networks × folds. Network 0 is pre-trained on every course and not tuned."""
        return [self.arrays[name] for name in sorted(self.arrays) if name.startswith("layer_")]

    def scale(self, rows: pd.DataFrame) -> np.ndarray:
        """An activity type that nobody has used leaves everyone at the class's middle."""
        values = rows.reindex(columns=self.meta["inputs"], fill_value=0).to_numpy(np.float32)
        return append_ones(((values - self.arrays["centre"]) / self.arrays["spread"]).clip(-5, 5))

    def predict(self, examples: Examples) -> pd.DataFrame:
        classes = examples.details["classes"]
        rows = classes[classes["night_id"].isin(examples.rows["night_id"].unique())]
        inputs, weights = self.scale(rows), self.weights
        risks, routes, networks = np.empty(len(rows)), np.empty(len(rows), object), np.empty(len(rows), int)
        for code, positions in rows.groupby("course_code").indices.items():
            network, routes[positions] = self.meta["courses"].get(code, (0, ALL_COURSES + NEW))
            risks[positions] = expit(compute_logits(take(weights, network), inputs[positions])).mean(0)
            networks[positions] = network

        # Untuned, the network ranks a class well, but reads how many will fail from traits that belong to the
        # courses it knows. A model stored by the first release holds no rule to correct that with.
        is_untuned = networks == 0
        if is_untuned.any() and "coefficients" in self.arrays:
            simple = apply_rule(rows[is_untuned], self.arrays["coefficients"])
            levelled = match_level(risks[is_untuned], simple, pd.factorize(rows["night_id"][is_untuned])[0])
            risks[is_untuned] = (levelled + simple) / 2
            routes[is_untuned] += LEVELLED
        return pd.DataFrame({"risk": risks, "route": routes}, rows.index).loc[examples.rows.index]


def match_level(risks: np.ndarray, wanted: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Moves each class's log-odds by one amount, found by Newton's method, so that its mean is that of `wanted`."""
    risks = risks.clip(1e-4, 1 - 1e-4)
    for _ in range(LEVELLING_STEPS):
        steps = np.bincount(classes, wanted - risks) / np.bincount(classes, risks * (1 - risks))
        risks = expit(logit(risks) + steps.clip(-2, 2)[classes])
    return risks


def apply_rule(rows: pd.DataFrame, coefficients: np.ndarray) -> np.ndarray:
    return expit(append_ones(rows[BASELINE_INPUTS].to_numpy()) @ coefficients)


class TransferBaseline(Model):
    method = "logistic regression on activity, marks and missed work"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        from sklearn.linear_model import LogisticRegression

        _, targets = read_targets(examples.rows, labels)
        fitted = LogisticRegression().fit(examples.rows[BASELINE_INPUTS].to_numpy(float), targets)
        return cls({"coefficients": np.append(fitted.coef_, fitted.intercept_)}, {})

    def predict(self, examples: Examples) -> pd.DataFrame:
        risks = apply_rule(examples.rows, self.arrays["coefficients"])
        return pd.DataFrame(
            {"risk": risks, "route": "A simple rule learned from all finished courses"}, examples.rows.index
        )
