"""Backing up and restoring, as docs/operations.md says."""

import os
import shutil
import stat

import pytest

from studpred.local.postgres import find_programs
from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.support import insert, query, read_predictions, run_night


def test_a_backup_shows_its_password_and_its_rows_to_nobody(
    warehouse, run_studpred, create_database, tmp_path
):
    insert(warehouse, "core.opt_outs", [{"student_id": "007"}])
    for name in ("pg_dump", "pg_restore"):
        spy = tmp_path / name
        spy.write_text(
            f'#!/bin/sh\necho "$@" >> arguments\nexec {shutil.which(name) or find_programs() / name} "$@"'
        )
        spy.chmod(0o700)
    watched = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    dump = tmp_path / "studpred.dump"
    dump.touch(mode=0o644)

    assert run_studpred("backup", dump, **watched).returncode == 0
    assert stat.S_IMODE(dump.stat().st_mode) == 0o600
    assert "Restore into an empty one" in run_studpred("restore", dump).stderr
    empty = create_database()
    restored = run_studpred("restore", dump, STUDPRED_DATABASE_URL=empty, **watched)
    assert restored.returncode == 0, restored.stderr
    with Database(empty) as copy:
        assert query(copy, "SELECT student_id FROM core.opt_outs") == [("007",)]
    arguments = (tmp_path / "arguments").read_text()
    assert arguments.count("--dbname") == 2 and warehouse.connection.info.password not in arguments


@pytest.mark.slow
def test_a_restored_backup_has_the_same_predictions_and_scores_on(
    trained_warehouse, campus, campus_settings, create_database, tmp_path
):
    empty = create_database()
    for command, url in (("backup", trained_warehouse.url), ("restore", empty)):
        assert run_command(command, tmp_path / "studpred.dump", STUDPRED_DATABASE_URL=url).returncode == 0
    published = read_predictions(trained_warehouse)
    assert published["course_risk"]
    with Database(empty) as restored:
        assert read_predictions(restored) == published
        run_night(restored, campus_settings, campus.as_of)
        assert read_predictions(restored) == published
