"""The registry guide's examples work, and the data dictionary says what the database does."""

import os
import re
import tomllib
from pathlib import Path

from studpred.reporting.tables import list_columns
from tests.reporting.scores import ANNS, BOBS, NIGHT, TERM, on_day
from tests.support import query

DOCS = Path(__file__).parents[2] / "docs"
DICTIONARY_OPENING = """# Data dictionary

Every table and view in the `reporting` schema. The [registry guide](registry.md) says how to use them.

This page is generated from the comments in `sql/migrations/`, which BI tools show too. After changing
those, run `UPDATE_DOCS=1 .venv/bin/pytest tests/reporting/test_docs.py`.
"""
PLAIN_TYPES = {
    "bigint": "whole number",
    "integer": "whole number",
    "double precision": "number",
    "boolean": "true or false",
    "reporting.band": "text",
    "jsonb": "JSON",
    "timestamp with time zone": "time",
}


def read_examples(language):
    """The retention questions need a campus with a past, and are tested on one."""
    guide = (DOCS / "registry.md").read_text("utf-8").partition("## Retention questions")[0]
    return re.findall(rf"```{language}\n(.*?)```", guide, flags=re.DOTALL)


def describe_columns(warehouse, table):
    statement = """
        SELECT obj_description(attrelid, 'pg_class') AS table_meaning, attname, format_type(atttypid, NULL),
            col_description(attrelid, attnum)
        FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    """
    return query(warehouse, statement, f"reporting.{table}")


def render_dictionary(tables):
    lines = [DICTIONARY_OPENING, "| Table | Holds |", "| --- | --- |"]
    lines += [f"| [`{table}`](#{table}) | {columns[0].table_meaning} |" for table, columns in tables.items()]
    for table, columns in tables.items():
        lines += ["", f"## {table}", "", "| Column | Type | Meaning |", "| --- | --- | --- |"]
        lines += [
            f"| `{name}` | {PLAIN_TYPES.get(kind, kind)} | {meaning} |" for *_, name, kind, meaning in columns
        ]
    return "\n".join(lines) + "\n"


def test_every_column_is_explained_in_the_data_dictionary(warehouse):
    tables = {table: describe_columns(warehouse, table) for table in list_columns(warehouse)}
    assert not [column for columns in tables.values() for column in columns if None in column]
    page = DOCS / "data-dictionary.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(render_dictionary(tables), "utf-8")
    assert page.read_text("utf-8") == render_dictionary(tables)


def test_the_twelve_questions_get_their_answers(published, connect_as):
    def by_risk(*places):
        return [student for place in places for student in (ANNS[place], BOBS[place])]

    first_columns = [
        ["moodle"],
        by_risk(0, 2, 3)[::2],
        by_risk(4),
        [*by_risk(0, 1, 2), BOBS[0], *by_risk(3, 4)],
        [on_day(-7), NIGHT],
        by_risk(0, 2, 3),
        ["ann", "bob"],
        ["MATH", "ART"],
        BOBS + sorted(ANNS),
        [TERM] * 3,
        [BOBS[0], ANNS[0], ANNS[1], BOBS[1], BOBS[2], ANNS[2]],
        ["MATH", "ART"],
    ]
    registry = connect_as(published, "registry")
    questions = [example for example in read_examples("sql") if example.startswith("SELECT")]
    assert [[row[0] for row in query(registry, question)] for question in questions] == first_columns


def test_the_guide_shows_the_default_settings(settings):
    (example,) = read_examples("toml")
    assert tomllib.loads(example) == {"watchlist": settings.watchlist.model_dump()}
