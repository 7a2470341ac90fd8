"""Runs a step as a DAG task: on the deployment's own warehouse and settings, with a result fit for XCom.

Importing this needs only pydantic and psycopg2, so that an Airflow without pandas or torch can.
"""

import faulthandler
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import TypedDict

from studpred.errors import StudpredError
from studpred.pipeline.failures import may_pass, report_failure
from studpred.settings import Settings, load_settings
from studpred.sources.connections import find_airflow_url
from studpred.threads import use_one_thread
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse
from studpred.warehouse.waits import Patience

STANDARD_ERROR = 2


class Outcome(TypedDict):
    message: str
    is_failure: bool
    is_worth_retrying: bool


def load_deployment_settings() -> Settings:
    """Never `./studpred.toml`: a worker's folder is an accident."""
    return load_settings() if os.environ.get("STUDPRED_CONFIG") else Settings()


def find_warehouse_url(settings: Settings) -> str:
    """Never the embedded warehouse, of which each worker would have its own."""
    connection_id = settings.operations.connection_id
    if url := os.environ.get("STUDPRED_DATABASE_URL") or find_airflow_url(connection_id):
        return url
    raise StudpredError(
        "Airflow has not been told where the warehouse is. Set STUDPRED_DATABASE_URL, or add the "
        f"Airflow connection {connection_id}."
    )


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


def run_steps(
    steps: Sequence[Callable[..., str]], name: str | None, as_of: str, limit_seconds: float
) -> Outcome:
    """Calls each step in turn, for the source or family `name` if there is one."""
    # Airflow's timeout is a Python signal handler, which cannot interrupt a call that hangs inside libpq.
    faulthandler.dump_traceback_later(limit_seconds, exit=True, file=STANDARD_ERROR)
    messages = []
    try:
        use_one_thread()
        with open_deployment() as (warehouse, settings):
            warehouse.limit_waits(choose_patience(settings, limit_seconds))
            arguments = [warehouse, settings, *([name] if name else []), date.fromisoformat(as_of)]
            for step in steps:
                result = step(*arguments)
                # Anything but a summary line might hold rows, which must stay out of XCom.
                messages.append(result if isinstance(result, str) else "Done.")
    except Exception as error:
        messages.append(report_failure(error))
        return Outcome(message="\n".join(messages), is_failure=True, is_worth_retrying=may_pass(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
    return Outcome(message="\n".join(messages), is_failure=False, is_worth_retrying=False)
