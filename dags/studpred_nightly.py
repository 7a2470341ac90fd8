"""
### Load last night's data, score every student, publish

Runs each night, on the campus clock, for yesterday. To redo a day, trigger it with `as_of`. A rerun is always
safe, and a past date never replaces a newer list. Missed nights need no catching up.

| Red task | Means | Do |
| --- | --- | --- |
| `load_records`, `load_activity` | That source was unreachable or failed its checks | Mend it; rerun |
| `score` | That family keeps its last predictions, most often since its source failed | Mend the source |
| `score_early_warning` | The risks keep their last date | See its log |
| `publish` | Readers still see the previous list, whole and dated | See its log; rerun |
| `announce_results` | Retraining waits for the next night | See its log |
| `finish` | A task above failed, or the list is stale. Its log and the alert say which | `studpred status` |

`announce_results` is skipped on most nights. It succeeds, and sets off `studpred_term_end`, when there are
finished results that no training has seen.
"""

from datetime import date, timedelta
from typing import Any

from airflow.sdk import DAG, chain, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from studpred.models import EARLY_WARNING, FAMILY_NAMES
from studpred.orchestration import ANNOUNCEMENT, NIGHTLY, SOURCE_POOL
from studpred.orchestration.runs import UNSEEN_RESULTS, build_dag_options, build_timetable, finish, start
from studpred.orchestration.step import BY_NAME, Step
from studpred.pipeline.attempts import has_unseen_results
from studpred.pipeline.tasks import load_deployment_settings, open_deployment


@task
def list_wave(wave: int) -> list[str]:
    """Asked of a worker, since only workers need to know the sources' URLs."""
    from studpred.pipeline.ingest import list_sources

    return list_sources(load_deployment_settings())[wave]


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
    load: dict[str, Any] = {"steps": ["ingest:ingest_source"], "plan": plan, "pool": SOURCE_POOL, **BY_NAME}
    score: dict[str, Any] = {"steps": ["score:score_family"], "plan": plan}
    chain(
        # The other sources refer to the students and offerings that these bring.
        Step.partial(task_id="load_records", **load).expand(
            name=list_wave.override(task_id="list_records")(0)
        ),
        Step.partial(task_id="load_activity", **load).expand(
            name=list_wave.override(task_id="list_activity")(1)
        ),
        Step.partial(task_id="score", **score, **BY_NAME).expand(name=list(FAMILY_NAMES)),
        Step(task_id="score_early_warning", name=EARLY_WARNING, **score),
        Step(task_id="publish", steps=["publish:publish"], plan=plan),
        announce_results(plan),
        finish(plan),
    )
