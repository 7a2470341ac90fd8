"""The case library: past students' whole records, which can be replayed to any day of the course."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from studpred.features.cohort import ENROLMENT_KEY
from studpred.features.coursework import HIGHEST_SCORE, Gradebook, Plan, read_plans
from studpred.features.examples import Examples
from studpred.models.fig.alignment import align

# A course's library holds its latest offerings, and takes no older one once it has this many cases.
MAX_OFFERINGS, ENOUGH_CASES = 3, 1500


@dataclass(frozen=True)
class Cases:
    """One finished offering. The matrices are students × assessments."""

    term_code: str
    plan: Plan
    students: np.ndarray  # digests, kept only so that a student can be erased
    grades: np.ndarray  # positions in the scale
    left_days: np.ndarray  # infinite for those who stayed
    scores: np.ndarray
    # Infinite if never handed in, minus infinity if marked with no date of submission, NaN if exempt.
    handed_in_days: np.ndarray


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
    known = rows.drop_duplicates(ENROLMENT_KEY).set_index(ENROLMENT_KEY)["grade"]
    first_days = rows.groupby(["term_code", "course_code"])["day"].min()
    cases = cases.join(known, on=ENROLMENT_KEY).join(first_days, on=["term_code", "course_code"])
    is_held_out = cases["has_rows"] & ~cases["student_id"].isin(rows["student_id"].unique())
    if withdrawal is not None:
        cases.loc[cases["grade"].isna() & (cases["left_day"] <= cases["day"]) & ~is_held_out, "grade"] = (
            withdrawal
        )
    return cases[cases["grade"].notna() & ~(cases["left_day"] <= 0)]


def build_library(examples: Examples, cases: pd.DataFrame) -> dict[str, list[Cases]]:
    """Each course's offerings, latest first."""
    plans, work = read_plans(examples.details["case_plan"], "offering_id"), examples.details["case_work"]
    case_ids, items = work["case_id"].to_numpy(int), work["item"].to_numpy(int)
    scores, days, exempt = (work[name].to_numpy() for name in ("score", "submitted_day", "is_exempt"))
    students, grades = digest_students(cases["student_id"]), cases["grade"].to_numpy(np.int16)
    left_days, index = cases["left_day"].fillna(np.inf).to_numpy(np.float32), cases.index.to_numpy()
    library: dict[str, list[Cases]] = {}
    groups = cases.groupby(["offering_id", "term_code", "course_code"]).indices
    for (offering_id, term_code, course_code), own in sorted(groups.items(), reverse=True):
        kept = library.get(course_code, [])
        is_full = len(kept) == MAX_OFFERINGS or sum(len(past.grades) for past in kept) >= ENOUGH_CASES
        if is_full or offering_id not in plans:
            continue
        first, lines = index[own[0]], index[own] - index[own[0]]
        facts = slice(*np.searchsorted(case_ids, [first, first + lines[-1] + 1]))
        cells, shape = (
            (case_ids[facts] - first, items[facts]),
            (lines[-1] + 1, len(plans[offering_id].weights)),
        )
        marks, handed_in = np.full(shape, np.nan, np.float32), np.full(shape, np.inf, np.float32)
        np.fmax.at(marks, cells, scores[facts].clip(0, HIGHEST_SCORE))
        np.fmin.at(handed_in, cells, days[facts])
        handed_in[np.isinf(handed_in) & ~np.isnan(marks)] = -np.inf
        handed_in[cells[0][exempt[facts]], cells[1][exempt[facts]]] = np.nan
        arrays = students[own], grades[own], left_days[own], marks[lines], handed_in[lines]
        library[course_code] = [*kept, Cases(term_code, plans[offering_id], *arrays)]
    return library


def pack_library(library: dict[str, list[Cases]]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Arrays named `<offering number>.<field>`, and for each course the offerings' numbers and words."""
    arrays: dict[str, np.ndarray] = {}
    index: dict[str, Any] = {course_code: [] for course_code in library}
    for number, (course_code, cases) in enumerate(
        (code, cases) for code in library for cases in library[code]
    ):
        plan = cases.plan
        fields = {name: getattr(cases, name) for name in STUDENT_ARRAYS}
        fields |= {"weights": plan.weights, "due_days": plan.due_days}
        arrays |= {f"{number}.{name}": array for name, array in fields.items()}
        index[course_code].append([number, cases.term_code, plan.titles.tolist(), plan.categories.tolist()])
    return arrays, index


def unpack_course(arrays: dict[str, np.ndarray], offerings: list[Any]) -> list[Cases]:
    return [
        Cases(
            term_code,
            Plan(
                np.array(titles, object),
                np.array(categories, object),
                arrays[f"{number}.weights"],
                arrays[f"{number}.due_days"],
            ),
            *(arrays[f"{number}.{name}"] for name in STUDENT_ARRAYS),
        )
        for number, term_code, titles, categories in offerings
    ]


def replay(cases: Cases, plan: Plan, current: Gradebook, day: int) -> tuple[np.ndarray, Gradebook]:
    """Who was still studying on that day, and their gradebook then, laid out like the current class's.

    Each piece of work is seen as long after its own deadline as it is now, so a student three days overdue
    meets those who were three days overdue, whether or not they handed it in later.
    """
    is_present = cases.left_days > day
    items, past_items = align(plan, cases.plan)
    shape = (int(is_present.sum()), len(plan.weights))
    scores, days = np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32)
    scores[:, items] = cases.scores[is_present][:, past_items]
    shifts = np.nan_to_num(cases.plan.due_days[past_items] - plan.due_days[items])
    days[:, items] = cases.handed_in_days[is_present][:, past_items] - shifts
    # Undated work counts as handed in on time, so it appears once the current class's has.
    is_handed_in = (days <= day) & (np.isfinite(days) | current.is_expected | current.is_marked)
    scores[~(is_handed_in & current.is_marked)] = np.nan
    return is_present, Gradebook(plan.weights, scores, is_handed_in, np.isnan(days), current.is_expected)
