"""A small university whose scores are written straight into the model store."""

import json
from datetime import date, timedelta

from studpred.pipeline.publish import publish
from studpred.settings import Settings
from studpred.settings.reporting import Watchlist
from tests.support import insert, query

TERM = "2025-01"
NIGHT = date(2025, 2, 10)
# Ids and names that a spreadsheet or a page might take for something else.
ANNS = ["007", "NA", "1e5", "=A1", "12345678901234567890", "2024-01"]
BOBS = [f"bob-{number}" for number in range(6)]
HOSTILE_NAMES = {
    "007": "=1+1",
    "NA": "</script><script>window.injected = 1</script>",
    "1e5": '<img src=x onerror="window.injected = 1"> 100% {students}',
    "=A1": '<r><t>a</t></r></is></c><c r="AZ2"><f>1+1</f></c><c t="inlineStr"><is><r><t>b</t></r>',
    "12345678901234567890": 'José O\'Brien, "Pepe"',
    "2024-01": " @SUM(1)",
}


def on_day(number):
    return NIGHT + timedelta(days=number)


def enrol(warehouse, advisers, courses=("MATH",), term=TERM, start="2025-01-06", end="2025-04-30"):
    """`advisers` maps each student to their adviser. Everyone takes every course."""
    query(
        warehouse,
        """
        INSERT INTO core.terms VALUES (%s, %s, %s) ON CONFLICT DO NOTHING;
        INSERT INTO core.offerings (term_code, course_code, title, start_date, end_date)
        SELECT %s, code, initcap(code), %s, %s FROM unnest(%s) AS code ON CONFLICT DO NOTHING;
        INSERT INTO core.students (student_id, full_name, adviser_id, adviser_name)
        SELECT id, 'Student ' || id, adviser, 'Adviser ' || adviser
        FROM unnest(%s::text[], %s::text[]) AS given (id, adviser) ON CONFLICT DO NOTHING;
        INSERT INTO core.profiles (term_code, student_id, programme)
        SELECT %s, unnest(%s), 'Science' ON CONFLICT DO NOTHING;
        """,
        *(term, start, end, term, start, end, list(courses)),
        *(list(advisers), list(advisers.values()), term, list(advisers)),
    )
    rows = [{"term_code": term, "course_code": c, "student_id": s} for s in advisers for c in courses]
    insert(warehouse, "core.enrolments", rows)


def add_version(warehouse, family, is_baseline=False):
    return query(
        warehouse,
        "INSERT INTO model.versions (family, method, is_baseline, as_of, payload, payload_sha256) "
        "VALUES (%s, 'test method', %s, '2025-01-01', '', '') RETURNING version_id",
        family,
        is_baseline,
    )[0].version_id


def store_scores(warehouse, family, as_of, outputs, term=TERM, is_baseline=False):
    """`outputs` maps (student, course) to a family's outputs. Returns the model version."""
    known = query(warehouse, "SELECT version_id FROM model.versions WHERE family = %s", family)
    version = known[0].version_id if known else add_version(warehouse, family, is_baseline)
    with warehouse.transaction():
        query(warehouse, "DELETE FROM model.score_runs WHERE (family, as_of) = (%s, %s)", family, as_of)
        (run,) = query(
            warehouse,
            "INSERT INTO model.score_runs (family, as_of, version_id) VALUES (%s, %s, %s) RETURNING run_id",
            *(family, as_of, version),
        )
        keys = {"run_id": run.run_id, "term_code": term}
        rows = [
            {**keys, "student_id": student, "course_code": course, "outputs": json.dumps(output)}
            for (student, course), output in outputs.items()
        ]
        insert(warehouse, "model.scores", rows)
    return version


def store_risks(warehouse, as_of, risks, term=TERM):
    """`risks` maps a student (in MATH), or a student and course, to their early-warning risk."""
    outputs = {
        key if isinstance(key, tuple) else (key, "MATH"): {
            "risk": risk,
            "reasons": ["Has not handed in Essay 2", "Was last online 9 days ago"] if risk else [],
            "own_reasons": ["Has not handed in Essay 2"] if risk else [],
            "withdrawal_risk": risk and risk / 2,
            "basis": "this course's history",
            "note": None,
            "is_provisional": False,
            "not_scored_reason": "Too early to tell" if risk is None else None,
        }
        for key, risk in risks.items()
    }
    return store_scores(warehouse, "early_warning", as_of, outputs, term)


def publish_risks(warehouse, as_of, risks, term=TERM, **watchlist):
    store_risks(warehouse, as_of, risks, term)
    return publish(warehouse, Settings(watchlist=Watchlist(**watchlist)), as_of)


def store_other_families(warehouse, as_of, students):
    in_math = [(student, "MATH") for student in students]
    transfer = {"risk": 0.4, "route": "related courses"}
    store_scores(warehouse, "transfer", as_of, dict.fromkeys(in_math, transfer), is_baseline=True)
    forecast = {
        "grade": "C",
        "probability": 0.6,
        "distribution": {"C": 0.6, "F": 0.4},
        "risk": 0.4,
        "withdrawal_risk": 0.0,
        "evidence_risk": 0.4,
        "pass_sentence": "Of 20 similar past students, 12 got C or better.",
        "fail_sentence": "Of 20 similar past students, 8 failed or withdrew.",
    }
    for outcome, grade in (("passed", "C"), ("failed", "F"), ("withdrawn", "W")):
        forecast |= {f"grades_if_{outcome}": {grade: 1}, f"grade_if_{outcome}": grade}
    store_scores(warehouse, "fig", as_of, dict.fromkeys(in_math, forecast))
    outlook = {f"{task}{end}": None for task in ("failed_courses", "loans") for end in ("", "_low", "_high")}
    outlook |= {"average": 55.0, "average_low": 45.0, "average_high": 65.0, "probation_risk": 0.3}
    store_scores(warehouse, "dapamt", as_of, {(student, None): outlook for student in students})
    survey = {"outcome": "overall", "predicted": 5.1, "observed": 4.9, "drivers": ["Feedback lowers it"]}
    groups = {
        (None, code): survey | {"respondents": size, "responses": size}
        for code, size in (("MATH", 5), ("ART", 4))
    }
    store_scores(warehouse, "cream", as_of, groups)


def add_load(warehouse, source, as_of, status="loaded"):
    load = {"source": source, "dataset": "marks", "as_of": as_of, "status": status, "rows_quarantined": 2}
    insert(warehouse, "core.loads", [load])


def add_grades(warehouse, group_sizes):
    """How the early warning proved, for groups of these sizes."""
    (version,) = query(warehouse, "SELECT version_id FROM model.versions WHERE family = 'early_warning'")
    about = {"family": "early_warning", "version_id": version.version_id, "term_code": TERM, "as_of": NIGHT}
    rows = [
        {**about, "student_group": group, "student_count": size, "measure": "AUC", "value": 0.8}
        for group, size in group_sizes.items()
    ]
    insert(warehouse, "model.performance", rows)


def publish_two_advisers(warehouse):
    """Rows in every reporting table. All take MATH, and Bob's students, who study Arts, take ART too.

    Each adviser's risks in MATH are 0.9, 0.75 ... 0.15, ten points up on a week before; Bob's are a point lower.
    """
    enrol(warehouse, dict.fromkeys(ANNS, "ann"))
    enrol(warehouse, dict.fromkeys(BOBS, "bob"), courses=("MATH", "ART"))
    query(warehouse, "UPDATE core.profiles SET programme = 'Arts' WHERE student_id = ANY (%s)", BOBS)
    for student, name in HOSTILE_NAMES.items():
        query(warehouse, "UPDATE core.students SET full_name = %s WHERE student_id = %s", name, student)
    contacts = [{"student_id": student, "contact_date": on_day(-1)} for student in (ANNS[1], BOBS[1])]
    insert(warehouse, "reporting.contacts", contacts)
    risks = {student: 0.9 - 0.15 * place for place, student in enumerate(ANNS)}
    risks |= {student: 0.89 - 0.15 * place for place, student in enumerate(BOBS)}
    risks |= {(student, "ART"): 0.11 for student in BOBS} | {(BOBS[0], "ART"): 0.55}
    publish_risks(warehouse, on_day(-7), {key: risk - 0.1 for key, risk in risks.items()})
    store_other_families(warehouse, NIGHT, ANNS + BOBS)
    publish_risks(warehouse, NIGHT, risks, adviser_capacity=3)
    add_records(warehouse)


def add_records(warehouse):
    """Of a load, of the models' tests, and of how they proved."""
    add_load(warehouse, "moodle", NIGHT)
    add_grades(warehouse, {"all": 12, "contacted": 5, "not contacted": 7})
    backtest = {"held_out": "term 2024-09", "rows": 90, "model": {"AUC": 0.85}, "baseline": {"AUC": 0.7}}
    query(warehouse, "UPDATE model.versions SET backtest = %s", json.dumps(backtest))
    query(
        warehouse,
        "INSERT INTO model.promotions (version_id, reason) SELECT version_id, '' FROM model.versions",
    )


def read_column(database, table, column):
    """By student, for a table with one row for each."""
    return dict(query(database, f"SELECT student_id, {column} FROM reporting.{table}"))


def list_tables(database):
    statement = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'reporting' ORDER BY 1"
    return [row.table_name for row in query(database, statement)]


def read_everything(database):
    return {
        table: query(database, f"SELECT * FROM reporting.{table} AS whole ORDER BY whole::text")
        for table in list_tables(database)
    }
