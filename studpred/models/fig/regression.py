"""Grades from a summary of the marks, by one regression over all courses. It needs no history of the course."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from studpred.errors import NotEnoughData
from studpred.features.coursework import SUMMARY
from studpred.features.examples import Examples
from studpred.models.family import Model
from studpred.settings import Settings

MIN_STUDENTS = 20
# More rows than this do not change the fit.
MAX_ROWS = 20_000
OUTCOME_ORDER = {"passed": 0, "failed": 1, "withdrawn": 2}


def expand(summary: np.ndarray, progress: np.ndarray | float) -> np.ndarray:
    """Rows × inputs. Marks count for more as more of the course has been assessed."""
    inputs = summary.copy()
    for name in ("mean_mark", "lowest_mark"):
        column = SUMMARY.index(name)
        inputs[:, column] = 4 * (summary[:, column] - 0.65) * summary[:, SUMMARY.index("has_mark")]
    assessed = np.sqrt(summary[:, [SUMMARY.index("assessed_share")]])
    return np.column_stack(
        [inputs, inputs * assessed, np.broadcast_to(progress, len(inputs)), np.ones(len(inputs))]
    )


def order_grades(rows: pd.DataFrame, labels: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The scale, best first: each `grade` and `outcome` seen together, since one grade may pass only in some courses.

    The order comes from the settings, then from final scores, then from the marks of those who got each grade.
    """
    marks = rows["mean_mark"].where(rows["has_mark"] > 0)
    scale = labels.assign(mark=marks).groupby(["grade", "outcome"], as_index=False)[["score", "mark"]].mean()
    stated = {
        grade.code: grade.min_score if grade.score is None else grade.score
        for grade in settings.grading.grades
    }
    merit = scale["grade"].map(stated).astype(float).fillna(scale["score"]).fillna(100 * scale["mark"])
    scale = scale.assign(standing=scale["outcome"].map(OUTCOME_ORDER), merit=-merit)
    return scale.sort_values(["standing", "merit", "grade"], ignore_index=True)[["grade", "outcome"]]


class GradeRegression(Model):
    method = "logistic regression on marks and missed work"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        from sklearn.linear_model import LogisticRegression

        rows = examples.rows
        if rows.loc[rows["has_mark"] > 0, "student_id"].nunique() < MIN_STUDENTS:
            raise NotEnoughData(
                f"not enough history: it takes the marks and grades of {MIN_STUDENTS} past students"
            )
        model = cls({}, {"scale": order_grades(rows, labels, settings).to_numpy().tolist()})
        grades, count = model.number_grades(labels), len(model.meta["scale"])
        drawn = np.random.default_rng(settings.training.seed).permutation(len(rows))[:MAX_ROWS]
        drawn = np.union1d(drawn, np.unique(grades, return_index=True)[1])  # so that no grade is lost
        inputs = expand(rows[SUMMARY].to_numpy(np.float32)[drawn], rows["progress"].to_numpy()[drawn])
        coefficients = np.zeros((count, inputs.shape[1]))
        if count > 1:
            fitted = LogisticRegression(solver="newton-cg", tol=1e-3).fit(inputs[:, :-1], grades[drawn])
            # With two grades, scikit-learn gives only the second's log-odds.
            coefficients[-len(fitted.coef_) :] = np.column_stack([fitted.coef_, fitted.intercept_])
        model.arrays["coefficients"] = coefficients
        return model

    def number_grades(self, labels: pd.DataFrame) -> np.ndarray:
        scale = pd.MultiIndex.from_tuples(map(tuple, self.meta["scale"]))
        return scale.get_indexer(pd.MultiIndex.from_frame(labels[["grade", "outcome"]]))

    def estimate(self, summary: np.ndarray, progress: np.ndarray | float) -> np.ndarray:
        """Rows × the scale: probabilities."""
        return softmax(expand(summary, progress) @ self.arrays["coefficients"].T, axis=1)

    def estimate_rows(self, rows: pd.DataFrame) -> np.ndarray:
        return self.estimate(rows[SUMMARY].to_numpy(np.float32), rows["progress"].to_numpy())

    def predict(self, examples: Examples) -> pd.DataFrame:
        probabilities = self.estimate_rows(examples.rows)
        return self.tabulate(probabilities, self.explain_estimates(examples.rows, probabilities, ""))

    def explain_estimates(self, rows: pd.DataFrame, probabilities: np.ndarray, opening: str) -> pd.DataFrame:
        """A sentence for either side of an even chance, and the risk that its evidence alone would give.

        Publishing picks the side that the course risk is on, and shows the sentence if the two risks are close.
        """
        sentences = describe_estimates(rows, opening)
        evidence_risk = probabilities @ (self.outcomes != "passed")
        return pd.DataFrame(
            {"pass_sentence": sentences, "fail_sentence": sentences, "evidence_risk": evidence_risk},
            rows.index,
        )

    @property
    def grades(self) -> np.ndarray:
        return np.array(self.meta["scale"], object)[:, 0]

    @property
    def outcomes(self) -> np.ndarray:
        return np.array(self.meta["scale"], object)[:, 1]

    def tabulate(self, probabilities: np.ndarray, explanations: pd.DataFrame) -> pd.DataFrame:
        """The family's outputs, from marks alone. Publishing brings them into line with the course risk."""
        names = pd.unique(self.grades)
        by_name = probabilities @ (self.grades[:, None] == names)
        outputs = {
            "grade": names[by_name.argmax(1)],
            "probability": by_name.max(1),
            "distribution": [dict(zip(names, shares, strict=True)) for shares in by_name.round(4).tolist()],
            "risk": (probabilities @ (self.outcomes != "passed")).clip(max=1),
            "withdrawal_risk": probabilities @ (self.outcomes == "withdrawn"),
        }
        for outcome in OUTCOME_ORDER:
            outputs |= self.divide_outcome(probabilities, outcome)
        return pd.DataFrame(outputs, explanations.index).join(explanations)

    def divide_outcome(self, probabilities: np.ndarray, outcome: str) -> dict[str, Any]:
        """Each grade's chance, and the likeliest, for a student who ends with this outcome."""
        is_own = self.outcomes == outcome
        if not is_own.any():  # no past student ended so, and the outcome stands for its own grade
            return {
                f"grades_if_{outcome}": [{outcome: 1}] * len(probabilities),
                f"grade_if_{outcome}": outcome,
            }
        # A grade that passes in some courses and not in others has a name for each.
        is_repeated = pd.Index(self.grades).duplicated()
        names = np.where(is_repeated, self.grades + f" ({outcome})", self.grades)[is_own]
        chances = probabilities[:, is_own] + 1e-12
        shares = (chances / chances.sum(1, keepdims=True)).round(6)
        return {
            f"grades_if_{outcome}": [dict(zip(names, row, strict=True)) for row in shares.tolist()],
            f"grade_if_{outcome}": names[shares.argmax(1)],
        }


def describe_estimates(rows: pd.DataFrame, reason: str) -> np.ndarray:
    def describe(has_mark: float, mean_mark: float, has_missed: float) -> str:
        facts = [f"a mean mark of {mean_mark:.0%}"] * bool(has_mark) + ["missed work"] * bool(has_missed)
        if not facts:
            return f"{reason}No marks yet, so this is how past students of all courses did."
        return f"{reason}Estimated from how past students of all courses did after {' and '.join(facts)}."

    records = rows[["has_mark", "mean_mark", "has_missed"]].to_numpy().tolist()
    return np.array([describe(*record) for record in records], object)
