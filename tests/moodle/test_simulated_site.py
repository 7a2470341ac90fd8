"""The simulator's Moodle has the cases that mislead, and the connector reads them."""

from studpred.warehouse.database import Database
from tests.support import query

IN_MOODLE = {
    "a default end": "mdl_course WHERE enddate - startdate = 365 * 86400",
    "expiring enrolments": "mdl_user_enrolments WHERE timeend > 0",
    "relative dates": "mdl_course WHERE relativedatesmode = 1",
    "reopened essays": "mdl_assign_submission WHERE status = 'reopened'",
    "a default team": "mdl_assign_submission WHERE userid = 0 AND groupid = 0",
    "section pages": "mdl_logstore_standard_log WHERE target = 'section'",
    "links to threads": "mdl_logstore_standard_log WHERE target = 'discussion'",
    "section moves": "mdl_user_enrolments JOIN mdl_enrol AS method ON method.id = enrolid "
    "WHERE enrol = 'manual' AND mdl_user_enrolments.status = 1",
}


def test_the_simulated_site_has_every_case(campus):
    with Database(campus.urls["moodle"]) as site:
        assert [
            case for case, rows in IN_MOODLE.items() if not query(site, f"SELECT 1 FROM {rows} LIMIT 1")
        ] == []


def test_each_student_is_set_only_their_own_work(campus_warehouse):
    kinds = query(
        campus_warehouse, "SELECT DISTINCT category, missed_when FROM core.assessments_as_of(current_date)"
    )
    assert sorted(kinds) == [
        ("assign", "overdue"), ("forum", "overdue"), ("lesson", "overdue"), ("lti", "never"), ("manual", "never"),
        ("quiz", "overdue"), ("scorm", "never"), ("workshop", "overdue"),
    ]  # fmt: skip
    barred = query(
        campus_warehouse,
        "SELECT term_code, course_code, student_id, array_agg(title) AS titles FROM core.marks_as_of(current_date) "
        "JOIN core.assessments_as_of(current_date) USING (term_code, course_code, assessment_id) "
        "WHERE status = 'not_assigned' GROUP BY 1, 2, 3",
    )
    assert {("Field trip report",), ("Lab A notes",), ("Lab B notes",)} <= {
        tuple(row.titles) for row in barred
    }
