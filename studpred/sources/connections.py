"""Finds and opens a source's database."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.settings.sources import MOODLE, Connection
from studpred.warehouse.database import Database


def name_url_variable(source: str) -> str:
    return f"STUDPRED_{re.sub('[^A-Z0-9]', '_', source.upper())}_URL"


def find_connection(settings: Settings, source: str) -> Connection:
    return settings.moodle if source == MOODLE else settings.sources[source]


def find_source_url(settings: Settings, source: str) -> str:
    """The environment comes first, so that a command can stand in for a DAG's task."""
    variable = name_url_variable(source)
    if url := os.environ.get(variable):
        return url
    connection_id = find_connection(settings, source).connection_id
    if not connection_id:
        raise StudpredError(
            f"The source {source} has no address. Set {variable}, or give it a connection_id in the settings."
        )
    from airflow.sdk import Connection as AirflowConnection
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        return AirflowConnection.get(connection_id).get_uri()
    except AirflowNotFoundException:
        raise StudpredError(
            f"Airflow has no connection {connection_id} for the source {source}. Add it, or set {variable}."
        ) from None


@contextmanager
def open_source(settings: Settings, source: str) -> Iterator[Database]:
    """Read only, on campus time, and seeing one state of the source throughout."""
    with Database(find_source_url(settings, source), f"the source {source}") as database:
        database.execute(
            "ingest/source:begin",
            time_zone=settings.campus.time_zone.key,
            timeout=f"{find_connection(settings, source).timeout_seconds}s",
        )
        yield database
