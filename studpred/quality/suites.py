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
    import great_expectations as gx

    frame = observations.set_axis([check.reason for check in checks], axis="columns")
    batch = define_batch().get_batch(batch_parameters={"dataframe": frame})
    suite = gx.ExpectationSuite(suite_name, expectations=[_build_expectation(check) for check in checks])
    validation = batch.validate(
        suite, result_format={"result_format": "COMPLETE", "partial_unexpected_count": 0}
    )
    outcomes = {result.expectation_config.kwargs["column"]: result.result for result in validation.results}
    failures = []
    for check in checks:
        outcome = outcomes.get(check.reason, {})
        rows = outcome.get("unexpected_index_list") or []
        # The library reports a check that crashed as an ordinary failure, with no count.
        if outcome.get("unexpected_count") != len(rows):
            raise StudpredError(
                f"The check '{check.reason}' of {suite_name} could not run, which says nothing of the data. "
                "Install the tested version of great-expectations."
            )
        failures.append(rows)
    return failures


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
