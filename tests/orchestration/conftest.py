"""A mail server for alerts, and settings that send them there."""

import shutil
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from studpred.local.postgres import find_free_port


@pytest.fixture
def mail():
    """`received` has the messages; `environment` points Airflow's default SMTP connection at the server."""
    received = []

    async def keep(server, session, envelope):
        received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    port = find_free_port()
    server = Controller(
        SimpleNamespace(handle_DATA=keep), "127.0.0.1", port, server_hostname="localhost", ready_timeout=60
    )
    server.start()
    options = "disable_ssl=true&disable_tls=true&from_email=airflow@example.edu"
    yield SimpleNamespace(
        received=received, environment={"AIRFLOW_CONN_SMTP_DEFAULT": f"smtp://127.0.0.1:{port}?{options}"}
    )
    server.stop()


@pytest.fixture(scope="session")
def extend_settings(campus, tmp_path_factory):
    """Returns a copy of the campus's settings file, with more text at its end."""

    def extend(text):
        folder = tmp_path_factory.mktemp("settings")
        shutil.copytree(campus.settings_file.parent / "queries", folder / "queries")
        (folder / "studpred.toml").write_text(f"{campus.settings_file.read_text()}\n{text}\n")
        return folder / "studpred.toml"

    return extend
