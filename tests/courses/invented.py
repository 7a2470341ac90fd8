"""A small invented campus whose signal is known, written straight into the warehouse."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from tests.support import insert

STARTS = {"T1": date(2022, 9, 1), "T2": date(2023, 9, 1), "T3": date(2024, 9, 1)}
LENGTH = 100
DUE_DAYS = (15, 35, 55, 75)
# Students of BACK do better the less they click, unlike everyone else. NEW starts in the last term.
CLASS_SIZES = {"ART": 150, "BIO": 150, "CHEM": 150, "BACK": 150, "EASY": 40, "TINY": 3, "NEW": 40}
TYPES = ("forum", "page", "page", "quiz")


def on(term_code, day):
    return STARTS[term_code] + timedelta(days=int(day))


def fill_campus(warehouse):
    random = np.random.default_rng(1)
    tables = {}
    for term_code, start in STARTS.items():
        dates = {"term_code": term_code, "start_date": start, "end_date": on(term_code, LENGTH)}
        tables.setdefault("terms", []).append(dates)
        days = [{"dataset": "activity", "covered_date": on(term_code, day)} for day in range(LENGTH + 1)]
        tables.setdefault("coverage", []).extend(days)
        for course_code in CLASS_SIZES:
            if course_code != "NEW" or term_code == "T3":
                tables.setdefault("offerings", []).append(dates | {"course_code": course_code})
                for table, row in invent_offering(term_code, course_code, random):
                    tables.setdefault(table, []).append(
                        row | {"term_code": term_code, "course_code": course_code}
                    )
    for table, rows in tables.items():
        insert(warehouse, f"core.{table}", pd.DataFrame(rows))


def invent_offering(term_code, course_code, random):
    for number, kind in enumerate(TYPES):
        yield "activities", {"activity_id": f"a{number}", "activity_type": kind, "position": number}
    for number, due_day in enumerate(DUE_DAYS):
        facts = {"title": f"Essay {number}", "category": "essay", "due_date": on(term_code, due_day)}
        yield "assessments", facts | {"assessment_id": f"{term_code}{number}"}
    for number in range(CLASS_SIZES[course_code]):
        student = {"student_id": f"{term_code}-{course_code}-{number}"}
        effort, skill = random.normal(size=2)
        left_day = random.integers(2, LENGTH) if course_code != "EASY" and random.random() < 0.08 else None
        yield "enrolments", student | {"withdrawn_date": left_day and on(term_code, left_day)}
        clicks = np.exp(1 + (-0.7 if course_code == "BACK" else 0.7) * effort)
        for day in range(0, left_day or LENGTH, 9):
            views = {
                "activity_id": f"a{random.integers(len(TYPES))}",
                "event_count": 1 + random.poisson(clicks),
            }
            yield "daily_activity", student | views | {"event_date": on(term_code, day)}
        for item, due_day in enumerate(DUE_DAYS):
            if due_day < (left_day or LENGTH) and random.random() > 0.05:
                work = student | {"assessment_id": f"{term_code}{item}"}
                handed_in = on(term_code, due_day + random.integers(-2, 2))
                score = float(np.clip(62 + 14 * skill + random.normal(0, 5), 0, 100))
                yield "submissions", work | {"submitted_date": handed_in, "known_from": handed_in}
                yield (
                    "marks",
                    work | {"status": "marked", "score": score, "known_from": on(term_code, due_day + 5)},
                )
        # BIO is graded hard, which only its own past students can show.
        merit = skill + 0.8 * effort + random.normal(0, 0.3) + {"EASY": 9, "BIO": -1}.get(course_code, 0)
        grade = "FCBA"[np.searchsorted([-0.9, 0, 1], merit)]
        if not left_day:
            result = {"grade": grade, "outcome": "failed" if grade == "F" else "passed"}
            yield "results", student | result | {"known_from": on(term_code, LENGTH + 10)}
