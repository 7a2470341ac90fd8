"""Lists the sources, and finds and opens their databases. Importing this needs no pandas."""

import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg2

from studpred.errors import StudpredError
from studpred.ingest.feed import is_starter, list_queries
from studpred.settings import Settings
from studpred.settings.sources import MOODLE, Connection
from studpred.warehouse.database import Database, describe_error

REGISTER = ("terms", "offerings", "students")
# The server is given this long to report its own timeout, before the line is taken to be dead.
GRACE_SECONDS = 2


def list_sources(settings: Settings) -> tuple[list[str], list[str]]:
    """Those that bring the terms, offerings and students, and then the rest, which refer to them."""
    queries = {name: list_queries(source.queries) for name, source in settings.sources.items()}
    first = [name for dataset in REGISTER for name in queries if dataset in queries[name]]
    # A folder of untouched starters is no source yet. An empty or missing one is, and fails with the cause.
    rest = [
        name
        for name, source in settings.sources.items()
        if name not in first and (queries[name] or not any(map(is_starter, source.queries.glob("*.sql"))))
    ]
    if os.environ.get(name_url_variable(MOODLE)) or settings.moodle.connection_id:
        (rest if first else first).append(MOODLE)
    return list(dict.fromkeys(first)), rest


def name_url_variable(source: str) -> str:
    return f"STUDPRED_{source.upper()}_URL"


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


class SourceDatabase(Database):
    """Read only, on campus time, and seeing one state throughout. Any failure is one StudpredError."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.name = name
        self.timeout_seconds = find_connection(settings, name).timeout_seconds
        super().__init__(find_source_url(settings, name), f"the source {name}")
        self.execute(
            "ingest/source:begin", time_zone=settings.campus.time_zone.key, timeout=f"{self.timeout_seconds}s"
        )

    def execute(self, query: str, /, **parameters: Any) -> int:
        with self.watch():
            return super().execute(query, **parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        with self.watch():
            return super().fetch(query, **parameters)

    def sever(self) -> None:
        """Frees a thread that is waiting on this connection."""
        with (
            suppress(OSError, psycopg2.Error),
            socket.socket(fileno=os.dup(self.connection.fileno())) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def watch(self) -> Iterator[None]:
        """A frozen server or network cannot enforce the statement timeout, so this end does as well."""
        is_late = threading.Event()

        def give_up() -> None:
            is_late.set()
            self.sever()

        timer = threading.Timer(self.timeout_seconds + GRACE_SECONDS, give_up)
        timer.start()
        try:
            yield
        except psycopg2.Error as error:
            # psycopg2 gives a line that breaks during COPY no class of its own, and retries go by the class.
            cause = error if error.pgcode else ConnectionError(describe_error(error))
            raise StudpredError(self._explain(error, is_late.is_set())) from cause
        finally:
            timer.cancel()

    def _explain(self, error: psycopg2.Error, is_late: bool) -> str:
        cause, code = describe_error(error), error.pgcode or ""
        if is_late or "statement timeout" in cause:
            return (
                f"The source {self.name} did not finish answering within {self.timeout_seconds} seconds. "
                "See whether it is locked or overloaded, or raise its timeout_seconds."
            )
        if not code or code.startswith(("08", "57")):
            return f"The connection to the source {self.name} was lost. Run the load again once it is back."
        if code.startswith(("22", "P0")):  # these quote the value that caused them
            cause = re.sub(r'".*"|(?<=: ).*', "(a value)", cause)
        fix = {
            "42501": f"Grant SELECT on it to the user {self.connection.info.user}.",
            "25006": "A source's query may only read.",
        }.get(code, error.diag.message_hint if code.startswith("42") else None)
        return f"The source {self.name} answered: {cause}. {fix or 'Correct the query.'}"
