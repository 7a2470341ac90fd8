"""Files in other languages, and with other tools' habits, give the rows of a plain English one."""

from datetime import date

import pytest

from studpred.errors import StudpredError
from tests.support import query

DAY = date(2025, 10, 20)
MARKS = (
    "SELECT title, max_score, student_id, score FROM core.marks JOIN core.assessments USING (assessment_id)"
)
GRADEBOOKS = {
    "Finnish Moodle": "Etunimi,Sukunimi,Tunnistenumero,Laitos,Osasto,Sähköposti,Tehtävä:Poster (Oikea),"
    "Tehtävä:Poster (Prosentti),Kurssi yhteensä (Oikea),Viimeksi ladattu tältä kurssilta\n"
    "Aino,Koski,s1,,,a@example.org,19.00,76.00 %,19.00,1760961600",
    "Spanish Blackboard": "Apellidos,Nombre,Usuario,ID de alumno,Último acceso,Disponibilidad,"
    "Suma [Puntos totales: hasta 25 Puntuación] |1,Poster [Puntos totales: 25 Puntuación] |2\nRuiz,Ana,ar,s1,,Sí,19,19",
    "Brightspace, retyped": "OrgDefinedId,Poster Points Grade <Numeric Max Points:25>\n#s1,19",
    "French sheet": "N° étudiant;Nom complet;Poster (sur 25);Moyenne\ns1;Léa Roux;19;15,2",
    "German sheet": "Matr.-Nr.;Poster (25 Punkte);Durchschnitt\ns1;19;19",
    "a row of maximums": "SID,Poster\nFull marks,25\ns1,19",
    "words in the cell": "SID,Poster\ns1,19 out of 25",
    "a summary in words": "SID,Poster /25\ns1,19\nMedia del grupo,12",
}


@pytest.mark.parametrize("name", GRADEBOOKS)
def test_gradebooks(load, warehouse, offering, name):
    load("gradebook", GRADEBOOKS[name], **offering, as_of=DAY)
    assert query(warehouse, MARKS) == [("Poster", 25, "s1", 19)]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("SID,Quiz /10,Lab /20,Hingga kini /30\ns1,8,15,23", "Hingga kini /30"),
        ("SID,Quiz /10,Lab /20,Final /30\ns1,8,15,23\ns2,8,15,23", "Final /30"),
        ("SID,Quiz /10,Lab /20,Stand (%)\ns1,8,15,77\ns2,4,,40", "Stand (%)"),
        ("SID,Quiz /10,Lab /20,Stand /100\ns1,8,,12\ns2,4,,6\ns3,6,,9", "Stand /100"),
        ("SID,Stand /30,Quiz /10,Lab /20\ns1,23,8,15", "Stand /30"),
        ("SID,Quiz /10,Lab /20,Lab abgegeben,Exam number\ns1,8,15,1,4412", "Lab abgegeben; Exam number"),
    ],
)
def test_a_column_that_little_can_prove_is_named(load, warehouse, offering, text, column):
    with pytest.raises(StudpredError) as refusal:
        load("gradebook", text, **offering, as_of=DAY, out_of={"": 100})
    assert f": {column}. For each" in str(refusal.value)
    load("gradebook", text, **offering, as_of=DAY, ignore=column.split("; "))
    assert {row.title for row in query(warehouse, MARKS)} == {"Quiz", "Lab"}


def test_one_sections_gradebook_leaves_anothers_marks_alone(load, warehouse, offering):
    load("gradebook", "SID,Poster /25\ns1,19", **offering, as_of=DAY)
    other = "SID,Poster /50,Drill /10\ns2,31,4"
    with pytest.raises(StudpredError, match="Other students' marks for Poster are out of 25"):
        load("gradebook", other, **offering, as_of=DAY)
    load("gradebook", other, **offering, as_of=DAY, ignore=["Poster /50"])
    assert sorted(query(warehouse, MARKS)) == [("Drill", 10, "s2", 4), ("Poster", 25, "s1", 19)]


def test_a_time_in_a_column_of_its_own(load, warehouse, students):
    clocks = ["21:30", "21.30", "2130", "21h30", "9:30 pm", "9 pm", "21", "0.8958", "1899-12-30 21:30:00"]
    rows = "".join(f"007,library,2025-10-02,{clock}\n" for clock in clocks)
    load("swipes", "student_id,place,day,Uhrzeit\n" + rows)
    assert query(warehouse, "SELECT event_hour, event_count FROM core.hourly_swipes") == [(21, len(clocks))]


def test_times_in_other_languages(load, warehouse, students):
    times = [
        "Donnerstag, 16. Oktober 2025 um 21:30 Uhr",
        "jueves, 16 de octubre de 2025, 21:30",
        "jeudi 16 octobre 2025 à 21:30",
        "16 października 2025 21:30",
        "16.10.2025 klo 21.30",
        "2025. 10. 16 오후 9:30:00",
        "2025年10月16日 下午9:30",
        "2025/10/16 9:30:00 da tarde",
    ]
    load("swipes", "student_id;place;occurred_at\n" + "".join(f"007;library;{time}\n" for time in times))
    stored = query(warehouse, "SELECT event_date, event_hour, event_count FROM core.hourly_swipes")
    assert stored == [(date(2025, 10, 16), 21, len(times))]


@pytest.mark.parametrize(
    "text",
    [
        "SID;2 okt;16 okt\n007;P;L",
        "SID;2.10.;16.10.\n007;P;L",
        "SID;10/2;10/16\n007;P;L",
        "Nom;Student ID;Numéro d'identification;2 oct. 2025;16 octobre 2025\nRoux;14;007;P (2/2);L (1/2)",
    ],
)
def test_registers(load, warehouse, students, offering, text):
    load("attendance", text, **offering)
    stored = query(warehouse, "SELECT student_id, session_date::text, status FROM core.attendance ORDER BY 2")
    assert stored == [("007", "2025-10-02", "present"), ("007", "2025-10-16", "late")]


def test_a_word_below_a_list_is_not_a_student(load, warehouse):
    load("students", "student_id,name\ns1,Zoë\ns2,Max\nGeprüft\n")
    assert query(warehouse, "SELECT student_id FROM core.students ORDER BY 1") == [("s1",), ("s2",)]


@pytest.mark.parametrize(
    "text",
    [
        "Antwort-ID,Datum Abgeschickt,Letzte Seite,Start-Sprache,Matrikelnummer,G1[learned]\n"
        "1,2025-10-20 10:00:00,1,de,007,Agree [A2]\n2,,0,de,0031,Neutral [A3]",
        "id,submitdate,lastpage,SID,learned\n1,1980-01-01 00:00:00,1,007,[4] Meistens",
        "Timestamp,What is your student number?,Rate the student ID card,learned\n2025-10-20 10:00,007,2,Meistens - 4",
    ],
    ids=["German LimeSurvey", "LimeSurvey without dates", "the id as a question"],
)
def test_surveys(load, warehouse, students, text):
    load("survey", text, as_of=DAY)
    stored = query(warehouse, "SELECT student_id, submitted_date, item_code, rating FROM core.survey_answers")
    assert stored == [("007", DAY, "learned", 4)]
