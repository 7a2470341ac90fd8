"""The two ways to deploy: into an Airflow that a university has, and as docker-compose.yml."""

import json
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, time, timedelta
from types import SimpleNamespace

import pytest
import yaml

from studpred.local.airflow_client import Airflow
from studpred.local.postgres import EmbeddedPostgres, find_free_port
from studpred.models import MODEL_NAMES
from studpred.orchestration import NIGHTLY, TERM_END
from studpred.warehouse.database import Database
from tests.campus_fixtures import find_name
from tests.orchestration.compose import COMPOSE_FILE, Compose
from tests.orchestration.processes import Service, wait_for
from tests.support import query, read_predictions

MAINTENANCE = "studpred_maintenance"
CHECKOUT = COMPOSE_FILE.parent
COMMON = {"AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "5"}


def read_published(url):
    with Database(url) as warehouse:
        return read_predictions(warehouse)


def connect(port, password, services, path=""):
    def is_alive():
        return all(service.is_alive() for service in services)

    airflow = Airflow(f"http://127.0.0.1:{port}{path}", "admin", password, services[0].log_file, is_alive)
    airflow.log_in()
    airflow.prepare_dags()
    return airflow


def list_runs(airflow, dag_id):
    return airflow.call("GET", f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]


def list_tasks(airflow, dag_id):
    return airflow.call("GET", f"dags/{dag_id}/dagRuns/~/taskInstances?limit=100")["task_instances"]


def read_as_of(airflow, run):
    path = f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances/start/xcomEntries/return_value"
    return airflow.call("GET", path)["value"]["as_of"]


@pytest.fixture(scope="module")
def light_environment(tmp_path_factory):
    """The `bin` of a new Airflow, with studpred added as docs/deployment.md says."""
    folder = tmp_path_factory.mktemp("light")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "-q",
        "--no-compile",
    ]
    packages = ["apache-airflow", "psycopg2-binary", "asyncpg"]
    subprocess.run([*install, "-c", CHECKOUT / "constraints.txt", *packages], check=True)
    subprocess.run([*install, "--no-deps", CHECKOUT], check=True)
    assert not [*folder.glob("lib/*/site-packages/pandas"), *folder.glob("lib/*/site-packages/torch")]
    return folder / "bin"


@pytest.fixture(scope="module")
def start_existing_airflow(light_environment, create_database, tmp_path_factory):
    """LocalExecutor, with no studpred URL in its environment."""
    home, port, password = tmp_path_factory.mktemp("existing"), find_free_port(), secrets.token_hex(16)
    (package,) = light_environment.parent.glob("lib/*/site-packages/studpred")
    for folder in ("dags", "plugins"):
        (home / folder).mkdir()
        (home / folder / "studpred_files").symlink_to(package / folder)
    (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({"admin": password}))
    base = {
        **COMMON,
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": create_database().replace("://", "+psycopg2://"),
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "180",
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "no_proxy": "127.0.0.1",
        "STUDPRED_PYTHON": sys.executable,
    }
    program = shlex.quote(str(light_environment / "airflow"))
    Service(f"{program} db migrate", base, home / "migrate").complete()

    @contextmanager
    def start(environment):
        with ExitStack() as stack:
            services = [
                stack.enter_context(
                    Service(f"{program} {command}", base | environment, home / command.split()[0])
                )
                for command in ("api-server", "scheduler --skip-serve-logs", "dag-processor")
            ]
            yield connect(port, password, services)

    return start


@pytest.fixture(scope="module")
def local_night(start_existing_airflow, campus, create_database, extend_settings):
    """One night and its retraining on LocalExecutor, with every database named by an Airflow connection.

    `url` is its warehouse. `change` gives the environment for a copy of that, with other `[operations]`.
    """

    def build_environment(url, operations=""):
        path = extend_settings(f'[moodle]\nconnection_id = "moodle"\n[operations]\n{operations}')
        path.write_text(re.sub(r"\[sources\.(\w+)\]", r'\g<0>\nconnection_id = "\1"', path.read_text()))
        connections = {**campus.urls, "studpred_warehouse": url}
        return {"STUDPRED_CONFIG": str(path), "STUDPRED_SCHEDULE": "off"} | {
            f"AIRFLOW_CONN_{name.upper()}": address for name, address in connections.items()
        }

    url = create_database()
    with start_existing_airflow(build_environment(url)) as airflow:
        airflow.run_night(campus.as_of)
    return SimpleNamespace(
        url=url, change=lambda operations: build_environment(create_database(find_name(url)), operations)
    )


@pytest.mark.slow
def test_celery_workers_that_share_no_folder_predict_the_same_though_one_is_killed(
    request, campus, home, tmp_path
):
    overrides = {
        **COMMON,
        **campus.environment,
        "STUDPRED_SCHEDULE": "off",
        # Five minutes by default.
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "60",
    }
    with EmbeddedPostgres(home / "compose").running() as postgres, ExitStack() as stack:
        compose = Compose(tmp_path, postgres, overrides, BASE_URL="https://127.0.0.1/airflow/")
        compose.create_databases()
        compose.start("prepare").complete()
        services = {
            name: stack.enter_context(compose.start(name))
            for name in ("api-server", "redis", "scheduler", "dag-processor")
        }
        workers = [stack.enter_context(compose.start("worker", replica)) for replica in "12"]
        airflow = connect(
            compose.ports["api-server:8080"],
            compose.variables["ADMIN_PASSWORD"],
            [*services.values()],
            "/airflow",
        )
        for name, service in [*services.items(), *(("worker", worker) for worker in workers)]:
            wait_for(lambda: compose.is_healthy(name, service) or not service.is_alive(), airflow.pause)  # noqa: B023
            assert service.is_alive(), name

        assert airflow.follow(NIGHTLY, airflow.trigger(NIGHTLY, campus.as_of))
        assert all(any(worker.folder.glob("logs/*/*/task_id=*")) for worker in workers)

        def is_training(worker):
            logs = worker.folder.glob("logs/*/*/task_id=retrain/*/*.log")
            return any(
                "Training " in text and "Post Execute" not in text
                for text in (log.read_text() for log in logs)
            )

        victim = wait_for(lambda: next(filter(is_training, workers), None), airflow.pause)
        victim.kill()
        assert not compose.is_healthy("worker", victim)
        (term_end,) = list_runs(airflow, TERM_END)
        assert airflow.follow(TERM_END, term_end["dag_run_id"])
        assert "retrain" in {
            task["task_id"] for task in list_tasks(airflow, TERM_END) if task["try_number"] > 1
        }

        published = read_published(victim.environment["STUDPRED_DATABASE_URL"])
    assert all(published.values())
    assert published == read_published(request.getfixturevalue("local_night").url)


@pytest.mark.slow
def test_an_airflow_without_pandas_runs_the_steps_in_another_python(local_night, campus):
    with Database(local_night.url) as warehouse:
        assert {row.family for row in query(warehouse, "SELECT family FROM model.serving")} == set(
            MODEL_NAMES
        )
        scored = query(warehouse, "SELECT DISTINCT as_of FROM reporting.course_risk WHERE risk IS NOT NULL")
    assert scored == [(campus.as_of,)]


@pytest.mark.slow
def test_a_dated_run_is_green_and_a_future_date_or_a_stale_list_sends_an_alert(
    start_existing_airflow, local_night, campus, mail
):
    # The simulated sources fell silent long ago, which would otherwise hold them back.
    settings = 'alert_emails = ["data@example.edu"]\n[quality]\nmin_volume_share = 0'
    with start_existing_airflow(local_night.change(settings) | mail.environment) as airflow:

        def run_maintenance(**how):
            """Returns the run, and its alert if it was red."""
            mail.received.clear()
            run = airflow.call("POST", f"dags/{MAINTENANCE}/dagRuns", **how)
            if airflow.follow(MAINTENANCE, run["dag_run_id"]):
                return run, None
            return run, wait_for(lambda: mail.received, airflow.pause)[0].get_body().get_content()

        next_noon = datetime.combine(campus.as_of + timedelta(days=1), time(12), UTC)
        dated, alert = run_maintenance(logical_date=next_noon.isoformat())
        assert (read_as_of(airflow, dated), alert) == (str(campus.as_of), None)
        assert "in the future" in run_maintenance(logical_date=None, conf={"as_of": "2999-01-01"})[1]
        assert f"The risks are from {campus.as_of}" in run_maintenance(logical_date=None)[1]


@pytest.mark.slow
def test_a_paused_term_end_turns_the_night_red(start_existing_airflow, local_night, campus):
    environment = local_night.change("")
    with Database(environment["AIRFLOW_CONN_STUDPRED_WAREHOUSE"]) as warehouse:
        query(warehouse, "DELETE FROM model.attempts")
    with start_existing_airflow(environment) as airflow:
        airflow.call("PATCH", f"dags/{TERM_END}", is_paused=True)
        run_id = airflow.trigger(NIGHTLY, campus.as_of)
        assert not airflow.follow(NIGHTLY, run_id)
        tasks = airflow.call("GET", f"dags/{NIGHTLY}/dagRuns/{run_id}/taskInstances")["task_instances"]
    assert [task["task_id"] for task in tasks if task["state"] == "failed"] == ["finish"]
    logs = airflow.log_file.parents[1].glob(f"logs/*/run_id={run_id}/task_id=finish/*.log")
    assert any(f"{TERM_END} is paused" in log.read_text() for log in logs)


def test_compose_refuses_to_start_without_settings(server, tmp_path):
    with Compose(tmp_path, server, {"STUDPRED_CONFIG": tmp_path / "studpred.toml"}).start(
        "prepare"
    ) as prepare:
        assert prepare.process.wait() == 1
    assert "Put studpred.toml in settings/" in prepare.log_file.read_text()


def test_compose_has_no_default_secret_no_open_port_and_no_unwatched_service():
    text = COMPOSE_FILE.read_text()
    secrets_used = re.findall(r"\$\{\w*(?:PASSWORD|SECRET|KEY)(.*?)\}", text)
    assert set(secrets_used) == {":?"}
    services = yaml.safe_load(text)["services"]
    ports = [port for each in services.values() for port in each.get("ports", ())]
    assert ports == ["127.0.0.1:${WAREHOUSE_PORT:-15432}:5432", "127.0.0.1:${UI_PORT:-8080}:8080"]
    assert [name for name, each in services.items() if "healthcheck" not in each] == ["prepare"]


@pytest.mark.parametrize(
    ("pretence", "expected"),
    [
        ("sys.version_info = (3, 15, 0)", "Python 3.14"),
        ("sys.version_info = (3, 13, 9)", "Python 3.14"),
        ('sys.platform, platform.machine = "darwin", lambda: "x86_64"', "Intel Mac"),
    ],
)
def test_make_says_first_what_cannot_be_installed(tmp_path, pretence, expected):
    python = tmp_path / "python"
    python.write_text(f"#!{sys.executable}\nimport platform, sys\n{pretence}\nexec(sys.argv[2])")
    python.chmod(0o700)
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    command = ["make", "-f", CHECKOUT / "Makefile", f"PYTHON={python}", "demo"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode and expected in result.stderr and "Installing" not in result.stdout
