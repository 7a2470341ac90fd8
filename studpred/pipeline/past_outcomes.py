"""Fills `reporting.past_outcomes`: from what was published or, for terms before go-live, from backtests."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import pandas as pd

from studpred.errors import NotEnoughData, StudpredError
from studpred.models import EARLY_WARNING
from studpred.pipeline.publish import PUBLISH_LOCK
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.planner import join_whole_tables

WEEKS = [3, 6, 9, 12]  # the table has a column for each
# Long enough for a term's leavers to become known.
RECENT_DAYS = 450
NO_REPLAYS = pd.DataFrame({"course_code": [], "student_id": [], "day": [], "risk": []})


def refresh_recent(warehouse: Database, settings: Settings, as_of: date, runs: dict[str, Any]) -> None:
    for term in warehouse.fetch("retention/past_outcomes:stale_terms", as_of=as_of, recent_days=RECENT_DAYS):
        _refresh(warehouse, term.term_code, as_of, NO_REPLAYS)


def replay_terms(
    warehouse: Database, settings: Settings, as_of: date, term_codes: Sequence[str]
) -> Iterator[str]:
    """Gives a line on each term as it is done. With no `term_codes`, all for which predictions may be kept."""
    finished = warehouse.fetch("retention/past_outcomes:finished_terms", as_of=as_of)
    kept = {term.term_code: term for term in finished[: settings.retention.prediction_terms]}
    if not kept:
        raise StudpredError(f"No term had finished, with its results known, by {as_of}.")
    if others := [code for code in term_codes if code not in kept]:
        raise StudpredError(
            f"{others[0]!r} is not among the finished terms whose predictions are kept: {', '.join(kept)}. "
            "retention.prediction_terms sets how many are."
        )
    for code in dict.fromkeys(term_codes or reversed(kept)):
        replays, how = _replay(warehouse, settings, kept[code])
        with warehouse.lock(PUBLISH_LOCK), join_whole_tables(warehouse):
            row_count = _refresh(warehouse, code, as_of, replays)
        yield f"{code}: {row_count:,} enrolments, {how}."


def _replay(warehouse: Database, settings: Settings, term: Any) -> tuple[pd.DataFrame, str]:
    from studpred.pipeline.backtest import backtest

    if term.was_published:
        return NO_REPLAYS, "with the risks that were published"
    days = [7 * week - 1 for week in WEEKS if 7 * week - 1 <= term.length_days]
    try:
        if not days:
            raise NotEnoughData(f"its courses are shorter than {WEEKS[0]} weeks")
        replayed = backtest(warehouse, settings, EARLY_WARNING, [term.term_code], days)
    except NotEnoughData as shortage:
        return NO_REPLAYS, f"without risks, because {str(shortage).rstrip('.')}"
    return replayed.rows.join(replayed.predictions["risk"].dropna(), how="inner"), "with replayed risks"


def _refresh(warehouse: Database, term_code: str, as_of: date, replays: pd.DataFrame) -> int:
    return warehouse.execute(
        "retention/past_outcomes:refresh",
        term_code=term_code,
        as_of=as_of,
        set_weeks=WEEKS,
        course_codes=replays["course_code"].tolist(),
        student_ids=replays["student_id"].tolist(),
        weeks=((replays["day"] + 1) // 7).tolist(),
        risks=replays["risk"].round(6).tolist(),
    )
