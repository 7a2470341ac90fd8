from datetime import date

import pytest

from studpred.errors import StudpredError
from studpred.pipeline.import_files import read_file
from studpred.settings import Settings
from studpred.sources.files.options import Options
from tests.files.state import read_state
from tests.support import insert, query

OFFERING = {"term": "2024-01", "course": "C"}
SNAPSHOT = {**OFFERING, "as_of": date(2025, 10, 20)}
DATES = {"start": date(2025, 9, 1), "end": date(2025, 12, 19)}
GRADING = {
    "pass_mark": 50,
    "grades": [
        {"code": "A", "outcome": "passed", "score": 90},
        {"code": "F", "outcome": "failed", "score": 20},
    ],
}


def list_assessments(reading, *columns):
    return reading.frames["assessments"][["title", *columns]].fillna(0).to_numpy().tolist()


@pytest.mark.parametrize("name", ["canvas.csv", "lecturer.csv"])
def test_four_states_stay_apart_and_totals_stay_out(load, warehouse, samples, name):
    load("gradebook", samples / name, **SNAPSHOT, **DATES)
    rows = query(
        warehouse,
        "SELECT term_code, position, max_score, student_id, status, score "
        "FROM core.marks JOIN core.assessments USING (term_code, course_code, assessment_id)",
    )
    assert set(rows) == {
        ("2024-01", 1, 10, "007", "excused", None),
        ("2024-01", 1, 10, "NA", "marked", 0),
        ("2024-01", 1, 10, "0031", "marked", 8.25),
        ("2024-01", 2, 50, "007", "marked", 37.5),
        ("2024-01", 2, 50, "NA", "unmarked", None),
        ("2024-01", 2, 50, "0031", "not_assigned", None),
    }
    assert query(warehouse, "SELECT title FROM core.assessments WHERE position > 1") == [("Final Essay",)]


def test_moodle_gives_its_own_date_maximums_and_suspensions(read, samples):
    reading = read("gradebook", samples / "moodle.csv", **OFFERING)
    assert reading.snapshot_date == date(2025, 10, 15)
    assert list_assessments(reading, "max_score") == [["Week 1", 20], ["Lab skills", 100]]
    assert reading.frames["enrolments"].dropna()["student_id"].tolist() == ["NA"]


def test_the_real_moodle_exports_agree(read, real_data):
    plain, full = (
        read("gradebook", real_data / "moodle-site" / f"gradebook-STAT101-2025A{part}.csv", **OFFERING)
        for part in ("", "-all-options")
    )
    assert len(plain.frames["marks"].merge(full.frames["marks"])) == len(plain.frames["marks"]) == 17 * 4
    assert full.frames["assessments"]["max_score"].tolist() == [10, 100, 50, 100, 100]


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("Essay /40 (25%)", "30", ["Essay", 40, 25]),
        ("Essay (out of 40)", "30", ["Essay", 40, 0]),
        ("Essay [40]", "30", ["Essay", 40, 0]),
        ("Essay [60]", "90", ["Essay", 0, 60]),
        ("Essay（40 marks）", "30", ["Essay", 40, 0]),
        ("Essay", "17/20", ["Essay", 20, 0]),
        ("Essay", "85%", ["Essay", 100, 0]),
    ],
)
def test_a_lecturers_sheet_states_maximums_and_weights(read, heading, cell, expected):
    others = "Age,Final Grade (%),Quiz average,Comments"
    reading = read("gradebook", f"Matric no,{heading},{others}\n1,{cell},19,75,7,Good\n", **SNAPSHOT)
    assert list_assessments(reading, "max_score", "weight") == [expected]


def test_a_bracketed_number_means_the_same_in_every_snapshot(read):
    early = read("gradebook", "SID,Quiz [10]\n1,80\n", **SNAPSHOT)
    late = read("gradebook", "SID,Quiz [10],Exam [90],Lab (1),Lab (2)\n1,80,70,60,50\n", **SNAPSHOT)
    assert late.frames["assessments"]["title"].tolist() == ["Quiz", "Exam", "Lab (1)", "Lab (2)"]
    assert late.frames["assessments"].head(1).equals(early.frames["assessments"])


def test_max_is_a_maximum_only_above_the_marks_and_without_a_surname(read):
    header = "First name,Surname,Student ID,Quiz\n"
    for rows, maximum in (("Max,,,10\nA,B,1,7", 10), ("A,B,1,7\nMax,,,7", 0), ("Max,Ito,,3\nA,B,1,7", 0)):
        assert list_assessments(read("gradebook", header + rows, **SNAPSHOT), "max_score") == [
            ["Quiz", maximum]
        ]


def test_dates_in_a_row_settle_each_others_order(read):
    reading = read("gradebook", "SID,A,B\nDue,01/10/2025,20/10/2025\n1,5,6\n", **SNAPSHOT)
    assert reading.frames["assessments"]["due_date"].dt.date.tolist() == [
        date(2025, 10, 1),
        date(2025, 10, 20),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("SID,Quiz\n1,5\n2,6\n3,late\n", "Row 4, column 'Quiz': 'late' is not a mark"),
        ("SID,Quiz\n1,5\n1,6\n", "rows 2 and 3 have the same student id"),
        ("SID,Quiz /40\n1,30\n2,85%\n", "percentage among points"),
        ("SID,Quiz /100\n1,0.85\n2,0.4\n", "fractions"),
        ("SID,Quiz /100\n1,0.85\n2,40%\n", "fraction among percentages"),
        ("SID,Quiz /10,Lab /10\n1,#REF!,5\n", "'#REF!' is not a mark"),
        ("SID,Quiz /10,Lab /20,So far /30\n1,,15,23\n2,4,10,14\n3,9,19,28\n", "may be computed"),
        ("SID,Total\n1,5\n", "no column of marks"),
        ("semester,exam1\nA,5\nA,6\n", "no column holds student ids.*--column student_id="),
    ],
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(StudpredError, match=cause):
        read("gradebook", content, **SNAPSHOT)


@pytest.mark.parametrize("name", ["canvas.csv", "moodle.csv", "lecturer.csv"])
def test_a_dry_run_needs_no_option_and_shows_no_student(samples, name):
    reading = read_file("gradebook", samples / name, Options(), Settings())
    notes = "\n".join(reading.notes)
    assert "3 students" in notes and "2 assessments" in notes
    assert "0031" not in notes and "Brandt" not in notes
    assert "--term" in " ".join(reading.needs)


def test_snapshots_become_history(load, warehouse):
    first, second = "SID,Quiz /10,Essay /50\n1,4,\n2,7,\n", "SID,Essay,Quiz\n1,30,6\n2,,7\n"
    load("gradebook", first, **SNAPSHOT, **DATES)
    load("gradebook", second, **OFFERING, as_of=date(2025, 11, 3))

    def read_scores(day):
        marks = "SELECT student_id, assessment_id, score FROM core.marks WHERE status = 'marked'"
        return set(query(warehouse, f"{marks} AND known_from <= %s AND %s < known_until", day, day))

    assert read_scores("2025-10-19") == set()
    assert read_scores("2025-11-02") == {("1", "quiz", 4), ("2", "quiz", 7)}
    assert read_scores("2025-11-03") == {("1", "quiz", 6), ("2", "quiz", 7), ("1", "essay", 30)}

    before = read_state(warehouse)
    load("gradebook", second, **OFFERING, as_of=date(2025, 11, 3))
    load("gradebook", first, **SNAPSHOT, **DATES)
    with pytest.raises(StudpredError, match="oldest to the newest"):
        load("gradebook", "SID,Quiz\n1,5\n", **OFFERING, as_of=date(2025, 10, 27))
    assert read_state(warehouse) == before


def test_letters_and_results_follow_the_grading_scheme(load, warehouse):
    text = "SID,Viva /10,Final Score\n1,A,71\n2,F,F\n3,,\n"
    load("gradebook", text, Settings(grading=GRADING), **SNAPSHOT, **DATES, column={"result": "Final Score"})
    assert query(warehouse, "SELECT score FROM core.marks ORDER BY student_id") == [(9,), (2,), (None,)]
    assert set(query(warehouse, "SELECT student_id, outcome FROM core.results")) == {
        ("1", "passed"),
        ("2", "failed"),
    }


def test_the_registrys_roster_and_assessments_stand(load, warehouse, students):
    offering = {"term_code": "2024-01", "course_code": "C", "source": "records"}
    dates = {"start_date": DATES["start"], "end_date": DATES["end"]}
    insert(warehouse, "core.terms", [{"term_code": "2024-01", **dates}])
    insert(warehouse, "core.offerings", [offering | dates])
    insert(warehouse, "core.enrolments", offering | {"student_id": ["007", "NA"]})
    insert(
        warehouse, "core.assessments", [offering | {"assessment_id": "81", "title": "Quiz", "max_score": 20}]
    )
    load("gradebook", "SID,quiz\n007,4\nNA,5\n7,6\n", **SNAPSHOT)
    assert set(query(warehouse, "SELECT student_id, assessment_id FROM core.marks")) == {
        ("007", "81"),
        ("NA", "81"),
    }
    assert query(warehouse, "SELECT student_id FROM quarantine.rows") == [("7",)]
    assert query(warehouse, "SELECT DISTINCT max_score FROM core.assessments") == [(20,)]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("SID,Quiz /10\n1,5\n", SNAPSHOT, "--start and --end"),
        ("SID,Quiz\n1,5\n", SNAPSHOT | DATES, "--out-of"),
        ("SID,Quiz /10\n1,5\n", OFFERING | DATES, "--as-of"),
        # By the time that these marks fail, the offering and its students have been merged.
        ("SID,Quiz /10\n1,55\n2,60\n", SNAPSHOT | DATES, "2 of 2 rows of marks are bad"),
    ],
)
def test_a_refused_gradebook_changes_nothing(load, warehouse, content, options, cause):
    before = read_state(warehouse)
    with pytest.raises(StudpredError, match=cause):
        load("gradebook", content, **options)
    assert read_state(warehouse) == before


@pytest.mark.parametrize(
    "wrong",
    [
        {"as_of": date(2024, 10, 20)},
        {"as_of": date(2025, 12, 20)},
        {"start": date(2024, 9, 1), "end": date(2024, 12, 19)},
        {"as_of": date(2024, 10, 20), "start": date(2024, 9, 1), "end": date(2024, 12, 19)},
    ],
)
def test_a_wrong_year_is_corrected_by_importing_again(load, warehouse, wrong):
    for dates in (wrong, {}):
        load("gradebook", "SID,Quiz /10\n1,4\n", **SNAPSHOT | DATES | dates)
    stored = (
        "SELECT known_from, terms.start_date, offerings.end_date FROM core.marks, core.terms, core.offerings"
    )
    assert query(warehouse, stored) == [(SNAPSHOT["as_of"], *DATES.values())]


def test_an_unchanged_file_a_week_later_moves_no_mark(load, warehouse):
    for day in (20, 27, 20):
        load("gradebook", "SID,Quiz /10\n1,4\n", **OFFERING, **DATES, as_of=date(2025, 10, day))
    assert query(warehouse, "SELECT known_from FROM core.marks") == [(date(2025, 10, 20),)]


def test_the_command_undoes_a_snapshot_and_its_removals(run_studpred, load, warehouse, write):
    load("gradebook", "SID,Quiz /10,Lab /20\n1,4,15\n", **SNAPSHOT, **DATES)
    before = read_state(warehouse)
    options = ["--term", "2024-01", "--course", "C", "--as-of", "2025-11-03", "--ignore", "Lab /20"]
    later = write("SID,Quiz /10,Lab /20,Poetry\n1,6,15,3\n")
    result = run_studpred(
        "import", "gradebook", later, *options, "--assessment", "Ode=Poetry", "--out-of", "5"
    )
    assert result.returncode == 0, result.stderr
    assert query(warehouse, "SELECT title FROM core.assessments ORDER BY 1") == [("Ode",), ("Quiz",)]
    assert run_studpred("import", "list").stdout.count("gradebook-2024-01-C") == 2
    assert "Undid the import" in run_studpred("import", "undo").stdout
    assert read_state(warehouse) == before
