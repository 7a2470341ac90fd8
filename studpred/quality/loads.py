"""Expectations of a load as a whole, where `suites.py` has those of each row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from studpred.quality.suites import run_expectations

# What has become tonight of a row that the source gave before.
KEPT, GONE, CHANGED = "kept", "gone", "changed"
Tally = Counter[tuple[str, str]]  # rows, by period and fate


@dataclass(frozen=True)
class Limit:
    fate: str
    share: float
    period: str | None = None  # None is all of them together


@dataclass(frozen=True)
class Breach:
    limit: Limit
    count: int
    total: int


def find_breach(dataset: str, tally: Tally, limits: Sequence[Limit], tolerated_rows: int) -> Breach | None:
    """The first limit that more than `tolerated_rows` break."""
    from great_expectations.expectations import ExpectColumnValuesToNotBeInSet
    from great_expectations.expectations.row_conditions import Column

    kinds = pd.DataFrame(list(tally), columns=["period", "fate"]).astype("category")
    rows = kinds.loc[kinds.index.repeat(list(tally.values()))].reset_index(drop=True)
    limits = [limit for limit in limits if limit.period in (None, *(period for period, _ in +tally))]
    expectations = [
        ExpectColumnValuesToNotBeInSet(
            column="fate",
            value_set=[limit.fate],
            mostly=1 - limit.share,
            row_condition=Column("period") == limit.period if limit.period else None,
        )
        for limit in limits
    ]
    for limit, outcome in zip(limits, run_expectations(dataset, expectations, rows), strict=True):
        if not outcome.success and outcome.result["unexpected_count"] > tolerated_rows:
            return Breach(limit, outcome.result["unexpected_count"], outcome.result["element_count"])
    return None


def has_lost(class_sizes: list[int], total_before: int, share: float) -> bool:
    from great_expectations.expectations import ExpectColumnSumToBeBetween

    expectation = ExpectColumnSumToBeBetween(column="size", min_value=(1 - share) * total_before)
    (outcome,) = run_expectations("roll", [expectation], pd.DataFrame({"size": [0, *class_sizes]}))
    return not outcome.success
