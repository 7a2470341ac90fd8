"""What a list of limited length would have caught, in students and not in enrolments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studpred.evaluation.intervals import Z_95, Interval

NIGHT = ["term_code", "day"]
# Students who failed. With fewer, a share of them is not given.
FEWEST_FAILING = 20


@dataclass(frozen=True)
class Catch:
    """Shares of the students who went on to fail, but for `precision` and `rest`: the shares of those
    listed, and of the others, who did."""

    student_count: int
    listed_share: float  # of all students, and so what a list drawn by lot would catch
    caught: Interval | None = None
    precision: Interval | None = None
    rest: Interval | None = None
    baseline: Interval | None = None
    gain: Interval | None = None


def draw_lists(rows: pd.DataFrame, capacity_share: float, lowest_risk: float) -> pd.DataFrame:
    """A row for each student and night, from rows with `risk`, `baseline_risk` and `is_at_risk`.

    As on the watchlist, a student's risk is their highest, and a place goes only to a flagged student. The baseline
    gets just as many places. `is_listed_by_baseline` is NaN on a night on which it did not score everyone.
    """
    students = rows.groupby([*NIGHT, "student_id"], as_index=False)[
        ["risk", "baseline_risk", "is_at_risk"]
    ].max()
    # Ties go by lot, since ids may run in order of entry.
    students = students.sample(frac=1, random_state=0)
    nights = students.assign(
        is_flagged=students["risk"] >= lowest_risk, has_baseline=students["baseline_risk"].notna()
    ).groupby(NIGHT)
    places = np.minimum(
        (nights["risk"].transform("size") * capacity_share).round(), nights["is_flagged"].transform("sum")
    )
    ranks = nights[["risk", "baseline_risk"]].rank(method="first", ascending=False)
    return students.assign(
        is_listed=(ranks["risk"] <= places).astype(float),
        is_listed_by_baseline=(ranks["baseline_risk"] <= places)
        .astype(float)
        .where(nights["has_baseline"].transform("all")),
    )


def measure_catch(students: pd.DataFrame) -> Catch:
    """Takes any rows of `draw_lists`. The baseline is compared only if it drew a list on all their nights."""
    is_failing, is_listed, people = students["is_at_risk"], students["is_listed"], students["student_id"]
    student_count, listed_share = people.nunique(), float(is_listed.mean())
    if people[is_failing == 1].nunique() < FEWEST_FAILING:
        return Catch(student_count, listed_share)
    shares = {"caught": _estimate_ratio(is_listed * is_failing, is_failing, people)}
    if people[is_listed == 1].nunique() >= FEWEST_FAILING:
        shares["precision"] = _estimate_ratio(is_listed * is_failing, is_listed, people)
    if people[is_listed == 0].nunique() >= FEWEST_FAILING:
        shares["rest"] = _estimate_ratio((1 - is_listed) * is_failing, 1 - is_listed, people)
    if (rival := students["is_listed_by_baseline"]).notna().all():
        shares["baseline"] = _estimate_ratio(rival * is_failing, is_failing, people)
        shares["gain"] = _estimate_ratio((is_listed - rival) * is_failing, is_failing, people, lowest=-1)
    return Catch(student_count, listed_share, **shares)


def _estimate_ratio(above: pd.Series, below: pd.Series, people: pd.Series, lowest: float = 0) -> Interval:
    """Errors are summed by student, whose weeks and terms move together."""
    ratio = float(above.sum() / below.sum())
    errors = (above - ratio * below).groupby(people).sum()
    margin = Z_95 * float(np.sqrt((errors**2).sum()) / below.sum())
    return ratio, max(ratio - margin, lowest), min(ratio + margin, 1)
