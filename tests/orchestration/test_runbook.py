"""The commands that docs/operations.md gives."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from studpred.local.postgres import find_programs
from studpred.warehouse.database import Database
from tests.support import read_predictions, run_night

RUNBOOK = Path(__file__).parents[2] / "docs" / "operations.md"


@pytest.mark.slow
def test_a_restored_backup_has_the_same_predictions_and_scores_on(
    trained_warehouse, campus, campus_settings, create_database, tmp_path
):
    empty = create_database()
    for program, url in (("pg_dump", trained_warehouse.url), ("pg_restore", empty)):
        (command,) = re.findall(f"^{program} .*", RUNBOOK.read_text(), re.MULTILINE)
        environment = {
            "PATH": f"{find_programs()}{os.pathsep}{os.environ['PATH']}",
            "STUDPRED_DATABASE_URL": url,
        }
        subprocess.run(command, shell=True, env=os.environ | environment, cwd=tmp_path, check=True)
    published = read_predictions(trained_warehouse)
    assert published["course_risk"]
    with Database(empty) as restored:
        assert read_predictions(restored) == published
        run_night(restored, campus_settings, campus.as_of)
        assert read_predictions(restored) == published
