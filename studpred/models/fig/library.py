"""The case library: past students' whole records, which can be replayed to any day of the course."""

from dataclasses import dataclass
from hashlib import blake2b
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from studpred.features.cohort import ENROLMENT_KEY, OFFERING_KEY
from studpred.features.coursework import HIGHEST_SCORE, Gradebook, Plan, read_plans
from studpred.features.examples import Examples
from studpred.models.fig.alignment import align

# A course's library holds its latest offerings, and takes no older one once it has this many cases.
MAX_OFFERINGS, ENOUGH_CASES = 3, 1500
# In place of a day: it never happened, or the work was marked with no date of submission.
NEVER, UNDATED = np.inf, -np.inf


@dataclass(frozen=True)
class Cases:
    """One finished offering. The matrices are students × assessments."""

    term_code: str
    plan: Plan
    students: np.ndarray  # digests, kept only so that a student can be erased
    grades: np.ndarray  # positions in the scale
    left_days: np.ndarray  # NEVER for those who stayed
    scores: np.ndarray
    handed_in_days: np.ndarray  # or NEVER, or UNDATED, or NaN if exempt


STUDENT_ARRAYS = ("students", "grades", "left_days", "scores", "handed_in_days")


def digest_students(student_ids: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(student_ids)
    digests = b"".join(
        blake2b(student_id.encode(), digest_size=8).digest() for student_id in distinct.tolist()
    )
    return np.frombuffer(digests, "<i8")[codes]


def choose_cases(examples: Examples, grades: pd.Series, withdrawal: int | None) -> pd.DataFrame:
    """The past students whom the model may learn from, each with the position of their `grade` in the scale.

    Grades come from the labels alone. Someone who withdrew before the first training night has no row, yet a
    forecast made in week 1 must know of such students, so they are added, unless they are being held out.
    """
    rows, cases = examples.rows.assign(grade=grades), examples.details["cases"]
    labelled = rows.drop_duplicates(ENROLMENT_KEY).set_index(ENROLMENT_KEY)["grade"]
    first_nights = rows.groupby(OFFERING_KEY)["day"].min().rename("first_night")
    cases = cases.join(labelled, on=ENROLMENT_KEY).join(first_nights, on=OFFERING_KEY)
    if withdrawal is not None:
        left_early = cases["grade"].isna() & (cases["left_day"] <= cases["first_night"])
        is_held_out = cases["has_rows"] & ~cases["student_id"].isin(rows["student_id"].unique())
        cases.loc[left_early & ~is_held_out, "grade"] = withdrawal
    never_started = cases["left_day"] <= 0
    return cases[cases["grade"].notna() & ~never_started]


def build_library(examples: Examples, cases: pd.DataFrame) -> dict[str, list[Cases]]:
    """Each course's offerings, latest first. The index of `cases` is their `case_id`."""
    plans = read_plans(examples.details["case_plan"], "offering_id")
    work = examples.details["case_work"]
    work = work[work["case_id"].isin(cases.index)]
    work_by_offering = work.groupby(work["case_id"].map(cases["offering_id"])).indices

    library: dict[str, list[Cases]] = {}
    # Offerings are numbered in the order that they ended.
    for offering_id, students in reversed(list(cases.groupby("offering_id"))):
        course_code = students["course_code"].iloc[0]
        kept = library.get(course_code, [])
        is_full = len(kept) == MAX_OFFERINGS or sum(len(past.grades) for past in kept) >= ENOUGH_CASES
        if offering_id in plans and not is_full:
            own_work = work.iloc[work_by_offering.get(offering_id, [])]
            library[course_code] = [*kept, gather_cases(students, plans[offering_id], own_work)]
    return library


def gather_cases(students: pd.DataFrame, plan: Plan, work: pd.DataFrame) -> Cases:
    """One offering. A piece of `work` has one row for its mark and another for its submission."""
    shape = len(students), len(plan.weights)
    lines, items = students.index.get_indexer(work["case_id"]), work["item"].to_numpy(int)

    scores = np.full(shape, np.nan, np.float32)
    np.fmax.at(scores, (lines, items), work["score"].to_numpy().clip(0, HIGHEST_SCORE))

    handed_in_days = np.full(shape, NEVER, np.float32)
    np.fmin.at(handed_in_days, (lines, items), work["submitted_day"].to_numpy())
    handed_in_days[(handed_in_days == NEVER) & ~np.isnan(scores)] = UNDATED
    is_exempt = work["is_exempt"].to_numpy(bool)
    handed_in_days[lines[is_exempt], items[is_exempt]] = np.nan

    return Cases(
        term_code=students["term_code"].iloc[0],
        plan=plan,
        students=digest_students(students["student_id"]),
        grades=students["grade"].to_numpy(np.int16),
        left_days=students["left_day"].fillna(NEVER).to_numpy(np.float32),
        scores=scores,
        handed_in_days=handed_in_days,
    )


def pack_library(library: dict[str, list[Cases]]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Arrays named `<offering number>.<field>`, and for each course the offerings' numbers and words."""
    arrays: dict[str, np.ndarray] = {}
    courses: dict[str, Any] = {course_code: [] for course_code in library}
    numbers = count()
    for course_code, offerings in library.items():
        for cases in offerings:
            number, plan = next(numbers), cases.plan
            arrays |= {f"{number}.{name}": getattr(cases, name) for name in STUDENT_ARRAYS}
            arrays |= {f"{number}.weights": plan.weights, f"{number}.due_days": plan.due_days}
            courses[course_code].append(
                [number, cases.term_code, plan.titles.tolist(), plan.categories.tolist()]
            )
    return arrays, courses


def unpack_course(arrays: dict[str, np.ndarray], offerings: list[Any]) -> list[Cases]:
    unpacked = []
    for number, term_code, titles, categories in offerings:
        plan = Plan(
            titles=np.array(titles, object),
            categories=np.array(categories, object),
            weights=arrays[f"{number}.weights"],
            due_days=arrays[f"{number}.due_days"],
        )
        unpacked.append(
            Cases(term_code, plan, **{name: arrays[f"{number}.{name}"] for name in STUDENT_ARRAYS})
        )
    return unpacked


def replay(cases: Cases, plan: Plan, current: Gradebook, day: int) -> tuple[np.ndarray, Gradebook]:
    """Who was still studying on that day, and their gradebook then, laid out like the current class's.

    Each piece of work is seen as long after its own deadline as it is now, so a student three days overdue
    meets those who were three days overdue, whether or not they handed it in later.
    """
    is_present = cases.left_days > day
    items, past_items = align(plan, cases.plan)

    # This year's assessments, from whichever past one each matches. One with no match stays NaN: exempt.
    shape = int(is_present.sum()), len(plan.weights)
    scores, handed_in_days = np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32)
    scores[:, items] = cases.scores[is_present][:, past_items]
    deadline_shifts = np.nan_to_num(cases.plan.due_days[past_items] - plan.due_days[items])
    handed_in_days[:, items] = cases.handed_in_days[is_present][:, past_items] - deadline_shifts

    # Undated work counts as handed in on time, so it appears once the current class's has.
    has_come_up = current.is_expected | current.is_marked
    is_handed_in = np.where(handed_in_days == UNDATED, has_come_up, handed_in_days <= day)
    # A past mark is shown only where the current class has had its own.
    scores[~(is_handed_in & current.is_marked)] = np.nan
    is_exempt = np.isnan(handed_in_days)
    return is_present, Gradebook(plan.weights, scores, is_handed_in, is_exempt, current.is_expected)
