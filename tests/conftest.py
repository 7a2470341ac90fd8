"""One throw-away PostgreSQL for the whole run, and a new database for each test that asks."""

import gc
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from studpred.local.postgres import EmbeddedPostgres
from studpred.settings import Settings
from studpred.threads import use_one_thread
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse
from tests.commands import run_command
from tests.support import query

pytest_plugins = ["tests.campus_fixtures", "tests.mail", "tests.trained_fixtures"]
hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")
use_one_thread()
gc.set_threshold(100_000)  # as the command does
database_numbers = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def home():
    """Keeps tests away from the developer's own settings and data."""
    # pytest's own temporary folders are closed to the account that PostgreSQL runs as under root.
    folder = Path(tempfile.mkdtemp(prefix="studpred test "))
    folder.chmod(0o711)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("STUDPRED_", "AIRFLOW"))]:
            patch.delenv(name)
        patch.setenv("STUDPRED_HOME", str(folder))
        patch.setenv("AIRFLOW_HOME", str(folder / "airflow-for-imports"))
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def server(home):
    with EmbeddedPostgres(home / "tests").running() as postgres:
        # Nothing here needs to outlive a power cut, and waiting for the disk is most of copying a database.
        with Database(postgres.build_url("postgres", user="postgres")) as superuser:
            for statement in ("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"):
                query(superuser, statement)
        with open_warehouse(postgres.create_database("migrated")):
            pass
        yield postgres
        postgres.stop("immediate")


@pytest.fixture(scope="session")
def create_database(server):
    """Returns the URL of a new database: an empty one, or a copy of `template`, such as "migrated"."""
    return lambda template="template0": server.create_database(f"test_{next(database_numbers)}", template)


@pytest.fixture
def warehouse(server, create_database):
    with Database(create_database("migrated")) as database:
        yield database
    server.drop_database(database.url.rpartition("/")[2])


@pytest.fixture
def settings():
    return Settings()


@pytest.fixture
def run_studpred(warehouse, tmp_path):
    """Runs the real command against the test's warehouse, in the test's own folder."""

    def run(*arguments, **environment):
        return run_command(
            *arguments, folder=tmp_path, **{"STUDPRED_DATABASE_URL": warehouse.url, **environment}
        )

    return run


@pytest.fixture(scope="session")
def real_data():
    """The public data sets, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium. Playwright holds an event loop, so it is not kept past one module."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
