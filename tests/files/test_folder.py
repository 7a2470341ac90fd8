"""A folder of datasets, and its later editions."""

import gzip
from datetime import date

import pandas as pd
import pytest

from studpred.errors import StudpredError
from tests.files.state import read_state
from tests.support import query

ENROLLED = "SELECT term_code, student_id FROM core.enrolments WHERE known_until = 'infinity' ORDER BY 1, 2"
OPENED = "SELECT student_id, event_date::text, sum(event_count) FROM core.daily_activity GROUP BY 1, 2"


def write_folder(folder, term="A", students="123", score=40, events=("1,2025-10-01 09:00",)):
    folder.mkdir(exist_ok=True)
    files = {
        "terms": ["term_code,start_date,end_date", f"{term},2025-09-01,2025-12-19"],
        "offerings": ["term,course", f"{term},C"],
        "students": ["student_id", *students],
        "enrolments": ["term,course,student", *(f"{term},C,{student}" for student in students)],
        "assessments": ["term,course,assessment_id,due_date", f"{term},C,essay,2025-09-10"],
        "marks": ["term,course,assessment_id,student,score", f"{term},C,essay,{students[0]},{score}"],
        "activity": ["term,course,activity_id,student,occurred_at", *(f"{term},C,notes,{e}" for e in events)],
    }
    for name, lines in files.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder


def test_the_command_takes_every_form_of_file(run_studpred, warehouse, tmp_path):
    folder = write_folder(tmp_path / "export")
    (folder / "Terms.csv.gz").write_bytes(gzip.compress((folder / "terms.csv").read_bytes()))
    pd.read_csv(folder / "enrolments.csv").to_excel(folder / "enrollments.xlsx", index=False)
    (folder / "terms.csv").unlink()
    (folder / "enrolments.csv").unlink()
    (folder / "loans.csv").write_text("student_id,occurred_at\n")
    (folder / "README.md").write_text("Exported on Monday")
    result = run_studpred("import", "folder", folder)
    assert result.returncode == 0, result.stderr
    assert "Left out README.md" in result.stdout + result.stderr
    assert query(warehouse, ENROLLED) == [("A", "1"), ("A", "2"), ("A", "3")]


def test_a_later_edition_corrects_adds_and_removes(load, warehouse, tmp_path):
    first = write_folder(tmp_path / "week5", events=["1,2025-10-01 09:00", "3,2025-10-01 09:00"])
    load("folder", first, as_of=date(2025, 10, 2))
    before = read_state(warehouse)
    load("folder", first, as_of=date(2025, 10, 2))
    assert read_state(warehouse) == before

    events = ["1,2025-10-01 09:00", "1,2025-10-01 21:00", "2,2025-10-08 10:00"]
    load("folder", write_folder(tmp_path / "week6", "A", "124", 55, events), as_of=date(2025, 10, 9))
    assert query(warehouse, ENROLLED) == [("A", "1"), ("A", "2"), ("A", "4")]
    assert query(warehouse, "SELECT score FROM core.marks_as_of('2025-10-08')") == [(40,)]
    assert query(warehouse, "SELECT score FROM core.marks_as_of('2025-10-09')") == [(55,)]
    assert set(query(warehouse, OPENED)) == {("1", "2025-10-01", 2), ("2", "2025-10-08", 1)}


def test_a_folder_of_other_rows_removes_nothing(load, warehouse, tmp_path):
    load("folder", write_folder(tmp_path / "export"))
    load("folder", write_folder(tmp_path / "export", "B", "1"))
    load("folder", write_folder(tmp_path / "export", "A", "5", events=["5,2025-10-01 10:00"]))
    assert query(warehouse, ENROLLED) == [("A", "1"), ("A", "2"), ("A", "3"), ("A", "5"), ("B", "1")]
    assert query(warehouse, "SELECT count(*) FROM core.students") == [(4,)]
    assert query(warehouse, "SELECT count(*) FROM core.marks WHERE known_until = 'infinity'") == [(3,)]
    assert query(warehouse, "SELECT sum(event_count) FROM core.daily_activity") == [(3,)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("loans.csv", "student_id,occurred_at\n9,2025-10-01", "matches no one"),
        ("result.csv", "", "Is result.csv results"),
        ("marks.tsv", "", "Both marks.csv and marks.tsv"),
    ],
)
def test_one_bad_file_stops_them_all(load, warehouse, tmp_path, name, text, cause):
    before = read_state(warehouse)
    (write_folder(tmp_path / "export") / name).write_text(text)
    with pytest.raises(StudpredError, match=cause):
        load("folder", tmp_path / "export")
    assert read_state(warehouse) == before


@pytest.mark.parametrize("order", ["main small main", "small main main small main"])
def test_each_section_of_a_course_may_have_a_folder(load, warehouse, tmp_path, order):
    def write_section(name, students, work):
        folder = write_folder(
            tmp_path / name, students=students, events=[f"{s},2025-10-01" for s in students]
        )
        files = {
            "assessments": ["term,course,assessment_id", *(f"A,C,{piece}" for piece in work)],
            "marks": ["term,course,assessment_id,student,score", *(f"A,C,essay,{s},50" for s in students)],
            "signals": ["student,name,value,valid_from", *(f"{s},fees,1,2025-09-01" for s in students)],
        }
        for dataset, lines in files.items():
            (folder / f"{dataset}.csv").write_text("\n".join(lines))

    def list_students(table):
        return "".join(row[0] for row in query(warehouse, f"SELECT student_id FROM core.{table} ORDER BY 1"))

    tables = [
        "daily_activity",
        *(f"{name}_as_of('2099-01-01')" for name in ("enrolments", "marks", "signals")),
    ]
    write_section("main", "12345678", ["essay", "exam"])
    write_section("small", "9", ["essay", "exam", "viva"])
    for name in order.split():
        load("folder", tmp_path / name)
    assert set(map(list_students, tables)) == {"123456789"}
    assert query(warehouse, "SELECT count(*) FROM core.assessments_as_of('2099-01-01')") == [(3,)]

    write_section("main", "1234567", ["essay", "exam"])
    load("folder", tmp_path / "main")
    assert set(map(list_students, tables)) == {"12345679"}


def test_an_option_names_its_file(load, warehouse, tmp_path):
    folder = write_folder(tmp_path / "export")
    (folder / "students.csv").write_text("student_id,entry_scor\n1,7\n2,\n3,\n")
    with pytest.raises(StudpredError, match=r'--column "students.entry_score=entry_scor"'):
        load("folder", folder)
    load("folder", folder, column={"students.entry_score": "entry_scor"})
    assert query(warehouse, "SELECT max(entry_score) FROM core.students") == [(7,)]
