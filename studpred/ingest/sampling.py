"""Narrows a large feed to an even sample of its rows, for a quick `check`."""

from dataclasses import replace

from studpred.ingest.description import EVENT_ID, Kind
from studpred.ingest.extraction import Extraction
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load
from studpred.ingest.staging import REGISTER, join_sql

SAMPLE_ROWS = 10_000
# Other rows refer to these, and would seem unmatched beside a sample of them.
READ_WHOLE = (*REGISTER, "identities", "course_links", "assessments")
# Rows are drawn by their key, so that two with the same key are seen together.
DRAWN_BY = ("student_id", "course_code", "response_id", "staff_id")


def draw_sample(load: Load, extraction: Extraction) -> Feed:
    """The feed as it is, where it is small or a sample would mislead."""
    feed, dataset = extraction.feed, extraction.dataset
    # An institution's own suite may expect something of the dataset as a whole, such as its size.
    if feed.is_sample or feed.is_local or dataset.name in (*READ_WHOLE, *load.own_suites):
        return feed
    names = extraction.names
    row_count = extraction.fetch("count_rows", columns=join_sql(names))[0].row_count
    one_in = row_count // SAMPLE_ROWS
    if one_in < 2 or _has_shrunk(load, feed, row_count):
        return feed
    if dataset.kind is Kind.EVENTS:
        drawn_by = [EVENT_ID.name]
    else:
        drawn_by = [column.name for column in dataset.key if column.name in DRAWN_BY and column.name in names]
    hashes = join_sql((f"coalesce(hashtext(btrim({name}::text))::bigint, 0)" for name in drawn_by), " + ")
    select = extraction.render("sample", hash=hashes, one_in=one_in).string
    return replace(feed, select=select, is_sample=True)


def _has_shrunk(load: Load, feed: Feed, row_count: int) -> bool:
    """A sample cannot show which rows have gone since the last load."""
    before = load.warehouse.fetch_value(
        "ingest/snapshots:count_rows", source=load.source, dataset=feed.dataset
    )
    return bool(row_count < (1 - load.settings.quality.max_removed_share) * before)
