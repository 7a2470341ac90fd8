"""Extracts, validates and merges: each source, or each imported file, in one transaction."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import psycopg2

from studpred.errors import HeldBack, StudpredError
from studpred.ingest.connector import Connector
from studpred.ingest.datasets import DATASETS
from studpred.ingest.load import Load, LoadResult, Repair
from studpred.ingest.source import SourceDatabase, SourceError, find_answer, name_condition
from studpred.pipeline.journal import recorded
from studpred.pipeline.side_by_side import run_side_by_side
from studpred.settings import Settings
from studpred.sources.connections import are_independent, find_connector, open_source, require_sources
from studpred.sources.connections import list_sources as list_sources
from studpred.warehouse.database import Database, describe_error

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
# The classes of error in which PostgreSQL quotes a row's value.
QUOTING_CLASSES = ("22", "23", "P0")


class _Outcome(NamedTuple):
    summary: str = ""
    error: StudpredError | None = None
    answer: str = ""  # the source's own words, since an error loses its cause on the way from a worker


def ingest(warehouse: Database, settings: Settings, as_of: date, **options: Any) -> list[str]:
    """Loads every source. One that fails does not stop the others, and is reported once they are done."""
    require_sources(settings)
    outcomes = [
        outcome
        for wave in list_sources(settings)
        for outcome in _load_wave(warehouse, settings, wave, as_of, options)
    ]
    errors = [outcome.error for outcome in outcomes if outcome.error]
    answers = "\n".join(outcome.answer for outcome in outcomes if outcome.answer)
    if len(errors) > 1 or answers:
        raise SourceError("\n".join(map(str, errors)), answers) from errors[0]
    if errors:
        raise errors[0]
    return [outcome.summary for outcome in outcomes]


def _load_wave(
    warehouse: Database, settings: Settings, sources: list[str], as_of: date, options: dict[str, Any]
) -> list[_Outcome]:
    from studpred.quality.suites import define_batch

    def load(connection: Database, source: str) -> _Outcome:
        try:
            summary = ingest_source(connection, settings, source, as_of, **options)
        except StudpredError as error:
            return _Outcome(error=error, answer=find_answer(error))
        log.info("%s", summary)
        return _Outcome(summary)

    def load_apart(source: str) -> _Outcome:
        with warehouse.reconnect() as connection:
            return load(connection, source)

    # A repair has every source read again, so two would only wait for each other.
    if len(sources) < 2 or options.get("repair") or not are_independent(settings, sources):
        return [load(warehouse, source) for source in sources]
    define_batch()  # once, for all the workers
    # Moodle is listed last, and takes longest.
    return list(run_side_by_side([partial(load_apart, source) for source in reversed(sources)]))[::-1]


@recorded("load")
def ingest_source(
    warehouse: Database,
    settings: Settings,
    source: str,
    as_of: date,
    *,
    is_thorough: bool = False,
    is_accepted: bool = False,
    repair: Repair | None = None,
) -> str:
    """Takes in what is new, or nothing. `Load` explains the options."""
    from studpred.ingest.runs import load_feeds, running_source
    from studpred.pipeline.identity import follow_new_ids
    from studpred.pipeline.staffing import follow_staffing

    with warehouse.lock(f"ingest {source}"):
        load = Load(
            warehouse,
            settings,
            source,
            as_of,
            is_thorough=is_thorough,
            is_accepted=is_accepted,
            repair=repair,
        )
        try:
            connector = find_connector(settings, source)
            load.record_start(connector.datasets)
            with open_source(settings, source) as database:
                present_date = _find_present(load, connector, database)
                with warehouse.transaction():
                    warehouse.execute("ingest/loads:hold_erasures")
                    with running_source(load, connector, present_date):
                        for result in load_feeds(load, connector, database):
                            log.info("  %s/%s", source, result)
                    load.record_end("loaded")
        except (StudpredError, psycopg2.Error) as error:
            raise _record_failure(load, error) from error
    merges = follow_new_ids(warehouse, load.as_of)
    if merges or {"students", "staff"} & set(connector.datasets):
        follow_staffing(warehouse, settings)
    return _summarise(load) + merges


def find_unsound_datasets(warehouse: Database, settings: Settings) -> dict[str, str]:
    """The datasets whose newest load did not succeed, each with the source that should have brought it."""
    sources = [source for wave in list_sources(settings) for source in wave]
    return dict(warehouse.fetch("ingest/loads:unsound", sources=sources))


def _find_present(load: Load, connector: Connector, database: SourceDatabase) -> date:
    """How far the sources' own days have run, going by this one's events or else by another's."""
    from studpred.ingest.clock import Clock

    settings, yesterday = load.settings, load.settings.campus.find_yesterday()
    if load.as_of >= yesterday:
        return load.as_of

    def read(asked: SourceDatabase, select: str) -> date:
        return Clock(asked, select, settings.campus.time_zone).find_present(load.as_of, yesterday)

    if connector.select_events:
        database.execute("ingest/check:mark")
        try:
            return read(database, connector.select_events(database))
        except SourceError:
            if database.connection.closed:
                raise
            database.execute("ingest/check:undo")  # the load itself will name the fault, and its dataset
            return load.as_of
    for other in require_sources(settings):
        with suppress(StudpredError):
            if select_events := find_connector(settings, other).select_events:
                with open_source(settings, other) as asked:
                    return read(asked, select_events(asked))
    return load.as_of


def _record_failure(load: Load, error: StudpredError | psycopg2.Error) -> StudpredError:
    is_held_back = isinstance(error, HeldBack)
    cause = str(error)
    if isinstance(error, psycopg2.Error):
        is_quoting = (error.pgcode or "").startswith(QUOTING_CLASSES)
        cause = f"The warehouse answered: {name_condition(error) if is_quoting else describe_error(error)}."
    place = f" at {load.results[-1].dataset}" if load.results else ""
    verdict = "was held back" if is_held_back else f"failed{place}"
    message = f"{load.source} {verdict}, and nothing of it was loaded. {cause}"
    if not load.warehouse.connection.closed:
        with load.warehouse.transaction():
            load.record_end("held_back" if is_held_back else "failed", message)
    return (HeldBack if is_held_back else StudpredError)(message)


def _summarise(load: Load) -> str:
    results = load.results
    summary = (
        f"{load.source}: {sum(result.rows_read for result in results):,} rows read, "
        f"{sum(result.rows_merged for result in results):,} merged, "
        f"{sum(result.rows_quarantined for result in results):,} quarantined, "
        f"{sum(result.rows_filtered for result in results):,} filtered"
        + "".join(f"; {result.dataset}: {note}" for result in results for note in result.notes)
        + "."
    )
    if load.has_passed_doubt:
        summary += f" If accepting it proves wrong, run `studpred repair --from {load.as_of}`."
    if load.is_zone_changed:
        summary += (
            f" If the new time zone is a mistake, set it back and run `studpred repair --from {load.as_of}`."
        )
    return summary


def load_frames(
    warehouse: Database,
    settings: Settings,
    source: str,
    frames: Mapping[str, pd.DataFrame],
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
    if not names:
        return []
    with warehouse.transaction():
        warehouse.execute("ingest/loads:hold_imports")
        warehouse.execute("ingest/loads:hold_erasures")
        load = Load(warehouse, settings, source, as_of, is_import=True)
        load.id_system = id_system or source
        load.record_start(names)
        with load.journalling():
            for name in names:
                log.info("%s", load_frame(load, DATASETS[name], frames[name]))
        load.record_end("loaded")
    return load.results
