"""Facts that arrive after `as_of` change no feature and no label, for any family."""

from datetime import timedelta

import pandas as pd
from hypothesis import Phase, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from studpred.errors import NotEnoughData
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.models import MODEL_NAMES, load_family
from studpred.warehouse.database import Database
from tests.support import query

VERSIONED = [dataset.name for dataset in DATASETS.values() if dataset.kind is Kind.VERSIONED]
DATED = {
    **{dataset.table: "event_date" for dataset in DATASETS.values() if dataset.kind is Kind.EVENTS},
    "coverage": "covered_date",
    "survey_answers": "submitted_date",
}


def forget_the_future(warehouse, as_of):
    """Leaves the warehouse as it would have stood that night."""
    for table in VERSIONED:
        query(warehouse, f"DELETE FROM core.{table} WHERE known_from > %s", as_of)
        query(warehouse, f"UPDATE core.{table} SET known_until = 'infinity' WHERE known_until > %s", as_of)
    for table, column in DATED.items():
        query(warehouse, f"DELETE FROM core.{table} WHERE {column} > %s", as_of)
    query(warehouse, "DELETE FROM core.enrolments WHERE enrolled_date > %s", as_of)
    query(warehouse, "UPDATE core.enrolments SET withdrawn_date = NULL WHERE withdrawn_date > %s", as_of)
    query(
        warehouse, "UPDATE core.students SET left_date = NULL, left_reason = NULL WHERE left_date > %s", as_of
    )
    query(
        warehouse,
        "DELETE FROM core.profiles WHERE term_code IN (SELECT term_code FROM core.terms WHERE start_date > %s)",
        as_of,
    )


def read_everything(warehouse, settings, as_of):
    frames = {}
    for name in MODEL_NAMES:
        family = load_family(name)
        try:
            examples = family.load(warehouse, settings, family.choose_scoring(warehouse, settings, as_of))
        except NotEnoughData:
            continue
        found = {
            "rows": examples.rows,
            "labels": family.load_labels(warehouse, settings, as_of),
            **examples.details,
        }
        for part, frame in found.items():
            frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))
            frames[f"{name} {part}"] = frame.sort_values(list(frame.columns)).reset_index(drop=True)
    return frames


@hypothesis_settings(max_examples=5, phases=[Phase.generate])
@given(term=st.integers(1, 2), day=st.integers(0, 95))
def test_later_facts_change_nothing(campus, campus_settings, campus_template, create_database, term, day):
    as_of = campus.terms[term].start_date + timedelta(days=day)
    with Database(create_database(campus_template)) as warehouse:
        with_hindsight = read_everything(warehouse, campus_settings, as_of)
        forget_the_future(warehouse, as_of)
        at_the_time = read_everything(warehouse, campus_settings, as_of)
    assert len(with_hindsight["early_warning rows"]) > 100
    assert with_hindsight.keys() == at_the_time.keys()
    for name, frame in with_hindsight.items():
        pd.testing.assert_frame_equal(frame, at_the_time[name], obj=name)
