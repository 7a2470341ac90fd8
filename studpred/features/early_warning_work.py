"""Work handed in, missed and marked. What is expected of a student is judged by what the class has done."""

import numpy as np
import pandas as pd

from studpred.features.early_warning_standing import compute_standing
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Work that carries no weight still shows who is keeping up.
LEAST_WEIGHT = 0.005
LATENESS_LIMIT_DAYS = 10


def load_work(warehouse: Database, term_code: str, rows: pd.DataFrame) -> pd.DataFrame:
    warehouse.execute("features/early_warning:create_pieces", term_code=term_code)
    pieces = read_frame(warehouse, "features/early_warning:pieces").set_index("piece_id")
    work = read_frame(warehouse, "features/early_warning:work", term_code=term_code)
    return summarise_work(pieces, work, rows)


def summarise_work(pieces: pd.DataFrame, work: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """By `row_id`, for the students whose class has any work in play.

    Work is overdue only if its gradebook has been heard from since: it did not fall due in the last days,
    while loads were failing, and something has been recorded on or after its due date.
    """
    # Pieces are numbered by due date, so each student's last row is their latest work.
    work = work.sort_values(["row_id", "piece_id"], ignore_index=True)
    by_piece = work.groupby("piece_id")
    work["class_done"] = by_piece["is_done"].transform("mean")
    work["class_mark"] = by_piece["mark"].transform("mean")
    work["class_mark_count"] = by_piece["mark"].transform("count")
    work["is_handed_in"] = by_piece["submitted_day"].transform("count") > 0
    work["weight"] = pieces["weight"].to_numpy()[work["piece_id"]].clip(0) + LEAST_WEIGHT
    # With no deadline, work is expected once most of the class has done it, unless this student's was lifted.
    is_undated = work["due_day"].isna() & ~work["has_extension"]
    heard_day = by_piece["known_day"].max().reindex(pieces.index)
    for scope in ("source", "course_code"):
        heard_day = heard_day.groupby([pieces[scope], pieces["as_of"]]).transform("max")
    is_heard = work["due_day"] <= heard_day.to_numpy()[work["piece_id"]]
    is_past = is_heard & (work["due_day"] < -work["row_id"].map(rows["gradebook_lag_days"]))
    work["is_due"] = is_past | (is_undated & (work["class_done"] > 0.5))
    work["is_missed"] = work["is_due"] & ~work["is_done"]
    work["is_carried"] = work["submitted_day"] < -work["row_id"].map(rows["day"])
    summary = pd.concat(
        [summarise_missed(work), summarise_marks(work), summarise_lateness(work)], axis="columns"
    )
    for name in ("missed", "lowest"):
        summary[f"{name}_title"] = summary.pop(f"{name}_piece").map(pieces["title"])
    return summary


def compute_means(work: pd.DataFrame, values: pd.Series, weights: pd.Series) -> pd.Series:
    """Each student's weighted mean of the values that are not missing."""
    sums = pd.DataFrame({"values": values * weights, "weights": weights.where(values.notna())})
    sums = sums.groupby(work["row_id"]).sum()
    return sums["values"] / sums["weights"].where(sums["weights"] > 0)


def summarise_missed(work: pd.DataFrame) -> pd.DataFrame:
    # Squared, so that optional work which few do counts for very little.
    expected = work["class_done"] ** 2
    # Nor does it count in full when it is the only work so far.
    certainty = (2 * (expected * work["is_due"]).groupby(work["row_id"]).sum()).clip(upper=1)
    is_counted = work["is_due"] | ~work["has_extension"]
    is_common = work["class_done"] > 0.5
    common = work[work["is_due"] & is_common].groupby("row_id")["is_missed"]
    latest = work[work["is_missed"] & is_common].drop_duplicates("row_id", keep="last").set_index("row_id")
    return pd.DataFrame(
        {
            "missed_share": compute_means(work, work["is_missed"], expected * work["is_due"]) * certainty,
            "missed_weight": compute_means(
                work, work["is_missed"], expected * work["is_due"] * work["weight"]
            )
            * certainty,
            # Positive for a student who has done less than the class, whether or not it is due yet.
            "work_behind": ((work["class_done"] - work["is_done"]) * is_counted)
            .groupby(work["row_id"])
            .sum(),
            "due_weight": (expected * work["is_due"] * work["weight"]).groupby(work["row_id"]).sum(),
            "due_count": common.size(),
            "missed_count": common.sum(),
            # Handed in before the offering began, and so kept from an earlier attempt.
            "carried_count": work["is_carried"].groupby(work["row_id"]).sum(),
            "missed_latest": common.last().astype(float),
            "missed_piece": latest["piece_id"],
            "missed_days": -latest["due_day"],
            "missed_class_done": latest["class_done"],
            "missed_is_handed_in": latest["is_handed_in"].astype(float),
        }
    )


def summarise_marks(work: pd.DataFrame) -> pd.DataFrame:
    marked = work[work["mark"].notna()]
    marked = marked.assign(standing=compute_standing(marked["mark"], marked["piece_id"]))
    by_student = marked.groupby("row_id")
    lowest = marked.loc[by_student["mark"].idxmin()].set_index("row_id")
    return pd.DataFrame(
        {
            "mark_count": by_student.size(),
            "marked_weight": by_student["weight"].sum(),
            "mean_mark": compute_means(marked, marked["mark"], marked["weight"]),
            "class_mean_mark": compute_means(marked, marked["class_mark"], marked["weight"]),
            "fewest_class_marks": by_student["class_mark_count"].min(),
            "mark_standing": compute_means(marked, marked["standing"], marked["weight"]),
            "latest_mark_standing": by_student["standing"].last(),
            "lowest_mark_standing": by_student["standing"].min(),
            "lowest_mark": lowest["mark"],
            "lowest_class_mark": lowest["class_mark"],
            "lowest_piece": lowest["piece_id"],
        }
    )


def summarise_lateness(work: pd.DataFrame) -> pd.DataFrame:
    """Measured against the class's usual day, so that a deadline moved for everyone makes nobody late."""
    handed = work.assign(days_late=work["submitted_day"] - work["due_day"]).dropna(subset="days_late")
    usual = handed.groupby("piece_id")["days_late"].transform("median")
    lateness = np.arcsinh((handed["days_late"] - usual).clip(-LATENESS_LIMIT_DAYS, LATENESS_LIMIT_DAYS))
    order = compute_standing(work["submitted_day"], work["piece_id"])
    is_late = (handed["days_late"] > usual.clip(lower=0)).groupby(handed["row_id"])
    return pd.DataFrame(
        {
            "lateness": compute_means(handed, lateness, handed["weight"]),
            "latest_lateness": lateness.groupby(handed["row_id"]).last(),
            "handing_standing": order.groupby(work["row_id"]).mean(),
            "late_count": is_late.sum(),
            "handed_count": is_late.size(),
        }
    )
