"""Moodle's users, courses, enrolments and gradebook, in Moodle's own tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studpred.local.campus.calendar import DAY_SECONDS, TERM_DAYS
from studpred.local.campus.records import OPENING_DAY
from studpred.local.campus.study import PASS_MARK, Study
from studpred.local.campus.timeline import Timeline

# These ids match the rows that sql/campus/moodle.sql starts the site with.
ADMIN, TEACHER_ROLE, STUDENT_ROLE = 2, 3, 5
MODULES = {
    "assign": 1, "forum": 9, "lesson": 14, "lti": 15, "page": 16, "quiz": 17, "resource": 18, "scorm": 19, "url": 20,
    "workshop": 24,
}  # fmt: skip
COURSE_LEVEL, MODULE_LEVEL = 50, 70
WEEKS = 13
MATERIALS = pd.DataFrame(
    [("forum", "Questions and answers", 0)]
    + [
        (("page", "resource", "resource", "url")[week % 4], f"Week {week + 1}", week) for week in range(WEEKS)
    ],
    columns=["kind", "name", "week"],
)
# Teachers use Moodle differently. The courses take these customs in turn, and the rest have none.
CUSTOMS = (
    "default end",
    "expiry",
    "relative dates",
    "reopening",
    "other modules",
    "tool",
    "groups",
    "sections",
)
CUSTOM_CYCLE = 17
# The module that stands in for a course's first, second... piece of work.
STAND_INS = {
    ("other modules", 0): "lesson",
    ("other modules", 1): "workshop",
    ("other modules", 2): "scorm",
    ("other modules", 3): "forum",
    ("tool", 3): "lti",
}
DEADLINES = {
    "assign": "duedate", "forum": "duedate", "lesson": "deadline", "quiz": "timeclose", "scorm": "timeclose",
    "workshop": "submissionend",
}  # fmt: skip


@dataclass(frozen=True)
class MoodleTerm:
    """A term's frames, with the ids that Moodle gave them."""

    study: Study
    courses: pd.DataFrame  # by offering
    modules: pd.DataFrame
    enrolments: pd.DataFrame
    work: pd.DataFrame


def record_study(timeline: Timeline, random: np.random.Generator, study: Study) -> MoodleTerm:
    courses = _record_courses(timeline, study)
    modules = _record_modules(timeline, study, courses)
    enrolments = _record_enrolments(timeline, random, study, courses)
    placed = modules.dropna(subset="assessment").astype({"assessment": int})
    work = study.work.join(enrolments[["userid", "removal_day"]], on="enrolment").merge(
        placed[["assessment", "module_id", "instance"]].assign(module_kind=placed["kind"]), how="left"
    )
    site = MoodleTerm(study, courses, modules, enrolments, work)
    _record_submissions(timeline, site)
    _record_grades(timeline, random, site, placed)
    return site


def _record_courses(timeline: Timeline, study: Study) -> pd.DataFrame:
    term, offerings = study.term, study.offerings
    opening, created = term.find_times(OPENING_DAY), term.find_epochs(OPENING_DAY)[0]
    ids = pd.Series(timeline.take_ids("mdl_course", len(offerings)))
    customs = (ids % CUSTOM_CYCLE).map(dict(enumerate(CUSTOMS))).fillna("")
    start, end = term.find_epochs([0, TERM_DAYS - 0.001])
    timeline.add(
        "mdl_course",
        opening,
        id=ids,
        fullname=offerings["title"],
        shortname=offerings["course_code"] + f" {term.code}",
        idnumber=offerings["course_code"] + f"-{term.code}",
        startdate=start,
        enddate=np.where(customs == "default end", start + 365 * DAY_SECONDS, end),
        relativedatesmode=(customs == "relative dates").astype(int),
        timecreated=created,
        timemodified=created,
    )
    context = timeline.add("mdl_context", opening, contextlevel=COURSE_LEVEL, instanceid=ids)["id"]
    # Students have the even ids and teachers the odd.
    teacher = 2 * ids + 1
    names = {
        "username": "teacher" + ids.astype(str),
        "firstname": "Teacher",
        "lastname": "Sim-" + ids.astype(str),
    }
    timeline.add("mdl_user", opening, id=teacher, **names, idnumber="", timecreated=created)
    method = timeline.add("mdl_enrol", opening, enrol="database", courseid=ids, timecreated=created)["id"]
    stamps = {"timestart": created, "timeend": 0, "timecreated": created, "timemodified": created}
    timeline.add("mdl_user_enrolments", opening, enrolid=method, userid=teacher, status=0, **stamps)
    role = {"roleid": TEACHER_ROLE, "contextid": context, "userid": teacher, "timemodified": created}
    timeline.add("mdl_role_assignments", opening, **role)
    return pd.DataFrame(
        {
            "courseid": ids,
            "course_context": context,
            "teacher": teacher,
            "enrolid": method,
            "custom": customs,
            "category": timeline.take_ids("mdl_grade_categories", len(ids)),
        }
    )


def _record_modules(timeline: Timeline, study: Study, courses: pd.DataFrame) -> pd.DataFrame:
    term = study.term
    opening = term.find_times(OPENING_DAY)
    online = study.assessments.reset_index(names="assessment").query("kind != 'exam'")
    materials = pd.DataFrame({"offering": courses.index}).merge(MATERIALS, how="cross")
    modules = pd.concat(
        [materials, online.assign(week=(online["due_day"] // 7).astype(int))], ignore_index=True
    )
    modules = modules.join(courses, on="offering").assign(instance=0)
    for (custom, position), kind in STAND_INS.items():
        modules.loc[(modules["custom"] == custom) & (modules["position"] == position), "kind"] = kind
    modules["due"] = np.where(modules["due_day"].notna(), term.find_epochs(modules["due_day"].fillna(0)), 0)
    for kind, group in modules.groupby("kind"):
        graded: dict[str, object] = {DEADLINES[str(kind)]: group["due"]} if kind in DEADLINES else {}
        if kind in ("assign", "quiz"):
            graded |= {"grade": group["max_score"], **({"teamsubmission": 0} if kind == "assign" else {})}
        rows = timeline.add(f"mdl_{kind}", opening, course=group["courseid"], name=group["name"], **graded)
        modules.loc[group.index, "instance"] = rows["id"].to_numpy()

    modules["module_id"] = timeline.take_ids("mdl_course_modules", len(modules))
    by_section = modules["module_id"].astype(str).groupby([modules["courseid"], modules["week"]])
    sequences = by_section.agg(",".join).reset_index()
    sections = timeline.add(
        "mdl_course_sections",
        opening,
        course=sequences["courseid"],
        section=sequences["week"],
        sequence=sequences["module_id"],
    )
    timeline.add(
        "mdl_course_modules",
        opening,
        id=modules["module_id"],
        course=modules["courseid"],
        module=modules["kind"].map(MODULES),
        instance=modules["instance"],
        section=sections["id"].to_numpy()[by_section.ngroup()],
        added=term.find_epochs(OPENING_DAY)[0],
        completionexpected=modules["due"].where(modules["kind"] == "lti", 0),
    )
    contexts = timeline.add(
        "mdl_context", opening, contextlevel=MODULE_LEVEL, instanceid=modules["module_id"]
    )
    return modules.assign(module_context=contexts["id"])


def _record_enrolments(
    timeline: Timeline, random: np.random.Generator, study: Study, courses: pd.DataFrame
) -> pd.DataFrame:
    term, newcomers = study.term, study.students[study.students["is_new"]]
    timeline.add(
        "mdl_user",
        term.find_times(OPENING_DAY),
        id=2 * (newcomers["number"] + 100),
        username="s" + newcomers["student_id"],
        firstname=newcomers["given_name"],
        lastname=newcomers["family_name"],
        idnumber=newcomers["student_id"],
        timecreated=term.find_epochs(OPENING_DAY)[0],
    )
    enrolments = study.enrolments.join(courses, on="offering")
    enrolments["userid"] = 2 * (enrolments["number"] + 100)
    start, created = term.find_times(enrolments["start_day"]), term.find_epochs(enrolments["start_day"])
    expiry = np.where(enrolments["custom"] == "expiry", term.find_epochs(TERM_DAYS - 1.001)[0], 0)
    stamps = {"timestart": created, "timeend": expiry, "timecreated": created, "timemodified": created}
    who = {"userid": enrolments["userid"]}
    seats = timeline.add(
        "mdl_user_enrolments", start, enrolid=enrolments["enrolid"], **who, status=0, **stamps
    )
    role = {"roleid": STUDENT_ROLE, "contextid": enrolments["course_context"], **who, "timemodified": created}
    roles = timeline.add("mdl_role_assignments", start, **role)

    # Some who stop are unenrolled, which deletes their rows, and the rest are suspended.
    stop, stops = term.find_times(enrolments["stop_day"]), enrolments["stop_day"].notna()
    is_removed = stops & (enrolments["is_swap"] | (random.random(len(enrolments)) < 0.5))
    timeline.record("mdl_user_enrolments", stop[is_removed], seats[is_removed], "delete")
    timeline.record("mdl_role_assignments", stop[is_removed], roles[is_removed], "delete")
    suspended = seats.assign(status=1, timemodified=term.find_epochs(enrolments["stop_day"]))
    timeline.record(
        "mdl_user_enrolments", stop[stops & ~is_removed], suspended[stops & ~is_removed], "update"
    )
    return enrolments.assign(
        seat=seats["id"], role=roles["id"], removal_day=enrolments["stop_day"].where(is_removed)
    )


def _record_submissions(timeline: Timeline, site: MoodleTerm) -> None:
    term, done = site.study.term, site.work.dropna(subset="submit_day")
    essays, quizzes, lessons, workshops, posts = (
        done[done["module_kind"] == kind] for kind in ("assign", "quiz", "lesson", "workshop", "forum")
    )
    submissions = timeline.add(
        "mdl_assign_submission",
        term.find_times(essays["submit_day"]),
        assignment=essays["instance"],
        userid=essays["userid"],
        timecreated=term.find_epochs(essays["submit_day"] - 0.01),
        timemodified=term.find_epochs(essays["submit_day"]),
        groupid=0,
        status="submitted",
        attemptnumber=0,
        latest=1,
    )
    is_reopened = (essays["offering"].map(site.courses["custom"]) == "reopening") & (
        essays["percent"] < PASS_MARK
    )
    _reopen(timeline, site, submissions[is_reopened.to_numpy()], essays.loc[is_reopened, "mark_day"])
    timeline.add(
        "mdl_quiz_attempts",
        term.find_times(quizzes["submit_day"]),
        quiz=quizzes["instance"],
        userid=quizzes["userid"],
        timestart=term.find_epochs(quizzes["submit_day"] - 0.02),
        timefinish=term.find_epochs(quizzes["submit_day"]),
        timemodified=term.find_epochs(quizzes["submit_day"]),
    )
    threads = timeline.add(
        "mdl_forum_discussions", term.find_times(posts["submit_day"]), forum=posts["instance"]
    )
    for table, rows, time, columns in (
        (
            "lesson_grades",
            lessons,
            "completed",
            {"lessonid": lessons["instance"], "userid": lessons["userid"]},
        ),
        ("forum_posts", posts, "created", {"discussion": threads["id"], "userid": posts["userid"]}),
        (
            "workshop_submissions",
            workshops,
            "timecreated",
            {"workshopid": workshops["instance"], "authorid": workshops["userid"]},
        ),
    ):
        days = rows["submit_day"]
        timeline.add(f"mdl_{table}", term.find_times(days), **columns, **{time: term.find_epochs(days)})
    extended = site.work[site.work["is_extended"] & (site.work["module_kind"] == "assign")]
    timeline.add(
        "mdl_assign_user_flags",
        term.find_times(extended["due_day"] - 2),
        assignment=extended["instance"],
        userid=extended["userid"],
        extensionduedate=term.find_epochs(extended["own_due_day"]),
    )


def _reopen(timeline: Timeline, site: MoodleTerm, submissions: pd.DataFrame, days: pd.Series) -> None:
    at, modified = site.study.term.find_times(days), site.study.term.find_epochs(days)
    timeline.record("mdl_assign_submission", at, submissions.assign(latest=0), "update")
    ids = timeline.take_ids("mdl_assign_submission", len(submissions))
    again = submissions.assign(id=ids, status="reopened", attemptnumber=1, timemodified=modified)
    timeline.record("mdl_assign_submission", at, again)


def _record_grade_items(
    timeline: Timeline, site: MoodleTerm, placed: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the item id of each assessment, and of each course's total."""
    term, assessments, courseid = site.study.term, site.study.assessments, site.courses["courseid"]
    opening, created = term.find_times(OPENING_DAY), term.find_epochs(OPENING_DAY)[0]
    stamps = {"timecreated": created, "timemodified": created}
    categories = site.courses["category"]
    timeline.add("mdl_grade_categories", opening, id=categories, courseid=courseid, **stamps)
    is_manual = assessments["kind"] == "exam"
    modules = placed.set_index("assessment").reindex(assessments.index)
    items = timeline.add(
        "mdl_grade_items",
        opening,
        courseid=courseid[assessments["offering"]],
        categoryid=categories[assessments["offering"]].astype(float),
        itemname=assessments["name"],
        itemtype=np.where(is_manual, "manual", "mod"),
        itemmodule=modules["kind"],
        iteminstance=modules["instance"],
        grademax=assessments["max_score"],
        gradepass=0,
        aggregationcoef=assessments["weight"],
        sortorder=assessments["position"] + 2,
        **stamps,
    )
    total = {
        "itemtype": "course",
        "grademax": 100,
        "gradepass": PASS_MARK,
        "aggregationcoef": 0.0,
        "sortorder": 1,
    }
    totals = timeline.add(
        "mdl_grade_items", opening, courseid=courseid, iteminstance=categories, **total, **stamps
    )
    return items["id"].to_numpy(), totals["id"].to_numpy()


def _record_grades(
    timeline: Timeline, random: np.random.Generator, site: MoodleTerm, placed: pd.DataFrame
) -> None:
    term = site.study.term
    items, totals = _record_grade_items(timeline, site, placed)
    work = site.work.assign(itemid=items[site.work["assessment"]], day=site.work["mark_day"])
    work.loc[work["is_excused"], "day"] = work["due_day"]
    work = work.dropna(subset="day")
    # A few essays are marked too low at first, and put right a week later.
    is_remarked = (work["kind"] == "assign") & work["percent"].notna() & (random.random(len(work)) < 0.03)
    first = work.assign(percent=work["percent"] * np.where(is_remarked, 0.8, 1))
    second = work[is_remarked].assign(day=work["day"] + 7)
    marks = pd.concat([first, second]).sort_values("day", ignore_index=True, kind="stable")
    marks = marks[~(marks["removal_day"] <= marks["day"])]

    # Like Moodle's default, the running total leaves out work that has no mark.
    previous = marks.groupby(["itemid", "userid"])["percent"].shift()
    earned = (marks["weight"] * (marks["percent"] - previous.fillna(0))).groupby(marks["enrolment"]).cumsum()
    counted = (
        (marks["weight"] * (marks["percent"].notna() & previous.isna())).groupby(marks["enrolment"]).cumsum()
    )
    running = marks.assign(
        itemid=totals[marks["offering"]], percent=earned / counted, max_score=100, kind="total"
    )
    changes = pd.concat([marks, running.dropna(subset="percent")], ignore_index=True)
    by_grade = changes.groupby(["itemid", "userid"])
    changes = changes.assign(
        id=timeline.take_ids("mdl_grade_grades", by_grade.ngroups)[by_grade.ngroup()],
        action=np.where(by_grade.cumcount() == 0, 1, 2),
    )
    removed = changes.dropna(subset="removal_day").drop_duplicates("id", keep="last")
    changes = pd.concat([changes, removed.assign(action=3, day=removed["removal_day"])], ignore_index=True)

    at, modified = term.find_times(changes["day"]), term.find_epochs(changes["day"])
    points = (changes["percent"] * changes["max_score"] / 100).round(5)
    grades = changes[["id", "itemid", "userid"]].assign(
        rawgrade=points.where(changes["kind"].isin(["assign", "quiz"])),
        rawgrademax=changes["max_score"],
        finalgrade=points,
        excluded=np.where(changes["is_excused"], modified, 0),
        usermodified=site.courses["teacher"].to_numpy()[changes["offering"]],
        timemodified=modified,
    )
    for action, change in ((1, "insert"), (2, "update"), (3, "delete")):
        is_action = changes["action"] == action
        timeline.record("mdl_grade_grades", at[is_action], grades[is_action], change)  # type: ignore[arg-type]
    history = grades.rename(columns={"id": "oldid"}).assign(
        action=changes["action"],
        source=changes["kind"].map(
            {"assign": "mod/assign", "quiz": "mod/quiz", "exam": "gradebook", "total": "aggregation"}
        ),
    )
    timeline.record("mdl_grade_grades_history", at, history)
