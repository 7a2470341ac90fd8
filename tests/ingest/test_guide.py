"""Follows docs/sources.md, on a schema unlike the simulator's."""

import re
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from studpred.cli import app
from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.settings import Settings, load_settings
from studpred.warehouse.database import Database
from tests.support import query

GUIDE = (Path(__file__).parents[2] / "docs" / "sources.md").read_text()
AS_OF = ("--as-of", "2025-03-12")


def run(*arguments):
    return CliRunner().invoke(app, arguments)


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.fixture
def folder(warehouse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STUDPRED_DATABASE_URL", warehouse.url)
    assert run("init").exit_code == 0
    return tmp_path


@pytest.fixture
def source(folder, create_database, monkeypatch):
    """Steps 1 to 5."""
    (settings,) = re.findall(r"```toml\n(.*?)```", GUIDE, re.DOTALL)
    edit("studpred.toml", 'time_zone = "UTC"', "")
    for section in settings.split("\n\n"):
        edit("studpred.toml", f"\n{section.splitlines()[0]}\n", f"\n{section}\n")
    for name, select in re.findall(r"```sql\n-- (\S+)\n(.*?)```", GUIDE, re.DOTALL):
        assert Path(name).exists()
        Path(name).write_text(select)
    with Database(create_database()) as database:
        query(database, (Path(__file__).parent / "guide_source.sql").read_text())
        for variable in re.findall(r"export (\w+)=", GUIDE):
            monkeypatch.setenv(variable, database.url)
        yield database


def test_check_changes_nothing_and_ingest_loads_everything(source, warehouse):
    checked = run("check", *AS_OF)
    assert checked.exit_code == 0 and checked.output.count("ok  ") == 7, checked.output
    assert not query(warehouse, "SELECT 1 FROM core.students UNION ALL SELECT 1 FROM core.loads")

    assert run("ingest", *AS_OF).exit_code == 0
    assert query(warehouse, "SELECT count(*) FROM core.outcomes('2025-03-12')") == [(1200,)]
    assert query(warehouse, "SELECT sum(event_count), min(student_id) FROM core.hourly_swipes") == query(
        source,
        "SELECT count(*), min(owner) FROM doors.read JOIN doors.badge USING (badge_no) WHERE reader <> 'GYM'",
    )


def test_the_guide_ends_in_a_watchlist(source, warehouse):
    for step in re.findall(r"studpred (\w+)\n", GUIDE.partition("**6.")[2].partition("\n## ")[0]):
        result = run(step, *AS_OF)
        assert result.exit_code == 0, result.exception
    assert query(warehouse, "SELECT count(risk) > 500 FROM reporting.course_risk") == [(True,)]
    assert query(warehouse, "SELECT 1 FROM reporting.student_watchlist")


def test_check_names_every_fault_at_once(source):
    edit("queries/records/results.sql", "posted_at AS", "posted_at::text AS")
    edit("queries/records/enrolments.sql", "withdrawn_date", "withdrawal_date")
    edit("queries/cards/identities.sql", "'cards'", "'doors'")

    result = run("check", *AS_OF)

    assert "3 problems" in str(result.exception)
    assert "has no column withdrawal_date (is it withdrawn_date?)" in result.output
    assert "known_date of results is text, but must be a date" in result.output
    assert re.search(r"matches no one .* such as '9\d\d\d'.*with id_system 'cards'", result.output)


def test_check_names_a_missing_permission_and_not_its_echoes(source):
    query(source, "REVOKE ALL ON sis.period FROM CURRENT_USER")

    result = run("check", *AS_OF)

    assert "1 problem " in str(result.exception)
    assert "permission denied for table period. Grant SELECT on it to the user studpred" in result.output
    assert "records/results: Its columns are right. Its rows wait for offerings." in result.output


def test_starters_are_skipped_and_never_overwritten(folder):
    assert "There is no source" in str(run("ingest").exception)
    assert "exists already" in str(run("init").exception)
    assert {path.stem for path in folder.glob("queries/*/*.sql")} == set(DATASETS)


def test_every_commented_setting_is_a_real_one(folder):
    text = re.sub(r"^# (\w+ = |  )", r"\1", Path("studpred.toml").read_text(), flags=re.MULTILINE)
    assert len(Settings.model_validate(tomllib.loads(text)).grading.grades) == 5


def test_the_guide_lists_each_datasets_columns():
    for name, dataset in DATASETS.items():
        columns = (
            f"**{column.name}**" if column.is_required else column.name for column in dataset.input_columns
        )
        assert f"| `{name}` | {dataset.kind.value} | {', '.join(columns)} |" in GUIDE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[sources.database]\nqueries = 'q'", "nor database"),
        ("[campus]\ntime_zone = 'Mars/Olympus'", "campus.time_zone"),
        ("campus.holidays = [{ start_date = 2025-02-02, end_date = 2025-02-01 }]", "before start_date"),
        (
            "grading.grades = [{ code = '3', outcome = 'passed' }, { code = '3.0', outcome = 'failed' }]",
            "twice",
        ),
    ],
)
def test_wrong_settings_are_named(tmp_path, text, message):
    (tmp_path / "studpred.toml").write_text(text)
    with pytest.raises(StudpredError, match=message):
        load_settings(tmp_path / "studpred.toml")
