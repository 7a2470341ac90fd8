"""Card swipes and loans, against the class. No wording may say where someone was, or when."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.features.cohort import count_lag_days
from studpred.features.standing import compute_standing
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Source, Topic, Wording

MONTH_DAYS = 28
MONTH_BITS = (1 << MONTH_DAYS) - 1
MEASURES = ["visits", "recent_visits", "visit_trend", "stay_trend", "late_returns", "loans"]
FACTS = [*(f"card_{name}_standing" for name in MEASURES), "card_use_standing", "card_lag_days"]


def load(classes: Classes) -> pd.DataFrame:
    rows, settings = classes.rows, classes.settings
    if not settings.training.uses_swipes:
        return pd.DataFrame(columns=FACTS, dtype=float)
    found = classes.read(
        "topics/swipes",
        first_night=rows["as_of"].min().date(),
        last_night=rows["as_of"].max().date(),
        places=list(settings.outlook.streams),
    ).set_index("row_id")
    has_cards = pd.Series(rows.index.isin(found.index), rows.index).groupby(rows["class_id"]).transform("any")
    lags = [count_lag_days(classes.warehouse, dataset, rows) for dataset in ("swipes", "loans")]
    standings = compare_with_class(found, rows.loc[has_cards, "class_id"])
    return standings.assign(card_lag_days=pd.concat(lags, axis="columns").max(axis="columns")[has_cards])


def compare_with_class(found: pd.DataFrame, class_ids: pd.Series) -> pd.DataFrame:
    counts = found.drop(columns="late_return_share").reindex(class_ids.index, fill_value=0)
    visits, earlier_visits = count_months(counts["library_bits"])
    stays, earlier_stays = count_months(counts["dormitory_bits"])
    measures = {
        "visits": visits + earlier_visits,
        "recent_visits": visits,
        "visit_trend": np.log1p(visits) - np.log1p(earlier_visits),
        # Residents are compared with each other, so that living at home says nothing.
        "stay_trend": (np.log1p(stays) - np.log1p(earlier_stays)).where(counts["dormitory_bits"] > 0),
        "late_returns": found["late_return_share"].reindex(class_ids.index),
        "loans": counts["loans"],
        "use": visits + earlier_visits + counts["loans"],
    }
    return pd.DataFrame(
        {f"card_{name}_standing": compute_standing(own, class_ids) for name, own in measures.items()}
    )


def count_months(day_bits: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The days that are set in the last four weeks, and in the four before."""
    recent = np.bitwise_count(day_bits & MONTH_BITS).astype(float)
    return recent, np.bitwise_count(day_bits).astype(float) - recent


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {name: rows[f"card_{name}_standing"] for name in MEASURES}


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["card_use_standing"] < -0.4,
        lambda: Reason("Makes less use of the campus's facilities than most classmates"),
    )


CARDS = Source(
    name="cards",
    words="card records",
    is_present=lambda rows: rows["card_use_standing"].notna(),
    absence="none is known for this class lately",
    lag=("card_lag_days", "The record of swipes and loans"),
)
TOPIC = Topic(
    name="swipes",
    needs=CARDS,
    load=load,
    build_inputs=build_inputs,
    prior={"": Prior(0.014)},
    wordings=list_wordings,
)
