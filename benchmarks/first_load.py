"""The first load of a simulated campus, beside the usual pipeline and a bare COPY. Part of `make bench`."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

import great_expectations as gx
import pandas as pd
import sqlalchemy

from studpred.local.campus import SimulatedCampus
from studpred.local.postgres import EmbeddedPostgres
from studpred.pipeline import ingest
from studpred.quality.suites import define_batch
from studpred.settings import load_settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

LOG = "mdl_logstore_standard_log"
SAMPLE_ROWS = 50_000


def time_ingest(campus: SimulatedCampus, warehouse_url: str) -> tuple[float, float, str]:
    """Seconds for every source, seconds for Moodle's log alone, and the SELECT that read the log."""
    define_batch()  # start-up is left out on every side
    load_feed, logs = ingest.load_feed, []

    def time_feed(load: Any, source: Any, feed: Any) -> Any:
        start = time.perf_counter()
        result = load_feed(load, source, feed)
        if feed.dataset == "activity":
            logs.append((time.perf_counter() - start, feed.select))
        return result

    with (
        patch.dict(os.environ, campus.environment),
        patch.object(ingest, "load_feed", time_feed),
        open_warehouse(warehouse_url) as warehouse,
    ):
        start = time.perf_counter()
        ingest.ingest(warehouse, load_settings(), campus.as_of)
        return time.perf_counter() - start, *logs[0]


def time_bare_copy(campus: SimulatedCampus, target_url: str) -> float:
    """The log's rows as they are, piped into a table with no index."""
    with Database(campus.urls["moodle"]) as source, Database(target_url) as target:
        reader, writer = source.connection.cursor(), target.connection.cursor()
        reader.execute(
            "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) "
            "FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0",
            [LOG],
        )
        writer.execute(f"CREATE TABLE bare ({reader.fetchall()[0][0]})")
        read_end, write_end = os.pipe()

        def send() -> None:
            with os.fdopen(write_end, "wb", 1 << 16) as pipe:
                reader.copy_expert(f"COPY {LOG} TO STDOUT", pipe)

        start = time.perf_counter()
        with ThreadPoolExecutor(1) as thread, os.fdopen(read_end, "rb", 0) as pipe:
            sending = thread.submit(send)
            writer.copy_expert("COPY bare FROM STDIN", pipe, 1 << 16)
            sending.result()
        return time.perf_counter() - start


def time_usual_pipeline(source_url: str, select: str, target_url: str) -> float:
    """`read_sql`, Great Expectations on the frame, `to_sql`: timed on the first rows, and scaled to them all."""
    source, target = (
        sqlalchemy.create_engine(url.replace("://", "+psycopg2://", 1)) for url in (source_url, target_url)
    )
    rows = pd.read_sql(f"SELECT count(*) FROM ({select}\n) AS whole", source).iloc[0].item()
    start = time.perf_counter()
    frame = pd.read_sql(f"{select}\nLIMIT {SAMPLE_ROWS}", source)
    checks = [gx.expectations.ExpectColumnValuesToNotBeNull(column=name) for name in frame.columns[:5]]
    unique = gx.expectations.ExpectColumnValuesToBeUnique(column=frame.columns[0])
    batch = define_batch().get_batch(batch_parameters={"dataframe": frame})
    batch.validate(gx.ExpectationSuite("usual", expectations=[*checks, unique]))
    frame.to_sql("usual", target, if_exists="replace", index=False)
    seconds = time.perf_counter() - start
    source.dispose()
    target.dispose()
    return seconds * max(rows / SAMPLE_ROWS, 1)


def count_rows(url: str) -> dict[str, int]:
    with Database(url) as database, database.connection.cursor() as cursor:
        cursor.execute(
            "SELECT relname, reltuples::bigint FROM pg_stat_user_tables JOIN pg_class USING (relname)"
        )
        return {table: rows for table, rows in cursor.fetchall() if rows > 0}


def compare_first_load(campus: SimulatedCampus, server: EmbeddedPostgres) -> pd.DataFrame:
    """Wall-clock seconds, since most of the work is PostgreSQL's."""
    scratch = server.create_database("usual")
    bare = time_bare_copy(campus, scratch)
    whole, log, log_select = time_ingest(campus, server.create_database("first"))
    sizes = {(url, table): rows for url in campus.urls.values() for table, rows in count_rows(url).items()}
    usual = {key: time_usual_pipeline(key[0], f"SELECT * FROM {key[1]}", scratch) for key in sizes}
    log_key = campus.urls["moodle"], LOG
    narrow = time_usual_pipeline(log_key[0], log_select, scratch)
    for name in ("usual", "first"):
        server.drop_database(name)
    cases = [
        ("Moodle's log", sizes[log_key], log, usual[log_key]),
        ("The same, giving the usual pipeline our narrow SELECT", sizes[log_key], log, narrow),
        ("All four sources", sum(sizes.values()), whole, sum(usual.values())),
    ]
    return pd.DataFrame(
        {
            "First load": name,
            "Source rows, millions": rows / 1e6,
            "studpred, s": ours,
            "Usual pipeline, s": theirs,
            "Times faster": theirs / ours,
            "Bare COPY of the log, s": bare,
            "Times the bare COPY": ours / bare,
        }
        for name, rows, ours, theirs in cases
    )
