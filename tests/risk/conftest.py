import pytest

from studpred.features.cohort import choose_running
from studpred.models.early_warning import FAMILY
from studpred.pipeline.examples import load_training
from studpred.warehouse.database import Database
from tests.risk.classroom import Classroom


@pytest.fixture
def classroom(warehouse):
    return Classroom(warehouse)


@pytest.fixture(scope="session")
def campus_examples(campus, campus_settings, campus_template, create_database):
    """The simulated campus's training examples, their labels, and its current night."""
    with Database(create_database(campus_template)) as warehouse:
        training, labels = load_training(warehouse, campus_settings, FAMILY, campus.as_of)
        cuts = choose_running(warehouse, campus_settings, campus.as_of)
        return training, labels, FAMILY.load(warehouse, campus_settings, cuts)


@pytest.fixture(scope="session")
def model(campus_examples, campus_settings):
    return FAMILY.model.fit(*campus_examples[:2], campus_settings)
