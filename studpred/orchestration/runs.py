"""What every studpred DAG has in common: its options, its order and its first task."""

import os
from datetime import date, timedelta
from itertools import combinations
from typing import Any

from airflow.sdk import Asset, Context, CronTriggerTimetable, Param, chain_linear, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from studpred.errors import StudpredError
from studpred.orchestration import OUTCOME_KEY
from studpred.orchestration.alerts import TIMED_OUT, list_notifiers, send_alert
from studpred.pipeline.tasks import load_deployment_settings
from studpred.settings import Settings

# Its events carry the `as_of` of the night that found the results.
UNSEEN_RESULTS = Asset("studpred_unseen_results")
AS_OF = Param(
    None,
    type=["null", "string"],
    # Said at the top level, this would give a date picker, which reads 03/19/25 as the year 25 and an
    # impossible date as none. Here it checks what was typed into a plain box.
    allOf=[{"format": "date", "description": "Write a real date as YYYY-MM-DD."}],
    title="As of (YYYY-MM-DD)",
    description="Use what was known by the end of this campus day. Leave it empty for yesterday.",
)
RETRIES = 2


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


def run_in_order(*tasks: Any) -> None:
    """Each waits for all before it, not only the last, so that any of them can be cleared and keep its turn.

    The tasks of a list share a turn.
    """
    for earlier, later in combinations(tasks, 2):
        chain_linear(earlier, later)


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
