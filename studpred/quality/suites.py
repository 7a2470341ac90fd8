"""Runs Great Expectations.

An expectation sees each distinct value once, not each row. Millions of rows come to a few hundred values with the
same verdicts, and no student's id is among them.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any

import pandas as pd

from studpred.errors import StudpredError

Bounds = tuple[float, float]
# By an expectation's bounds and allowed values, whether each value that it has seen is unexpected. Datasets share
# most of their expectations and values, and the library takes as long over one value as over thousands.
_verdicts: defaultdict[Any, dict[Any, bool]] = defaultdict(dict)


def find_unexpected(
    name: str, values: Iterable[Any], bounds: Bounds | None = None, allowed: tuple[Any, ...] = ()
) -> set[Any]:
    """Those that are not within `bounds`, or not among `allowed`, or with neither, are None."""
    distinct, verdicts = set(values), _verdicts[bounds, allowed]
    if unseen := list(distinct - verdicts.keys()):
        define_batch()
        frame = pd.DataFrame({"value": pd.Series(unseen, dtype=float if bounds else object)})
        (outcome,) = validate_frame(name, [_build_expectation(bounds, allowed)], frame, "COMPLETE")
        if has_crashed(outcome):
            raise StudpredError(
                f"The check '{name}' could not run, which says nothing of the data. "
                "Install the tested version of great-expectations."
            )
        failed = set(outcome.result["unexpected_index_list"])
        verdicts.update({value: position in failed for position, value in enumerate(unseen)})
    return {value for value in distinct if verdicts[value]}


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


def _build_expectation(bounds: Bounds | None, allowed: tuple[Any, ...]) -> Any:
    from great_expectations import expectations

    if bounds:
        return expectations.ExpectColumnValuesToBeBetween(
            column="value", min_value=bounds[0], max_value=bounds[1]
        )
    if allowed:
        return expectations.ExpectColumnValuesToBeInSet(column="value", value_set=list(allowed))
    return expectations.ExpectColumnValuesToNotBeNull(column="value")


@cache
def define_batch() -> Any:
    """The first call imports the library, which takes seconds."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    _defer_statistics()
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("staging").add_dataframe_asset("observations")
    return asset.add_batch_definition_whole_dataframe("load")


def _defer_statistics() -> None:
    """Over a third of the library's import is scipy.stats, which few suites use. It now loads on its first use."""
    import scipy

    if "scipy.stats" not in sys.modules and (spec := find_spec("scipy.stats")) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        scipy.stats = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(scipy.stats)
