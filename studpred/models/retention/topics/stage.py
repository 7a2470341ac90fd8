"""How far the student has come, on what programme, and with what breaks."""

from collections.abc import Iterator

import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording

# Longer than any summer.
LONG_BREAK_DAYS = 180
TREE_FACTS = [
    "earlier_terms", "entry_days", "entry_month", "earned_credits", "credits_a_year", "year_of_study",
    "break_days", "longest_break_days",
]  # fmt: skip
CALENDAR_FACTS = ["start_month", "days_after_term", "decided_share"]


def load(classes: Classes) -> pd.DataFrame:
    rows = classes.rows

    def find_month(days_ago: pd.Series) -> pd.Series:
        return (rows["as_of"] - pd.to_timedelta(days_ago, "D")).dt.month

    profiles = classes.read("retention/facts:profiles").set_index("row_id")
    return (
        classes.read("retention/facts:finalists")
        .set_index("row_id")
        .join(profiles)
        .assign(
            entry_month=find_month(rows["entry_age"]),
            credits_a_year=365 * rows["earned_credits"] / rows["entry_days"].clip(lower=1),
            start_month=find_month(rows["day"]),
            days_after_term=rows["day"] - rows["length_days"],
        )
    )


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        **{name: rows[name].astype("category") for name in ("year_of_study", "programme", "study_mode")},
        "is_new": (rows["earlier_terms"] == 0) * 1.0,
        "after_break": (rows["break_days"] > LONG_BREAK_DAYS) * 1.0,
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["break_days"] > LONG_BREAK_DAYS,
        lambda break_days, term_code: Reason(
            f"Came back for {term_code} after {break_days / 30.4:.0f} months away"
        ),
    )
    yield rows["year_of_study"] == 1, lambda: Reason("Is in their first year")


TOPIC = Topic(
    name="stage",
    load=load,
    build_inputs=build_inputs,
    prior={"programme": Prior(0.05), "": Prior(0.15)},
    wordings=list_wordings,
)
