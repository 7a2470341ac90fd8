"""`studpred ingest` on the dump of a real Moodle site, against the answers that Moodle itself gave.

The answers are read from the file that comes with the dump.
"""

import gzip
import re
import subprocess
from datetime import date

import psycopg2
import pytest

from studpred.local.postgres import find_programs
from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.moodle.mariadb import MariaDB
from tests.support import query, read_rows

AS_OF = date(2026, 3, 2)
OFFERINGS = {
    "STAT101-2025A": ("2025-09", "STAT101"),
    "HIST110-2025A": ("2025-09", "HIST110"),
    "STAT101-2026S": ("2026-01", "STAT101"),
}
# Each of these once posted in a forum that they had not opened that day. That counts, though it is no view.
POSTERS = {("STAT101-2025A", f"s{number:02}") for number in (1, 5, 9, 13, 17, 21)}
GROWING = {
    "mdl_logstore_standard_log": "timecreated",
    **dict.fromkeys(
        ["mdl_grade_grades", "mdl_grade_grades_history", "mdl_assign_submission"], "timemodified"
    ),
}
HERE = "(term_code, course_code) = %s"
KNOWN = f"known_from <= '{AS_OF}' AND '{AS_OF}' < known_until"


def find_id(name):
    """One student has no ID number, and a deleted one has lost it."""
    return {"s06": "moodle-10", "s08": "moodle-12"}.get(name, f"00250{name[1:]}")


def read_table(text):
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in text.splitlines()
        if line.startswith("|")
    )
    assert rows
    return [dict(zip(header, row, strict=True)) for row in rows]


def split_by_course(text):
    parts = re.split(r"^\*\*(\w+-\d+\w)\*\*", text, flags=re.MULTILINE)
    assert set(parts[1::2]) == set(OFFERINGS)
    return [(OFFERINGS[name], part) for name, part in zip(parts[1::2], parts[2::2], strict=True)]


@pytest.fixture(scope="module")
def expected(real_data):
    parts = re.split(
        r"^## (\w+).*\n", (real_data / "moodle-site" / "EXPECTED.md").read_text(), flags=re.MULTILINE
    )
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.fixture(scope="module")
def restore(real_data, create_database):
    def restore(*dumps):
        site = create_database()
        for dump in dumps:
            statements = gzip.decompress((real_data / "moodle-site" / dump).read_bytes())
            psql = [find_programs() / "psql", "-q", "-v", "ON_ERROR_STOP=1", site]
            subprocess.run(psql, input=statements, check=True, capture_output=True)
        return site

    return restore


def ingest(site, warehouse, folder, as_of):
    return run_command(
        "ingest", "--as-of", as_of, folder=folder, STUDPRED_DATABASE_URL=warehouse, STUDPRED_MOODLE_URL=site
    )


def load_through_mariadb(site, warehouse, folder, server, bridge):
    """Night after night, as the rows come, with MariaDB down on one of them."""
    mariadb = MariaDB(folder)
    with Database(site) as copy:
        with mariadb.running():
            mariadb.create_tables(copy)
            mariadb.bridge(server, bridge)
        for night in (date(2026, 2, 12), date(2026, 2, 13), date(2026, 2, 25), AS_OF, AS_OF):
            if night == date(2026, 2, 25):
                with pytest.raises(psycopg2.Error, match="failed to connect"):
                    mariadb.refresh()
                assert "too many connections" in ingest(bridge, warehouse, folder, date(2026, 2, 14)).stderr
            end = f"date_part('epoch', date '{night}' + 1)"
            with mariadb.running():
                mariadb.fill(
                    copy, {table: f"({time} >= {end}) IS NOT TRUE" for table, time in GROWING.items()}
                )
                mariadb.refresh(whole=night == date(2026, 2, 13))
            result = ingest(bridge, warehouse, folder, night)
            assert result.returncode == 0, result.stderr
        with Database(bridge) as bridged:
            for table in ("mdl_logstore_standard_log", "mdl_grade_grades", "mdl_course"):
                assert read_rows(bridged, table) == read_rows(copy, table)
            assert "password" not in query(bridged, "TABLE mdl_user")[0]._fields


@pytest.fixture(scope="module", params=["postgresql", pytest.param("mariadb", marks=pytest.mark.slow)])
def loaded(request, restore, server, create_database, tmp_path_factory):
    """With no settings at all."""
    site, warehouse = restore("moodle.sql.gz", "moodle-extra.sql.gz"), create_database("migrated")
    folder = tmp_path_factory.mktemp("site")
    if request.param == "mariadb":
        load_through_mariadb(site, warehouse, folder, server, create_database())
    else:
        result = ingest(site, warehouse, folder, AS_OF)
        assert result.returncode == 0, result.stderr
    with Database(warehouse) as database:
        yield database


def test_active_students(loaded, expected):
    for row in read_table(expected["Active"]):
        active = query(
            loaded,
            f"SELECT student_id FROM core.enrolments WHERE {HERE} AND {KNOWN} AND withdrawn_date IS NULL "
            "AND enrolled_date <= %s",
            OFFERINGS[row["Course"].split()[0]],
            AS_OF,
        )
        assert sorted(one.student_id for one in active) == sorted(map(find_id, row["Active"].split()))
    assert not query(loaded, "SELECT 1 FROM quarantine.rows")


def test_those_who_left_stay_in_the_history_as_withdrawals(loaded):
    rows = query(loaded, "SELECT course_code, student_id, withdrawn_date::text FROM core.enrolments")
    assert {row for row in map(tuple, rows) if row[2]} == {
        ("STAT101", find_id("s03"), "2025-10-29"),  # suspended
        ("STAT101", find_id("s11"), "2025-11-01"),  # ran out
        ("STAT101", find_id("s05"), "2025-11-10"),  # unenrolled
        ("STAT101", find_id("s06"), "2025-11-12"),  # deleted
        ("HIST110", find_id("s06"), "2025-11-12"),
    }
    retakers = query(loaded, "SELECT student_id FROM core.enrolments WHERE previous_attempts = 1 ORDER BY 1")
    assert [row.student_id for row in retakers] == [find_id("s02"), find_id("s13")]


def test_display_order(loaded, expected):
    for offering, text in split_by_course(expected["Display"]):
        modules = re.findall(r"[:;] (\d+) (\w+) \((.*?)\)(?! DELETION)", text)
        rows = query(
            loaded,
            f"SELECT activity_id, activity_type, title FROM core.activities WHERE {HERE} ORDER BY position",
            offering,
        )
        assert rows == [("0", "course", "Course page"), *modules]


def test_view_counts(loaded, expected):
    for row in read_table(expected["View"]):
        (views,) = query(
            loaded,
            "SELECT coalesce(sum(event_count) FILTER (WHERE activity_id <> '0'), 0) AS modules, "
            "coalesce(sum(event_count) FILTER (WHERE activity_id = '0'), 0) AS course "
            f"FROM core.daily_activity WHERE {HERE} AND student_id = %s",
            OFFERINGS[row["Course"]],
            find_id(row["Student"]),
        )
        posts = (row["Course"], row["Student"]) in POSTERS
        assert views == (int(row["clean"]) + posts, int(row["course"])), row


def test_marks(loaded, expected):
    for offering, text in split_by_course(expected["Grades"]):
        rows = query(
            loaded,
            "SELECT student_id, assessment_id, status, score FROM core.marks "
            f"WHERE {HERE} AND {KNOWN} AND status <> 'unmarked'",
            offering,
        )
        marks = {row[:2]: row[2:] for row in rows}
        pieces = query(
            loaded, f"SELECT assessment_id, title, max_score FROM core.assessments WHERE {HERE}", offering
        )
        for row in read_table(text):
            for header, cell in row.items():
                if item := re.fullmatch(r"(.*) \[(\d+)\] /(\d+)", header):
                    is_total = item[1].endswith("total")
                    assert ((item[2], item[1], int(item[3])) in pieces) != is_total
                    mark = None
                    if cell != "NULL" and not is_total:
                        mark = ("excused" if "(x)" in cell else "marked", float(cell.split()[0]))
                    assert marks.get((find_id(row["Student"]), item[2])) == mark, (row, header)


def test_weights_follow_the_gradebook(loaded):
    weights = dict(
        query(loaded, "SELECT assessment_id, weight FROM core.assessments WHERE term_code = '2025-09'")
    )
    points = {"2": 100, "3": 10, "4": 50, "9": 3, "10": 100}
    natural = {item: 100 * maximum / sum(points.values()) for item, maximum in points.items()}
    assert weights == pytest.approx({**natural, "6": 40, "7": 60}, abs=0.01)


def test_marks_have_their_history(loaded):
    def read(student, item):
        return query(
            loaded,
            "SELECT known_from::text, status, score FROM core.marks WHERE (student_id, assessment_id) = %s ORDER BY 1",
            (find_id(student), item),
        )

    assert read("s02", "2") == [("2025-10-24", "marked", 38), ("2025-11-05", "marked", 41)]
    assert read("s02", "6") == [("2025-10-31", "marked", 25), ("2025-11-21", "marked", 30)]  # by an offset
    assert read("s10", "2") == [("2025-10-24", "marked", 47), ("2025-11-11", "excused", 47)]
    assert read("s05", "2") == [("2025-10-24", "marked", 66)]  # deleted with the enrolment


def test_due_dates_and_submissions(loaded, expected):
    def find_due_date(student, item):
        return query(
            loaded,
            "SELECT coalesce(extension.due_date, assessment.due_date)::text FROM core.assessments AS assessment "
            "LEFT JOIN core.extensions AS extension ON (extension.assessment_id, student_id) = %s "
            "WHERE assessment.assessment_id = %s",
            (item, student),
            item,
        )[0][0]

    def find_submission(student, item):
        return query(
            loaded,
            "SELECT submitted_date::text FROM core.submissions WHERE (student_id, assessment_id) = %s",
            (student, item),
        )

    for row in read_table(expected["Effective"]):
        student = find_id(row["Student"])
        due = row["Assignment 1 due"] if row["Extension"] == "none" else row["Extension"]
        assert find_due_date(student, "2") == due[:10]
        assert find_due_date(student, "3") == row["Quiz closes"][:10]
        assert find_submission(student, "2") == [(row["Submitted"][:10],)]
    assert find_due_date(find_id("s01"), "7") is None
    assert not find_submission(find_id("s20"), "4")  # a draft


def test_course_totals_are_results_only_once_the_course_has_ended(loaded):
    assert not query(loaded, "SELECT 1 FROM core.results WHERE term_code = '2026-01'")
    assert {row.course_code for row in query(loaded, "SELECT * FROM core.outcomes(%s)", AS_OF)} == {"STAT101"}


def test_results_are_moodles_own(restore, create_database, tmp_path, expected):
    (tmp_path / "studpred.toml").write_text("[campus]\ntime_zone = 'Europe/London'")
    warehouse = create_database("migrated")
    result = ingest(restore("moodle.sql.gz"), warehouse, tmp_path, date(2026, 7, 1))
    assert "lacks mdl_groups_members" in result.stdout + result.stderr
    with Database(warehouse) as later:
        for offering, text in split_by_course(expected["Grades"]):
            results = query(
                later,
                f"SELECT student_id, outcome, round(score::numeric, 2)::text FROM core.results WHERE {HERE}",
                offering,
            )
            stayed = query(
                later,
                f"SELECT student_id FROM core.enrolments WHERE {HERE} AND withdrawn_date IS NULL",
                offering,
            )
            outcomes = {"yes": "passed", "no": "failed", "unknown": "pending"}
            assert sorted(results) == sorted(
                (find_id(row["Student"]), outcomes[row["is_passed"]], row["Percent"].removesuffix(" %"))
                for row in read_table(text)
                if row["Percent"] != "-" and (find_id(row["Student"]),) in stayed
            )


def test_the_end_of_teaching_is_found_where_the_default_was_kept(restore, warehouse, tmp_path):
    site = restore("moodle.sql.gz")
    with Database(site) as moodle:
        query(moodle, "UPDATE mdl_course SET enddate = startdate + 365 * 86400 WHERE enddate > 0")
    result = ingest(site, warehouse.url, tmp_path, AS_OF)
    assert "(STAT101-2025A, STAT101-2026S) have Moodle's default end" in result.stdout + result.stderr
    ends = query(warehouse, "SELECT term_code, course_code, end_date::text FROM core.offerings ORDER BY 1, 2")
    # Teaching ended on 19 December. The spring course is still running.
    assert ends == [
        ("2025-09", "HIST110", "2025-12-14"),
        ("2025-09", "STAT101", "2025-12-14"),
        ("2026-01", "STAT101", "2027-01-19"),
    ]
    assert query(warehouse, "SELECT 1 FROM core.outcomes(%s)", AS_OF)
