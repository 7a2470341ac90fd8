"""The simulated campus with every family trained and one night published, for tests to copy."""

import pytest

from studpred.models import MODEL_NAMES
from studpred.warehouse.database import Database
from tests.campus_fixtures import find_name
from tests.support import run_night


@pytest.fixture(scope="session")
def trained_template(campus, campus_settings, campus_template, create_database):
    from studpred.pipeline.train import train_family

    with Database(create_database(campus_template)) as warehouse:
        for name in MODEL_NAMES:
            train_family(warehouse, campus_settings, name, campus.as_of)
        run_night(warehouse, campus_settings, campus.as_of)
    return find_name(warehouse.url)


@pytest.fixture
def trained_warehouse(campus, trained_template, server, create_database, monkeypatch):
    """The environment names it, the settings and the sources. List `own_campus` after it, if at all."""
    url = create_database(trained_template)
    for name, value in {**campus.environment, "STUDPRED_DATABASE_URL": url}.items():
        monkeypatch.setenv(name, value)
    with Database(url) as warehouse:
        yield warehouse
    server.drop_database(find_name(url))
