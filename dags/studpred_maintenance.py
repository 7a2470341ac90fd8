"""
### Compare counts with the sources, and delete what is past its retention period

Runs on Sundays, eight hours after the nightly run. It can be triggered with `as_of`, and a rerun is always
safe. It is also the alarm for a `studpred_nightly` that has been left paused.

| Red task | Means | Do |
| --- | --- | --- |
| `reconcile` | A source is unreachable, or its counts differ from the warehouse's | Follow its message |
| `measure_outreach` | `reporting.outreach_effect` was not updated | See its log; rerun |
| `apply_retention` | Old rows are being kept past their period | See its log; rerun |
| `finish` | A task above failed, or the list is stale. Its log and the alert say which | `studpred status` |
"""

from datetime import timedelta

from airflow.sdk import DAG

from studpred.orchestration import SOURCE_POOL
from studpred.orchestration.finish import Finish
from studpred.orchestration.runs import build_dag_options, build_timetable, run_in_order, start
from studpred.orchestration.step import Step
from studpred.pipeline import steps
from studpred.pipeline.tasks import load_deployment_settings

settings = load_deployment_settings()
schedule = build_timetable(settings, weekday="SUN", hours_later=8)
options = build_dag_options(settings, longest_run=timedelta(hours=22))

with DAG("studpred_maintenance", schedule=schedule, doc_md=__doc__, **options) as dag:
    plan = start()
    run_in_order(
        Step(task_id="reconcile", steps=[steps.reconcile], plan=plan, pool=SOURCE_POOL),
        Step(task_id="measure_outreach", steps=[steps.measure_outreach], plan=plan),
        Step(task_id="apply_retention", steps=[steps.apply_retention], plan=plan),
        Finish(plan=plan),
    )
