"""Records when each step ran and how it ended, whoever called it, for `studpred status` and the Airflow page."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import wraps

import psycopg2

from studpred.errors import HeldBack, StudpredError
from studpred.pipeline.failures import describe_failure
from studpred.warehouse.database import Database

# The entry that a DAG's last task makes, for the run as a whole.
WHOLE_RUN = "run"


def recorded[**Parameters, Result](
    step: str,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """For a function that takes `warehouse` and `as_of`, and perhaps a `source` or a family's `name`."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
            given = inspect.signature(function).bind(*arguments, **options).arguments
            subject = given.get("source") or given.get("name") or ""
            with recording(given["warehouse"], step, subject, given["as_of"]):
                return function(*arguments, **options)

        return run

    return decorate


@contextmanager
def recording(warehouse: Database, step: str, subject: str, as_of: date) -> Iterator[None]:
    step_id = warehouse.fetch_value("warehouse/journal:start", step=step, subject=subject, as_of=as_of)
    status, message = "failed", "It was stopped, or ran out of time."
    try:
        yield
        status, message = "done", ""
    except Exception as error:
        status, message = "held_back" if isinstance(error, HeldBack) else "failed", describe_failure(error)
        raise
    finally:
        # The step's own error matters more. An entry that could not be ended reads as killed.
        with suppress(psycopg2.Error, StudpredError):
            warehouse.execute("warehouse/journal:end", step_id=step_id, status=status, message=message)
        with suppress(psycopg2.Error):
            warehouse.execute("warehouse/journal:release", step_id=step_id)
