"""Runs a dataset's Great Expectations suite.

The suite sees each distinct combination of the checked values once, not each row. Millions of rows come to
a few thousand combinations with the same verdicts, and no student's id is among them.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from studpred.errors import StudpredError


@dataclass(frozen=True)
class Check:
    """An expectation of one observed value: within `bounds`, among `allowed`, or with neither, not null."""

    reason: str  # what is wrong with a row that fails
    observed: str  # a SQL expression over the staged row
    bounds: tuple[float, float] | None = None
    allowed: tuple[Any, ...] = ()


def find_failures(suite_name: str, checks: Sequence[Check], observations: pd.DataFrame) -> list[list[int]]:
    """For each check, the rows of `observations` that fail it. Its columns are in the order of `checks`."""
    frame = observations.set_axis([check.reason for check in checks], axis="columns")
    outcomes = run_expectations(
        suite_name, [_build_expectation(check) for check in checks], frame, "COMPLETE"
    )
    return [outcome.result["unexpected_index_list"] for outcome in outcomes]


def run_expectations(
    suite_name: str, expectations: Sequence[Any], frame: pd.DataFrame, detail: str = "SUMMARY"
) -> list[Any]:
    """As `validate_frame`, for our own expectations, none of which should crash."""
    outcomes = validate_frame(suite_name, expectations, frame, detail)
    for expectation, outcome in zip(expectations, outcomes, strict=True):
        if has_crashed(outcome):
            raise StudpredError(
                f"The check '{expectation.column}' of {suite_name} could not run, which says nothing of the data. "
                "Install the tested version of great-expectations."
            )
    return outcomes


def validate_frame(
    suite_name: str, expectations: Sequence[Any], frame: pd.DataFrame, detail: str = "SUMMARY"
) -> list[Any]:
    """Each expectation's result, in their order. A summary lists no value from a row."""
    import great_expectations as gx

    # The library reorders its results.
    numbered = [
        expectation.copy(update={"meta": {"number": number}, "id": None})
        for number, expectation in enumerate(expectations)
    ]
    batch = define_batch().get_batch(batch_parameters={"dataframe": frame})
    validation = batch.validate(
        gx.ExpectationSuite(suite_name, expectations=numbered),
        result_format={"result_format": detail, "partial_unexpected_count": 0},
    )
    outcomes = {result.expectation_config.meta["number"]: result for result in validation.results}
    return [outcomes[number] for number in range(len(numbered))]


def has_crashed(outcome: Any) -> bool:
    """The library reports that as an ordinary failure, with the cause under each metric's name."""
    return bool(outcome.exception_info.get("raised_exception", bool(outcome.exception_info)))


def _build_expectation(check: Check) -> Any:
    from great_expectations import expectations

    if check.bounds:
        low, high = check.bounds
        return expectations.ExpectColumnValuesToBeBetween(column=check.reason, min_value=low, max_value=high)
    if check.allowed:
        return expectations.ExpectColumnValuesToBeInSet(column=check.reason, value_set=list(check.allowed))
    return expectations.ExpectColumnValuesToNotBeNull(column=check.reason)


@cache
def define_batch() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("staging").add_dataframe_asset("observations")
    return asset.add_batch_definition_whole_dataframe("load")
