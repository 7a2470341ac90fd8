"""Which columns of a gradebook are stored, in its first snapshot and in later ones."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files import totals
from tests.files.state import read_state
from tests.support import query

WEEK_7, WEEK_9 = date(2025, 10, 20), date(2025, 11, 3)
BLACKBOARD = """\
Last Name,First Name,Username,Student ID,Availability,Sum [Total Pts: up to 35 Score] |11,\
Poster [Total Pts: 25 Score] |12,Drill [Total Pts: 10 Score] |13
Brandt,Zoë,zb,s1,Yes,27.00,19.00,8.00
Ito,Max,mi,s2,Yes,,Needs Grading(4.00),In Progress
"""
BRIGHTSPACE = """\
OrgDefinedId,Username,Poster Points Grade <Numeric MaxPoints:25 Weight:50 Category:Set work CategoryWeight:40>,\
Drill Points Grade <Numeric MaxPoints:10 Weight:60>,Set work Subtotal Numerator,Set work Subtotal Denominator,\
End-of-Line Indicator
#s1,#zb,19,8,19,25,#
#s2,#mi,,,,,#
"""
GERMAN_MOODLE = """\
Vorname,Nachname,ID-Nummer,Aufgabe: Poster (Punkte),Aufgabe: Poster (Prozent),Test: Drill (Punkte),\
Test: Drill (Prozent),Kurs gesamt (Punkte),Kurs gesamt (Prozent),Zuletzt aus diesem Kurs geladen
Zoë,Brandt,s1,19.00,76.00 %,8.00,80.00 %,27.00,77.14 %,1760961600
Max,Ito,s2,-,-,-,-,-,-,1760961600
"""
ENGLISH_MOODLE = """\
ID number,Assignment: Poster (Real),Quiz: Drill (Real),Part 2: Skills total (Real),Course total (Real)
s1,19.00,8.00,27.00,27.00
s2,-,-,-,-
"""


@pytest.fixture
def snapshot(load, offering):
    return lambda file, as_of=WEEK_7, **options: load("gradebook", file, **offering, as_of=as_of, **options)


def list_marks(warehouse):
    return query(
        warehouse,
        "SELECT title, max_score, student_id, score FROM core.marks_as_of('2026-01-01') "
        "FULL JOIN core.assessments_as_of('2026-01-01') USING (assessment_id) ORDER BY position, student_id",
    )


def list_titles(warehouse):
    return list(dict.fromkeys(row.title for row in list_marks(warehouse)))


def draw_class(size, seed=1):
    random = np.random.default_rng(seed)
    ability = random.uniform(0.3, 0.9, size)
    tops = {"Quiz /10": 10, "Lab /20": 20, "Essay /50": 50, "Exam /100": 100}
    marks = {name: (top * random.normal(ability, 0.12).clip(0, 1)).round() for name, top in tops.items()}
    return pd.DataFrame(marks, pd.Index([f"s{number}" for number in range(size)], name="SID"))


@pytest.mark.parametrize(
    ("content", "suffix", "options"),
    [
        (BLACKBOARD, ".csv", {}),
        (BLACKBOARD.replace(",", "\t").encode("utf-16"), ".xls", {}),
        (BRIGHTSPACE, ".csv", {}),
        (GERMAN_MOODLE, ".csv", {"as_of": None}),
        (ENGLISH_MOODLE, ".csv", {"out_of": {"Poster": 25, "": 10}}),
    ],
    ids=["Blackboard", "Blackboard xls", "Brightspace", "German Moodle", "Moodle category"],
)
def test_every_platform_gives_the_same_marks(snapshot, write, warehouse, content, suffix, options):
    snapshot(write(content, suffix), **options)
    assert list_marks(warehouse) == [
        ("Poster", 25, "s1", 19),
        ("Poster", 25, "s2", None),
        ("Drill", 10, "s1", 8),
        ("Drill", 10, "s2", None),
    ]
    assert query(warehouse, "SELECT DISTINCT known_from FROM core.marks") == [(WEEK_7,)]
    if content == BRIGHTSPACE:
        assert query(warehouse, "SELECT weight FROM core.assessments ORDER BY position") == [(20,), (60,)]


@pytest.mark.parametrize(
    ("size", "heading", "compute"),
    [
        (5, "Hingga kini /30", lambda marks: marks["Quiz /10"] + marks["Lab /20"]),
        (12, "Keskiarvo /100", lambda marks: marks.mean(axis=1).round(1)),
        (12, "Standing (%)", lambda marks: (marks.sum(axis=1) / 1.8).round()),
        (25, "Výsledek /100", lambda marks: (2 * marks["Quiz /10"] + 0.8 * marks["Exam /100"]).round(1)),
        (12, "Essay scaled /15", lambda marks: 0.3 * marks["Essay /50"]),
        (12, "Essay %", lambda marks: 2 * marks["Essay /50"]),
        (25, "Best three /170", lambda marks: marks.sum(axis=1) - marks.min(axis=1)),
        (5, "Stamp", lambda marks: 1760961600),
        (5, "Exam maximum", lambda marks: 100),
    ],
)
def test_a_computed_column_is_left_out_whatever_its_name(snapshot, warehouse, size, heading, compute):
    marks = draw_class(size)
    snapshot(marks.assign(**{heading: compute}).to_csv(), out_of={"": 100})
    assert list_titles(warehouse) == ["Quiz", "Lab", "Essay", "Exam"]


@pytest.mark.parametrize("size", [2, 3, 5, 10, 40])
def test_real_marks_are_not_taken_for_totals(size):
    for seed in range(20):
        scores = draw_class(size, seed).set_axis(range(4), axis=1)
        bits = totals.rate_columns(scores, pd.Series([10.0, 20, 50, 100]), dict.fromkeys(scores, 0))
        assert max(bits.values()) < totals.SURE_BITS


def test_a_bare_out_of_adopts_no_unknown_column(snapshot, warehouse):
    text = "SID,Essay,Week 1,Week 2,Distance,Poetry,Essay words,Attendance\ns1,61,7,4,12,55,950,90%\n"
    with pytest.raises(
        StudpredError, match=r"are marks: Distance; Poetry; Essay words; Attendance. For each"
    ):
        snapshot(text, out_of={"": 100})
    snapshot(
        text, out_of={"": 100}, assessment={"Poetry": ""}, ignore=["Distance", "Essay words", "Attendance"]
    )
    assert list_titles(warehouse) == ["Essay", "Week 1", "Week 2", "Poetry"]


def test_the_same_marks_for_two_pieces_of_work_raise_a_question(snapshot, warehouse):
    text = draw_class(20).assign(**{"Presentation /50": lambda marks: marks["Essay /50"]}).to_csv()
    with pytest.raises(StudpredError, match="may be computed from other columns: Presentation /50"):
        snapshot(text)
    snapshot(text, assessment={"Presentation": ""})
    assert len(list_titles(warehouse)) == 5


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "Identifier,ID number,Status,Grade,Maximum Grade,Last modified (grade)\n"
            "P 4,s1,Graded,35,80,-\nP 5,s2,None,,80,-",
            {},
        ),
        ("Student ID,Name,Mark\ns1,Zoë,35\ns2,Max,", {"out_of": {"Mark": 80}}),
    ],
    ids=["Moodle's grading worksheet", "one column"],
)
def test_a_lone_mark_is_the_work_that_names_the_file(snapshot, warehouse, tmp_path, text, options):
    for title, score in (("Poster", "35"), ("Viva", "70")):
        (tmp_path / f"{title}.csv").write_text(text.replace("35", score))
        snapshot(tmp_path / f"{title}.csv", **options)
    marks = {(title, 80, "s2", None) for title in ("Poster", "Viva")}
    assert set(list_marks(warehouse)) == marks | {("Poster", 80, "s1", 35), ("Viva", 80, "s1", 70)}


def test_two_activities_may_share_a_name(snapshot, warehouse):
    for day, score in ((WEEK_7, 3), (WEEK_9, 4)):
        snapshot(f"ID number,Quiz: Drill (Real),Quiz: Drill (Real)\ns1,9,{score}", day, out_of={"": 10})
    assert list_marks(warehouse) == [("Drill", 10, "s1", 9), ("Drill (no. 2)", 10, "s1", 4)]


@pytest.mark.parametrize(
    "last_rows", ["Seen by the office", "Geprüft", "```", "Seen by AB, 20 October", "Mittelwert,,25"]
)
def test_a_row_of_words_is_not_a_student(snapshot, warehouse, last_rows):
    snapshot(
        f"Student ID,Name,Essay /40\ns1,Zoë,30\nEvening group\ns2,Max,20\njito,Jo,\ns3,Bo,25\n{last_rows}".replace(
            "AB,", "AB,,"
        )
    )
    assert query(warehouse, "SELECT student_id FROM core.enrolments ORDER BY 1") == [
        ("jito",),
        ("s1",),
        ("s2",),
        ("s3",),
    ]


def test_ignoring_a_column_later_removes_it(snapshot, warehouse):
    snapshot("SID,Quiz /10,So far /30\ns1,8,8\n", assessment={"So far": ""})
    assert list_titles(warehouse) == ["Quiz", "So far"]
    later = "SID,Quiz /10,Lab /20,So far /30\ns1,8,15,23\ns2,4,3,7\ns3,9,20,29\n"
    with pytest.raises(StudpredError, match="may be computed"):
        snapshot(later, WEEK_9)
    snapshot(later, WEEK_9, ignore=["So far /30"])
    stored = (
        "SELECT assessment_id FROM core.marks UNION SELECT assessment_id FROM core.assessments ORDER BY 1"
    )
    assert query(warehouse, stored) == [("lab",), ("quiz",)]


def test_a_renamed_assessment_is_held_once(snapshot, warehouse):
    snapshot("SID,Report /40\ns1,30\ns2,\n")
    snapshot("SID,Report 1\ns1,30\ns2,28\n", WEEK_9, out_of={"": 100})
    assert list_marks(warehouse) == [("Report 1", 40, "s1", 30), ("Report 1", 40, "s2", 28)]
    # The old title is free for other work.
    snapshot("SID,Report 1,Report /10\ns1,30,5\n", date(2025, 11, 10))
    assert len(list_marks(warehouse)) == 3 and ("Report 1", 40, "s1", 30) in list_marks(warehouse)


@pytest.mark.parametrize(("title", "titles"), [("Report", ["Report"]), ("", ["Report", "Poster"])])
def test_a_doubtful_rename_is_settled_by_the_user(snapshot, warehouse, title, titles):
    snapshot("SID,Report /40\ns1,30\n")
    with pytest.raises(StudpredError, match="Is 'Poster /40' the assessment that is held as 'Report'"):
        snapshot("SID,Poster /40\ns1,30\n", WEEK_9)
    snapshot("SID,Poster /40\ns1,30\n", WEEK_9, assessment={"Poster /40": title})
    assert set(list_titles(warehouse)) == set(titles)


def test_each_quiz_may_have_a_file_of_its_own(snapshot, warehouse):
    for number in (1, 2):
        snapshot(f"SID,Quiz {number} /10\ns1,10\ns2,10\n")
    assert set(list_titles(warehouse)) == {"Quiz 1", "Quiz 2"}


def test_ids_that_lost_their_zeros_are_the_same_students(snapshot, warehouse):
    snapshot("SID,Essay /40\n00417,30\n00982,\n55500,22\n")
    snapshot("SID,Essay /40\n417,30\n982,28\n55500,22\n", WEEK_9)
    assert [row[2:] for row in list_marks(warehouse)] == [("00417", 30), ("00982", 28), ("55500", 22)]


def test_a_resit_leaves_the_first_attempt_alone(snapshot, warehouse):
    options = {"settings": Settings(grading={"pass_mark": 50}), "column": {"result": "Total"}}
    snapshot("SID,Exam /100,Total\ns1,81,81\ns2,35,35\n", **options)
    resit, before = "SID,Exam /100,Total\ns2,58,58\n", read_state(warehouse)
    with pytest.raises(StudpredError, match=r"turn 1 result.*--attempt 2"):
        snapshot(resit, WEEK_9, **options)
    assert read_state(warehouse) == before
    results = (
        "SELECT attempt, outcome FROM core.results_as_of('2026-01-01') WHERE student_id = 's2' ORDER BY 1"
    )
    snapshot(resit, WEEK_9, **options, attempt=2)
    assert query(warehouse, results) == [(1, "failed"), (2, "passed")]
    assert [row.score for row in list_marks(warehouse)] == [81, 35]
    snapshot(resit, WEEK_9, **options, attempt=1)
    assert query(warehouse, results) == [(1, "passed"), (2, "passed")]
