"""Gives each staged row its verdict, and holds the source back when too many are bad."""

from pathlib import Path

import pandas as pd
from psycopg2 import sql

from studpred.errors import HeldBack
from studpred.ingest.description import KNOWN_DATE, Kind
from studpred.ingest.preparation import prepare
from studpred.ingest.staging import REGISTER, Stage, join_sql, list_columns
from studpred.quality.own_suites import find_own_failures
from studpred.quality.suites import Check, find_failures
from studpred.warehouse.frames import read_frame

YEARS = (1971, 2200)  # 1970 is what an unset Unix time looks like
DISPUTED = "another row has the same key and different values"
OWN_FILTERS = ("erased on request", "past its retention period", "also given under its new name")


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


def validate(stage: Stage, usual_rows: float = 0) -> None:
    """A night with fewer events than `usual_rows` is allowed as many bad ones as a usual night."""
    prepare(stage)
    _apply_suite(stage)
    if stage.dataset.kind is not Kind.EVENTS:
        _mark_repeats(stage)
    stage.execute("ingest/stage:clear_quarantine", is_snapshot=not stage.is_event_feed)
    if stage.result.rows_quarantined:
        stage.execute("ingest/stage:quarantine")
        _limit_bad_rows(stage, usual_rows)
    if stage.own_suite and (stage.result.rows_merged or not stage.is_event_feed):
        _apply_own_suite(stage, stage.own_suite)
    # Undoing an import keeps the register's rows that others refer to, so nothing can rest on those.
    if stage.load.is_import and stage.dataset.name not in REGISTER:
        stage.execute("ingest/journal:note_foundations", run_id=stage.load.run_id)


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
    checks, result = list_checks(stage), stage.result
    result.reasons.update({check.reason: 0 for check in checks})
    rows = stage.fetch(
        "ingest/stage:observe",
        observed=join_sql(f"{check.observed} AS value_{number}" for number, check in enumerate(checks)),
        positions=join_sql(str(position + 1) for position in range(len(checks) + 2)),
        weight=sql.SQL("event_count" if stage.is_event_feed else "1"),
    )
    kept = [row for row in rows if row.filter is None]
    observed = [row[2:-1] for row in kept]
    observations = pd.DataFrame(observed, columns=range(len(checks)))
    observations = observations.astype({number: float for number, check in enumerate(checks) if check.bounds})
    failures = find_failures(stage.dataset.name, checks, observations) if kept else [[] for _ in checks]

    reasons: dict[int, str] = {}
    verdicts = []
    for number, (check, failed) in enumerate(zip(checks, failures, strict=True)):
        reasons = dict.fromkeys(failed, check.reason) | reasons
        if values := {observed[position][number] for position in failed}:
            test = (
                sql.SQL("IS NULL") if None in values else sql.SQL("IN {}").format(sql.Literal(tuple(values)))
            )
            verdicts.append(
                sql.SQL("WHEN ({}) {} THEN {}").format(
                    sql.SQL(check.observed), test, sql.Literal(check.reason)
                )
            )
    if verdicts:
        stage.execute("ingest/stage:mark_failures", verdicts=sql.SQL(" ").join(verdicts))

    for row in rows:
        if row.filter:
            result.filters[row.filter] += row.row_count
            if row.filter not in OWN_FILTERS and f"'{row.filter}'" not in stage.query_text:
                result.unvetted.add(row.filter)
    for position, row in enumerate(kept):
        if position not in reasons:
            result.rows_merged += row.row_count
        elif not row.is_retaken:
            result.reasons[reasons[position]] += row.row_count
        # A row from quarantine counts as read again only when it leaves.
        if row.is_retaken and position not in reasons:
            result.rows_read += row.row_count
    result.rows_read += sum(row.row_count for row in rows if row.filter and row.is_retaken)


def _mark_repeats(stage: Stage) -> None:
    dataset = stage.dataset
    (counts,) = stage.fetch(
        "ingest/stage:mark_repeats",
        identity=list_columns([*dataset.key, *([KNOWN_DATE] if dataset.kind is Kind.VERSIONED else [])]),
        preference=sql.SQL(dataset.preference or "raw_id"),
        is_strict=dataset.preference is None,
        reason=DISPUTED,
    )
    stage.result.reasons[DISPUTED] += counts.disputed
    stage.result.filters["repeated"] += counts.repeated
    stage.result.rows_merged -= counts.disputed + counts.repeated


def _limit_bad_rows(stage: Stage, usual_rows: float) -> None:
    quality, result = stage.load.settings.quality, stage.result
    bad = result.rows_quarantined
    judged = bad + result.rows_merged + result.filters["unchanged"]
    # A quiet night's few events say little about a feed, but a snapshot is all there is.
    is_enough = bad > quality.tolerated_rows or (bad > judged / 2 and not stage.is_event_feed)
    if is_enough and bad > quality.max_bad_share * max(judged, usual_rows):
        stage.load.bad_rows = stage.fetch("ingest/stage:sample")
        raise HeldBack(
            f"{bad:,} of {judged:,} rows of {result.dataset} are bad: {result.describe_reasons()}. "
            "Correct them, or raise max_bad_share in [quality]."
        )
