from datetime import date

import pandas as pd
import psycopg2
import pytest

from studpred.errors import StudpredError
from studpred.features.cohort import choose_past_nights, choose_running, load_outcomes, open_cohort
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import migrate, open_warehouse
from tests.support import insert, query

OFFERING = {"term_code": "2024-01", "course_code": "NA"}


@pytest.fixture
def offering(warehouse):
    insert(warehouse, "core.offerings", [OFFERING | {"start_date": "2024-01-08", "end_date": "2024-04-01"}])


def enrol(warehouse, **withdrawn_dates):
    rows = [OFFERING | {"student_id": key, "withdrawn_date": day} for key, day in withdrawn_dates.items()]
    insert(warehouse, "core.enrolments", rows)


def read_cohort(warehouse, settings, as_of):
    with open_cohort(warehouse, choose_running(warehouse, settings, as_of)) as cohort:
        return cohort


def test_ids_stay_text_on_the_way_in_and_out(warehouse, settings, offering):
    ids = ["", "007", "1e5", "NA", 'a,"b"\nc', "null", "é%s"]
    enrol(warehouse, **dict.fromkeys(ids))
    cohort = read_cohort(warehouse, settings, date(2024, 1, 10))
    assert cohort["student_id"].tolist() == ids
    assert cohort.loc[0, ["term_code", "as_of", "day"]].tolist() == ["2024-01", pd.Timestamp("2024-01-10"), 2]


def test_cohort_leaves_out_those_who_withdrew_or_opted_out(warehouse, settings, offering):
    enrol(warehouse, stays=None, left_today="2024-02-01", leaves_later="2024-02-02", objects=None)
    insert(warehouse, "core.opt_outs", [{"student_id": "objects"}])
    cohort = read_cohort(warehouse, settings, date(2024, 2, 1))
    assert cohort["student_id"].tolist() == ["leaves_later", "stays"]


def test_withdrawals_are_no_labels_until_the_results_are_in(warehouse, settings, offering):
    enrol(warehouse, a=None, b=None, pending=None, gone="2024-02-01")
    results = [("a", 1, "passed"), ("b", 1, "failed"), ("b", 2, "passed"), ("pending", 1, "pending")]
    frame = pd.DataFrame(results, columns=["student_id", "attempt", "outcome"])
    insert(warehouse, "core.results", frame.assign(**OFFERING, known_from="2024-04-20"))
    assert load_outcomes(warehouse, settings, date(2024, 4, 19)).empty
    assert choose_past_nights(warehouse, settings, date(2024, 4, 19)).nights.empty
    labels = load_outcomes(warehouse, settings, date(2024, 4, 20)).set_index("student_id")["is_at_risk"]
    assert labels.to_dict() == {"a": 0, "b": 1, "gone": 1}
    assert not choose_past_nights(warehouse, settings, date(2024, 4, 20)).nights.empty


def test_a_failed_transaction_leaves_nothing(warehouse):
    with pytest.raises(psycopg2.IntegrityError), warehouse.transaction():
        insert(warehouse, "core.opt_outs", [{"student_id": "a"}])
        insert(warehouse, "core.opt_outs", [{"student_id": "a"}])
    assert query(warehouse, "SELECT * FROM core.opt_outs") == []


def test_a_malformed_url_does_not_show_its_password():
    with pytest.raises(StudpredError, match="malformed") as caught:
        Database("mysql://ann:hunter2@127.0.0.1/records")
    assert "hunter2" not in str(caught.value)


def test_migrating_twice_changes_nothing(warehouse):
    assert migrate(warehouse) == []


def test_a_warehouse_from_another_version_is_refused(warehouse):
    query(warehouse, "DELETE FROM core.migrations WHERE name LIKE '003%'")
    with pytest.raises(StudpredError, match="studpred migrate"):
        open_warehouse(warehouse.url)
    query(warehouse, "INSERT INTO core.migrations VALUES ('999_future')")
    with pytest.raises(StudpredError, match="newer studpred"):
        open_warehouse(warehouse.url)
