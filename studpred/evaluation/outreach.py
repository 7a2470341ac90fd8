"""Whether students whom staff tried to contact passed more often than others at the same risk on the same night.

Staff choose whom to contact, and go on choosing all term. That spoils the two obvious comparisons. Students who were
never contacted are those whose risk fell, so beside them outreach looks harmful. Students who were not contacted
*yet* include many who were helped later, so beside them it looks weak.

So each night is taken as a small trial among the flagged students not yet contacted, within narrow steps of risk, and
the gain in passes is divided by the gain in the share who were ever contacted. This is g-estimation of an effect that
is the same whenever contact comes (Robins, 1994), in the form of an instrumental-variable estimate.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studpred.evaluation.intervals import Z_95, Interval

RISK_STEP = 0.05
# Of students contacted, and of students never contacted. With fewer, the interval cannot be trusted.
FEWEST_COMPARED = 30


@dataclass(frozen=True)
class Contrast:
    compared_count: int = 0
    peer_count: int = 0
    effect: Interval | None = None  # None: too little data


def compare_contacted(flags: pd.DataFrame, contacts: pd.DataFrame) -> dict[str, Contrast]:
    """The effect of each kind in `contacts`, estimated together. A kind that cannot be compared is left out.

    `flags` has a row for each flagged student and night: `student_id`, `as_of`, `risk`, and for that risk's course
    `has_passed` and the student's `last_date` in it. `contacts` is indexed by student, with their `contact_kind`,
    the `first_date` on which staff tried, and `night`, the date of the list that staff then had.
    """
    rows = flags.dropna(subset="has_passed").join(contacts, on="student_id")
    rows = rows[~(rows["night"] < rows["as_of"])]
    rows = rows.assign(
        is_chosen=rows["night"] == rows["as_of"],
        # A call after the student has left the course cannot change its result.
        is_ever_contacted=(rows["night"] == rows["as_of"]) | (rows["first_date"] <= rows["last_date"]),
        trial=rows.groupby(["as_of", (rows["risk"] / RISK_STEP).astype(int)]).ngroup(),
    )
    rows = rows[rows.groupby("trial")["is_chosen"].transform("mean").between(0, 1, inclusive="neither")]
    counts = rows.loc[rows["is_chosen"], "contact_kind"].value_counts().sort_index()
    peer_count = rows.loc[rows["night"].isna(), "student_id"].nunique()
    effects = _estimate_effects(rows, list(counts.index)) if peer_count >= FEWEST_COMPARED else {}
    return {
        str(kind): Contrast(count, peer_count, effects.get(str(kind)) if count >= FEWEST_COMPARED else None)
        for kind, count in counts.items()
    }


def _estimate_effects(rows: pd.DataFrame, kinds: list[str]) -> dict[str, Interval]:
    def centre(values: pd.DataFrame) -> np.ndarray:
        return (values - values.groupby(rows["trial"]).transform("mean")).to_numpy(float)

    is_kind = pd.DataFrame({kind: rows["contact_kind"].isin([kind]) for kind in kinds}, dtype=float)
    chosen = centre(is_kind.mul(rows["is_chosen"], axis=0))  # rows x kinds
    contacted = centre(is_kind.mul(rows["is_ever_contacted"], axis=0))
    # Against the predicted chance of passing, which takes out what differences in risk a step leaves.
    passes = centre((rows["has_passed"] - (1 - rows["risk"])).to_frame())[:, 0]

    inverse = np.linalg.pinv(chosen.T @ contacted)
    effects = inverse @ chosen.T @ passes

    # Centring on a small trial's own mean shrinks its errors, and a student's nights share one result.
    sizes = rows.groupby("trial")["trial"].transform("size").to_numpy()
    errors = (passes - contacted @ effects) * np.sqrt(sizes / (sizes - 1))
    by_student = (
        pd.DataFrame(chosen * errors[:, None]).groupby(rows["student_id"].to_numpy()).sum().to_numpy()
    )
    margins = Z_95 * np.sqrt(((by_student @ inverse.T) ** 2).sum(axis=0))
    return {
        kind: (float(effect), float(effect - margin), float(effect + margin))
        for kind, effect, margin in zip(kinds, effects, margins, strict=True)
        # An interval this wide says nothing about a share, and one of no width comes from results all alike.
        if 0 < margin < 0.5
    }
