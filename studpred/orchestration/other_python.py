"""What it takes to run a step in the Python that STUDPRED_PYTHON names."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from studpred.errors import StudpredError
from studpred.pipeline.steps import deliver
from studpred.pipeline.tasks import find_warehouse_url, load_deployment_settings
from studpred.sources.connections import find_source_url, list_sources, name_url_variable


def run_named_steps(step_names: list[str], request: dict[str, Any]) -> dict[str, Any]:
    """Airflow copies this function's source into a script, so it imports all that it uses."""
    import logging

    from studpred.pipeline import steps
    from studpred.pipeline.tasks import run_steps

    logging.basicConfig(format="%(message)s")
    logging.getLogger("studpred").setLevel(logging.INFO)
    return dict(run_steps([getattr(steps, name) for name in step_names], **request))


def require_program(python: str) -> None:
    if not (Path(python).is_absolute() and os.access(python, os.X_OK)):
        raise StudpredError(f"STUDPRED_PYTHON must be the full path of a Python, not {python}.")


def hand_over_connections(steps: Sequence[Callable[..., str]], own_source: str | None) -> dict[str, str]:
    """That Python has no Airflow to ask, so it finds each connection in its environment."""
    settings = load_deployment_settings()
    variables = {"STUDPRED_DATABASE_URL": find_warehouse_url(settings)}
    records, activity = list_sources(settings)
    for source in [*records, *activity]:
        try:
            variables[name_url_variable(source)] = find_source_url(settings, source)
        except StudpredError:
            # A source without a connection must fail its own task only.
            if source == own_source:
                raise
    if deliver in steps and settings.delivery.email:
        mail_id = settings.delivery.connection_id
        with suppress(AirflowNotFoundException):  # the step then says what is missing
            variables[f"AIRFLOW_CONN_{mail_id.upper()}"] = Connection.get(mail_id).as_json()
    return variables
