"""Does to the simulator's Moodle tables what Moodle does when people use it."""

import json
from datetime import UTC, date, datetime

from studpred.features.cohort import choose_running, open_cohort
from studpred.features.gradebook import load_work
from studpred.local.campus.moodle import MODULES
from studpred.pipeline.ingest import ingest
from studpred.settings import Settings
from tests.support import query

STUDENT, TEACHER = 5, 3
DEADLINES = {
    "assign": "duedate", "quiz": "timeclose", "forum": "duedate", "lesson": "deadline", "scorm": "timeclose",
    "workshop": "submissionend",
}  # fmt: skip


def find_time(day):
    """Noon, unless the text gives a time. None is Moodle's 0."""
    if day is None:
        return 0
    return int(datetime.fromisoformat(day if "T" in day else f"{day}T12").replace(tzinfo=UTC).timestamp())


class SiteEditor:
    """Account n has the ID number `Sn`."""

    def __init__(self, database, warehouse):
        self.database, self.warehouse = database, warehouse
        self.settings = {"quality": {"min_volume_share": 0}}  # a handful of views is no outage here

    def ingest(self, day, **options):
        settings = Settings.model_validate(self.settings)
        return "\n".join(ingest(self.warehouse, settings, date.fromisoformat(day), **options))

    def read(self, table, columns, condition="true"):
        """The warehouse's current rows, as text."""
        if table in (
            "enrolments",
            "results",
            "assessments",
            "extensions",
            "submissions",
            "marks",
            "attendance",
        ):
            condition += " AND known_until = 'infinity'"
        rows = query(self.warehouse, f"SELECT concat_ws(' ', {columns}) FROM core.{table} WHERE {condition}")
        return sorted(text for (text,) in rows)

    def count_views(self):
        rows = query(
            self.warehouse,
            "SELECT concat_ws(' ', term_code, course_code, student_id), sum(event_count) "
            "FROM core.daily_activity GROUP BY 1",
        )
        return dict(rows)

    def run(self, statement, *parameters):
        return query(self.database, statement, *parameters)

    def add(self, table, **columns):
        names = ", ".join(columns)
        return self.run(f"INSERT INTO mdl_{table} ({names}) VALUES %s RETURNING id", tuple(columns.values()))[
            0
        ].id

    def change(self, table, row_id, **columns):
        assignments = ", ".join(f"{name} = %s" for name in columns)
        self.run(f"UPDATE mdl_{table} SET {assignments} WHERE id = %s", *columns.values(), row_id)

    def add_course(self, name, start="2024-09-02", end="2024-12-13", students=(), gradepass=50):
        """The course's id also serves for its context, enrolment method, first section, category and total."""
        number = 10 + self.run("SELECT count(*) FROM mdl_enrol")[0].count
        dates = {"startdate": find_time(start), "enddate": find_time(end)}
        self.add("course", id=number, fullname=name, shortname=name, **dates)
        self.add("context", id=number, contextlevel=50, instanceid=number)
        self.add("enrol", id=number, enrol="manual", courseid=number, timecreated=0)
        self.add("course_sections", id=number, course=number, section=0, sequence="")
        self.add("grade_categories", id=number, courseid=number, timecreated=0, timemodified=0)
        self.add(
            "grade_items", id=number, courseid=number, itemtype="course", iteminstance=number, grademax=100,
            gradepass=gradepass, aggregationcoef=0, sortorder=1,
        )  # fmt: skip
        for user in students:
            self.enrol(number, user, start or "2024-09-02")
        return number

    def add_module(self, course, kind, name, due=None, section=None):
        """Returns the ids of the module, its instance and its grade item, which are one number."""
        deadline = DEADLINES.get(kind)
        section = section or course
        module = self.add(
            "course_modules", course=course, module=MODULES[kind], instance=0, section=section, added=0
        )
        self.change("course_modules", module, instance=module)
        self.add(
            kind,
            id=module,
            course=course,
            name=name,
            **({deadline: find_time(due)} if deadline else {}),
            **({"grade": 100} if kind in ("assign", "quiz") else {}),
        )
        self.run(
            "UPDATE mdl_course_sections SET sequence = ltrim(sequence || ',' || %s, ',') WHERE id = %s",
            module,
            section,
        )
        if kind != "page":
            self.add(
                "grade_items", id=module, courseid=course, categoryid=course, itemname=name, itemtype="mod",
                itemmodule=kind, iteminstance=module, grademax=100, gradepass=0, aggregationcoef=1, sortorder=2,
            )  # fmt: skip
        return module

    def add_group(self, course, users, grouping=None, **columns):
        group = self.add("groups", courseid=course, **columns)
        for user in users:
            self.add("groups_members", groupid=group, userid=user, timeadded=0)
        if grouping:
            self.add("groupings_groups", groupingid=grouping, groupid=group)
        return group

    def restrict(self, row_id, *conditions, op="&", table="course_modules"):
        self.change(table, row_id, availability=json.dumps({"op": op, "c": conditions, "show": True}))

    def list_missed(self, day):
        """What an adviser could be told has not been handed in."""
        cuts = choose_running(self.warehouse, Settings(), date.fromisoformat(day))
        with open_cohort(self.warehouse, cuts) as cohort:
            work = load_work(self.warehouse, cohort)
        overdue = work[work["is_overdue"]]
        return sorted(overdue["row_id"].map(cohort["student_id"]) + " " + overdue["title"].astype(str))

    def enrol(self, course, user, day, role=STUDENT, method=None):
        if not self.run("SELECT id FROM mdl_user WHERE id = %s", user):
            self.add(
                "user",
                id=user,
                username=f"u{user}",
                idnumber=f"S{user}",
                firstname="Ash",
                lastname=f"Sim-{user}",
            )
        time = find_time(day)
        self.add("role_assignments", roleid=role, contextid=course, userid=user, timemodified=time)
        stamps = {"timestart": 0, "timecreated": time, "timemodified": time}
        return self.add("user_enrolments", enrolid=method or course, userid=user, status=0, **stamps)

    def suspend(self, course, user, day, status=1):
        self.run(
            "UPDATE mdl_user_enrolments SET status = %s, timemodified = %s WHERE (enrolid, userid) = %s",
            status, find_time(day), (course, user),
        )  # fmt: skip

    def unenrol(self, course, user, day, *, is_logged=True, is_serialised=False):
        (gone,) = self.run(
            "DELETE FROM mdl_user_enrolments WHERE (enrolid, userid) = %s RETURNING *", (course, user)
        )
        self.run("DELETE FROM mdl_role_assignments WHERE (contextid, userid) = %s", (course, user))
        self.delete_grades(course, [user], day)
        groups = self.run(
            "DELETE FROM mdl_groups_members USING mdl_groups AS team "
            "WHERE team.id = groupid AND (courseid, userid) = %s RETURNING groupid",
            (course, user),
        )
        fields = {name: str(value) for name, value in gone._asdict().items()}
        other = json.dumps({"userenrolment": fields}, separators=(",", ":"))
        if is_serialised:
            other = "".join(
                f's:{len(name)}:"{name}";s:{len(value)}:"{value}";' for name, value in fields.items()
            )
        if is_logged:
            common = {"crud": "d", "relateduserid": user}
            for (group,) in groups:
                self.log(course, 2, day, target="group_member", action="removed", objectid=group, **common)
            self.log(course, 2, day, target="role", action="unassigned", objectid=STUDENT, **common)
            self.log(course, 2, day, target="user_enrolment", action="deleted", other=other, **common)

    def delete_grades(self, course, users, day):
        self.run(
            "WITH gone AS (DELETE FROM mdl_grade_grades WHERE userid = ANY(%s) "
            "AND itemid IN (SELECT id FROM mdl_grade_items WHERE courseid = %s) RETURNING *) "
            "INSERT INTO mdl_grade_grades_history "
            "(action, oldid, itemid, userid, finalgrade, rawgrademax, excluded, timemodified) "
            "SELECT 3, id, itemid, userid, finalgrade, rawgrademax, excluded, %s FROM gone",
            list(users), course, find_time(day),
        )  # fmt: skip

    def grade(self, item, user, day, points, out_of=100, excluded=None, has_history=True):
        self.run("DELETE FROM mdl_grade_grades WHERE (itemid, userid) = %s", (item, user))
        state = {"itemid": item, "userid": user, "finalgrade": points, "rawgrademax": out_of}
        state |= {"excluded": find_time(excluded), "timemodified": find_time(day)}
        grade = self.add("grade_grades", **state)
        if has_history:
            self.add("grade_grades_history", action=2, oldid=grade, **state)

    def submit(self, assignment, user, day, **columns):
        time = find_time(day)
        self.add(
            "assign_submission",
            assignment=assignment,
            userid=user,
            timecreated=time,
            timemodified=time,
            **columns,
        )

    def submit_all(self, assignment, users, day):
        for user in users:
            self.submit(assignment, user, day)

    def log(self, course, user, day, **columns):
        """A view of the course page, unless `columns` say otherwise."""
        usual = {"eventname": "", "component": "core", "action": "viewed", "target": "course", "crud": "r"}
        usual |= {
            "edulevel": 2,
            "contextid": course,
            "contextlevel": 50,
            "contextinstanceid": course,
            "origin": "web",
        }
        self.add(
            "logstore_standard_log",
            userid=user,
            courseid=course,
            timecreated=find_time(day),
            **usual | columns,
        )
