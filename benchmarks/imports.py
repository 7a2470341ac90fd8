"""Invented files of any size, for timing `studpred import`."""

from pathlib import Path

import numpy as np
import pandas as pd

TERM, START, END, SNAPSHOT = "2025A", "2025-09-01", "2025-12-19", "2025-12-01"
CLASS_SIZE, COURSES_EACH, PIECES, VISITS_EACH = 100, 4, 5, 10
GRADEBOOK_PIECES, SURVEY_ITEMS = 20, 12
ITEMS = [f"q{number}" for number in range(1, SURVEY_ITEMS + 1)]
SETTINGS = f"""\
[survey]
levels = 5
experience_items = {ITEMS[:-1]}
outcomes = {{ learning = {ITEMS[-1:]} }}
labels = {{ "Strongly disagree" = 1, Disagree = 2, Neutral = 3, Agree = 4, "Strongly agree" = 5 }}
"""
LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def write_samples(folder: Path, students: int, seed: int) -> dict[str, list[str]]:
    """The arguments that follow `studpred`, by label, in the order to run them on an empty warehouse.

    Run them with the `studpred.toml` that this writes to `folder`, which describes the survey. The first release
    has no `import folder`, but runs the other two without it.
    """
    random = np.random.default_rng(seed)
    ids = pd.Series([f"S{number:07}" for number in range(students)], name="student_id")
    (folder / "campus").mkdir(parents=True, exist_ok=True)
    (folder / "studpred.toml").write_text(SETTINGS)
    for name, frame in draw_campus(ids, random).items():
        frame.to_csv(folder / "campus" / f"{name}.csv", index=False)
    draw_gradebook(ids, random).to_csv(folder / "gradebook.csv", index=False)
    draw_survey(ids, random).to_csv(folder / "survey.csv", index=False)
    offering = ["--term", TERM, "--course", "BIG101", "--start", START, "--end", END]
    return {
        "import folder": ["import", "folder", str(folder / "campus")],
        "import gradebook": [
            "import",
            "gradebook",
            str(folder / "gradebook.csv"),
            *offering,
            "--as-of",
            SNAPSHOT,
        ],
        "import survey": ["import", "survey", str(folder / "survey.csv"), "--term", TERM],
    }


def draw_campus(ids: pd.Series, random: np.random.Generator) -> dict[str, pd.DataFrame]:
    """One term. A student has 4 enrolments and results, 20 marks and 40 visits."""
    courses = max(COURSES_EACH, len(ids) * COURSES_EACH // CLASS_SIZE)
    codes = np.array([f"C{number}" for number in range(courses)])
    offerings = pd.DataFrame({"term_code": TERM, "course_code": codes})
    taken = (random.integers(courses, size=(len(ids), 1)) + np.arange(COURSES_EACH)) % courses
    enrolments = pd.DataFrame(
        {"term_code": TERM, "course_code": codes[taken.ravel()], "student_id": ids.repeat(COURSES_EACH)}
    )
    pieces = pd.DataFrame({"assessment_id": [f"A{number}" for number in range(PIECES)]})
    marks = enrolments.merge(pieces, how="cross")
    visits = pd.concat([enrolments] * VISITS_EACH, ignore_index=True)
    scores = random.integers(20, 101, len(enrolments))
    return {
        "terms": pd.DataFrame({"term_code": [TERM], "start_date": START, "end_date": END}),
        "offerings": offerings,
        "students": ids.to_frame().assign(full_name="Student " + ids),
        "enrolments": enrolments.assign(enrolled_date=START),
        "results": enrolments.assign(score=scores, outcome=np.where(scores < 40, "failed", "passed")),
        "assessments": offerings.merge(pieces, how="cross").assign(max_score=100, due_date="2025-11-03"),
        "marks": marks.assign(score=random.integers(0, 101, len(marks))),
        "activity": visits.assign(
            activity_id=random.integers(30, size=len(visits)), occurred_at=draw_times(len(visits), random)
        ),
    }


def draw_gradebook(ids: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """A lecturer's sheet, with a twentieth of the marks missing and a total to leave out."""
    ability = random.uniform(8, 18, (len(ids), 1))
    scores = random.normal(ability, 3, (len(ids), GRADEBOOK_PIECES)).clip(0, 20).round(1)
    marks = pd.DataFrame(scores, columns=[f"Quiz {number + 1} /20" for number in range(GRADEBOOK_PIECES)])
    marks = marks.mask(random.random(marks.shape) < 0.05)
    people = pd.DataFrame({"Student ID": ids, "Name": "Student " + ids})
    return people.join(marks).assign(Total=marks.sum(axis=1).round(1))


def draw_survey(ids: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """As Google Forms gives it."""
    answers = pd.DataFrame(random.choice(LABELS, (len(ids), SURVEY_ITEMS)), columns=ITEMS)
    return pd.DataFrame({"Timestamp": draw_times(len(ids), random), "Student ID": ids}).join(answers)


def draw_times(count: int, random: np.random.Generator) -> pd.DatetimeIndex:
    return pd.Timestamp(START) + pd.to_timedelta(random.integers(90 * 86_400, size=count), unit="s")
