"""Things that go wrong at a source, and an operator who does only what the messages say."""

import re
import shutil
from dataclasses import dataclass
from datetime import date

from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.warehouse.database import Database
from tests.campus_fixtures import find_name
from tests.commands import run_command
from tests.support import query, read_rows

LIST_TABLES = ("reporting.course_risk", "reporting.student_overview", "reporting.risk_history")
NOWHERE = "/no_such_database"


@dataclass
class Operator:
    url: str  # the warehouse's
    environment: dict[str, str]
    night: date

    def run(self, *arguments, urls=None):
        """Returns the exit code and all that was printed. `urls` stand in for those sources' own."""
        others = {f"STUDPRED_{source.upper()}_URL": url for source, url in (urls or {}).items()}
        dated = ["--as-of", self.night] if arguments[0] in ("ingest", "repair", "reconcile", "score") else []
        done = run_command(
            *arguments, *dated, **self.environment | others | {"STUDPRED_DATABASE_URL": self.url}
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stdout + done.stderr

    def succeed(self, *arguments, urls=None):
        code, output = self.run(*arguments, urls=urls)
        assert code == 0, output
        return output

    def follow(self, output, word, urls=None):
        """Runs the first command in `output` that holds `word`."""
        return self.succeed(*re.search(rf"`studpred ([^`]*{word}[^`]*)`", output)[1].split(), urls=urls)

    def pass_night(self, urls=None):
        return self.succeed("ingest", urls=urls) + self.succeed("score")

    def read(self, statement, *parameters):
        with Database(self.url) as warehouse:
            return query(warehouse, statement, *parameters)

    def read_state(self, renamed=None):
        """Every version of every fact, and the list. `renamed` gives the former name of each new one."""
        tables = [*LIST_TABLES, "core.coverage", "(SELECT student_id FROM core.opt_outs)"]
        tables.append("(SELECT student_id, contact_date FROM reporting.contacts)")
        for name, dataset in DATASETS.items():
            key = ", ".join(column.name for column in dataset.key)
            summed = f"(SELECT {key}, sum(event_count) FROM core.{dataset.table} GROUP BY {key})"
            tables.append(summed if dataset.kind is Kind.EVENTS else f"core.{name}")
        with Database(self.url) as warehouse:
            state = {table: "\n".join(read_rows(warehouse, table)) for table in tables}
        for new, old in (renamed or {}).items():
            state = {table: rows.replace(new, old) for table, rows in state.items()}
        return {table: sorted(rows.splitlines()) for table, rows in state.items()}


def assert_same(state, expected):
    """Shows a few rows, where pytest would take minutes to compare them all."""
    differences = {
        table: (sorted(set(rows) - set(expected[table]))[:2], sorted(set(expected[table]) - set(rows))[:2])
        for table, rows in state.items()
        if rows != expected[table]
    }
    assert not differences, "\n".join(
        f"{table}\n  has {has}\n  not {lacks}" for table, (has, lacks) in differences.items()
    )


class Mishaps:
    """Each method gives the addresses of sources to which something has happened. The real ones are left alone."""

    def __init__(self, campus, create_database):
        self.campus, self.create_database = campus, create_database
        self.term = campus.terms[-1].code
        self.student, self.course = self._run(
            campus.urls["records"],
            """SELECT student_id, course FROM registration WHERE term = %s AND withdrawn_on IS NULL
            ORDER BY attempt DESC, id LIMIT 1""",
            self.term,
        )[0]

    def _run(self, url, statement, *parameters):
        with Database(url) as source:
            return query(source, statement, *parameters)

    def change(self, **statements):
        urls = {source: self.create_database(find_name(self.campus.urls[source])) for source in statements}
        for source, statement in statements.items():
            self._run(urls[source], statement)
        return urls

    def _replace(self, source, column, old, new):
        tables = self._run(
            self.campus.urls[source],
            "SELECT table_name FROM information_schema.columns WHERE table_schema = 'public' AND column_name = %s",
            column,
        )
        return "".join(
            f"UPDATE {table} SET {column} = '{new}' WHERE {column} = '{old}';" for (table,) in tables
        )

    def take_down(self, source):
        return {source: self.campus.urls[source].rpartition("/")[0] + NOWHERE}

    def refresh_halfway(self):
        return self.change(
            records="""DELETE FROM registration
            WHERE id IN (SELECT id FROM registration ORDER BY id DESC LIMIT (SELECT count(*) / 5 FROM registration))"""
        )

    def restore_moodle(self):
        """It has lost the six days before tonight, and has given their ids to tonight's events."""
        night = self.campus.as_of
        return self.change(
            moodle=f"""CREATE TABLE lost AS SELECT id FROM mdl_logstore_standard_log
                WHERE to_timestamp(timecreated) BETWEEN date '{night}' - 6 AND date '{night}';
            DELETE FROM mdl_logstore_standard_log WHERE id IN (TABLE lost);
            UPDATE mdl_logstore_standard_log SET id = id - (SELECT count(*) FROM lost)
            WHERE id > (SELECT min(id) FROM lost)"""
        )

    def write_wrong_zone(self, folder):
        """Returns the settings file."""
        shutil.copytree(self.campus.settings_file.parent / "queries", folder / "queries", dirs_exist_ok=True)
        text = self.campus.settings_file.read_text()
        (folder / "studpred.toml").write_text(text.replace("Europe/London", "America/Chicago"))
        return str(folder / "studpred.toml")

    def write_wrong_file(self, folder):
        """Returns a file of enrolments that withdraws a whole class."""
        rows = self._run(
            self.campus.urls["records"],
            "SELECT term, course, student_id FROM registration WHERE (term, course) = (%s, %s)",
            self.term,
            self.course,
        )
        lines = [",".join([*row, str(self.campus.as_of)]) for row in rows]
        (folder / "wrong.csv").write_text(
            "\n".join(["term_code,course_code,student_id,withdrawn_date", *lines])
        )
        return folder / "wrong.csv"

    def renumber_student(self):
        """Their name changes too, so that only the card and the account can tell."""
        old, new = self.student, f"{self.student}-NEW"
        return self.change(
            records=f"UPDATE student SET family_name = family_name || '-NEW', email = email || '-NEW' "
            f"WHERE student_id = '{old}';" + self._replace("records", "student_id", old, new),
            cards=self._replace("cards", "holder", old, new),
            survey=self._replace("survey", "respondent", old, new),
            moodle=f"UPDATE mdl_user SET idnumber = '{new}' WHERE idnumber = '{old}'",
        )

    def rename_term(self):
        old, new = self.term, f"{self.term}-NEW"
        return self.change(
            records=self._replace("records", "term", old, new) + self._replace("records", "code", old, new)
        )

    def rename_course(self, *, in_moodle):
        """Moodle has also purged all but the last year of its log."""
        old, new = self.course, f"{self.course}NEW"
        statements = {"records": self._replace("records", "course", old, new)}
        if in_moodle:
            statements["moodle"] = f"""UPDATE mdl_course
                SET shortname = replace(shortname, '{old}', '{new}'), idnumber = replace(idnumber, '{old}', '{new}');
                DELETE FROM mdl_logstore_standard_log
                WHERE to_timestamp(timecreated) < date '{self.campus.as_of}' - 365"""
        return self.change(**statements)
