"""Opens a connection, and says why it could not without repeating any of its URL.

One stray character in a password makes libpq take the rest of it for the host, the port or the database, and
quote it. So libpq's message only chooses among our own sentences.
"""

import re
from typing import Any

import psycopg2
from psycopg2.extensions import connection as Connection
from psycopg2.extensions import parse_dsn

from studpred.errors import StudpredError

OPTIONS: dict[str, Any] = {"application_name": "studpred", "client_encoding": "UTF8"}
# Without these, a peer that vanishes leaves a task waiting for hours. A URL may set its own.
DEFAULTS: dict[str, Any] = {"connect_timeout": 15, "keepalives_idle": 60, "keepalives_interval": 10}
ESCAPING = "In a password, write / as %2F, @ as %40, ? as %3F, # as %23 and % as %25."
# What libpq's message holds, and what we say. Trying again will not mend these.
LASTING_CAUSES = {
    "authentication failed": "it refused the user name or the password.",
    "no password supplied": "it wants a password, and the URL has none.",
    "pg_hba.conf": "its pg_hba.conf does not admit this user from this machine.",
    "database .* does not exist|no such database": "it has no database of that name.",
    "role .* does not exist|no such user": "it has no user of that name.",
    "not permitted to log in": "that user may not log in.",
    "permission denied for database": "that user lacks the CONNECT privilege on the database.",
    "certificate|does not support SSL": "TLS could not be set up. Check sslmode and the certificates.",
    "unsupported startup parameter": "its connection pooler does not accept an option in the URL.",
    "invalid .*(value|port|option)": "an option in the URL has a value that is not allowed.",
}
PASSING_CAUSES = {
    "could not translate host name": "its host name is unknown.",
    "Connection refused|No such file": "nothing is listening at its host and port.",
    "timeout expired|timed out": "it did not answer in time.",
    "unreachable|No route to host": "there is no route to its host.",
    "the database system is|not currently accepting": "it is starting, stopping or recovering.",
    "too many|connection slots|no more connections": "it has too many connections already.",
    "closed the connection|Connection reset": "it closed the connection.",
    "": "the attempt failed. Try the same URL with psql to see why.",
}


def connect(url: str, label: str, **options: Any) -> Connection:
    """A failure that may pass has a `ConnectionError` as its cause. None has libpq's own error behind it."""
    if not _is_well_formed(url):
        raise StudpredError(
            f"The URL of {label} is malformed. Write postgresql://user:password@host:port/database. {ESCAPING}"
        )
    try:
        connection = psycopg2.connect(**DEFAULTS | parse_dsn(url) | OPTIONS | options)
    except (psycopg2.Error, UnicodeError) as error:
        refusal = str(error)
    else:
        connection.autocommit = True
        return connection

    causes = LASTING_CAUSES | PASSING_CAUSES
    pattern = next(pattern for pattern in causes if re.search(pattern, refusal))
    has_stray_slash = re.match(r"\w+://[^@]*/.*@", url)
    message = f"Cannot connect to {label}: {causes[pattern]}" + (f" {ESCAPING}" if has_stray_slash else "")
    raise StudpredError(message) from (ConnectionError() if pattern in PASSING_CAUSES else None)


def _is_well_formed(url: str) -> bool:
    """Also keeps a piece of a password from being looked up as a host name."""
    try:
        parts = parse_dsn(url)
    except psycopg2.Error, ValueError:
        return False
    return "@" not in parts.get("host", "") and bool(re.fullmatch(r"[\d,]*", parts.get("port", "")))
