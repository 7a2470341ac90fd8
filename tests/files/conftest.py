import itertools
from datetime import date
from pathlib import Path

import pytest

from studpred.pipeline.import_files import import_file, read_file
from studpred.settings import load_settings
from studpred.sources.files.options import Options
from tests.support import insert


@pytest.fixture(scope="session")
def samples():
    """Small exports of invented people."""
    return Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def settings(samples):
    return load_settings(samples / "studpred.toml")


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def write(content, suffix=".csv"):
        path = tmp_path / f"file{next(numbers)}{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(settings, write):
    """Reads a path, or a file's contents, and refuses it as an import would."""

    def read(kind, file, settings=settings, **options):
        reading = read_file(
            kind, file if isinstance(file, Path) else write(file), Options(**options), settings
        )
        reading.refuse_if_open()
        return reading

    return read


@pytest.fixture
def load(warehouse, settings, write):
    def load(kind, file, settings=settings, **options):
        path = file if isinstance(file, Path) else write(file)
        return import_file(warehouse, settings, kind, path, Options(**options))

    return load


@pytest.fixture
def students(warehouse):
    insert(warehouse, "core.students", {"student_id": ["007", "NA", "0031"], "source": "records"})


@pytest.fixture
def offering(warehouse):
    """An autumn course with no roster, as the options that name it."""
    dates = {"start_date": date(2025, 9, 1), "end_date": date(2025, 12, 19)}
    insert(warehouse, "core.terms", [{"term_code": "T", **dates}])
    insert(warehouse, "core.offerings", [{"term_code": "T", "course_code": "C", **dates}])
    return {"term": "T", "course": "C"}
