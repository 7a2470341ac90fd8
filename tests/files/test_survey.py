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


def list_stored(warehouse):
    return query(warehouse, "SELECT submitted_date::text, rating FROM core.survey_answers ORDER BY 1, 2")


def change_survey(settings, **changes):
    return settings.model_copy(update={"survey": settings.survey.model_copy(update=changes)})


@pytest.mark.parametrize(
    ("cells", "changes", "ratings"),
    [
        (["1", "-1", "-1.0", "2"], {"unanswered_labels": ["-1"]}, [1, 2]),
        (["1 : Strongly agree", "5 : Strongly disagree", "2 : Agree"], {}, [5, 1, 4]),
        (["(4) Agree", "(2) Disagree", "(6) Not applicable"], {}, [4, 2]),
        (["-2", "2", "--", "+"], {"labels": {"-2": 1, "2": 5, "--": 1, "+": 4}}, [1, 5, 1, 4]),
    ],
)
def test_an_answer_means_what_it_shows(load, warehouse, settings, cells, changes, ratings):
    rows = "".join(f"2025-11-0{day},{cell}\n" for day, cell in enumerate(cells, 1))
    load("survey", "date,clear\n" + rows, change_survey(settings, **changes))
    assert [rating for _, rating in list_stored(warehouse)] == ratings


def test_a_code_is_not_trusted_once_a_label_contradicts_one(read):
    with pytest.raises(StudpredError, match="code and a label that disagree"):
        read("survey", "date,clear\n2025-11-03,1 - Strongly agree\n2025-11-03,2\n")


@pytest.mark.parametrize(
    "text",
    [
        "Marca temporal,I learned a lot\n2025/11/05 8:30:00 p. m. GMT-5,3\n2025/11/07 9:00:00 a.\u00a0m. GMT-5,5",
        "Startzeit,Fertigstellungszeit,I learned a lot\n2025-11-05 23:58,2025-11-06 0:03,3\n"
        "2025-11-07 9:00,2025-11-07 9:05,5",
        'Date,(l) I learned a lot\n"Thursday, 6 November 2025, 9:15 AM",(3) Neutral\n'
        '"Friday, 7 November 2025, 1:00 PM",(5) Yes',
        "RecordedDate,ResponseId,DistributionChannel,Q7\nErfassungsdatum,Antwort-ID,Kanal,I learned a lot\n"
        "2025-11-06 10:00,R_a,email,3\n2025-11-07 10:00,R_b,email,5\n2025-11-07 10:00,R_c,preview,1",
    ],
    ids=["Spanish Google Forms", "German Microsoft Forms", "Moodle feedback", "German Qualtrics"],
)
def test_exports_in_other_languages_and_tools(load, warehouse, text):
    load("survey", text)
    assert list_stored(warehouse) == [("2025-11-06", 3), ("2025-11-07", 5)]


def test_a_later_limesurvey_export_adds_only_its_new_responses(load, warehouse):
    first = "Response ID,Date submitted,Last page,G1[S2]. Rate this [I learned a lot]\n1,2025-11-03 10:00:00,1,Agree\n"
    load("survey", first + "2,,1,Neutral\n", as_of=date(2025, 11, 4))
    load("survey", first + "2,2025-11-09 10:00:00,2,Disagree\n", as_of=date(2025, 11, 10))
    assert list_stored(warehouse) == [("2025-11-03", 4), ("2025-11-09", 2)]


@pytest.mark.parametrize("first_heading", ["Response number", "Remark"])
def test_an_undated_export_keeps_the_dates_of_the_responses_it_repeats(load, warehouse, first_heading):
    rows = [f"{first_heading},clear", "1,4", "2,2", "3,4", "4,5"]
    for count, day in ((3, 3), (4, 10), (5, 17)):
        load("survey", "\n".join(rows[:count]), as_of=date(2025, 11, day))
    assert list_stored(warehouse) == [
        ("2025-11-03", 2),
        ("2025-11-03", 4),
        ("2025-11-10", 4),
        ("2025-11-17", 5),
    ]
