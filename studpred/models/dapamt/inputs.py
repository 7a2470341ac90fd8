"""Turns examples into the numbers that the linear path, the network and the paper's baselines read."""

import numpy as np
import pandas as pd

from studpred.features.dapamt import TASKS
from studpred.features.examples import Examples
from studpred.settings import Settings

WINDOW_DAYS = 63
HIDDEN_UNITS = {"library": 12, "dormitory": 4, "moodle": 4}
COURSE_STATISTICS = [
    f"course_{name}"
    for name in (
        "min",
        "lower_quartile",
        "median",
        "upper_quartile",
        "max",
        "mean",
        "deviation",
        "failure_rate",
    )
]
MIN_STUDENTS = 50
MAX_CATEGORIES = 100
MIN_CATEGORY_STUDENTS = 5


def list_tasks(labels: pd.DataFrame) -> list[str]:
    """Those known for enough students."""
    return [
        task for task in TASKS if labels.loc[labels[task].notna(), "student_id"].nunique() >= MIN_STUDENTS
    ]


def list_categories(rows: pd.DataFrame, settings: Settings) -> dict[str, list[str]]:
    """The common values of each profile field. A rarer one would be a name for a few students."""
    sizes = {field: rows.groupby(field)["student_id"].nunique() for field in settings.outlook.profile}
    return {
        field: size[size >= MIN_CATEGORY_STUDENTS].nlargest(MAX_CATEGORIES).index.tolist()
        for field, size in sizes.items()
    }


def encode_profile(rows: pd.DataFrame, categories: dict[str, list[str]]) -> np.ndarray:
    """One-hot, after a column of ones for students with no profile."""
    blocks = [
        pd.Index(values, dtype="str").get_indexer(rows[field])[:, None] == np.arange(len(values))
        for field, values in categories.items()
    ]
    return np.hstack([np.ones((len(rows), 1), np.float32), *blocks])


def list_streams(rows: pd.DataFrame) -> list[str]:
    """Those with any events."""
    signs = {"library": "library_weekly", "dormitory": "dormitory_weekly", "moodle": "moodle_day_share"}
    return [stream for stream, column in signs.items() if (rows[column] > 0).any()]


def find_progress(rows: pd.DataFrame) -> pd.Series:
    return ((rows["day"] + 1) / rows["term_days"]).clip(0, 1)


def find_range(targets: pd.DataFrame) -> np.ndarray:
    """Each task's lowest and highest value. A task with no labels has no range, so its history is masked too."""
    low = targets.min().fillna(0)
    return np.stack([low, np.maximum(targets.max(), low + 1)])


def average_history(examples: Examples) -> pd.DataFrame:
    return examples.details["history"].groupby("row_id")[TASKS].mean().reindex(examples.rows.index)


def summarise_history(examples: Examples) -> pd.DataFrame:
    """The latest term, and how far the others lie from it. Until more is learned, the latest then counts most."""
    terms = examples.details["history"].groupby("row_id")[TASKS]
    last = terms.last()
    gaps = [(terms.agg(name) - last).add_suffix(f"_{name}_gap") for name in ("min", "max", "mean")]
    return pd.concat([last, *gaps], axis=1).add_prefix("past_").reindex(examples.rows.index).astype(float)


def pad_history(examples: Examples) -> np.ndarray:
    """[rows, terms, tasks]. Each task's known terms come first, oldest first, and then NaN."""
    history = examples.details["history"]
    history = history[history["row_id"].isin(examples.rows.index)]
    term_count = history["row_id"].value_counts().to_numpy().max(initial=1)
    padded = np.full((len(examples.rows), term_count, len(TASKS)), np.nan, np.float32)
    for number, task in enumerate(TASKS):
        known = history.dropna(subset=task)
        row = examples.rows.index.get_indexer(known["row_id"])
        padded[row, known.groupby("row_id").cumcount(), number] = known[task]
    return padded


def summarise_paper_inputs(examples: Examples) -> pd.DataFrame:
    """Summary statistics of what the paper's network reads, but for the profile."""
    behaviour = examples.rows.filter(regex="^(library|dormitory|moodle)_")
    skewed = behaviour.filter(regex="weekly|against_class")
    return pd.concat(
        [
            behaviour.drop(columns=skewed.columns),
            np.log1p(skewed),
            examples.rows[COURSE_STATISTICS],
            summarise_history(examples),
        ],
        axis=1,
    )


def summarise_inputs(examples: Examples) -> pd.DataFrame:
    """Production also knows the student's workload, and this term's marks and loans so far."""
    rows = examples.rows
    marks = ["mean_mark_gap", "lowest_mark_gap", "marked_against_class"]
    extra = rows[["course_count", "credits", "loans_weekly", *marks]]
    summary = summarise_paper_inputs(examples).join(extra)
    return summary.assign(root_loans_weekly=rows["loans_weekly"] ** 0.5, progress=find_progress(rows))


def mark_missing(summary: pd.DataFrame) -> pd.DataFrame:
    """Adds a flag for each kind of input that can be missing as a whole."""
    kinds = [
        "library_weekly",
        "dormitory_weekly",
        "moodle_against_class",
        "mean_mark_gap",
        "course_failure_rate",
    ]
    flags = summary.filter([*kinds, "past_average", "past_failed_courses"]).isna()
    return summary.join(flags.add_prefix("no_")).astype(float)
