"""A command gives the same results on one core as on several."""

from tests.commands import run_command
from tests.support import read_predictions


def test_the_number_of_workers_changes_no_prediction(trained_warehouse, campus):
    alone = read_predictions(trained_warehouse)
    done = run_command("score", "--as-of", campus.as_of, STUDPRED_WORKERS=3)
    assert done.returncode == 0, done.stderr
    assert read_predictions(trained_warehouse) == alone


def test_a_mistyped_number_of_workers_is_named(run_studpred):
    assert "STUDPRED_WORKERS must be a whole number" in run_studpred("status", STUDPRED_WORKERS="all").stderr
