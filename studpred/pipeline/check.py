"""Rehearses a load and rolls it back, to name everything that is wrong with a set-up."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from typing import Literal

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.extraction import Extraction
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load
from studpred.ingest.runs import load_feed, running_source
from studpred.ingest.sampling import draw_sample
from studpred.ingest.source import SourceDatabase, find_answer
from studpred.ingest.staging import REFERENCE_RULES
from studpred.settings import Settings
from studpred.sources.connections import find_connector, open_source, require_sources
from studpred.sources.queries import is_starter
from studpred.warehouse.database import Database

EXAMPLES = 3
FIXES = {
    REFERENCE_RULES["term"].reason: "Add these terms to terms.sql, or spell their codes as it does.",
    REFERENCE_RULES[
        "offering"
    ].reason: "Add them to offerings.sql, or to course_links.sql for Moodle's courses.",
    REFERENCE_RULES["student"].reason: (
        "Add them to students.sql or, if this source has its own ids, to identities.sql with id_system '{source}'."
    ),
    REFERENCE_RULES["assessment"].reason: "Add them to assessments.sql.",
    **{
        DATASETS[name].rules[-1].reason: "Multiply it by 100 in the query."
        for name in ("results", "term_averages")
    },
}


@dataclass(frozen=True)
class Finding:
    """For the terminal only, since it may quote ids."""

    level: Literal["ok", "warning", "error"]
    subject: str
    text: str
    is_of_sample: bool = False


def check_setup(
    warehouse: Database, settings: Settings, as_of: date, *, is_full: bool = False
) -> Iterator[Finding]:
    """Unless `is_full`, it reads only a sample of each large dataset."""
    if settings.campus.time_zone.key == "UTC":
        yield Finding(
            "warning", "settings", "Days end at midnight UTC. Set time_zone in [campus] if that is wrong."
        )
    for name, source in settings.sources.items():
        if starters := sorted(path.name for path in source.queries.glob("*.sql") if is_starter(path)):
            yield Finding("warning", name, f"Not adapted yet, so skipped: {', '.join(starters)}.")
    sources = require_sources(settings)
    failed: set[str] = set()
    with ExitStack() as stack:
        for name in sorted(sources):
            stack.enter_context(warehouse.lock(f"ingest {name}"))
        stack.enter_context(warehouse.transaction())
        stack.callback(warehouse.execute, "warehouse/session:rollback")
        for name in sources:
            load = Load(warehouse, settings, name, as_of, is_thorough=True, is_quick=not is_full)
            yield from _check_source(load, failed)
        if not failed and (missing := [row.name for row in warehouse.fetch("ingest/check:missing")]):
            yield Finding(
                "warning", "datasets", f"A watchlist needs {', '.join(missing)}, which nothing brings yet."
            )


def _check_source(load: Load, failed: set[str]) -> Iterator[Finding]:
    """Adds the datasets that could not be loaded to `failed`."""
    remaining: set[str] = set()
    try:
        connector = find_connector(load.settings, load.source)
        remaining.update(connector.datasets)
        with open_source(load.settings, load.source) as database, running_source(load, connector, load.as_of):
            for feed in connector.list_feeds(load, database):
                yield from _check_feed(load, database, feed, failed)
                remaining.discard(feed.dataset)
    except StudpredError as error:
        failed.update(remaining)
        yield Finding("error", load.source, _explain(error))


def _check_feed(load: Load, database: SourceDatabase, feed: Feed, failed: set[str]) -> Iterator[Finding]:
    subject = f"{load.source}/{feed.dataset}"
    needed = {f"{reference}s" for reference in DATASETS[feed.dataset].references}
    if "students" in needed:
        needed.add("identities")
    load.bad_rows = []
    for connection in (load.warehouse, database):
        connection.execute("ingest/check:mark")
    try:
        # Every row would fail for want of the other dataset, and bury the one real fault.
        if blocked := needed & failed:
            Extraction(database, load.warehouse, feed)
            failed.add(feed.dataset)
            yield Finding("warning", subject, f"Its columns are right. Its rows wait for {min(blocked)}.")
            return
        if load.is_quick:
            feed = draw_sample(load, Extraction(database, load.warehouse, feed))
        result = load_feed(load, database, feed)
        load.bad_rows = load.warehouse.fetch("ingest/stage:sample", source=load.source, dataset=feed.dataset)
        text = "; ".join([str(result).partition(": ")[2], *result.notes])
        is_doubtful = load.bad_rows or result.notes
        yield Finding(
            "warning" if is_doubtful else "ok", subject, text + _show_examples(load), feed.is_sample
        )
    except StudpredError as error:
        failed.add(feed.dataset)
        yield Finding("error", subject, _explain(error) + _show_examples(load), feed.is_sample)
        load.warehouse.execute("ingest/check:undo")
        if database.connection.closed:
            raise StudpredError("Its other datasets could not be checked.") from error
        database.execute("ingest/check:undo")


def _explain(error: StudpredError) -> str:
    answer = find_answer(error)
    return f"{error}\nIts own words: {answer}" if answer else str(error)


def _show_examples(load: Load) -> str:
    """For each reason, some values of the columns that it names."""
    examples: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for _, reason, _, row_values in load.bad_rows:
        row = json.loads(row_values)
        values = [repr(row[word]) for word in reason.split() if row.get(word) is not None]
        examples[reason][" ".join(values)] = None
    return "".join(
        f"\n{reason}"
        + (f", such as {shown}" if (shown := ", ".join([*filter(None, values)][:EXAMPLES])) else "")
        + f". {FIXES.get(reason, 'Correct these rows, or leave them out in the query.').format(source=load.source)}"
        for reason, values in examples.items()
    )
