"""What the course risks add up to: each student's failed courses and credits, and each class's resit places."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from studpred.features.cohort import OFFERING_KEY
from studpred.features.dapamt import STUDENT_TERM_KEY
from studpred.models import dependence
from studpred.settings.campus import Probation
from studpred.settings.progression import Progression

# A low average and failed courses are nearly the same event.
PROBATION_CORRELATION = 0.8
# An 80% interval is this many deviations wide.
INTERVAL_DEVIATIONS = 2 * ndtri(0.9)


def assign_chances(courses: pd.DataFrame) -> pd.DataFrame:
    """Adds each enrolment's chances of `failure`, of a `withdrawal` still to come, and of the `loss` of its credits.

    An open course with no risk, such as one yet to start, counts as the average of the student's others.
    """
    is_open, chances = courses["outcome"] == "pending", courses[["risk", "withdrawal_risk"]]
    chances = chances.fillna(chances.groupby(courses["student_id"]).transform("mean"))
    risk, withdrawal = chances["risk"], chances["withdrawal_risk"]
    return courses.assign(
        failure=(risk - withdrawal).where(is_open, (courses["outcome"] == "failed").astype(float)),
        withdrawal=withdrawal.where(is_open, 0),
        loss=risk.where(is_open, 1.0 - courses["is_earned"]),
    )


def add_up(
    groups: np.ndarray, chances: np.ndarray, amounts: np.ndarray, limits: np.ndarray, correlation: float
) -> pd.DataFrame:
    """Each student's `expected` total of the amounts, its interval, and the chance that it is `over_limit`.

    `groups` numbers the students from 0. One with an unknown chance gets NaN throughout.
    """
    expected = np.bincount(groups, chances * amounts, len(limits))
    certain = np.bincount(groups, (chances >= 1) * amounts, len(limits))
    doubts = pd.DataFrame({"group": groups, "chance": chances, "amount": amounts.round(2)})
    doubts = doubts[(chances > 0) & (chances < 1)].sort_values(["group", "amount"])
    cells = doubts["group"].to_numpy(), doubts.groupby("group").cumcount().to_numpy()
    chance_table, amount_table = np.zeros((2, len(limits), cells[1].max(initial=0) + 1))
    chance_table[cells], amount_table[cells] = doubts["chance"], doubts["amount"]

    listed, over_limit = np.empty((3, len(dependence.AIMS), len(limits))), np.empty(len(limits))
    # Students with the same amounts in doubt can reach the same totals, so they are worked out together.
    for members in pd.DataFrame(amount_table).groupby([*range(amount_table.shape[1])]).indices.values():
        is_used = amount_table[members[0]] > 0
        totals, shares = dependence.distribute_total(
            chance_table[members][:, is_used], amount_table[members[0], is_used], correlation
        )
        is_over = certain[members, None] + totals > limits[members, None] + 1e-6
        over_limit[members] = (shares * is_over).sum(axis=1)
        listed[..., members] = dependence.list_intervals(totals, shares)
    low, high, range_chance = dependence.choose_intervals(listed)
    table = tabulate_interval(expected, certain + low, certain + high, range_chance)
    return table.assign(over_limit=over_limit.clip(0, 1)).where(table["expected"].notna())


def tabulate_interval(
    expected: np.ndarray, low: np.ndarray, high: np.ndarray, range_chance: np.ndarray
) -> pd.DataFrame:
    """A range such as 0 to 0 is stretched to hold its expected value. It holds no further total for that."""
    bounds = {"low": np.minimum(low, expected), "high": np.maximum(high, expected)}
    return pd.DataFrame({"expected": expected, **bounds, "range_chance": range_chance})


def align_outlook(
    outlook: pd.DataFrame, courses: pd.DataFrame, rule: Probation, correlation: float
) -> pd.DataFrame:
    """The rows of the term outlook that have course risks, with the figures that must agree with those."""
    has_risk = courses.groupby(STUDENT_TERM_KEY)["risk"].transform("count") > 0
    courses = courses[has_risk].merge(outlook[STUDENT_TERM_KEY])
    by_term = courses.groupby(STUDENT_TERM_KEY)
    withdrawals = by_term["withdrawal"].sum()
    outlook = outlook.set_index(STUDENT_TERM_KEY).loc[withdrawals.index]
    limits = np.full(len(outlook), rule.failed_courses - 1)
    failures = add_up(
        by_term.ngroup().to_numpy(), courses["failure"].to_numpy(), np.ones(len(courses)), limits, correlation
    ).set_axis(outlook.index)

    deviation = ((outlook["average_high"] - outlook["average_low"]) / INTERVAL_DEVIATIONS).clip(lower=0.5)
    shift = bound_average(outlook["average"], deviation, courses) - outlook["average"]
    averages = outlook[["average", "average_low", "average_high"]].add(shift, axis=0).clip(0, 100)
    low_average = find_chance_below(rule.average_below, averages)
    probation = dependence.find_either(
        low_average.fillna(0).to_numpy(), failures["over_limit"].to_numpy(), PROBATION_CORRELATION
    )
    # With no averages, and too few courses for failures alone to set it off, nothing can be said.
    can_tell = low_average.notna() | (by_term.size() >= rule.failed_courses)
    return averages.assign(
        failed_courses=failures["expected"],
        failed_courses_low=failures["low"],
        failed_courses_high=failures["high"],
        failed_courses_range_chance=failures["range_chance"],
        withdrawn_courses=withdrawals,
        probation_risk=np.where(can_tell, probation, np.nan),
    ).reset_index()


def bound_average(average: pd.Series, deviation: pd.Series, courses: pd.DataFrame) -> pd.Series:
    """An average lies between the student's worst course and their best, and a chance of failing places each.

    Someone likely to fail even their safest course cannot expect a pass. A small chance says little of how far
    above the pass mark a score will be, so the ceiling lifts away as it falls to a quarter; the floor mirrors that.
    """
    sat = courses[courses["outcome"].isin(["pending", "passed", "failed"]) & (courses["credits"] > 0)]
    failure = (sat["failure"] / (1 - sat["withdrawal"]).clip(lower=1e-6)).clip(0.02, 0.98)
    margins = {
        "floor": -ndtri(np.maximum(failure, 2 * failure - 0.5).clip(upper=1)),
        "ceiling": -ndtri(np.minimum(failure, 2 * failure - 0.5).clip(lower=0)),
    }
    sat = sat.join(deviation.rename("deviation"), on=STUDENT_TERM_KEY)
    scores = sat.assign(**{name: sat["pass_mark"] + sat["deviation"] * z for name, z in margins.items()})
    by_term = scores.groupby(STUDENT_TERM_KEY)
    floor, ceiling = by_term["floor"].min(skipna=False), by_term["ceiling"].max(skipna=False)
    return average.clip(floor.reindex(average.index), ceiling.reindex(average.index))


def find_chance_below(threshold: float, averages: pd.DataFrame) -> pd.Series:
    """By a bell curve that leaves a tenth beyond each end of the published interval."""
    gap = threshold - averages["average"]
    reach = (averages["average_high"].where(gap > 0, averages["average_low"]) - averages["average"]).abs()
    return ndtr(gap / reach.clip(lower=0.5) * INTERVAL_DEVIATIONS / 2)


def project_credits(courses: pd.DataFrame, rule: Progression, correlation: float) -> pd.DataFrame:
    """One row for each student: the credits of their current term and of its academic year."""
    current = (
        courses[courses["is_current"]]
        .sort_values(["is_running", "term_start_date", "term_code"])
        .drop_duplicates("student_id", keep="last")
        .sort_values("student_id", ignore_index=True)
    )
    term = courses.merge(current[STUDENT_TERM_KEY])
    year = courses.merge(current[["student_id", "academic_year"]]).sort_values(
        "term_start_date", kind="stable"
    )
    is_taken_again = year.duplicated(["student_id", "course_code"], keep="last") & (year["loss"] >= 1)

    def count_credits(taken: pd.DataFrame, name: str) -> pd.DataFrame:
        students = pd.Index(current["student_id"]).get_indexer(taken["student_id"])
        total = np.bincount(students, taken["credits"], len(current))
        most_lost = np.inf if rule.most_credits_lost is None else rule.most_credits_lost
        limits = np.minimum((1 - rule.credit_share) * total, most_lost)
        lost = add_up(students, taken["loss"].to_numpy(), taken["credits"].to_numpy(), limits, correlation)
        columns = {
            "taken": total,
            f"expected_{name}": total - lost["expected"],
            f"expected_{name}_low": total - lost["high"],
            f"expected_{name}_high": total - lost["low"],
            f"{name}_range_chance": lost["range_chance"],
            "progression_risk": lost["over_limit"],
        }
        return pd.DataFrame(columns)

    of_term = count_credits(term, "credits").drop(columns="progression_risk")
    of_year = count_credits(year[~is_taken_again], "year_credits")
    return current[STUDENT_TERM_KEY].join(
        [of_term.rename(columns={"taken": "term_credits"}), of_year.rename(columns={"taken": "year_credits"})]
    )


def count_resits(courses: pd.DataFrame, correlations: dict[str, float]) -> pd.DataFrame:
    """One row for each running offering: the failures and the withdrawals among its scored students."""
    scored = courses[courses["is_running"] & courses["risk"].notna()]
    by_class = scored.groupby(OFFERING_KEY)
    classes, sizes = by_class.ngroup().to_numpy(), by_class.size()
    table = sizes.index.to_frame(index=False)
    for name, column in (("failures", "failure"), ("withdrawals", "withdrawal")):
        chances = scored[column].to_numpy()
        means = np.bincount(classes, chances, len(sizes))
        variances = dependence.measure_variance(chances, classes, correlations[f"class_{name}"])
        listed = np.empty((3, len(dependence.AIMS), len(sizes)))
        for size, members in sizes.groupby(sizes.to_numpy()).indices.items():
            shares = dependence.distribute_count(size, means[members], variances[members])
            listed[..., members] = dependence.list_intervals(np.arange(size + 1), shares)
        names = [f"expected_{name}", f"expected_{name}_low", f"expected_{name}_high", f"{name}_range_chance"]
        intervals = tabulate_interval(means, *dependence.choose_intervals(listed))
        table = table.join(intervals.set_axis(names, axis=1))
    return table
