"""Each test module names its `family`."""

import pytest

from studpred.features.cohort import choose_running
from studpred.pipeline.examples import load_training, match_labels
from studpred.settings import Settings
from studpred.warehouse.database import Database
from tests.courses.invented import fill_campus, on
from tests.support import query


@pytest.fixture(scope="session")
def invented(create_database):
    """Shared by many tests, so one that changes it asks for `changed` instead."""
    with Database(create_database("migrated")) as database:
        fill_campus(database)
        query(database, "ANALYZE")
        yield database


@pytest.fixture
def changed(invented):
    """The same warehouse, put back afterwards."""
    with invented.transaction():
        query(invented, "SAVEPOINT before")
        yield invented
        query(invented, "ROLLBACK TO before")


@pytest.fixture(scope="module")
def training(invented, family):
    """The first two terms."""
    return load_training(invented, Settings(), family, on("T3", -1))


@pytest.fixture(scope="module")
def model(family, training):
    return family.model.fit(*training, Settings())


@pytest.fixture(scope="module")
def load_night(invented, family):
    return lambda day: family.load(invented, Settings(), choose_running(invented, Settings(), on("T3", day)))


@pytest.fixture(scope="module")
def night(invented, family, load_night):
    """Day 65 of the third term, and how it turned out."""
    examples = load_night(65)
    return examples, match_labels(
        examples.rows, family.load_labels(invented, Settings(), on("T3", 200)), family
    )
