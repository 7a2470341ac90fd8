"""Lists the sources, and finds and opens their databases. Importing this needs no pandas."""

import logging
import os
import re
from contextlib import suppress
from urllib.parse import quote, urlencode

import psycopg2
from psycopg2.extensions import make_dsn

from studpred.errors import StudpredError
from studpred.ingest.connector import Connector
from studpred.ingest.extraction import enclose
from studpred.ingest.source import BRIDGE, SUPPORTED, SourceDatabase
from studpred.ingest.staging import REGISTER
from studpred.settings import Settings
from studpred.settings.sources import MOODLE, Connection
from studpred.sources.queries import build_connector, is_starter, list_queries, read_select

# A load reads these datasets, besides identities, whichever source brought them.
READ_BY_OTHERS = (*REGISTER, "course_links", "enrolments", "assessments", "submissions")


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


def require_sources(settings: Settings) -> list[str]:
    """In the order in which they load."""
    if sources := [source for wave in list_sources(settings) for source in wave]:
        return sources
    raise StudpredError(
        f"There is no source. Set {name_url_variable(MOODLE)}, or adapt the queries that `studpred init` writes."
    )


def are_independent(settings: Settings, sources: list[str]) -> bool:
    """Whether loading them side by side gives what loading them in this order does."""
    try:
        connectors = [find_connector(settings, source) for source in sources]
        datasets = [name for connector in connectors for name in connector.datasets if name != "identities"]
        if len(set(datasets)) < len(datasets):
            return False
        return not any(
            set(connector.datasets) & set(READ_BY_OTHERS)
            or _list_id_systems(settings, connector) & set(sources)
            for connector in connectors[:-1]
        )
    except StudpredError:
        return False  # its load will say why


def _list_id_systems(settings: Settings, connector: Connector) -> set[str]:
    """The other sources whose ids it translates."""
    if "identities" not in connector.datasets:
        return set()
    select = read_select(list_queries(settings.sources[connector.name].queries)["identities"])
    with open_source(settings, connector.name) as source:
        rows = source.fetch("ingest/source:id_systems", select=enclose(select))
    return {row.id_system for row in rows} - {connector.name}


def find_connector(settings: Settings, source: str) -> Connector:
    if source == MOODLE:
        from studpred.sources import moodle

        recorded = {name for other in settings.sources.values() for name in list_queries(other.queries)}
        return moodle.build_connector(settings.moodle, recorded)
    if source not in settings.sources:
        raise StudpredError(
            f"There is no source {source}. The sources are {', '.join(require_sources(settings))}."
        )
    return build_connector(source, settings.sources[source].queries)


def open_source(settings: Settings, source: str) -> SourceDatabase:
    url = find_source_url(settings, source)
    if (scheme := re.match(r"([\w+]+)://", url)) and not scheme[1].startswith("postgres"):
        raise StudpredError(f"The source {source} is a {scheme[1]} database. {SUPPORTED}. {BRIDGE}")
    timeout_seconds = find_connection(settings, source).timeout_seconds
    return SourceDatabase(source, url, settings.campus.time_zone, timeout_seconds)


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
    if url := find_airflow_url(connection_id):
        return url
    raise StudpredError(
        f"Airflow has no connection {connection_id} for the source {source}. Add it, or set {variable}."
    )


def find_airflow_url(connection_id: str) -> str | None:
    """Built from the connection's fields. Airflow's own URL packs its extras in a way that libpq refuses."""
    from airflow.sdk import Connection as AirflowConnection
    from airflow.sdk.exceptions import AirflowNotFoundException

    # Of a URL that it cannot parse, Airflow logs the part that it took for a port, which may be a password.
    logging.disable()
    try:
        found = AirflowConnection.get(connection_id)
    except AirflowNotFoundException:
        return None
    except ValueError:
        raise StudpredError(
            f"Airflow cannot read the connection {connection_id}. In a URL, percent-encode the password."
        ) from None
    finally:
        logging.disable(logging.NOTSET)
    options = {"host": found.host, "port": found.port}
    for name, value in found.extra_dejson.items():
        # Some extras, such as `cursor`, are for Airflow's own hooks.
        with suppress(psycopg2.ProgrammingError):
            make_dsn(**{name: value})
            options[name] = value
    login, password, database = (
        quote(part or "", safe="") for part in (found.login, found.password, found.schema)
    )
    query = urlencode(
        {name: value for name, value in options.items() if value not in (None, "")}, quote_via=quote
    )
    scheme = "postgresql" if found.conn_type in (None, "", "generic", "postgres") else found.conn_type
    return f"{scheme}://{login}{password and ':'}{password}{(login or password) and '@'}/{database}?{query}"
