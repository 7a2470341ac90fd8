"""Practice work that only part of a class is set: by group, by team, or in one of two laboratory courses.

It carries no weight and is never marked, so it changes no result.
"""

import json

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.local.campus.calendar import TERM_DAYS
from studpred.local.campus.moodle import COURSE_LEVEL, MODULES, STUDENT_ROLE, WEEKS, MoodleTerm
from studpred.local.campus.records import OPENING_DAY
from studpred.local.campus.timeline import Timeline

DUE_DAY, MOVING_DAY = 25.7, 3.5


def record_groups(timeline: Timeline, random: np.random.Generator, site: MoodleTerm) -> None:
    """`random` is left as it was, so that these cases move no other draw."""
    writer = PracticeWriter(timeline, random.spawn(1)[0], site)
    for offering, students in site.enrolments.groupby("offering"):
        course = site.courses.loc[offering]
        if course["custom"] == "groups":
            writer.record_group_work(course["courseid"], course["category"], students)
        elif course["custom"] == "sections":
            writer.record_laboratories(site.study.offerings.loc[offering, "course_code"], students)


class PracticeWriter:
    def __init__(self, timeline: Timeline, random: np.random.Generator, site: MoodleTerm) -> None:
        self.timeline, self.random, self.term = timeline, random, site.study.term
        self.created = self.term.find_epochs(OPENING_DAY)[0]

    def record_group_work(self, course: int, category: int, students: pd.DataFrame) -> None:
        """A third of the class is in no group, and so in the default team."""
        group = self._add_one("groups", courseid=course, name="Field trip")
        members = students[students["userid"] % 3 > 0]
        self._add(
            "groups_members", members["start_day"], "timeadded", groupid=group, userid=members["userid"]
        )
        report = self._set_work(course, category, "Field trip report", 1, group=group)
        self._hand_in(report, members)
        poster = self._set_work(course, category, "Team poster", 2, is_for_teams=True)
        self._submit(poster, np.full(2, DUE_DAY - 1), userid=0, groupid=[0, group])

    def record_laboratories(self, code: str, students: pd.DataFrame) -> None:
        """Some start in A, and move to B."""
        students = students[students["stop_day"].isna() & (students["start_day"] < 0)]
        place = students["userid"] // 2 % 7
        movers, in_a, in_b = students[place == 0], students[place.between(1, 3)], students[place > 3]
        for name, stayers, others in (
            ("A", in_a, movers.assign(stop_day=MOVING_DAY)),
            ("B", in_b, movers.assign(start_day=MOVING_DAY)),
        ):
            title = f"{code} {self.term.code} lab {name}"
            start, end = self.term.find_epochs([0, TERM_DAYS - 0.001])
            course = self._add_one(
                "course", fullname=title, shortname=title, idnumber="", startdate=start, enddate=end,
                relativedatesmode=0, timecreated=self.created, timemodified=self.created,
            )  # fmt: skip
            category = self._add_one("grade_categories", courseid=course, timecreated=0, timemodified=0)
            members = pd.concat([stayers, others])
            self._enrol(course, members)
            self._hand_in(self._set_work(course, category, f"Lab {name} notes", 1), members)

    def _enrol(self, course: int, students: pd.DataFrame) -> None:
        context = self._add_one("context", contextlevel=COURSE_LEVEL, instanceid=course)
        method = self._add_one("enrol", enrol="manual", courseid=course, timecreated=self.created)
        days, users = students["start_day"], students["userid"]
        self._add(
            "role_assignments", days, "timemodified", roleid=STUDENT_ROLE, contextid=context, userid=users
        )
        stamps = ("timestart", "timecreated", "timemodified")
        seats = self._add("user_enrolments", days, *stamps, enrolid=method, userid=users, status=0, timeend=0)
        stop_days = students["stop_day"].dropna()
        left = seats[students["stop_day"].notna().to_numpy()]
        left = left.assign(status=1, timemodified=self.term.find_epochs(stop_days))
        self.timeline.record("mdl_user_enrolments", self.term.find_times(stop_days), left, "update")

    def _set_work(
        self, course: int, category: int, name: str, place: int, group: int = 0, is_for_teams: bool = False
    ) -> int:
        due = self.term.find_epochs(DUE_DAY)[0]
        assignment = self._add_one(
            "assign", course=course, name=name, duedate=due, grade=10, teamsubmission=int(is_for_teams)
        )
        module = self.timeline.take_ids("mdl_course_modules", 1)[0]
        section = self._add_one("course_sections", course=course, section=WEEKS + place, sequence=str(module))
        restriction = {"op": "&", "c": [{"type": "group", "id": group}], "showc": [False]}
        self._add_one(
            "course_modules", id=module, course=course, module=MODULES["assign"], instance=assignment,
            section=section, added=self.created, completionexpected=0,
            availability=json.dumps(restriction) if group else None,
        )  # fmt: skip
        self._add_one(
            "grade_items", courseid=course, categoryid=float(category), itemname=name, itemtype="mod",
            itemmodule="assign", iteminstance=assignment, grademax=10, gradepass=0, aggregationcoef=0.0,
            sortorder=10 + place, timecreated=self.created,
        )  # fmt: skip
        return assignment

    def _hand_in(self, assignment: int, students: pd.DataFrame) -> None:
        is_there = ~(np.fmin(students["stop_day"], students["gone_day"]) < DUE_DAY)
        done = students[is_there & (self.random.random(len(students)) < expit(3.3 + 0.6 * students["drive"]))]
        self._submit(
            assignment, DUE_DAY - self.random.uniform(0, 3, len(done)), userid=done["userid"], groupid=0
        )

    def _submit(self, assignment: int, days: np.ndarray, **who: object) -> None:
        attempt = {"assignment": assignment, "status": "submitted", "attemptnumber": 0, "latest": 1}
        self._add("assign_submission", days, "timecreated", "timemodified", **attempt, **who)

    def _add(self, table: str, days: np.ndarray | pd.Series, *stamps: str, **columns: object) -> pd.DataFrame:
        times = dict.fromkeys(stamps, self.term.find_epochs(days))
        return self.timeline.add(f"mdl_{table}", self.term.find_times(days), **times, **columns)

    def _add_one(self, table: str, **columns: object) -> int:
        row = {name: [value] for name, value in columns.items()}
        return int(self.timeline.add(f"mdl_{table}", self.term.find_times(OPENING_DAY), **row)["id"][0])
