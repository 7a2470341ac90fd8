"""Work is missed only if it was set for the student, is past their deadline, and was not handed in."""

from tests.moodle.site import find_time

CLASS = range(11, 17)


def in_group(group):
    return {"type": "group", "id": group}


def test_work_for_one_group_is_not_set_for_the_others(site):
    course = site.add_course("BIO101", students=CLASS)
    first, second = site.add_group(course, (11, 12, 13), grouping=7), site.add_group(course, (14, 15))
    pieces = {
        name: site.add_module(course, "assign", name, due="2024-10-01")
        for name in ("group", "not", "grouping")
    }
    site.restrict(pieces["group"], in_group(first))
    site.restrict(pieces["not"], in_group(second), op="!&")
    site.restrict(pieces["grouping"], {"type": "grouping", "id": 7})
    week = site.add("course_sections", course=course, section=1, sequence="")
    site.restrict(week, {"type": "group"}, table="course_sections")
    pieces["section"] = site.add_module(course, "assign", "section", due="2024-10-01", section=week)
    holder = site.add_module(course, "page", "Becomes a subsection")
    site.change("course_modules", holder, module=site.add("modules", name="subsection"))
    site.restrict(holder, in_group(first))
    inner = site.add("course_sections", course=course, section=9, component="mod_subsection", itemid=holder)
    pieces["subsection"] = site.add_module(course, "assign", "subsection", due="2024-10-01", section=inner)
    for piece in pieces.values():
        site.submit_all(piece, (11, 12), "2024-10-01")
    site.grade(pieces["group"], 14, "2024-10-02", 70)  # was in the group then
    site.grade(pieces["group"], 15, "2024-10-02", None)
    site.ingest("2024-10-10")

    def list_barred(name):
        return site.read(
            "marks", "student_id", f"status = 'not_assigned' AND assessment_id = '{pieces[name]}'"
        )

    assert {name: list_barred(name) for name in pieces} == {
        "group": ["S15", "S16"],
        "not": ["S14", "S15"],
        "grouping": ["S14", "S15", "S16"],
        "section": ["S16"],
        "subsection": ["S14", "S15", "S16"],
    }
    assert site.list_missed("2024-10-10") == sorted(
        [*(f"S13 {name}" for name in pieces), "S14 section", "S15 section", "S16 not"]
    )

    site.unenrol(course, 13, "2024-10-11", is_logged=False)  # which empties their groups
    site.change("course_modules", pieces["grouping"], availability=None)
    site.add("groups_members", groupid=first, userid=16, timeadded=0)
    site.ingest("2024-10-11")
    assert (list_barred("group"), list_barred("grouping")) == (["S15"], [])


def test_work_that_a_student_was_not_set_does_not_fail_them(site):
    site.settings["grading"] = {"pass_mark": 50}
    for name, gradepass in (("POINTS", 100), ("PERCENT", 0), ("ZEROED", 100)):
        course = site.add_course(name, students=CLASS, gradepass=gradepass)
        site.change("grade_items", course, grademax=200)
        site.change("grade_categories", course, aggregateonlygraded=int(name != "ZEROED"))
        report, exam = (site.add_module(course, "assign", title) for title in ("Report", "Exam"))
        site.restrict(report, in_group(site.add_group(course, (11, 12, 13, 14))))
        for user, points in zip(CLASS, (60, 60, 60, 57, 57, 45), strict=True):
            site.grade(exam, user, "2024-12-01", points)
            if user < 14:
                site.grade(report, user, "2024-12-01", points)
                site.grade(course, user, "2024-12-01", 2 * points, 200)
            else:
                site.grade(course, user, "2024-12-01", points, 200 if name == "ZEROED" else 100)
        for user in CLASS:
            site.unenrol(course, user, "2025-02-01")
    site.ingest("2025-03-01")
    assert site.read("results", "course_code, student_id, outcome", "student_id > 'S13'") == [
        "PERCENT S14 failed", "PERCENT S15 passed", "PERCENT S16 failed",
        "POINTS S14 failed", "POINTS S15 passed", "POINTS S16 failed",
        "ZEROED S14 failed", "ZEROED S15 pending", "ZEROED S16 pending",
    ]  # fmt: skip


def test_work_that_may_be_closed_to_a_student_is_never_missed(site):
    course = site.add_course("BIO101", students=CLASS)
    conditions = {
        "after a lesson": {"type": "completion", "cm": 1, "e": 1},
        "by profile": {"type": "profile", "sf": "department", "op": "isequalto", "v": "Nursing"},
        "opened in time": {"type": "date", "d": ">=", "t": find_time("2024-09-20")},
        "opens too late": {"type": "date", "d": ">=", "t": find_time("2024-10-05")},
        "closed last year": {"type": "date", "d": "<", "t": find_time("2023-10-05")},
    }
    pieces = {
        name: site.add_module(course, "assign", name, due="2024-10-01")
        for name in (*conditions, "hidden", "broken")
    }
    for name, condition in conditions.items():
        site.restrict(pieces[name], condition)
    site.change("course_modules", pieces["hidden"], visible=0)
    site.change("course_modules", pieces["broken"], availability='{"op": "&", "c": [')
    for piece in pieces.values():
        site.submit_all(piece, range(11, 16), "2024-10-01")
    site.ingest("2024-10-10")
    assert site.read("assessments", "title", "missed_when = 'overdue'") == ["opened in time"]
    assert site.list_missed("2024-10-10") == ["S16 opened in time"]


def test_each_kind_of_work_has_its_deadline_and_its_hand_ins(site):
    site.run(
        "ALTER TABLE mdl_quiz ADD duedate bigint DEFAULT 0; ALTER TABLE mdl_quiz_overrides ADD duedate bigint"
    )
    course = site.add_course("BIO101", students=(11, 12, 13))
    kinds = ("lesson", "forum", "workshop", "scorm", "quiz")
    lesson, forum, workshop, _, quiz = (
        site.add_module(course, kind, kind, due="2024-10-12") for kind in kinds
    )
    site.change("workshop", workshop, assessmentend=find_time("2024-10-19"))
    site.add(
        "grade_items", id=900, courseid=course, categoryid=course, itemname="reviews", itemtype="mod",
        itemmodule="workshop", iteminstance=workshop, itemnumber=1, grademax=20, gradepass=0, aggregationcoef=1,
        sortorder=3,
    )  # fmt: skip
    site.change("quiz", quiz, duedate=find_time("2024-10-11"))
    site.add("quiz_overrides", quiz=quiz, userid=12, duedate=0)
    site.add("quiz_overrides", quiz=quiz, userid=13, duedate=find_time("2024-10-25"), timeclose=0)
    for name in ("expected", "lesson"):
        module = lesson if name == "lesson" else site.add_module(course, "assign", name)
        site.change("course_modules", module, completionexpected=find_time("2024-10-05"))
    site.change("assign", site.add_module(course, "assign", "cut off"), cutoffdate=find_time("2024-10-30"))
    for day in ("2024-10-20", "2024-10-27"):
        site.add(
            "lesson_overrides", lessonid=lesson, groupid=site.add_group(course, [13]), deadline=find_time(day)
        )

    thread = site.add("forum_discussions", forum=forum)
    for user in (11, 12):
        time = find_time(f"2024-10-0{user - 10}")
        site.add("lesson_grades", lessonid=lesson, userid=user, completed=time)
        site.add("forum_posts", discussion=thread, userid=user, created=time)
        site.add("workshop_submissions", workshopid=workshop, authorid=user, timecreated=time)
    site.add("forum_posts", discussion=thread, userid=13, created=find_time("2024-10-03"), deleted=1)
    site.add(
        "quiz_attempts", quiz=quiz, userid=11, timestart=0, timemodified=0, timefinish=find_time("2024-10-13")
    )
    site.ingest("2024-10-14")

    assert site.read("assessments", "title, due_date, missed_when") == [
        "cut off 2024-10-30 overdue", "expected 2024-10-05 overdue", "forum 2024-10-12 overdue",
        "lesson 2024-10-12 overdue", "quiz 2024-10-11 overdue", "reviews 2024-10-19 never", "scorm 2024-10-12 never",
        "workshop 2024-10-12 overdue",
    ]  # fmt: skip
    assert site.read("extensions", "student_id, due_date") == [
        "S12 2024-10-12",
        "S13 2024-10-25",
        "S13 2024-10-27",
    ]
    assert site.read("submissions", "student_id, submitted_date") == [
        *3 * ["S11 2024-10-01"], "S11 2024-10-13", *3 * ["S12 2024-10-02"],
    ]  # fmt: skip
    assert site.list_missed("2024-10-10") == []
    assert site.list_missed("2024-10-14") == ["S12 quiz", "S13 forum", "S13 workshop"]


def test_unmarked_is_not_missed_where_hand_ins_cannot_be_seen_or_nothing_is_due(site):
    course = site.add_course("BIO101", students=CLASS)
    pieces = {
        name: site.add_module(course, "lti", name)
        for name in ("lti", "turnitintooltwo", "h5pactivity", "manual")
    }
    for name in ("turnitintooltwo", "h5pactivity"):
        site.change("course_modules", pieces[name], module=site.add("modules", name=name))
        site.change("grade_items", pieces[name], itemmodule=name)
    site.change("grade_items", pieces["manual"], itemtype="manual", itemmodule=None, iteminstance=None)
    site.run("UPDATE mdl_course_modules SET completionexpected = %s", find_time("2024-10-01"))
    for name in ("offline", "online", "undated"):
        pieces[name] = site.add_module(
            course, "assign", name, due=None if name == "undated" else "2024-10-01"
        )
    site.change("assign", pieces["offline"], nosubmissions=1)
    for piece in pieces.values():
        for user in range(11, 16):
            site.grade(piece, user, "2024-10-05", 60)
    site.ingest("2024-10-10")
    assert site.read("assessments", "title", "missed_when = 'overdue'") == ["online", "undated"]
    assert len(site.read("marks", "score", "status = 'marked'")) == 5 * len(pieces)
    assert site.list_missed("2024-10-10") == ["S16 online"]

    site.run("DROP TABLE mdl_assign_user_flags")  # so extensions cannot be seen
    site.ingest("2024-10-11")
    assert site.list_missed("2024-10-11") == []


def test_a_hand_in_stands_when_it_is_reopened_or_sent_back(site):
    course = site.add_course("BIO101", students=(11, 12, 13))
    essay = site.add_module(course, "assign", "Essay", due="2024-10-01")
    site.submit(essay, 11, "2024-09-30", latest=0)
    site.submit(essay, 11, "2024-10-07", status="reopened", attemptnumber=1)
    for user in (12, 13):
        site.submit(essay, user, "2024-10-07", status="draft")
    event = {"contextlevel": 70, "contextinstanceid": essay, "target": "assessable", "action": "submitted"}
    site.log(course, 12, "2024-10-01", **event)
    site.ingest("2024-10-10")
    assert site.read("submissions", "student_id, submitted_date") == ["S11 2024-09-30", "S12 2024-10-01"]
    assert site.list_missed("2024-10-10") == ["S13 Essay"]


def test_deadlines_follow_a_late_start(site):
    fixed, relative = (site.add_course(name, students=[11]) for name in ("FIXED", "RELATIVE"))
    site.change("course", relative, relativedatesmode=1)
    for course in (fixed, relative):
        essay = site.add_module(course, "assign", "Essay", due="2024-09-20")
        site.add_module(course, "quiz", "Quiz", due="2024-10-01")
        for user, day in ((12, "2024-09-12"), (13, "2024-09-12"), (14, "2024-09-25")):
            site.change("user_enrolments", site.enrol(course, user, day), timestart=find_time(day))
        site.add("assign_overrides", assignid=essay, userid=13, duedate=find_time("2024-09-22"))
    site.ingest("2024-10-10")
    assert site.read("extensions", "course_code, student_id, due_date") == [
        "FIXED S13 2024-09-22", "FIXED S14",
        "RELATIVE S12 2024-09-30", "RELATIVE S13 2024-09-22", "RELATIVE S14 2024-10-13",
    ]  # fmt: skip


def test_the_default_team_is_credited(site):
    course = site.add_course("BIO101", students=CLASS)
    site.add_group(course, (11, 12, 13), grouping=7)
    site.add_group(course, [13], grouping=7)
    site.add_group(course, [14])  # outside the grouping
    site.add_group(course, (11, 15), grouping=7, participation=0)
    project, strict = (
        site.add_module(course, "assign", name, due="2024-10-01") for name in ("Project", "Strict")
    )
    site.change("assign", project, teamsubmission=1, teamsubmissiongroupingid=7)
    site.change("assign", strict, teamsubmission=1, preventsubmissionnotingroup=1)
    site.submit(project, 0, "2024-10-01")
    site.ingest("2024-10-10")
    assert site.read("submissions", "student_id") == ["S13", "S14", "S15", "S16"]
    assert site.read("extensions", "student_id, due_date") == ["S13", "S15", "S16"]  # who cannot hand in
    assert site.list_missed("2024-10-10") == ["S11 Project", "S12 Project"]
