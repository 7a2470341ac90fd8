"""Every reporting column is filled from what the trained families really give."""

from tests.reporting.scores import read_everything
from tests.support import publish_with_a_queue

# These need an earlier list, or something out of the ordinary.
MAY_BE_EMPTY = {"week_change", "note", "not_scored_reason", "last_contact_date"}
MAY_BE_EMPTY |= {f"risk_week_{week}" for week in (3, 6, 9, 12)}
# These need contacts, or a term that was published and has finished.
LATER_TABLES = {"contacts", "follow_ups", "outreach_effect", "model_performance", "past_outcomes"}


def test_the_trained_families_fill_every_column(trained_warehouse, campus, campus_settings):
    publish_with_a_queue(trained_warehouse, campus_settings, campus.as_of)
    tables = read_everything(trained_warehouse)
    assert {table for table, rows in tables.items() if not rows} <= LATER_TABLES
    del tables["data_quality"]
    empty = {
        (table, name)
        for table, rows in tables.items()
        for name in (rows[0]._fields if rows else ())
        if name not in MAY_BE_EMPTY and all(getattr(row, name) is None for row in rows)
    }
    assert not empty
