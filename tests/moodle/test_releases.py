"""What differs between Moodle's releases, and what its source does that the tables' names would not suggest."""

from tests.moodle.site import find_time


def test_a_site_without_the_columns_that_came_after_4_1_loads(site):
    course = site.add_course("BIO101", students=(11, 12, 13))
    essay = site.add_module(course, "assign", "Essay", due="2024-10-01")
    site.change("assign", essay, teamsubmission=1)
    site.submit(essay, 0, "2024-10-01", groupid=site.add_group(course, (11, 12)))
    site.run(
        "ALTER TABLE mdl_groups DROP participation; ALTER TABLE mdl_course_sections DROP component, DROP itemid"
    )
    site.ingest("2024-10-10")
    assert site.list_missed("2024-10-10") == ["S13 Essay"]


def test_a_question_bank_is_no_activity(site):
    course = site.add_course("BIO101", students=[11])
    site.add("modules", id=99, name="qbank")
    site.change("course_modules", site.add_module(course, "page", "Questions"), module=99)
    site.add_module(course, "page", "Syllabus")
    site.ingest("2024-09-10")
    assert site.read("activities", "position, title") == ["0 Course page", "1 Syllabus"]


def test_a_course_that_is_being_deleted_in_the_background_keeps_its_marks(site):
    site.run("ALTER TABLE mdl_course ADD deletioninprogress smallint")
    course = site.add_course("BIO101", students=[11])
    site.grade(site.add_module(course, "assign", "Essay", due="2024-10-01"), 11, "2024-10-05", 70)
    site.ingest("2024-10-10")
    site.change("course", course, deletioninprogress=1)
    site.run("DELETE FROM mdl_grade_items WHERE itemtype = 'mod'")
    site.ingest("2024-10-11")
    assert site.read("marks", "student_id, score") == ["S11 70"]


def test_a_lesson_with_no_questions_is_handed_in_by_reaching_its_end(site):
    course = site.add_course("BIO101", students=(11, 12))
    lesson = site.add_module(course, "lesson", "Reading", due="2024-10-01")
    for user, completed in ((11, 1), (12, 0)):
        site.add(
            "lesson_timer",
            lessonid=lesson,
            userid=user,
            lessontime=find_time("2024-10-01"),
            completed=completed,
        )
    site.ingest("2024-10-10")
    assert site.list_missed("2024-10-10") == ["S12 Reading"]


def test_work_is_not_missed_in_a_course_that_is_hidden_while_it_runs(site):
    for name, end in (("BIO101", "2024-12-13"), ("BIO102", "2024-10-04")):
        course = site.add_course(name, end=end, students=[11])
        site.add_module(course, "assign", "Essay", due="2024-10-01")
        site.change("course", course, visible=0)
    site.ingest("2024-10-10")
    assert site.read("assessments", "course_code, missed_when") == ["BIO101 never", "BIO102 overdue"]
