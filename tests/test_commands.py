"""What any command does with a mistake: one clear line, no traceback, a non-zero exit."""

import subprocess
import sys

import pytest

from studpred.local.postgres import find_free_port


@pytest.mark.parametrize(
    ("arguments", "settings_text", "expected"),
    [
        (["score", "--as-of", "04/12/2014"], "", "YYYY-MM-DD"),
        (["score", "--as-of", "2999-01-01"], "", "in the future"),
        (["score"], "", "studpred train"),
        (["train", "--family", "figs"], "", "not among the families"),
        (["backtest", "--term", "2014J"], "", "no term '2014J'"),
        (["backtest", "--term", "2014J", "--days", "34;64"], "", "whole numbers"),
        (["models", "promote", "7"], "", "no model version 7"),
        (["models", "list"], "[training]\nsead = 1", "training.sead: no such setting"),
        (["models", "list"], "[campus]\ntime_zone = 'Europe/Lundon'", "campus.time_zone"),
        (["models", "list"], "[campus\n", "line 1"),
    ],
)
def test_a_mistake_gets_one_line(run_studpred, tmp_path, arguments, settings_text, expected):
    (tmp_path / "studpred.toml").write_text(settings_text)
    result = run_studpred(*arguments)
    assert result.returncode != 0
    assert expected in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_a_warehouse_that_is_down_is_named_without_its_password(run_studpred):
    url = f"postgresql://ann:hunter2@127.0.0.1:{find_free_port()}/warehouse"
    result = run_studpred("models", "list", STUDPRED_DATABASE_URL=url)
    assert result.returncode == 1
    assert (
        result.stderr.startswith("Error: Cannot connect to the warehouse") and result.stderr.count("\n") == 1
    )
    assert "hunter2" not in result.stderr


def test_the_embedded_warehouse_runs_only_while_needed_or_held(run_studpred):
    def run(*arguments):
        return run_studpred(*arguments, STUDPRED_DATABASE_URL="")

    assert "No models yet" in run("models", "list").stdout
    assert "not running" in run("db", "url").stderr
    url = run("db", "start").stdout
    try:
        assert run("models", "list").returncode == 0
        assert run("db", "url").stdout == url
    finally:
        assert run("db", "stop").stdout == "Stopped.\n"
    assert "not running" in run("db", "url").stderr


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "studpred", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "pandas", "great_expectations", "sklearn", "airflow"}
