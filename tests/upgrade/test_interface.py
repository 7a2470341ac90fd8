"""The commands, settings and reporting columns of the first release are all still there."""

import json
import re

import pytest

from studpred.settings import Settings, load_settings
from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.support import query
from tests.upgrade import interface

COLUMNS = """
SELECT table_name, array_agg(column_name || ' ' || data_type ORDER BY ordinal_position)
FROM information_schema.columns WHERE table_schema = 'reporting' GROUP BY table_name
"""


@pytest.fixture(scope="module")
def old_interface(run_old):
    return json.loads(run_old(interface.__file__))


def test_every_command_and_option_remains(old_interface):
    assert "studpred access grant --adviser" in old_interface["options"]
    assert set(old_interface["options"]) - set(interface.describe()["options"]) == set()


def test_every_setting_takes_its_old_default(old_interface, tmp_path):
    assert old_interface["settings"]["watchlist"]
    Settings.model_validate(old_interface["settings"], context={"folder": tmp_path})


def test_every_settings_example_loads(old_checkout, tmp_path):
    pages = "".join(page.read_text("utf-8") for page in old_checkout.glob("docs/**/*.md"))
    examples = re.findall(r"```toml\n(.*?)```", pages, flags=re.DOTALL)
    assert len(examples) == 10
    for example in examples:
        (tmp_path / "studpred.toml").write_text(example, "utf-8")
        load_settings(tmp_path / "studpred.toml")


def test_reporting_columns_keep_their_places_and_types(run_old, create_database):
    """So `SELECT *` and an INSERT by position still mean the same."""
    url = create_database()
    run_old("-m", "studpred", "migrate", STUDPRED_DATABASE_URL=url)
    with Database(url) as warehouse:
        before = dict(query(warehouse, COLUMNS))
        assert run_command("migrate", STUDPRED_DATABASE_URL=url).returncode == 0
        after = dict(query(warehouse, COLUMNS))
    assert len(before) == 12
    assert {table: after[table][: len(columns)] for table, columns in before.items()} == before
