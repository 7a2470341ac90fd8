"""Loads events exactly once, however late they come.

The overlap is every event from the watermark's date on, or with an id above the watermark's id. Events outside
it have been taken: the first load sums them at the source. Those inside it are read one by one each night,
and taken unless the ledger has them. Counts, ledger and watermark commit together.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.agreement import judge_events
from studpred.ingest.clock import DAY, Clock
from studpred.ingest.coverage import cover_days
from studpred.ingest.description import EVENT_ID, OCCURRED_AT
from studpred.ingest.extraction import INTEGERS, Extraction
from studpred.ingest.feed import Archive, Taken
from studpred.ingest.merge import merge_events
from studpred.ingest.staging import Stage, join_sql
from studpred.ingest.validation import validate

EARLIEST = date(1971, 1, 1)


@dataclass(frozen=True)
class Watermark:
    as_of: date  # of the load that set it
    overlap_date: date
    overlap_id: int | None
    reread_date: date | None  # ids or links have changed from this day on
    first_kept_date: date  # retention has deleted the days before it


class EventReader:
    def __init__(
        self, stage: Stage, extraction: Extraction, overlap_date: date, overlap_id: int | None
    ) -> None:
        self.stage, self.extraction, self.archive = stage, extraction, extraction.feed.archive
        self.overlap_date, self.overlap_id = overlap_date, overlap_id
        self.clock = Clock(extraction.source, extraction.feed.select, stage.load.settings.campus.time_zone)
        is_numbered = extraction.types[EVENT_ID.name] in INTEGERS
        times = {"event_date": f"{self.clock.moment}::date"}
        if stage.dataset.has("event_hour"):
            times["event_hour"] = f"date_part('hour', {self.clock.moment})::integer"
        given = [column.name for column in extraction.columns if column not in (EVENT_ID, OCCURRED_AT)]
        self.names = [*given, *times, "event_count", "event_id", "event_number", "event_moment"]
        self.parameters: dict[str, Any] = {
            "columns": join_sql([*(f"{name}::text" for name in given), *times]),
            "grouping": join_sql(f"event.{name}" for name in (*times, *given)),
            "time_columns": join_sql(f"{value} AS {name}" for name, value in times.items()),
            "event_number": sql.SQL("event_id" if is_numbered else "NULL::bigint"),
            "seconds": sql.SQL(
                "occurred_at" if self.clock.is_unix_time else "date_part('epoch', occurred_at)"
            ),
            "overlap_start": self.clock.find_start(overlap_date),
            "is_new_id": sql.SQL(
                f"event_id > {overlap_id:d}" if is_numbered and overlap_id is not None else "false"
            ),
        }

    def _copy(self, query: str, **parameters: Any) -> int:
        rows = self.extraction.render(query, **self.parameters, **parameters)
        return self.extraction.copy(self.stage, rows, self.names)

    def copy_overlap(self) -> None:
        self._copy("recent_events", is_in_overlap=self.extraction.render("is_in_overlap", **self.parameters))
        if unusable := self.stage.fetch_value("ingest/events:count_unusable_ids"):
            raise StudpredError(
                f"event_id of {self.stage.dataset.name} is missing or repeated in {unusable:,} recent rows, so they "
                "could be counted twice. Give each event one row and its own id; a join may be multiplying them."
            )

    def copy_history(self, days: Collection[date] = ()) -> Taken:
        """The events outside the overlap, on `days` or else on all."""
        if self.archive:
            taken = self.archive.load(self.stage, set(days), self.overlap_date - DAY, self.overlap_id)
            self.stage.result.rows_merged += taken.counts.total()
            return taken
        is_wanted = sql.SQL("true")
        if days:
            first_start = self.clock.find_start(min(days))
            is_wanted = self.extraction.render("is_on_days", first_start=first_start, days=list(days))
        self._copy("summed_events", is_wanted=is_wanted)
        return Taken()

    def find_highest_id(self) -> int | None:
        highest_id: int | None = self.extraction.fetch("highest_id", **self.parameters)[0][0]
        return highest_id


def load_events(stage: Stage, extraction: Extraction) -> None:
    load, result = stage.load, stage.result
    if extraction.feed.is_refill:
        EventReader(stage, extraction, load.latest_date + DAY, None).copy_history()
        validate(stage)
        merge_events(stage)
        result.rows_read = result.rows_merged + result.rows_quarantined + result.rows_filtered
        return

    next_overlap_date = load.as_of - timedelta(days=load.settings.quality.overlap_days)
    if extraction.feed.is_sample:
        # Its rows are judged, but it is too thin to compare with the ledger or with a usual day.
        reader = EventReader(stage, extraction, next_overlap_date, None)
        reader.copy_overlap()
        reader.copy_history()
        validate(stage)
        result.rows_read = result.rows_merged + result.rows_quarantined + result.rows_filtered
        return
    mark = next((Watermark(*row) for row in stage.fetch("ingest/events:watermark", earliest=EARLIEST)), None)
    overlap = (mark.overlap_date, mark.overlap_id) if mark else (next_overlap_date, None)
    reader = EventReader(stage, extraction, *overlap)
    reader.copy_overlap()
    days_to_reread = _forget_days(stage, reader.archive or reader.clock, mark) if mark else []
    result.filters["already loaded"] = stage.execute("ingest/events:drop_renumbered")
    result.filters["already loaded"] += stage.execute("ingest/events:drop_taken")
    stage.execute("ingest/events:enter_in_ledger", latest_date=load.latest_date)
    taken = reader.copy_history(days_to_reread) if days_to_reread or not mark else Taken()
    (new,) = stage.fetch(
        "ingest/events:add_totals",
        taken_days=list(taken.counts),
        taken_counts=list(taken.counts.values()),
        taken_id=taken.highest_id,
    )
    result.rows_read = new.event_count + result.filters["already loaded"]
    totals = dict(stage.fetch("ingest/events:totals", first_date=EARLIEST, last_date=load.as_of))

    retaken = stage.execute("ingest/stage:retake")
    if new.event_count or retaken:
        validate(stage, usual_rows=sum(totals.values()) / max(len(totals), 1))
        merge_events(stage)
    if retaken:
        stage.execute("ingest/events:release")
    if load.repair and mark:
        # Another database may have left an id that this one will not reach for years.
        stage.execute("ingest/events:lower_ids", highest_id=reader.find_highest_id())
    # A source that has shown nothing yet may still bring its whole history.
    if mark or new.event_count:
        stage.execute("ingest/events:advance", overlap_date=next_overlap_date, highest_id=new.highest_id)
    cover_days(stage, totals)


def _forget_days(stage: Stage, source: Archive | Clock, mark: Watermark) -> list[date]:
    """Deletes the days that tonight's reading replaces. Returns those to be read besides the overlap."""
    load = stage.load
    if not load.repair and judge_events(stage, mark.overlap_date, mark.as_of):
        # Of a database that was accepted though it is another, only the overlap is taken. A repair can undo that.
        overlap = stage.fetch("ingest/events:totals", first_date=mark.overlap_date, last_date=date.max)
        stage.execute("ingest/merge:take_turn")
        stage.execute("ingest/events:forget_days", days=[day for day, _ in overlap])
        stage.execute("ingest/events:pass_over_history", overlap_date=mark.overlap_date)
        return []
    if not (mark.reread_date or load.is_thorough):
        return []
    first = max(mark.first_kept_date, EARLIEST if load.is_thorough else mark.reread_date or EARLIEST)
    ours = dict(stage.fetch("ingest/events:totals", first_date=first, last_date=load.latest_date))
    theirs = source.count_days(first, load.latest_date)
    replaced = _choose_days_to_repair(stage, ours, theirs) if load.repair else set()
    days = sorted(replaced | _choose_days_to_mend(stage, mark, ours, theirs, replaced))
    if days:
        stage.execute("ingest/merge:take_turn")
        stage.execute("ingest/events:forget_days", days=days)
        stage.execute("ingest/volume:uncover", days=sorted(replaced))
    return days


def _choose_days_to_mend(
    stage: Stage, mark: Watermark, ours: dict[date, int], theirs: dict[date, int], replaced: set[date]
) -> set[date]:
    """Days whose ids or links have changed, and days on which the source has more.

    A day on which the source has fewer events than it gave has been purged, and ours are kept.
    """
    missed = {
        day: count - ours.get(day, 0)
        for day, count in theirs.items()
        if day < mark.overlap_date and count > ours.get(day, 0) and day not in replaced
    }
    purged = {day for day, count in ours.items() if theirs.get(day, 0) < count} - replaced
    if missed:
        stage.result.notes.append(f"{sum(missed.values()):,} events had arrived too late for the overlap")
    if purged:
        stage.result.notes.append(
            f"the source has dropped events of {len(purged):,} days, which are kept here"
        )
    remapped = {day for day in theirs if day >= (mark.reread_date or date.max)}
    return (remapped - purged).union(missed)


def _choose_days_to_repair(stage: Stage, ours: dict[date, int], theirs: dict[date, int]) -> set[date]:
    """The days from the repair's date on, and the earlier ones that loads since then have changed.

    A source purges its oldest events, so ours are kept up to its first whole day.
    """
    load = stage.load
    assert load.repair
    if not theirs:
        return set()
    since = EARLIEST if load.is_zone_changed else load.repair.first_date
    changed = {row.event_date for row in stage.fetch("ingest/events:changed_days", since=since)}
    days = changed | {day for day in (*ours, *theirs) if day >= since}
    first = min(theirs)
    # In another zone, the first events may fall on the next day.
    if load.is_zone_changed and min(ours, default=first) >= first - DAY:
        return days
    is_first_cut_short = min(ours, default=first) < first and theirs[first] < ours.get(first, 0)
    return {day for day in days if day > first or (day == first and not is_first_cut_short)}
