"""Extracts, validates and merges: each source, or each imported file, in one transaction."""

import logging
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

import psycopg2

from studpred.errors import HeldBack, StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load, LoadResult
from studpred.ingest.source import SourceDatabase
from studpred.settings import Settings
from studpred.sources.connections import find_connector, open_source, require_sources
from studpred.sources.connections import list_sources as list_sources
from studpred.warehouse.database import Database, describe_error

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def ingest(warehouse: Database, settings: Settings, as_of: date, *, is_thorough: bool = False) -> list[str]:
    """Loads every source. One that fails does not stop the others, and is reported once they are done."""
    summaries, errors = [], []
    for source in require_sources(settings):
        try:
            summaries.append(ingest_source(warehouse, settings, source, as_of, is_thorough=is_thorough))
            log.info("%s", summaries[-1])
        except StudpredError as error:
            errors.append(error)
    if len(errors) > 1:
        raise StudpredError("\n".join(map(str, errors))) from errors[0]
    if errors:
        raise errors[0]
    return summaries


def ingest_source(
    warehouse: Database, settings: Settings, source: str, as_of: date, *, is_thorough: bool = False
) -> str:
    """Takes in what is new, or nothing. A thorough load trusts neither fingerprints nor watermarks."""
    with warehouse.lock(f"ingest {source}"):
        load = Load(warehouse, settings, source, as_of, is_thorough=is_thorough)
        connector = find_connector(settings, source)
        load.record_start(connector.datasets)
        try:
            with open_source(settings, source) as database, warehouse.transaction():
                warehouse.execute("ingest/loads:hold_erasures")
                if is_thorough:
                    warehouse.execute("ingest/snapshots:forget", source=source)
                for feed in connector.list_feeds(load, database):
                    log.info("  %s", load_feed(load, database, feed))
                load.record_end("loaded")
        except (StudpredError, psycopg2.Error) as error:
            raise _record_failure(load, error) from error
    return _summarise(load)


def find_unsound_datasets(warehouse: Database, settings: Settings) -> dict[str, str]:
    """The datasets whose newest load did not succeed, each with the source that should have brought it."""
    sources = [source for wave in list_sources(settings) for source in wave]
    return dict(warehouse.fetch("ingest/loads:unsound", sources=sources))


def load_feed(load: Load, database: SourceDatabase, feed: Feed) -> LoadResult:
    from studpred.ingest.events import load_events
    from studpred.ingest.extraction import Extraction
    from studpred.ingest.snapshots import load_snapshot
    from studpred.ingest.staging import Stage

    dataset = DATASETS[feed.dataset]
    with Stage(load, dataset, feed.placement) as stage:
        stage.result.notes += feed.notes
        (load_events if dataset.kind is Kind.EVENTS else load_snapshot)(
            stage, Extraction(database, load.warehouse, feed)
        )
    return stage.result


def _record_failure(load: Load, error: StudpredError | psycopg2.Error) -> StudpredError:
    is_held_back = isinstance(error, HeldBack)
    cause = (
        f"The warehouse answered: {describe_error(error)}." if isinstance(error, psycopg2.Error) else error
    )
    place = f" at {load.results[-1].dataset}" if load.results else ""
    verdict = "was held back" if is_held_back else f"failed{place}"
    message = f"{load.source} {verdict}, and nothing of it was loaded. {cause}"
    if not load.warehouse.connection.closed:
        with load.warehouse.transaction():
            load.record_end("held_back" if is_held_back else "failed", message)
    return (HeldBack if is_held_back else StudpredError)(message)


def _summarise(load: Load) -> str:
    results = load.results
    return (
        f"{load.source}: {sum(result.rows_read for result in results):,} rows read, "
        f"{sum(result.rows_merged for result in results):,} merged, "
        f"{sum(result.rows_quarantined for result in results):,} quarantined, "
        f"{sum(result.rows_filtered for result in results):,} filtered"
        + "".join(f"; {result.dataset}: {note}" for result in results for note in result.notes)
        + "."
    )


def load_frames(
    warehouse: Database,
    settings: Settings,
    source: str,
    frames: Mapping[str, "pd.DataFrame"],
    as_of: date,
    id_system: str | None = None,
) -> list[LoadResult]:
    """Imports frames, by dataset name, in place of what `source` brought of them before. All or nothing.

    With `id_system`, their student ids are that system's in `identities`, such as card numbers.
    """
    from studpred.ingest.frames import load_frame

    if unknown := set(frames).difference(DATASETS):
        raise StudpredError(f"There is no dataset {min(unknown)}. The datasets are {', '.join(DATASETS)}.")
    names = [name for name in DATASETS if name in frames and len(frames[name])]
    with warehouse.transaction():
        load = Load(warehouse, settings, source, as_of, is_import=True)
        load.id_system = id_system or source
        warehouse.execute("ingest/loads:hold_imports")
        warehouse.execute("ingest/loads:hold_erasures")
        load.record_start(names)
        for name in names:
            log.info("%s", load_frame(load, DATASETS[name], frames[name]))
        load.record_end("loaded")
    return load.results
