"""The first load of Moodle's log, beside dlt's copy of it. Part of `make bench`.

Start-up is left out on both sides. Our time covers all that is done to the log's rows: reading, checking, summing and
indexing. It leaves out the rosters and coursework, which dlt is not asked for.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from studpred.ingest import runs
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load, LoadResult
from studpred.ingest.source import SourceDatabase
from studpred.local.campus import SimulatedCampus
from studpred.local.postgres import EmbeddedPostgres
from studpred.pipeline.ingest import ingest_source
from studpred.settings import load_settings
from studpred.warehouse.migrations import open_warehouse

DLT_SETUPS = {"only the columns that we read": [], "our columns and our conditions on rows": ["--filtered"]}


def time_our_load(campus: SimulatedCampus, warehouse_url: str) -> float:
    load_feed, seconds = runs.load_feed, []

    def time_feed(load: Load, source: SourceDatabase, feed: Feed) -> LoadResult:
        start = time.perf_counter()
        result = load_feed(load, source, feed)
        if feed.dataset == "activity":
            seconds.append(time.perf_counter() - start)
        return result

    with (
        patch.dict(os.environ, campus.environment),
        patch.object(runs, "load_feed", time_feed),
        open_warehouse(warehouse_url) as warehouse,
    ):
        for source in ("records", "moodle"):
            ingest_source(warehouse, load_settings(), source, campus.as_of)
    return sum(seconds)


def time_dlt(campus: SimulatedCampus, target_url: str, options: list[str]) -> float:
    command = [sys.executable, "-m", "benchmarks.dlt_log", campus.urls["moodle"], target_url, *options]
    return float(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def compare_first_load(campus: SimulatedCampus, server: EmbeddedPostgres) -> pd.DataFrame:
    """Wall-clock seconds, since most of the work is PostgreSQL's. Each side writes to an empty database."""
    ours = time_our_load(campus, server.create_database("first"))
    server.drop_database("first")
    rows = []
    for setup, options in DLT_SETUPS.items():
        theirs = time_dlt(campus, server.create_database("first"), options)
        server.drop_database("first")
        rows.append(
            {"dlt is given": setup, "studpred, s": ours, "dlt, s": theirs, "Times faster": theirs / ours}
        )
    return pd.DataFrame(rows)
