"""`studpred airflow` and `studpred demo`, each through a real scheduler."""

import re
import shlex
import signal
import sys
from datetime import date, datetime, timedelta
from functools import partial

import httpx
import pytest

from studpred.local.airflow import claim_site, run_services, start_airflow
from studpred.models import MODEL_NAMES
from studpred.orchestration import NIGHTLY
from studpred.reporting.health import read_health
from studpred.warehouse.database import Database
from tests.orchestration.processes import Service, list_processes_in, wait_for
from tests.support import query


def test_a_night_with_a_dead_source_trains_publishes_turns_red_and_says_why(
    campus, warehouse, run_studpred, extend_settings, mail, home
):
    environment = {
        **campus.environment,
        **mail.environment,
        "STUDPRED_CONFIG": str(extend_settings('[operations]\nalert_emails = ["data@example.edu"]')),
        "STUDPRED_SURVEY_URL": campus.urls["survey"] + "_gone",
    }
    result = run_studpred("airflow", "--once", "--as-of", campus.as_of, **environment)

    assert result.returncode == 1, result.stderr
    assert re.findall(r"(\S.*) FAILED", result.stderr) == ["load_activity survey"], result.stderr
    # The term-end run had no date of its own, and took the night's from the asset event.
    attempts = query(warehouse, "SELECT family, as_of FROM model.attempts")
    assert set(attempts) == {(name, campus.as_of) for name in MODEL_NAMES}
    published = query(warehouse, "SELECT DISTINCT as_of FROM reporting.course_risk WHERE risk IS NOT NULL")
    assert published == [(campus.as_of,)]

    (alert,) = mail.received
    text = alert.get_body().get_content()
    assert alert["Subject"] == "studpred_nightly needs attention"
    assert "Cannot connect to the source survey" in text
    assert "trigger the DAG again" in text

    folder = home / "airflow-once"
    assert list_processes_in(folder) == []
    logs = "".join(path.read_text() for path in (folder / "home").rglob("*.log"))
    assert "Cannot connect to the source survey" in logs
    assert warehouse.connection.info.password not in logs
    assert not any(
        name in logs for (name,) in query(warehouse, "SELECT full_name FROM reporting.student_watchlist")
    )


@pytest.mark.slow
def test_clearing_only_the_failed_tasks_brings_the_mended_night_to_readers(
    trained_warehouse, own_campus, extend_settings, home
):
    night = own_campus.as_of + timedelta(days=1)
    own_campus.advance_to(night)
    settings_file = extend_settings("")
    swipes = settings_file.parent / "queries/cards/swipes.sql"
    sound = swipes.read_text()
    swipes.write_text("SELECT * FROM gone")
    read_dates = partial(query, trained_warehouse, "SELECT DISTINCT as_of FROM reporting.term_outlook")

    environment = {"STUDPRED_CONFIG": str(settings_file), "STUDPRED_DATABASE_URL": trained_warehouse.url}
    with start_airflow(home / "clearing", environment) as airflow:
        run_id = airflow.trigger(NIGHTLY, night)
        clear = partial(
            airflow.call, "POST", f"dags/{NIGHTLY}/dagRuns/{run_id}/clear", dry_run=False, only_failed=True
        )
        assert not airflow.follow(NIGHTLY, run_id)
        clear()
        assert not airflow.follow(NIGHTLY, run_id), "nothing was mended"
        assert read_dates() == [(night - timedelta(days=1),)]
        swipes.write_text(sound)
        clear()
        assert airflow.follow(NIGHTLY, run_id)
        tasks = airflow.call("GET", f"dags/{NIGHTLY}/dagRuns/{run_id}/taskInstances")["task_instances"]
    assert {task["state"] for task in tasks} <= {"success", "skipped"}
    assert read_dates() == [(night,)]


@pytest.mark.slow
def test_a_scheduled_run_is_for_yesterday_and_alerts_when_it_fails(
    warehouse, campus, campus_settings, extend_settings, mail, home
):
    # Airflow starts a DAG's first scheduled run at once if it fell due a moment ago.
    now = datetime.now(campus_settings.campus.time_zone)
    yesterday = now.date() - timedelta(days=1)
    operations = f'[operations]\nnightly_time = {now:%H:%M}:00\nalert_emails = ["data@example.edu"]'
    environment = {
        **mail.environment,
        **{f"STUDPRED_{name.upper()}_URL": f"{url}_gone" for name, url in campus.urls.items()},
        "STUDPRED_CONFIG": str(extend_settings(operations)),
        "STUDPRED_DATABASE_URL": warehouse.url,
    }
    with (
        claim_site(home / "scheduled") as site,
        run_services(site, environment, is_scheduled=True) as airflow,
    ):
        (alert,) = wait_for(
            lambda: [each for each in mail.received if NIGHTLY in each["Subject"]], airflow.pause
        )
    text = alert.get_body().get_content()
    assert "Run scheduled__" in text and "Cannot connect to the source records" in text
    assert read_health(warehouse, campus_settings).last_run.startswith(
        f"The last run, for {yesterday}, failed"
    )


@pytest.mark.slow
def test_a_night_delivers_each_advisers_list_once(
    trained_warehouse, campus, extend_settings, mail, home, tmp_path
):
    choices = f'[operations]\nstale_after_days = 99999\n[delivery]\nemail = true\nfolder = "{tmp_path}"'
    environment = mail.environment | {"STUDPRED_CONFIG": str(extend_settings(choices))}
    with start_airflow(home / "delivering", environment) as airflow:
        for _ in range(2):
            assert airflow.follow(NIGHTLY, airflow.trigger(NIGHTLY, campus.as_of))
    advisers = dict(
        query(
            trained_warehouse,
            "SELECT staff_id, email FROM core.staff JOIN reporting.student_watchlist ON adviser_id = staff_id "
            "WHERE email IS NOT NULL",
        )
    )
    recipients = [message["To"] for message in mail.received]
    assert advisers and all(recipients.count(address) == 1 for address in advisers.values())
    assert all((tmp_path / adviser / "report.html").exists() for adviser in advisers)


def test_a_second_command_is_refused_while_the_first_runs(run_studpred, home):
    with claim_site(home / "airflow-once"):
        result = run_studpred("airflow", "--once")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Another studpred is running Airflow")


@pytest.mark.slow
def test_a_night_on_oulad_scores_everyone_still_studying(real_data, warehouse, run_studpred):
    for command in (("import", "oulad", real_data / "oulad"), ("airflow", "--once", "--as-of", "2014-12-04")):
        result = run_studpred(*command)
        assert result.returncode == 0, result.stderr
    assert query(warehouse, "SELECT term_code, count(risk) FROM reporting.course_risk GROUP BY 1") == [
        ("2014J", 5943)
    ]
    assert query(warehouse, "SELECT 1 FROM reporting.grade_forecast LIMIT 1")


@pytest.mark.slow
def test_the_demo_survives_ctrl_c_and_kill_and_then_serves(home, tmp_path):
    def start_until(text, name, options=""):
        demo = Service(f"{shlex.quote(sys.executable)} -m studpred demo {options}", {}, tmp_path / name)
        wait_for(lambda: text in demo.log_file.read_text() or not demo.is_alive())
        return demo

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    with start_until("Running studpred_nightly", "interrupted") as demo:
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait() == 130
    assert "Traceback" not in demo.log_file.read_text()
    assert list_processes_in(home / "demo") == []

    with start_until("Starting Airflow", "killed") as demo:
        wait_for(lambda: any("migrate" in command for command in list_processes_in(home / "demo")))
    wait_for(lambda: not list_processes_in(home / "demo"))

    with start_until("Press Ctrl-C", "served", "--serve") as demo:
        shown = demo.log_file.read_text()
        assert demo.is_alive(), shown
        url, user, password = re.search(r"Airflow: +(\S+)\nLogin: +(\S+) / (\S+)", shown).groups()
        with httpx.Client(base_url=url, trust_env=False, timeout=120) as ui:
            assert ui.get("/api/v2/dags").status_code == 401
            token = ui.post("/auth/token", json={"username": user, "password": password}).json()[
                "access_token"
            ]
            ui.headers["Authorization"] = f"Bearer {token}"
            assert "All is well." in ui.get("/studpred/").text
            assert ui.get(f"/api/v2/dags/{NIGHTLY}").json()["next_dagrun_run_after"]
        with Database(re.search(r"psql (\S+)", shown)[1]) as warehouse:
            ((first,),) = query(
                warehouse, "SELECT student_id FROM reporting.student_watchlist WHERE rank = 1"
            )
            nights = [
                night for (night,) in query(warehouse, "SELECT DISTINCT as_of FROM reporting.risk_history")
            ]
        assert (date.today() - max(nights)).days <= 2 and (max(nights) - min(nights)).days >= 21
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait() == 0
    assert list_processes_in(home / "demo") == []
    assert first in shown
    assert all(name in shown.partition("beside its baseline")[2] for name in MODEL_NAMES)
    assert f"Report: {home / 'demo' / 'report.html'}" in shown
    assert first in (home / "demo" / "report.html").read_text()
