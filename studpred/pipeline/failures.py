"""What may be said of an error, and whether it may pass."""

import logging
import os
import traceback

import psycopg2

from studpred.errors import StudpredError
from studpred.warehouse.database import describe_error

PASSING_FAULTS = (
    psycopg2.OperationalError,
    psycopg2.InterfaceError,
    ConnectionError,
    TimeoutError,
    MemoryError,
)
logger = logging.getLogger(__name__)


def describe_known_failure(error: BaseException) -> str | None:
    """None for any error whose message is not known to be free of secrets and students' data."""
    if isinstance(error, StudpredError | ImportError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) + (f": {error.filename}" if error.filename else "")
    if isinstance(error, psycopg2.Error) and not isinstance(error, psycopg2.DataError):
        return f"PostgreSQL reported: {describe_error(error)}"
    return None


def describe_failure(error: BaseException) -> str:
    return describe_known_failure(error) or (
        f"Unexpected {type(error).__name__}. "
        "Run it again with STUDPRED_DEBUG=1 for the whole message, which may quote students' data."
    )


def report_failure(error: BaseException) -> str:
    """Describes it and, if it was unexpected, logs where it happened."""
    if not describe_known_failure(error):
        logger.error(
            "%s at:\n%s",
            type(error).__name__,
            "".join(traceback.format_tb(error.__traceback__)),
            exc_info=error if os.environ.get("STUDPRED_DEBUG") else None,
        )
    return describe_failure(error)


def may_pass(error: BaseException | None) -> bool:
    """Whether trying again could help: an outage passes, but bad data, settings and code do not."""
    while error:
        if isinstance(error, PASSING_FAULTS):
            return True
        error = error.__cause__ or error.__context__
    return False
