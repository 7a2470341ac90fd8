"""When work was handed in, against the class: a deadline that was moved for all makes nobody late."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.features.gradebook import compute_means
from studpred.features.standing import compute_standing
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording, describe_part
from studpred.models.early_warning.topics.missed import WORK

LATENESS_LIMIT_DAYS = 10


def load(classes: Classes) -> pd.DataFrame:
    work = classes.work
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


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        "mean": rows["lateness"] / 2,
        "early": rows["lateness"].clip(upper=0) / 2,
        "latest": rows["latest_lateness"] / 2,
        "share": rows["late_count"] / rows["handed_count"],
        "order": rows["handing_standing"],
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["late_count"] > 0,
        lambda late_count, handed_count: Reason(
            f"Handed in {describe_part(late_count, handed_count, 'piece')} of work late"
        ),
    )


TOPIC = Topic(
    name="lateness",
    needs=WORK,
    load=load,
    build_inputs=build_inputs,
    prior={"": Prior(0.014)},
    wordings=list_wordings,
)
