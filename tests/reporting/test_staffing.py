"""Each login reads exactly its own students, however a campus is staffed."""

import csv
import random

import pandas as pd
import pytest

from studpred.errors import StudpredError
from studpred.reporting import access
from studpred.reporting.export import export_table
from studpred.reporting.report import write_report
from studpred.reporting.tables import Scope
from tests.reporting.scores import (
    NIGHT,
    TERM,
    add_records,
    enrol,
    on_day,
    publish_risks,
    read_column,
    read_everything,
    store_other_families,
)
from tests.support import insert, query

STUDENTS = [f"student-{number:02}" for number in range(40)]
COURSES = ["MATH", "ART", "LAW", "MUSIC"]
PROGRAMMES = ["Science", "Arts", "Law"]
STAFF = [f"staff-{letter}" for letter in "abcde"]
BY_NAME_TO_LECTURERS = {"course_risk", "grade_forecast", "risk_history"}
CAPACITY = 3
PLACEHOLDERS = {"text": "MATH", "date": str(NIGHT), "boolean": "false", "USER-DEFINED": "low"}


def fill_other_relations(warehouse, draw):
    """Gives rows to each relation that this small campus leaves empty, so that none passes by default."""
    contact = {"contact_date": NIGHT, "contact_kind": "tried", "follow_up_date": on_day(3)}
    insert(warehouse, "reporting.contacts", [contact | {"student_id": student} for student in STUDENTS])
    gone = draw.sample(STUDENTS, 20)
    query(
        warehouse,
        "UPDATE reporting.retention_risk SET status = 'gone already' WHERE student_id = ANY (%s)",
        gone,
    )
    add_records(warehouse)
    tables = query(
        warehouse,
        """
        SELECT table_name, json_object_agg(column_name, data_type) AS types
        FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema = 'reporting' AND table_type = 'BASE TABLE'
            AND is_nullable = 'NO' AND column_default IS NULL AND is_identity = 'NO'
        GROUP BY table_name
        """,
    )
    for table, types in tables:
        if not query(warehouse, f"SELECT FROM reporting.{table}"):
            row = {name: PLACEHOLDERS.get(kind, "1") for name, kind in types.items()}
            rows = [row | {"student_id": student} for student in STUDENTS] if "student_id" in row else [row]
            insert(warehouse, f"reporting.{table}", rows)


def draw_posts(draw):
    """Everyone has some post, and some have several kinds."""
    posts = [
        {"student_id": student} for student in draw.sample(STUDENTS, 12) for _ in range(draw.randint(1, 2))
    ]
    posts = [post | {"staff_id": draw.choice(STAFF[:3])} for post in posts]
    posts += [{"staff_id": staff, "programme": draw.choice(PROGRAMMES)} for staff in STAFF[2:4]]
    posts += [
        {"staff_id": staff, "term_code": TERM, "course_code": draw.choice(COURSES)} for staff in STAFF[::2]
    ]
    return pd.DataFrame(posts).drop_duplicates()


def read_export(database, table, path, scope):
    export_table(database, table, path, scope)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def identify(rows):
    return sorted((getattr(row, "student_id", ""), getattr(row, "course_code", "") or "") for row in rows)


@pytest.mark.parametrize(
    ("seed", "see_names"),
    [
        (0, False),
        (1, True),
        *(pytest.param(seed, seed % 2 == 1, marks=pytest.mark.slow) for seed in range(2, 6)),
    ],
)
def test_each_login_reads_exactly_its_own_students(
    warehouse, settings, connect_as, run_studpred, tmp_path, seed, see_names
):
    draw = random.Random(seed)
    risks = {(student, course): draw.random() for student in STUDENTS for course in draw.sample(COURSES, 2)}
    programmes = {student: draw.choice(PROGRAMMES) for student in STUDENTS}
    for student, course in risks:
        enrol(warehouse, {student: draw.choice(STAFF)}, courses=[course])
        query(
            warehouse,
            "UPDATE core.profiles SET programme = %s WHERE student_id = %s",
            programmes[student],
            student,
        )
    store_other_families(warehouse, NIGHT, STUDENTS)
    publish_risks(warehouse, NIGHT, risks)
    fill_other_relations(warehouse, draw)

    # Everything is dealt out afresh after the list is published, and must hold without another.
    advisers = {student: draw.choice([*STAFF[:2], None]) for student in STUDENTS}
    for student, adviser in advisers.items():
        query(warehouse, "UPDATE core.students SET adviser_id = %s WHERE student_id = %s", adviser, student)
    posts = draw_posts(draw)
    posts.to_csv(tmp_path / "staff.csv", index=False)
    (tmp_path / "studpred.toml").write_text(f"[watchlist]\nadviser_capacity = {CAPACITY}\n")
    for command in (["import", "staff", "staff.csv"], *[["access", "lecturers", "--names"]] * see_names):
        result = run_studpred(*command)
        assert result.returncode == 0, result.stderr
    everything = read_everything(warehouse)
    assert not [table for table, rows in everything.items() if not rows]

    places, advised_by_anyone, partly_read = set(), set(), set()
    queue = [
        row.student_id
        for row in sorted(everything["student_overview"], key=lambda row: -row.risk)
        if row.status in ("on the watchlist", "waiting for a place")
    ]
    for staff, own_posts in ((staff, posts[posts["staff_id"] == staff]) for staff in STAFF):
        advised = {s for s in STUDENTS if advisers[s] == staff} | set(own_posts["student_id"].dropna())
        own = advised | {s for s in STUDENTS if programmes[s] in set(own_posts["programme"])}
        taught = set(own_posts["course_code"].dropna())
        named = {key for key in risks if key[1] in taught and see_names}
        courses = taught | {course for student, course in risks if student in own}
        places |= set([student for student in queue if student in advised][:CAPACITY])
        advised_by_anyone |= advised

        reader = connect_as(warehouse, staff)
        for table, rows in read_everything(reader).items():
            expected = everything[table]
            if "student_id" in expected[0]._fields:
                expected = [
                    row
                    for row in expected
                    if row.student_id in own
                    or (table in BY_NAME_TO_LECTURERS and (row.student_id, row.course_code) in named)
                ]
            elif "course_code" in expected[0]._fields:
                expected = [row for row in expected if row.course_code in courses]
            if table == "course_summary":
                unknown = [course for student, course in risks.keys() - named if student not in own]
                expected = [row for row in expected if not 0 < unknown.count(row.course_code) < 5]
            assert identify(rows) == identify(expected), (staff, table)
            if 0 < len(rows) < len(everything[table]):
                partly_read.add(table)
            exported = read_export(reader, table, tmp_path / "own.csv", Scope())
            assert len(exported) == len(rows)
            assert read_export(warehouse, table, tmp_path / "for.csv", Scope(staff)) == exported, (
                staff,
                table,
            )

        flagged = {row.student_id for row in everything["student_overview"] if row.flagged_since}
        for database, scope in [(reader, Scope()), (warehouse, Scope(staff))]:
            write_report(database, settings, tmp_path / "report.html", scope)
            page = (tmp_path / "report.html").read_text("utf-8")
            found = {student for student in STUDENTS if student in page}
            assert own & flagged <= found <= own | {student for student, _ in named}, staff

    assert partly_read >= {table for table, rows in everything.items() if "student_id" in rows[0]._fields}
    places |= set([student for student in queue if student not in advised_by_anyone][:CAPACITY])
    assert {row.student_id for row in everything["student_watchlist"]} == places
    for row in everything["course_risk"]:
        assert row.adviser_id == advisers[row.student_id] or not advisers[row.student_id]
        assert (row.adviser_id is not None) == (row.student_id in advised_by_anyone)


def test_a_director_follows_a_change_of_programme_once_its_term_begins(warehouse, connect_as):
    enrol(warehouse, {"a": "ann"})
    enrol(warehouse, {"a": "ann"}, term="2025-05", start="2025-05-05", end="2025-08-01")
    query(warehouse, "UPDATE core.profiles SET programme = 'Arts' WHERE term_code = '2025-05'")
    query(
        warehouse, "INSERT INTO core.staff (staff_id, programme) VALUES ('sam', 'Science'), ('art', 'Arts')"
    )
    directors = connect_as(warehouse, "sam"), connect_as(warehouse, "art")
    for day, term, counts in [(0, TERM, [1, 0]), (90, "2025-05", [0, 1])]:
        publish_risks(warehouse, on_day(day), {"a": 0.5}, term=term)
        assert [len(read_column(director, "course_risk", "risk")) for director in directors] == counts


def test_a_scope_never_widens_what_a_login_sees(published, connect_as, tmp_path):
    access.choose_for_lecturers(published, see_names=True)
    for scope in (Scope("bob"), Scope(programme="Arts")):
        with pytest.raises(StudpredError, match="No current student"):
            export_table(connect_as(published, "ann"), "course_risk", tmp_path / "other.csv", scope)


def count_rows_read(reader, statement):
    """By table, with whatever the policies and their functions read."""
    counts = "SELECT relname, seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables"
    with reader.transaction():
        before = dict(query(reader, counts))
        assert query(reader, statement)
        return {table: count - before[table] for table, count in query(reader, counts)}


@pytest.mark.parametrize("student_count", [3000, pytest.param(50_000, marks=pytest.mark.slow)])
def test_one_students_or_member_of_staffs_rows_are_an_index_look_up(warehouse, connect_as, student_count):
    students = {f"s{number:05}": f"adviser {number // 10}" for number in range(student_count)}
    enrol(warehouse, students)
    query(
        warehouse,
        """
        UPDATE core.profiles SET programme = 'programme ' || substr(student_id, 2)::int / 20;
        INSERT INTO core.staff (staff_id, student_id)
        SELECT 'tutor ' || substr(student_id, 2)::int / 10, student_id FROM core.students;
        INSERT INTO core.staff (staff_id, programme)
        SELECT DISTINCT 'director of ' || programme, programme FROM core.profiles
        """,
    )
    store_other_families(warehouse, NIGHT, students)
    publish_risks(warehouse, NIGHT, dict.fromkeys(students, 0.5))
    # Weekly lists, in three more terms.
    query(
        warehouse,
        """
        SELECT publishing.add_term('past ' || term) FROM generate_series(0, 2) AS term;
        INSERT INTO publishing.risks
        SELECT risk, as_of - 7 * week, band, model_version, is_baseline, 'past ' || week / 3, course_code, student_id
        FROM generate_series(1, 8) AS week, publishing.risks ORDER BY week, student_id;
        ANALYZE
        """,
    )
    registry = connect_as(warehouse, "registry")
    staff = [connect_as(warehouse, name) for name in ("adviser 0", "tutor 0", "director of programme 0")]
    for table in (
        "course_risk",
        "grade_forecast",
        "term_outlook",
        "student_overview",
        "student_watchlist",
        "risk_history",
    ):
        by_adviser = (
            "student_id IN (SELECT student_id FROM reporting.student_overview WHERE adviser_id = 'adviser 0')"
        )
        for reader, condition in [
            *((reader, "student_id = 's00007'") for reader in (registry, *staff)),
            (registry, by_adviser if table == "risk_history" else "adviser_id = 'adviser 0'"),
            *((reader, "true") for reader in staff),
        ]:
            counts = count_rows_read(reader, f"SELECT * FROM reporting.{table} WHERE {condition}")
            assert 0 < max(counts.values()) < 1000, (table, condition, max(counts, key=counts.get))
