"""Who sees what, found by connecting as each kind of reader."""

import re
from datetime import timedelta
from functools import partial

import psycopg2
import pytest
from psycopg2.errors import InsufficientPrivilege

from studpred.errors import StudpredError
from studpred.reporting import access
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import list_pending, migrate, open_warehouse
from studpred.warehouse.rules import guard_relations
from tests.campus_fixtures import find_name
from tests.commands import run_command
from tests.reporting.scores import (
    ANNS,
    BOBS,
    NIGHT,
    enrol,
    list_tables,
    on_day,
    publish_risks,
    read_column,
    read_everything,
)
from tests.support import query


def find_login(database):
    return query(database, "SELECT current_user::text")[0][0]


def find_leaks(adviser):
    """The tables in which Ann's login finds Bob's students, or the course that only they take."""
    return {
        table
        for table, rows in read_everything(adviser).items()
        for row in rows
        if getattr(row, "student_id", None) in BOBS or getattr(row, "course_code", None) == "ART"
    }


def test_the_pipeline_needs_no_superuser(published):
    rights = query(published, "SELECT rolsuper, rolbypassrls FROM pg_roles WHERE rolname = current_user")
    assert rights == [(False, False)]


def test_registry_staff_see_all_of_reporting(published, connect_as):
    assert read_everything(connect_as(published, "registry")) == read_everything(published)


def test_broken_row_security_would_be_noticed(published, connect_as):
    ann = connect_as(published, "ann")
    assert not find_leaks(ann)
    for name, damage, repair in [
        *(
            (f"TABLE {table}", "DISABLE ROW LEVEL SECURITY", "ENABLE ROW LEVEL SECURITY")
            for table in ("reporting.contacts", "publishing.course_risk", "publishing.course_summary")
        ),
        ("VIEW reporting.risk_history", "RESET (security_invoker)", "SET (security_invoker)"),
    ]:
        query(published, f"ALTER {name} {damage}")
        assert name.partition(".")[2] in find_leaks(ann)
        query(published, f"ALTER {name} {repair}")


def test_what_a_migration_adds_is_guarded_and_what_others_add_stays_closed(published, connect_as):
    ann = connect_as(published, "ann")
    query(
        published,
        """
        CREATE TABLE reporting.new_table AS SELECT student_id FROM core.students;
        CREATE VIEW reporting.new_view AS SELECT student_id FROM core.students;
        CREATE VIEW reporting.new_courses AS SELECT course_code FROM core.offerings;
        CREATE VIEW reporting.analysts_own AS SELECT full_name FROM core.students
        """,
    )
    for _ in range(2):
        guard_relations(published, ["new_table", "new_view", "new_courses"])
    for table in ("new_table", "new_view"):
        assert set(read_column(ann, table, "1")) == set(ANNS)
    assert query(ann, "SELECT * FROM reporting.new_courses") == [("MATH",)]
    with pytest.raises(InsufficientPrivilege):
        query(ann, "SELECT * FROM reporting.analysts_own")


@pytest.mark.parametrize("seen", [("registry",), ("ann",), ()])
def test_no_reader_reaches_anything_else(published, connect_as, seen):
    reader = connect_as(published, *seen)
    closed = query(
        published,
        "SELECT format('%%I.%%I', table_schema, table_name) FROM information_schema.tables "
        "WHERE table_schema <> ALL (%s)",
        ["pg_catalog", "information_schema", *(["reporting"] if seen else [])],
    )
    assert {("core.survey_answers",), ("core.hourly_swipes",), ("core.demographics",)} < set(closed)
    for (table,) in closed:
        with pytest.raises(InsufficientPrivilege):
            query(reader, f"SELECT FROM {table}")


@pytest.mark.parametrize("seen", ["registry", "ann"])
def test_readers_change_nothing_but_contacts(published, connect_as, seen):
    reader = connect_as(published, seen)
    may_write = (
        "SELECT has_any_column_privilege(%s, 'INSERT, UPDATE') OR has_table_privilege(%s, 'DELETE, TRUNCATE')"
    )
    tables = list_tables(published)
    assert [table for table in tables if query(reader, may_write, *[f"reporting.{table}"] * 2)[0][0]] == [
        "contacts"
    ]


def test_an_adviser_records_contacts_for_their_own_students_only(published, connect_as):
    ann = connect_as(published, "ann")
    query(ann, "INSERT INTO reporting.contacts (student_id, contact_note) VALUES ('007', 'Phoned')")
    assert read_column(published, "contacts", "recorded_by")["007"] == find_login(ann)
    with pytest.raises(InsufficientPrivilege):
        query(ann, "INSERT INTO reporting.contacts (student_id) VALUES (%s)", BOBS[0])
    with pytest.raises(InsufficientPrivilege):
        query(ann, "UPDATE reporting.contacts SET recorded_by = 'bob'")
    query(ann, "DELETE FROM reporting.contacts")
    assert list(read_column(published, "contacts", "contact_date")) == [BOBS[1]]


def test_a_change_of_adviser_takes_effect_at_once(published, connect_as):
    ann, bob = connect_as(published, "ann"), connect_as(published, "bob")
    query(published, "UPDATE core.students SET adviser_id = 'bob' WHERE student_id = '007'")
    assert "007" not in read_column(ann, "risk_history", "risk")
    assert "007" in read_column(bob, "risk_history", "risk")


def test_registry_staff_record_a_contact_with_anyone_and_change_only_their_own(published, connect_as):
    registry = connect_as(published, "registry")
    before = read_column(published, "contacts", "contact_date")
    query(registry, "INSERT INTO reporting.contacts (student_id) VALUES ('007'), (%s)", BOBS[0])
    assert set(read_column(published, "contacts", "contact_date")) == {"007", BOBS[0], *before}
    query(registry, "DELETE FROM reporting.contacts")
    assert read_column(published, "contacts", "contact_date") == before


def test_a_grant_replaces_the_last_and_a_revoke_ends_it(published, connect_as, run_studpred):
    reader = connect_as(published)
    login = find_login(reader)

    def run(*arguments):
        result = run_studpred("access", *arguments, STUDPRED_DATABASE_URL=published.url)
        assert result.returncode == 0, result.stderr
        return result.stdout

    # A BI tool keeps its statements prepared, and their plans must not outlive the grant.
    run("grant", login, "--adviser", "ann")
    query(reader, "PREPARE kept AS SELECT student_id FROM reporting.student_overview")
    for arguments, students in [(["--registry"], ANNS + BOBS), (["--staff", "bob"], BOBS)]:
        query(reader, "EXECUTE kept")
        run("grant", login, *arguments)
        assert {row.student_id for row in query(reader, "EXECUTE kept")} == set(students)
    assert re.search(f"{login} +the students of bob", run("list"))
    run("revoke", login)
    assert login not in run("list")
    with pytest.raises(InsufficientPrivilege):
        read_column(reader, "student_overview", "risk")
    query(published, f"DROP ROLE {login}")


def test_a_grant_that_could_not_hold_is_refused(published, connect_as):
    for name, adviser, cause in [
        (find_login(connect_as(published)), "anne", "No student has the adviser 'anne'"),
        ("nobody here", "ann", "no database login"),
        (find_login(published), "ann", "owns the warehouse"),
    ]:
        with pytest.raises(StudpredError, match=cause):
            access.grant_staff(published, name, [adviser])


def reconnect(reader, warehouse):
    return Database(f"{reader.url.rpartition('/')[0]}/{find_name(warehouse.url)}")


def test_a_grant_holds_for_one_warehouse(published, warehouse, connect_as):
    ann, stranger = connect_as(published, "ann"), connect_as(published)
    for reader in (ann, stranger):
        access.grant_registry(warehouse, find_login(reader))
    assert set(read_column(ann, "student_overview", "risk")) == set(ANNS)
    with pytest.raises(InsufficientPrivilege):
        read_column(stranger, "student_overview", "risk")


def test_the_servers_roles_work_until_the_warehouse_says_otherwise(published, connect_as, create_database):
    reader, by_adviser_role = connect_as(published), connect_as(published)
    login = find_login(reader)
    query(published, f"CREATE ROLE {login}_office IN ROLE studpred_registry ROLE {login}")
    query(published, f"GRANT studpred_adviser TO {find_login(by_adviser_role)}")
    assert read_everything(reader) == read_everything(published)
    assert (login, True, None, True) in access.list_readers(published)
    assert not read_column(by_adviser_role, "student_overview", "risk")

    with open_warehouse(create_database()) as later, reconnect(reader, later) as in_later:
        enrol(later, {"a": "ann"})
        publish_risks(later, NIGHT, {"a": 0.5})
        assert not any(read_everything(in_later).values())

    access.revoke_access(published, f"{login}_office")
    assert not any(read_everything(reader).values())
    access.grant_staff(published, login, ["ann"])
    query(reader, "SET ROLE studpred_registry")
    assert set(read_column(reader, "student_overview", "risk")) == set(ANNS)


def test_readers_of_the_first_release_keep_their_access(warehouse, connect_as, create_database):
    maria, ann, promoted = readers = [connect_as(warehouse) for _ in range(3)]
    with Database(create_database()) as old:
        for name in list_pending(old)[:7]:
            old.execute(f"migrations/{name}")
            old.execute("warehouse/migrations:record", name=name)
        enrol(old, {"a": "ann", "b": "bob"})
        query(
            old,
            f"""
            INSERT INTO reporting.course_risk (student_id, term_code, course_code, as_of, risk, rank)
            SELECT student_id, term_code, course_code, %s, 0.5, row_number() OVER () FROM core.enrolments;
            CREATE VIEW public.analysts_own AS SELECT student_id, rank FROM reporting.course_risk;
            GRANT studpred_adviser TO {find_login(ann)};
            GRANT studpred_registry TO {find_login(maria)}, {find_login(promoted)};
            INSERT INTO publishing.adviser_logins VALUES (%s, 'ann'), (%s, 'bob')
            """,
            *(NIGHT, find_login(ann), find_login(promoted)),
        )
        migrate(old)
        assert len(query(old, "SELECT * FROM public.analysts_own")) == 2
        for reader, students in zip(readers, ["ab", "a", "b"], strict=True):
            with reconnect(reader, old) as upgraded:
                assert set(read_column(upgraded, "course_risk", "risk")) == set(students)


def test_readers_keep_their_access_through_a_restore(published, connect_as, create_database, run_studpred):
    ann, url = connect_as(published, "ann"), create_database()
    for command, database in [("backup", published.url), ("restore", url)]:
        result = run_studpred(command, "studpred.dump", STUDPRED_DATABASE_URL=database)
        assert result.returncode == 0, result.stderr
    with Database(url) as restored, reconnect(ann, restored) as as_ann:
        assert read_everything(as_ann) == read_everything(ann)


def test_an_owner_who_may_not_manage_roles_grants_access_and_an_administrator_is_no_reader(
    server, connect_as, warehouse
):
    plain, reader = connect_as(warehouse), connect_as(warehouse)
    with Database(server.build_url("postgres", "postgres")) as superuser:
        query(superuser, f"CREATE DATABASE plainly_owned OWNER {find_login(plain)}")
    with open_warehouse(f"{plain.url.rpartition('/')[0]}/plainly_owned") as owned:
        enrol(owned, {"a": "ann"})
        publish_risks(owned, NIGHT, {"a": 0.5})
        access.grant_registry(owned, find_login(reader))
        with reconnect(reader, owned) as admitted:
            assert read_column(admitted, "student_overview", "risk") == {"a": 0.5}
        # The other owner made the two roles. From PostgreSQL 16 on, that leaves it their administrator.
        assert find_login(warehouse) not in [row.login for row in access.list_readers(owned)]
    server.drop_database("plainly_owned")


@pytest.mark.parametrize(
    ("statement", "is_remarked"),
    [("LOCK reporting.contacts", True), ("UPDATE reporting.contacts SET contact_note = 'Phoned'", False)],
)
def test_a_reader_cannot_stall_the_list(published, connect_as, statement, is_remarked):
    ann = connect_as(published, "ann")
    login = find_login(ann)
    with ann.transaction():
        query(ann, statement)
        message = publish_risks(published, on_day(1), dict.fromkeys(ANNS + BOBS, 0.6))
    assert message.startswith("Published 18 enrolments") and (login in message) == is_remarked
    assert read_column(published, "student_overview", "status")[ANNS[1]] == "recently contacted"


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("request_", [("erase", "007"), ("merge", "007", "008")])
def test_an_open_transaction_cannot_bring_back_an_id(published, connect_as, run_studpred, level, request_):
    ann = connect_as(published, "ann")
    with pytest.raises(psycopg2.Error, match=r"has been erased|could not serialize"), ann.transaction():
        query(ann, f"SET TRANSACTION ISOLATION LEVEL {level}")
        read_everything(ann)
        query(ann, "INSERT INTO reporting.contacts (student_id, contact_note) VALUES ('007', 'Phoned')")
        result = run_studpred("student", *request_, STUDPRED_DATABASE_URL=published.url)
        assert result.returncode == 0, result.stderr
    assert "007" not in read_column(published, "contacts", "contact_note")


@pytest.mark.parametrize(
    "statement", ["LOCK reporting.contacts", "UPDATE reporting.contacts SET contact_note = 'Phoned'"]
)
def test_an_erasure_that_a_reader_holds_up_names_them_and_changes_nothing(
    published, connect_as, run_studpred, tmp_path, statement
):
    (tmp_path / "studpred.toml").write_text("[operations]\nlock_timeout_seconds = 0.1")
    erase = partial(run_studpred, "student", "erase", ANNS[1], STUDPRED_DATABASE_URL=published.url)
    ann = connect_as(published, "ann")
    with ann.transaction():
        query(ann, statement)
        assert f"held by the login {find_login(ann)}" in erase().stderr
    assert ANNS[1] in read_column(published, "student_overview", "risk")
    assert "Erased" in erase().stdout


@pytest.mark.slow
def test_a_night_runs_beside_a_reader_who_has_read_everything_and_locked_the_contacts(
    trained_warehouse, own_campus, connect_as
):
    night = own_campus.as_of + timedelta(days=1)
    own_campus.advance_to(night)
    adviser = connect_as(
        trained_warehouse, query(trained_warehouse, "SELECT min(adviser_id) FROM core.students")[0][0]
    )
    with adviser.transaction():
        read_everything(adviser)
        query(adviser, "LOCK reporting.contacts")
        for command in ("ingest", "score"):
            result = run_command(command, "--as-of", night, STUDPRED_DATABASE_URL=trained_warehouse.url)
            assert result.returncode == 0, result.stderr
    assert query(adviser, "SELECT DISTINCT as_of FROM reporting.course_risk") == [(night,)]
