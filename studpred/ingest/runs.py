"""One run of a database source, inside the caller's transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta

from studpred.errors import StudpredError
from studpred.ingest.agreement import judging_roll
from studpred.ingest.connector import Connector
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.ingest.events import load_events
from studpred.ingest.extraction import Extraction
from studpred.ingest.feed import Feed
from studpred.ingest.fingerprints import hash_ahead
from studpred.ingest.journal import take_back
from studpred.ingest.load import Load, LoadResult, Repair
from studpred.ingest.snapshots import load_snapshot
from studpred.ingest.source import SourceDatabase
from studpred.ingest.staging import Stage

YEAR = timedelta(days=366)


@contextmanager
def running_source(load: Load, connector: Connector, present_date: date) -> Iterator[None]:
    """The block loads the feeds. `present_date` is how far the sources' own days have run."""
    if load.repair:
        _take_back_loads(load, load.repair)
    _introduce(load, connector, present_date)
    if load.is_thorough:
        load.warehouse.execute("ingest/snapshots:forget", source=load.source)
    with load.journalling() as is_first, judging_roll(load, connector.datasets):
        yield
    if is_first:
        _refuse_mistyped_date(load)


def load_feeds(load: Load, connector: Connector, database: SourceDatabase) -> Iterator[LoadResult]:
    feeds = connector.list_feeds(load, database)
    if isinstance(feeds, Sequence):  # none waits for another's merge
        hash_ahead(load, database, feeds)
    return (load_feed(load, database, feed) for feed in feeds)


def load_feed(load: Load, database: SourceDatabase, feed: Feed) -> LoadResult:
    dataset = DATASETS[feed.dataset]
    with Stage(load, dataset, feed.placement) as stage:
        stage.result.notes += feed.notes
        stage.result.is_sample = feed.is_sample
        stage.query_text = feed.select + (feed.placement or "")
        extraction = Extraction(database, load.warehouse, feed)
        if dataset.kind is Kind.EVENTS:
            load_events(stage, extraction)
        else:
            load_snapshot(stage, extraction)
    return stage.result


def _take_back_loads(load: Load, repair: Repair) -> None:
    warehouse = load.warehouse
    runs = warehouse.fetch("ingest/journal:runs", source=load.source)
    if not repair.is_from_scratch:
        # The first load may hold what the source has since purged.
        runs = [run for run in runs if run.as_of >= repair.first_date and not run.is_first]
    take_back(warehouse, load.source, runs, is_whole=repair.is_from_scratch)


def _introduce(load: Load, connector: Connector, present_date: date) -> None:
    """Compares the source with its record, and brings that up to date."""
    warehouse, campus = load.warehouse, load.settings.campus
    known = next(iter(warehouse.fetch("ingest/loads:source", source=load.source)), None)
    load.is_zone_changed = bool(known and known.time_zone not in (None, campus.time_zone.key))
    if known and load.is_zone_changed and not load.repair:
        raise StudpredError(
            f"Its days were counted in {known.time_zone}, but time_zone in [campus] is now {campus.time_zone.key}. "
            "Set it back, or run `studpred repair` to count them again."
        )

    # A source shows only its present. Where that is later than `as_of`, dating its changes to `as_of` would let
    # the nights between see ahead. A replay's source has either not got that far, or was there last time too.
    yesterday = campus.find_yesterday()
    is_live = load.as_of >= yesterday or bool(known and known.is_live)
    if is_live:
        load.change_date = max(load.as_of, yesterday)
    elif known and known.present_date:
        has_moved_on = present_date > known.present_date
        load.change_date = max(load.as_of, known.change_date, present_date if has_moved_on else date.min)

    warehouse.execute(
        "ingest/loads:record_source",
        source=load.source,
        is_fallback=connector.is_fallback,
        has_lifelong_ids=connector.has_lifelong_ids,
        time_zone=campus.time_zone.key,
        is_live=is_live,
        present_date=present_date,
        change_date=load.change_date,
    )
    load.has_lifelong_ids = connector.has_lifelong_ids
    load.fallbacks = sorted(
        {*load.fallbacks} - {load.source} | ({load.source} if connector.is_fallback else set())
    )


def _refuse_mistyped_date(load: Load) -> None:
    first_date = load.warehouse.fetch_value("ingest/loads:first_term_date")
    if first_date and load.as_of < min(first_date, load.settings.campus.find_yesterday()) - YEAR:
        raise StudpredError(
            f"{load.as_of} is more than a year before the first term, which starts on {first_date}. "
            "Correct --as-of, or leave it out."
        )
