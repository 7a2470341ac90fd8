"""What sets training off, and what holds scoring back, when nobody is watching."""

from datetime import date

import pytest

from studpred.models import MODEL_NAMES
from studpred.pipeline import train
from studpred.pipeline.attempts import has_unseen_results
from studpred.reporting.health import list_problems
from tests.support import insert, query

NIGHT = date(2024, 10, 1)


@pytest.fixture
def finished(warehouse):
    """One term with its results, too few for any family."""
    offering, dates = (
        {"term_code": "T", "course_code": "C"},
        {"start_date": "2024-01-08", "end_date": "2024-04-01"},
    )
    insert(warehouse, "core.terms", [{"term_code": "T"} | dates])
    insert(warehouse, "core.offerings", [offering | dates])
    insert(warehouse, "core.enrolments", [offering | {"student_id": "a"}])
    insert(
        warehouse,
        "core.results",
        [offering | {"student_id": "a", "outcome": "passed", "known_from": "2024-04-10"}],
    )
    return warehouse


def train_all(warehouse, settings, names=MODEL_NAMES):
    for name in names:
        train.train_family(warehouse, settings, name, NIGHT)


def record_load(warehouse, status, *datasets):
    load = {"source": "cards", "as_of": NIGHT, "status": status, "rows_merged": int(status == "loaded")}
    insert(warehouse, "core.loads", [load | {"dataset": dataset} for dataset in datasets])


def test_empty_summer_terms_do_not_hide_a_finished_one(finished, settings):
    summers = [
        {"term_code": f"S{n}", "start_date": f"2024-0{n}-01", "end_date": f"2024-0{n}-28"} for n in (6, 7, 8)
    ]
    insert(finished, "core.terms", summers)
    assert has_unseen_results(finished, settings, NIGHT)


def test_a_source_that_loads_only_after_training_sets_it_off_again(finished, settings):
    record_load(finished, "failed", "swipes")
    train_all(finished, settings)
    assert not has_unseen_results(finished, settings, NIGHT)
    record_load(finished, "loaded", "swipes")
    assert has_unseen_results(finished, settings, NIGHT)
    train_all(finished, settings)
    record_load(finished, "loaded", "swipes")
    assert not has_unseen_results(finished, settings, NIGHT)


def test_a_killed_training_is_reported_and_tried_three_times(finished, settings, monkeypatch):
    def die(*_):
        assert not any("training" in problem for problem in list_problems(finished, settings))
        raise KeyboardInterrupt  # like Airflow's timeout, it is no Exception

    train_all(finished, settings, MODEL_NAMES[1:])
    monkeypatch.setattr(train, "_train_version", die)
    for _ in range(3):
        assert has_unseen_results(finished, settings, NIGHT)
        with pytest.raises(KeyboardInterrupt):
            train_all(finished, settings, MODEL_NAMES[:1])
    assert not has_unseen_results(finished, settings, NIGHT)
    assert (
        f"training of {MODEL_NAMES[0]} failed: it has not finished" in list_problems(finished, settings)[-1]
    )


def test_only_a_sources_newest_ended_load_holds_a_family_back(warehouse):
    def is_held_back():
        return "loans" in dict(warehouse.fetch("ingest/loads:unsound", sources=["cards"]))

    record_load(warehouse, "failed", "swipes", "loans")
    assert is_held_back()
    record_load(warehouse, "loaded", "swipes")
    assert not is_held_back(), "the query for loans has been removed"
    record_load(warehouse, "running", "swipes", "loans")
    with warehouse.lock("ingest cards"):
        assert not is_held_back()
    assert is_held_back(), "the load was killed"
    query(warehouse, "UPDATE core.loads SET status = 'loaded' WHERE status = 'running'")
    assert not is_held_back()
