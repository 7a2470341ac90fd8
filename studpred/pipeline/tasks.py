"""Runs a step as a DAG task: on the deployment's own warehouse and settings, with a result fit for XCom.

Importing this needs only pydantic and psycopg2, so that an Airflow without pandas or torch can.
"""

import faulthandler
import logging
import math
import os
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pkgutil import resolve_name
from typing import TypedDict

import psycopg2

from studpred.errors import StudpredError
from studpred.settings import Settings, load_settings
from studpred.threads import use_one_thread
from studpred.warehouse.database import Database, describe_error
from studpred.warehouse.migrations import open_warehouse
from studpred.warehouse.waits import Patience

PASSING_FAULTS = (
    psycopg2.OperationalError,
    psycopg2.InterfaceError,
    ConnectionError,
    TimeoutError,
    MemoryError,
)
STANDARD_ERROR = 2
logger = logging.getLogger(__name__)


class Outcome(TypedDict):
    message: str
    is_failure: bool
    is_worth_retrying: bool


def load_deployment_settings() -> Settings:
    """Never `./studpred.toml`: a worker's folder is an accident."""
    return load_settings() if os.environ.get("STUDPRED_CONFIG") else Settings()


def find_warehouse_url(settings: Settings) -> str:
    """Never the embedded warehouse, of which each worker would have its own."""
    if url := os.environ.get("STUDPRED_DATABASE_URL"):
        return url
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        return Connection.get(settings.operations.connection_id).get_uri()
    except AirflowNotFoundException:
        raise StudpredError(
            "Airflow has not been told where the warehouse is. Set STUDPRED_DATABASE_URL, or add the "
            f"Airflow connection {settings.operations.connection_id}."
        ) from None


@contextmanager
def open_deployment() -> Iterator[tuple[Database, Settings]]:
    settings = load_deployment_settings()
    with open_warehouse(find_warehouse_url(settings)) as warehouse:
        warehouse.limit_waits(choose_patience(settings))
        yield warehouse, settings


def choose_patience(settings: Settings, limit_seconds: float = math.inf) -> Patience:
    """Another step may take as long as any task may. Giving up before `limit_seconds` leaves time to say why."""
    operations = settings.operations
    longest_step_seconds = 60 * max(operations.training_timeout_minutes, operations.task_timeout_minutes)
    return Patience(min(longest_step_seconds, 0.8 * limit_seconds), operations.lock_timeout_seconds)


def run_steps(steps: Sequence[str], name: str | None, as_of: str, limit_seconds: float) -> Outcome:
    """Calls each `module:function` of this package in turn, for the source or family `name` if there is one."""
    # Airflow's timeout is a Python signal handler, which cannot interrupt a call that hangs inside libpq.
    faulthandler.dump_traceback_later(limit_seconds, exit=True, file=STANDARD_ERROR)
    messages = []
    try:
        use_one_thread()
        with open_deployment() as (warehouse, settings):
            warehouse.limit_waits(choose_patience(settings, limit_seconds))
            arguments = [warehouse, settings, *([name] if name else []), date.fromisoformat(as_of)]
            for step in steps:
                result = resolve_name(f"studpred.pipeline.{step}")(*arguments)
                # Anything but a summary line might hold rows, which must stay out of XCom.
                messages.append(result if isinstance(result, str) else "Done.")
    except Exception as error:
        messages.append(describe_failure(error))
        return Outcome(message="\n".join(messages), is_failure=True, is_worth_retrying=may_pass(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
    return Outcome(message="\n".join(messages), is_failure=False, is_worth_retrying=False)


def describe_failure(error: Exception) -> str:
    """One line with no secret and no student's data. Libraries' messages quote both, so only their place is logged."""
    if isinstance(error, StudpredError | ImportError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) + (f": {error.filename}" if error.filename else "")
    if isinstance(error, psycopg2.Error) and not isinstance(error, psycopg2.DataError):
        return f"PostgreSQL reported: {describe_error(error)}"
    logger.error(
        "%s at:\n%s",
        type(error).__name__,
        "".join(traceback.format_tb(error.__traceback__)),
        exc_info=error if os.environ.get("STUDPRED_DEBUG") else None,
    )
    return (
        f"Unexpected {type(error).__name__}. The task's log shows where. "
        "Run the step with STUDPRED_DEBUG=1 for the whole message, which may quote students' data."
    )


def may_pass(error: BaseException | None) -> bool:
    """Whether trying again could help: an outage passes, but bad data, settings and code do not."""
    while error:
        if isinstance(error, PASSING_FAULTS):
            return True
        error = error.__cause__ or error.__context__
    return False
