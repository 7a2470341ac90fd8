"""A faculty's students, with the hidden traits that drive what they do, and its catalogue of courses."""

import numpy as np
import pandas as pd

from studpred.local.campus.calendar import Term

YEARS_OF_STUDY = 3
STUDENTS_PER_ADVISER = 50
MAIL_DOMAIN = "simulated.example"  # reserved, so no mail can reach anybody
SUBJECTS = (
    "Biology", "Economics", "History", "Computing", "Nursing", "Psychology",
    "Mathematics", "Law", "Engineering", "Geography", "Music", "Chemistry",
)  # fmt: skip
# Trees, beside the surname Sim and a number: nobody takes these for real people.
GIVEN_NAMES = (
    "Alder", "Aspen", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Holly", "Juniper", "Larch", "Laurel",
    "Linden", "Maple", "Oak", "Olive", "Pine", "Rowan", "Spruce", "Willow", "Yew", "Érable",
)  # fmt: skip
TOPICS = (
    "Principles", "Methods", "Data", "Theory", "Practice", "Debates",
    "Community Project", "Service Placement", "Seminar", "New Directions",
)  # fmt: skip
# A student takes a course when their `taste`, from 0 to 1, lies in its range. So everybody takes three core
# courses a term, and the two service courses in either order. A few finalists add the seminar.
TIMETABLE = pd.DataFrame(
    [(number, number > 3, 0.0, 1.0) for number in range(1, 7)]
    + [(7, False, 0.0, 0.5), (8, False, 0.5, 1.0), (7, True, 0.5, 1.0), (8, True, 0.0, 0.5)]
    + [(9, True, 0.0, 0.07), (10, True, 0.0, 1.0)],
    columns=["number", "is_spring", "taste_from", "taste_to"],
)
SERVICE_COURSES = (7, 8)
SEMINAR, NEW_COURSE, REPLACED_COURSE = 9, 10, 6


def draw_students(
    random: np.random.Generator, programmes: range, intake: int, terms: list[Term]
) -> pd.DataFrame:
    """Everybody who ever studies these programmes, `intake` of them a year in each."""
    years = range(terms[0].academic_year - YEARS_OF_STUDY + 1, terms[-1].academic_year + 1)
    levels = {"programme": programmes, "entry_year": years, "seat": range(intake)}
    students = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    count = len(students)
    number = programmes.start * len(years) * intake + np.arange(count) + 1
    advisers = max(1, round(intake * YEARS_OF_STUDY / STUDENTS_PER_ADVISER))

    def choose(**shares: float) -> np.ndarray:
        return random.choice([name.replace("_", " ") for name in shares], count, p=list(shares.values()))

    deprivation = random.integers(1, 6, count)  # 1 is the most deprived fifth
    is_mature = random.random(count) < 0.18
    ability = random.normal(0.06 * (deprivation - 3), 1)
    return students.assign(
        number=number,
        student_id=[f"{n:07}" for n in number],
        given_name=random.choice(GIVEN_NAMES, count),
        family_name=[f"Sim-{n:04}" for n in number],
        programme_name=[_name_programme(programme) for programme in students["programme"]],
        adviser=students["programme"] * advisers + students["seat"] % advisers + 1,
        gender=choose(female=0.53, male=0.45, other=0.02),
        ethnicity=choose(group_A=0.6, group_B=0.2, group_C=0.13, group_D=0.07),
        region=choose(north=0.3, south=0.3, east=0.15, west=0.15, overseas=0.1),
        age_band=np.where(is_mature, "21 and over", "under 21"),
        deprivation_band=deprivation,
        has_disability=random.random(count) < 0.12,
        is_part_time=random.random(count) < np.where(is_mature, 0.25, 0.03),
        is_commuter=random.random(count) < np.where(is_mature, 0.8, 0.5 - 0.04 * deprivation),
        prior_education=np.where(ability + random.normal(0, 2.5, count) > -1.5, "academic", "vocational"),
        ability=ability,
        diligence=0.3 * ability + random.normal(0, 0.95, count),
        # Habits change what the systems record, and nothing about results.
        online_habit=random.normal(0, 0.45, count),
        library_habit=random.normal(0, 0.7, count),
        taste=random.random(count),
    )


def admit(random: np.random.Generator, students: pd.DataFrame) -> pd.DataFrame:
    """Adds what admissions hold. Many who come by another route have no entry score."""
    count = len(students)
    points = (120 + 11 * students["ability"] + random.normal(0, 17, count)).clip(48, 200).round()
    has_points = random.random(count) < np.where(students["prior_education"] == "academic", 0.95, 0.7)
    return students.assign(
        entry_score=points.where(has_points),
        email="s" + students["student_id"] + f"@{MAIL_DOMAIN}",
        has_second_adviser=random.random(count) < 0.12,
        attendance_habit=random.normal(0, 0.7, count),
        has_started=False,
        next_term=0.0,  # the number of the first term in which they may study; infinite once they have left
    )


def draw_courses(random: np.random.Generator, programmes: range) -> pd.DataFrame:
    levels = {
        "programme": programmes,
        "year_of_study": range(1, YEARS_OF_STUDY + 1),
        "number": range(1, len(TOPICS) + 1),
    }
    courses = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    keys, count = list(courses.itertuples(index=False, name=None)), len(courses)
    return courses.assign(
        course_code=[
            f"{_name_programme(p)[:3].upper()}{p // len(SUBJECTS) or ''}{y}{n:02}" for p, y, n in keys
        ],
        title=[f"{_name_programme(p)}: {TOPICS[n - 1]} {'I' * y}" for p, y, n in keys],
        difficulty=random.normal(0.1 * (2 - courses["year_of_study"]), 0.3),
        online_use=random.normal(0, 0.35, count),
        deadline_shift=random.integers(-4, 5, count),
        renames_work=random.random(count) < 0.3,
    )


def list_offerings(courses: pd.DataFrame, term: Term, is_last_term: bool) -> pd.DataFrame:
    """In the last term, a new course replaces one of each programme's second-year courses."""
    offerings = courses.merge(TIMETABLE[TIMETABLE["is_spring"] == term.is_spring])
    is_renewed = is_last_term & (offerings["year_of_study"] == 2)
    is_closed = (offerings["number"] == np.where(is_renewed, REPLACED_COURSE, NEW_COURSE)) | (
        (offerings["number"] == SEMINAR) & (offerings["year_of_study"] < YEARS_OF_STUDY)
    )
    return offerings[~is_closed].reset_index(drop=True)


def _name_programme(programme: int) -> str:
    repeat, subject = divmod(programme, len(SUBJECTS))
    return f"{SUBJECTS[subject]} {repeat + 1}" if repeat else SUBJECTS[subject]
