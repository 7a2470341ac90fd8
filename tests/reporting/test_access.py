"""Who sees what, found by connecting as each kind of reader."""

import pytest
from psycopg2.errors import InsufficientPrivilege

from studpred.errors import StudpredError
from studpred.reporting import access
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import migrate
from tests.reporting.scores import (
    ANNS,
    BOBS,
    NIGHT,
    enrol,
    list_tables,
    publish_risks,
    read_column,
    read_everything,
    store_other_families,
)
from tests.support import query

STUDENT_TABLES = ("contacts", "course_risk", "grade_forecast", "term_outlook", "student_overview")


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
    assert all(read_everything(published).values())


def test_registry_staff_see_all_of_reporting(published, connect_as):
    assert read_everything(connect_as(published, "registry")) == read_everything(published)


def test_an_adviser_sees_their_own_students_in_every_table_and_view(published, connect_as):
    ann = connect_as(published, "ann")
    assert not find_leaks(ann)
    assert read_everything(ann) == {
        table: [
            row
            for row in rows
            if getattr(row, "student_id", ANNS[0]) in ANNS and getattr(row, "course_code", None) != "ART"
        ]
        for table, rows in read_everything(published).items()
    }


def test_broken_row_security_would_be_noticed(published, connect_as):
    ann = connect_as(published, "ann")
    for table, kind, damage, repair in [
        *(
            (table, "TABLE", "DISABLE ROW LEVEL SECURITY", "ENABLE ROW LEVEL SECURITY")
            for table in (*STUDENT_TABLES, "course_summary")
        ),
        *(
            (view, "VIEW", "RESET (security_invoker)", "SET (security_invoker)")
            for view in ("student_watchlist", "risk_history")
        ),
    ]:
        query(published, f"ALTER {kind} reporting.{table} {damage}")
        assert table in find_leaks(ann)
        query(published, f"ALTER {kind} reporting.{table} {repair}")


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


@pytest.mark.parametrize(("seen", "writable"), [("registry", []), ("ann", ["contacts"])])
def test_readers_change_nothing_but_an_advisers_contacts(published, connect_as, seen, writable):
    reader = connect_as(published, seen)
    may_write = (
        "SELECT has_any_column_privilege(%s, 'INSERT, UPDATE') OR has_table_privilege(%s, 'DELETE, TRUNCATE')"
    )
    tables = list_tables(published)
    assert [
        table for table in tables if query(reader, may_write, *[f"reporting.{table}"] * 2)[0][0]
    ] == writable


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


def test_class_figures_are_withheld_when_an_adviser_could_subtract_their_own(warehouse, connect_as):
    advisers = dict.fromkeys("abcde", "ann") | {"f": "bob"}
    enrol(warehouse, advisers)
    publish_risks(warehouse, NIGHT, dict.fromkeys(advisers, 0.5))
    for seen, count in [(["ann"], 0), (["bob"], 1), (["ann", "bob"], 1), (["registry"], 1)]:
        assert len(query(connect_as(warehouse, *seen), "SELECT * FROM reporting.course_summary")) == count


def test_a_grant_replaces_the_last_and_a_revoke_ends_it(published, connect_as):
    reader = connect_as(published, "registry")
    login = find_login(reader)
    access.grant_adviser(published, login, ["bob"])
    assert set(read_column(reader, "student_overview", "risk")) == set(BOBS)
    assert (login, False, "bob") in access.list_readers(published)
    access.revoke_access(published, login)
    with pytest.raises(InsufficientPrivilege):
        read_column(reader, "student_overview", "risk")
    # The role alone, with no adviser named, shows nobody.
    query(published, f"GRANT studpred_adviser TO {login}")
    assert not read_column(reader, "student_overview", "risk")


def test_a_grant_that_could_not_hold_is_refused(published, connect_as):
    login = find_login(connect_as(published))
    query(published, f"CREATE ROLE {login}_office IN ROLE studpred_registry ROLE {login}")
    for name, adviser, cause in [
        (login, "anne", "No student has the adviser 'anne'"),
        ("nobody here", "ann", "no database login"),
        (find_login(published), "ann", "owns the warehouse"),
        (login, "ann", "through another role"),
    ]:
        with pytest.raises(StudpredError, match=cause):
            access.grant_adviser(published, name, [adviser])


def test_an_owner_who_may_not_manage_roles_can_publish_and_is_told_what_to_ask_for(
    server, connect_as, warehouse
):
    plain = connect_as(warehouse)
    with Database(server.build_url("postgres", "postgres")) as administrator:
        query(administrator, f"CREATE DATABASE plainly_owned OWNER {find_login(plain)}")
    with Database(f"{plain.url.rpartition('/')[0]}/plainly_owned") as owned:
        migrate(owned)
        enrol(owned, {"a": "ann"})
        assert publish_risks(owned, NIGHT, {"a": 0.5}).startswith("Published 1 enrolment")
        with pytest.raises(StudpredError, match='administrator to run `GRANT "studpred_registry" TO'):
            access.grant_registry(owned, find_login(connect_as(warehouse)))
    server.drop_database("plainly_owned")


def walk(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from walk(child)


def test_one_students_or_advisers_rows_are_an_index_look_up(warehouse, connect_as):
    students = {f"s{number:04}": f"adviser {number % 200}" for number in range(2000)}
    enrol(warehouse, students)
    store_other_families(warehouse, NIGHT, students)
    publish_risks(warehouse, NIGHT, dict.fromkeys(students, 0.5))
    # A year of weekly lists, in three more terms.
    query(
        warehouse,
        """
        SELECT publishing.add_term('past ' || term) FROM generate_series(0, 2) AS term;
        INSERT INTO publishing.risks
        SELECT risk, as_of - 7 * week, band, model_version, is_baseline, 'past ' || week / 18, course_code, student_id
        FROM generate_series(1, 52) AS week, publishing.risks ORDER BY week, student_id;
        ANALYZE
        """,
    )
    registry, adviser = connect_as(warehouse, "registry"), connect_as(warehouse, "adviser 7")
    for table in (*STUDENT_TABLES[1:], "student_watchlist", "risk_history"):
        by_adviser = (
            "student_id IN (SELECT student_id FROM reporting.student_overview WHERE adviser_id = 'adviser 7')"
        )
        for reader, condition in [
            (registry, "student_id = 's0007'"),
            (registry, by_adviser if table == "risk_history" else "adviser_id = 'adviser 7'"),
            (adviser, "student_id = 's0007'"),
            (adviser, "true"),
        ]:
            explain = f"EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM reporting.{table} WHERE {condition}"
            plan = query(reader, explain)[0][0][0]["Plan"]
            scans = [node for node in walk(plan) if node.get("Relation Name") not in (None, "adviser_logins")]
            assert plan["Actual Rows"] and scans
            for scan in scans:
                assert scan["Node Type"] != "Seq Scan", (table, condition)
                assert scan.get("Rows Removed by Filter", 0) < 200, (table, condition)
