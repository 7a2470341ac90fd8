"""Builds small classes straight into the warehouse, one fact at a time."""

from datetime import date, timedelta

from studpred.features.cohort import choose_running
from studpred.models.early_warning.examples import load_examples
from studpred.settings import Settings
from tests.support import insert

START = date(2030, 1, 7)


def on(day):
    return START + timedelta(days=day)


class Classroom:
    def __init__(self, warehouse, size=10, course="NEW101", term="2030A", start=0):
        self.warehouse, self.start = warehouse, start
        self.key = {"term_code": term, "course_code": course}
        self.students = [f"s{number}" for number in range(size)]
        self.add("offerings", [{"start_date": on(start), "end_date": on(start + 100)}])
        self.add("enrolments", [{"student_id": student, "previous_attempts": 0} for student in self.students])

    def add(self, table, rows):
        insert(self.warehouse, f"core.{table}", [self.key | row for row in rows])

    def set_work(self, title, due):
        self.add("assessments", [{"assessment_id": title, "title": title, "due_date": on(due), "weight": 1}])

    def hand_in(self, title, students, day):
        row = {"assessment_id": title, "submitted_date": on(day), "known_from": on(day)}
        self.add("submissions", [row | {"student_id": student} for student in students])

    def mark(self, title, students, day, score=None, status="marked"):
        row = {"assessment_id": title, "status": status, "score": score, "known_from": on(day)}
        self.add("marks", [row | {"student_id": student} for student in students])

    def study(self, students, days, events=3):
        row = {"activity_id": "page", "event_count": events}
        self.add(
            "daily_activity",
            [row | {"student_id": student, "event_date": on(day)} for student in students for day in days],
        )

    def cover(self, days):
        insert(
            self.warehouse,
            "core.coverage",
            [{"dataset": "activity", "covered_date": on(day)} for day in days],
        )

    def load(self, day):
        return load_examples(self.warehouse, Settings(), choose_running(self.warehouse, Settings(), on(day)))

    def read(self, day):
        rows = self.load(day).rows
        return rows[rows["course_code"] == self.key["course_code"]].set_index("student_id")
