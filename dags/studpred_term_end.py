"""
### Grade last term's predictions, retrain, promote what passes, publish again

`studpred_nightly` sets this off, for its own `as_of`, when there are finished results that no training has
seen. It can also be triggered by hand. A rerun is always safe. A family with too little data is skipped with a
reason, and its task stays green.

| Red task | Means | Do |
| --- | --- | --- |
| `grade` | `model_performance` or `outreach_effect` is out of date. Training goes on | See its log; rerun |
| `retrain_early_warning` | Its training or rescoring failed. A serving version stays | See its log; rerun |
| `retrain` | The same, for another family | See its log; rerun |
| `publish` | Readers still see the previous list, whole and dated | See its log; rerun |
| `finish` | A task above failed, or the list is stale. Its log and the alert say which | `studpred status` |

A failed training is not tried again on later nights: trigger this DAG once the cause is mended.
"""

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG

from studpred.models import EARLY_WARNING, FAMILY_NAMES, MODEL_NAMES
from studpred.orchestration import TERM_END
from studpred.orchestration.finish import Finish
from studpred.orchestration.runs import UNSEEN_RESULTS, build_dag_options, run_in_order, start
from studpred.orchestration.step import BY_NAME, Step
from studpred.pipeline import steps
from studpred.pipeline.tasks import load_deployment_settings

settings = load_deployment_settings()
training_timeout = timedelta(minutes=settings.operations.training_timeout_minutes)
options = build_dag_options(settings, longest_run=training_timeout * len(MODEL_NAMES) + timedelta(hours=12))

with DAG(TERM_END, schedule=[UNSEEN_RESULTS], doc_md=__doc__, **options) as dag:
    plan = start()
    # One task trains and rescores, because each task spends seconds loading torch.
    retrain: dict[str, Any] = {
        "steps": [steps.train, steps.score],
        "plan": plan,
        "execution_timeout": training_timeout,
    }
    run_in_order(
        Step(task_id="grade", steps=[steps.grade, steps.measure_outreach], plan=plan),
        [
            Step(task_id="retrain_early_warning", name=EARLY_WARNING, priority_weight=2, **retrain),
            Step.partial(task_id="retrain", **retrain, **BY_NAME).expand(name=list(FAMILY_NAMES)),
        ],
        Step(task_id="publish", steps=[steps.publish], plan=plan),
        Finish(plan=plan, publishes_again=True),
    )
