"""What holds for every DAG, and how a run finds its date."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from runpy import run_path
from types import SimpleNamespace

import pytest

from studpred.errors import StudpredError
from studpred.orchestration import NIGHTLY, SOURCE_POOL, TERM_END
from studpred.paths import find_bundled
from studpred.settings import Settings

DAG_FILES = sorted(find_bundled("dags").glob("*.py"))
AUCKLAND = Settings.model_validate({"campus": {"time_zone": "Pacific/Auckland"}})


def load_dag(dag_id):
    return run_path(str(find_bundled("dags") / f"{dag_id}.py"))["dag"]


@pytest.fixture(params=[path.stem for path in DAG_FILES])
def dag(request):
    return load_dag(request.param)


def test_all_that_runs_in_airflows_own_python_imports_no_heavy_library():
    script = f"""
import runpy, sys
for path in {[str(path) for path in DAG_FILES]!r}:
    runpy.run_path(path)
import studpred.pipeline.ingest, studpred.reporting.health
print(*sorted({{"torch", "pandas", "great_expectations", "sklearn", "pyarrow"}} & set(sys.modules)), end="|")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1:] == ["|"], result.stderr


def test_a_dag_tells_its_operator_what_each_red_task_means(dag):
    explained = [task for task in dag.task_ids if not task.startswith(("start", "list_"))]
    assert [task for task in explained if f"`{task}`" not in dag.doc_md] == []
    assert "rerun is always safe" in " ".join(dag.doc_md.split())


def test_a_dag_takes_a_date_and_runs_once_at_a_time(dag):
    assert (dag.params["as_of"], dag.max_active_runs, dag.catchup) == (None, 1, False)
    assert dag.dagrun_timeout


@pytest.mark.parametrize("typed", ["03/19/25", "02/30/2025", "2025-02-30", "yesterday"])
def test_what_is_not_a_date_is_refused_when_the_run_is_triggered(typed):
    from airflow.sdk.exceptions import ParamValidationError

    as_of = load_dag(NIGHTLY).params.get_param("as_of")
    assert "format" not in as_of.schema, "the UI's date picker would turn it into another date"
    with pytest.raises(ParamValidationError, match="YYYY-MM-DD"):
        as_of.resolve(typed)


def test_every_task_retries_and_times_out(dag):
    assert all(task.retries >= 1 and task.execution_timeout for task in dag.tasks)


def test_a_failure_stops_no_other_task_and_the_last_one_sees_them_all(dag):
    assert {task.trigger_rule for task in dag.tasks} == {"all_done"}
    assert dag.get_task("finish").upstream_task_ids >= {
        task for task in dag.task_ids if not task.startswith(("finish", "list_"))
    }


def test_only_tasks_that_read_sources_wait_for_their_pool(dag):
    pooled = {task.task_id for task in dag.tasks if task.pool == SOURCE_POOL}
    assert pooled == {"load_records", "load_activity", "reconcile"} & set(dag.task_ids)


def test_the_nightly_run_sets_off_the_term_end_and_nothing_comes_back():
    (asset,) = [asset for task in load_dag(NIGHTLY).tasks for asset in task.outlets]
    term_end = load_dag(TERM_END)
    assert list(term_end.timetable.asset_condition.objects) == [asset]
    assert not any(task.outlets for task in term_end.tasks)


def test_the_schedule_is_on_the_campus_clock(tmp_path, monkeypatch):
    path = tmp_path / "studpred.toml"
    path.write_text('[campus]\ntime_zone = "Pacific/Auckland"\n[operations]\nnightly_time = 03:30:00\n')
    monkeypatch.setenv("STUDPRED_CONFIG", str(path))
    timetable = load_dag(NIGHTLY).timetable
    assert (timetable.expression, timetable.timezone) == ("30 3 * * *", "Pacific/Auckland")


def choose(as_of=None, nights=(), logical_date=None, run_after=datetime(2025, 6, 10, 16, tzinfo=UTC)):
    from studpred.orchestration.runs import choose_as_of

    context = {
        "params": {"as_of": as_of},
        "triggering_asset_events": {"asset": [SimpleNamespace(extra=extra) for extra in nights]},
        "dag_run": SimpleNamespace(logical_date=logical_date, run_after=run_after),
    }
    return choose_as_of(context, AUCKLAND)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        # 16:00 UTC on the 10th is 04:00 on the 11th in Auckland.
        pytest.param({"logical_date": datetime(2025, 6, 10, 16, tzinfo=UTC)}, "2025-06-10", id="scheduled"),
        pytest.param({}, "2025-06-10", id="by hand, with no date"),
        pytest.param({"logical_date": datetime(2025, 6, 2, 16, tzinfo=UTC)}, "2025-06-02", id="dated"),
        pytest.param(
            {"as_of": "2025-05-01", "logical_date": datetime(2025, 6, 2, tzinfo=UTC)},
            "2025-05-01",
            id="as_of",
        ),
        pytest.param(
            {"nights": [{"as_of": "2025-06-04"}, {"as_of": "2025-06-03"}]}, "2025-06-04", id="asset"
        ),
        pytest.param({"nights": [{}]}, "2025-06-10", id="asset event made by hand"),
    ],
)
def test_each_kind_of_run_has_one_date(run, expected):
    assert choose(**run) == date.fromisoformat(expected)


@pytest.mark.parametrize(
    ("as_of", "expected"),
    [
        (AUCKLAND.campus.find_yesterday() + timedelta(days=3), "in the future"),
        (AUCKLAND.campus.find_yesterday() + timedelta(days=1), "has not ended"),
        ("0025-03-19", "too long ago"),
    ],
)
def test_dags_and_commands_refuse_the_same_dates(as_of, expected, run_studpred, tmp_path):
    with pytest.raises(StudpredError, match=expected):
        choose(as_of=str(as_of))
    (tmp_path / "studpred.toml").write_text('[campus]\ntime_zone = "Pacific/Auckland"')
    assert expected in run_studpred("ingest", "--as-of", as_of).stderr
