"""
### Load last night's data, score every student, publish

Runs each night, on the campus clock, for yesterday. To redo a day, trigger it with `as_of`. A rerun is always
safe, and a past date never replaces a newer list. Missed nights need no catching up.

| Red task | Means | Do |
| --- | --- | --- |
| `load_records`, `load_activity` | That source was unreachable or failed its checks | Mend it; rerun |
| `score_early_warning` | The risks keep their last date | See its log |
| `score` | That family keeps its last predictions, most often since its source failed | Mend the source |
| `publish` | Readers still see the previous list, whole and dated | Follow its message |
| `deliver` | Some staff did not get their weekly list | Mend the cause; a rerun serves only them |
| `announce_results` | Retraining waits for the next night | See its log |
| `finish` | A task above failed, or the list is stale. Its log and the alert say which | `studpred status` |

Once the cause is mended, clear the failed tasks: `finish` waits for them, then scores and publishes again.

`announce_results` is skipped on most nights. It succeeds, and sets off `studpred_term_end`, when there are
finished results that no training has seen.
"""

from datetime import date, timedelta
from typing import Any

from airflow.sdk import DAG, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from studpred.models import EARLY_WARNING, FAMILY_NAMES
from studpred.orchestration import ANNOUNCEMENT, NIGHTLY, SOURCE_POOL
from studpred.orchestration.finish import Finish
from studpred.orchestration.runs import (
    UNSEEN_RESULTS,
    build_dag_options,
    build_timetable,
    run_in_order,
    start,
)
from studpred.orchestration.step import BY_NAME, Step
from studpred.pipeline import steps
from studpred.pipeline.attempts import has_unseen_results
from studpred.pipeline.tasks import load_deployment_settings, open_deployment
from studpred.sources.connections import list_sources


@task
def list_sources_of_turn(turn: int) -> list[str]:
    """Asked of a worker, since only workers need to know the sources' URLs."""
    return list_sources(load_deployment_settings())[turn]


@task(task_id=ANNOUNCEMENT, outlets=[UNSEEN_RESULTS])
def announce_results(plan: Any) -> None:
    """Sets off retraining if there are finished results that no training has seen."""
    if plan:
        with open_deployment() as (warehouse, settings):
            if has_unseen_results(warehouse, settings, date.fromisoformat(plan["as_of"])):
                get_current_context()["outlet_events"][UNSEEN_RESULTS].extra = {"as_of": plan["as_of"]}
                return
    raise AirflowSkipException("There are no new results to train on.")


settings = load_deployment_settings()
# A run that is stuck must end before the next night's is due.
options = build_dag_options(settings, longest_run=timedelta(hours=22))

with DAG(NIGHTLY, schedule=build_timetable(settings), doc_md=__doc__, **options) as dag:
    plan = start()
    load: dict[str, Any] = {"steps": [steps.load], "plan": plan, "pool": SOURCE_POOL, **BY_NAME}
    score: dict[str, Any] = {"steps": [steps.score], "plan": plan}
    records = list_sources_of_turn.override(task_id="list_records")(0)
    activity = list_sources_of_turn.override(task_id="list_activity")(1)
    run_in_order(
        # The other sources refer to the students and offerings that these bring.
        Step.partial(task_id="load_records", **load).expand(name=records),
        Step.partial(task_id="load_activity", **load).expand(name=activity),
        [
            Step(task_id="score_early_warning", name=EARLY_WARNING, priority_weight=2, **score),
            Step.partial(task_id="score", **score, **BY_NAME).expand(name=list(FAMILY_NAMES)),
        ],
        Step(task_id="publish", steps=[steps.publish], plan=plan),
        Step(task_id="deliver", steps=[steps.deliver], plan=plan),
        announce_results(plan),
        Finish(plan=plan, publishes_again=True),
    )
