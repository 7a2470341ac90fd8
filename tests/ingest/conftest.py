import pytest

from studpred.warehouse.database import Database
from tests.ingest.college import TABLES, College
from tests.support import query


@pytest.fixture(scope="session")
def college_template(create_database):
    url = create_database()
    with Database(url) as source:
        query(source, TABLES)
    return url.rpartition("/")[2]


@pytest.fixture
def college(college_template, create_database, warehouse, tmp_path, monkeypatch):
    with Database(create_database(college_template)) as source:
        monkeypatch.setenv("STUDPRED_COLLEGE_URL", source.url)
        yield College(source, warehouse, tmp_path)
