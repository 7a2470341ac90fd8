"""One Moodle site's tables, whatever their prefix."""

import logging
from collections.abc import Iterable
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.source import SourceDatabase
from studpred.settings.moodle import Moodle

log = logging.getLogger(__name__)
LOG_TABLE = "logstore_standard_log"
REQUIRED_TABLES = (
    LOG_TABLE, "user", "course", "context", "role", "role_assignments", "enrol", "user_enrolments", "modules",
    "course_modules", "course_sections", "grade_categories", "grade_items", "grade_grades",
)  # fmt: skip
# A site may have uninstalled a module, and a reporting copy may leave tables out. Such a table is read as an
# empty one with these columns.
OPTIONAL_TABLES = {
    "config": "name value",
    "grade_grades_history": "id action itemid userid finalgrade rawgrademin rawgrademax excluded timemodified",
    "groups_members": "groupid userid",
    "assign": "id duedate",
    "assign_submission": "assignment userid groupid status timemodified",
    "assign_overrides": "assignid groupid userid sortorder duedate",
    "assign_user_flags": "assignment userid extensionduedate",
    "quiz": "id timeclose",
    "quiz_attempts": "quiz userid state preview timefinish",
    "quiz_overrides": "quiz groupid userid timeclose",
}
# So are these, and also when the connection may not read them.
FURTHER_TABLES = {
    "groups": "id courseid",
    "groupings_groups": "groupingid groupid",
    "forum": "id",
    "forum_discussions": "id forum",
    "forum_posts": "discussion userid created",
    "lesson": "id deadline",
    "lesson_grades": "lessonid userid completed",
    "lesson_timer": "lessonid userid lessontime completed",
    "lesson_overrides": "lessonid groupid userid deadline",
    "scorm": "id timeclose",
    "workshop": "id submissionend",
    "workshop_submissions": "workshopid authorid timecreated",
    "attendance": "id course",
    "attendance_sessions": "id attendanceid sessdate",
    "attendance_log": "id sessionid studentid statusid timetaken",
    "attendance_statuses": "id attendanceid description grade",
}
# Columns that some versions or copies lack are read as NULL.
OPTIONAL_COLUMNS = {
    "course": "relativedatesmode timecreated visible deletioninprogress",
    "course_modules": "availability completionexpected groupingid",
    "course_sections": "availability component itemid",
    "groups": "participation",
    "assign": "cutoffdate nosubmissions teamsubmission teamsubmissiongroupingid preventsubmissionnotingroup",
    "assign_overrides": "cutoffdate",
    "quiz": "duedate",
    "quiz_overrides": "duedate",
    "forum": "duedate cutoffdate",
    "forum_posts": "deleted",
    "workshop": "assessmentend",
    "workshop_submissions": "example",
    "attendance_statuses": "setnumber",
}
TEXT_COLUMNS = ("name", "value", "status", "state", "availability", "component", "description")
# What it takes to know both who handed in a kind of work, and each student's deadline.
HAND_IN_TABLES = {
    "assign": ("assign", "assign_submission", "assign_overrides", "assign_user_flags", "groups_members"),
    "quiz": ("quiz", "quiz_attempts", "quiz_overrides", "groups_members"),
    "lesson": ("lesson", "lesson_grades", "lesson_timer", "lesson_overrides", "groups_members"),
    "forum": ("forum", "forum_discussions", "forum_posts"),
    "workshop": ("workshop", "workshop_submissions"),
}


class MoodleSite:
    def __init__(self, database: SourceDatabase, settings: Moodle) -> None:
        self.database = database
        tables = database.fetch("sources/moodle/site:tables")
        self._schema, prefix = _choose_prefix(tables, settings.table_prefix)
        own = {
            table.name.removeprefix(prefix): table
            for table in tables
            if table.schema == self._schema and table.name.startswith(prefix)
        }
        self._readable = {name: table for name, table in own.items() if table.is_readable}
        self._prefix, self._present = prefix, set(own)
        self._closed = self._present - self._readable.keys()
        self._require_tables()
        self.parameters: dict[str, Any] = {
            name: self._select(name) for name in (*REQUIRED_TABLES, *OPTIONAL_TABLES, *FURTHER_TABLES)
        }
        self.parameters |= {
            "log": self.parameters[LOG_TABLE],
            "has_groups": self.has("groups", "groups_members"),
            "has_groupings": self.has("groupings_groups"),
            "seen_kinds": [kind for kind, names in HAND_IN_TABLES.items() if self.has(*names)],
        }
        self.parameters["student_roles"] = self.fetch("site:student_roles")[0].roles
        self.parameters["own_events"] = sql.SQL(self.render("log:own_events"))

    def _require_tables(self) -> None:
        if missing := self._list(name for name in REQUIRED_TABLES if name not in self._present):
            raise StudpredError(f"The Moodle database lacks {missing}. Add them to it.")
        if closed := self._list(
            name for name in (*REQUIRED_TABLES, *OPTIONAL_TABLES) if name in self._closed
        ):
            raise StudpredError(f"The Moodle connection may not read {closed}. Grant it SELECT.")

    def report_gaps(self) -> list[str]:
        """Logs the tables that the database lacks, and returns a note on those that a grant would add."""
        # Without `config` the default roles are assumed, which loses nothing on most sites.
        expected = [name for name in OPTIONAL_TABLES if name != "config"]
        expected += [
            name for name in FURTHER_TABLES if name.startswith("group") or name.split("_")[0] in self._present
        ]
        if absent := self._list(name for name in expected if name not in self._present):
            log.warning("The Moodle database lacks %s, so what they hold is not loaded.", absent)
        closed = self._list(name for name in FURTHER_TABLES if name in self._closed)
        return [f"the connection may not read {closed}, so less is loaded. Grant it SELECT"] if closed else []

    def _list(self, tables: Iterable[str]) -> str:
        return ", ".join(self._prefix + name for name in tables)

    def has(self, *tables: str) -> bool:
        return all(table in self._readable for table in tables)

    def _select(self, name: str) -> sql.Composable:
        optional = OPTIONAL_COLUMNS.get(name, "").split()
        if name not in self._readable:
            columns = _select_nulls([*(OPTIONAL_TABLES | FURTHER_TABLES)[name].split(), *optional])
            return sql.SQL(self.database.render("sources/moodle/site:no_rows", columns=columns))
        table = self._identify(name)
        if lacking := [column for column in optional if column not in self._readable[name].columns]:
            columns = _select_nulls(lacking)
            return sql.SQL(self.database.render("sources/moodle/site:widened", table=table, columns=columns))
        return table

    def _identify(self, name: str) -> sql.Identifier:
        return sql.Identifier(self._schema, self._readable[name].name)

    def render(self, query: str, /, **parameters: Any) -> str:
        return self.database.render(f"sources/moodle/{query}", **self.parameters | parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        return self.database.fetch(f"sources/moodle/{query}", **self.parameters | parameters)

    def select_module_names(self) -> sql.Composable:
        """Each kind of module keeps its names in a table of its own."""
        named = {name for name, table in self._readable.items() if "name" in table.columns}
        kinds = [row.name for row in self.fetch("site:module_kinds") if row.name in named]
        selects = [self.render("site:module_names", kind=kind, table=self._identify(kind)) for kind in kinds]
        return sql.SQL("UNION ALL ".join([self.render("site:no_module_names"), *selects]))


def _select_nulls(columns: list[str]) -> sql.SQL:
    return sql.SQL(
        ", ".join(f"NULL::{'text' if name in TEXT_COLUMNS else 'bigint'} AS {name}" for name in columns)
    )


def _choose_prefix(tables: list[Any], wanted: str | None) -> tuple[str, str]:
    logs = [table for table in tables if table.name.endswith(LOG_TABLE)]
    if not wanted:
        logs = [table for table in logs if table.is_readable] or logs
    sites = [(table.schema, table.name.removesuffix(LOG_TABLE)) for table in logs]
    if not sites:
        raise StudpredError(
            f"The Moodle database has no table whose name ends in {LOG_TABLE}. Check that its URL names "
            "Moodle's own database."
        )
    chosen = [site for site in sites if wanted in (None, site[1], ".".join(site))]
    if len(chosen) != 1:
        raise StudpredError(
            f"The Moodle database has tables with the prefix {' and '.join(sorted(map('.'.join, sites)))}. "
            "Set table_prefix in [moodle] to the one to read."
        )
    return chosen[0]
