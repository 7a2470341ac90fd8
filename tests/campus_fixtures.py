"""One small simulated campus for the whole run, and a warehouse that has ingested it, for tests to copy."""

from dataclasses import replace

import pytest

from studpred.local.campus import simulate
from studpred.pipeline import ingest
from studpred.settings import load_settings
from studpred.warehouse.database import Database


def find_name(url):
    return url.rpartition("/")[2]


@pytest.fixture(scope="session")
def campus(create_database, tmp_path_factory):
    """150 students: three finished terms, and the middle of a fourth. Shared, so only read its sources."""
    return simulate(lambda _: create_database(), tmp_path_factory.mktemp("campus"), students=150, seed=7)


@pytest.fixture(scope="session")
def campus_settings(campus):
    return load_settings(campus.settings_file)


@pytest.fixture(scope="session")
def campus_template(campus, campus_settings, create_database):
    """The name of a warehouse ingested up to `campus.as_of`, for `create_database` to copy."""
    url = create_database("migrated")
    with pytest.MonkeyPatch.context() as patch, Database(url) as warehouse:
        for name, value in campus.environment.items():
            patch.setenv(name, value)
        ingest.ingest(warehouse, campus_settings, campus.as_of)
    return find_name(url)


@pytest.fixture
def campus_warehouse(campus, campus_template, server, create_database, monkeypatch):
    """The test's own ingested warehouse. The environment names it, the settings and the sources."""
    url = create_database(campus_template)
    for name, value in {**campus.environment, "STUDPRED_DATABASE_URL": url}.items():
        monkeypatch.setenv(name, value)
    with Database(url) as warehouse:
        yield warehouse
    server.drop_database(find_name(url))


@pytest.fixture
def own_campus(campus, campus_warehouse, server, create_database, monkeypatch):
    """Copies of the sources that the test may change or advance. The environment names them instead."""
    urls = {source: create_database(find_name(url)) for source, url in campus.urls.items()}
    copy = replace(campus, urls=urls)
    for name, value in copy.environment.items():
        monkeypatch.setenv(name, value)
    yield copy
    for url in urls.values():
        server.drop_database(find_name(url))
