"""Logins to connect as, and a published night with two advisers."""

import itertools
import secrets
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from studpred.reporting import access
from studpred.warehouse.database import Database
from tests.reporting.scores import publish_two_advisers
from tests.support import query

login_numbers = itertools.count()


@pytest.fixture(scope="session")
def published_template(create_database):
    with Database(create_database("migrated")) as warehouse:
        publish_two_advisers(warehouse)
    return warehouse.url.rpartition("/")[2]


@pytest.fixture
def published(server, create_database, published_template):
    with Database(create_database(published_template)) as database:
        yield database
    server.drop_database(database.url.rpartition("/")[2])


@pytest.fixture
def connect_as():
    """Connects to a warehouse as a new login: "registry", one for some advisers, or one with no access."""
    with ExitStack() as connections:

        def connect(warehouse, *seen):
            login, password = f"reader_{next(login_numbers)}", secrets.token_hex(8)
            query(warehouse, f"CREATE ROLE {login} LOGIN PASSWORD %s", password)
            if seen == ("registry",):
                access.grant_registry(warehouse, login)
            elif seen:
                access.grant_staff(warehouse, login, seen)
            url = urlsplit(warehouse.url)
            netloc = f"{login}:{password}@{url.hostname}:{url.port}"
            return connections.enter_context(Database(url._replace(netloc=netloc).geturl()))

        yield connect
