"""One night with a retraining, run undisturbed, with a copy of the warehouse before each of its steps."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pytest

from studpred.ingest.datasets import DATASETS
from studpred.models import MODEL_NAMES
from studpred.pipeline.ingest import ingest
from studpred.pipeline.train import train_family
from studpred.settings import Settings
from studpred.warehouse.database import Database
from tests.campus_fixtures import find_name
from tests.support import read_predictions, read_rows, run_night


def train(warehouse, settings, as_of):
    for name in MODEL_NAMES:
        train_family(warehouse, settings, name, as_of)


STEPS = {"ingest": ingest, "train": train, "score": run_night}


@dataclass
class Night:
    as_of: date
    settings: Settings
    environment: dict[str, str]
    before: dict[str, str]  # by step, the name of a database to copy
    after: dict[str, dict]  # by step, the undisturbed state

    def start(self, step, url):
        return subprocess.Popen(
            [sys.executable, "-m", "studpred", step, "--as-of", str(self.as_of)],
            env={**os.environ, **self.environment, "STUDPRED_DATABASE_URL": url},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, step, url):
        with pytest.MonkeyPatch.context() as patch, Database(url) as warehouse:
            for name, value in self.environment.items():
                patch.setenv(name, value)
            STEPS[step](warehouse, self.settings, self.as_of)
        return self.read_state(url)

    def read_state(self, url):
        tables = [f"core.{dataset.table or name}" for name, dataset in DATASETS.items()] + ["core.coverage"]
        serving = "(SELECT family, payload_sha256 FROM model.serving JOIN model.versions USING (family, version_id))"
        with Database(url) as warehouse:
            return read_predictions(warehouse) | {
                name: read_rows(warehouse, name) for name in [*tables, serving]
            }


@pytest.fixture(scope="session")
def night(campus, campus_settings, campus_template, create_database):
    sources = replace(
        campus, urls={name: create_database(find_name(url)) for name, url in campus.urls.items()}
    )
    night = Night(campus.as_of + timedelta(days=1), campus_settings, sources.environment, {}, {})
    sources.advance_to(night.as_of)
    url = create_database(campus_template)
    with Database(url) as warehouse:
        train(warehouse, campus_settings, campus.terms[2].start_date)
        run_night(warehouse, campus_settings, campus.as_of)
    for step in STEPS:
        night.before[step] = find_name(create_database(find_name(url)))
        night.after[step] = night.run(step, url)
    return night
