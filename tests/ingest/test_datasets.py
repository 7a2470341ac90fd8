"""Attendance, signals, staff and profiles, from queries and from files."""

from datetime import date

import pytest

from studpred.pipeline.retention import apply_retention
from tests.ingest.college import assert_rows_add_up, day

SELECTS = {
    "attendance": """SELECT '2025-01' AS term_code, 'ART' AS course_code, student_id,
        date '2025-02-03' AS session_date, 'Present' AS status FROM students""",
    "signals": "SELECT student_id, 'hold' AS name, date '2025-02-03' AS valid_from, 1 AS value FROM students",
    "staff": """SELECT 'tutor' AS staff_id, student_id, NULL AS term_code, NULL AS course_code FROM students
        UNION ALL VALUES ('lecturer', NULL, '2025-01', 'ART')""",
}
HELD = " UNION ALL ".join(f"SELECT student_id FROM core.{name}" for name in SELECTS) + " ORDER BY 1"


@pytest.mark.parametrize("way", ["queries", "files"])
def test_the_new_datasets_load_and_are_erased_for_good(college, tmp_path, way):
    folder = tmp_path / "files"
    folder.mkdir()
    for name, select in SELECTS.items():
        with (folder / f"{name}.csv").open("w") as file:
            college.source.connection.cursor().copy_expert(
                f"COPY ({select}) TO STDOUT (FORMAT csv, HEADER)", file
            )
    college.load()
    if way == "queries":
        college.offer(**SELECTS)
    load = ("reconcile",) if way == "queries" else ("import", "folder", folder)

    college.succeed(*load, night=0)
    assert college.read(HELD) == ["", *sorted(["007", "3", "NA"] * 3)]
    college.succeed("student", "erase", "007")
    college.succeed(*load, night=1)
    assert college.read(HELD) == ["", *sorted(["3", "NA"] * 3)]
    assert_rows_add_up(college.warehouse)


def test_attendance_and_signals_expire_and_are_not_loaded_again(college):
    college.run(
        """INSERT INTO terms VALUES ('later', '2025-09-01', '2025-12-19');
        INSERT INTO offerings VALUES ('later', 'ART', NULL, 50);
        INSERT INTO enrolments VALUES ('2025-01', 'ART', '007'), ('later', 'ART', 'NA');
        INSERT INTO results SELECT term_code, course_code, student_id, NULL, 60 FROM enrolments"""
    )
    college.offer("enrolments", "results", **SELECTS)
    college.options["retention"] = {"attendance_terms": 1, "signal_terms": 1}
    college.load(400)
    message = apply_retention(college.warehouse, college.settings, day(400))
    assert "3 rows of attendance from before 2025-09-01, and 1 rows of signals" in message
    college.load(401, is_thorough=True)
    assert not college.read("SELECT 1 FROM core.attendance")
    assert college.read("SELECT student_id FROM core.signals ORDER BY 1") == ["3", "NA"]


def test_a_source_and_a_file_each_give_some_columns_of_a_profile(college, tmp_path):
    select = "SELECT '007' AS student_id, '2025-01' AS term_code, '{}' AS programme, NULL AS study_mode"
    college.offer(profiles=select.format("Art"))
    college.load(0)
    (tmp_path / "more.csv").write_text(
        "student_id,term_code,study_mode,year_of_study\n007,2025-01,part-time,2\n"
    )
    college.succeed("import", "profiles", tmp_path / "more.csv", night=1)
    college.offer(profiles=select.format("Law").removesuffix(", NULL AS study_mode"))
    college.load(2)
    assert college.read(
        "SELECT programme, study_mode, year_of_study, known_from FROM core.profiles ORDER BY 4"
    ) == [
        ("Art", "part-time", 2, date.min),
        ("Law", "part-time", 2, day(2)),
    ]
