"""Showing, opting out and erasing, on the simulated campus."""

import json
from datetime import timedelta

import pandas as pd
import pytest

from studpred.errors import StudpredError
from studpred.models import load_family
from studpred.models.fig.library import digest_students
from studpred.pipeline import privacy
from studpred.pipeline.examples import load_training
from studpred.pipeline.identity import merge_student
from studpred.pipeline.ingest import ingest, load_frames
from studpred.pipeline.train import train_family
from studpred.warehouse import store
from tests.support import insert, query, read_predictions, run_night


@pytest.fixture
def student(trained_warehouse, campus, campus_settings):
    """Someone who is scored tonight, is a past case of `fig`, and has a card."""
    # The gate may have preferred the baseline, which keeps no cases.
    fig = load_family("fig")
    model = fig.model.fit(
        *load_training(trained_warehouse, campus_settings, fig, campus.as_of), campus_settings
    )
    query(
        trained_warehouse,
        """INSERT INTO model.versions (family, method, is_baseline, as_of, payload, payload_sha256)
        VALUES ('fig', 'cases', false, %s, %s, %s)""",
        campus.as_of,
        *map(store.pack_model(model.arrays, model.meta).get, ("payload", "payload_sha256")),
    )
    (found,) = query(
        trained_warehouse,
        """SELECT student_id, full_name FROM core.students
        WHERE student_id IN (SELECT student_id FROM reporting.grade_forecast)
            AND student_id IN (SELECT student_id FROM core.results WHERE outcome = 'passed')
            AND student_id IN (SELECT student_id FROM core.hourly_swipes)
            AND student_id IN (SELECT student_id FROM core.survey_answers)
        ORDER BY student_id LIMIT 1""",
    )
    return found.student_id


def find_mentions(warehouse, student_id):
    """Searches the text of every row of every table, so it does not rely on how erasure finds them."""
    tables = query(
        warehouse,
        """SELECT schemaname || '.' || tablename AS name FROM pg_tables
        WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND schemaname NOT LIKE 'pg_temp%%'""",
    )
    # A payload's hexadecimal text holds any short number by chance, so its bytes are searched instead.
    search = "SELECT 1 FROM {} AS t WHERE strpos((to_jsonb(t) - 'payload')::text, %s) > 0 LIMIT 1"
    mentions = {table.name for table in tables if query(warehouse, search.format(table.name), student_id)}
    digest = digest_students(pd.Series([student_id])).tobytes()
    for (payload,) in query(warehouse, "SELECT payload FROM model.versions"):
        if digest in bytes(payload) or student_id.encode() in bytes(payload):
            mentions.add("a stored model")
    return mentions


def test_show_exports_their_rows_and_nobody_elses(trained_warehouse, student, run_studpred, tmp_path):
    shown = run_studpred(
        "student", "show", student, "--output", "held.json", STUDPRED_DATABASE_URL=trained_warehouse.url
    )
    assert shown.returncode == 0, shown.stderr
    assert (tmp_path / "held.json").stat().st_mode & 0o077 == 0
    held = json.loads((tmp_path / "held.json").read_text())
    assert held.pop("model.versions")
    assert {
        "core.demographics",
        "core.hourly_swipes",
        "core.survey_answers",
        "publishing.risks",
    } <= held.keys()
    held.pop("quarantine.rows", None)
    assert {row["student_id"] for rows in held.values() for row in rows} == {student}


def test_erasure_is_complete_and_no_extract_undoes_it(
    trained_warehouse, own_campus, campus_settings, student
):
    assert {"a stored model", "core.marks", "model.scores"} <= find_mentions(trained_warehouse, student)
    own_ids = query(
        trained_warehouse, "SELECT id_system, external_id FROM core.identities WHERE student_id = %s", student
    )
    others = query(trained_warehouse, "SELECT count(*) FROM core.marks WHERE student_id <> %s", student)
    privacy.erase(trained_warehouse, student)
    assert not find_mentions(trained_warehouse, student)
    assert query(trained_warehouse, "SELECT count(*) FROM core.marks") == others

    later = own_campus.as_of + timedelta(days=6)
    own_campus.advance_to(later)
    ingest(trained_warehouse, campus_settings, later)
    run_night(trained_warehouse, campus_settings, later)
    assert not find_mentions(trained_warehouse, student)
    assert not set(own_ids) & set(query(trained_warehouse, "SELECT source, student_id FROM quarantine.rows"))
    assert "already" in privacy.erase(trained_warehouse, student)


def test_erasing_a_new_id_reaches_what_models_hold_under_the_old_one(trained_warehouse, student):
    merge_student(trained_warehouse, student, "renumbered")
    left = find_mentions(trained_warehouse, student) - {"quarantine.rows"}
    assert left == {"a stored model", "core.former_ids", "core.students"}  # their address holds the old id
    privacy.erase(trained_warehouse, "renumbered")
    assert not find_mentions(trained_warehouse, student) | find_mentions(trained_warehouse, "renumbered")


def test_someone_who_opts_out_is_neither_scored_nor_learned_from(
    trained_warehouse, campus, campus_settings, student
):
    privacy.opt_out(trained_warehouse, student)
    assert all(
        table.startswith(("core.", "quarantine.")) for table in find_mentions(trained_warehouse, student)
    )
    for name in ("early_warning", "transfer", "dapamt"):
        examples, _ = load_training(trained_warehouse, campus_settings, load_family(name), campus.as_of)
        assert student not in set(examples.rows["student_id"])
    train_family(trained_warehouse, campus_settings, "fig", campus.as_of)
    run_night(trained_warehouse, campus_settings, campus.as_of)
    assert all(
        table.startswith(("core.", "quarantine.")) for table in find_mentions(trained_warehouse, student)
    )
    store.read_version(trained_warehouse, store.find_serving(trained_warehouse, "fig"))

    privacy.opt_in(trained_warehouse, student)
    run_night(trained_warehouse, campus_settings, campus.as_of)
    assert any(student in row for row in read_predictions(trained_warehouse)["course_risk"])


def test_quarantine_follows_a_card_between_holders(warehouse):
    insert(warehouse, "core.students", [{"student_id": name} for name in ("first", "second", "77")])
    card = {"id_system": "cards", "external_id": "77"}
    holders = {"first": "2024-01-01", "second": "2024-06-01"}
    insert(
        warehouse, "core.identities", [card | {"student_id": s, "valid_from": d} for s, d in holders.items()]
    )
    swipe = {"source": "cards", "dataset": "swipes", "as_of": "2024-07-01", "reason": "?", "student_id": "77"}
    swipe["id_system"] = "cards"
    days = ["2024-03-01", "2024-06-02"]
    insert(
        warehouse,
        "quarantine.rows",
        [swipe | {"row_values": json.dumps({"event_date": day})} for day in days],
    )

    def list_days(student_id):
        rows = privacy.collect_student(warehouse, student_id).get("quarantine.rows", [])
        return [row["row_values"]["event_date"] for row in rows]

    assert (list_days("first"), list_days("second"), list_days("77")) == (days[:1], days[1:], [])
    privacy.erase(warehouse, "first")
    assert query(warehouse, "SELECT row_values ->> 'event_date' FROM quarantine.rows") == [(days[1],)]


def test_erasure_finds_a_row_imported_under_another_kind_of_id(warehouse, settings):
    insert(warehouse, "core.students", [{"student_id": name} for name in ("holder", "77")])
    insert(
        warehouse, "core.identities", [{"id_system": "cards", "external_id": "77", "student_id": "holder"}]
    )
    day = pd.Timestamp("2024-03-01")
    swipes = pd.DataFrame({"student_id": "77", "place": ["library", "gym"], "occurred_at": day})
    load_frames(warehouse, settings, "a file", {"swipes": swipes}, day.date(), id_system="cards")
    assert "quarantine.rows" in privacy.collect_student(warehouse, "holder")
    assert "quarantine.rows" not in privacy.collect_student(warehouse, "77")
    privacy.erase(warehouse, "holder")
    assert not query(warehouse, "SELECT 1 FROM quarantine.rows")


@pytest.mark.parametrize("request_name", ["collect_student", "opt_out", "erase"])
def test_a_mistyped_id_is_refused_and_leaves_no_record(warehouse, request_name):
    insert(warehouse, "core.students", [{"student_id": "007"}])
    with pytest.raises(StudpredError, match="leading zeros"):
        getattr(privacy, request_name)(warehouse, "7")
    assert not query(warehouse, "SELECT 1 FROM core.erasures UNION SELECT 1 FROM core.opt_outs")
