"""What every studpred DAG has in common: its options, its first task and its last."""

import os
from datetime import date, timedelta
from typing import Any

from airflow.sdk import Asset, Context, CronTriggerTimetable, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from studpred.errors import StudpredError
from studpred.orchestration import ANNOUNCEMENT, OUTCOME_KEY, TERM_END
from studpred.orchestration.alerts import TIMED_OUT, list_notifiers, send_alert
from studpred.pipeline.tasks import describe_failure, load_deployment_settings, open_deployment
from studpred.settings import Settings

# Its events carry the `as_of` of the night that found the results.
UNSEEN_RESULTS = Asset("studpred_unseen_results")
AS_OF = Param(
    None,
    type=["null", "string"],
    format="date",
    title="As of",
    description="Use what was known by the end of this campus day. Leave it empty for yesterday.",
)
RETRIES = 2
WHAT_TO_DO = (
    "Mend the cause, then trigger the DAG again: a rerun is always safe. `studpred status` shows each source "
    "and model. Whatever could not be updated keeps its last good predictions, with their date."
)


def build_timetable(settings: Settings, weekday: str = "*", hours_later: int = 0) -> Any:
    """On the campus clock. STUDPRED_SCHEDULE=off leaves only the runs that someone triggers."""
    if os.environ.get("STUDPRED_SCHEDULE") == "off":
        return None
    at = settings.operations.nightly_time
    cron = f"{at.minute} {(at.hour + hours_later) % 24} * * {weekday}"
    return CronTriggerTimetable(cron, timezone=settings.campus.time_zone.key)


def build_dag_options(settings: Settings, longest_run: timedelta) -> dict[str, Any]:
    list_notifiers(settings.operations)
    return {
        "params": {"as_of": AS_OF},
        "tags": {"studpred"},
        "catchup": False,  # one night reads everything since the last good one
        "max_active_runs": 1,
        "dagrun_timeout": longest_run,
        "on_failure_callback": _alert_if_timed_out,
        "default_args": {
            "owner": "studpred",
            "retries": RETRIES,
            "execution_timeout": timedelta(minutes=settings.operations.task_timeout_minutes),
            # One failure holds back only its own part. `finish` turns the run red.
            "trigger_rule": "all_done",
        },
    }


def _alert_if_timed_out(context: Any) -> None:
    """Airflow skips `finish` in a run that times out."""
    if context["reason"] == "timed_out":
        send_alert(load_deployment_settings().operations, context, TIMED_OUT)


def _alert_of_failure(context: Any) -> None:
    text = str(context.get("exception") or f"The run's last task was killed. {WHAT_TO_DO}")
    send_alert(load_deployment_settings().operations, context, text)


def choose_as_of(context: Context, settings: Settings) -> date:
    """The parameter, else the newest night that set this run off, else the day before the run's own time."""
    if chosen := context["params"]["as_of"]:
        return settings.resolve_as_of(date.fromisoformat(chosen))
    events = [event for events in context["triggering_asset_events"].values() for event in events]
    if nights := [str(event.extra["as_of"]) for event in events if "as_of" in event.extra]:
        return settings.resolve_as_of(date.fromisoformat(max(nights)))
    run = context["dag_run"]
    return settings.resolve_as_of(settings.campus.find_yesterday(run.logical_date or run.run_after))


@task(multiple_outputs=False)
def start() -> dict[str, Any]:
    """Fixes the one `as_of` that every task of this run uses, however late it is retried."""
    context = get_current_context()
    try:
        as_of = choose_as_of(context, load_deployment_settings())
    except StudpredError as error:
        context["ti"].xcom_push(OUTCOME_KEY, str(error))
        raise AirflowFailException(str(error)) from None
    return {"as_of": as_of.isoformat(), "has_settings_file": bool(os.environ.get("STUDPRED_CONFIG"))}


@task(on_failure_callback=_alert_of_failure)
def finish(plan: Any) -> None:
    """Turns the run red, and sends one alert, if any task failed or the published list is stale."""
    instance: Any = get_current_context()["ti"]
    ended = instance.get_task_breadcrumbs(instance.dag_id, instance.run_id)
    problems = [_explain_failure(instance, each) for each in ended if each["state"] == "failed"]
    # A new warehouse has no list until the training that this run set off has ended, and checked for itself.
    is_training_next = any((each["task_id"], each["state"]) == (ANNOUNCEMENT, "success") for each in ended)
    if is_training_next and instance.get_dag(TERM_END).is_paused:
        problems.append(f"There are new results to train on, but {TERM_END} is paused. Unpause it.")
    if not problems and not is_training_next:
        problems = _list_health_problems(date.fromisoformat(plan["as_of"]))
        instance.xcom_push(OUTCOME_KEY, "\n".join(problems))
    if problems:
        raise AirflowFailException("\n\n".join([*problems, WHAT_TO_DO]))


def _explain_failure(instance: Any, failed: dict[str, Any]) -> str:
    cause = instance.xcom_pull(failed["task_id"], key=OUTCOME_KEY, map_indexes=failed["map_index"])
    return f"{failed['task_id']} failed: {cause or 'it timed out, was killed or crashed. See its log.'}"


def _list_health_problems(as_of: date) -> list[str]:
    from studpred.reporting.health import list_problems

    try:
        with open_deployment() as (warehouse, settings):
            # A run for a past date says nothing about today.
            return list_problems(warehouse, settings) if as_of >= settings.campus.find_yesterday() else []
    except Exception as error:
        return [describe_failure(error)]
