"""What a task does about failures, and what an alert says."""

import json
import os
import subprocess
import sys
from datetime import date

import psycopg2
import pytest

from studpred import cli
from studpred.errors import StudpredError
from studpred.local.postgres import find_free_port
from studpred.pipeline import publish, steps
from studpred.pipeline.tasks import load_deployment_settings, run_steps
from studpred.settings.operations import Operations
from tests.support import query

SMTP = "airflow.providers.smtp.notifications.smtp.SmtpNotifier"


@pytest.fixture
def run_publish(warehouse, monkeypatch):
    monkeypatch.setenv("STUDPRED_DATABASE_URL", warehouse.url)
    return lambda: run_steps([steps.publish], None, "2025-01-06", limit_seconds=3600)


def test_a_step_gets_the_runs_date_and_reports_its_line(run_publish):
    outcome = run_publish()
    assert not outcome["is_failure"]
    assert str(date(2025, 1, 6)) in outcome["message"]


def test_an_outage_is_retried_but_a_wrong_password_is_not(run_publish, warehouse, monkeypatch):
    monkeypatch.setenv(
        "STUDPRED_DATABASE_URL", f"postgresql://studpred@127.0.0.1:{find_free_port()}/studpred"
    )
    assert run_publish()["is_worth_retrying"]
    monkeypatch.setenv("STUDPRED_DATABASE_URL", warehouse.url.replace("@", "wrong@"))
    refused = run_publish()
    assert (refused["is_failure"], refused["is_worth_retrying"]) == (True, False)
    assert "wrong" not in refused["message"]


@pytest.mark.parametrize(
    "fail",
    [
        lambda warehouse, name: int(name),
        lambda warehouse, name: query(warehouse, "SELECT %s::text::integer", name),
    ],
    ids=["in Python", "in PostgreSQL"],
)
def test_a_crash_quotes_no_students_data(run_publish, monkeypatch, caplog, fail):
    name = "Ada Lovelace"
    monkeypatch.setattr(publish, "publish", lambda warehouse, *_: fail(warehouse, name))
    outcome = run_publish()
    assert (outcome["is_failure"], outcome["is_worth_retrying"]) == (True, False)
    assert name not in outcome["message"] + caplog.text


@pytest.mark.parametrize("kind", [ValueError, OSError, psycopg2.OperationalError])
def test_a_librarys_message_reaches_neither_a_task_nor_the_terminal(run_publish, monkeypatch, caplog, kind):
    url = "postgresql://ann:hunter2@127.0.0.1/records"

    def fail(*_, **__):
        raise kind(f"cannot use {url}")

    monkeypatch.setattr(publish, "publish", fail)
    monkeypatch.setattr(cli, "app", fail)
    monkeypatch.setattr(cli, "_show_progress_only", lambda: None)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="Error: ") as leaving:
        cli.main()
    assert "hunter2" not in f"{leaving.value} {run_publish()} {caplog.text}"


def test_an_airflow_connection_with_a_stray_slash_shows_no_password(monkeypatch, caplog, capfd):
    monkeypatch.setenv("AIRFLOW_CONN_STUDPRED_WAREHOUSE", "postgresql://ann:hunter2/x@127.0.0.1/warehouse")
    outcome = run_steps([steps.publish], None, "2025-01-06", limit_seconds=3600)
    assert outcome["is_failure"]
    assert "hunter2" not in f"{outcome} {caplog.text} {capfd.readouterr()}"


def test_only_delivery_is_handed_the_mail_connection(tmp_path, monkeypatch):
    from studpred.orchestration.other_python import hand_over_connections

    (tmp_path / "studpred.toml").write_text("[delivery]\nemail = true")
    monkeypatch.setenv("STUDPRED_CONFIG", str(tmp_path / "studpred.toml"))
    monkeypatch.setenv("STUDPRED_DATABASE_URL", "postgresql:///warehouse")
    monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", "smtp://127.0.0.1:2525?disable_ssl=true")
    assert (
        json.loads(hand_over_connections([steps.deliver], None)["AIRFLOW_CONN_SMTP_DEFAULT"])["port"] == 2525
    )
    assert list(hand_over_connections([steps.publish], None)) == ["STUDPRED_DATABASE_URL"]


def test_a_task_ignores_settings_that_lie_in_its_folder(tmp_path, monkeypatch):
    (tmp_path / "studpred.toml").write_text('[campus]\nname = "Elsewhere"\n')
    monkeypatch.chdir(tmp_path)
    assert load_deployment_settings().campus.name == ""


def test_libraries_get_one_thread_whether_or_not_they_have_loaded():
    program = """import numpy, threadpoolctl
from studpred.threads import use_one_thread
use_one_thread()
import torch, sklearn.ensemble
print({torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())})"""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "{1}\n"


def test_an_alert_reaches_every_notifier_that_works_and_stays_text(mail, monkeypatch):
    from airflow.sdk import DAG

    from studpred.orchestration.alerts import send_alert

    for name, value in mail.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AIRFLOW_CONN_DOWN", f"smtp://127.0.0.1:{find_free_port()}?disable_ssl=true")
    message = {"subject": "{{ alert_subject }}!", "html_content": "{{ alert_text | e }}"}
    operations = Operations(
        alert_emails=["data@example.edu"],
        notifiers=[
            {"import_path": SMTP, "arguments": {"to": "lost@example.edu", "smtp_conn_id": "down", **message}},
            {"import_path": SMTP, "arguments": {"to": "duty@example.edu", **message}},
        ],
    )
    send_alert(operations, {"dag": DAG("nightly"), "run_id": "run 1"}, "<b>{{ 6 * 7 }}</b>")
    assert [(each["To"], each["Subject"]) for each in mail.received] == [
        ("duty@example.edu", "nightly needs attention!"),
        ("data@example.edu", "nightly needs attention"),
    ]
    assert "&lt;b&gt;{{ 6 * 7 }}&lt;/b&gt;" in mail.received[1].get_body().get_content()


@pytest.mark.parametrize("path", ["airflow.providers.pigeon.Notifier", "builtins.dict", SMTP])
def test_a_mistaken_notifier_is_found_before_it_is_needed(path):
    from studpred.orchestration.alerts import list_notifiers

    with pytest.raises(StudpredError, match=r"operations\.notifiers"):
        list_notifiers(Operations(notifiers=[{"import_path": path}]))
