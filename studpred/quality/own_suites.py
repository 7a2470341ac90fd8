"""Runs a data engineer's own suite for a dataset: `<dataset>.json`, as Great Expectations saves one."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from studpred.errors import StudpredError
from studpred.quality.suites import has_crashed, validate_frame

COLUMN_ARGUMENTS = ("column", "column_A", "column_B", "column_list")


@dataclass(frozen=True)
class Failure:
    text: str  # names the expectation and counts rows. What was observed may be a student's, and is left out.
    is_critical: bool


def read_suite(path: Path) -> list[Any]:
    """Its expectations. The library's own reader would pass over one that it does not know."""
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    try:
        listed = json.loads(path.read_text(encoding="utf-8-sig"))["expectations"]
        return [ExpectationConfiguration(**fields).to_domain_obj() for fields in listed]
    except (OSError, ValueError, KeyError, TypeError, GreatExpectationsError) as error:
        cause = " ".join(str(error).split())
        raise StudpredError(f"{path} is not a Great Expectations suite: {cause}") from None


def find_own_failures(path: Path, rows: pd.DataFrame) -> list[Failure]:
    expectations = read_suite(path)
    for expectation in expectations:
        _require_columns(path, expectation, list(rows.columns))
    failures = []
    for expectation, outcome in zip(expectations, validate_frame(path.stem, expectations, rows), strict=True):
        name = _describe(expectation)
        if has_crashed(outcome):
            raise StudpredError(
                f"{name} in {path.name} could not run, which says nothing of the data. "
                "Check that it suits the column's type, and needs no SQL."
            )
        if not outcome.success:
            count = outcome.result.get("unexpected_count")
            text = f"{name} in {path.name} is not met" + (
                f" by {count:,} of {len(rows):,} rows" if count else ""
            )
            failures.append(Failure(text, expectation.severity.value == "critical"))
    return failures


def _list_columns(expectation: Any) -> list[str]:
    named = (getattr(expectation, argument, None) or [] for argument in COLUMN_ARGUMENTS)
    return [name for names in named for name in ([names] if isinstance(names, str) else names)]


def _describe(expectation: Any) -> str:
    columns = _list_columns(expectation)
    return str(expectation.expectation_type) + (f" ({', '.join(columns)})" if columns else "")


def _require_columns(path: Path, expectation: Any, columns: Collection[str]) -> None:
    """The library reports a missing column as an ordinary failure, which would blame the data."""
    for name in _list_columns(expectation):
        if name not in columns:
            raise StudpredError(
                f"{path.name} checks the column {name}, which {path.stem} does not have. "
                f"Its columns are {', '.join(columns)}."
            )
