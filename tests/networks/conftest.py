import pytest

from studpred.warehouse.database import Database


@pytest.fixture(scope="module")
def campus_copy(campus_template, create_database):
    """One ingested warehouse for a whole file."""
    with Database(create_database(campus_template)) as warehouse:
        yield warehouse
