"""The operator that runs pipeline steps, in Airflow's Python or in the one that STUDPRED_PYTHON names."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from airflow.providers.standard.operators.python import ExternalPythonOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from studpred.errors import StudpredError
from studpred.orchestration import OUTCOME_KEY, other_python
from studpred.pipeline.tasks import Outcome, run_steps

# How long after Airflow's own timeout a task that is deaf to it is ended.
GRACE_SECONDS = 10
# Labels each mapped task in the UI with its source or family.
BY_NAME: dict[str, Any] = {"map_index_template": "{{ task.name }}"}
Steps = Sequence[Callable[..., str]]


class Step(ExternalPythonOperator):
    """Calls `steps`, from `studpred.pipeline.steps`, for one source or family `name`.

    `plan` is what the run's `start` task returned.
    """

    template_fields: Sequence[str] = ("plan", "name")

    def __init__(self, *, plan: Any, steps: Steps = (), name: str | None = None, **options: Any) -> None:
        super().__init__(
            python=os.environ.get("STUDPRED_PYTHON") or sys.executable,
            python_callable=other_python.run_named_steps,
            expect_airflow=False,
            show_return_value_in_logs=False,
            **options,
        )
        self.steps, self.plan, self.name = steps, plan, name

    def execute(self, context: Context) -> None:
        if not self.plan:
            raise AirflowSkipException("The run did not start.")
        outcome = self.run_steps(context, self.steps, self.name)
        context["ti"].xcom_push(OUTCOME_KEY, outcome["message"])
        if outcome["is_worth_retrying"]:
            raise AirflowException(outcome["message"])
        if outcome["is_failure"]:
            raise AirflowFailException(outcome["message"])
        self.log.info(outcome["message"])

    def run_steps(self, context: Context, steps: Steps, name: str | None = None) -> Outcome:
        assert self.execution_timeout
        limit_seconds = self.execution_timeout.total_seconds() + GRACE_SECONDS
        request = {"name": name, "as_of": self.plan["as_of"], "limit_seconds": limit_seconds}
        try:
            self._require_same_settings()
            if self.python == sys.executable:
                return run_steps(steps, **request)
            other_python.require_program(self.python)
            self.env_vars = other_python.hand_over_connections(steps, name)
        except StudpredError as error:
            return Outcome(message=str(error), is_failure=True, is_worth_retrying=False)
        self.op_args = [[step.__name__ for step in steps], request]
        return super().execute(context)

    def _require_same_settings(self) -> None:
        if self.plan["has_settings_file"] != bool(os.environ.get("STUDPRED_CONFIG")):
            raise StudpredError("STUDPRED_CONFIG is set on some workers only. Set it on every one.")
