"""Work handed in, missed and marked. What is expected of a student is judged by what the class has done."""

from datetime import date

import pandas as pd

from studpred.features.cohort import OFFERING_KEY
from studpred.features.standing import compute_standing
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Work that carries no weight still shows who is keeping up.
LEAST_WEIGHT = 0.005
# Until more than this share of the class has done a piece, its absence may mean slow marking, or that it is optional.
COMMON_SHARE = 0.5


def load_work(warehouse: Database, cohort: pd.DataFrame) -> pd.DataFrame:
    """Inside `open_cohort`: a row for each student and piece of work in play, each student's in order of due date."""
    return load_pieces_and_work(warehouse, cohort)[1]


def load_pieces_and_work(
    warehouse: Database, cohort: pd.DataFrame, undated_as_of: date | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Also gives every piece that was listed, in play or not, by `piece_id`.

    With `undated_as_of`, gradebooks that had been imported whole by then are spread over their offerings. That
    shows marks before they were known, so it is for training alone.
    """
    term_codes = cohort["term_code"].unique().tolist()
    warehouse.execute("features/gradebook:create_pieces", term_codes=term_codes, undated_as_of=undated_as_of)
    pieces = read_frame(warehouse, "features/gradebook:pieces").set_index("piece_id")
    work = read_frame(warehouse, "features/gradebook:work", term_codes=term_codes)
    warehouse.execute("features/gradebook:drop_pieces")
    return pieces, judge_work(pieces, work, count_gradebook_lag(warehouse, cohort))


def count_gradebook_lag(
    warehouse: Database, cohort: pd.DataFrame, datasets: tuple[str, ...] = ("marks", "submissions")
) -> pd.Series:
    lags = read_frame(warehouse, "features/gradebook:lag", datasets=list(datasets)).set_index("as_of")[
        "lag_days"
    ]
    return cohort["as_of"].map(lags).fillna(0)


def judge_work(pieces: pd.DataFrame, work: pd.DataFrame, lag_days: pd.Series) -> pd.DataFrame:
    """Adds the class's figures, and says what `is_due`, `is_overdue` and `is_missed`.

    Work is due only if its gradebook has been heard from since: it did not fall due in the last days, while loads
    were failing, and something has been recorded on or after its due date. Overdue work is missed, and may be
    called so, once most of the class has done it.
    """
    work = work.sort_values(["row_id", "piece_id"], ignore_index=True)
    piece_ids, by_piece = work["piece_id"].to_numpy(), work.groupby("piece_id")
    work["title"] = pieces["title"].astype("category").array.take(piece_ids)
    work["share"] = pieces["share"].to_numpy()[piece_ids].clip(0)
    work["weight"] = work["share"] + LEAST_WEIGHT
    work["class_done"] = by_piece["is_done"].transform("mean")
    work["class_size"] = by_piece["is_done"].transform("size")
    work["class_mark"] = by_piece["mark"].transform("mean")
    work["class_mark_count"] = by_piece["mark"].transform("count")
    work["has_submissions"] = by_piece["submitted_day"].transform("count") > 0
    work["is_common"] = work["class_done"] > COMMON_SHARE

    heard_day = by_piece["known_day"].max().reindex(pieces.index)
    for scope in (["source"], OFFERING_KEY):
        heard_day = heard_day.groupby([pieces[name] for name in (*scope, "as_of")]).transform("max")
    is_heard = work["due_day"] <= heard_day.to_numpy()[piece_ids]
    is_past = is_heard & (work["due_day"] < -work["row_id"].map(lag_days))
    # With no deadline, work is expected once most of the class has done it, unless this student's was lifted or
    # the source says when it is missed.
    is_undated = (
        work["due_day"].isna() & ~work["has_extension"] & pieces["missed_when"].isna().to_numpy()[piece_ids]
    )
    can_be_missed = (pieces["missed_when"] != "never").to_numpy()[piece_ids]
    work["is_due"] = (is_past | (is_undated & work["is_common"])) & can_be_missed
    work["is_overdue"] = work["is_due"] & ~work["is_done"]
    work["is_missed"] = work["is_overdue"] & work["is_common"]
    return work


def compute_means(work: pd.DataFrame, values: pd.Series, weights: pd.Series) -> pd.Series:
    """Each student's weighted mean of the values that are not missing."""
    sums = pd.DataFrame({"values": values * weights, "weights": weights.where(values.notna())})
    sums = sums.groupby(work["row_id"]).sum()
    return sums["values"] / sums["weights"].where(sums["weights"] > 0)


def summarise_marks(work: pd.DataFrame) -> pd.DataFrame:
    """By `row_id`, for the students who have a mark. Marks are percentages."""
    marked = work[work["mark"].notna()]
    marked = marked.assign(standing=compute_standing(marked["mark"], marked["piece_id"]))
    by_student = marked.groupby("row_id")
    lowest = marked.loc[by_student["mark"].idxmin()].set_index("row_id")
    return pd.DataFrame(
        {
            "mark_count": by_student.size(),
            "marked_weight": by_student["weight"].sum(),
            "marked_share": by_student["share"].sum(),
            "mean_mark": compute_means(marked, marked["mark"], marked["weight"]),
            "class_mean_mark": compute_means(marked, marked["class_mark"], marked["weight"]),
            "fewest_class_marks": by_student["class_mark_count"].min(),
            "mark_standing": compute_means(marked, marked["standing"], marked["weight"]),
            "latest_mark_standing": by_student["standing"].last(),
            "lowest_mark_standing": by_student["standing"].min(),
            "lowest_mark": lowest["mark"],
            "lowest_class_mark": lowest["class_mark"],
            "lowest_class_mark_count": lowest["class_mark_count"],
            "lowest_title": lowest["title"].astype("str"),
        }
    )
