"""The operator that runs pipeline steps, in Airflow's Python or in the one that STUDPRED_PYTHON names."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from airflow.providers.standard.operators.python import ExternalPythonOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from studpred.errors import StudpredError
from studpred.orchestration import OUTCOME_KEY
from studpred.pipeline.tasks import Outcome, find_warehouse_url, load_deployment_settings, run_steps
from studpred.sources.connections import find_source_url, name_url_variable

# How long after Airflow's own timeout a task that is deaf to it is ended.
GRACE_SECONDS = 10
# Labels each mapped task in the UI with its source or family.
BY_NAME: dict[str, Any] = {"map_index_template": "{{ task.name }}"}


def run_steps_elsewhere(request: dict[str, Any]) -> dict[str, Any]:
    """Airflow copies this function's source into a script, so it imports all that it uses."""
    import logging

    from studpred.pipeline.tasks import run_steps

    logging.basicConfig(format="%(message)s")
    logging.getLogger("studpred").setLevel(logging.INFO)
    return dict(run_steps(**request))


class Step(ExternalPythonOperator):
    """Calls `steps`, each a `module:function` of `studpred.pipeline`, for one source or family `name`.

    `plan` is what the run's `start` task returned.
    """

    template_fields: Sequence[str] = ("plan", "name")

    def __init__(self, *, steps: Sequence[str], plan: Any, name: str | None = None, **options: Any) -> None:
        super().__init__(
            python=os.environ.get("STUDPRED_PYTHON") or sys.executable,
            python_callable=run_steps_elsewhere,
            expect_airflow=False,
            show_return_value_in_logs=False,
            **options,
        )
        self.steps, self.plan, self.name = steps, plan, name

    def execute(self, context: Context) -> None:
        if not self.plan:
            raise AirflowSkipException("The run did not start.")
        try:
            request = self._build_request()
            if self.python == sys.executable:
                outcome = run_steps(**request)
            else:
                self.op_args, self.env_vars = [request], self._resolve_connections()
                outcome = super().execute(context)
        except StudpredError as error:
            outcome = Outcome(message=str(error), is_failure=True, is_worth_retrying=False)
        context["ti"].xcom_push(OUTCOME_KEY, outcome["message"])
        if outcome["is_failure"]:
            raise (AirflowException if outcome["is_worth_retrying"] else AirflowFailException)(
                outcome["message"]
            )
        self.log.info(outcome["message"])

    def _build_request(self) -> dict[str, Any]:
        if self.plan["has_settings_file"] != bool(os.environ.get("STUDPRED_CONFIG")):
            raise StudpredError("STUDPRED_CONFIG is set on some workers only. Set it on every one.")
        if not (os.path.isabs(self.python) and os.access(self.python, os.X_OK)):  # noqa: PTH117
            raise StudpredError(f"STUDPRED_PYTHON must be the full path of a Python, not {self.python}.")
        assert self.execution_timeout
        return {
            "steps": list(self.steps),
            "name": self.name,
            "as_of": self.plan["as_of"],
            "limit_seconds": self.execution_timeout.total_seconds() + GRACE_SECONDS,
        }

    def _resolve_connections(self) -> dict[str, str]:
        """The other Python has no Airflow to ask, so it is handed URLs in its environment."""
        from studpred.pipeline.ingest import list_sources

        settings = load_deployment_settings()
        urls = {"STUDPRED_DATABASE_URL": find_warehouse_url(settings)}
        for wave in list_sources(settings):
            for source in wave:
                # A source without a connection must fail its own task only.
                with suppress(*([] if source == self.name else [StudpredError])):
                    urls[name_url_variable(source)] = find_source_url(settings, source)
        return urls
