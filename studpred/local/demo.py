"""The whole job on a simulated campus, in a PostgreSQL of its own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from studpred.local.airflow import claim_site, run_services
from studpred.local.airflow_client import Airflow
from studpred.local.campus import simulate
from studpred.reporting.report import write_report
from studpred.settings import load_settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    warehouse: Database
    airflow: Airflow
    report: Path


@contextmanager
def run_demo(folder: Path) -> Iterator[Demo]:
    """Starts from nothing each time, so that it does not matter how the last run ended."""
    with claim_site(folder) as site:

        def renew_database(name: str) -> str:
            site.server.drop_database(name)
            return site.server.create_database(name)

        logger.info("Simulating a campus")
        campus = simulate(renew_database, folder / "campus")
        with (
            open_warehouse(renew_database("warehouse")) as warehouse,
            run_services(site, {**campus.environment, "STUDPRED_DATABASE_URL": warehouse.url}) as airflow,
        ):
            airflow.run_night(campus.as_of)
            report = folder / "report.html"
            write_report(warehouse, load_settings(campus.settings_file), report, is_simulated=True)
            yield Demo(warehouse, airflow, report)
