"""Loads events exactly once, however late they come.

The overlap is every event from the watermark's date on, or with an id above the watermark's id. Events outside
it have been taken: the first load sums them at the source. Those inside it are read one by one each night,
and taken unless the ledger has their id. Counts, ledger and watermark commit together.
"""

from datetime import date, datetime, time, timedelta
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.coverage import cover_days
from studpred.ingest.description import EVENT_ID, OCCURRED_AT
from studpred.ingest.extraction import INTEGERS, Extraction
from studpred.ingest.merge import merge_events
from studpred.ingest.staging import Stage, join_sql, list_columns
from studpred.ingest.validation import validate

EARLIEST = date(1971, 1, 1)
DAY = timedelta(days=1)


class EventReader:
    """Compares the source's own columns with constants of their own type, so that its indexes serve."""

    def __init__(
        self, stage: Stage, extraction: Extraction, overlap_date: date, overlap_id: int | None
    ) -> None:
        self.stage, self.extraction = stage, extraction
        self.is_unix_time = extraction.types[OCCURRED_AT.name] in INTEGERS
        is_numbered = extraction.types[EVENT_ID.name] in INTEGERS
        moment = "to_timestamp(occurred_at)" if self.is_unix_time else "occurred_at"
        times = {"event_date": f"{moment}::date"}
        if stage.dataset.has("event_hour"):
            times["event_hour"] = f"date_part('hour', {moment})::integer"
        given = [column.name for column in extraction.columns if column not in (EVENT_ID, OCCURRED_AT)]
        self.names = [*given, *times, "event_count", "event_id", "event_number"]
        self.parameters: dict[str, Any] = {
            "columns": join_sql([*(f"{name}::text" for name in given), *times]),
            "grouping": join_sql(f"event.{name}" for name in (*times, *given)),
            "time_columns": join_sql(f"{value} AS {name}" for name, value in times.items()),
            "event_number": sql.SQL("event_id" if is_numbered else "NULL::bigint"),
            "overlap_start": self._find_start(overlap_date),
            "is_new_id": sql.SQL(
                f"event_id > {overlap_id:d}" if is_numbered and overlap_id is not None else "false"
            ),
        }

    def _find_start(self, day: date) -> date | int:
        zone = self.stage.load.settings.campus.time_zone
        return int(datetime.combine(day, time(), zone).timestamp()) if self.is_unix_time else day

    def _copy(self, query: str, **parameters: Any) -> int:
        rows = self.extraction.render(query, **self.parameters, **parameters)
        return self.extraction.copy(self.stage, rows, self.names)

    def copy_overlap(self) -> int:
        return self._copy(
            "recent_events", is_in_overlap=self.extraction.render("is_in_overlap", **self.parameters)
        )

    def copy_history(self, days: list[date] | None = None) -> None:
        is_wanted = sql.SQL("true")
        if days:
            is_wanted = self.extraction.render(
                "is_on_days", first_start=self._find_start(min(days)), days=days
            )
        self._copy("summed_events", is_wanted=is_wanted)

    def count_days(self, first: date, last: date) -> dict[date, int]:
        bounds = {"first_start": self._find_start(first), "end": self._find_start(last + DAY)}
        return dict(self.extraction.fetch("count_days", **self.parameters, **bounds))


def load_events(stage: Stage, extraction: Extraction) -> None:
    load, result = stage.load, stage.result
    if extraction.feed.is_refill:
        EventReader(stage, extraction, load.latest_date + DAY, None).copy_history()
        validate(stage)
        merge_events(stage)
        result.rows_read = result.rows_merged + result.rows_quarantined + result.rows_filtered
        return

    next_overlap_date = load.as_of - timedelta(days=load.settings.quality.overlap_days)
    mark = next(iter(stage.fetch("ingest/events:watermark")), None)
    reader = EventReader(stage, extraction, *(mark[:2] if mark else (next_overlap_date, None)))
    days_to_reread = _choose_days_to_reread(stage, reader, mark) if mark else []
    if days_to_reread:
        stage.execute("ingest/merge:take_turn")
        stage.execute("ingest/events:forget_days", days=days_to_reread)

    reader.copy_overlap()
    if unusable := stage.fetch_value("ingest/events:count_unusable_ids"):
        raise StudpredError(
            f"event_id of {result.dataset} is missing or repeated in {unusable:,} recent rows, so they could be "
            "counted twice. Give each event one row and its own id; a join may be multiplying them."
        )
    result.filters["already loaded"] = stage.execute("ingest/events:drop_taken")
    stage.execute("ingest/events:enter_in_ledger", latest_date=load.latest_date)
    if days_to_reread or not mark:
        reader.copy_history(days_to_reread)
    (new,) = stage.fetch("ingest/events:add_totals")
    result.rows_read = new.event_count + result.filters["already loaded"]
    totals = dict(stage.fetch("ingest/events:totals", last_date=load.as_of))

    retaken = stage.execute("ingest/events:retake", raw_columns=list_columns(stage.dataset.columns, "raw"))
    if new.event_count or retaken:
        validate(stage, usual_rows=sum(totals.values()) / max(len(totals), 1))
        merge_events(stage)
    if retaken:
        stage.execute("ingest/events:release")
    # A source that has shown nothing yet may still bring its whole history.
    if mark or new.event_count:
        stage.execute("ingest/events:advance", overlap_date=next_overlap_date, highest_id=new.highest_id)
    cover_days(stage, totals, new.first_date)


def _choose_days_to_reread(stage: Stage, reader: EventReader, mark: Any) -> list[date]:
    """Days whose ids or links have changed and, in a thorough load, days on which the source has more.

    A day on which the source has fewer events than it gave has been purged, and ours are kept.
    """
    load = stage.load
    if not (mark.reread_date or load.is_thorough):
        return []
    # Retention may have deleted the days before the first that is covered.
    first = max(mark.first_date or EARLIEST, EARLIEST if load.is_thorough else mark.reread_date)
    ours = dict(stage.fetch("ingest/events:totals", last_date=load.latest_date))
    theirs = reader.count_days(first, load.latest_date)
    missed = {
        day: count - ours.get(day, 0)
        for day, count in theirs.items()
        if day < mark.overlap_date and count > ours.get(day, 0)
    }
    purged = [day for day, count in ours.items() if day >= first and theirs.get(day, 0) < count]
    if missed:
        stage.result.notes.append(f"{sum(missed.values()):,} events had arrived too late for the overlap")
    if purged:
        stage.result.notes.append(
            f"the source has dropped events of {len(purged):,} days, which are kept here"
        )
    remapped = {day for day in theirs if day >= (mark.reread_date or date.max)}.difference(purged)
    return sorted(remapped.union(missed))
