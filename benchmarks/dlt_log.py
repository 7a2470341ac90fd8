"""Copies Moodle's log with dlt, set up as its documentation advises for speed. Prints the seconds after start-up.

    python -m benchmarks.dlt_log SOURCE_URL TARGET_URL [--filtered]

It is given only the columns that studpred reads. It validates nothing, and neither sums nor indexes the rows.
"""

import argparse
import os
import tempfile
import time

import connectorx  # noqa: F401  (dlt would import these two while it is being timed)
import dlt
import pyarrow.csv  # noqa: F401
import sqlalchemy
from dlt.sources.sql_database import sql_table

from studpred.warehouse.database import read_query

LOG = "mdl_logstore_standard_log"
COLUMNS = [
    "id", "timecreated", "userid", "courseid", "contextlevel", "contextinstanceid", "action", "target", "crud",
    "origin", "realuserid", "anonymous",
]  # fmt: skip
CORES = os.cpu_count() or 1
SETTINGS = {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "DATA_WRITER__FILE_MAX_ITEMS": "250000",  # several files are loaded side by side
}


def select_own_events(*_: object) -> sqlalchemy.TextClause:
    """studpred's own SELECT, which leaves out more columns, and the rows that are nobody's own doing."""
    return sqlalchemy.text(read_query("sources/moodle/log:own_events").replace("{log}", LOG))


def copy_log(source_url: str, target_url: str, *, is_filtered: bool) -> float:
    """Returns the seconds of the run alone. Building the pipeline counts as start-up."""
    os.environ.update(SETTINGS)
    table = sql_table(
        source_url.replace("://", "+psycopg2://", 1),
        LOG,
        backend="connectorx",
        backend_kwargs={
            "conn": source_url,
            "return_type": "arrow_stream",
            "partition_on": "id",
            "partition_num": CORES,
        },
        chunk_size=250_000,
        included_columns=COLUMNS[:6] if is_filtered else COLUMNS,
        query_adapter_callback=select_own_events if is_filtered else None,
    )
    with tempfile.TemporaryDirectory() as folder:
        destination = dlt.destinations.postgres(target_url, create_indexes=False)
        pipeline = dlt.pipeline("log", folder, destination=destination, dataset_name="moodle")
        start = time.perf_counter()
        pipeline.run(table, loader_file_format="csv")
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source_url")
    parser.add_argument("target_url")
    parser.add_argument("--filtered", action="store_true", help="Give it studpred's conditions on rows too.")
    options = parser.parse_args()
    print(copy_log(options.source_url, options.target_url, is_filtered=options.filtered))


if __name__ == "__main__":
    main()
