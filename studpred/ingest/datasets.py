"""Every dataset that a source or a file can bring, in the order in which they load.

Staging tables, suites, merges, starter queries and `studpred check` all follow from these entries.
"""

from studpred.ingest.description import Column, Dataset, Expiry, Kind, Rule

PERCENTAGE = (0, 100)
TERM = Column("term_code", is_required=True)
COURSE = Column("course_code", is_required=True)
STUDENT = Column("student_id", is_required=True)
ASSESSMENT = Column("assessment_id", is_required=True)
ACTIVITY = Column("activity_id", is_required=True)
TITLE = Column("title")
POSITION = Column("position", "integer", note="display order within the offering")
EVENT_DATE = Column("event_date", "date", is_required=True)
EVENT_COUNT = Column("event_count", "integer", default="1", bounds=(0, 1_000_000))
DATES_IN_ORDER = Rule("end_date is before start_date", "fact.start_date <= fact.end_date")
VALIDITY_IN_ORDER = Rule("valid_until is before valid_from", "fact.valid_from <= fact.valid_until")
NOT_IN_FUTURE = Rule("it is dated in the future", "fact.event_date <= setting.latest_date")
OLD_EVENTS = Expiry("events", "fact.event_date < setting.first_kept_date")


def _refuse_fractions(score: str, group: str, pass_marks: str, stated_outcome: str = "NULL") -> Rule:
    """Taken as a percentage, 0.62 would fail a student who passed. In a class that all failed, it may be one."""
    value, in_group = f"given.{score}", f"OVER (PARTITION BY {group})"
    return Rule(
        f"{score} is a fraction of 1, but grades and pass marks are out of 100",
        f"NOT ({value} > 0 AND max({value}) {in_group} <= 1 "
        f"AND bool_or({value} > 0 AND {value} < 1 AND {stated_outcome} IS DISTINCT FROM 'failed') {in_group} "
        f"AND coalesce({pass_marks}, setting.lowest_passing_score, 100) > 1)",
    )


_DATASETS = (
    Dataset(
        "terms",
        Kind.CURRENT,
        "One row for each term. Terms may overlap.",
        key=(TERM,),
        values=(Column("start_date", "date", is_required=True), Column("end_date", "date", is_required=True)),
        rules=(DATES_IN_ORDER,),
    ),
    Dataset(
        "offerings",
        Kind.CURRENT,
        "One row for each run of a course in a term.",
        key=(TERM, COURSE),
        values=(
            TITLE,
            Column("start_date", "date", default="term.start_date", note="the term's, if left out"),
            Column("end_date", "date", default="term.end_date", note="the term's, if left out"),
            Column("credits", "float8", bounds=(0, 1000)),
            Column("pass_mark", "float8", bounds=PERCENTAGE, note="a percentage"),
        ),
        references=("term",),
        rules=(DATES_IN_ORDER,),
    ),
    Dataset(
        "students",
        Kind.CURRENT,
        "One row for each student, past ones included.",
        key=(STUDENT,),
        values=(
            Column("full_name", is_settled=True),
            *map(Column, ("email", "adviser_id", "adviser_name")),
            Column("entry_score", "float8", bounds=(-1_000_000, 1_000_000), note="on any one scale"),
            Column("left_date", "date", note="from this date they are no longer studying"),
            Column("left_reason", allowed=("graduated", "withdrew", "leave", "other")),
        ),
    ),
    Dataset(
        "identities",
        Kind.CURRENT,
        "A student's id in another source, such as a card number.",
        key=(
            Column("id_system", is_required=True, note="the name of that source, such as 'cards'"),
            Column("external_id", is_required=True),
            Column("valid_from", "date", default="'-infinity'"),
        ),
        values=(
            Column("student_id", is_required=True, is_settled=True),
            Column("valid_until", "date", note="the last day"),
        ),
        references=("student",),
        rules=(VALIDITY_IN_ORDER,),
    ),
    Dataset(
        "course_links",
        Kind.CURRENT,
        "The offerings that a Moodle course serves, where its name does not tell.",
        key=(Column("moodle_course", is_required=True, note="its short name, ID number or id"), TERM, COURSE),
        values=(Column("valid_from", "date"), Column("valid_until", "date", note="the last day")),
        references=("offering",),
        rules=(VALIDITY_IN_ORDER,),
    ),
    Dataset(
        "staff",
        Kind.CURRENT,
        "One row for each student, programme or offering that a member of staff looks after.",
        key=(
            Column("staff_id", is_required=True),
            Column("student_id", default="''", note="for an adviser"),
            Column("programme", default="''", note="for a programme's director"),
            Column("term_code", default="''", note="with course_code, for a lecturer"),
            Column("course_code", default="''"),
        ),
        values=(Column("full_name"), Column("email")),
        references=("offering", "student"),
        rules=(
            Rule(
                "it names more than one of student_id, programme and course_code",
                "num_nonnulls(given.student_id, given.programme, given.course_code) <= 1",
            ),
            Rule("term_code is given without course_code", "fact.term_code = '' OR fact.course_code <> ''"),
        ),
    ),
    Dataset(
        "profiles",
        Kind.VERSIONED,
        "What each student was studying in each term.",
        key=(STUDENT, TERM),
        values=(
            Column("programme", is_settled=True),
            Column("year_of_study", "integer", bounds=(0, 20)),
            *map(Column, ("study_mode", "prior_education")),
            Column("term_credits", "float8", bounds=(0, 1000)),
        ),
        references=("term", "student"),
        is_combined=True,
    ),
    Dataset(
        "demographics",
        Kind.CURRENT,
        "For the fairness audit only. Never an input to a prediction.",
        key=(STUDENT,),
        values=tuple(
            map(Column, ("gender", "ethnicity", "age_band", "disability", "region", "deprivation_band"))
        ),
        references=("student",),
    ),
    Dataset(
        "enrolments",
        Kind.VERSIONED,
        "One row for each student in each offering, those who withdrew included.",
        key=(TERM, COURSE, STUDENT),
        values=(
            Column("enrolled_date", "date", is_settled=True),
            Column("withdrawn_date", "date"),
            Column("previous_attempts", "integer", bounds=(0, 100)),
        ),
        references=("offering", "student"),
        rules=(Rule("withdrawn_date is before enrolled_date", "fact.enrolled_date <= fact.withdrawn_date"),),
        preference="withdrawn_date DESC NULLS FIRST, enrolled_date, previous_attempts",
    ),
    Dataset(
        "results",
        Kind.VERSIONED,
        "Final results. Give any of outcome, grade and score; the rest follow from [grading].",
        key=(
            TERM,
            COURSE,
            STUDENT,
            Column("attempt", "integer", default="1", bounds=(1, 100), note="a resit is 2"),
        ),
        values=(
            Column(
                "outcome",
                default="graded.outcome",
                allowed=("passed", "failed", "withdrawn", "leave", "pending"),
                is_settled=True,
            ),
            Column("grade", canonical="graded.grade", is_settled=True),
            Column(
                "score",
                "float8",
                default="graded.score",
                bounds=PERCENTAGE,
                note="a percentage",
                is_settled=True,
            ),
        ),
        references=("offering", "student"),
        joins=("graded",),
        rules=(
            Rule("grade is not among the grades in [grading]", "fact.outcome IS NOT NULL"),
            _refuse_fractions(
                "score",
                "given.term_code, given.course_code",
                "offering.pass_mark, setting.pass_mark",
                "coalesce(given.outcome, coded.outcome)",
            ),
        ),
        is_substantial="held.outcome <> 'pending'",
        presumed_known="offering.end_date + setting.result_lag_days",
    ),
    Dataset(
        "term_averages",
        Kind.VERSIONED,
        "Only where there are no course scores to compute them from.",
        key=(STUDENT, TERM),
        values=(Column("average", "float8", is_required=True, bounds=PERCENTAGE, note="a percentage"),),
        references=("term", "student"),
        rules=(_refuse_fractions("average", "given.term_code", "setting.pass_mark"),),
        presumed_known="term.end_date + setting.result_lag_days",
    ),
    Dataset(
        "assessments",
        Kind.VERSIONED,
        "Each piece of marked work. Leave out computed totals.",
        key=(TERM, COURSE, ASSESSMENT),
        values=(
            TITLE,
            Column("category"),
            Column(
                "weight", "float8", bounds=(0, 1_000_000), note="relative to the offering's other assessments"
            ),
            Column("max_score", "float8", default="100", bounds=(0, 1_000_000), note="100, if left out"),
            Column("due_date", "date"),
            POSITION,
            Column(
                "missed_when",
                allowed=("overdue", "never"),
                note="overdue: only past a due date; never: hand-ins cannot be seen",
            ),
        ),
        references=("offering",),
        rules=(Rule("max_score is 0", "fact.max_score <> 0"),),
    ),
    Dataset(
        "extensions",
        Kind.VERSIONED,
        "A student's own due date, where it differs from the assessment's.",
        key=(TERM, COURSE, STUDENT, ASSESSMENT),
        values=(Column("due_date", "date", note="NULL lifts the deadline"),),
        references=("offering", "student", "assessment"),
        is_substantial="held.due_date IS NOT NULL",
    ),
    Dataset(
        "submissions",
        Kind.VERSIONED,
        "Work handed in. Leave out drafts.",
        key=(TERM, COURSE, STUDENT, ASSESSMENT),
        values=(Column("submitted_date", "date", is_required=True, is_settled=True),),
        references=("offering", "student", "assessment"),
        presumed_known="fact.submitted_date",
        is_self_dating=True,
        preference="submitted_date",
    ),
    Dataset(
        "marks",
        Kind.VERSIONED,
        "One row for each student and assessment. Its known_date is the day the mark was given.",
        key=(TERM, COURSE, STUDENT, ASSESSMENT),
        values=(
            Column(
                "status",
                default="CASE WHEN given.score IS NULL THEN 'unmarked' ELSE 'marked' END",
                allowed=("marked", "unmarked", "excused", "not_assigned"),
            ),
            Column("score", "float8", note="out of the assessment's max_score", is_settled=True),
        ),
        references=("offering", "student", "assessment"),
        joins=("submission",),
        is_substantial="held.status = 'marked'",
        rules=(
            Rule("it is marked but has no score", "fact.status <> 'marked' OR fact.score IS NOT NULL"),
            # Extra credit may pass the maximum, but not by this much.
            Rule(
                "score is outside 0 to 1.5 times max_score",
                "fact.score BETWEEN 0 AND 1.5 * assessment.max_score",
            ),
        ),
        presumed_known="coalesce(greatest(submission.submitted_date, assessment.due_date), offering.end_date)"
        " + setting.mark_lag_days",
    ),
    Dataset(
        "attendance",
        Kind.VERSIONED,
        "One row for each student at each session whose register was taken.",
        key=(
            TERM,
            COURSE,
            STUDENT,
            Column("session_date", "date", is_required=True),
            Column("session_id", default="''", note="needed where a day has several sessions"),
        ),
        values=(
            Column(
                "status", is_required=True, allowed=("present", "late", "absent", "excused"), is_settled=True
            ),
        ),
        references=("offering", "student"),
        presumed_known="fact.session_date",
        is_self_dating=True,
        expiry=Expiry("attendance", "fact.session_date < setting.first_kept_date"),
    ),
    Dataset(
        "signals",
        Kind.VERSIONED,
        "The institution's own dated facts. Each name needs a [signals.NAME] section to count.",
        key=(STUDENT, Column("name", is_required=True), Column("valid_from", "date", is_required=True)),
        values=(
            Column("value", "float8", is_required=True, bounds=(-(10**12), 10**12), note="1 for a flag"),
            Column("valid_until", "date", note="the last day"),
        ),
        references=("student",),
        rules=(VALIDITY_IN_ORDER,),
        presumed_known="fact.valid_from",
        # One with no last day ends, for this purpose, with the student's last course.
        expiry=Expiry(
            "signals",
            "fact.valid_from < setting.first_kept_date AND coalesce(fact.valid_until, ("
            "SELECT max(end_date) FROM core.enrolments JOIN core.offerings USING (term_code, course_code) "
            "WHERE student_id = fact.student_id)) < setting.first_kept_date",
        ),
    ),
    Dataset(
        "activities",
        Kind.CURRENT,
        "The pages, forums, quizzes and so on of each offering.",
        key=(TERM, COURSE, ACTIVITY),
        values=(
            Column("activity_type", is_required=True, note="such as forum, page or quiz"),
            TITLE,
            POSITION,
        ),
        references=("offering",),
    ),
    Dataset(
        "survey_answers",
        Kind.CURRENT,
        "One row for each answered item of each response.",
        key=(
            Column("response_id", is_required=True),
            Column("item_code", is_required=True, note="as in [survey]"),
        ),
        values=(
            Column("rating", "integer", is_required=True, is_settled=True),
            Column("submitted_date", "date", is_required=True),
            Column("student_id", note="NULL, if anonymous"),
            *map(Column, ("term_code", "course_code")),
        ),
        references=("term", "offering", "student"),
        rules=(Rule("rating is outside the levels in [survey]", "fact.rating BETWEEN 1 AND setting.levels"),),
    ),
    Dataset(
        "activity",
        Kind.EVENTS,
        "One row each time a student opens an activity.",
        key=(TERM, COURSE, STUDENT, ACTIVITY, EVENT_DATE),
        values=(EVENT_COUNT,),
        references=("offering", "student"),
        rules=(NOT_IN_FUTURE,),
        # A term's views go together.
        expiry=Expiry(
            "events",
            f"{OLD_EVENTS.is_past} AND fact.term_code IN "
            "(SELECT term_code FROM core.terms WHERE end_date < setting.first_kept_date)",
        ),
        table="daily_activity",
    ),
    Dataset(
        "swipes",
        Kind.EVENTS,
        "One row for each entry to a library or dormitory.",
        key=(
            STUDENT,
            Column("place", is_required=True, allowed=("library", "dormitory")),
            EVENT_DATE,
            Column("event_hour", "integer"),
        ),
        values=(EVENT_COUNT,),
        references=("student",),
        rules=(NOT_IN_FUTURE,),
        expiry=OLD_EVENTS,
        table="hourly_swipes",
    ),
    Dataset(
        "loans",
        Kind.EVENTS,
        "One row for each item borrowed.",
        key=(STUDENT, EVENT_DATE),
        values=(EVENT_COUNT,),
        references=("student",),
        rules=(NOT_IN_FUTURE,),
        expiry=OLD_EVENTS,
        table="daily_loans",
    ),
)
DATASETS = {dataset.name: dataset for dataset in _DATASETS}
