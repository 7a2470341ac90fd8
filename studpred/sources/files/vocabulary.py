"""The words by which headings are known. To add a language or a local habit, add its words here."""

import re

# fmt: off
STUDENT_HEADINGS = (
    "student id", "student number", "student no", "student code", "id number", "matriculation number", "matric no",
    "registration number", "candidate number", "roll number", "roll no", "sid", "id-nummer", "matrikelnummer",
    "matrikelnr", "matr.-nr.", "studentnummer", "número de id", "matrícula", "numéro d'identification",
    "numéro étudiant", "n° étudiant", "matricule", "matricola", "nr albumu", "学号",
)
FULL_NAME_HEADINGS = (
    "full name", "student name", "name", "student", "vollständiger name", "nombre completo", "nom complet",
)
FIRST_NAME_HEADINGS = ("first name", "given name", "forename", "vorname", "prénom", "voornaam", "nombre", "nome")
LAST_NAME_HEADINGS = (
    "last name", "family name", "surname", "nachname", "nom de famille", "achternaam", "apellidos", "sobrenome",
    "cognome",
)
# fmt: on
NAME_HEADINGS = (*FULL_NAME_HEADINGS, *FIRST_NAME_HEADINGS, *LAST_NAME_HEADINGS)

# Rows that describe the assessments, by the label that stands where a student's name or id would.
# They are matched without spaces or punctuation.
FACT_LABELS = {
    "max_score": "(max(imum)?|full)(marks?|score|points|grade|punkte)?|outof|(points|marks)(possibles?|available)"
    "|puntosposibles|möglichepunkte",
    "weight": "weight(s|ing)?",
    "due_date": "due(date)?|deadline",
    "marked_date": "marked(on)?|datemarked",
}
SUMMARY_LABEL = (
    r"(class |overall |grand )?(totals?|average|avg|mean|median|sum|count|min(imum)?|sd|st(an)?d.*dev.*):?"
)

# The patterns from here on are matched to what `list_words` makes of a title.
# Columns about the student, which often hold numbers but are not marks.
PERSONAL = re.compile(
    r"(#|(row|s|sl|serial)? ?(no|nr|number)|index|unnamed \d+|age|gender|sex|ethnicity|disability|dob|date of birth"
    r"|(birth )?year( of \w+)?|level|(lab |tutorial |seminar )?(group|section)|class|cohort|team|room|seat|credits?"
    r"|attempts?|term|semester|course( code)?|(tele)?phone( number)?|mobile|(post|zip) ?code|.*\bid|.*\bdate"
    r"|username|comments?|notes|absences|days late)"
)
# Titles that a bare --out-of can be taken to mean.
WORK = re.compile(
    r"\b(quiz|test|exam(en|ination)?|midterm|final|essay|assignment|assessment|homework|coursework|lab|practical"
    r"|project|report|presentation|portfolio|paper|viva|oral|exercise|problem set|participation|task|hw|cw"
    r"|klausur|aufgabe|blatt|devoir|tarea|prova|[aqt](?=\d))(s|zes)?(\b|\d)"
)
# What a sheet says about a piece of work, other than its mark.
ABOUT_WORK = re.compile(
    r"\b(attempts?|late(ness)?|penalty|days|minutes|mins|hours|time|duration|words?|count|rank|group|room|seat"
    r"|weight(ing)?|version|extension|similarity|attendance|progress|completion|submitted"
    r"|no|number|code|cent(re|er))\b"
)
LONE_MARK = re.compile(
    r"(mark|grade|score|points|note|nota|punkte|bewertung|calificación|cijfer|voto|ocena)( percent)?"
)
MAXIMUM = re.compile(r"\b(m[aá]x(im\w*)?|possible|out of|bestwertung|höchst\w*)\b")
# Words only spare the user a question. A total under any other name is found by its arithmetic.
TOTAL_WORD = (
    r"(sub)?total[est]?|\w*(totaal|gesamt|summe)|yhteensä|toplam|razem|celkem|итог\w*|\w*(合計|总计|总分)"
)
TOTAL = re.compile(
    rf"(.* )?({TOTAL_WORD}|average|avg|mean|moyenne|promedio|durchschnitt|overall|sum|gpa|rank)"
    r"( (scores?|marks?|points|grade|percent\w*))?"
    r"|((final|current|course|module|weighted|letter) )*(score|mark|grade|points|results?|percent\w*|outcome)"
    r"( percent\w*)?|"
)


def list_words(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.casefold().replace("%", " percent")))
