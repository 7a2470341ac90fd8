from datetime import date

import pytest

from studpred.errors import StudpredError
from studpred.pipeline.import_files import read_file
from studpred.settings import Settings
from studpred.sources.files.options import Options
from tests.files.state import read_state
from tests.support import query

EXPORTS = {
    "qualtrics.csv": "Qualtrics",
    "google.csv": "Google Forms",
    "microsoft.csv": "Microsoft Forms",
    "survey.csv": "plain",
}
ANSWERS = {
    ("007", "2025-11-03", "clear", 4),
    ("007", "2025-11-03", "feedback", 2),
    ("007", "2025-11-03", "learned", 5),
    # In Denver it was still the 13th.
    ("0031", "2025-11-14", "clear", 1),
    ("0031", "2025-11-14", "learned", 3),
}
BY_POSITION = Settings(survey={"levels": 5, "experience_items": ["Q1"], "outcomes": {"learning": ["Q2"]}})


def write_qualtrics(questions, *responses):
    rows = (f"2025-11-0{day} 10:00:00,{rest}" for day, rest in enumerate(responses, 1))
    header = [
        "RecordedDate,ResponseId,ExternalReference,Q1,Q2",
        f"Recorded Date,Response ID,Reference,{questions}",
    ]
    return "\n".join([*header, *rows])


@pytest.mark.parametrize(("name", "tool"), EXPORTS.items())
def test_every_tool_gives_the_same_answers(read, samples, name, tool):
    reading = read("survey", samples / name)
    answers = reading.frames["survey_answers"].astype({"submitted_date": str})
    columns = ["student_id", "submitted_date", "item_code", "rating"]
    assert set(answers[columns].itertuples(index=False)) == ANSWERS
    assert tool in reading.notes[0]


@pytest.mark.parametrize("name", EXPORTS)
def test_a_dry_run_lists_the_items_before_any_are_set_up(samples, name):
    reading = read_file("survey", samples / name, Options(), Settings())
    assert "2 responses: 2 students" in reading.notes[1]
    assert sum("Not in the instrument" in note for note in reading.notes) == 3
    assert "[survey]" in reading.needs[0]


@pytest.mark.parametrize("cell", ["4", "4.0", "AGREE", " agree. ", "4 - Mostly", "Mostly (4)"])
def test_a_rating_has_many_spellings(read, cell):
    assert read("survey", f"date,clear\n2025-11-03,{cell}\n").frames["survey_answers"]["rating"].tolist() == [
        4
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("date,clear\n2025-11-03,Somewhat\n", r"Row 2.*'Somewhat' is not a known label.*survey\.labels"),
        ("date,clear\n2025-11-03,6\n", "not a rating from 1 to 5"),
        ("clear\n4\n", "--as-of"),
        ("date,I learned a lot,I learned a lot\n2025-11-03,4,2\n", "'learned' has no column to itself"),
    ],
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(StudpredError, match=cause):
        read("survey", content)


def test_items_that_swap_places_keep_their_identity(load, warehouse):
    load("survey", write_qualtrics("It was clear,I learned", "R_1,,1,5"), BY_POSITION)
    load("survey", write_qualtrics("I learned,It was clear", "R_2,,4,2"), BY_POSITION)
    answers = "SELECT response_id, item_code, rating FROM core.survey_answers ORDER BY 1, 2"
    assert query(warehouse, answers) == [
        ("R_1", "Q1", 1),
        ("R_1", "Q2", 5),
        ("R_2", "Q1", 2),
        ("R_2", "Q2", 4),
    ]

    before = read_state(warehouse)
    with pytest.raises(StudpredError, match=r"'Q1' now asks 'The room was warm'.*'It was clear'"):
        load("survey", write_qualtrics("The room was warm,I learned", "R_3,,3,3"), BY_POSITION)
    assert read_state(warehouse) == before


def test_a_second_answer_replaces_one_from_an_earlier_export(load, warehouse, students):
    load("terms", "term,start date,end date\nT,2025-09-01,2025-12-19\n")
    load("survey", write_qualtrics("A,B", "R_1,007,1,1"), BY_POSITION, term="T")
    load("survey", write_qualtrics("A,B", "R_1,007,1,1", "R_2,007,5,"), BY_POSITION, term="T")
    assert query(warehouse, "SELECT response_id, rating FROM core.survey_answers") == [("R_2", 5)]


def test_alike_anonymous_responses_each_count_once_across_exports(load, warehouse):
    for count in (2, 3):
        load("survey", "clear,learned\n" + "4,5\n" * count, as_of=date(2025, 11, 3))
    assert query(warehouse, "SELECT count(DISTINCT response_id), sum(1) FROM core.survey_answers") == [(3, 6)]
