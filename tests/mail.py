"""A real mail server on loopback, which insists on STARTTLS and a password."""

import ssl
import subprocess
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from studpred.local.postgres import find_free_port


class Mailbox:
    """`environment` points Airflow's default SMTP connection at the server, as docs/operations.md does."""

    def __init__(self, port, certificate):
        self.received, self.refused, self.is_hanging_up = [], set(), False
        self.environment = {
            "AIRFLOW_CONN_SMTP_DEFAULT": f"smtp://user:secret@127.0.0.1:{port}?disable_ssl=true&from_email=studpred@example.edu",
            "SSL_CERT_FILE": str(certificate),
        }

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        assert envelope.rcpt_tos == [message["To"]]
        self.received.append(message)
        if self.is_hanging_up:
            server.transport.abort()
        return "250 OK"

    def list_recipients(self):
        return [message["To"].partition("@")[0] for message in self.received]


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For 127.0.0.1, with its key in the same file."""
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*certify.split(), "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


@pytest.fixture
def mail(certificate):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)
    port = find_free_port()
    server = Controller(
        Mailbox(port, certificate),
        "127.0.0.1",
        port,
        server_hostname="localhost",
        ready_timeout=60,
        tls_context=tls,
        require_starttls=True,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"secret", handled=False),
    )
    server.start()
    yield server.handler
    server.stop()
