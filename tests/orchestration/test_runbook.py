"""Backing up and restoring, as docs/operations.md says."""

import os
import shutil
import stat
from datetime import timedelta

import pytest

from studpred.local.postgres import find_programs
from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.support import insert, query, read_predictions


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
def test_a_restored_backup_runs_the_next_night_as_the_original_does(
    trained_warehouse, own_campus, create_database, tmp_path
):
    def run(url, *arguments):
        result = run_command(*arguments, STUDPRED_DATABASE_URL=url)
        assert result.returncode == 0, result.stderr

    empty, night = create_database(), own_campus.as_of + timedelta(days=1)
    run(trained_warehouse.url, "backup", tmp_path / "studpred.dump")
    run(empty, "restore", tmp_path / "studpred.dump")
    own_campus.advance_to(night)
    with Database(empty) as restored:
        assert read_predictions(restored) == read_predictions(trained_warehouse)
        for url in (trained_warehouse.url, empty):
            run(url, "ingest", "--as-of", night)
            run(url, "score", "--as-of", night)
        assert query(restored, "SELECT DISTINCT as_of FROM reporting.course_risk") == [(night,)]
        assert read_predictions(restored) == read_predictions(trained_warehouse)
