"""Datasets, contacts and OULAD, on their way into the warehouse."""

import shutil
from datetime import date
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest

from benchmarks import load_public_data
from studpred.errors import StudpredError
from studpred.reporting.export import write_table
from studpred.settings import Settings
from tests.files.state import read_state
from tests.support import query

SWIPES = "SELECT student_id, place, event_hour, sum(event_count) FROM core.hourly_swipes GROUP BY 1, 2, 3"


def test_importing_again_changes_nothing(load, warehouse, samples, students):
    files = [
        ("terms", "term,start date,end date\n2024-01,2024-01-08,2024-05-31\n"),
        ("offerings", "term,course\n2024-01,MATH1\n2024-01,CAFÉ2\n"),
        *((kind, samples / f"{kind}.csv") for kind in ("results", "swipes", "survey", "contacts")),
    ]
    for kind, file in files:
        load(kind, file)
    before = read_state(warehouse)
    assert set(query(warehouse, "SELECT term_code, student_id FROM core.results")) == {
        ("2024-01", student) for student in ("007", "NA", "0031")
    }
    for kind, file in files:
        load(kind, file)
    assert read_state(warehouse) == before


def test_overlapping_event_files_count_once(load, warehouse, samples, students):
    load("swipes", samples / "swipes.csv")
    load("swipes", (samples / "swipes.csv").read_text() + "007,Library,2025-10-15 09:00\n")
    assert set(query(warehouse, SWIPES)) == {
        ("007", "library", 8, 2),
        ("007", "library", 9, 1),
        ("NA", "dormitory", 23, 1),
    }


@pytest.mark.parametrize(
    ("logs", "opened"),
    [
        ([["09:00"], ["09:00", "19:00"]], 2),  # a fuller export
        ([["09:00", "19:00"], ["09:00"]], 2),
        ([["09:00", "11:00"], ["13:00"]], 3),  # one goes on where the other stopped
        ([["09:00", "11:00"], ["11:00", "13:00"], ["09:00", "11:00", "13:00", "20:00"]], 4),
    ],
)
@pytest.mark.parametrize("kind", ["loans", "folder"])
def test_logs_that_share_a_day_count_each_event_once(load, warehouse, students, tmp_path, logs, opened, kind):
    path = tmp_path / "loans.csv"
    for times in logs if kind == "folder" else [*logs, *logs]:
        path.write_text("student_id,occurred_at\n" + "".join(f"007,2025-10-20 {time}\n" for time in times))
        load(kind, tmp_path if kind == "folder" else path)
    # A folder's newest edition stands for the days that it covers, even if it is the shorter.
    expected = 1 if kind == "folder" and logs[-1] == ["09:00"] else opened
    assert query(warehouse, "SELECT sum(event_count) FROM core.daily_loans") == [(expected,)]


def test_a_log_read_again_in_another_zone_moves(load, warehouse, samples, students):
    load("swipes", samples / "swipes.csv")
    load("swipes", samples / "swipes.csv", time_zone=ZoneInfo("Etc/GMT-1"))
    assert set(query(warehouse, SWIPES)) == {("007", "library", 7, 2), ("NA", "dormitory", 22, 1)}


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("Date,Time", "2025-10-20,21:10:00", {}),
        ("Tag,Uhrzeit", "20.10.2025,21:10", {"column": {"occurred_at": "Tag"}}),
        ("Time,Date", "9:10 PM,2025-10-20 00:00:00", {}),
    ],
)
def test_a_time_in_a_column_of_its_own_joins_its_date(load, warehouse, students, header, row, options):
    load("swipes", f"{header},Student ID,Place\n{row},007,Library\n", **options)
    assert query(warehouse, "SELECT event_date, event_hour FROM core.hourly_swipes") == [
        (date(2025, 10, 20), 21)
    ]


def test_a_withdrawal_before_the_enrolment_is_quarantined(load, warehouse, students, offering):
    rows = "007,2025-09-01,\nNA,2025-09-01,2025-09-01\n0031,2025-09-01,2025-02-03\n"
    load("enrolments", "student_id,enrolled_date,withdrawn_date\n" + rows, **offering)
    assert set(query(warehouse, "SELECT student_id FROM core.enrolments")) == {("007",), ("NA",)}
    assert query(warehouse, "SELECT student_id, reason FROM quarantine.rows") == [
        ("0031", "withdrawn_date is before enrolled_date")
    ]


def test_a_list_of_students_is_matched_despite_lost_zeros_and_remarks(load, warehouse, students):
    load("students", "student_id,name\n7,Zoë\nSecond year\n31,Inés\n99,Bo\n")
    stored = set(query(warehouse, "SELECT student_id, full_name FROM core.students"))
    assert stored == {("007", "Zoë"), ("0031", "Inés"), ("99", "Bo"), ("NA", None)}
    with pytest.raises(StudpredError, match=r"099 is held as 99.*leading zeros"):
        load("students", "student_id\n099\n")
    load("students", "student_id\n099\n99\n")
    assert query(warehouse, "SELECT count(*) FROM core.students") == [(5,)]


def test_a_file_of_results_is_asked_for_its_attempt(load, warehouse, students, offering):
    load("results", "student_id,outcome\n007,failed\n", **offering)
    with pytest.raises(StudpredError, match="--attempt 2"):
        load("results", "student_id,outcome\n007,passed\n", **offering)
    load("results", "student_id,outcome\n007,passed\n", **offering, attempt=2)
    assert set(query(warehouse, "SELECT attempt, outcome FROM core.results")) == {
        (1, "failed"),
        (2, "passed"),
    }


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Student ID,Name,Signal,From,Until\n007,Zoë,Fees hold,2025-10-01,\n", {}),
        ("Student ID,Name,Value,Date\n007,fees_hold,Yes,1 Oct 2025\n", {}),
        ("Student ID,Name,Fees hold\n007,Zoë,Y\n", {"as_of": date(2025, 10, 1)}),
    ],
)
def test_signals_come_as_rows_or_as_columns(load, warehouse, students, text, options):
    load("signals", text, Settings(signals={"fees_hold": {}}), **options)
    assert query(warehouse, "SELECT student_id, name, value, valid_from FROM core.signals") == [
        ("007", "fees_hold", 1, date(2025, 10, 1))
    ]


def test_a_students_name_is_not_taken_for_a_signal(read):
    with pytest.raises(StudpredError, match="no column value"):
        read("signals", "Student ID,Name,Date\n007,Zoë,2025-10-01\n")


def test_a_staff_list_may_name_several_students_in_a_cell(load, warehouse, students, offering):
    header = "Tutor ID,Tutor name,Email address,Student,Student name,Program,Course\n"
    rows = "t1,Ravi,r@example.org,007; NA,Zoë and Max,,\nt2,Mei,,,,Maths,\nt3,Olu,,,,,C\n"
    load("staff", header + rows, term="T")
    assert set(
        query(warehouse, "SELECT staff_id, full_name, student_id, programme, term_code FROM core.staff")
    ) == {
        ("t1", "Ravi", "007", "", ""),
        ("t1", "Ravi", "NA", "", ""),
        ("t2", "Mei", "", "Maths", ""),
        ("t3", "Olu", "", "", "T"),
    }


def test_card_numbers_go_to_whoever_held_the_card(load, warehouse, students):
    swipes = "card,place,occurred_at\n55,library,2025-10-02 08:15\n55,library,2025-10-20 09:15\n"
    options = {"column": {"student_id": "card"}, "id_system": "cards"}
    with pytest.raises(StudpredError, match="No identities have the id_system cards"):
        load("swipes", swipes, **options)
    load("identities", "id_system,external_id,student_id,valid_from\ncards,55,007,\ncards,55,NA,2025-10-10\n")
    load("swipes", swipes, **options)
    assert set(query(warehouse, SWIPES)) == {("007", "library", 8, 1), ("NA", "library", 9, 1)}


def test_a_file_removes_only_what_its_named_source_brought(load, warehouse):
    load("students", "student_id\n1\n")
    load("students", "student_id\n2\n3\n", source="intake")
    load("students", "student_id\n4\n")
    load("students", "student_id\n3\n", source="intake")
    assert query(warehouse, "SELECT student_id FROM core.students ORDER BY 1") == [("1",), ("3",), ("4",)]


def test_a_file_of_mostly_bad_rows_changes_nothing(load, warehouse, students):
    before = read_state(warehouse)
    with pytest.raises(StudpredError, match=r"2 of 3 rows.*matches no one"):
        load("loans", "student_id,occurred_at\n8,2025-10-02\n32,2025-10-02\nNA,2025-10-02\n")
    assert read_state(warehouse) == before


def test_the_marks_dataset_keeps_four_states_apart(read):
    text = "student_id,assessment_id,score\n1,A,EX\n2,A,0\n3,A,\n4,A,N/A\n"
    marks = read("marks", text, term="T", course="C").frames["marks"]
    assert marks["status"].tolist() == ["excused", "marked", "unmarked", "not_assigned"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_an_export_imports_back_as_contacts(load, warehouse, students, tmp_path, suffix):
    path = tmp_path / f"watchlist{suffix}"
    note = "=1+1, said Zoë\nand left"
    rows = {
        "student_id": ["007", "NA"],
        "contact_date": [date(2025, 10, 2), None],
        "contact_note": [note, None],
    }
    write_table(pd.DataFrame(rows).assign(last_contact_date=date(2025, 9, 1)), path)
    if suffix == ".xlsx":
        openpyxl.load_workbook(path).save(path)
    assert load("contacts", path) == "Recorded 1 new or changed contact."
    contacts = query(warehouse, "SELECT student_id, contact_date, contact_note FROM reporting.contacts")
    assert contacts == [("007", date(2025, 10, 2), note)]


def test_a_note_without_a_date_is_not_lost_quietly(read):
    with pytest.raises(StudpredError, match="Row 2 has a contact_note but no contact_date"):
        read("contacts", "student_id,contact_date,contact_note\n007,,Phoned\n")


def test_oulad_gets_dates_and_lags(load, warehouse, samples):
    load("oulad", samples / "oulad")
    assert set(query(warehouse, "SELECT assessment_id, student_id, score, known_from FROM core.marks")) == {
        ("1", "501", 88, date(2013, 11, 3)),  # a tutor's mark: day 19, and 14 more
        ("1", "502", None, date(2013, 11, 6)),
        ("2", "501", 100, date(2013, 11, 11)),  # by computer
        ("4", "502", 45, date(2014, 1, 31)),  # banked
    }
    assert set(query(warehouse, "SELECT outcome, grade, known_from FROM core.results")) == {
        ("passed", "Distinction", date(2014, 6, 18)),
        ("withdrawn", "Withdrawn", date(2014, 6, 18)),
        ("failed", "Fail", date(2014, 9, 19)),
    }
    activity = "SELECT event_date, sum(event_count) FROM core.daily_activity GROUP BY 1 ORDER BY 1"
    assert query(warehouse, activity) == [(date(2013, 9, 28), 4), (date(2013, 10, 5), 1200)]
    before = read_state(warehouse)
    load("oulad", samples / "oulad")
    assert read_state(warehouse) == before


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("studentRegistration", "XYZ,2013J,502,-30,25\n", "", "only one of them has 1 enrolment"),
        ("studentVle", "sum_click", "clicks", "has no column sum_click"),
        ("courses", "260", "long", "Row 2.*not a number"),
    ],
)
def test_a_broken_oulad_names_the_cause(read, samples, tmp_path, name, old, new, cause):
    path = shutil.copytree(samples / "oulad", tmp_path / "oulad") / f"{name}.csv"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(StudpredError, match=cause):
        read("oulad", path.parent)


def test_the_command_runs_dry_without_a_warehouse(run_studpred, samples):
    result = run_studpred(
        "import", "gradebook", samples / "canvas.csv", "--dry-run", STUDPRED_DATABASE_URL="?"
    )
    assert result.returncode == 0, result.stderr
    assert "3 students" in result.stdout and "Final Essay: out of 50" in result.stdout


@pytest.mark.slow
def test_the_real_oulad_has_the_protocols_students(load, warehouse, real_data):
    load("oulad", real_data / "oulad")
    registered = """
        SELECT count(*) FROM core.enrolments WHERE term_code = '2014J'
        AND (enrolled_date <= '2014-12-04') IS NOT FALSE AND (withdrawn_date <= '2014-12-04') IS NOT TRUE"""
    assert query(warehouse, registered) == [(5_943,)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "statement", "expected"),
    [
        ("wellbeing-survey", "SELECT count(DISTINCT response_id) FROM core.survey_answers", 7_722),
        ("western-gradebook", "SELECT count(*) FROM core.marks", 486 * 6),
        ("campus-cards", "SELECT sum(event_count) FROM core.hourly_swipes", 61_028),
    ],
)
def test_public_data_loads_through_the_command(warehouse, real_data, tmp_path, name, statement, expected):
    load_public_data.load(name, real_data, tmp_path, warehouse.url)
    assert query(warehouse, statement) == [(expected,)]
    assert query(warehouse, "SELECT * FROM quarantine.rows") == []
