"""The gradebook's work as a matrix for each class and night, which is how `transfer` and `fig` read it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from studpred.features.cohort import OFFERING_KEY
from studpred.features.examples import Examples
from studpred.features.gradebook import COMMON_SHARE, load_pieces_and_work
from studpred.warehouse.database import Database
from studpred.warehouse.planner import join_whole_tables

NIGHT_KEY = [*OFFERING_KEY, "as_of"]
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
    is_expected: np.ndarray  # by assessment: whoever has not done it, and is not exempt, has missed it

    @property
    def is_missed(self) -> np.ndarray:
        return self.is_expected & ~self.is_handed_in & ~self.is_exempt

    @property
    def is_marked(self) -> np.ndarray:
        """By assessment: most of what was handed in has its mark."""
        return (~np.isnan(self.scores)).sum(0) >= COMMON_SHARE * self.is_handed_in.sum(0).clip(min=1)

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


def load_coursework(warehouse: Database, cohort: pd.DataFrame, undated_as_of: date | None = None) -> Examples:
    """Inside `open_cohort`: its rows with `progress` and the `SUMMARY` columns, and what `open_gradebooks` reads."""
    with join_whole_tables(warehouse):
        pieces, work = load_pieces_and_work(warehouse, cohort, undated_as_of)
    # A class's rows on one night are consecutive, and the night is known by the first of them.
    by_night = cohort.reset_index().groupby(NIGHT_KEY)
    nights = by_night.agg(night_id=("row_id", "min"), class_size=("row_id", "size"), day=("day", "first"))
    rows = cohort.join(nights["night_id"], on=NIGHT_KEY).assign(
        progress=(cohort["day"] / cohort["length_days"].clip(lower=1)).astype(np.float32)
    )

    plan = pieces[pieces["max_score"] > 0].join(nights, on=NIGHT_KEY)
    is_expected = (work["is_due"] & work["is_common"]).groupby(work["piece_id"]).any()
    plan = plan.assign(
        item=plan.groupby("night_id").cumcount(),
        due_day=plan["due_day"] + plan["day"],
        is_in_play=plan["source"].notna(),
        is_expected=is_expected.reindex(plan.index, fill_value=False),
    )
    work = work.join(plan[["item", "is_expected"]], on="piece_id", how="inner")
    work = work[["row_id", "item", "is_done"]].assign(
        score=(work["mark"] / 100).clip(0, HIGHEST_SCORE),
        has_more_time=~work["is_due"] & (work["has_extension"] | work["is_expected"]),
    )
    details = {"plan": plan.drop(columns="source"), "work": work.sort_values("row_id", ignore_index=True)}

    summary, progress = np.zeros((len(rows), len(SUMMARY)), np.float32), rows["progress"].to_numpy()
    for positions, _, _, gradebook in open_gradebooks(Examples(rows, details)):
        summary[positions] = gradebook.summarise(progress[positions[0]])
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
    rows, pieces, work = examples.rows, examples.details["plan"], examples.details["work"]
    plans, pieces_by_night = read_plans(pieces, "night_id"), pieces.groupby("night_id").indices
    class_sizes, is_in_play, is_expected = (
        pieces[name].to_numpy() for name in ("class_size", "is_in_play", "is_expected")
    )
    row_ids, items, scores, is_done, has_more_time = (
        work[name].to_numpy() for name in ("row_id", "item", "score", "is_done", "has_more_time")
    )
    row_ids, index = row_ids.astype(int), rows.index.to_numpy()
    for night_id, positions in rows.groupby("night_id").indices.items():
        if night_id not in plans:
            continue
        own_pieces = pieces_by_night[night_id]
        class_size = class_sizes[own_pieces[0]]
        own_work = slice(*np.searchsorted(row_ids, [night_id, night_id + class_size]))
        cells, shape = (row_ids[own_work] - night_id, items[own_work]), (class_size, len(own_pieces))
        marks, is_handed_in = np.full(shape, np.nan, np.float32), np.zeros(shape, bool)
        marks[cells], is_handed_in[cells] = scores[own_work], is_done[own_work]
        # Work that is in play has a row for every student but those who were excused or never set it.
        is_exempt = np.tile(is_in_play[own_pieces], (class_size, 1))
        is_exempt[cells] = has_more_time[own_work]
        gradebook = Gradebook(
            plans[night_id].weights, marks, is_handed_in, is_exempt, is_expected[own_pieces]
        )
        yield positions, index[positions] - night_id, plans[night_id], gradebook
