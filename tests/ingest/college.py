"""A tiny source whose tables already have the datasets' shapes, for tests to change at will."""

import json
from datetime import date, timedelta

from studpred.pipeline.ingest import ingest_source
from studpred.settings import Settings
from tests.commands import run_command
from tests.support import query

MONDAY = date(2025, 3, 3)
REGISTER = ("terms", "offerings", "students")
TABLES = """
CREATE TABLE terms (term_code text, start_date date, end_date date);
CREATE TABLE offerings (term_code text, course_code text, end_date date, pass_mark numeric);
CREATE TABLE students (student_id text, full_name text);
CREATE TABLE identities (id_system text, external_id text, student_id text, valid_from date, valid_until date);
CREATE TABLE enrolments (term_code text, course_code text, student_id text, enrolled_date date, withdrawn_date date);
CREATE TABLE results (term_code text, course_code text, student_id text, grade text, score numeric, known_date date);
CREATE TABLE swipes (event_id bigserial, student_id text, place text, occurred_at timestamptz);
INSERT INTO terms VALUES ('2025-01', '2025-01-06', '2025-05-30');
INSERT INTO offerings VALUES ('2025-01', 'ART', NULL, 50), ('2025-01', 'BIO', NULL, 50);
INSERT INTO students VALUES ('007', 'Ada Ash'), ('NA', 'Ben Birch'), ('3', 'Cy Cedar');
"""


def day(number):
    return MONDAY + timedelta(days=number)


class College:
    def __init__(self, source, warehouse, folder):
        self.source, self.warehouse, self.folder = source, warehouse, folder / "queries"
        self.folder.mkdir()
        self.options = {
            "campus": {"time_zone": "Europe/London"},
            "sources": {"college": {"queries": self.folder}},
        }
        self.offer(*REGISTER)

    @property
    def settings(self):
        return Settings.model_validate(self.options)

    def offer(self, *datasets, **selects):
        for dataset, select in ({name: f"SELECT * FROM {name}" for name in datasets} | selects).items():
            (self.folder / f"{dataset}.sql").write_text(select)

    def run(self, statement, *parameters):
        return query(self.source, statement, *parameters)

    def read(self, statement, *parameters):
        return [
            tuple(row) if len(row) > 1 else row[0] for row in query(self.warehouse, statement, *parameters)
        ]

    def swipe(self, when, count=1, student="007", **other):
        """A date stands for its noon."""
        when = f"{when} 12:00Z" if isinstance(when, date) else when
        self.run(
            """INSERT INTO swipes SELECT coalesce(%s, nextval('swipes_event_id_seq')), %s, %s, %s
            FROM generate_series(1, %s)""",
            *(other.get("event_id"), student, other.get("place", "library"), when, count),
        )

    def load(self, night=0, **options):
        return ingest_source(self.warehouse, self.settings, "college", day(night), **options)

    def command(self, *arguments, night=None):
        """Runs the real command with these settings. Returns its exit code and all that it printed."""
        lines = [
            f"[sources.{name}]\nqueries = {json.dumps(str(source['queries']))}"
            for name, source in self.options["sources"].items()
        ]
        for section, values in self.options.items():
            if section != "sources":
                lines += [
                    f"[{section}]",
                    *(f"{name} = {json.dumps(value)}" for name, value in values.items()),
                ]
        (self.folder.parent / "studpred.toml").write_text("\n".join(lines))
        dated = [] if night is None else ["--as-of", day(night)]
        done = run_command(
            *arguments, *dated, folder=self.folder.parent, STUDPRED_DATABASE_URL=self.warehouse.url
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stdout + done.stderr

    def succeed(self, *arguments, night=None):
        code, output = self.command(*arguments, night=night)
        assert code == 0, output
        return output

    def fail(self, *arguments, night=None):
        code, output = self.command(*arguments, night=night)
        assert code == 1, output
        return output

    def enrol_class(self, size=40):
        """Students s1, s2 and so on, each in both offerings."""
        self.offer("enrolments")
        self.run(
            """INSERT INTO students SELECT 's' || n, 'Student ' || n FROM generate_series(1, %s) AS n;
            INSERT INTO enrolments SELECT term_code, course_code, student_id, date '2025-01-02'
            FROM offerings, students WHERE student_id LIKE 's%%'""",
            size,
        )

    def count_swipes(self):
        return self.read("SELECT coalesce(sum(event_count), 0) FROM core.hourly_swipes")[0]

    def read_report(self, dataset):
        statement = "SELECT * FROM reporting.data_quality WHERE is_latest AND dataset = %s"
        return query(self.warehouse, statement, dataset)[0]


def read_state(warehouse, tables):
    """What is true now, leaving aside since when it has been known."""
    state = {}
    for table in tables:
        rows = query(
            warehouse,
            f"""SELECT (to_jsonb(t) - '{{known_from,known_until,event_count,changed_date}}'::text[])::text AS fact,
                sum(coalesce(to_jsonb(t) -> 'event_count', '1')::int) AS count
            FROM core.{table} AS t WHERE coalesce(to_jsonb(t) ->> 'known_until', 'infinity') = 'infinity'
                AND to_jsonb(t) ->> 'event_count' IS DISTINCT FROM '0'
            GROUP BY 1""",
        )
        state[table] = dict(rows)
    return state


def assert_rows_add_up(warehouse):
    loads = query(warehouse, "SELECT * FROM core.loads WHERE status = 'loaded'")
    assert loads
    for load in loads:
        assert load.rows_read == load.rows_merged + load.rows_quarantined + load.rows_filtered, load
        assert load.rows_filtered == sum(load.filters.values())
        assert load.rows_quarantined == sum(check["failed_rows"] for check in load.checks)
