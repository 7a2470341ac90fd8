"""Every DAG's last task, which makes the run's state true."""

from datetime import date
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from studpred.errors import StudpredError
from studpred.models import MODEL_NAMES
from studpred.orchestration import ANNOUNCEMENT, OUTCOME_KEY, TERM_END
from studpred.orchestration.alerts import send_alert
from studpred.orchestration.step import Step
from studpred.pipeline import steps
from studpred.pipeline.failures import report_failure
from studpred.pipeline.journal import WHOLE_RUN, recording
from studpred.pipeline.tasks import load_deployment_settings, open_deployment
from studpred.reporting.health import list_problems

WHAT_TO_DO = (
    "Mend the cause, then clear the failed tasks or trigger the DAG again: a rerun is always safe. `studpred status` "
    "shows each source and model. Whatever could not be updated keeps its last good predictions, with their date."
)


class Finish(Step):
    """Turns the run red, and sends one alert, if any task failed or the published list is stale.

    So it is cleared along with any failed task, while a green `publish` is not. On such a later try,
    `publishes_again` has it score and publish, so that what was mended reaches readers.
    """

    def __init__(self, *, publishes_again: bool = False, task_id: str = "finish", **options: Any) -> None:
        super().__init__(task_id=task_id, **{"on_failure_callback": _alert, **options})
        self.publishes_again = publishes_again

    def execute(self, context: Context) -> None:
        instance: Any = context["ti"]
        ended = instance.get_task_breadcrumbs(instance.dag_id, instance.run_id)
        problems = [_explain_failure(instance, task) for task in ended if task["state"] == "failed"]
        is_training_next = any(
            (task["task_id"], task["state"]) == (ANNOUNCEMENT, "success") for task in ended
        )
        if is_training_next and instance.get_dag(TERM_END).is_paused:
            problems.append(f"There are new results to train on, but {TERM_END} is paused. Unpause it.")
        if self.plan:
            if self.publishes_again and instance.try_number > 1:
                causes = self._publish_again(context)
                problems += [cause for cause in causes if cause not in "\n".join(problems)]
            as_of = date.fromisoformat(self.plan["as_of"])
            # A new warehouse has no list until the training that this run set off has ended, and checked for itself.
            problems = _conclude(instance.dag_id, as_of, problems, checks_health=not is_training_next)
        elif not problems:
            problems = ["The run did not start. Trigger the DAG again."]
        if not any(task["state"] == "failed" for task in ended):
            instance.xcom_push(OUTCOME_KEY, "\n".join(problems))
        if problems:
            raise AirflowFailException("\n\n".join([*problems, WHAT_TO_DO]))

    def _publish_again(self, context: Context) -> list[str]:
        """Returns what went wrong."""
        outcomes = [self.run_steps(context, [steps.score], name) for name in MODEL_NAMES]
        outcomes.append(self.run_steps(context, [steps.publish]))
        for outcome in outcomes:
            self.log.info(outcome["message"])
        return [outcome["message"] for outcome in outcomes if outcome["is_failure"]]


def _explain_failure(instance: Any, failed: dict[str, Any]) -> str:
    cause = instance.xcom_pull(failed["task_id"], key=OUTCOME_KEY, map_indexes=failed["map_index"])
    return f"{failed['task_id']} failed: {cause or 'it timed out, was killed or crashed. See its log.'}"


def _conclude(dag_id: str, as_of: date, problems: list[str], *, checks_health: bool) -> list[str]:
    """Records the run's result in the warehouse. Returns its problems or, failing those, the warehouse's."""
    try:
        with open_deployment() as (warehouse, settings), recording(warehouse, WHOLE_RUN, dag_id, as_of):
            # A run for a past date says nothing about today.
            if not problems and checks_health and as_of >= settings.campus.find_yesterday():
                problems = list_problems(warehouse, settings)
            if problems:
                raise StudpredError("\n".join(problems))
    except Exception as error:
        return problems or [report_failure(error)]
    return []


def _alert(context: Any) -> None:
    text = str(context.get("exception") or f"The run's last task was killed. {WHAT_TO_DO}")
    send_alert(load_deployment_settings().operations, context, text)
