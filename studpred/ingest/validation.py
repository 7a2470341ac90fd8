"""Gives each staged row its verdict, and holds the source back when too many are bad."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psycopg2 import sql

from studpred.errors import HeldBack
from studpred.ingest.description import KNOWN_DATE, Column, Kind
from studpred.ingest.preparation import prepare
from studpred.ingest.staging import REGISTER, Stage, join_sql, list_columns
from studpred.quality.loads import Share, is_too_many
from studpred.quality.own_suites import find_own_failures
from studpred.quality.suites import Bounds, find_unexpected
from studpred.warehouse.frames import read_frame

YEARS = (1971, 2200)  # 1970 is what an unset Unix time looks like
DISPUTED = "another row has the same key and different values"
OWN_FILTERS = ("erased on request", "past its retention period", "also given under its new name")


@dataclass(frozen=True)
class Check:
    """An expectation of one observed value: within `bounds`, among `allowed`, or with neither, not null."""

    reason: str  # what is wrong with a row that fails
    observed: str  # a SQL expression over the staged row
    bounds: Bounds | None = None
    allowed: tuple[Any, ...] = ()


def list_checks(stage: Stage) -> list[Check]:
    """The dataset's suite. A row is quarantined for the first check that it fails."""
    checks = []
    for column in stage.dataset.columns:
        name = column.name
        if column.is_required:
            checks.append(Check(f"{name} is missing", f"nullif({name} IS NOT NULL, false)"))
        if column.allowed:
            checks.append(
                Check(f"{name} is not one of {', '.join(column.allowed)}", name, allowed=column.allowed)
            )
        if column.bounds:
            # Bounds are whole, so all the fractions between two whole numbers can be observed as one.
            # pandas would take NaN for a missing value, and let it pass.
            fraction = f"CASE {name} WHEN 'NaN' THEN 'Infinity' ELSE (floor({name}) + ceil({name})) / 2 END"
            number = fraction if column.type == "float8" else name
            checks.append(
                Check("{} is outside {:,.0f} to {:,.0f}".format(name, *column.bounds), number, column.bounds)
            )
        if column.type == "date" and not name.startswith("valid_"):
            checks.append(
                Check(
                    "{} is outside the years {} to {}".format(name, *YEARS),
                    f"date_part('year', {name})",
                    YEARS,
                )
            )
    return checks + [
        Check(rule.reason, f"rule_{number}", allowed=(True,)) for number, rule in enumerate(stage.rules)
    ]


def judge_rows(stage: Stage) -> None:
    prepare(stage)
    _apply_suite(stage)


def validate(stage: Stage, usual_rows: float = 0) -> None:
    """A night with fewer events than `usual_rows` is allowed as many bad ones as a usual night."""
    judge_rows(stage)
    if stage.dataset.kind is not Kind.EVENTS:
        _mark_repeats(stage)
    clear_quarantine(stage)
    if stage.result.rows_quarantined:
        stage.execute("ingest/stage:quarantine")
        limit_bad_rows(stage, usual_rows)
    if stage.own_suite and (stage.result.rows_merged or not stage.is_event_feed):
        _apply_own_suite(stage, stage.own_suite)
    # Undoing an import keeps the register's rows that others refer to, so nothing can rest on those.
    if stage.load.is_import and stage.dataset.name not in REGISTER:
        stage.execute("ingest/journal:note_foundations", run_id=stage.load.run_id)


def clear_quarantine(stage: Stage) -> None:
    stage.execute(
        "ingest/stage:clear_quarantine",
        is_snapshot=not stage.is_event_feed,
        still_bad_ids=stage.still_bad_ids,
    )


def _apply_own_suite(stage: Stage, path: Path) -> None:
    """It sees the rows that passed ours, as they would be merged."""
    rows = read_frame(stage.load.warehouse, "ingest/stage:passed", **stage.parameters)
    # A suite's bounds for a date are dates, which pandas will not compare with its own times.
    dates = {name: rows[name].dt.date for name in rows.select_dtypes("datetime")}
    failures = find_own_failures(path, rows.assign(**dates))
    stage.result.notes += [failure.text for failure in failures if not failure.is_critical]
    if critical := [failure.text for failure in failures if failure.is_critical]:
        stage.load.hold_back(f"{'; '.join(critical)}. Correct the rows, or the suite.")


def _apply_suite(stage: Stage) -> None:
    checks = list_checks(stage)
    # The rows, counted for each combination of observed values.
    groups = stage.fetch(
        "ingest/stage:observe",
        observed=join_sql(f"{check.observed} AS value_{number}" for number, check in enumerate(checks)),
        positions=join_sql(str(position + 1) for position in range(len(checks) + 2)),
        weight=sql.SQL("event_count" if stage.is_event_feed else "1"),
    )
    kept = [group for group in groups if group.filter is None]
    reasons: dict[Any, str] = {}
    verdicts = []
    for number, check in enumerate(checks):
        stage.result.reasons[check.reason] += 0  # so that the load's record lists it
        values = [getattr(group, f"value_{number}") for group in kept]
        if unexpected := find_unexpected(check.reason, values, check.bounds, check.allowed):
            verdicts.append(_build_verdict(check, unexpected))
            for group, value in zip(kept, values, strict=True):
                if value in unexpected:
                    reasons.setdefault(group, check.reason)
    if verdicts:
        stage.execute("ingest/stage:mark_failures", verdicts=sql.SQL(" ").join(verdicts))
    for group in groups:
        _count_group(stage, group, reasons.get(group))


def _build_verdict(check: Check, unexpected: set[Any]) -> sql.Composable:
    test = (
        sql.SQL("IS NULL") if None in unexpected else sql.SQL("IN {}").format(sql.Literal(tuple(unexpected)))
    )
    return sql.SQL("WHEN ({}) {} THEN {}").format(sql.SQL(check.observed), test, sql.Literal(check.reason))


def _count_group(stage: Stage, group: Any, reason: str | None) -> None:
    result = stage.result
    # A row from quarantine counts as read again only when it leaves.
    if group.is_retaken and reason:
        return
    if group.is_retaken:
        result.rows_read += group.row_count
    if reason:
        result.reasons[reason] += group.row_count
    elif group.filter is None:
        result.rows_merged += group.row_count
    else:
        result.filters[group.filter] += group.row_count
        if group.filter not in OWN_FILTERS and f"'{group.filter}'" not in stage.query_text:
            result.unvetted.add(group.filter)


def _is_unique(stage: Stage, columns: Iterable[Column]) -> bool:
    """Much quicker than finding the repeats. Now and then it says no where there are none."""
    return bool(stage.fetch_value("ingest/stage:is_unique", identity=list_columns(columns)))


def _mark_repeats(stage: Stage) -> None:
    dataset = stage.dataset
    identity = [*dataset.key, *([KNOWN_DATE] if dataset.kind is Kind.VERSIONED else [])]
    stage.result.reasons[DISPUTED] += 0
    stage.has_unique_keys = _is_unique(stage, dataset.key)
    if stage.has_unique_keys or (KNOWN_DATE in identity and _is_unique(stage, identity)):
        return
    (counts,) = stage.fetch(
        "ingest/stage:mark_repeats",
        identity=list_columns(identity),
        preference=sql.SQL(dataset.preference or "raw_id"),
        is_strict=dataset.preference is None,
        reason=DISPUTED,
    )
    stage.result.reasons[DISPUTED] += counts.disputed
    stage.result.filters["repeated"] += counts.repeated
    stage.result.rows_merged -= counts.disputed + counts.repeated


def limit_bad_rows(stage: Stage, usual_rows: float = 0) -> None:
    quality, result = stage.load.settings.quality, stage.result
    bad = result.rows_quarantined
    judged = bad + result.rows_merged + result.filters["unchanged"]
    # A quiet night's few events say little about a feed, but a snapshot is all there is.
    is_enough = bad > quality.tolerated_rows or (bad > judged / 2 and not stage.is_event_feed)
    if is_enough and is_too_many("bad rows", Share(bad, max(judged, usual_rows)), quality.max_bad_share):
        stage.load.bad_rows = stage.fetch("ingest/stage:sample")
        raise HeldBack(
            f"{bad:,} of {judged:,} rows of {result.dataset} are bad: {result.describe_reasons()}. "
            "Correct them, or raise max_bad_share in [quality]."
        )
