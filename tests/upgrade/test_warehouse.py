"""A warehouse that the first release really wrote is upgraded, and goes on as before."""

import re
from collections import Counter
from urllib.parse import urlsplit

import pandas as pd
import pytest

from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.support import query

pytestmark = pytest.mark.slow

# By how much each output may move: on average, and at most. Moodle's log now yields more kinds of event, which the
# families that read activity see.
ALLOWED_CHANGES = {
    "transfer": {"risk": (0.015, 0.15)},
    "fig": {"risk": (0.001, 0.001), "probability": (0.001, 0.001)},
    "dapamt": {"probation_risk": (0.005, 0.02), "average": (0.1, 0.5)},
    "cream": {"predicted": (0.005, 0.02)},
    "early_warning": {"risk": (0.005, 0.05)},
}
COLUMNS = """
SELECT table_schema || '.' || table_name, string_agg(quote_ident(column_name), ', ' ORDER BY ordinal_position)
FROM information_schema.columns
WHERE table_schema NOT IN ('pg_catalog', 'information_schema')
GROUP BY 1
"""
SCORES = """
SELECT term_code, course_code, student_id, outputs FROM model.scores JOIN model.score_runs USING (run_id)
WHERE family = %s AND as_of = %s
"""


def read_rows(url, columns):
    with Database(url) as database:
        return {
            table: Counter(query(database, f"SELECT ROW({names})::text FROM {table}"))
            for table, names in columns.items()
        }


def list_changed(before, after, columns):
    held, kept = read_rows(before, columns), read_rows(after, columns)
    return [table for table in columns if held[table] != kept[table]]


def fetch(url, statement, *parameters):
    with Database(url) as database:
        return query(database, statement, *parameters)


def log_in(url, login):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{login}:test@{parts.hostname}:{parts.port}").geturl()


def copy(create_database, url):
    return create_database(url.rpartition("/")[2])


@pytest.fixture(scope="module")
def studpred(old):
    """Runs today's command with the old settings file and sources. It must succeed."""

    def run(url, *arguments):
        result = run_command(*arguments, folder=old.folder, **old.environment, STUDPRED_DATABASE_URL=url)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="module")
def before(old, server):
    return server.build_url("first_release")


@pytest.fixture(scope="module")
def migrated(before, create_database, studpred):
    url = copy(create_database, before)
    studpred(url, "migrate")
    return url


@pytest.fixture(scope="module")
def next_night(old, migrated, create_database, studpred):
    url = copy(create_database, migrated)
    studpred(url, "ingest", "--as-of", old.next_night)
    studpred(url, "score", "--as-of", old.next_night)
    return url


@pytest.fixture(scope="module")
def rolled_back(old, next_night, create_database, studpred):
    url = copy(create_database, next_night)
    for family in ALLOWED_CHANGES:
        studpred(url, "models", "rollback", family)
    studpred(url, "score", "--as-of", old.next_night)
    return url


def test_commands_ask_for_the_migration(before):
    result = run_command("models", "list", STUDPRED_DATABASE_URL=before)
    assert result.returncode == 1 and "studpred migrate" in result.stderr


def test_a_migration_that_fails_changes_nothing(before, create_database, studpred):
    url = copy(create_database, before)
    # In the way of the last migration, so that all the others have run by then.
    fetch(url, "CREATE TABLE publishing.logins (note text)")
    columns = dict(fetch(url, COLUMNS))
    rows, advised = read_rows(url, columns), fetch(log_in(url, "old_adviser"), "TABLE reporting.course_risk")
    result = run_command("migrate", STUDPRED_DATABASE_URL=url)
    assert result.returncode == 1 and '"logins" already exists' in result.stderr
    assert dict(fetch(url, COLUMNS)) == columns
    assert read_rows(url, columns) == rows
    assert fetch(log_in(url, "old_adviser"), "TABLE reporting.course_risk") == advised
    fetch(url, "DROP TABLE publishing.logins")
    assert "Applied" in studpred(url, "migrate")


def test_every_stored_row_is_kept(before, migrated):
    columns = dict(fetch(before, COLUMNS))
    # Grants are stored in a new form, and the latest grade forecasts gain outputs.
    for table in ("core.migrations", "publishing.adviser_logins", "publishing.own_students"):
        del columns[table]
    # A flag now ends by dates alone.
    columns["publishing.flags"] = columns["publishing.flags"].replace("term_code, ", "")
    columns["model.scores"] = (
        "run_id, term_code, course_code, student_id, outputs -> 'risk', outputs -> 'grade'"
    )
    for table in (
        "core.marks",
        "core.opt_outs",
        "core.erasures",
        "reporting.contacts",
        "reporting.risk_history",
    ):
        assert fetch(before, f"SELECT 1 FROM {table} LIMIT 1"), table
    assert list_changed(before, migrated, columns) == []


@pytest.mark.parametrize("login", ["old_registry", "old_adviser"])
def test_readers_see_what_they_saw(before, migrated, login):
    columns = {table: names for table, names in fetch(before, COLUMNS) if table.startswith("reporting.")}
    if login == "old_adviser":
        # These told an adviser about other people's students.
        columns = {
            table: re.sub(r"\b(rank|high_count|medium_count), ", "", names)
            for table, names in columns.items()
        }
    assert fetch(log_in(migrated, login), "TABLE reporting.student_watchlist")
    assert list_changed(log_in(before, login), log_in(migrated, login), columns) == []


def test_grants_are_listed(old, migrated, studpred):
    listed = studpred(migrated, "access", "list")
    assert re.search(rf"old_adviser .*{old.adviser}", listed) and "old_registry" in listed


def test_every_model_keeps_its_card(old, before, migrated, studpred):
    versions = fetch(before, "SELECT version_id, family, is_baseline, card_html FROM model.versions")
    assert len({(version.family, version.is_baseline) for version in versions}) == len(versions) == 10
    for version in versions:
        studpred(migrated, "models", "card", version.version_id, "--output", "card.html")
        written = (old.folder / "card.html").read_text("utf-8")
        assert re.sub(r"<nav>.*</nav>\n", "", written) == version.card_html


def test_the_next_night_is_published(old, next_night):
    loads = "SELECT DISTINCT status, last_good_date::text FROM reporting.data_quality WHERE is_latest AND NOT is_import"
    assert fetch(next_night, loads) == [("loaded", old.next_night)]
    for table in ("student_watchlist", "course_risk", "grade_forecast", "term_outlook"):
        dates = f"SELECT DISTINCT as_of::text FROM reporting.{table}"
        assert fetch(next_night, dates) == [(old.next_night,)], table


def read_outputs(url, family, as_of):
    """Each number that the family gave, by its row and name."""
    rows = pd.DataFrame(fetch(url, SCORES, family, as_of)).fillna("")
    outputs = pd.json_normalize(rows.pop("outputs")).set_axis(pd.MultiIndex.from_frame(rows))
    return outputs.set_index("outcome", append=True) if "outcome" in outputs else outputs


def assert_alike(expected_url, found_url, family, as_of):
    expected, found = (read_outputs(url, family, as_of) for url in (expected_url, found_url))
    assert set(found.index) == set(expected.index)
    for output, (on_average, at_most) in ALLOWED_CHANGES[family].items():
        changes = (found[output] - expected[output]).abs()
        assert changes.count() == expected[output].count() > 0
        assert changes.mean() <= on_average and changes.max() <= at_most, output


@pytest.mark.parametrize("family", ALLOWED_CHANGES)
def test_models_score_as_they_did(old, server, next_night, family):
    assert_alike(server.build_url("first_release_later"), next_night, family, old.next_night)


def test_the_same_facts_give_the_same_scores(old, server, create_database, studpred):
    """So what moves on the next night comes from the new events, and not from how the models are read."""
    later, url = server.build_url("first_release_later"), create_database("first_release_later")
    fetch(url, "TRUNCATE model.scores")
    studpred(url, "migrate")
    studpred(url, "score", "--as-of", old.next_night)
    for family, output in (("early_warning", "risk"), ("transfer", "risk"), ("dapamt", "average")):
        expected, found = (read_outputs(each, family, old.next_night)[output] for each in (later, url))
        assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-3)


@pytest.mark.parametrize("family", ALLOWED_CHANGES)
def test_baselines_score_as_they_did(old, server, rolled_back, family):
    assert_alike(server.build_url("first_release_baselines"), rolled_back, family, old.next_night)


def test_requests_still_hold_on_the_next_night(old, next_night):
    statuses = dict(fetch(next_night, "SELECT student_id, status FROM reporting.student_overview"))
    assert "contacted" in statuses[old.contacted]
    assert old.opted_out not in statuses and old.erased not in statuses
    rows = read_rows(next_night, dict(fetch(next_night, COLUMNS)))
    assert [table for table in rows if re.search(rf"\b{old.erased}\b", str(rows[table]))] == []


def test_files_imported_before_are_not_taken_twice(old, migrated, create_database, studpred):
    url = copy(create_database, migrated)
    columns = {
        table: names
        for table, names in fetch(url, COLUMNS)
        if table in ("core.marks", "core.assessments", "core.enrolments", "reporting.contacts")
    }
    held = read_rows(url, columns)
    studpred(url, "import", "gradebook", "marks.csv", *old.gradebook_options)
    studpred(url, "import", "contacts", "contacts.csv")
    assert read_rows(url, columns) == held


def test_the_old_guides_queries_run(old, old_checkout, next_night, create_database):
    url = copy(create_database, next_night)
    guide = (old_checkout / "docs" / "registry.md").read_text("utf-8")
    ((course,),) = fetch(url, "SELECT min(course_code) FROM reporting.grade_forecast")
    for example, own in (("ann", old.adviser), ("007", old.contacted), ("MATH", course)):
        guide = guide.replace(f"'{example}'", f"'{own}'")
    contact, *questions = re.findall(r"```sql\n(.*?)```", guide, flags=re.DOTALL)
    fetch(log_in(url, "old_adviser"), contact)
    for login in ("old_registry", "old_adviser"):
        answers = [fetch(log_in(url, login), question) for question in questions]
        assert len(answers) == 10 and all(answers[number - 1] for number in (1, 2, 5, 8))


@pytest.mark.parametrize("login", [None, "old_registry", "old_adviser"])
def test_the_report_and_export_work(old, next_night, studpred, login):
    url = log_in(next_night, login) if login else next_night
    listed = {row.student_id for row in fetch(url, "SELECT student_id FROM reporting.student_watchlist")}
    studpred(url, "report", "--output", "report.html")
    studpred(url, "export", "--output", "list.csv")
    assert listed and all(student in (old.folder / "report.html").read_text("utf-8") for student in listed)
    assert set(pd.read_csv(old.folder / "list.csv", dtype=str)["student_id"]) == listed


def test_reconciling_holds_nothing_back(old, server, next_night, create_database, studpred):
    """It takes in the whole past of the events that now count."""
    url = copy(create_database, next_night)
    studpred(url, "reconcile", "--as-of", old.next_night)
    studpred(url, "score", "--as-of", old.next_night)
    events = "SELECT sum(event_count) FROM core.daily_activity"
    assert fetch(url, events) > fetch(next_night, events)
    assert_alike(server.build_url("first_release_later"), url, "early_warning", old.next_night)


def test_a_student_can_be_shown_and_erased(old, next_night, create_database, studpred):
    url = copy(create_database, next_night)
    assert "Phoned" in studpred(url, "student", "show", old.contacted)
    assert "stored model" in studpred(url, "student", "erase", old.contacted, "--yes")
    studpred(url, "score", "--as-of", old.next_night)
    assert not fetch(url, "SELECT 1 FROM reporting.risk_history WHERE student_id = %s", old.contacted)


def test_status_finds_nothing_wrong_but_the_date(old, next_night):
    result = run_command("status", **old.environment, STUDPRED_DATABASE_URL=next_night)
    (problem,) = re.findall("Problem: .*", result.stdout)
    assert f"The risks are from {old.next_night}" in problem
    assert f"The last run, for {old.next_night}, succeeded" in result.stdout


def test_retraining_works(old, next_night, create_database, studpred):
    url = copy(create_database, next_night)
    studpred(url, "train", "--as-of", old.next_night)
    studpred(url, "score", "--as-of", old.next_night)
    assert fetch(
        url, "SELECT 1 FROM model.versions WHERE family = 'early_warning' AND as_of = %s", old.next_night
    )
