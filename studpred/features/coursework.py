"""Each class's gradebook as it stood on a night. `transfer` and `fig` both read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from studpred.features.cohort import OFFERING_KEY
from studpred.features.examples import Examples
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Until this share of the class has handed a piece of work in, its absence may only mean slow marking.
EXPECTED_SHARE = 0.5
# Work that carries no credit still says something, so it gets this share of an average weight.
WEIGHT_FLOOR = 0.1
# Extra credit counts, but a mistyped mark must not swamp the rest.
HIGHEST_SCORE = 1.2
SUMMARY = [
    "has_mark",
    "mean_mark",
    "lowest_mark",
    "mark_lead",
    "latest_mark_lead",
    "has_missed",
    "missed_share",
    "has_missed_latest",
    "hand_in_lead",
    "assessed_share",
]


@dataclass(frozen=True)
class Plan:
    """An offering's assessments, in the order that they fall due. What is not known is "" or NaN."""

    titles: np.ndarray
    categories: np.ndarray
    weights: np.ndarray  # they sum to 1
    due_days: np.ndarray


@dataclass(frozen=True)
class Gradebook:
    """One class on one night. The matrices are students × assessments."""

    weights: np.ndarray
    scores: np.ndarray  # from 0 to 1, NaN without a mark
    is_handed_in: np.ndarray
    is_exempt: np.ndarray  # excused, not assigned, or given more time
    is_expected: np.ndarray  # by assessment: due, and handed in by most of the class

    @property
    def is_missed(self) -> np.ndarray:
        return self.is_expected & ~self.is_handed_in & ~self.is_exempt

    @property
    def is_marked(self) -> np.ndarray:
        """By assessment: most of what was handed in has its mark."""
        return (~np.isnan(self.scores)).sum(0) >= EXPECTED_SHARE * self.is_handed_in.sum(0).clip(min=1)

    def summarise(self, progress: float) -> np.ndarray:
        """Students × `SUMMARY`. A lead is measured against the class, so it carries between courses."""
        if not len(self.weights):
            return np.zeros((len(self.scores), len(SUMMARY)), np.float32)
        is_marked, is_missed = ~np.isnan(self.scores), self.is_missed
        scores, counts = np.where(is_marked, self.scores, 0), is_marked.sum(0).clip(min=1)
        gaps = is_marked * (scores - scores.sum(0) / counts)
        leads = (gaps / np.sqrt((gaps**2).sum(0) / counts).clip(min=0.05)).clip(-3, 3)
        marked_weights, has_mark = is_marked @ self.weights, is_marked.any(1)
        latest_marked, latest_expected = (
            -1 - is_marked[:, ::-1].argmax(1),
            -1 - self.is_expected[::-1].argmax(),
        )
        hand_in_gaps = ~self.is_exempt * (self.is_handed_in - self.is_handed_in.mean(0))
        columns = [
            has_mark,
            scores @ self.weights / marked_weights.clip(min=1e-9),
            has_mark * np.where(is_marked, scores, HIGHEST_SCORE).min(1),
            leads @ self.weights / marked_weights.clip(min=1e-9),
            leads[np.arange(len(leads)), latest_marked],
            is_missed.any(1),
            is_missed @ self.weights / max(self.is_expected @ self.weights, 1e-9),
            is_missed[:, latest_expected],
            hand_in_gaps.sum(1) / np.sqrt(max(self.is_handed_in.any(0).sum(), 1)),
            # Half way through, a gradebook that lists only the work so far is not a finished course.
            ((is_marked | is_missed) @ self.weights).clip(max=progress),
        ]
        return np.array(columns, np.float32).T


@contextmanager
def join_whole_tables(warehouse: Database) -> Iterator[None]:
    """Keeps the time of the block's queries linear in the size of the campus."""
    with warehouse.transaction():
        warehouse.execute("features/coursework:force_hashing")
        yield
        warehouse.execute("features/coursework:free_planner")


def load_coursework(warehouse: Database, cohort: pd.DataFrame, undated_as_of: date | None = None) -> Examples:
    """The cohort with its `progress` and the `SUMMARY` columns, and the details that `open_gradebooks` reads.

    With `undated_as_of`, gradebooks that had been imported whole by then are spread over their offerings.
    """
    scope = {"term_codes": cohort["term_code"].unique().tolist(), "as_of": undated_as_of}
    with join_whole_tables(warehouse):
        warehouse.execute("features/coursework:create_plan")
        warehouse.execute("features/coursework:create_assumed", **scope)
        plan = read_frame(warehouse, "features/coursework:plan")
        work = read_frame(warehouse, "features/coursework:work", **scope)
    rows = cohort.assign(
        night_id=cohort.assign(first=cohort.index)
        .groupby([*OFFERING_KEY, "as_of"])["first"]
        .transform("min"),
        progress=(cohort["day"] / cohort["length_days"].clip(lower=1)).astype(np.float32),
    )
    details = {"plan": plan, "work": work.sort_values("row_id", ignore_index=True)}
    summary = np.zeros((len(rows), len(SUMMARY)), np.float32)
    for positions, _, _, gradebook in open_gradebooks(Examples(rows, details)):
        summary[positions] = gradebook.summarise(rows["progress"].iloc[positions[0]])
    return Examples(rows.join(pd.DataFrame(summary, rows.index, SUMMARY)), details)


def read_plans(frame: pd.DataFrame, key: str) -> dict[int, Plan]:
    """A plan for each value of `key`. An assessment with no weight gets the mean of the others', or all are equal."""
    by_plan = frame[key]
    given = frame["weight"].clip(lower=0)
    weights = (given / given.groupby(by_plan).transform("mean")).fillna(1) + WEIGHT_FLOOR
    columns = [
        *(
            frame[name].fillna("").str.strip().str.casefold().to_numpy(object)
            for name in ("title", "category")
        ),
        (weights / weights.groupby(by_plan).transform("sum")).to_numpy(np.float32),
        frame["due_day"].to_numpy(float),
    ]
    groups = frame.groupby(key).indices
    return {number: Plan(*(column[items] for column in columns)) for number, items in groups.items()}


def open_gradebooks(examples: Examples) -> Iterator[tuple[np.ndarray, np.ndarray, Plan, Gradebook]]:
    """For each night that has assessments: positions in `rows`, the same students' lines, its plan and gradebook.

    A gradebook always holds the whole class, however few of its rows were selected.
    """
    rows, plan, work = examples.rows, examples.details["plan"], examples.details["work"]
    plans, sizes = read_plans(plan, "night_id"), dict(zip(plan["night_id"], plan["class_size"], strict=True))
    row_ids, items, scores, exempt = (
        work[name].to_numpy() for name in ("row_id", "item", "score", "is_exempt")
    )
    row_ids, days, index = row_ids.astype(int), rows["day"].to_numpy(), rows.index.to_numpy()
    for night_id, positions in rows.groupby("night_id").indices.items():
        if night_id not in plans:
            continue
        weights = plans[night_id].weights
        facts = slice(*np.searchsorted(row_ids, [night_id, night_id + sizes[night_id]]))
        cells, shape = (row_ids[facts] - night_id, items[facts]), (sizes[night_id], len(weights))
        marks = np.full(shape, np.nan, np.float32)
        is_handed_in, is_exempt = np.zeros(shape, bool), np.zeros(shape, bool)
        np.fmax.at(marks, cells, scores[facts].clip(0, HIGHEST_SCORE))
        np.logical_or.at(is_handed_in, cells, ~exempt[facts])
        np.logical_or.at(is_exempt, cells, exempt[facts])
        is_common = is_handed_in.sum(0) >= EXPECTED_SHARE * (is_handed_in | ~is_exempt).sum(0).clip(min=1)
        is_expected = is_common & ~(plans[night_id].due_days > days[positions[0]])
        gradebook = Gradebook(weights, marks, is_handed_in, is_exempt, is_expected)
        yield positions, index[positions] - night_id, plans[night_id], gradebook
