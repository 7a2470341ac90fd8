"""The whole job on a simulated campus whose last night was yesterday, in a PostgreSQL of its own."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from studpred.local.airflow import claim_site, run_services
from studpred.local.airflow_client import Airflow
from studpred.local.campus import SimulatedCampus, simulate
from studpred.local.campus.calendar import TIME_ZONE
from studpred.models import EARLY_WARNING
from studpred.pipeline import steps
from studpred.pipeline.ingest import ingest
from studpred.reporting.report import write_report
from studpred.settings import load_settings
from studpred.settings.campus import Campus
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

# The earlier nights that give the report its trends, in days before the last. Every night would take too long.
EARLIER_NIGHTS = (28, 21, 14, 7, 1)
CLOCK = Campus(time_zone=ZoneInfo(TIME_ZONE))
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    campus: SimulatedCampus
    warehouse: Database
    airflow: Airflow
    report: Path

    def keep_up(self) -> None:
        """Lets each day that ends happen on the campus too, so that the next night has something to load."""
        if self.campus.as_of < CLOCK.find_yesterday():
            self.campus.advance_to(CLOCK.find_yesterday())


@contextmanager
def run_demo(folder: Path, *, is_scheduled: bool = False) -> Iterator[Demo]:
    """Starts from nothing each time, so that it does not matter how the last run ended."""
    with claim_site(folder) as site:

        def renew_database(name: str) -> str:
            site.server.drop_database(name)
            return site.server.create_database(name)

        logger.info("Simulating a campus")
        last_night = CLOCK.find_yesterday()
        nights = [last_night - timedelta(days=age) for age in EARLIER_NIGHTS]
        campus = simulate(renew_database, folder / "campus", as_of=nights[0], mid_term=last_night)
        with open_warehouse(renew_database("warehouse")) as warehouse:
            environment = {**campus.environment, "STUDPRED_DATABASE_URL": warehouse.url}
            run_earlier = partial(_run_earlier_nights, campus, warehouse, nights)
            with run_services(site, environment, is_scheduled=is_scheduled, meanwhile=run_earlier) as airflow:
                campus.advance_to(last_night)
                airflow.run_night(last_night)
                report = folder / "report.html"
                write_report(warehouse, load_settings(campus.settings_file), report, is_simulated=True)
                yield Demo(campus, warehouse, airflow, report)


def _run_earlier_nights(campus: SimulatedCampus, warehouse: Database, nights: list[date]) -> None:
    """With the early warning alone. The other families are left for Airflow to train."""
    os.environ.update(campus.environment)
    settings = load_settings(campus.settings_file)
    for night in nights:
        logger.info("Running the night of %s", night)
        with _quietly():
            campus.advance_to(night)
            ingest(warehouse, settings, night)
            if night == nights[0]:
                steps.train(warehouse, settings, EARLY_WARNING, night)
            steps.score(warehouse, settings, EARLY_WARNING, night)
            steps.publish(warehouse, settings, night)


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
